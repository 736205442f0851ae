"""Series at the forecast's steps, and the examples that they give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import Channel
from driveload.core.records import SECOND, Floats, Int64s
from driveload.estimators.forecast import HORIZONS_S, LAGS_S, STEP_S, WORKLOAD, Past, arranged
from driveload_tools.study.study import Study

RATING = Channel("rating", "")  # a study's ratings are labels, from 0 to 1; the car gets them as this channel


class Series(NamedTuple):
    """One trip, with a row for each step at which it has a tick. NaN is missing."""

    driver: str
    trip: Path
    ticks: Int64s
    values: Floats  # a column for each series
    road: Floats


class Examples(NamedTuple):
    """A row for each step at which there is a forecast to make, and a later value to check it by."""

    driver: NDArray[np.str_]
    trip: NDArray[np.str_]
    seconds: Int64s
    window: Floats
    so_far: Floats
    road: Floats  # NaN where it is unknown
    later: Floats  # the first series at each horizon, or NaN

    def only(self, rows: NDArray[Any]) -> "Examples":
        return Examples._make(column[rows] for column in self)

    @property
    def on_road(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.road[:, 0]))

    def inputs(self, series: int, lag_s: int, road: bool) -> Floats:
        """From so many of the first series."""
        return arranged(self.window[:, :series], self.so_far[:, :series], lag_s, self.road if road else None)


def channels_of(study: Study, names: Sequence[str]) -> list[Channel]:
    known = {channel.name: channel for channel in (RATING, *study.channels())}
    return [known[name] for name in names if name != WORKLOAD]


def examples_of(trips: Sequence[Series], lag_s: int = max(LAGS_S), stride: int = 1) -> Examples:
    parts = [_examples(trip, lag_s, stride) for trip in trips]
    return Examples._make(map(np.concatenate, zip(*parts, strict=True)))


def _examples(series: Series, lag_s: int, stride: int) -> Examples:
    steps, count = series.ticks // (STEP_S * SECOND), series.values.shape[1]
    past, first = Past(count), dict(zip(steps.tolist(), series.values[:, 0].tolist(), strict=True))
    window, so_far = np.zeros((len(steps), *past.window.shape)), np.zeros((len(steps), *past.so_far.shape))
    later = np.full((len(steps), len(HORIZONS_S)), np.nan)
    for row in np.flatnonzero(np.isfinite(series.values).all(axis=1)):
        step = int(steps[row])
        past.add(step, series.values[row].tolist())
        if past.known_s >= lag_s:
            window[row], so_far[row] = past.window, past.so_far
            later[row] = [first.get(step + ahead // STEP_S, np.nan) for ahead in HORIZONS_S]
    driver, trip = np.full(len(steps), series.driver), np.full(len(steps), str(series.trip))
    every = Examples(driver, trip, steps * STEP_S, window, so_far, series.road, later)
    return every.only(np.flatnonzero(np.isfinite(later).any(axis=1))[::stride])
