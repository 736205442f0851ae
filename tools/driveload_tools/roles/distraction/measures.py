"""The nineteen measures of distraction beside a study's imposed tasks, and the Bayesian network that learns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.labels import Label
from driveload.core.records import Int64s
from driveload_native.pipeline import MOTIONS
from driveload_tools.families import bayes
from driveload_tools.families.bayes_export import as_model
from driveload_tools.families.sequences import Sequences
from driveload_tools.study.labels import UNLABELLED, kinds_of_label, marks
from driveload_tools.study.playback import carries_over, playbacks
from driveload_tools.study.rows import Trace, with_population_norms
from driveload_tools.study.study import Study, UnfitError

WINDOWS_S = (5, 10, 15, 30)
# A trip's tasks take the eyes off the road if its condition has one of these in its name.
VISUAL_CONDITIONS = ("visual", "text", "manual")

# Channel, statistic and floor: sixteen of the eyes, then three of driving.
_NINETEEN = (
    ("gaze_x", "mean", 1.0),
    ("gaze_y", "mean", 1.0),
    ("gaze_x", "spread", 0.1),
    ("gaze_y", "spread", 0.1),
    ("gaze_x", "unrest", 0.1),
    ("gaze_y", "unrest", 0.1),
    ("off_road", "mean", 1.0),
    ("glance_duration", "mean", 1.0),
    ("gaze_lost", "mean", 1.0),
    ("pupil", "mean", 1.0),
    ("pupil", "spread", 0.01),
    ("fixation_duration", "mean", 1.0),
    ("fixation_duration", "spread", 0.01),
    ("saccade_rate", "mean", 1.0),
    ("saccade_amplitude", "mean", 1.0),
    ("blink_rate", "mean", 1.0),
    ("steering_angle", "spread", 0.05),
    ("steering_entropy", "mean", 1.0),
    ("lane_offset", "spread", 0.01),
)

WINDOW_S = 5


@dataclass(frozen=True, slots=True)
class Seconds:
    """One trip. Each array has a row for each whole second."""

    trip: Path
    ticks: Int64s
    values: NDArray[np.int32]  # a column for each feature, MISSING where it is
    task: NDArray[np.int8]  # 1 during an imposed task, 0 where there is known to be none, or UNLABELLED
    moving: NDArray[np.bool_]  # forwards, or with no word of the speed
    labels: Sequence[Label]
    condition: str
    vehicle: str = ""
    remembered: bool = True  # whether later trips start from what was learnt of the driver in this one

    @property
    def has_tasks(self) -> bool:
        return bool((self.task == 1).any())

    @property
    def visual(self) -> bool:
        """Whether its tasks are. The others count as cognitive."""
        return any(word in self.condition.lower() for word in VISUAL_CONDITIONS)


def nineteen_measures(window_s: int) -> tuple[Feature, ...]:
    """They are relative, so they need `study.rows.with_population_norms`.

    A 1 Hz tracker gives no fixations, saccades or blinks.
    """
    return tuple(Feature(name, statistic, window_s, 1, floor, relative=True) for name, statistic, floor in _NINETEEN)


def drivers_with_tasks(study: Study) -> list[bool]:
    """Who has labels of imposed tasks. Raises UnfitError unless there are seconds both with a task and without."""
    kinds = [kinds_of_label(trips, "task") for trips in study.drivers]
    if len(set().union(*kinds)) < 2:
        raise UnfitError(
            f"{study.folder}: distraction is learnt from seconds labelled with and without an imposed task"
        )
    return list(map(bool, kinds))


def study_seconds(study: Study, features: Sequence[Feature]) -> list[list[Seconds]]:
    """For each driver, each of their trips in order, through the car's own kernel."""
    return list(study.for_each_driver("seconds", seconds_of, features))


def seconds_of(trips: Sequence[Path], features: Sequence[Feature]) -> list[Seconds]:
    found = []
    for playback in playbacks(trips, features):
        trace, trip = Trace.of(playback), playback.trip
        setting = trip.header.condition or "", playback.engine.kernel.vehicle_name, carries_over(trip)
        labels = [label for label in trace.labels if label.source == "task"]
        moving = np.isin(trace.readings["motion"], [MOTIONS.index(None), MOTIONS.index("moving")])
        task = marks(trace.ticks, labels)
        found.append(Seconds(trace.trip, trace.ticks, trace.features, task, moving, labels, *setting))
    return found


def train_network(study: Study) -> Model:
    features = tuple(with_population_norms(study, nineteen_measures(WINDOW_S)).values())
    return as_model(bayes.fit(sequences_of(study_seconds(study, features)), WINDOW_S), features)


def labelled_trips(drivers: Sequence[Sequence[Seconds]]) -> list[tuple[int, Seconds]]:
    """Each with its driver's position."""
    return [(driver, trip) for driver, trips in enumerate(drivers) for trip in trips if (trip.task != UNLABELLED).any()]


def sequences_of(drivers: Sequence[Sequence[Seconds]]) -> Sequences:
    """The labelled trips' seconds on the move, grouped by driver."""
    positions, trips = zip(*labelled_trips(drivers), strict=True)
    lengths = [len(trip.ticks) for trip in trips]
    return Sequences(
        np.concatenate([trip.values for trip in trips]),
        np.concatenate([trip.task for trip in trips]),
        np.concatenate([np.arange(length) for length in lengths]),
        np.repeat(positions, lengths),
    ).where(np.concatenate([trip.moving for trip in trips]))
