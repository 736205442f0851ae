from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

MOST_BINS: int
MOST_ROWS: int

@final
class Splitter:
    def __new__(
        cls,
        values: NDArray[np.int32],
        edges: Sequence[NDArray[np.int64]],
        directions: NDArray[np.int32],
        fewest: int,
        penalty: float,
    ) -> Self:
        """Each column's `edges` are the greatest value of each bin but the last.

        A direction of 1 or -1 lets a column only raise or lower the answer. A side has at least the `fewest` rows, and
        the `penalty` is on the square of its value.
        """

    @property
    def order(self) -> NDArray[np.uint32]:
        """The rows, in which each node's lie together from a `start` to a `stop`."""

    def begin_tree(self, gradients: NDArray[np.float32], hessians: NDArray[np.float32]) -> None: ...
    def best_split(
        self, start: int, stop: int, columns: NDArray[np.intp], value: float, lowest: float, highest: float
    ) -> tuple[float, int, int, bool, float, float] | None:
        """Its gain, column and last bin on the left; whether missing values go left; and the value of each side."""

    def part(self, start: int, stop: int, column: int, last_left: int, missing_left: bool) -> int:
        """Puts the rows that go left first, and returns where the others start."""
