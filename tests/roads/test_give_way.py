"""Who must give way, from an extract's tags to what a car that waits at the line is told."""

import json
import math

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.roads.fixes import Fix
from driveload.roads.table import RoadTable
from support.roads import EAST, NORTH, converted, fix, place, road_table, way

HEADINGS = {"w": 90, "e": 270, "s": 0, "n": 180}  # by where the car comes from
CENTRE, SOUTH_LINE, NORTH_LINE, WEST_LINE = (0, 0), (0, -10), (0, 10), (-10, 0)
YIELD, STOP, SIGNALS = ({"highway": name} for name in ("give_way", "stop", "traffic_signals"))


def across(highway, **tags):
    return way(highway, (-300, 0), WEST_LINE, CENTRE, (300, 0), **tags)


def up(highway, to=(NORTH_LINE, (0, 300)), **tags):
    return way(highway, (0, -300), (0, -80), SOUTH_LINE, CENTRE, *to, **tags)


EQUAL = across("residential"), up("residential")
UNEQUAL = across("primary"), up("residential")
TEE = across("residential"), up("residential", to=())
RING = (
    way("primary", (0, -20), (20, 0), (0, 20), (-20, 0), (0, -20), junction="roundabout"),
    way("trunk", (-300, 0), (-20, 0)),
    way("residential", (0, -300), (0, -30), (0, -20)),
)
CASES = {
    "equal roads": (EQUAL, {}, ""),
    "lesser road": (UNEQUAL, {}, "sn"),
    "T": (TEE, {}, "s"),
    "greater road that only leaves": ((way("primary", CENTRE, (300, 0), oneway="yes"), up("residential")), {}, ""),
    "main road round a bend": ((way("primary", (0, -300), CENTRE, (300, 0)), way("road", (-300, 0), CENTRE)), {}, "w"),
    "road that gains rank": ((way("primary", CENTRE, (0, 300)), up("tertiary", ()), across("residential")), {}, "we"),
    "sign for the nearer junction": (EQUAL, {SOUTH_LINE: YIELD, NORTH_LINE: STOP}, "sn"),
    "signs that face forward": (EQUAL, dict.fromkeys([SOUTH_LINE, NORTH_LINE], STOP | {"direction": "forward"}), "s"),
    "and backward": (EQUAL, dict.fromkeys([SOUTH_LINE, NORTH_LINE], STOP | {"direction": "backward"}), "n"),
    "distant sign": (EQUAL, {(0, -80): STOP}, ""),
    "sign that gives the stem priority": (TEE, {WEST_LINE: YIELD}, "w"),
    "one of two signs mapped": (UNEQUAL, {SOUTH_LINE: YIELD}, "sn"),
    "all-way stop": (UNEQUAL, {CENTRE: STOP}, "wesn"),
    "minor stop": (UNEQUAL, {CENTRE: STOP | {"stop": "minor"}}, "sn"),
    "give-way on the node": (UNEQUAL, {CENTRE: YIELD}, "sn"),
    "and among equals": (EQUAL, {CENTRE: YIELD}, "wesn"),
    "mini-roundabout": (UNEQUAL, {CENTRE: {"highway": "mini_roundabout"}}, "wesn"),
    "roundabout": (RING, {}, "ws"),
    "roundabout with signals at one entry": (RING, {(0, -30): SIGNALS}, "w"),
    "signals on the node": (UNEQUAL, {CENTRE: SIGNALS, SOUTH_LINE: YIELD}, ""),
    "signals on one approach": (UNEQUAL, {WEST_LINE: SIGNALS}, ""),
    "signals for the other direction": (
        UNEQUAL,
        {WEST_LINE: SIGNALS | {"traffic_signals:direction": "backward"}},
        "sn",
    ),
    "own sign beside signals": (UNEQUAL, {WEST_LINE: SIGNALS, SOUTH_LINE: YIELD}, "s"),
    "crossing with signals": (UNEQUAL, {WEST_LINE: {"highway": "crossing", "crossing": "traffic_signals"}}, ""),
    "blinker": (UNEQUAL, {CENTRE: SIGNALS | {"traffic_signals": "blinker"}}, "sn"),
}


@pytest.mark.parametrize(("ways", "nodes", "yielding"), CASES.values(), ids=CASES)
def test_which_approaches_give_way(tmp_path, ways, nodes, yielding):
    found = ""
    with RoadTable(road_table(tmp_path, *ways, nodes=nodes)) as roads:
        for side, heading in HEADINGS.items():
            angle = math.radians(heading)
            found += side * bool(roads.route(fix(-100 * math.sin(angle), -100 * math.cos(angle), heading)).give_way)
    assert found == yielding


def test_a_slip_road_gives_way_to_the_motorway_and_a_car_on_a_roundabout_to_nobody(tmp_path):
    slip = way("motorway_link", (-300, -90), CENTRE, oneway="yes")
    with RoadTable(road_table(tmp_path, across("motorway"), slip)) as roads:
        assert [roads.route(each).give_way for each in (fix(-250, -75, 73), fix(-150, 0, EAST))] == [True, None]
    with RoadTable(road_table(tmp_path, *RING)) as roads:
        assert roads.route(fix(-10, -10, 135))[::4] == ("junction", None)


@pytest.mark.parametrize(("nodes", "expected"), [({}, True), ({SOUTH_LINE: SIGNALS}, None)])
def test_signals_at_one_carriageway_are_for_the_other_too(tmp_path, nodes, expected):
    second = way("primary", (300, 20), (0, 20), (-300, 20), oneway="yes")
    ways = across("primary", oneway="yes"), second, up("residential", to=[(0, 20)])
    with RoadTable(road_table(tmp_path, *ways, nodes=nodes)) as roads:
        assert roads.route(fix(0, 8, NORTH)).give_way is expected


def test_at_real_signs_the_side_street_gives_way_and_at_signals_nobody(data, tmp_path):
    """Central Helsinki. Each fix is at a give-way sign, and the last is at a junction that has signals too."""
    signs = [(60.1657032, 24.9515241, 267), (60.1656932, 24.9511097, 87), (60.1781249, 24.9517842, 359)]
    with RoadTable(converted(data / "osm/Helsinki.osm.pbf", tmp_path / "map")) as roads:
        found = [roads.route(Fix(*sign)) for sign in (*signs, (60.1721173, 24.9451907, 178))]
    assert [route.give_way for route in found] == [True, True, True, None]
    assert max(route.junction_m for route in found) < 25


def test_a_give_way_lasts_until_the_car_is_across(tmp_path):
    with RoadTable(road_table(tmp_path, *UNEQUAL)) as roads:
        found = [roads.route(fix(0, north, NORTH)) for north in (-20, -5, 4, 12, 20)]
    assert [route.give_way for route in found] == [True, True, True, True, None]
    assert [route.junction_m for route in found] == [pytest.approx(20, abs=1), pytest.approx(5, abs=1), 0, 0, None]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("side", "expected"), [("s", True), ("w", None)])
def test_a_wandering_gps_without_a_heading_changes_nothing_for_a_standing_car(tmp_path, seed, side, expected):
    """It stands for a minute 6 m before the node, on the side road or on the main road."""
    random, angle = np.random.default_rng(seed), math.radians(HEADINGS[side])
    rows = ["t,speed,latitude,longitude"]
    for second in range(75):
        left, moving = max(126 - 8 * second, 6), second < 15
        error = random.uniform(-1, 1, 2) * (1 if second <= 15 else 14)
        position = place(*(error - left * np.array([math.sin(angle), math.cos(angle)])))
        rows.append("{},{:.1f},{:.7f},{:.7f}".format(second, 28.8 if moving else random.uniform(0, 0.9), *position))
    (drive := tmp_path / "drive.csv").write_text("\n".join(rows) + "\n")
    roads, out = road_table(tmp_path, *UNEQUAL), tmp_path / "states"
    assert main(["replay", str(drive), "--map", str(roads), "--out", str(out)]) == 0
    routes = [json.loads(line)["route"] for line in out.read_text().splitlines()[160:]]
    assert {route["give_way"] for route in routes} == {expected}
    assert max(route["junction_m"] for route in routes) < 10
