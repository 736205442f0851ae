"""Following the car on the map: which positions are worth a lookup, and which answers the engine needs to hear."""

import math
from typing import Any, NamedTuple

from driveload.core.records import SECOND
from driveload.core.route import MAP, Route

CHANNELS = ("latitude", "longitude", "heading", "speed")
METRES_PER_DEGREE = 111_340  # road tables store lengths and cells that were made with it, so it must not change
SHORTEST_INTERVAL = SECOND // 2
LEAST_MOVE_M = 4  # a smaller one gives no heading
STANDING_KMH = 3  # a receiver's own speed is seldom quite 0
WANDER_M = 30  # among buildings, a standing car's position drifts as far, and its heading is noise
GREATEST_MOVE_M = 500  # a greater one says nothing of the heading

_COMPARED = 6  # of the nearest stretches
_AT_HAND_M = 30  # one that begins sooner may have begun already, by the other's count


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


def context_changes(found: Route, believed: Route) -> dict[str, Any] | None:
    """The data of the `context` command that puts the engine right, if it needs one.

    The engine counts distances down by the car's speed, so it is told only what it would get wrong.
    """
    if found.road is None:
        return None if believed.road is None else {**dict.fromkeys(Route._fields), "source": MAP}
    right = (
        found.road == believed.road,
        found.speed_limit == believed.speed_limit,
        _near(found.junction_m, believed.junction_m, 5, 0.05),
        _near(_end(found), _end(believed), _AT_HAND_M, 0.2) and _covers(found, believed) and _covers(believed, found),
        found.give_way == believed.give_way,
    )
    changes = {field: value for field, value, known in zip(Route._fields, found, right, strict=True) if not known}
    return changes | {"source": MAP} if changes else None


def _end(route: Route) -> float:
    return route.ahead[-1][0] if route.ahead else 0


def _covers(one: Route, other: Route) -> bool:
    return all(
        any(road == its_road and _near(metres, its_metres, _AT_HAND_M, 0.1) for its_metres, its_road in other.ahead)
        for metres, road in one.ahead[:_COMPARED]
        if road and _AT_HAND_M < metres < _end(other)
    )


def _near(one: float | None, other: float | None, metres: float, share: float) -> bool:
    return one is other if one is None or other is None else abs(one - other) <= metres + share * one
