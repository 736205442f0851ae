"""A study's labelled seconds as one matrix, thinned so that its size does not follow the study's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.channels import Channel
from driveload.core.driver import Norm
from driveload.core.features import Feature
from driveload.core.labels import Label
from driveload.core.records import SECOND, Int64s
from driveload.core.state import Road
from driveload_native.features import NORM_BLEND_SECONDS
from driveload_tools.study.labels import UNLABELLED, labels_of, marks
from driveload_tools.study.playback import Playback, playbacks
from driveload_tools.study.study import Study

MOST_ROWS = 24_000
# The seconds between imposed tasks are not at ease: the last task lingers and the next is expected.
BETWEEN_TASKS = 0.15
LESSER_DEMAND = 0.25  # the weight of a demand of the road whose label is under 1
# A spell of high or low workload lasts about this long, so only one second in this many is news.
SECONDS_PER_SPELL = 30

OwnNorms = Mapping[tuple[Path, ...], Mapping[str, Norm]]  # by each driver's trips


@dataclass(frozen=True, slots=True)
class Trace:
    """One trip. Each array has a row for each whole second."""

    trip: Path
    ticks: Int64s
    features: NDArray[np.int32]
    readings: NDArray[np.void]
    high: NDArray[np.int8]  # 1, 0 or UNLABELLED
    labels: Sequence[Label]
    roads: Sequence[Road | None]  # the filter's context, as far as the engine was told it

    @classmethod
    def of(cls, playback: Playback) -> "Trace":
        """Of one that measures every second."""
        measured, labels = playback.measure(), labels_of(playback.trip)
        return cls(
            trip=playback.trip.path,
            ticks=measured.ticks,
            features=measured.features,
            readings=measured.readings,
            high=marks(measured.ticks, labels),
            labels=labels,
            roads=measured.roads,
        )


def traces(
    trips: Sequence[Path], features: Sequence[Feature], workload: Sequence[Model] = (), road_table: Path | None = None
) -> Iterator[Trace]:
    """A `road_table` stands in for the car's map, for the `workload` filter and the features of the route."""
    return map(Trace.of, playbacks(trips, features, workload, road_table=road_table, every=SECOND))


def evenly_spaced(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` of so many positions."""
    return np.asarray(np.linspace(0, count - 1, min(count, most)).round(), np.intp)


def latest(channel: Channel) -> Feature:
    """Its last sample. The usual floor would be too many of a fine channel's steps for the kernel."""
    return Feature(channel.name, floor=channel.step)


@dataclass(frozen=True, slots=True)
class Rows:
    features: tuple[Feature, ...]
    values: NDArray[np.int32]
    high: NDArray[np.bool_]
    weights: NDArray[np.float64]
    seconds: NDArray[np.float64]  # that each row stands for
    drivers: NDArray[np.intp]  # by position in the study

    @property
    def independent(self) -> float:
        return float(min(self.seconds.sum() / SECONDS_PER_SPELL, len(self.high)))

    def where(self, chosen: NDArray[np.bool_]) -> "Rows":
        columns: list[Any] = [self.values, self.high, self.weights, self.seconds, self.drivers]
        return Rows(self.features, *(column[chosen] for column in columns))

    def of(self, features: Sequence[Feature]) -> NDArray[np.int32]:
        return np.ascontiguousarray(self.values[:, [self.features.index(feature) for feature in features]])


def own_norms(studies: Sequence[Study], features: Sequence[Feature]) -> OwnNorms:
    """Of each driver, once, in studies that overlap as the folds' training drivers do."""
    drivers = dict.fromkeys(trips for study in studies for trips in study.drivers)
    relative = [feature for feature in features if feature.relative]
    return dict(
        zip(drivers, studies[0].map("norms", _own_norms, [(trips, relative) for trips in drivers]), strict=True)
    )


def with_population_norms(
    study: Study, features: Sequence[Feature], known: OwnNorms | None = None
) -> dict[Feature, Feature]:
    """Each feature, and its form with the population's norm: in each band of speed, the mean of the drivers' own."""
    known = known or own_norms([study], features)
    drivers = [known[trips] for trips in study.drivers]
    totals: dict[str, list[int]] = {}
    for norms in drivers:
        for key, (mean, seconds) in norms.items():
            total, weight = totals.setdefault(key, [0, 0]), min(seconds, 60)  # a moment in a band says little
            total[0] += mean * weight
            total[1] += weight

    def population(feature: Feature) -> tuple[int, ...]:
        """A band that nobody has driven in takes the mean of the nearest that somebody has."""
        known = {band: totals[key] for band, key in enumerate(feature.norm_keys) if key in totals}
        if not known:
            return feature.population
        nearest = (known[min(known, key=lambda other: abs(other - band))] for band in range(len(feature.norm_keys)))
        return tuple(total // weight >> 16 for total, weight in nearest)

    def normed(feature: Feature) -> Feature:
        feature = replace(feature, population=population(feature))
        return replace(feature, norm_floor=max(_below_population(feature, norms) for norms in drivers))

    return {feature: normed(feature) if feature.relative else feature for feature in features}


def _below_population(feature: Feature, norms: Mapping[str, Norm]) -> int:
    """How far one driver's norm lies below it, if at all."""
    bands = [
        (norms[key], mean) for key, mean in zip(feature.norm_keys, feature.population, strict=True) if key in norms
    ]
    below = sum((mean - (own.mean >> 16)) * own.seconds for own, mean in bands)
    return max(below // (sum(own.seconds for own, _ in bands) + NORM_BLEND_SECONDS), 0)


def labelled_rows(study: Study, features: Sequence[Feature]) -> tuple[Rows, dict[str, Any]]:
    """The rows, and a description of the study for a model's `trained_on`."""
    each = math.ceil(MOST_ROWS / len(study.drivers))
    parts = list(study.for_each_driver("labelled seconds", _rows_of_driver, features, each, study.road_table))
    values, high, weights, seconds, labels, duration = zip(*parts, strict=True)
    drivers = np.repeat(np.arange(len(parts)), [len(part) for part in high])
    columns: list[Any] = [*map(np.concatenate, (values, high, weights, seconds)), drivers]
    rows = Rows(tuple(features), *columns)
    return rows, {
        **study.provenance,
        "drivers": len(study.drivers),
        "hours": round(sum(duration) / 3600, 2),
        "labels": sum(labels),
        "share_high": round(float(rows.seconds @ rows.high / max(rows.seconds.sum(), 1)), 3),
    }


def _own_norms(trips: Sequence[Path], features: Sequence[Feature]) -> dict[str, Norm]:
    norms: dict[str, Norm] = {}
    for playback in playbacks(trips, features, every=SECOND):
        playback.measure()
        norms |= playback.engine.driver.norms
    return norms


def _rows_of_driver(
    trips: Sequence[Path], features: Sequence[Feature], most: int, road_table: Path | None
) -> tuple[Any, ...]:
    """Every `stride`-th labelled second. The stride doubles whenever there are too many, trip by trip."""
    columns: list[NDArray[Any]] = [np.zeros((0, len(features)), np.int32), np.zeros(0, bool), np.zeros(0)]
    stride, labels, duration = 1, 0, 0
    for trace in traces(trips, features, road_table=road_table):
        chosen = np.flatnonzero(trace.high != UNLABELLED)[::stride]
        new: list[NDArray[Any]] = [trace.features[chosen], trace.high[chosen] == 1, _weights(trace)[chosen]]
        columns = [np.concatenate(pair) for pair in zip(columns, new, strict=True)]
        while len(columns[0]) > 2 * most:
            columns, stride = [column[::2] for column in columns], 2 * stride
        labels, duration = labels + len(trace.labels), duration + len(trace.ticks)
    count = len(columns[0])
    even = evenly_spaced(count, most)
    values, high, weights = (column[even] for column in columns)
    seconds = np.full(len(even), stride * count / max(len(even), 1))
    return values, high, weights, seconds, labels, duration


def _weights(trace: Trace) -> NDArray[np.float64]:
    has_tasks = any(label.source == "task" and label.high for label in trace.labels)
    weights = np.where((trace.high == 0) & has_tasks, BETWEEN_TASKS, 1.0)
    demands = [label for label in trace.labels if label.source == "demand" and label.high]
    weights[marks(trace.ticks, demands) == 1] = LESSER_DEMAND
    weights[marks(trace.ticks, [label for label in demands if label.value == 1]) == 1] = 1
    return weights
