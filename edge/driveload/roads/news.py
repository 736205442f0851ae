"""The engine counts distances down by the car's speed, so it needs telling only of what it would get wrong."""

from typing import Any

from driveload.core.route import MAP, Route

_COMPARED = 6  # of the nearest stretches
_AT_HAND_M = 30  # one that begins sooner may have begun already, by the other's count


def news(found: Route, believed: Route) -> dict[str, Any] | None:
    """The data of the `context` command that puts the engine right, if it needs one."""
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
