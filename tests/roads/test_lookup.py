"""From a drawn or a real extract, through `driveload map`, to what the car is told."""

import math
import re

import numpy as np
import pytest

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.route import HORIZON_M, MOST_STRETCHES, Route, checked
from driveload.core.state import ROADS
from driveload.roads.fixes import LOST, Fixes
from driveload.roads.table import RoadTable, header_for
from driveload_native import roads as kernel
from support.roads import EAST, HIGH_STREET, NORTH, WEST, converted, fix, place, road_table, way


@pytest.fixture
def table(tmp_path):
    opened = []

    def build(*ways):
        opened.append(RoadTable.verified(road_table(tmp_path, *ways)))
        return opened[-1]

    yield build
    for each in opened:
        each.close()


def about(metres):
    return pytest.approx(metres, abs=2)


def test_the_kernel_and_the_state_number_roads_alike():
    assert kernel.ROADS == ROADS


def test_the_road_its_limit_and_the_path_ahead_follow_the_heading(table):
    roads = table(*HIGH_STREET)
    path = [(180, "junction"), (210, "urban"), (500, "country"), (850, "junction"), (920, "country"), (1900, None)]
    assert roads.route(fix(100, 3, EAST)) == Route("urban", 50, about(200), tuple((about(m), road) for m, road in path))
    assert roads.route(fix(100, 3, WEST)) == Route("urban", 50, None, ((about(100), None),))
    assert roads.route(fix(100, 3)) == Route("urban", 50)
    assert roads.route(fix(290, 3, EAST))[:3] == ("junction", 50, about(10))
    assert roads.route(fix(305, 3, EAST))[:3] == ("junction", 50, about(695))
    assert roads.route(fix(1500, 3, WEST))[:3] == ("country", 100, about(500))
    assert roads.route(fix(1000, 300, NORTH))[:2] == ("country", None)


@pytest.mark.parametrize("where", [fix(100, 50, EAST), fix(100, 0, NORTH), fix(9e5, -9e6, EAST), LOST])
def test_off_the_map_or_without_a_fix_nothing_is_known(table, where):
    assert table(*HIGH_STREET).route(where) == Route()


MAIN = way("primary", (0, 0), (500, 0), (1000, 0), maxspeed=80)
MOTORWAY = way("motorway", (0, 0), (500, 0), (1000, 0))


@pytest.mark.parametrize(
    ("ways", "is_junction"),
    [
        ([MAIN, way("residential", (500, 0), (500, 90))], True),
        ([MAIN, way("service", (500, 0), (500, 90))], False),
        ([MAIN, way("footway", (500, -90), (500, 0), (500, 90))], False),
        ([MAIN, way("residential", (500, 0), (500, 90), access="private")], False),
        ([MAIN, way("primary", (501, -90), (501, 90), bridge="yes")], False),
        ([MAIN, MAIN], False),
        ([way("primary", (0, 0), (500, 0)), way("secondary", (1000, 0), (500, 0))], False),
        ([MOTORWAY, way("motorway_link", (300, -80), (500, 0), oneway="yes")], True),
        ([MOTORWAY, way("motorway_link", (500, 0), (700, -80), oneway="yes")], False),
        (
            [
                way("primary", (0, 0), (500, 0)),
                way("primary", (500, 0), (600, -8), oneway="yes"),
                way("primary", (500, 0), (600, 8), oneway="-1"),
            ],
            False,
        ),
    ],
    ids=[
        "side-road",
        "driveway",
        "footpath",
        "private",
        "bridge",
        "drawn-twice",
        "split",
        "merge",
        "exit",
        "dual-carriageway",
    ],
)
def test_only_where_roads_for_cars_meet_is_a_junction(table, ways, is_junction):
    assert table(*ways).route(fix(100, 0, EAST)).junction_m == (about(400) if is_junction else None)


def test_a_roundabout_is_one_junction_and_the_path_leaves_it(table):
    ring = [(500, 0), (510, -25), (540, -35), (570, -25), (580, 0), (570, 25), (540, 35), (510, 25), (500, 0)]
    roads = table(
        way("primary", (0, 0), (500, 0), maxspeed=50),
        way("primary", *ring, junction="roundabout"),
        way("residential", (540, -35), (540, -200)),
        way("primary", (580, 0), (1500, 0), maxspeed=100),
    )
    assert [road for _, road in roads.route(fix(100, 0, EAST)).ahead] == ["junction", "country", None]
    assert roads.route(fix(555, -30, 70))[:3] == ("junction", None, 0)


def test_the_path_keeps_to_the_main_road_round_a_bend_and_never_against_a_one_way_road(table):
    roads = table(
        way("primary", (0, 0), (500, 0), (1000, 500), maxspeed=100),
        way("residential", (500, 0), (700, 0)),
        way("primary", (1500, 1000), (1000, 500), oneway="yes"),
    )
    assert roads.route(fix(100, 0, EAST)).ahead[-1] == (about(400 + math.hypot(500, 500)), None)
    assert roads.route(fix(1300, 800, 45)) == Route()


def test_each_direction_has_its_own_limit(table):
    roads = table(way("primary", (0, 0), (500, 0), maxspeed=80, maxspeed__backward="30 mph"))
    assert [roads.route(fix(100, 0, heading)).speed_limit for heading in (EAST, WEST, None)] == [80, 48, None]


def test_an_untagged_road_is_urban_among_streets(table):
    streets = [way("residential", (east, 20), (east, 200)) for east in range(0, 400, 80)]
    roads = table(way("secondary", (0, 0), (3000, 0)), *streets)
    assert [roads.route(fix(east, 0, EAST)).road for east in (200, 1500)] == ["urban", "country"]


def test_a_parallel_road_does_not_flicker_and_a_wrong_first_guess_is_mended(table):
    roads = table(way("motorway", (0, 0), (9000, 0)), way("residential", (0, 15), (9000, 15)))
    norths = [9, *np.random.default_rng(0).normal(1, 4, 280)]
    found = [roads.route(fix(30 * second, north, EAST)).road for second, north in enumerate(norths)]
    assert sum(north > 7.5 for north in norths[10:]) > 5
    assert (found[0], set(found[10:])) == ("urban", {"motorway"})


def test_the_path_ends_at_the_horizon_or_with_the_last_stretch(table):
    sides = [way("residential", (east, 0), (east, 50)) for east in range(100, 5000, 100)]
    roads = table(way("primary", *((east, 0) for east in range(0, 20_001, 100)), maxspeed=50), *sides)
    crowded, empty = roads.route(fix(50, 0, EAST)).ahead, roads.route(fix(6000, 0, EAST)).ahead
    assert (len(checked("ahead", crowded)), crowded[-1][1]) == (MOST_STRETCHES, None)
    assert empty == ((pytest.approx(HORIZON_M, abs=120), None),)


def test_fixes_give_a_heading_and_none_is_taken_at_rest():
    fixes = Fixes()
    taken = [fixes.take(second * SECOND, *place(east, 0), None) for second, east in enumerate([0, 10, 11, 9])]
    assert [each and each.heading for each in taken] == [None, pytest.approx(EAST), None, None]
    assert taken[2:] == [None, None]
    assert fixes.take(4 * SECOND, *place(30, 0), 80).heading == 80
    assert [fixes.take(5 * SECOND, None, None, None) for _ in range(2)] == [LOST, None]


def test_along_a_real_track(data, tmp_path):
    """Residential streets in Istanbul, with no limit tagged. Roads meet nearest its points 0, 8, 16 and 23."""
    text = (data / "osm/issue-13.gpx").read_text()
    track = [tuple(map(float, point)) for point in re.findall(r'lat="([\d.]+)" lon="([\d.]+)"', text)]
    fixes = Fixes()
    with RoadTable(converted(data / "osm/map-issue13.osm.gz", tmp_path / "map")) as roads:
        found = [roads.route(fixes.take(second * SECOND, *point, None)) for second, point in enumerate(track)]
    assert "".join(route.road[0] for route in found) == "jjjuuujjjjuuuujjjuuuujjjuuuuu"
    assert {route.speed_limit for route in found} == {None}
    assert np.diff([route.junction_m for route in found[9:16]]) == pytest.approx(-9, abs=1.5)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "does not start as"),
        (lambda content: content[:-5], "bytes"),
        (lambda content: content[:8] + b"\2" + content[9:], "version 2"),
        (lambda content: content[:-1] + b"\1", "checksum"),
    ],
)
def test_a_damaged_table_is_named(tmp_path, damage, cause):
    path = road_table(tmp_path, *HIGH_STREET)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"map.roads: not a usable map: .*{cause}"):
        RoadTable.verified(path)


def test_whatever_a_table_holds_a_lookup_ends_with_a_route_that_the_engine_takes(tmp_path):
    whole = np.fromfile(road_table(tmp_path, *HIGH_STREET), kernel.SEGMENT, offset=64)
    random, answered = np.random.default_rng(0), 0
    for round_ in range(150):
        segments = whole.copy()
        if round_ % 2:
            segments["next"] = random.integers(0, 2 * len(segments) + 2, segments["next"].shape)
        content = segments.view(np.uint8)
        content[random.integers(0, len(content), 120)] = random.choice([0, 1, 127, 128, 255], 120)
        (tmp_path / "damaged").write_bytes(header_for(segments) + segments.tobytes())
        with RoadTable.verified(tmp_path / "damaged") as roads:
            for east in range(0, 2000, 100):
                route = roads.route(fix(east, 0, EAST))
                assert Route(*map(checked, Route._fields, route)) == route
                answered += route.road is not None
    assert answered > 300


def test_a_table_may_be_replaced_in_use_and_one_that_is_written_over_is_dropped(table, tmp_path):
    first = table(*HIGH_STREET)
    second = table(MOTORWAY)
    assert first.route(fix(100, 0, EAST)).road == "urban"
    (tmp_path / "map.roads").write_bytes(b"")
    with pytest.raises(UserError, match="written over"):
        second.route(fix(100, 0, EAST))


def test_a_table_that_is_cut_short_in_the_midst_of_a_lookup_is_an_error(table, monkeypatch):
    read = RoadTable._read

    def read_after_a_cut(roads, offset, size):
        roads.path.write_bytes(b"")
        return read(roads, offset, size)

    monkeypatch.setattr(RoadTable, "_read", read_after_a_cut)
    with pytest.raises(UserError, match="written over"):
        table(*HIGH_STREET).route(fix(100, 0, EAST))
