"""A study's events that have an answer about preference, with their features as the car would have had them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.assisted import ANSWER, answers_in
from driveload.core.records import MISSING, Floats
from driveload.estimators.base import Estimator, Options, Snapshot
from driveload.estimators.style.estimator import PREFERENCES, ROLE, SAME, Rows
from driveload.estimators.style.features import MODALITIES, Observer, Windows, columns, inputs
from driveload.estimators.style.signals import HISTORIES
from driveload.storage.trip import Trip
from driveload_tools.study.episodes import assisted_trips
from driveload_tools.study.folds import group_folds, shuffler
from driveload_tools.study.study import Study, UnfitError

UNANSWERED = -1
INNER_FOLDS = 4
Indexes = NDArray[np.intp]


class Place(NamedTuple):
    drive: str
    number: int
    end: float


@dataclass(frozen=True, slots=True)
class Events:
    """Each array has a row for each event."""

    driver: Indexes  # in the study
    places: Sequence[Place]
    by_window: dict[int, Rows]  # every feature over a window of that length
    preference: Indexes
    trust: dict[str, Floats]  # by question: the answer, or NaN

    def rows(self, windows: Windows) -> Rows:
        chosen = [self.by_window[windows[modality]][:, at] for at, modality in enumerate(columns().values())]
        return np.column_stack(chosen)

    def of(self, drivers: Iterable[int]) -> "Events":
        saved = np.flatnonzero(np.isin(self.driver, list(drivers)))
        return Events(
            self.driver[saved],
            [self.places[at] for at in saved.tolist()],
            {seconds: rows[saved] for seconds, rows in self.by_window.items()},
            self.preference[saved],
            {question: answers[saved] for question, answers in self.trust.items()},
        )

    def shuffled(self, seed: int) -> "Events":
        """Each question's answers are shuffled apart, so that they tell nothing of each other either."""
        shuffle = shuffler(seed).permutation
        preference = shuffle(self.preference)
        return replace(self, preference=preference, trust={name: shuffle(own) for name, own in self.trust.items()})

    def inner_folds(self, random: np.random.Generator) -> Indexes:
        return group_folds(self.driver, INNER_FOLDS, random)

    @property
    def drivers(self) -> list[int]:
        return sorted({*self.driver.tolist()})

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(PREFERENCES, np.bincount(self.preference, minlength=len(PREFERENCES)).tolist(), strict=True))

    @property
    def modalities(self) -> list[str]:
        """Those that any event has."""
        seen = np.any([(rows != MISSING).any(axis=0) for rows in self.by_window.values()], axis=0)
        return [modality for modality in MODALITIES if seen[in_modalities([modality])].any()]


def in_modalities(modalities: Collection[str]) -> NDArray[np.bool_]:
    return np.array([modality in modalities for modality in columns().values()])


def without(rows: Rows, modalities: Collection[str]) -> Rows:
    return np.where(in_modalities(modalities), np.int32(MISSING), rows)


def gather(study: Study, windows: Iterable[int]) -> Events:
    windows = sorted({*windows})
    asked = any(_has_preferences(path) for trips in study.drivers for path in trips)
    each = study.for_each_driver("events", _of_driver, windows) if asked else ()
    found = [(driver, *event) for driver, own in enumerate(each) for event in own]
    if not found:
        raise UnfitError(
            f"{study.folder}: no event has an answer about the preferred style; see docs/reference/style.md"
        )
    drivers, places, rows, answers = zip(*found, strict=True)
    return Events(
        np.array(drivers),
        places,
        dict(zip(windows, np.stack(rows, axis=1), strict=True)),
        np.array([given["preference"] + SAME for given in answers]),
        {name: np.array([given.get(name, np.nan) for given in answers], float) for name in ("trust_change", "trust")},
    )


class _Collector(Estimator):
    role = ROLE

    def __init__(self, windows: Sequence[int]) -> None:
        super().__init__(Options())
        self.features, self._windows, self._observer = HISTORIES, windows, Observer()

    def begin_driver(self, saved: Any) -> None:
        self.saved = saved
        self._observer.begin_driver(saved or {})

    def update(self, snapshot: Snapshot) -> list[Rows] | None:
        if not (event := self._observer.newly_ended(snapshot)):
            return None
        sensed = self._observer.sensed(snapshot, self, event)
        self.saved = self._observer.norms
        return [inputs(*sensed, dict.fromkeys(MODALITIES, seconds)) for seconds in self._windows]


def _of_driver(trips: Sequence[Path], windows: Sequence[int]) -> list[tuple[Place, list[Rows], dict[str, int]]]:
    """An event without an answer about trust has that of its drive."""
    return [
        (
            Place(drive.path.stem, episode.event["number"], episode.event["end"] or 0),
            episode.published[ROLE],
            {**drive.answers, **episode.answers},
        )
        for drive in assisted_trips(trips, lambda _: [_Collector(windows)])
        for episode in drive.episodes
        if "preference" in episode.answers
    ]


def _has_preferences(path: Path) -> bool:
    with Trip(path, kinds=(ANSWER,)) as trip:
        return any("preference" in given for given in answers_in(trip.events(ANSWER)).values())
