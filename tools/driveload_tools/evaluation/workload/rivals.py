"""The workload filter's rivals that no bundle holds, on the raw driving signals once a second."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from driveload.core.channels import BUILT_IN, DRIVING
from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import Floats, Int64s
from driveload_tools.evaluation.folds import Fold
from driveload_tools.evaluation.predictions import Prediction
from driveload_tools.evaluation.workload import rules
from driveload_tools.evaluation.workload.learners import Learner, fit_lstm, fit_svm
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.workload.features import PAPER
from driveload_tools.study.labels import UNLABELLED, marks
from driveload_tools.study.rows import traces
from driveload_tools.study.study import Study

LEARNERS: dict[str, Learner] = {"svm": fit_svm, "rules": lambda *_: rules.demand, "lstm": fit_lstm}
STEPS = 10
CALIBRATION_CASES = 10_000


class _Signals(NamedTuple):
    """One trip, by the second."""

    trip: Path
    ticks: Int64s
    values: Floats
    labels: Sequence[Label]

    @property
    def windows(self) -> Floats:
        """Each second, with those before it."""
        padded = np.pad(self.values, ((STEPS, 0), (0, 0)), constant_values=np.nan)
        return sliding_window_view(padded, STEPS, axis=0)[1:].transpose(0, 2, 1)


def rival_predictions(study: Study, folds: Sequence[Fold], names: Sequence[str], seed: int) -> list[list[Prediction]]:
    """For each of `names`, every trip that has labels."""
    signals = dict(zip(study.drivers, study.for_each_driver("signals", _signals), strict=True))
    tasks = [
        (
            name,
            [trip for driver in fold.training.drivers for trip in signals[driver]],
            [(who, signals[driver]) for who, driver in zip(fold.held_out.names, fold.held_out.drivers, strict=True)],
            seed,
        )
        for name in names
        for fold in folds
    ]
    results = list(study.map("rivals", _fit_and_predict, tasks))
    return [list(chain(*results[start : start + len(folds)])) for start in range(0, len(results), len(folds))]


def _signals(trips: Sequence[Path]) -> list[_Signals]:
    steps = [channel.step for channel in BUILT_IN[: len(DRIVING)]]
    return [
        _Signals(trace.trip, trace.ticks, with_nan(trace.features) * steps, trace.labels)
        for trace in traces(trips, PAPER)
        if trace.labels
    ]


def _fit_and_predict(
    name: str, training: Sequence[_Signals], held_out: Sequence[tuple[str, Sequence[_Signals]]], seed: int
) -> list[Prediction]:
    """Scores become probabilities, and get a threshold, on the training drivers."""
    windows, truth = _labelled(training)
    if truth.all() or not truth.any():
        drivers = ", ".join(driver for driver, _ in held_out)
        raise UserError(f"the rival '{name}' cannot be fitted: without {drivers}, the labels are all of one kind")
    score = LEARNERS[name](windows, truth, seed)
    # Evenly through the cases in the order of their class, which keeps both classes and their shares.
    some = np.argsort(truth, kind="stable")[
        np.linspace(0, len(truth) - 1, min(len(truth), CALIBRATION_CASES), dtype=int)
    ]
    scores = score(windows[some])[:, None]
    calibration = LogisticRegression().fit(scores, truth[some])
    false_alarms, hits, candidates = roc_curve(truth[some], calibration.predict_proba(scores)[:, 1])
    high_from = candidates[(hits - false_alarms).argmax()]

    predictions = []
    for driver, trips in held_out:
        for trip in trips:
            known, p_high = np.isfinite(trip.values).any(axis=1), np.full(len(trip.ticks), np.nan)
            if known.any():
                p_high[known] = calibration.predict_proba(score(trip.windows[known])[:, None])[:, 1]
            level = np.select([~known, p_high >= high_from], ["unknown", "high"], "low")
            predictions.append(Prediction(driver, trip.trip, trip.ticks, p_high, level, level == "low", trip.labels))
    return predictions


def _labelled(trips: Sequence[_Signals]) -> tuple[Floats, NDArray[np.bool_]]:
    marked = [(trip, marks(trip.ticks, trip.labels)) for trip in trips]
    windows = np.concatenate([trip.windows[high != UNLABELLED] for trip, high in marked])
    return windows, np.concatenate([high[high != UNLABELLED] == 1 for _, high in marked])
