from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

DEVIATION: int
ENOUGH_SECONDS: int

@final
class SpreadNorms:
    def __new__(cls, floors: Sequence[int], sums: Sequence[Sequence[int]]) -> SpreadNorms:
        """For each feature, the least spread, and what `sums` gave. Sums that are impossible count as none."""
    def most_seconds(self) -> int:
        """Of the norm that has had the most."""
    def sums(self) -> list[list[int]]:
        """For each feature: its seconds, their total, and that of their squares."""
    def step(self, row: NDArray[np.int32], learns: bool = True) -> tuple[NDArray[np.int32], int]:
        """Takes one second. Gives the deviations from the norm, then those from the recent mean, or MISSING.

        Beside them are the mean seconds, up to ENOUGH_SECONDS, on which their norms rest.
        """
    def steps(self, rows: NDArray[np.int32], learns: Sequence[bool]) -> NDArray[np.int32]:
        """The deviations that `step` gives for each of many seconds."""

def presence(row: NDArray[np.int32], count: int) -> bytes:
    """For each of its first values, whether it is there."""
