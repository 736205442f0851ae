"""The route as columns of a table, and as the kernel's channels whatever its source."""

import json
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from driveload.bundle.loading import load_bundle
from driveload.cli.main import main
from driveload.core.features import Feature
from driveload.core.records import MISSING, SECOND, Event
from driveload.engine.engine import Engine
from driveload.sources.recording import open_recording
from driveload.storage.schema import TripHeader
from driveload.storage.writer import write_whole_trip
from driveload_native.chain import CERTAIN
from driveload_tools.study.playback import playbacks


@pytest.fixture
def table(tmp_path):
    """At 10 m/s. The route comes once a second, and from 20 s to 30 s no junction is near and no car is in front."""
    rows = ["t,speed,steering_angle,Road,speed limit (mph),junction_m,headway"]
    for tick in range(400):
        t, near = tick / 10, not 200 <= tick < 300
        route = f"{'Urban' if t < 12 else 'country'},30,{450 - tick if near else ''}" if tick % 10 == 0 else ",,"
        rows.append(f"{t},36,{3 * np.sin(tick / 3):.2f},{route},{2 if near else ''}")
    (tmp_path / "drive.csv").write_text("\n".join(rows))
    return tmp_path / "drive.csv"


def replay(path, *options):
    assert main(["replay", str(path), "--out", str(path.with_name("states")), *options]) == 0
    return [json.loads(line) for line in path.with_name("states").read_text().splitlines()]


def test_a_table_gives_the_route_and_its_empty_stretches_are_not_stale(table):
    states = replay(table)
    assert states[5]["route"] == {"speed_limit": 48.28, "junction_m": 445, "give_way": None, "source": "supplied"}
    assert [state["route"]["junction_m"] for state in states[:200]] == list(range(450, 250, -1))
    assert [(states[tick]["road"], states[tick]["route"]["junction_m"]) for tick in (119, 250)] == [
        ("urban", 331),
        ("country", None),
    ]
    assert not any(state["stale"] for state in states)
    assert {state["road"] for state in replay(table, "--road", "motorway")} == {"motorway"}


def test_an_imported_table_gives_the_same_route(table, tmp_path):
    assert main(["import", "table", str(table), "--out", str(tmp_path / "study")]) == 0
    [trip] = (tmp_path / "study").glob("*.trip")
    assert [state["route"] for state in replay(trip)] == [state["route"] for state in replay(table)]


def test_training_and_the_engine_agree_at_each_tick_as_the_sources_take_turns(table, tmp_path):
    commands = {
        0: {"source": "map", "road": "motorway", "junction_m": 900},
        5 * SECOND: {"road": "junction", "junction_m": 40, "lasts": 2.55},
    }
    events = {t: (Event(t, "context", data),) for t, data in commands.items()}
    with open_recording(table, None) as recording:
        spans = [replace(span, events=events) for span in recording.spans]
    write_whole_trip(path := tmp_path / "drive.trip", TripHeader(), spans, [])
    engine, states, metres = Engine(bundle := load_bundle()), [], []
    for t, inputs in chain(*spans):
        states.append(engine.step(t, inputs))
        metres.append(engine.reading("junction_m"))
    assert [metres[tick] for tick in (49, 50, 75, 76, 250, 300)] == pytest.approx([401, 39, 14, 374, 649, 150])

    wanted = [Feature("junction_m"), Feature("junction_m", "minimum", 4)]
    played = playbacks([path], wanted, bundle.parts("workload", "default"))
    [(_, features, readings, roads)] = (playback.measure() for playback in played)
    changes = {tick: road for tick, road in enumerate(roads) if tick == 0 or road != roads[tick - 1]}
    assert changes == {0: "motorway", 1: "urban", 50: "junction", 76: "urban", 121: "country"}
    assert features[:, 0] / 10 == pytest.approx(metres)
    assert MISSING not in features[260:, 1]
    p_highs = [state["workload"]["p_high"] for state in states[100:]]
    assert readings["p_high"][100:] / CERTAIN == pytest.approx(p_highs, abs=1e-4)
