from collections.abc import Callable
from typing import Any, Self, final

import numpy as np

SEGMENT: np.dtype[np.void]
ROADS: tuple[str, ...]  # a segment's `road` is a position here
ROW_BITS: int
LONGEST: int  # decimetres
OPEN: int
TO_JUNCTION: int
GIVE_WAY: int

@final
class Matcher:
    """It follows one car: each fix is first expected on the path from the last.

    `read(offset, size)` gives bytes of the `count` SEGMENT records.
    """

    def __new__(cls, read: Callable[[int, int], bytes], count: int, horizon_m: int, most_stretches: int) -> Self: ...
    def forget(self) -> None: ...
    def locate(self, latitude: int, longitude: int, shrink: int, east: int, north: int) -> tuple[Any, ...] | None:
        """The fields of a Route, or None off the map.

        The position is in 1e-7 degrees. The cosine of the latitude and the parts of the heading are in 1/1024.
        """
