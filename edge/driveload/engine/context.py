"""What others say of the road and the driver."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from driveload.core.advice import RoadCondition, checked_condition
from driveload.core.labels import PROFILES, Profile
from driveload.core.records import SECOND, TICKS_PER_SECOND
from driveload.core.route import MAP, Route, checked
from driveload.core.state import Road, RouteSummary

PASSED_M = 30  # a junction is behind the car when it has driven this much further than it was told
_METRE_A_SECOND = 3600  # in the speed's steps of 0.001 km/h
_METRE = _METRE_A_SECOND * TICKS_PER_SECOND  # on the odometer, which adds up each tick's speed


class _Fact(NamedTuple):
    value: Any
    odometer: int  # when it was said
    until: int | None


_Facts = dict[str, _Fact]  # by the fields of a Route


class Context:
    """Each field of the route is the one supplied, while that lasts, and else the map's."""

    def __init__(self) -> None:
        self.road: Road | None = None
        self.profile: Profile | None = None
        self.summary: RouteSummary | None = None
        self._odometer = 0
        self._supplied: _Facts = {}
        self._mapped: _Facts = {}
        self._facts: _Facts = {}
        self._next_expiry: int | None = None
        self._condition: RoadCondition | None = None
        self._condition_until: int | None = None

    @property
    def route(self) -> Route:
        return self._route_of(self._facts)

    @property
    def mapped_route(self) -> Route:
        return self._route_of(self._mapped)

    def road_condition(self, t: int) -> RoadCondition | None:
        return self._condition if self._condition_until is None or t < self._condition_until else None

    def supply(self, t: int, data: Mapping[str, Any]) -> None:
        """A key that is absent stays as it is. With `lasts`, those of the road are forgotten after so many seconds."""
        if data.get("profile") not in (None, *PROFILES):
            raise ValueError("unknown profile")
        facts = self._mapped if data.get("source") == MAP else self._supplied
        until = t + round(data["lasts"] * SECOND) if "lasts" in data else None
        for field in data.keys() & Route._fields:
            facts.pop(field, None)
            if (value := checked(field, data[field])) not in (None, ()):
                facts[field] = _Fact(value, self._odometer, until)
        if "road_condition" in data:
            self._condition, self._condition_until = checked_condition(data["road_condition"]), until
        self.profile = data.get("profile", self.profile)
        self._choose()

    def drive(self, speed: int | None) -> float | None:
        """Takes a tick's speed, in its steps. Returns the seconds to the next junction, if the car is nearing one."""
        if not (self.summary and speed and speed > 0):
            return None
        self._odometer += speed
        metres = self._junction(self._facts)
        if metres != self.summary["junction_m"]:
            self.summary = {**self.summary, "junction_m": metres}
        return None if metres is None else metres * _METRE_A_SECOND / speed

    def remaining(self, t: int, with_profile: bool) -> list[dict[str, Any]]:
        """What was supplied and still holds at `t`, as `supply` takes it."""
        by_end: dict[int | None, dict[str, Any]] = {}
        route = self._route_of(self._supplied)._asdict()
        held = [(field, value, fact.until) for field, value in route.items() if (fact := self._supplied.get(field))]
        if condition := self.road_condition(t):
            held.append(("road_condition", condition, self._condition_until))
        for field, value, until in held:
            by_end.setdefault(until, {} if until is None else {"lasts": (until - t) / SECOND})[field] = value
        if self.profile and with_profile:
            by_end.setdefault(None, {})["profile"] = self.profile
        return list(by_end.values())

    def expire(self, t: int) -> bool:
        """Says whether anything was forgotten."""
        if self._next_expiry is None or t < self._next_expiry:
            return False
        self._supplied = {field: fact for field, fact in self._supplied.items() if fact.until is None or t < fact.until}
        self._choose()
        return True

    def _choose(self) -> None:
        self._facts = self._mapped | self._supplied
        self.road, limit, metres, *_ = self.route
        self.summary = None
        if self._facts:
            self.summary = {
                "speed_limit": limit,
                "junction_m": metres,
                "source": "supplied" if self._supplied else "map",
            }
        ends = (fact.until for fact in self._supplied.values() if fact.until is not None)
        self._next_expiry = min(ends, default=None)

    def _route_of(self, facts: _Facts) -> Route:
        """Distances are less by what has been driven since they were said, and what lies behind is gone."""
        road, limit, ahead = map(facts.get, ("road", "speed_limit", "ahead"))
        driven = (self._odometer - ahead.odometer) // _METRE if ahead else 0
        path = tuple((metres - driven, kind) for metres, kind in ahead.value if metres > driven) if ahead else ()
        return Route(road.value if road else None, limit.value if limit else None, self._junction(facts), path)

    def _junction(self, facts: _Facts) -> float | None:
        if (fact := facts.get("junction_m")) is None:
            return None
        metres: int = round(fact.value) - (self._odometer - fact.odometer) // _METRE
        return metres if metres > 0 else 0 if metres > -PASSED_M else None
