"""Puts samples of unequal rates on one grid of ticks, a minute at a time, so that memory stays small."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from driveload.core.channels import BUILT_IN, DRIVING
from driveload.core.records import MISSING, NO_SAMPLES, TICK, TICKS_PER_SECOND, Floats, Samples
from driveload.core.span import join

Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
# Each channel's value at every tick, in the channel's unit; NaN where it has none.
Minute: TypeAlias = dict[str, Floats]

TICKS = 60 * TICKS_PER_SECOND
KMH = 1 / 3.6  # in m/s
_HOLD_TICKS = 2 * TICKS_PER_SECOND
_SMOOTHING_TICKS = 5
_USED = (*DRIVING, "longitudinal_accel", "gear", "automation")


class Grid:
    def __init__(self) -> None:
        self._minute = 0
        self._waiting: list[Samples] = []

    def add(self, samples: Samples) -> Iterator[Minute]:
        """The minutes that these samples complete."""
        if not len(samples):
            return
        minutes = np.maximum.accumulate(np.maximum(samples["t"] // (TICKS * TICK), self._minute))
        starts = [0, *(np.flatnonzero(np.diff(minutes)) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(samples)], strict=True):
            if minutes[start] > self._minute:
                yield self.flush()
                self._minute = int(minutes[start])
            self._waiting.append(samples[start:stop])

    def flush(self) -> Minute:
        samples = join(self._waiting, NO_SAMPLES)
        self._waiting = []
        ticks = np.clip(samples["t"] // TICK - self._minute * TICKS, 0, TICKS - 1)
        minute = {}
        for position, channel in enumerate(BUILT_IN):
            if channel.name in _USED and channel.limits:
                own = samples["channel"] == position
                steps = samples["value"][own]
                values = steps * channel.step
                values[(steps == MISSING) | (values < channel.limits[0]) | (values > channel.limits[1])] = np.nan
                held = _held_means(ticks[own], values)
                minute[channel.name] = held if channel.states else _smooth(held)
        return minute


def slope(values: Floats) -> Floats:
    """Change per second."""
    return np.asarray(np.gradient(values, 1 / TICKS_PER_SECOND))


def _held_means(ticks: np.ndarray[Any, Any], values: Floats) -> Floats:
    counts = np.bincount(ticks, minlength=TICKS)
    means = np.bincount(ticks, values, TICKS) / np.maximum(counts, 1)
    now = np.arange(TICKS)
    latest = np.maximum.accumulate(np.where(counts > 0, now, -TICKS))
    return np.where(now - latest <= _HOLD_TICKS, means[latest], np.nan)


def _smooth(values: Floats) -> Floats:
    padded = np.pad(values, _SMOOTHING_TICKS // 2, constant_values=np.nan)
    return np.asarray(np.convolve(padded, np.full(_SMOOTHING_TICKS, 1 / _SMOOTHING_TICKS), "valid"), np.float64)
