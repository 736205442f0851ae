"""The advisor's two scores and three learnt models, on generated levels and on the 81 cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.advice import GROUPS
from driveload.core.records import Floats
from driveload.estimators.advisor.rules import (
    CASE_ROWS,
    CASES,
    SCORES,
    learnt_groups,
    nearest_groups,
    permitted,
    proposals_of,
)
from driveload_tools.evaluation.given_bundle import refusing
from driveload_tools.evaluation.text import number, table
from driveload_tools.families.regressors import KINDS
from driveload_tools.roles.advice import training
from driveload_tools.roles.advice.training import DISTRIBUTIONS, Groups
from driveload_tools.study.folds import shuffler

SIZES = (125, 250, 500, 1000)
HELD_OUT = 5000
TRIVIAL = "trivial"

GENERATED = (
    "GENERATED data: no driver and no trip is in these figures. The labels are the score's own groups, so they say\n"
    "how well a model copies the score, and nothing of whether the advice is good."
)


class Trial(NamedTuple):
    distribution: str
    size: int
    seed: int
    shuffled: bool


@dataclass(frozen=True, slots=True)
class Scored:
    distribution: str
    size: int
    same_advice: dict[str, float]  # by model: the share of held-out rows
    paper_accuracy: dict[str, float]  # 1 - |answer - group| / group, with the groups numbered from 1


@dataclass(frozen=True, slots=True)
class OnTheCases:
    groups: list[int]  # how many cases get each advice
    as_the_score: int
    overruled: int  # by the rules, with low workload and a clear way
    mean: float | None = None
    deviation: float | None = None


@dataclass(frozen=True, slots=True)
class Results:
    cases: dict[str, OnTheCases]
    trials: list[Scored]
    shuffled: bool
    data: str = "generated"


def trials(sizes: Sequence[int], seed: int, shuffled: bool) -> list[Trial]:
    return [Trial(distribution, size, seed, shuffled) for distribution, size in product(DISTRIBUTIONS, sizes)]


def score(trial: Trial) -> Scored:
    """All sizes of one distribution are scored on the same held-out rows."""
    random = np.random.default_rng(trial.seed)
    held_out, rows = (training.draw(trial.distribution, count, random) for count in (HELD_OUT, trial.size))
    truth, groups = training.groups_of(held_out), training.groups_of(rows)
    if trial.shuffled:
        truth, groups = map(shuffler(trial.seed).permutation, (truth, groups))
    answers = {kind: training.learn(kind, rows, groups, trial.seed)(held_out) for kind in KINDS}
    answers |= {name: each.groups(held_out).astype(float) for name, each in SCORES.items()}
    answers[TRIVIAL] = np.full(HELD_OUT, float(np.bincount(groups).argmax()))
    return Scored(
        trial.distribution,
        trial.size,
        {name: float(np.mean(nearest_groups(own) == truth)) for name, own in answers.items()},
        {name: _paper_accuracy(own, truth) for name, own in answers.items()},
    )


def of_the_scores() -> dict[str, OnTheCases]:
    return {name: _on_the_cases(each.groups(CASE_ROWS), each.values(CASE_ROWS)) for name, each in SCORES.items()}


def of_fresh_models(seed: int) -> dict[str, OnTheCases]:
    return {kind: _on_the_cases(nearest_groups(training.for_the_car(kind, seed)(CASE_ROWS))) for kind in KINDS}


def of_bundle(bundle: Bundle) -> dict[str, OnTheCases]:
    with refusing(bundle):
        return {model.name: _on_the_cases(learnt_groups(model)) for model in bundle.models if model.role == "advice"}


def _paper_accuracy(answers: Floats, truth: Groups) -> float:
    return float(np.mean(1 - np.abs(answers - truth) / (truth + 1)))


def _on_the_cases(groups: Groups, values: Floats | None = None) -> OnTheCases:
    proposals = proposals_of(groups)
    return OnTheCases(
        np.bincount(groups, minlength=len(GROUPS)).tolist(),
        int((groups == training.groups_of(CASE_ROWS)).sum()),
        sum(permitted(proposals, case, "low", True) != proposals[case] for case in CASES),
        *(() if values is None else (float(values.mean()), float(values.std(ddof=1)))),
    )


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def _sections(results: Results) -> Iterator[str]:
    yield GENERATED
    rows = [["The 81 cases", "mean", "deviation", *(name or "nothing" for name in GROUPS), "as score", "overruled"]]
    for name, own in results.cases.items():
        moments = (number(value, 4) for value in (own.mean, own.deviation))
        rows.append([name, *moments, *map(str, (*own.groups, own.as_the_score, own.overruled))])
    yield table(rows)
    if results.trials:
        yield _by_trial("Same advice", results.trials, [trial.same_advice for trial in results.trials])
        yield _by_trial("The paper's accuracy", results.trials, [trial.paper_accuracy for trial in results.trials])
        yield (
            f"Each is of {HELD_OUT:,} held-out rows. `{TRIVIAL}` always gives the commonest group of the training rows."
            + "\nSHUFFLED labels: this is what chance looks like." * results.shuffled
        )


def _by_trial(title: str, scored: Sequence[Scored], figures: Sequence[Mapping[str, float]]) -> str:
    rows = [
        [trial.distribution, str(trial.size), *(f"{value:.3f}" for value in own.values())]
        for trial, own in zip(scored, figures, strict=True)
    ]
    return table([[title, "rows", *figures[0]], *rows])
