"""The features at each second of a driver's trips, beside the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.channels import Channel
from driveload.core.features import Feature
from driveload.core.labels import Label
from driveload.core.records import SECOND, Int64s
from driveload_tools.study.guides import commands_of
from driveload_tools.study.labels import labels_of, marks
from driveload_tools.study.walk import Walk, walks


@dataclass(frozen=True, slots=True)
class Trace:
    """One trip. Each array has a row for each whole second."""

    trip: Path
    ticks: Int64s
    features: NDArray[np.int32]
    readings: NDArray[np.void]
    high: NDArray[np.int8]  # 1, 0 or UNLABELLED
    labels: Sequence[Label]

    @classmethod
    def of(cls, walk: Walk, road_table: Path | None = None) -> "Trace":
        commands = commands_of(walk.trip.path, road_table) if road_table and walk.reads_route else None
        measured, labels = walk.measure(SECOND, commands=commands), labels_of(walk.trip)
        return cls(walk.trip.path, *measured, marks(measured.ticks, labels), labels)


def traces(
    trips: Sequence[Path], features: Sequence[Feature], workload: Sequence[Model] = (), road_table: Path | None = None
) -> Iterator[Trace]:
    """A `road_table` stands in for the car's map, for the features of the route."""
    return (Trace.of(walk, road_table) for walk in walks(trips, features, workload))


def latest(channel: Channel) -> Feature:
    """Its last sample. The usual floor would be too many of a fine channel's steps for the kernel."""
    return Feature(channel.name, floor=channel.step)
