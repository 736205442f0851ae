import numpy as np
from numpy.typing import NDArray

class Evaluator:
    @property
    def size(self) -> int: ...
    def sum_of(self, row: NDArray[np.int32], positions: NDArray[np.intp]) -> int:
        """For the inputs at these positions in one row."""

    def sums(self, inputs: NDArray[np.int32]) -> NDArray[np.int64]:
        """The answer for each row of inputs, any of which may be MISSING."""
