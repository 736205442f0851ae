import bz2
import gzip
import re

import pytest

from driveload.cli.main import main
from driveload.roads.table import MAGIC
from driveload_tools.importers.osm import reading as osm
from driveload_tools.importers.osm.tags import speed_limit, way_of
from support.roads import HIGH_STREET, converted, osm_text, road_table, way

TEXT = osm_text(*HIGH_STREET)


@pytest.mark.parametrize(
    ("text", "kmh"),
    (
        {"50": 50, "50 km/h": 50, "30 mph": 48, "30MPH": 48, "70;50": 50, "DE:urban": 50, "DE:rural": 100}
        | {"RU:urban": 60, "GB:nsl_single": 97, "DE:zone30": 30, "DE:zone:30": 30, "DE:30": 30, "GB:zone20": 32}
        | {"AT:urban:40": 40, "NL:rural": 80, "ES:rural": 90}
        | dict.fromkeys(["none", "signals", "walk", "DE:motorway", "XX:rural", "-5", "999", "50 bananas", ""], 0)
    ).items(),
)
def test_spellings_of_a_speed_limit(text, kmh):
    assert speed_limit(text) == kmh


@pytest.mark.parametrize(
    ("tags", "road", "limit"),
    [
        ({"highway": "motorway_link"}, "motorway", 0),
        ({"highway": "trunk", "oneway": "yes", "maxspeed": "70 mph"}, "motorway", 113),
        ({"highway": "trunk", "maxspeed": "100"}, "country", 100),
        ({"highway": "primary", "maxspeed": "70", "zone:traffic": "DE:urban"}, "urban", 70),
        ({"highway": "primary", "maxspeed": "50", "zone:traffic": "DE:rural"}, "country", 50),
        ({"highway": "primary", "maxspeed:type": "FR:rural"}, "country", 80),
        ({"highway": "primary", "maxspeed": "none", "source:maxspeed": "DE:rural"}, "country", 0),
        ({"highway": "primary", "lit": "yes"}, "urban", 0),
        ({"highway": "trunk", "oneway": "yes", "maxspeed": "none"}, "motorway", 0),
        ({"highway": "living_street", "maxspeed": "100", "zone:traffic": "DE:rural"}, "urban", 0),
        ({"highway": "residential", "maxspeed": "130"}, "urban", 0),
        ({"highway": "residential", "maxspeed": "80"}, "country", 80),
        ({"highway": "primary", "maxspeed": "100;50"}, None, 50),
        ({"highway": "primary", "maxspeed": "100|80"}, "country", 80),
        ({"highway": "primary", "maxspeed": "BE:zone70"}, None, 70),
        ({"highway": "primary", "maxspeed": "70"}, None, 70),
        ({"highway": "residential", "access": "no", "motorcar": "yes"}, "urban", 0),
    ],
)
def test_what_the_tags_say(tags, road, limit):
    assert (way_of(tags).road, way_of(tags).limit_forward) == (road, limit)


@pytest.mark.parametrize("odd", ["none", " None", "signals", "unposted", "0", "2", "1.000", "200", "500", "50,5", "?"])
@pytest.mark.parametrize("key", ["maxspeed", "maxspeed:forward"])
def test_an_odd_limit_says_nothing_of_the_road(key, odd):
    for highway in "living_street", "residential", "unclassified", "secondary", "primary":
        for more in {}, {"lit": "yes"}, {"oneway": "yes"}:
            assert way_of({"highway": highway, key: odd, **more}) == way_of({"highway": highway, **more})


def ways_first(text):
    nodes = re.findall("<node.*\n", text)
    return re.sub("<node.*\n", "", text).replace("</osm>", "".join(reversed(nodes)) + "</osm>")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.osm.gz", gzip.compress(TEXT.encode())),
        ("a.osm.bz2", bz2.compress(TEXT.encode())),
        ("A.OSM", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("overpass.xml", ways_first(TEXT).encode()),
        ("edited.osm", re.sub(r' (id|ref)="', r' \1="-', TEXT).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_however_it_was_saved_it_gives_the_same_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert converted(tmp_path / name, tmp_path / "out").read_bytes() == road_table(tmp_path, *HIGH_STREET).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.osm", TEXT[:-40], "cannot be read"),
        ("a.osm.pbf", "<html>Not found</html>", "cannot be read"),
        ("a.osm", TEXT.replace('lat="60.0', 'lat="60,0'), "cannot be read"),
        ("a.gpx", TEXT, "not an OpenStreetMap extract"),
        ("a.osm", osm_text(way("footway", (0, 0), (9, 9))), "no roads for cars"),
        ("a.osm", re.sub("<node.*\n", "", TEXT), "lacks the nodes"),
    ],
    ids=range(6),
)
def test_a_bad_extract_is_named_and_the_old_table_stays(tmp_path, capsys, name, content, cause):
    (tmp_path / name).write_text(content)
    (tmp_path / "out").write_bytes(MAGIC)
    assert main(["map", str(tmp_path / name), "--out", str(tmp_path / "out")]) == 1
    assert re.search(f"{name}: .*{cause}", capsys.readouterr().err)
    assert (tmp_path / "out").read_bytes() == MAGIC


def test_the_filter_for_large_extracts_changes_nothing(tmp_path, monkeypatch):
    ways = *HIGH_STREET, way("footway", (5, 5), (9, 9))
    plain = road_table(tmp_path, *ways).read_bytes()
    monkeypatch.setattr(osm, "_FILTERED_FROM", 0)
    assert road_table(tmp_path, *ways).read_bytes() == plain


def test_too_many_points_are_refused_and_the_extract_is_never_the_output(tmp_path, capsys, monkeypatch):
    (extract := tmp_path / "a.osm").write_text(TEXT)
    monkeypatch.setattr(osm, "MOST_POINTS", 5)
    assert [main(["map", str(extract), "--out", str(out)]) for out in (tmp_path / "out", extract)] == [1, 1]
    assert re.search("more than 5 points.*\n.*not a road table", capsys.readouterr().err)


def test_only_a_road_table_is_replaced(tmp_path, capsys):
    (extract := tmp_path / "a.osm").write_text(TEXT)
    (trip := tmp_path / "drive.trip").write_text("a drive")
    table = converted(extract, tmp_path / "out")
    assert [main(["map", str(extract), "--out", str(out)]) for out in (table, trip)] == [0, 1]
    assert "not a road table" in capsys.readouterr().err
    assert trip.read_text() == "a drive"


@pytest.mark.parametrize("name", ["Helsinki.osm.pbf", "West-Oakland.osm.bz2"])
def test_real_towns_are_mostly_urban(data, tmp_path, capsys, name):
    converted(data / "osm" / name, tmp_path / "out")
    total, urban = map(float, re.search(r"([\d.]+) km of road \(urban ([\d.]+)", capsys.readouterr().out).groups())
    assert urban > 0.9 * total > 5
