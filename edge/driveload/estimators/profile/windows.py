"""The windows that the profile is told from, cut from the kernel's history. Training uses this same code."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import DRIVING, GEARS, Channels
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload.estimators.base import KernelView

RATE = 20
SHORTEST_S, USUAL_S, LONGEST_S = 5, 20, 90
LONGEST_GAP = 5  # points that a straight line may stand in for
DRIVING_KMH = 5  # for at least half of a window
ASSISTANTS = ("automation", "lane_keeping")
_WITHOUT_RATE = ("steering_angle", "steering_rate")  # the one is the other's already

Window = NDArray[np.float32]  # channels x samples


def features_for(signals: Sequence[str], seconds: int) -> tuple[Feature, ...]:
    """A model's. Speed is always the first, since it tells driving from rest."""
    return tuple(Feature(name, window=seconds, rate=RATE) for name in DRIVING if name in ("speed", *signals))


class Windows:
    """A window has the signals in their units, and then the change a second of each but the steering's."""

    def __init__(self, features: Sequence[Feature]) -> None:
        signals = [feature.channel for feature in features]
        self.seconds = features[0].window if features else 0
        if not (SHORTEST_S <= self.seconds <= LONGEST_S and tuple(features) == features_for(signals, self.seconds)):
            raise ValueError("its profile model has impossible windows")
        self.features = (*features, *(Feature(name, window=self.seconds) for name in ("gear", *ASSISTANTS)))
        channels = Channels()
        self._steps = np.array([[channels[name].step] for name in signals], np.float32)
        self._with_rate = [row for row, name in enumerate(signals) if name not in _WITHOUT_RATE]
        self.shape = len(signals) + len(self._with_rate), self.seconds * RATE
        self._assisting = [False] * len(ASSISTANTS)

    def latest(self, kernel: KernelView, positions: Sequence[int]) -> Window | None:
        """None unless it was driven forwards, by hand, and is whole. `positions` are those of `features`."""
        *signals, gear, automation, lane_keeping = map(kernel.points, positions)
        if self._assisted([automation, lane_keeping]) or GEARS["reverse"] in gear.tolist():
            return None
        points = np.array(signals)
        values = points.astype(np.float32) * self._steps
        missing = points == MISSING
        for row in np.flatnonzero(missing.any(axis=1)):
            there = np.flatnonzero(~missing[row])
            if np.diff(there, prepend=-1, append=points.shape[1]).max() > LONGEST_GAP + 1:
                return None
            values[row] = np.interp(np.arange(points.shape[1]), there, values[row, there])
        speed = values[0]
        if 2 * np.count_nonzero(speed >= DRIVING_KMH) < len(speed) or speed.min() <= -1:
            return None
        changing = values[self._with_rate]
        return np.vstack([values, np.diff(changing, prepend=changing[:, :1]) * RATE], dtype=np.float32)

    def _assisted(self, switches: Sequence[NDArray[np.int32]]) -> bool:
        """An assistant that was last heard to be on is taken to be on still."""
        assisted = any(self._assisting)
        for position, points in enumerate(switches):
            if heard := points[points != MISSING].tolist():
                assisted, self._assisting[position] = assisted or 1 in heard, heard[-1] == 1
        return assisted
