"""Files of the first release that call a user's own channel by a name that is now built in."""

import csv
import json
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from driveload.api import Client
from driveload.bundle.loading import read_bundle
from driveload.bundle.model import flatten, gather
from driveload.cli.main import main
from driveload.core.channels import Channel, Channels
from driveload.core.features import Feature
from driveload.core.records import MISSING, NO_FRAMES, SAMPLE, TICK
from driveload.engine.kernel import Kernel
from driveload.service.config import load_config
from driveload.sources.clock import Clock
from driveload.sources.recording import open_recording
from driveload.sources.sensors.hub import open_sensors
from driveload.storage.trip import Trip
from driveload.vehicles.profile import parse_vehicle
from driveload_tools.study.rows import traces
from driveload_tools.study.study import Study
from support.api import runtime, until

KEPT = Path(__file__).parents[1] / "fixtures/own_names"
GRAVITY = 9.80665


def last_values(path, folder, *options):
    assert main(["decode", str(path), "--out", str(folder / "samples.csv"), *options]) == 0
    rows = csv.DictReader((folder / "samples.csv").read_text().splitlines())
    return {row["channel"]: float(row["value"]) for row in rows}


@pytest.fixture(scope="module")
def bundle():
    with Trip(KEPT / "car.trip") as trip:
        [content] = trip.bundles().values()
    return read_bundle(memoryview(content), "the bundle")


def test_a_trip_with_sixteen_of_its_own_keeps_every_value_and_its_meaning(tmp_path):
    built_in = {"speed_limit": 50, "longitudinal_accel": round(-0.2 * GRAVITY, 3)}
    renamed = {"own:headway": 29, "own:abs": 119, "own:turn_signal": -1, "own:junction_m": 2}
    others = {"road_type": 7} | {f"mine{number}": number + 1 for number in range(9)}
    found = last_values(KEPT / "car.trip", tmp_path)
    assert found == {"speed": 60, "steering_angle": found["steering_angle"]} | built_in | renamed | others


def test_training_numbers_the_decoded_channels_as_the_header_does():
    names = "mine8", "own:headway", "own:longitudinal_accel", "headway"
    [trace] = traces([KEPT / "car.trip"], [Feature(name) for name in names])
    assert trace.features[0, :2].tolist() == [9000, 25_000]
    assert (trace.features[:, 2] != MISSING).all()
    assert (trace.features[:, 3] == MISSING).all()


def test_its_models_still_get_their_channels_in_their_units(tmp_path):
    assert main(["replay", str(KEPT / "car.trip"), "--out", str(tmp_path / "states")]) == 0
    with Trip(KEPT / "car.trip") as trip:
        stored = [json.loads(line) for line in trip.states()]
    states = [json.loads(line) for line in (tmp_path / "states").read_text().splitlines()]
    assert states[-1]["workload"]["p_high"] == pytest.approx(stored[-1]["workload"]["p_high"], abs=0.05)
    assert "own:headway" in chain(*(state["why"]["signals"] for state in states))


def test_a_model_keeps_its_channels_and_their_norms_when_it_is_stored_again(bundle):
    models = gather(*flatten(bundle.models))
    [forecast, *_] = (model for model in models if model.role == "forecast")
    assert forecast.settings["series"] == [feature.channel for feature in forecast.features] == ["own:headway", "speed"]
    keys = {feature.key for model in models for feature in model.features if feature.channel == "own:headway"}
    assert "headway:mean:4s@1Hz:0.01" in keys
    assert Feature("headway", "mean", 4, 1, 0.01).key not in keys


def test_a_study_of_old_and_new_trips_never_takes_metres_for_seconds(tmp_path):
    study = tmp_path / "study"
    (tmp_path / "new.csv").write_text("t,headway,longitudinal_accel\n0,1.5,2\n1,1.5,2\n")
    assert main(["import", "table", str(tmp_path / "new.csv"), "--out", str(study)]) == 0
    (study / "old.trip").write_bytes((KEPT / "imported.trip").read_bytes())
    channels = Study.open(study).channels()
    assert (channels["headway"].unit, channels["own:headway"].unit) == ("s", "m")
    features = [Feature(name) for name in ("headway", "own:headway", "longitudinal_accel", "own:longitudinal_accel")]
    old, new = (trace.features.T for trace in traces([study / "old.trip", study / "new.trip"], features))
    assert new[:3, 0].tolist() == [1500, MISSING, 2000]
    assert (old[0] == MISSING).all()
    assert 25_000 < old[1].mean() < 35_000
    assert old[2] == pytest.approx(old[3] * GRAVITY, abs=1)


@pytest.mark.parametrize(
    ("name", "keys", "becomes"),
    [
        ("headway", 'unit = "s"', "headway"),
        ("headway", 'unit = "s", own = true', "headway"),
        ("headway", 'unit = "ms"', "headway"),
        ("headway", 'unit = "s", decimals = 1', "own:headway"),
        ("headway", 'unit = "m"', "own:headway"),
        ("longitudinal_accel", 'unit = "counts"', "own:longitudinal_accel"),
        ("abs", 'unit = "", decimals = 0', "own:abs"),
        ("road", 'unit = ""', "own:road"),
        ("headway_m", 'unit = "m"', "headway_m"),
        ("turn_signals", 'unit = ""', "turn_signals"),
    ],
)
def test_a_profile_and_a_mapping_mean_what_they_did(tmp_path, caplog, name, keys, becomes):
    vehicle = parse_vehicle(f'name = "Car"\n{name} = {{ id = 1, bits = "0|8@1+", {keys} }}', "car.toml")
    assert vehicle.signals[0].channel.name == becomes
    (table := tmp_path / "a.csv").write_text(f"t,{name}\n0,7\n1,7\n")
    (mapping := tmp_path / "mapping.toml").write_text(f"[channels]\n{name} = {{ {keys} }}")
    assert main(["import", "table", str(table), "--mapping", str(mapping), "--out", str(tmp_path / "study")]) == 0
    assert last_values(tmp_path / "study/a.trip", tmp_path) == {becomes: 0.007 if "ms" in keys else 7}
    assert (f"kept as '{becomes}'" in caplog.text) == becomes.startswith("own:")


def test_a_column_goes_to_the_channel_that_was_declared_and_one_in_another_unit_is_ignored(tmp_path, caplog):
    (table := tmp_path / "a.csv").write_text("t,speed,headway (m)\n0,50,30\n")
    with open_recording(table, None, own=[Channel("headway", "m")]) as recording:
        assert next(recording.spans).samples[1].tolist() == (0, recording.channels.index("own:headway"), 30_000)
    assert last_values(table, tmp_path) == {"speed": 50}
    assert "ignoring the unknown column 'headway (m)'" in caplog.text


def test_a_client_sends_a_configured_channel_by_the_name_that_it_always_had(tmp_path):
    declared = '[channels]\nheadway = { unit = "m" }\nabs = { unit = "" }\nspeed_limit = { unit = "km/h" }'
    (tmp_path / "car.toml").write_text(f'vehicle = "none"\ndata = "data"\nprint_states = false\n{declared}')

    def heard():
        client.samples({"headway": 35, "abs": 12, "speed_limit": 80})
        return {signal["channel"]: signal["value"] for signal in client.status()["signals"]}

    with runtime("run", "--config", tmp_path / "car.toml"), Client() as client:
        until(lambda: heard() == {"own:headway": 35, "own:abs": 12, "speed_limit": 80})


@pytest.mark.parametrize("unit", ["g", "m/s^2"])
@pytest.mark.parametrize("on_the_bus", [True, False])
def test_a_configured_sensor_keeps_its_channel_beside_a_car_or_an_imu_that_now_gives_it(tmp_path, unit, on_the_bus):
    sensors = f'[serial]\nport = "{tmp_path}/port"\nchannels = ["longitudinal_accel"]\n[imu]\nbus = 255\n'
    (tmp_path / "car.toml").write_text(f'{sensors}[channels.longitudinal_accel]\nunit = "{unit}"')
    config = load_config(tmp_path / "car.toml")
    profile = 'name = "Car"\nlongitudinal_accel = { id = 1, bits = "0|8@1-" }'
    vehicle = parse_vehicle(profile, "the profile") if on_the_bus else None
    with open_sensors(config.sensors, config.channels_in(vehicle), vehicle, Clock()) as hub:
        assert [each["channels"] for each in hub.health()] == [["longitudinal_accel"], ["yaw_rate", "lateral_accel"]]


def test_a_channel_follows_its_namesake_only_until_it_has_a_source():
    kernel = Kernel(None, Channels([Channel("longitudinal_accel", "g", 2)]), [])
    names = "longitudinal_accel", "own:longitudinal_accel"

    def after(tick, name, steps):
        samples = np.array([(tick * TICK, kernel.channels.index(name), steps)], SAMPLE)
        kernel.pipeline.step(tick * TICK, NO_FRAMES, samples)
        return list(map(kernel.reading, names))

    assert after(0, names[0], -4903) == pytest.approx([-4.903, -0.5])
    assert after(1, names[0], MISSING) == [None, None]
    assert after(2, names[1], 20) == [None, pytest.approx(0.2)]
    assert after(3, names[0], 9807) == pytest.approx([9.807, 0.2])
