"""`vehicle discover`: a profile for a car with no DBC."""

import re

import numpy as np
import pandas as pd
import pytest

from driveload.vehicles.profile import load_vehicle
from driveload_tools.importers.discover.messages import read_traffic
from driveload_tools.importers.discover.profile import propose
from driveload_tools.importers.motion import Reference
from support import unknown_cars
from support.platforms import agreeing, decoded_drive, write_log
from support.vehicles import LOGS

pytestmark = pytest.mark.slow


def phone_track(drive, offset=0.0, seed=0, kmh_noise=1.0):
    """A fix each second, on a clock that is `offset` seconds off. It has the errors of a phone's receiver."""
    random = np.random.default_rng(seed)
    t = np.arange(drive["t"][0] + 0.4, drive["t"][-1], 1.0)
    steps = np.gradient(drive["t"])
    course = -np.cumsum(drive["yaw_rate"] * steps)
    metres = np.cumsum(drive["speed"] / 3.6 * steps * np.exp(1j * np.radians(course)))
    drift = np.cumsum(random.normal(0, 0.15, (2, len(t))), axis=1)
    columns = {
        "t": t + 100 + offset,
        "speed": np.abs(np.interp(t, drive["t"], drive["speed"]) + random.normal(0, kmh_noise, len(t))),
        "heading": (np.interp(t, drive["t"], course) + random.normal(0, 0.7, len(t))) % 360,
        "latitude": 48 + (np.interp(t, drive["t"], metres.real) + drift[0]) / 111_200,
        "longitude": 9 + (np.interp(t, drive["t"], metres.imag) + drift[1]) / 74_400,
    }
    return pd.DataFrame(columns)


@pytest.fixture
def discover(in_process, tmp_path):
    def run(log, track=None, *options, fails=False):
        if track is not None:
            track.to_csv(tmp_path / "phone.csv", index=False)
            options = ("--reference", tmp_path / "phone.csv", *options)
        result = in_process("vehicle", "discover", log, "--out", tmp_path / "car.toml", *options, fails=fails)
        assert (tmp_path / "car.toml").exists() != fails
        return result if fails else str(tmp_path / "car.toml")

    return run


def fit(log, profile, truth, channel):
    """The correlation with the true values, and the ratio to them."""
    drive = decoded_drive(log, profile)
    ours, true = np.interp(truth["t"] - truth["t"][0], drive["t"] - drive["t"][0], drive[channel]), truth[channel]
    return np.corrcoef(ours, true)[0, 1], ours @ true / (true @ true)


def channels_of(profile):
    return {signal.channel.name for signal in load_vehicle(profile).signals}


@pytest.mark.parametrize(("car", "offset"), [("subaru", 30), ("subaru", -17.3), ("rav4", -30), ("rav4", 8.6)])
def test_a_real_cars_signals_are_found_from_a_noisy_speed_on_another_clock(data, discover, in_process, car, offset):
    log = data / LOGS[car]
    truth = decoded_drive(log, car)
    profile = discover(log, phone_track(truth, offset, seed=abs(round(offset)))[["t", "speed"]])
    correlation, ratio = fit(log, profile, truth, "speed")
    assert correlation > 0.99
    assert ratio == pytest.approx(1, abs=0.03)
    assert all(agreeing(log, profile, truth).values())
    if car == "subaru":
        assert channels_of(profile) >= {"yaw_rate", "steering_angle", "lateral_accel", "accelerator"}
    assert "WRONG" not in in_process("vehicle", "check", log, "--vehicle", profile).stdout


@pytest.mark.parametrize("columns", [["t", "speed", "heading"], ["t", "latitude", "longitude"]], ids=" ".join)
@pytest.mark.parametrize("side", [1, -1], ids=["as driven", "mirrored"])
def test_a_tracks_turns_tell_left_from_right(data, discover, columns, side):
    log = data / LOGS["subaru"]
    truth = decoded_drive(log, "subaru")
    profile = discover(log, phone_track(truth | {"yaw_rate": side * truth["yaw_rate"]}, 12)[columns])
    for channel in ("yaw_rate", "steering_angle"):
        assert fit(log, profile, truth, channel) == pytest.approx((side, side), abs=0.15), channel
    assert "left from right" not in load_vehicle(profile).text


@pytest.mark.parametrize("platform", ["ford", "hyundai-canfd", "vw-mqb"])
def test_other_makers_layouts_are_found(data, discover, tmp_path, platform):
    """Offsets in place of signs, four wheels in a CAN FD frame, and magnitudes with sign bits."""
    truth = decoded_drive(data / LOGS["subaru"], "subaru")
    log = write_log(tmp_path / "drive.log", platform, truth)
    profile = discover(log, phone_track(truth)[["t", "speed", "heading"]])
    assert fit(log, profile, truth, "speed") == pytest.approx((1, 1), abs=0.03)
    for channel in ("yaw_rate", "steering_angle"):
        correlation, ratio = fit(log, profile, truth, channel)
        assert correlation > 0.99, channel
        assert ratio == pytest.approx(1, abs=0.3), channel


@pytest.mark.parametrize("kmh_per_unit", [3.6, 1.609])
def test_a_tracks_positions_tell_the_unit_of_its_speed(data, discover, kmh_per_unit):
    log = data / LOGS["subaru"]
    truth = decoded_drive(log, "subaru")
    track = phone_track(truth)
    profile = discover(log, track.assign(speed=track["speed"] / kmh_per_unit))
    assert fit(log, profile, truth, "speed") == pytest.approx((1, 1), abs=0.03)
    assert "no unit" not in load_vehicle(profile).text


@pytest.mark.parametrize("heading", ["speed", "speed (km/h)", "speed_kph"])
def test_a_speed_without_a_unit_gets_a_check(data, discover, heading):
    track = phone_track(decoded_drive(data / LOGS["rav4"], "rav4"))[["t", "speed"]].rename(columns={"speed": heading})
    assert ("no unit" in load_vehicle(discover(data / LOGS["rav4"], track)).text) == (heading == "speed")


@pytest.mark.parametrize("columns", [["t", "speed"], ["t", "latitude", "longitude"]], ids=" ".join)
def test_a_track_with_a_fix_every_five_seconds_serves(discover, tmp_path, columns):
    drive = unknown_cars.town_drive(300, seed=3)
    frames = unknown_cars.frames_for(drive, seed=3)
    log = unknown_cars.write_log(tmp_path / "drive.log", frames)
    profile = discover(log, pd.DataFrame(unknown_cars.phone(drive))[columns][::5])
    speed = unknown_cars.decoded(load_vehicle(profile).text, frames, drive["t"])["speed"]
    assert speed == pytest.approx(drive["speed"], rel=0.04, abs=1)


@pytest.mark.parametrize("reply", ["7E8", "18DAF110"])
def test_the_logs_own_obd_replies_serve_as_the_reference(data, discover, tmp_path, reply):
    real = data / LOGS["subaru"]
    truth, lines = decoded_drive(real, "subaru"), real.read_text().splitlines()
    start = float(lines[0].split()[0].strip("()"))
    for place in range(len(lines) - 1, 0, -400):
        stamp, interface, _ = lines[place].split()[:3]
        kmh = round(np.interp(float(stamp.strip("()")) - start - 0.2, truth["t"], truth["speed"]))
        lines.insert(place, f"{stamp} {interface} {reply}#03410D{kmh:02X}AAAAAAAA")
    log = tmp_path / "drive.log"
    log.write_text("\n".join(lines) + "\n")
    profile = discover(log)
    assert fit(log, profile, truth, "speed") == pytest.approx((1, 1), abs=0.03)
    assert channels_of(profile) >= {"yaw_rate", "steering_angle"}
    assert f"0x{reply}" not in load_vehicle(profile).text


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("car", ["subaru", "rav4"])
def test_nothing_is_proposed_for_other_real_drives(data, car, step):
    (messages,) = read_traffic(data / LOGS[car]).buses.values()
    others = [pd.read_csv(path) for path in sorted((data / "dreyeve").glob("[0-9]*.csv"))[::7]]
    t = np.arange(300.0)
    joined = np.concatenate([np.interp(t, other["t"], other["speed"]) for other in others])
    assert propose(messages, Reference({"speed": (np.arange(0.0, len(joined), step), joined[::step])})) == []


def test_a_reference_from_another_drive_writes_no_profile(data, discover):
    track = phone_track(decoded_drive(data / LOGS["subaru"], "subaru"))
    assert "same drive" in discover(data / LOGS["rav4"], track, fails=True).stderr


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda track: None, "no OBD-II replies with the speed"),
        (lambda track: track[["t", "heading"]], "neither a speed nor positions"),
        (lambda track: track[:20], "at least 30 are needed"),
        (lambda track: track[["t", "speed"]] / [1, 3.6], "no unit and reaches only 3., so it may be in m/s"),
        (lambda track: track.assign(speed=50.0), "too low or too steady"),
    ],
)
def test_a_reference_that_cannot_serve_is_refused_with_the_cause(data, discover, spoil, problem):
    track = phone_track(decoded_drive(data / LOGS["subaru"], "subaru"))
    assert re.search(problem, discover(data / LOGS["subaru"], spoil(track), fails=True).stderr)


def test_a_pedal_of_few_bits_can_still_reach_full_travel(data, discover, tmp_path):
    truth = decoded_drive(data / LOGS["subaru"], "subaru")
    log = tmp_path / "drive.log"
    text = (data / LOGS["subaru"]).read_text()
    # The pedal keeps its upper five bits, and those below them stay set.
    log.write_text(re.sub(r" 140#(..)", lambda match: f" 140#{int(match[1], 16) | 7:02X}", text))
    assert fit(log, discover(log, phone_track(truth)), truth, "accelerator") == pytest.approx((1, 1), abs=0.05)
