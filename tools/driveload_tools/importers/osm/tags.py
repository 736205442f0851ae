"""What an OpenStreetMap way's tags say of it as a road for cars, and a node's of who goes first."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from driveload.core.route import FASTEST_KMH
from driveload.core.state import Road

# By importance. Driveways, car parks and tracks are left out, so they make no junctions.
RANKS = {"motorway": 0, "trunk": 1, "primary": 2, "secondary": 3, "tertiary": 4, "unclassified": 5, "road": 5}
RANKS |= {f"{name}_link": rank for name, rank in RANKS.items() if rank < 5} | {"residential": 6, "living_street": 7}
TOWN_KMH = 57  # up to 35 mph
COUNTRY_KMH = 80
EXPRESSWAY_KMH = 88  # from 55 mph
WALKING_KMH = 5  # a lower limit is a slip, such as the number of lanes
# By rank: a higher limit is a slip too.
_MOST_KMH = (FASTEST_KMH, 160, 130, 130, 130, 130, 100, TOWN_KMH)
CONTROL_TAGS = (
    *(("highway", name) for name in ("give_way", "stop", "mini_roundabout", "traffic_signals")),
    ("crossing", "traffic_signals"),
)

_NEVER_GREEN = ("blinker", "blink_mode", "emergency")
_KMH = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "kph": 1.0, "mph": 1.609344, "knots": 1.852}
_NUMBER = re.compile(r"(\d{1,3}(?:\.\d+)?) *(\D*)")
_ZONE = re.compile(r"([a-z]{2})(?:-\w+)?:([a-z_]*):?(\d{1,3})?")
_IN_MPH = ("gb", "uk", "us")
_ZONE_KEYS = ("maxspeed", "maxspeed:type", "source:maxspeed", "zone:maxspeed", "zone:traffic")
# The general limits for cars that a zone such as DE:rural stands for. Those of other countries stay unknown.
_IMPLIED = {
    "urban": {50: "at ch cz de dk fi fr hu it nl no pl pt ro se sk", 60: "by ru"},
    "rural": {70: "se", 80: "ch dk fi fr nl no", 90: "by cz es hu it pl pt ro ru sk", 100: "at de"},
    "motorway": {110: "by ru", 113: "gb uk", 120: "be ch es pt", 130: "at cz dk fr hu it ro sk", 140: "pl"},
    "nsl_single": {97: "gb uk"},
    "nsl_dual": {113: "gb uk"},
}
_LIMITS = {(land, zone): kmh for zone, by in _IMPLIED.items() for kmh, lands in by.items() for land in lands.split()}
_ROAD_OF_ZONE: dict[str, Road] = {"rural": "country", "nsl_single": "country"}
_ROAD_OF_ZONE |= dict.fromkeys(("urban", "zone", "living_street"), "urban")


class Way(NamedTuple):
    road: Road | None  # None where the surroundings must say whether it is urban or country
    rank: int
    link: bool
    forward: bool
    backward: bool
    limit_forward: int  # km/h, or 0
    limit_backward: int


class Control(IntEnum):
    NONE = 0
    GIVE_WAY = 1  # on a junction's own node, it is for the minor road,
    STOP = 2  # and this for all
    MINI_ROUNDABOUT = 3
    SIGNALS = 4
    CROSSING_SIGNALS = 5  # for pedestrians


def control_of(tags: Mapping[str, str]) -> tuple[Control, int]:
    """What a node is, and whom it faces: 1 is traffic that goes forward along the way, -1 backward, and 0 not said."""
    tag = partial(_tag, tags)
    highway, lights = tag("highway"), tag("traffic_signals")
    facing = {"forward": 1, "backward": -1}.get(tag("traffic_signals:direction") or tag("direction"), 0)
    if highway == "give_way" or (highway == "stop" and tag("stop") == "minor"):
        return Control.GIVE_WAY, facing
    if highway == "stop" or lights == "stop":
        return Control.STOP, facing
    if highway == "mini_roundabout":
        return Control.MINI_ROUNDABOUT, 0
    if highway == "traffic_signals":
        return Control.NONE if lights in _NEVER_GREEN else Control.SIGNALS, facing
    return Control.CROSSING_SIGNALS if tag("crossing") == "traffic_signals" else Control.NONE, 0


def way_of(tags: Mapping[str, str]) -> Way | None:
    """None unless the public may drive on it."""
    tag = partial(_tag, tags)
    highway = tag("highway")
    access = tag("motorcar") or tag("motor_vehicle") or tag("vehicle") or tag("access")
    if highway not in RANKS or tag("area") == "yes" or access in ("no", "private", "agricultural", "forestry"):
        return None
    ring = tag("junction") in ("roundabout", "circular")
    oneway = tag("oneway") or ("yes" if ring or highway == "motorway" else "no")
    forward, backward = oneway not in ("-1", "reverse"), oneway not in ("yes", "true", "1")
    zones = [zone for key in _ZONE_KEYS if (zone := tag(key))]
    usual = tag("maxspeed") or next(filter(speed_limit, zones), "")
    stated = [_limits(tag(f"maxspeed:{way}") or usual, _MOST_KMH[RANKS[highway]]) for way in ("forward", "backward")]
    limits = [min(each, default=0) for each in stated]
    # A list such as 50;100 is left where two ways were joined, and does not say which kind of road this is.
    fastest = max((min(each) for each in stated if each and not min(each) < COUNTRY_KMH <= max(each)), default=0)
    # On any lesser road, mappers write `none` for "no sign".
    is_expressway = tag("motorroad") == "yes" or (highway == "trunk" and (fastest >= EXPRESSWAY_KMH or usual == "none"))
    road: Road | None
    if ring:
        road = "junction"
    elif RANKS[highway] == 0 or (forward != backward and is_expressway):
        road = "motorway"
    else:
        road = _ordinary_road(highway, zones, fastest, tag("lit") == "yes")
    return Way(road, RANKS[highway], highway.endswith("_link"), forward, backward, *limits)


def speed_limit(text: str) -> int:
    """In km/h. It is 0 where there is none, it varies, or the text is not understood. Of several, the lowest."""
    return min(_limits(text, FASTEST_KMH), default=0)


def _limits(text: str, most: int) -> list[int]:
    return [kmh for part in re.split("[;|]", text.lower()) if WALKING_KMH <= (kmh := _one_limit(part.strip())) <= most]


def _tag(tags: Mapping[str, str], key: str) -> str:
    return tags.get(key, "").strip().lower()


def _one_limit(text: str) -> int:
    kmh = 0.0
    if number := _NUMBER.fullmatch(text):
        kmh = float(number[1]) * _KMH.get(number[2], 0)
    elif zone := _ZONE.fullmatch(text):
        land, kind, stated = zone.groups()
        kmh = int(stated) * _KMH["mph" if land in _IN_MPH else ""] if stated else _LIMITS.get((land, kind), 0)
    return round(kmh)


def _ordinary_road(highway: str, zones: list[str], fastest: int, lit: bool) -> Road | None:
    if highway == "living_street":
        return "urban"
    for zone in filter(None, map(_ZONE.fullmatch, zones)):
        if zone[2] in _ROAD_OF_ZONE and not (zone[2] == "zone" and _one_limit(zone[0]) > TOWN_KMH):
            return _ROAD_OF_ZONE[zone[2]]
    if fastest >= COUNTRY_KMH:
        return "country"
    in_town = 0 < fastest <= TOWN_KMH or RANKS[highway] >= RANKS["residential"] or (lit and not fastest)
    return "urban" if in_town else None
