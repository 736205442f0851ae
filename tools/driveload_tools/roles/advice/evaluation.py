"""The advisor's two scores and three learnt models, on generated levels and on the 81 cases."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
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
from driveload_tools.evaluation.tables import Column, Results, ResultTable
from driveload_tools.families.regressors import KINDS
from driveload_tools.roles.advice import training
from driveload_tools.roles.advice.training import DISTRIBUTIONS, Groups
from driveload_tools.roles.table import refusing
from driveload_tools.study.folds import shuffler

SIZES = (125, 250, 500, 1000)
HELD_OUT = 5000
TRIVIAL = "trivial"

GENERATED = (
    "GENERATED data: no driver and no trip is in these figures. The labels are the score's own groups, so they say",
    "how well a model copies the score, and nothing of whether the advice is good.",
)


class Experiment(NamedTuple):
    distribution: str
    size: int
    seed: int
    shuffled: bool


@dataclass(frozen=True, slots=True)
class Agreement:
    distribution: str
    size: int
    same_advice: dict[str, float]  # by model: the share of held-out rows
    paper_accuracy: dict[str, float]  # 1 - |answer - group| / group, with the groups numbered from 1


@dataclass(frozen=True, slots=True)
class CaseScores:
    groups: list[int]  # how many cases get each advice
    as_the_score: int
    overruled: int  # by the rules, with low workload and a clear way
    mean: float | None = None
    deviation: float | None = None


@dataclass(frozen=True, slots=True)
class AdviceScores:
    cases: dict[str, CaseScores]
    trials: list[Agreement]
    shuffled: bool
    data: str = "generated"


def experiments(sizes: Sequence[int], seed: int, shuffled: bool) -> list[Experiment]:
    return [Experiment(distribution, size, seed, shuffled) for distribution, size in product(DISTRIBUTIONS, sizes)]


def score(experiment: Experiment) -> Agreement:
    """All sizes of one distribution are scored on the same held-out rows."""
    random = np.random.default_rng(experiment.seed)
    held_out, rows = (training.draw(experiment.distribution, count, random) for count in (HELD_OUT, experiment.size))
    truth, groups = training.groups_of(held_out), training.groups_of(rows)
    if experiment.shuffled:
        truth, groups = map(shuffler(experiment.seed).permutation, (truth, groups))
    answers = {kind: training.learn(kind, rows, groups, experiment.seed)(held_out) for kind in KINDS}
    answers |= {name: each.groups(held_out).astype(float) for name, each in SCORES.items()}
    answers[TRIVIAL] = np.full(HELD_OUT, float(np.bincount(groups).argmax()))
    return Agreement(
        experiment.distribution,
        experiment.size,
        {name: float(np.mean(nearest_groups(own) == truth)) for name, own in answers.items()},
        {name: _paper_accuracy(own, truth) for name, own in answers.items()},
    )


def of_the_scores() -> dict[str, CaseScores]:
    return {name: _case_scores(each.groups(CASE_ROWS), each.values(CASE_ROWS)) for name, each in SCORES.items()}


def of_fresh_models(seed: int) -> dict[str, CaseScores]:
    return {kind: _case_scores(nearest_groups(training.for_the_car(kind, seed)(CASE_ROWS))) for kind in KINDS}


def of_bundle(bundle: Bundle) -> dict[str, CaseScores]:
    with refusing(bundle):
        return {model.name: _case_scores(learnt_groups(model)) for model in bundle.models if model.role == "advice"}


def _paper_accuracy(answers: Floats, truth: Groups) -> float:
    return float(np.mean(1 - np.abs(answers - truth) / (truth + 1)))


def _case_scores(groups: Groups, values: Floats | None = None) -> CaseScores:
    proposals = proposals_of(groups)
    return CaseScores(
        np.bincount(groups, minlength=len(GROUPS)).tolist(),
        int((groups == training.groups_of(CASE_ROWS)).sum()),
        sum(permitted(proposals, case, "low", True) != proposals[case] for case in CASES),
        *(() if values is None else (float(values.mean()), float(values.std(ddof=1)))),
    )


def results_of(scores: AdviceScores) -> Results:
    note = f"Each is of {HELD_OUT:,} held-out rows. `{TRIVIAL}` always gives the commonest group of the training rows."
    note += " SHUFFLED labels: this is what chance looks like." * scores.shuffled
    tables = [
        _cases_table(scores.cases),
        _agreement_table("same_advice", "Same advice", scores.trials),
        _agreement_table("paper_accuracy", "The paper's accuracy", scores.trials, note),
    ]
    return Results(GENERATED, tables, asdict(scores))


def _cases_table(cases: Mapping[str, CaseScores]) -> ResultTable:
    groups = [name or "nothing" for name in GROUPS]
    rows = [{"model": name, **asdict(own), **dict(zip(groups, own.groups, strict=True))} for name, own in cases.items()]
    columns = [
        *(Column(name, form="{:z.4f}") for name in ("mean", "deviation")),
        *(Column(name, name) for name in groups),
        Column("as_the_score", "as score"),
        Column("overruled"),
    ]
    return ResultTable("cases", [Column("model", "The 81 cases")], columns, rows)


def _agreement_table(metric: str, heading: str, agreements: Sequence[Agreement], note: str = "") -> ResultTable:
    rows = [{"distribution": each.distribution, "rows": each.size, **getattr(each, metric)} for each in agreements]
    columns = [Column(model, model, "{:.3f}") for model in (*KINDS, *SCORES, TRIVIAL)]
    return ResultTable(metric, [Column("distribution", heading), Column("rows")], columns, rows, note=note)
