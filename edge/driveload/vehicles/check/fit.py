"""How closely, and by what factor, one signal follows another."""

import math
from typing import NamedTuple

import numpy as np

from driveload.core.records import TICKS_PER_SECOND, Floats
from driveload.vehicles.check.grid import WINDOW_TICKS, Mask

_LEAST_SECONDS = 8
_STANDARD_ERRORS = 3.5


class Fit(NamedTuple):
    seconds: float
    expected_spread: float
    seen_spread: float
    correlation: float

    @property
    def is_long_enough(self) -> bool:
        return self.seconds >= _LEAST_SECONDS

    @property
    def is_clear(self) -> bool:
        """Whether chance cannot explain the correlation. A second of driving counts as one observation."""
        squared = self.correlation**2
        return self.is_long_enough and squared > 0.1 and squared * self.seconds > _STANDARD_ERRORS**2 * (1 - squared)

    @property
    def gain(self) -> float:
        """The size of what is seen over what is expected, if both are equally noisy."""
        return self.seen_spread / self.expected_spread

    def doubt(self, disturbance: float) -> float:
        """The log of the factor by which `gain` may be off. All the noise may be on one side."""
        return -math.log(abs(self.correlation)) + self.share_of(disturbance)

    @property
    def at_worst(self) -> "Fit":
        """With the weakest correlation that a clear fit of so few observations may really have."""
        error = (1 - self.correlation**2) / math.sqrt(self.seconds)
        return self._replace(correlation=abs(self.correlation) - 2.5 * error)

    def share_of(self, disturbance: float) -> float:
        """How much of what moves may be a slow disturbance, which averages out only over many windows."""
        windows = self.seconds * TICKS_PER_SECOND / WINDOW_TICKS
        return disturbance / max(self.expected_spread, self.seen_spread) / math.sqrt(windows)


class Pairs:
    """Sums over pairs of an expected and a seen value."""

    def __init__(self, centred: bool = True) -> None:
        """If `centred`, each window has its means taken out, and with them a sensor's offset and the road's tilt."""
        self._centred = centred
        # A row each for the windows in which the two run exactly against each other, exactly together, and neither.
        self._sums = np.zeros((3, 4))
        self._votes = 0.0

    def add(self, expected: Floats, seen: Floats, wanted: Mask, is_sparse: bool) -> None:
        """If the pairs are sparse, a window has so few that they often lie on a line by chance."""
        valid = (wanted & np.isfinite(expected + seen)).reshape(-1, WINDOW_TICKS)
        counts = valid.sum(axis=1)
        if not counts.any():
            return

        def windows(values: Floats) -> Floats:
            rows = np.where(valid, values.reshape(valid.shape), 0)
            return (rows - (rows.sum(axis=1) / np.maximum(counts, 1))[:, None]) * valid if self._centred else rows

        x, y = windows(expected), windows(seen)
        sums = np.array([counts, (x * x).sum(axis=1), (y * y).sum(axis=1), (x * y).sum(axis=1)])
        sums = sums[:, counts >= TICKS_PER_SECOND]
        correlations = _correlation(*sums[1:])
        if is_sparse and self._centred:
            sums[0] -= TICKS_PER_SECOND  # the mean uses up one of them
        self._votes += float((sums[0] * correlations).sum())
        np.add.at(self._sums, np.where(is_sparse | (np.abs(correlations) < 0.9), 2, correlations > 0), sums.T)

    def fit(self) -> Fit:
        against, together, neither = self._sums
        # A window that runs exactly against the rest is the car reversing fast, and would outweigh them all.
        count, xx, yy, xy = (neither + (together if self._votes >= 0 else against)).tolist()
        if not count:
            return Fit(0, 0, 0, 0)
        spreads = math.sqrt(xx / count), math.sqrt(yy / count)
        return Fit(count / TICKS_PER_SECOND, *spreads, float(_correlation(xx, yy, xy)))


def _correlation(xx: Floats, yy: Floats, xy: Floats) -> Floats:
    # The small term makes a constant signal, whose sums are only rounding error, follow nothing.
    return np.asarray(xy / np.sqrt((xx + 1e-12) * (yy + 1e-12)))
