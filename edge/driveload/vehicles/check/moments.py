"""When and how channels that are read at different rates can be compared."""

from collections.abc import Collection
from typing import Any

import numpy as np

from driveload.core.records import TICKS_PER_SECOND, Floats
from driveload.vehicles.check.grid import SMOOTHING_TICKS, Mask, Stretch, smooth

_BRIEF_TICKS = 3  # the grid's smoothing hides a period up to this
_SPARSE_TICKS = 12  # a little over a second, for a logger at 1 Hz that jitters


class Moments:
    """A slow channel is right only when it is read, so the others are taken at that moment too.

    It stands for a second at most, so that a few readings do not pass for much evidence.
    """

    def __init__(self, stretch: Stretch, names: Collection[str], slowest: float) -> None:
        """No moment counts if a channel has more than `slowest` seconds between its readings."""
        periods = sorted((int(stretch[f"{name} period"][0]), name) for name in names)
        lags = [stretch[f"{name} age"].astype(np.intp) % period for period, name in periods if period > _BRIEF_TICKS]
        self._period = periods[-1][0]
        now = np.arange(len(stretch["speed"]))
        self._ticks: np.ndarray[Any, np.dtype[np.intp]] | slice = slice(None)
        self._counts = np.full(len(now), self._period <= slowest * TICKS_PER_SECOND)
        if lags:
            # A little after the reading, where the smoothing has passed its step.
            self._ticks = (now - lags[-1] + SMOOTHING_TICKS // 2).clip(0, now[-1])
            self._counts &= np.maximum(lags[-1], np.max(lags, axis=0)[self._ticks]) < TICKS_PER_SECOND

    @property
    def are_sparse(self) -> bool:
        return self._period > _SPARSE_TICKS

    def among(self, wanted: Mask) -> Mask:
        return np.asarray(self._counts & wanted[self._ticks])

    def values(self, values: Floats) -> Floats:
        return values[self._ticks]

    def means(self, values: Floats) -> Floats:
        """From the reading before to the one after. A slope shows no finer detail, so its peer must not either."""
        return self.values(smooth(values, 2 * self._period - 1) if self._period > _BRIEF_TICKS else values)
