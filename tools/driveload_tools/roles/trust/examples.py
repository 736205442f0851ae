"""A row for each assisted drive, with its measures and the trust then given, and how estimates of it score."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.core.assisted import ANSWER, answers_in
from driveload.core.records import SECOND, Floats
from driveload.estimators.assistance import BRAKE
from driveload.estimators.base import Estimator, Options, Snapshot
from driveload.estimators.trust import ENOUGH_S, LEAST, MEASURES, MOST, ROLE, Measures
from driveload.storage.exclusions import exclusions_of
from driveload.storage.trip import Trip
from driveload_tools.evaluation.bootstrap import Estimate, correlation, estimates, shares, weightings
from driveload_tools.families.regressors import Rows
from driveload_tools.study.episodes import assisted_trips
from driveload_tools.study.folds import shuffler
from driveload_tools.study.questionnaires import SCALES, scores_of
from driveload_tools.study.study import Study, UnfitError

log = logging.getLogger(__name__)

TARGETS = {"mdmt": "the MDMT's reliable subscale", "answer": "the trust answer after a drive"}
MDMT = "mdmt_reliable"

GUESS = "guess"  # the mean of the training drives
Scores = dict[str, dict[str, Estimate]]  # by model, and by metric


@dataclass(frozen=True, slots=True)
class Examples:
    driver: NDArray[np.intp]  # a position in the study
    trip: NDArray[Any]
    measures: Rows
    trust: Floats  # on the answer's scale

    def only(self, rows: NDArray[Any]) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def shuffled(self, seed: int) -> "Examples":
        return replace(self, trust=shuffler(seed).permutation(self.trust))

    @property
    def drivers(self) -> int:
        return len(np.unique(self.driver))


class _Measuring(Estimator):
    """The car's measures, without the seconds that are excluded."""

    role = ROLE

    def __init__(self, trip: Path) -> None:
        super().__init__(Options())
        self.features = (BRAKE,)
        self._excluded = exclusions_of(trip)

    def begin_driver(self, saved: Any) -> None:
        self.measures, self.saved = Measures(saved), saved

    def update(self, snapshot: Snapshot) -> None:
        excluded = any(each.touches(snapshot.t / SECOND, snapshot.t / SECOND) for each in self._excluded)
        if not excluded and self.measures.update(snapshot, self.positions[0]):
            self.saved = self.measures.saved


def gather(study: Study, target: str | None, fewest_drivers: int) -> tuple[Examples, str]:
    """With the target that was taken. Raises UnfitError, and before any trip is played if it is answers that lack."""
    given = _given(study)
    counts = {
        name: sum(any(trip in by_trip for trip in own) for own in study.drivers) for name, by_trip in given.items()
    }
    if not target and not any(counts.values()):
        raise UnfitError(f"{study.folder}: no drive has a trust answer or an MDMT score; see docs/reference/trust.md")
    target = target or ("mdmt" if counts["mdmt"] >= max(fewest_drivers, counts["answer"] / 2) else "answer")
    trust, needs = given[target], f"{study.folder}: trust takes {fewest_drivers} or more drivers with"
    if counts[target] < fewest_drivers:
        raise UnfitError(f"{needs} {TARGETS[target]}, and it has {counts[target]}")
    rated = [at for at, own in enumerate(study.drivers) if any(trip in trust for trip in own)]
    found = zip(rated, study.only(rated).for_each_driver("measuring", measures_of), strict=True)
    rows = [(driver, trip, values) for driver, own in found for trip, values in own.items() if trip in trust]
    if (count := len({driver for driver, _, _ in rows})) < fewest_drivers:
        raise UnfitError(f"{needs} a rated drive of {ENOUGH_S} s under automation, and it has {count}")
    if len(rows) < len(trust):
        log.info("%d rated drives are left out of trust: too little automation, or practice", len(trust) - len(rows))
    drivers, trips, values = zip(*rows, strict=True)
    measures = np.array(values, np.int32).reshape(-1, len(MEASURES))
    return Examples(np.array(drivers), np.array(trips), measures, np.array([trust[trip] for trip in trips])), target


def measures_of(trips: Sequence[Path]) -> dict[Path, list[int]]:
    """At the end of each of a driver's drives, if it had enough assisted driving of its own and was not practice."""
    measuring = {trip: _Measuring(trip) for trip in trips}
    played = zip(assisted_trips(trips, lambda trip: [measuring[trip]]), measuring.values(), strict=True)
    return {
        drive.path: own.measures.values
        for drive, own in played
        if own.measures.enough and own.measures.seconds >= ENOUGH_S and not drive.practice
    }


def _given(study: Study) -> dict[str, dict[Path, float]]:
    scores = scores_of(study)
    given: dict[str, dict[Path, float]] = {name: {} for name in TARGETS}
    for name, trips in zip(study.names, study.drivers, strict=True):
        for path in trips:
            with Trip(path, kinds=(ANSWER,)) as trip:
                answer = answers_in(trip.events(ANSWER)).get(None, {}).get("trust")
            if answer is not None:
                given["answer"][path] = float(answer)
            if (reliable := scores.get(name, MDMT, path)) is not None:
                given["mdmt"][path] = float(
                    np.interp(reliable, (SCALES[MDMT].lowest, SCALES[MDMT].highest), (LEAST, MOST))
                )
    return given


def accuracy(predicted: Floats, trust: Floats) -> Floats:
    """The paper's, for each row. Its formula has no absolute value, and without one errors would cancel."""
    return 1 - np.abs(predicted - trust) / trust


def score(examples: Examples, predicted: Mapping[str, Floats], seed: int) -> Scores:
    """Where a model gives nothing, it is scored as the guess, so that every model is scored on the same drives."""
    weights = shares(weightings(examples.drivers, seed), examples.driver)
    trust, guess_rmse = examples.trust, np.sqrt(weights @ np.square(predicted[GUESS] - examples.trust))

    scores = {}
    for name, own in predicted.items():
        filled = np.where(np.isnan(own), predicted[GUESS], own)
        found = {"rmse": np.sqrt(weights @ np.square(filled - trust)), "accuracy": weights @ accuracy(filled, trust)}
        if name != GUESS:
            found["correlation"] = correlation(weights, filled, trust)
            found["rmse_minus_guess"] = found["rmse"] - guess_rmse
            found["coverage"] = (weights @ np.isfinite(own)).round(12)
        scores[name] = estimates(found)
    return scores
