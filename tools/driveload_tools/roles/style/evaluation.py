"""The paper's analyses of style preference. No driver is scored by anything that was fitted or chosen with them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.records import MISSING, Floats
from driveload.estimators.style.estimator import PREFERENCES, ROLE, SAME, TRUST_STEPS, Rows, TwoSteps
from driveload.estimators.style.features import PAPER_WINDOWS, WINDOWS, Windows, columns
from driveload_tools.evaluation.bootstrap import Estimate, estimates, weightings
from driveload_tools.evaluation.prediction_file import write_rows
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.style.events import Events, gather, without
from driveload_tools.roles.style.scores import METRICS, Difference, Scorer, differences, minus
from driveload_tools.roles.style.training import (
    Recipe,
    best_features,
    check_enough,
    fit,
    one_step,
    trust_classes,
    window_merits,
    windows_for,
)
from driveload_tools.roles.table import refusing
from driveload_tools.study.folds import held_out_drivers
from driveload_tools.study.study import Study, UnfitError

TWO_STEPS, ONE_STEP, ALWAYS_SAME = "two steps", "one step", "always 'same'"
AS_PAPER, BEST_TEN = "one step, paper's windows", "one step, best ten"
Scores = dict[str, Estimate]


@dataclass(frozen=True, slots=True)
class StyleScores:
    study: str
    model: str | None
    simulated: bool
    shuffled: bool
    folds: list[list[str]]
    seed: int
    drivers: int
    counts: dict[str, int]
    windows: dict[str, int]  # as `train` would choose them, or the bundle's; 0 is the whole event
    scores: dict[str, Scores]  # by model
    two_steps_minus: dict[str, Scores]
    confusion: list[list[int]]
    roc: dict[str, list[float]]
    trust: dict[str, Scores]  # by step
    loss_if_missing: dict[str, Scores]  # by modality: of the two steps, when the car lacks it
    loss_if_left_out: dict[str, Scores]  # of the one step, trained without it
    window_merits: dict[str, dict[int, float]]  # with all drivers
    window_votes: dict[str, dict[int, int]]  # folds that chose each
    best_features: dict[str, int]  # with all drivers, in order, and the folds that chose each too
    differences: list[Difference]


@dataclass(slots=True)
class FoldPredictions:
    """Of one fold's held-out events."""

    drivers: list[int]
    scores: dict[str, Floats] = field(default_factory=dict)
    windows: Windows = field(default_factory=dict)
    features: Sequence[str] = ()


def evaluate(
    study: Study, source: Bundle | Recipe, folds: int, seed: int, shuffle: bool = False, predictions: Path | None = None
) -> StyleScores:
    model = source if isinstance(source, Recipe) else _from_bundle(source)
    events = gather(study, [*WINDOWS, *model.windows.values()])
    events = events.shuffled(seed) if shuffle else events
    if isinstance(model, Recipe):
        each = _held_out(study, events, model, folds, seed)
    else:
        each = [FoldPredictions(events.drivers, _as_exported(model, events, events.modalities))]
    order = np.argsort(np.concatenate([np.flatnonzero(np.isin(events.driver, fold.drivers)) for fold in each]))
    predicted = {name: np.vstack([fold.scores[name] for fold in each])[order] for name in each[0].scores}
    if predictions:
        _write_predictions(predictions, study, events, predicted[TWO_STEPS])

    scorer = Scorer(events.driver, events.preference, weightings(len(events.drivers), seed))
    predicted[ALWAYS_SAME] = scorer.always(SAME)
    found = {name: scorer.statistics(scores) for name, scores in predicted.items() if name not in TRUST_STEPS}
    named = [name for name in (TWO_STEPS, ONE_STEP, AS_PAPER, BEST_TEN, ALWAYS_SAME) if name in found]
    trained, modalities = isinstance(model, Recipe), events.modalities
    windows = windows_for(events, seed, model) if isinstance(model, Recipe) else model.windows
    best = best_features(events.rows(windows), events, seed) if trained else []
    return StyleScores(
        study=str(study.folder),
        model=None if isinstance(source, Recipe) else source.origin,
        simulated=study.simulated,
        shuffled=shuffle,
        folds=[[study.names[driver] for driver in fold.drivers] for fold in each if trained],
        seed=seed,
        drivers=len(events.drivers),
        counts=events.counts,
        windows={modality: windows[modality] for modality in modalities},
        scores={name: estimates(found[name]) for name in named},
        two_steps_minus={name: minus(found[TWO_STEPS], found[name]) for name in named[1:]},
        confusion=scorer.confusion(predicted[TWO_STEPS]),
        roc=scorer.curves(predicted[TWO_STEPS]),
        trust=_trust_scores(events, predicted, scorer.weights),
        loss_if_missing={name: minus(found[TWO_STEPS], found[f"missing {name}"]) for name in modalities},
        loss_if_left_out={name: minus(found[ONE_STEP], found[f"without {name}"]) for name in modalities if trained},
        window_merits=window_merits(events, seed) if trained else {},
        window_votes={name: dict(Counter(fold.windows[name] for fold in each)) for name in modalities if trained},
        best_features={name: sum(name in fold.features for fold in each) for name in best},
        differences=differences(events),
    )


def _from_bundle(bundle: Bundle) -> TwoSteps:
    with refusing(bundle):
        return TwoSteps(bundle.parts(ROLE, "default"))


def _held_out(study: Study, events: Events, recipe: Recipe, folds: int, seed: int) -> list[FoldPredictions]:
    check_enough(study, events)
    answered = events.drivers
    if len(answered) < 2:
        raise UnfitError(f"{study.folder}: holding a driver out takes at least two who said what they prefer")
    tasks = []
    for positions in held_out_drivers(study, [True] * len(answered), folds, seed):
        training, held_out = events.of(np.delete(answered, positions)), events.of(np.take(answered, positions))
        tasks.append((training, held_out, recipe, events.modalities, seed))
    return list(study.map("folds", _fold, tasks))


def _fold(training: Events, held_out: Events, recipe: Recipe, modalities: Sequence[str], seed: int) -> FoldPredictions:
    def scored(rows: Rows, unseen: Rows) -> Floats:
        forest = one_step(rows, training.preference, np.random.default_rng(seed), recipe.trees)
        scores = np.zeros((len(unseen), len(PREFERENCES)))
        scores[:, forest.classes_] = forest.predict_proba(with_nan(unseen))
        return scores

    exported = fit(training, seed, recipe).exported()
    both = [side.rows(exported.windows) for side in (training, held_out)]
    features = best_features(both[0], training, seed)
    best = np.isin(list(columns()), features)
    scores = {
        **_as_exported(exported, held_out, modalities),
        ONE_STEP: scored(*both),
        AS_PAPER: scored(*(side.rows(PAPER_WINDOWS) for side in (training, held_out))),
        BEST_TEN: scored(*(np.where(best, rows, np.int32(MISSING)) for rows in both)),
        **{f"without {name}": scored(*(without(rows, [name]) for rows in both)) for name in modalities},
    }
    return FoldPredictions(held_out.drivers, scores, exported.windows, features)


def _as_exported(model: TwoSteps, events: Events, modalities: Sequence[str]) -> dict[str, Floats]:
    rows = events.rows(model.windows)
    trust = zip(TRUST_STEPS.items(), model.trust(rows).T, strict=True)
    return {
        TWO_STEPS: model(rows),
        **{f"missing {name}": model(without(rows, [name])) for name in modalities},
        **{step: np.equal.outer(predicted, range(len(classes))).astype(float) for (step, classes), predicted in trust},
    }


def _trust_scores(events: Events, predicted: Mapping[str, Floats], weights: Floats) -> dict[str, Scores]:
    scores = {}
    for step in TRUST_STEPS:
        truth = np.where(predicted[step].any(axis=1), trust_classes(step, events.trust[step]), -1)
        if (truth >= 0).any():
            scorer = Scorer(events.driver, truth, weights)
            largest = int(np.bincount(truth[truth >= 0]).argmax())
            own, usual = scorer.statistics(predicted[step]), scorer.statistics(scorer.always(largest))
            found = {metric: own[metric] for metric in METRICS if metric != "auc"}
            scores[step] = estimates(found | {"largest_class": usual["accuracy"]})
    return scores


def _write_predictions(path: Path, study: Study, events: Events, scores: Floats) -> None:
    drives, numbers, ends = zip(*events.places, strict=True)
    names = study.names
    part = {
        "driver": [names[driver] for driver in events.driver],
        "drive": list(drives),
        "event": list(numbers),
        "time": np.array(ends, float),
        "preference": [PREFERENCES[label] for label in events.preference],
        "said": [PREFERENCES[label] for label in scores.argmax(axis=1)],
        **dict(zip(PREFERENCES, scores.T, strict=True)),
    }
    kinds = dict.fromkeys(part, str) | {"event": int} | dict.fromkeys(("time", *PREFERENCES), float)
    write_rows(path, kinds, [part])
