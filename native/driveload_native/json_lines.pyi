from collections.abc import Mapping, Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class JsonLines:
    def line_of(self, state: Mapping[str, object]) -> bytes:
        """Of a dict, with its line end. Every key in it must be text."""

    def lines_of(
        self,
        states: Sequence[Mapping[str, object]],
        lengths: Sequence[int],
        ticks: NDArray[np.int64],
        p_high: NDArray[np.float64],
        every: int,
        ending: bytes,
    ) -> bytes:
        """Of the fields of a `Played`, at the multiples of `every`. `ending` follows each line's last field."""
