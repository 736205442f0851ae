"""A study's trips second by second: features from the car's own kernel, beside the imposed tasks and their demands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driveload.core.features import Feature
from driveload.core.labels import Label
from driveload.core.records import MISSING, SECOND, Floats, Int64s
from driveload_native.pipeline import MOTIONS
from driveload_tools.study.demands import Demands, demands_of
from driveload_tools.study.labels import excluded_at, marks
from driveload_tools.study.playback import carries_over, playbacks
from driveload_tools.study.rows import Trace, latest
from driveload_tools.study.study import Study


@dataclass(frozen=True, slots=True)
class Seconds:
    """One trip. Each array has a row for each whole second."""

    trip: Path
    ticks: Int64s
    values: NDArray[np.int32]  # a column for each feature, MISSING where it is
    task: NDArray[np.int8]  # 1 during an imposed task, 0 where there is known to be none, or UNLABELLED
    demands: Floats  # a column for each component, NaN where it is not known
    moving: NDArray[np.bool_]  # forwards, or with no word of the speed
    labels: Sequence[Label]
    visual: bool  # whether its tasks are. The others count as cognitive
    vehicle: str
    remembered: bool  # whether later trips start from what was learnt of the driver in this one

    @property
    def has_tasks(self) -> bool:
        return bool((self.task == 1).any())


def study_seconds(study: Study, features: Sequence[Feature]) -> list[list[Seconds]]:
    """For each driver, each of their trips in order."""
    return list(study.for_each_driver("seconds", seconds_of, features, demands_of(study)))


def seconds_of(trips: Sequence[Path], features: Sequence[Feature], demands: Demands) -> list[Seconds]:
    found, rated = [], list(demands.rated.values())
    for playback in playbacks(trips, [*features, *map(latest, rated)], every=SECOND):
        trace, trip = Trace.of(playback), playback.trip
        condition, labels = trip.header.condition or "", [label for label in trace.labels if label.source == "task"]
        task = marks(trace.ticks, labels)
        values, counts = np.hsplit(trace.features, [len(features)])
        ratings = np.where(counts == MISSING, np.nan, counts) * [channel.step for channel in rated]
        given = demands.of_trip(condition, task, ratings)
        given[excluded_at(trace.ticks, trip.path) | (trip.header.phase == "practice")] = np.nan
        found.append(
            Seconds(
                trip=trace.trip,
                ticks=trace.ticks,
                values=np.ascontiguousarray(values),
                task=task,
                demands=given,
                moving=np.isin(trace.readings["motion"], [MOTIONS.index(None), MOTIONS.index("moving")]),
                labels=labels,
                visual=demands.is_visual(condition),
                vehicle=playback.engine.kernel.vehicle_name,
                remembered=carries_over(trip),
            )
        )
    return found
