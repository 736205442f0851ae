"""Chooses the positions that are worth a lookup, and gives each a heading."""

import math
from typing import NamedTuple

from driveload.core.records import SECOND

CHANNELS = ("latitude", "longitude", "heading", "speed")
METRES_PER_DEGREE = 111_340
SHORTEST_INTERVAL = SECOND // 2
LEAST_MOVE_M = 4  # a smaller one gives no heading
STANDING_KMH = 3  # a receiver's own speed is seldom quite 0
WANDER_M = 30  # among buildings, a standing car's position drifts as far, and its heading is noise
GREATEST_MOVE_M = 500  # a greater one says nothing of the heading


class Fix(NamedTuple):
    """In degrees. Without a position, it says that the fix is lost."""

    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None


LOST = Fix()


def metres_between(start: tuple[float, float], end: tuple[float, float]) -> tuple[float, float]:
    """East and north, from one latitude and longitude to another nearby."""
    east = (end[1] - start[1]) * METRES_PER_DEGREE * math.cos(math.radians(end[0]))
    return east, (end[0] - start[0]) * METRES_PER_DEGREE


class Fixes:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._due = 0

    def take(
        self, t: int, latitude: float | None, longitude: float | None, heading: float | None, speed: float | None = None
    ) -> Fix | None:
        """Takes each tick's fresh readings. None means that the last answer stands."""
        if latitude is None or longitude is None:
            last, self._last = self._last, None
            return LOST if last else None
        if self._last:
            if t < self._due:
                return None
            east, north = metres_between(self._last, (latitude, longitude))
            moved = math.hypot(east, north)
            if moved < (WANDER_M if speed is not None and abs(speed) < STANDING_KMH else LEAST_MOVE_M):
                return None
            if heading is None and moved <= GREATEST_MOVE_M:
                heading = math.degrees(math.atan2(east, north))
        self._last, self._due = (latitude, longitude), t + SHORTEST_INTERVAL
        return Fix(latitude, longitude, heading)
