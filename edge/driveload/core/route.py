"""What a map or a navigation system says of the road here and ahead."""

from typing import Any, NamedTuple

from driveload.core.state import ROADS, Road

MAP = "map"  # the `source` of a `context` command that the car's own map gives
HORIZON_M = 8000  # the map looks this far ahead: four minutes on a motorway
MOST_STRETCHES = 64
FARTHEST_M = 1_000_000
FASTEST_KMH = 250


class Route(NamedTuple):
    """`ahead` is the most probable path: the metres from here at which each stretch begins, and its road.

    A stretch whose road is None is where the knowledge ends.
    """

    road: Road | None = None
    speed_limit: float | None = None  # km/h
    junction_m: float | None = None
    ahead: tuple[tuple[float, Road | None], ...] = ()
    give_way: bool | None = None  # whether the driver must yield at the junction that `junction_m` is of


def checked(field: str, value: Any) -> Any:
    """One of a Route's fields, from JSON. Raises ValueError with what it must be."""
    if value is None:
        return None
    if field == "ahead":
        return _checked_path(value)
    if field == "road" and value not in ROADS:
        raise ValueError(f"'road' must be one of {', '.join(ROADS)}")
    if field == "speed_limit" and not _within(value, 1, FASTEST_KMH):
        raise ValueError(f"'speed_limit' must be 1 to {FASTEST_KMH} km/h")
    if field == "junction_m" and not _within(value, 0, FARTHEST_M):
        raise ValueError(f"'junction_m' must be 0 to {FARTHEST_M} metres")
    if field == "give_way" and not isinstance(value, bool):
        raise ValueError("'give_way' must be true or false")
    return value


def _checked_path(path: Any) -> tuple[tuple[float, Road | None], ...]:
    mistake = ValueError(
        f"'ahead' must be at most {MOST_STRETCHES} pairs of metres and road, nearest first, "
        'as in [[120, "junction"], [180, "country"]]'
    )
    if not isinstance(path, list | tuple) or len(path) > MOST_STRETCHES:
        raise mistake
    nearest = 0
    for stretch in path:
        if not (isinstance(stretch, list | tuple) and len(stretch) == 2):
            raise mistake
        if not (_within(stretch[0], nearest, FARTHEST_M) and stretch[1] in (*ROADS, None)):
            raise mistake
        nearest = stretch[0]
    return tuple((metres, road) for metres, road in path)


def _within(value: Any, least: float, most: float) -> bool:
    return type(value) in (int, float) and least <= value <= most
