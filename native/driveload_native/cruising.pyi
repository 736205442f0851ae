from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Cruising:
    def __new__(
        cls, wheel_needs: NDArray[np.int32], pedals_need: NDArray[np.int32], longest: int, slowest: int, farthest: int
    ) -> Self:
        """The seconds of cruising that each feature needs, and that all do. Then the bounds of speed and angle."""

    @property
    def settled(self) -> bool:
        """Whether every window is of cruising alone."""

    def step(self, row: NDArray[np.int32], moving: bool) -> NDArray[np.int32]:
        """From one second's speed, steering angle, two assistants and features, the features."""
