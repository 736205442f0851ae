from typing import Any, Self, final

import numpy as np

@final
class TickMeans:
    """Of `ticks` ticks at a time. `limits` has the lowest and the highest valid sample of each wanted channel."""

    def __new__(cls, limits: dict[int, tuple[int, int]], ticks: int) -> Self: ...
    @property
    def first_tick(self) -> int:
        """As a count of ticks from time 0."""

    @property
    def used(self) -> int:
        """How many of the ticks it takes to reach the last sample."""

    def add(self, samples: np.ndarray[Any, np.dtype[np.void]]) -> int:
        """Takes those before the first that is past its last tick, and says how many they were."""

    def fill(
        self, channel: int, means: np.ndarray[Any, np.dtype[np.float64]], ages: np.ndarray[Any, np.dtype[np.float64]]
    ) -> None:
        """In steps. A mean holds for 2 s, and is NaN after that or if a sample was invalid.

        An age is the number of ticks since the value last changed.
        """

    def move_to(self, first_tick: int) -> None: ...
    def extent(self, channel: int) -> tuple[int, int, int] | None:
        """Of all its valid samples so far: the lowest, the highest, and the smallest change."""
