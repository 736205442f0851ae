import tracemalloc

import numpy as np
import pytest

from driveload.core.records import NO_SAMPLES, SECOND
from driveload.vehicles.check import survey as surveying
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.verdict import Outcome
from driveload.vehicles.profile import load_vehicle
from support.driving import write_table
from support.kinematics import sensed
from support.vehicles import LOGS, edited, frames_of, logged_frames, model_car, model_drive, profile


def survey(vehicle, pieces):
    return surveying.survey(vehicle, ((each, NO_SAMPLES) for each in pieces), vehicle.channels, Declarations(vehicle))


def complaints(report):
    return [*(f"{verdict.subject}: {verdict.text}" for verdict in report.having(Outcome.WRONG)), *report.mends]


@pytest.mark.parametrize(("car", "passes"), [("subaru", 4), ("rav4", 2), ("vw-mqb", 1)])
def test_built_ins_fit_their_logs(data, car, passes):
    report = survey(load_vehicle(car), [logged_frames(data / LOGS[car])])
    assert complaints(report) == []
    assert len(report.having(Outcome.OK)) >= passes


@pytest.mark.parametrize("car", ["subaru", "rav4"])
def test_half_a_minute_raises_no_false_alarm(data, car):
    frames = logged_frames(data / LOGS[car])
    for start in range(0, 60, 4):
        part = frames[slice(*np.searchsorted(frames["t"], [start * SECOND, (start + 30) * SECOND]))]
        assert complaints(survey(load_vehicle(car), [part])) == []


def test_a_parked_car_cannot_vouch_for_its_yaw_rate(data):
    report = survey(load_vehicle("vw-mqb"), [logged_frames(data / LOGS["vw-mqb"])])
    assert [verdict.subject.split()[0] for verdict in report.having(Outcome.OK)] == ["steering_rate"]
    assert {verdict.text for verdict in report.having(Outcome.UNTOLD)} == {"not enough driving to tell"}


@pytest.mark.parametrize(
    ("car", "old", "new", "last_word"),
    [
        ("subaru", "-0.1            # the", "0.1 # the", "negate `scale` in [steering_angle] ("),
        ("subaru", "0.005", "-0.005", "negate `scale` in [yaw_rate] ("),
        ("subaru", "= 0.2", "= -0.2", "negate `scale` in [lateral_accel] ("),
        ("subaru", '"rad/s"', '"deg/s"', "[yaw_rate] looks like rad/s"),
        ("subaru", '"m/s"', '"km/h"', "[speed] looks like m/s"),
        ("subaru", '0.0155168902\nunit = "m/s"', '0.03471\nunit = "km/h"', "[speed] looks like mph"),
        ("subaru", "= 0.2", "= 0.0204", "[lateral_accel] looks like g"),
        ("subaru", "-0.1            # the", "-0.001745 # the", "[steering_angle] looks like rad"),
        (
            "subaru",
            "-0.1            # the",
            "-1 # the",
            "[steering_angle] looks wrongly scaled: multiply it by about 0.1",
        ),
        ("subaru", "-0.1            # mea", "0.1 # mea", "negate `scale` in [longitudinal_accel] (speeding up"),
        ("subaru", "-0.1            # mea", "-0.0102 # mea", "[longitudinal_accel] looks like g"),
        ("rav4", "scale = 0.001", "scale = 0.01", "[longitudinal_accel] looks wrongly scaled"),
        ("subaru", "48|8", "56|8", "[lateral_accel] is not the signal"),
        ("subaru", "16|9", "32|9", "[yaw_rate] is not the signal"),
        ("subaru", "0|16@1-", "7|16@0-", "[steering_angle] is not the signal"),
        ("subaru", "0|16@1+", "7|16@0+", "speed: it leaps about"),
        ("subaru", "0.0155", "-0.0155", "speed: it goes down"),
        ("subaru", '0x0D1\nbits = "16|8', '0x140\nbits = "0|8', "brake against speed's slope: the car gains speed"),
        ("subaru", '0x140\nbits = "0|8', '0x0D1\nbits = "16|8', "accelerator against speed's slope: the car pulls"),
        ("subaru", '0 = "drive"', '0 = "park"', "gear against speed"),
        ("rav4", '"km/h"', '"m/s"', "[speed] looks like km/h"),
        ("rav4", "39|16@0+", "43|12@0+", "brake: it only ever leaps by 256 counts"),
        ("rav4", "0.244\noffset = -125", "-0.244\noffset = 125", "negate `scale` and `offset` in [yaw_rate] ("),
        ("rav4", '35|12@0-"', '35|12@0-"\nscale = -1', "negate `scale` in [steering_rate] ("),
        ("vw-mqb", "range = [0, 655.32]", "", "speed: 0.6% of its values are outside"),
        ("vw-mqb", "sign_bit = 30", "", "[steering_angle] or [steering_rate] is not"),
    ],
)
def test_a_mistake_is_found_and_its_mend_named(data, car, old, new, last_word):
    report = survey(edited(car, old, new), [logged_frames(data / LOGS[car])])
    assert report.having(Outcome.WRONG)
    assert complaints(report)[-1].startswith(last_word)


def test_reversing_fast_without_a_gear_channel_does_not_fool_it():
    report = survey(model_car(), [model_drive(reversing_for=20)])
    assert [verdict.outcome for verdict in report.verdicts] == [Outcome.OK] * 5


def test_cruise_control_without_an_automation_channel_does_not_fool_it():
    report = survey(model_car(), [model_drive(cruise=True)])
    assert [verdict.outcome for verdict in report.verdicts] == [Outcome.OK] * 3 + [Outcome.UNTOLD] * 2


def test_two_signals_alone_cannot_say_which_is_backwards():
    report = survey(model_car(lateral_accel=None, yaw_rate={"scale": -0.02}), [model_drive()])
    assert "[steering_angle]; or negate `scale` in [yaw_rate]" in report.mends[0]


def test_without_a_speed_the_signs_are_still_tested_and_reversing_does_not_fool_it(data):
    assert complaints(survey(model_car(speed=None), [model_drive(reversing_for=20)])) == []
    frames = logged_frames(data / LOGS["subaru"])
    turning = '[steering_angle]\nid = 0xD0\nbits = "0|16@1-"\nscale = {}\n'
    turning += '[yaw_rate]\nid = 0xD0\nbits = "16|9@1-"\nscale = 0.005\nunit = "rad/s"'
    right, wrong = (survey(profile(turning.format(scale)), [frames]) for scale in (-0.1, 0.1))
    assert [verdict.outcome for verdict in right.verdicts + wrong.verdicts] == [Outcome.OK, Outcome.WRONG]
    assert wrong.mends[0].startswith("negate `scale` in [steering_angle]")


def test_two_mistakes_at_once_are_both_named():
    vehicle = model_car(steering_angle={"scale": -0.02}, lateral_accel={"scale": 0.02 / 9.81})
    sign, size = survey(vehicle, [model_drive()]).mends
    assert sign.startswith("negate `scale` in [steering_angle] (")
    assert size.startswith("[lateral_accel] looks like g")


def test_a_frozen_signal_is_the_odd_one_out():
    report = survey(model_car(steering_angle={"scale": 1e-9}), [model_drive()])
    assert report.mends[0].startswith("[steering_angle] is not")


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ('id = 2\nbits = "0|8@1+"', "id 0x002 was never seen"),
        ('id = 1\nbits = "16|8@1+"', "have 2 bytes, not 3"),
        ('id = 1\nbits = "8|8@1+"\nmultiplexer = { bits = "0|8@1+", value = 9 }', "multiplexer's value"),
        ('id = 1\nbits = "8|8@1+"\nrange = [0, 100]', "100% of its values are missing"),
    ],
)
def test_a_silent_channel_is_explained(keys, text):
    [complaint] = complaints(survey(profile(f"[speed]\n{keys}"), [frames_of((1, b"\1\xff"))]))
    assert text in complaint


def test_neither_the_size_of_the_pieces_nor_a_long_pause_matters():
    frames = model_drive()
    frames["t"][1200:] += 5 * 3600 * SECOND
    whole, pieces = survey(model_car(), [frames]), survey(model_car(), np.array_split(frames, 97))
    assert whole.verdicts == pieces.verdicts
    assert [summary.rate for summary in pieces.summaries] == pytest.approx([20] * 6)


def test_memory_stays_small_over_hours():
    tracemalloc.start()
    report = survey(model_car(), (model_drive(300, start) for start in range(0, 2 * 3600, 300)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(report.having(Outcome.OK)) == 5
    assert peak < 5e6


@pytest.mark.parametrize("stuck", [False, True])
def test_an_accelerometer_that_never_changes_is_found_in_gentle_driving(in_process, tmp_path, stuck):
    t = np.arange(1200) / 10
    series = sensed(t, 50 + 6 * np.sin(t / 2))
    felt = np.full(len(t), -10.23) if stuck else series["longitudinal_accel"]
    table = write_table(tmp_path / "drive.csv", {"speed": series["speed"], "longitudinal_accel": felt})
    assert ("is stuck" in in_process("vehicle", "check", table, fails=stuck).stdout) == stuck
