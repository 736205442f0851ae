from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

STATISTICS: tuple[str, ...]
NORM_BLEND_SECONDS: int
SPEED_BANDS: tuple[str, ...]  # in km/h

@final
class Features:
    """A definition is (channel, statistic, points, rate, floor in steps, population's mean by band or None, how far
    below that the norm may lie).

    The first `each_tick` of them are measured at each tick, and the rest at each whole second.
    """

    def __new__(
        cls, definitions: Sequence[tuple[int, str, int, int, int, Sequence[int] | None, int]], each_tick: int
    ) -> Self: ...
    def current(self, positions: NDArray[np.intp]) -> NDArray[np.int32]: ...
    def points(self, position: int) -> NDArray[np.int32]:
        """The feature's window itself, oldest first, in the channel's steps. A gap is MISSING."""

    def norms(self) -> list[tuple[int, int]]:
        """The mean and the seconds of each band of each relative feature."""

    def norm_seconds(self) -> int: ...
    def set_norms(self, norms: Sequence[tuple[int, int]]) -> None: ...
