"""The map and a navigation system, through the commands, the API and the gate."""

import json
import math
from dataclasses import replace
from itertools import count, islice
from math import inf

import numpy as np
import pytest

from driveload.api import Client, RefusedError
from driveload.bundle.loading import load_bundle
from driveload.cli.main import main
from driveload.core.channels import Channels
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import NO_FRAMES, SAMPLE, SECOND, TICK, Event, Inputs
from driveload.core.route import Route
from driveload.core.state import ROADS
from driveload.engine.context import Context
from driveload.engine.engine import Engine
from driveload.engine.kernel import Kernel
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import write_whole_trip
from driveload_tools.simulator.study import simulate_study
from driveload_tools.study.playback import playbacks
from driveload_tools.study.rows import traces
from driveload_tools.study.study import Study
from support.api import runtime, until
from support.driving import cruising, span_of
from support.roads import EAST, HIGH_STREET, place, road_table, write_drive


@pytest.fixture
def roads(tmp_path):
    return road_table(tmp_path, *HIGH_STREET)


def replay(source, *options):
    out = source.with_name("states")
    assert main(["replay", str(source), "--out", str(out), *map(str, options)]) == 0
    return [json.loads(line) for line in out.read_text().splitlines()]


def recorded(folder, *options):
    states = replay(write_drive(folder / "drive.csv", 100, lost_from=80), "--data", folder / "data", *options)
    (trip,) = folder.rglob("*.trip")
    return states, trip


def test_a_drive_over_the_map_takes_few_commands_and_replays_the_same_without_it(tmp_path, roads):
    states, path = recorded(tmp_path, "--map", roads)
    expected = {10: "urban", 20: "junction", 30: "urban", 50: "country", 66: "junction", 75: "country", 99: None}
    assert {second: states[10 * second + 5]["road"] for second in expected} == expected
    assert states[990]["route"] is None
    for state in states[20:195]:
        assert state["route"]["junction_m"] == pytest.approx(300 - 15 * state["t"], abs=4)
    assert replay(path) == replay(path, "--map", roads) == states
    assert [state["road"] for state in replay(path, "--profile", "low")] == [state["road"] for state in states]
    with Trip(path) as trip:
        assert len(trip.events("context")) < 12


def routes_of(path, seconds, road_table=None):
    played = playbacks([path], road_table=road_table, with_road=True)
    return [snapshot.route for playback in played for snapshot in playback.snapshots(seconds)]


@pytest.mark.parametrize("in_the_car", [True, False])
def test_training_sees_the_route_that_the_engine_does(tmp_path, roads, in_the_car):
    _, path = recorded(tmp_path, *(["--map", roads] if in_the_car else []))
    states = replay(path, "--map", roads)
    told = [(state["road"], *map((state["route"] or {}).get, ("speed_limit", "junction_m"))) for state in states]
    for every in 1, 7:
        assert [route[:3] for route in routes_of(path, every, None if in_the_car else roads)] == told[:: 10 * every]
    [trace] = traces([path], [Feature("junction_m")], road_table=None if in_the_car else roads)
    assert [None if steps < 0 else math.ceil(steps / 10) for steps in trace.features[:, 0]] == [
        m for *_, m in told[::10]
    ]


def test_a_supplied_road_steers_until_it_runs_out_and_a_damaged_command_is_named(tmp_path):
    def roads_each_second(lasts):
        told = {SECOND: (Event(SECOND, "context", {"road": "urban", "lasts": lasts}),)}
        write_whole_trip(tmp_path / f"{lasts}.trip", TripHeader(), [replace(span_of(cruising(5)), events=told)], [])
        return [route.road for route in routes_of(tmp_path / f"{lasts}.trip", 1)]

    assert roads_each_second(2)[:5] == [None, "urban", "urban", None, None]
    with pytest.raises(UserError, match=r"'context' command at 1\.0 s is damaged"):
        roads_each_second("long")


def test_a_simulated_trip_is_told_its_true_road(tmp_path):
    with Trip(simulate_study(tmp_path, drivers=1, minutes=2)[0]) as trip:
        truths = trip.events("truth")
    [features] = (each.measure().features for each in playbacks([trip.path], [Feature("road"), Feature("speed_limit")]))
    told = [[ROADS.index(event.data["road"]), 1000 * event.data["speed_limit"]] for event in truths]
    assert features[[event.t // TICK for event in truths]].tolist() == told
    found = routes_of(trip.path, 1)
    assert found[0].junction_m > found[0].ahead[0][0] > 0


def test_messages_wait_for_a_junction_by_their_length(tmp_path, roads):
    """The car reaches the crossroads at 66.7 s."""
    (tmp_path / "messages.csv").write_text("t,text,duration\n60,long,8\n64.5,short,1\n")
    options = "--map", roads, "--messages", tmp_path / "messages.csv"
    states = replay(write_drive(tmp_path / "drive.csv", 80), *options)
    short, long = (state["t"] for state in states if state["messages"]["deliver"])
    assert short == pytest.approx(64.5, abs=0.2)
    assert 66.7 < long < 68.5
    assert [states[tick]["why"]["reason"] for tick in (630, 645)] == ["low_workload", "junction_ahead"]
    assert states[round(10 * short)]["gate"] == "hold"


def test_a_critical_message_goes_even_at_a_junction():
    events = Event(0, "context", {"junction_m": 0}), Event(0, "submit", {"number": 1, "priority": "critical"})
    assert Engine(load_bundle()).step(0, Inputs(events=events))["messages"]["deliver"] == [1]


def test_what_is_supplied_outranks_the_map_while_it_lasts_and_is_handed_over():
    def drive(ticks):
        for t in islice(times, ticks):
            pipeline.step(t, NO_FRAMES, np.array([(t, 0, 36_000)], SAMPLE))
        context.follow()
        return pipeline.route.junction_s()

    pipeline, times = Kernel(None, Channels(), []).pipeline, count(0, TICK)
    context = Context(pipeline.route)
    context.supply(0, {"source": "map", "road": "urban", "speed_limit": 50, "junction_m": 100, "give_way": True})
    context.supply(0, {"road": "country", "ahead": [[5, "urban"], [60, None]], "lasts": 5})
    context.supply(0, {"speed_limit": 30})
    assert drive(10) == 9
    assert context.route == Route("country", 30, 90, ((50, None),), give_way=True)
    handed = [{"lasts": 4, "road": "country", "ahead": ((50, None),)}, {"speed_limit": 30}]
    assert context.remaining(SECOND, with_profile=True) == handed
    context.expire(5 * SECOND)
    assert context.route == Route("urban", 30, 90, give_way=True)
    assert context.give_way is context.summary["give_way"] is True
    assert [drive(119), drive(1)] == [0, inf]


@pytest.mark.parametrize(
    ("header", "said"),
    [("latitude,longitude", ""), ("longitude,latitude", "on none of the map's roads"), ("a,b", "has no latitude")],
)
def test_a_map_that_gives_no_road_is_named(tmp_path, roads, caplog, header, said):
    drive = write_drive(tmp_path / "drive.csv", 8, lost_from=2)
    drive.write_text(drive.read_text().replace("latitude,longitude", header))
    replay(drive, "--map", roads, "--data", tmp_path / "data")
    Study.open(tmp_path / "data", map=roads)
    assert said in caplog.text
    assert caplog.text.count(" no road, since") == (2 if said else 0)


def test_replay_refuses_a_bad_map(tmp_path, capsys):
    assert main(["replay", str(write_drive(tmp_path / "drive.csv", 2)), "--map", str(tmp_path / "drive.csv")]) == 1
    assert "drive.csv: not a usable map" in capsys.readouterr().err


def in_the_car(folder, name):
    (folder / "car.toml").write_text(f'vehicle = "none"\ndata = "data"\nmap = "{name}"\nprint_states = false\n')
    return runtime("run", "--config", folder / "car.toml")


def test_the_car_takes_a_navigation_system_first_and_outlives_its_map(tmp_path, roads, capsys):
    def state_at(east):
        client.samples({**dict(zip(("latitude", "longitude"), place(east, 0), strict=True)), "heading": EAST})
        return client.ask()["state"] or {}

    with in_the_car(tmp_path, roads.name), Client() as client:
        until(lambda: state_at(100).get("road") == "urban")
        client.set_context("motorway", junction_m=900, ahead=[(800, "junction")], lasts=60)
        until(
            lambda: (
                state_at(100).get("route")
                == {"speed_limit": 50, "junction_m": 900, "give_way": None, "source": "supplied"}
            )
        )
        for bad in {"speed_limit": 0}, {"junction_m": -1}, {"ahead": [(9, "urban"), (3, "urban")]}, {"ahead": [[[]]]}:
            with pytest.raises(RefusedError, match=next(iter(bad))):
                client.set_context(**bad)
        with pytest.raises(RefusedError, match="'give_way' must be true or false"):
            client.set_context(give_way=1)
        client.set_context(give_way=True)
        client.set_context(None, junction_m=None, give_way=None, ahead=None)
        content = roads.read_bytes()
        roads.write_bytes(b"")
        until(lambda: state_at(200).get("route", True) is None)
        assert main(["status"]) == 0
        assert "map       FAILED" in capsys.readouterr().out
        roads.write_bytes(content)
        until(lambda: state_at(100).get("road") == "urban")
        assert client.status()["map"]["state"] == "ok"


def test_doctor_names_a_missing_map_with_or_without_a_runtime(tmp_path, capsys):
    with in_the_car(tmp_path, "gone.roads"), Client() as client:
        until(lambda: client.status()["map"]["state"] == "failed")
        main(["doctor", "--wait", "0"])
    main(["doctor", "--config", str(tmp_path / "car.toml")])
    assert " ".join(capsys.readouterr().out.split()).count("gone.roads: not a usable map: No such file") == 2
