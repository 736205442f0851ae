"""Scores trust on held-out drivers: the net and the forest as exported, and the support vector regressor in floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.errors import UserError
from driveload.core.records import MISSING, Floats
from driveload.estimators.trust import MEASURES, ROLE, STEPS, TrustModel
from driveload.storage.names import trip_name
from driveload_tools.evaluation.prediction_file import write_rows
from driveload_tools.families.quantising import quantise
from driveload_tools.families.regressors import KINDS
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.table import refusing
from driveload_tools.roles.trust import training as trust
from driveload_tools.roles.trust.examples import GUESS, Examples, Scores, score
from driveload_tools.roles.trust.sweeps import Distribution, Fold, Point, fitted, sweep
from driveload_tools.study.folds import held_out_drivers
from driveload_tools.study.study import Study

FEWEST_DRIVERS = trust.FEWEST_DRIVERS + 1
Predicted = Mapping[str, Floats]  # by model; NaN where it gives nothing


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    drives: int  # that have it
    correlation: float | None  # over the whole study, so only a description
    folds: int  # in which the training drivers chose it
    distribution: Distribution | None  # of those that any fold chose, in its own unit


@dataclass(frozen=True, slots=True)
class TrustScores:
    study: str
    simulated: bool
    target: str
    drivers: int
    drives: int
    scores: Scores
    model: str | None = None
    shuffled: bool = False
    folds: Sequence[Sequence[str]] = ()  # the held-out drivers
    defaults: Sequence[str] = ()  # by fold
    steering_folds: int = 0  # whose default would have been let steer
    measures: Sequence[Measure] = ()
    trust_distribution: Distribution | None = None
    sweeps: Sequence[Point] = ()


def evaluate(
    study: Study, examples: Examples, target: str, counts: Sequence[int], folds: int, seed: int, sweeps: bool
) -> tuple[TrustScores, Predicted]:
    fold_drivers = held_out_drivers(study, [at in examples.driver for at in range(len(study.names))], folds, seed)
    outs = [np.isin(examples.driver, positions) for positions in fold_drivers]
    if min(examples.only(~out).drivers for out in outs) < trust.FEWEST_DRIVERS:
        raise UserError(
            f"--folds {folds} leaves under {trust.FEWEST_DRIVERS} drivers to train trust on; give more folds"
        )
    trained = study.map("training", trust.train, [(examples.only(~out), counts, seed) for out in outs])
    done = [Fold(out, each) for out, each in zip(outs, list(trained), strict=True)]
    predicted = {name: np.empty(len(examples.trust)) for name in ("default", *KINDS, GUESS)}
    for out, each in done:
        rows = examples.measures[out]
        for model in each.models({}):
            predicted[model.name][out] = TrustModel(quantise(model))(rows)
        predicted["svr"][out] = trust.estimates(each.fitted["svr"], rows[:, each.columns])
        predicted[GUESS][out] = examples.trust[~out].mean()
    results = replace(
        _results(study, examples, target, predicted, seed),
        folds=[study.only(positions).names for positions in fold_drivers],
        defaults=[f"{each.default} of {len(each.columns)} measures" for _, each in done],
        steering_folds=sum(each.choices[each.default].beats_guess for _, each in done),
        measures=_measures(examples, done),
        trust_distribution=fitted(examples.trust),
        sweeps=sweep(study, examples, done, seed) if sweeps else (),
    )
    return results, predicted


def evaluate_bundle(
    study: Study, examples: Examples, target: str, bundle: Bundle, seed: int
) -> tuple[TrustScores, Predicted]:
    """The guess is the mean of the drives that the bundle was trained on."""
    with refusing(bundle, KeyError, TypeError):
        predicted = {model.name: TrustModel(model)(examples.measures) for model in bundle.models if model.role == ROLE}
        predicted[GUESS] = np.full(len(examples.trust), float(bundle.model(ROLE, "default").trained_on["mean"]))
    return replace(_results(study, examples, target, predicted, seed), model=bundle.origin), predicted


def write_predictions(path: Path, study: Study, examples: Examples, predicted: Predicted) -> None:
    """A row for each drive, with all of its measures."""
    names = {
        "driver": [study.names[driver] for driver in examples.driver],
        "drive": [trip_name(trip, study.folder) for trip in examples.trip],
    }
    measures = with_nan(examples.measures) / STEPS
    numbers = {"trust": examples.trust, **predicted, **dict(zip(MEASURES, measures.T, strict=True))}
    write_rows(path, dict.fromkeys(names, str) | dict.fromkeys(numbers, float), [{**names, **numbers}])


def _results(study: Study, examples: Examples, target: str, predicted: Predicted, seed: int) -> TrustScores:
    counts = examples.drivers, len(examples.trust)
    return TrustScores(str(study.folder), study.simulated, target, *counts, score(examples, predicted, seed))


def _measures(examples: Examples, folds: Sequence[Fold]) -> list[Measure]:
    found = []
    for column, r in enumerate(trust.correlations(examples).tolist()):
        values = examples.measures[:, column]
        values, chosen = values[values != MISSING] / STEPS, sum(column in fold.trained.columns for fold in folds)
        found.append(
            Measure(
                MEASURES[column], len(values), r if np.isfinite(r) else None, chosen, fitted(values) if chosen else None
            )
        )
    return sorted(found, key=lambda measure: -abs(measure.correlation or 0))
