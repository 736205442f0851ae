"""The `[gate]` table and --gate, from a user's words to the engine, the trip and `status`."""

import json
import re
from dataclasses import asdict, fields
from importlib.resources import files

import pytest

from driveload.cli.status_text import summary
from driveload.core.errors import UserError
from driveload.core.gate import GateSettings, gate_in_words, gate_settings
from driveload.service.config import load_config
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from support.api import runtime
from support.driving import cruising, parse_states, span_of, write_table
from support.manual import text_of
from support.study_car import trips_of, virtual_car


def config_with(folder, text, name="car.toml"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["Relaxed"], {"caution": 0}),
        (["1"], {"caution": 1}),
        (["caution=cautious"], {"caution": 1}),
        ([".7, Settling_S = 0"], {"caution": 0.7, "settling_s": 0}),
        (["headway_s=1,cautious", "standing_s=8", "0"], {"caution": 0, "headway_s": 1, "standing_s": 8}),
    ],
    ids=str,
)
def test_options(options, settings):
    assert gate_settings(*options) == settings


@pytest.mark.parametrize("key", [each.name for each in fields(GateSettings)])
def test_every_key_is_in_the_table_the_option_and_the_manual(key, tmp_path):
    expected = GateSettings(**{key: 0.25})
    assert load_config(config_with(tmp_path, f"[gate]\n{key} = 0.25")).options.gate == expected
    assert GateSettings(**gate_settings(gate_in_words(asdict(expected)))) == expected
    assert f"`{key}`" in text_of("docs/reference/running.md")


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("caution", '"catious"', "did you mean 'cautious'"),
        ("caution", "50", "from 0 to 1, not 50"),
        ("caution", "nan", "must be a number"),
        ("settling", "1", "did you mean 'settling_s'"),
        ("settling_s", "-1", "from 0 to 3600"),
        ("settling_s", '"2s"', "must be a number, not '2s'"),
        ("headway_s", "true", "must be a number"),
    ],
)
def test_a_mistake_gets_the_same_message_in_both(key, value, complaint, tmp_path):
    with pytest.raises(UserError, match=rf"car.toml \[gate\]: .*{complaint}"):
        load_config(config_with(tmp_path, f"[gate]\n{key} = {value}"))
    with pytest.raises(UserError, match=f"--gate {key}=.*{complaint}"):
        gate_settings(f"{key}={value}".replace('"', ""))


@pytest.mark.parametrize("option", ["0,1", "settling_s=2,0"])
def test_a_decimal_comma_is_not_taken_for_two_settings(option):
    with pytest.raises(UserError, match="decimal point"):
        gate_settings(option)


def test_a_file_gives_every_key_and_needs_the_table(tmp_path):
    path = config_with(tmp_path, 'vehicle = "absent.toml"\n[gate]\nstanding_s = 8', "a,1,2.TOML")
    assert GateSettings(**gate_settings("cautious,settling_s=1", str(path))) == GateSettings(standing_s=8)
    with pytest.raises(UserError, match=r"no \[gate\] table"):
        gate_settings(str(config_with(tmp_path, "")))


def test_the_cards_sample_gives_the_defaults(tmp_path):
    sample = (files("driveload.board") / "boot/driveload.toml").read_text()
    table = re.search(r"# \[gate\]\n(# .*\n)+", sample)[0].replace("# ", "")
    assert load_config(config_with(tmp_path, table)).options.gate == GateSettings()


def test_an_option_overrides_its_own_key_in_the_car(tmp_path, in_process):
    path = config_with(
        tmp_path, 'vehicle = "none"\ndata = "data"\n[page]\naddress = "0"\n[gate]\ncaution = 0\nstanding_s = 8'
    )
    with runtime("run", "--config", path, "--gate", "cautious"):
        assert re.search("^caution +cautious, standing_s=8$", in_process("status").stdout, re.MULTILINE)


def test_the_demo_takes_the_option(in_process):
    with runtime("demo", "--loop", "--http", "0", "--gate", "0.2"):
        assert json.loads(in_process("status", "--json").stdout)["gate"] == asdict(GateSettings(0.2))


def test_they_outlast_a_change_of_driver_and_each_trip_replays_with_them(tmp_path, driveload):
    settings = {"caution": 0.9, "settling_s": 6.0}
    with virtual_car(tmp_path, driver="Ann", gate=settings) as car:
        car.go(12, speed=100)
        car("set_study", driver="Bob")
        car.go(12, speed=100)
        assert "caution   0.9, settling_s=6" in summary(car("status") | {"state": None})
    trips = trips_of(tmp_path)
    assert [GateSettings(**trip.header.settings["gate"]) for trip in trips] == [GateSettings(**settings)] * 2
    assert driveload("replay", trips[1].path).stdout == trips[1].states


def test_a_replay_takes_the_trips_settings_under_its_options(tmp_path, in_process):
    def replayed(source, *options):
        in_process("replay", source, "--data", tmp_path, "--out", tmp_path / "states", *options)
        with Trip(max(tmp_path.glob("trips/*.trip"))) as trip:
            return trip.path, GateSettings(**trip.header.settings["gate"])

    trip, _ = replayed(write_table(tmp_path / "a.csv", cruising(2)), "--gate", "cautious,standing_s=8")
    assert replayed(trip)[1] == GateSettings(1, standing_s=8)
    assert replayed(trip, "--gate", "relaxed")[1] == GateSettings(0, standing_s=8)
    assert replayed(trip, "--gate", config_with(tmp_path, "[gate]"))[1] == GateSettings()
    with TripWriter(tmp_path / "released.trip", TripHeader()) as released:
        released.write(span_of(cruising(2)))
    assert replayed(released.path)[1] == GateSettings()


def test_the_settings_move_the_gate(tmp_path, in_process):
    table = write_table(tmp_path / "a.csv", cruising(20, busy=0, speed=0, accelerator=0))

    def opens_at(setting):
        in_process("replay", table, "--gate", setting, "--out", tmp_path / "states")
        return next(state["t"] for state in parse_states((tmp_path / "states").read_text()) if state["gate"] == "open")

    assert opens_at("relaxed") < opens_at("0.5") < opens_at("cautious") < 13
    assert opens_at("relaxed,standing_s=12") == pytest.approx(12, abs=0.2)
