"""Absent, stale, faulty and frozen signals."""

from itertools import combinations

import numpy as np
import pytest

from driveload.core.channels import DRIVING, GEARS
from driveload.core.records import NO_SAMPLES, SECOND, TICK, Inputs
from driveload.core.span import Span
from driveload.engine.engine import FILTERS
from driveload.estimators.base import OFF, Options
from driveload.estimators.table import ROLES
from support.driving import FAULT, SIMULATED, STARTER, Drive, cruising, levels, only, p_highs, span_of

UNKNOWN = {"p_high": None, "level": "unknown"}
WORKLOAD_ALONE = Options(dict.fromkeys(ROLES, OFF))
ENOUGH_FOR_THE_STARTER = {
    "default": {"speed", "steering_angle", "lateral_accel", "yaw_rate"},
    "paper": {"speed", "lateral_accel", "yaw_rate"},
}


def without(series, name):
    return only(series, *(other for other in series if other != name))


@pytest.mark.parametrize("rate", [10, 1])
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("bundle", [STARTER, SIMULATED], ids=["starter", "simulated"])
def test_every_subset_with_a_signal_that_the_model_can_go_by_gives_a_level(bundle, name, rate):
    series = {channel: values[:: 10 // rate] for channel, values in cruising(8).items()}
    subsets = [subset for size in range(1, 8) for subset in combinations(DRIVING, size)]
    last = {
        subset: Drive(bundle, filter_name=name, options=WORKLOAD_ALONE).play(only(series, *subset), rate)[-1]
        for subset in subsets
    }
    enough = set(DRIVING) if bundle is SIMULATED else ENOUGH_FOR_THE_STARTER[name]
    assert {subset for subset, state in last.items() if state["workload"] == UNKNOWN} == set(
        filter(enough.isdisjoint, subsets)
    )
    assert not any(state["stale"] for state in last.values())


def test_a_stale_signal_stops_counting():
    slow, never, series = Drive(SIMULATED), Drive(SIMULATED), cruising(20, speed=20, automation=1)
    assert p_highs(slow.play(series))[-1] > p_highs(never.play(without(series, "speed")))[-1] + 0.02
    after = [drive.play(without(series, "speed")) for drive in (slow, never)]
    assert [after[0][i]["stale"] for i in (5, 11)] == [[], ["speed"]]
    assert after[0][-1]["workload"] == after[1][-1]["workload"]


def test_a_strap_that_sends_a_second_at_a_time_is_stale_only_once_a_batch_is_overdue():
    samples = span_of({"ecg": np.sin(np.arange(1250) / 10)}, rate=250, start=-SECOND).samples
    engine, batches = Drive().engine, dict(enumerate(np.split(samples, 5)))
    stale = [
        engine.step(t, Inputs(samples=batches.get(t / SECOND, NO_SAMPLES)))["stale"] for t in range(0, 6 * SECOND, TICK)
    ]
    assert stale == [[]] * 55 + [["ecg"]] * 5


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("left", [(), ("speed",), ("steering_angle",), ("gear",)], ids=str)
def test_too_little_evidence_is_unknown_and_holds_the_gate_until_it_returns(left, name):
    drive, series = Drive(filter_name=name), cruising(20, gear=1)
    assert drive.play(series)[-1]["workload"] != UNKNOWN
    for state in (drive.play(only(series, *left)) if left else drive.silence(20))[11:]:
        assert (state["workload"], state["gate"], state["why"]["reason"]) == (UNKNOWN, "hold", "no_evidence")
    assert "unknown" not in levels(drive.play(series)[20:])


@pytest.mark.parametrize(("left", "gate"), [("speed", "open"), ("steering_angle", "hold")])
def test_after_a_lasting_loss_the_speed_is_enough_again_but_no_other_signal_is(left, gate):
    drive = Drive()
    for _ in range(2):  # each loss is waited out afresh
        drive.play(cruising(100))
        states = drive.play(only(cruising(110), left))
        assert set(levels(states[20:900])) == {"unknown"}
        assert (states[-1]["gate"], "accelerator" in states[-1]["stale"]) == (gate, True)


@pytest.mark.parametrize("every_s", [12, 30, 60])
def test_a_pedal_that_is_heard_only_now_and_then_is_no_worse_than_none(every_s):
    span = span_of(only(cruising(300), "speed", "accelerator"))
    wanted = (span.samples["channel"] == DRIVING.index("speed")) | (span.samples["t"] % (every_s * SECOND) == 0)
    engine = Drive().engine
    states = [engine.step(*tick) for tick in Span.by_stamp(span.ticks, samples=span.samples[wanted])]
    assert "unknown" not in levels(states[1200:])


def test_a_speed_of_zero_is_frozen_once_the_car_is_felt_to_turn_but_not_on_a_slope():
    turning = np.r_[np.zeros(50), np.full(50, 2.5)]
    assert frozen_in({"speed": np.zeros(100), "lateral_accel": turning}) == {"speed"}
    assert frozen_in({"speed": np.zeros(100), "lateral_accel": np.full(100, 2.5)}) == set()


@pytest.mark.parametrize("code", [FAULT, 655.34])
def test_a_fault_code_is_missing_at_once_and_leaves_no_trace(code):
    faulty, silent = Drive(), Drive()
    for drive in faulty, silent:
        drive.play(cruising(20))
    states = faulty.play(cruising(20, speed=code))
    silent.play(without(cruising(20), "speed"))
    assert all((state["stale"], state["motion"]) == (["speed"], None) for state in states)
    np.testing.assert_allclose(p_highs(faulty.play(cruising(20))), p_highs(silent.play(cruising(20))), atol=0.01)


@pytest.mark.parametrize(
    ("stuck", "frozen"),
    [
        ({"steering_angle": 12, "steering_rate": 0}, ["steering_angle", "steering_rate"]),
        ({"steering_angle": 0}, ["steering_angle"]),
        ({"steering_rate": 0}, ["steering_rate"]),
        ({"yaw_rate": 0}, ["yaw_rate"]),
        ({"lateral_accel": 0}, ["lateral_accel"]),
    ],
    ids=str,
)
def test_a_signal_that_stays_put_while_the_car_turns_is_missing_until_it_moves(stuck, frozen):
    drive = Drive()
    drive.play(cruising(10, busy=40))
    state = drive.play(cruising(10, busy=40, **stuck))[-1]
    assert state["frozen"] == state["stale"] == frozen
    assert drive.play(cruising(2, busy=40))[-1]["stale"] == []


@pytest.mark.parametrize(
    "series",
    [
        cruising(60, busy=40, accelerator=0, brake=0),
        cruising(60, busy=0, speed=100, accelerator=20),
        cruising(60, busy=0, speed=30, steering_angle=90, yaw_rate=18, lateral_accel=2.6),
        cruising(60, busy=0, speed=0, accelerator=0, brake=40),
    ],
    ids=["pedals at rest", "straight road", "steady circle", "waiting on the brake"],
)
def test_stillness_that_nothing_contradicts_is_not_frozen(series):
    assert [state["t"] for state in Drive().play(series) if state["stale"]] == []


def test_after_a_gap_of_hours_nothing_of_the_earlier_drive_is_left():
    drive = Drive()
    assert drive.play(cruising(40, busy=80, speed=30))[-1]["workload"]["level"] == "high"
    drive.silence(15)
    drive.t += 5 * 3600 * SECOND
    resumed, fresh = (each.play(cruising(40, automation=1)) for each in (drive, Drive()))
    assert levels(resumed) == levels(fresh)
    np.testing.assert_allclose(p_highs(resumed), p_highs(fresh), atol=0.01)


def test_a_gap_of_hours_between_two_ticks_does_not_leave_the_gate_open():
    drive = Drive()
    assert drive.play(cruising(40))[-1]["gate"] == "open"
    drive.t += 5 * 3600 * SECOND
    assert drive.play(cruising(1))[0]["gate"] == "hold"


def frozen_in(series):
    return {name for state in Drive().play(series) for name in state["frozen"]}


def test_a_pedal_whose_rest_is_above_zero_is_not_frozen_but_a_pressed_one_is():
    stop = cruising(8, speed=np.linspace(90, 10, 80), brake=np.linspace(30, 40, 80))
    assert frozen_in(stop | {"accelerator": np.full(80, 15.0)}) == set()
    assert frozen_in(stop | {"accelerator": np.r_[0, np.full(79, 15.0)]}) == {"accelerator"}
    assert frozen_in(stop | {"accelerator": np.full(80, 40.0)}) == {"accelerator"}


@pytest.mark.parametrize(("lateral_accel", "frozen"), [(0.6, set()), (2.5, {"steering_angle"})])
def test_the_roads_camber_is_not_a_bend(lateral_accel, frozen):
    series = cruising(10, speed=30, steering_angle=0, lateral_accel=lateral_accel)
    assert frozen_in(only(series, "speed", "steering_angle", "lateral_accel")) == frozen


def test_a_long_bend_widens_with_speed_though_the_wheel_is_still():
    speed = np.linspace(30, 55, 200)
    yaw_rate = 60 * speed / 3.6 / (42 * (1 + (speed / 108) ** 2))
    assert frozen_in({"speed": speed, "steering_angle": np.full(200, 60.0), "yaw_rate": yaw_rate}) == set()


@pytest.mark.parametrize(
    ("speed", "yaw_rate"),
    [(50, 15 + np.sin(np.arange(100)) / 10), (110, 2.5 * np.sin(np.arange(100) / 10))],
    ids=["a bend too tight for the angle", "lane changes"],
)
def test_a_wheel_stuck_off_centre_is_frozen(speed, yaw_rate):
    series = cruising(10, speed=speed, steering_angle=3, yaw_rate=yaw_rate)
    assert frozen_in(only(series, "speed", "steering_angle", "yaw_rate")) == {"steering_angle"}


def test_a_slow_channel_is_not_frozen_between_its_samples():
    span = span_of(cruising(20, speed=np.linspace(120, 10, 200), accelerator=0, brake=np.linspace(30, 40, 200)))
    wanted = (span.samples["channel"] != DRIVING.index("speed")) | (span.samples["t"] % (3 * SECOND) == 0)
    engine = Drive().engine
    states = [engine.step(*tick) for tick in Span.by_stamp(span.ticks, samples=span.samples[wanted])]
    assert [state["t"] for state in states if state["stale"]] == []


@pytest.mark.parametrize(("gear", "motion"), [("other", "parked"), ("neutral", "parked"), ("drive", "standing")])
def test_the_parking_brake_parks_the_car_unless_a_gear_is_known_to_be_engaged(gear, motion):
    state = Drive().play(cruising(2, busy=0, speed=0, parking_brake=1, gear=GEARS[gear]))[-1]
    assert (state["motion"], state["stale"]) == (motion, [])


@pytest.mark.parametrize("gear", ["reverse", "park"])
def test_a_gear_that_stays_in_reverse_or_park_on_the_open_road_is_frozen_until_it_changes(gear):
    drive, stuck = Drive(), GEARS[gear]
    drive.play(cruising(15, speed=np.linspace(0, 70, 150), gear=stuck))
    state = drive.play(cruising(60, speed=70, gear=stuck))[-1]
    assert (state["frozen"], state["motion"], state["gate"]) == (["gear"], "moving", "open")
    assert drive.play(cruising(3, busy=0, speed=0, gear=stuck))[-1]["motion"] == "standing"
    drive.play(cruising(1, busy=0, speed=0, gear=GEARS["neutral"]))
    state = drive.play(cruising(5, speed=5, gear=GEARS["reverse"]))[-1]
    assert (state["frozen"], state["why"]["reason"]) == ([], "reversing")


@pytest.mark.parametrize(
    "speed",
    [np.linspace(0, 35, 100), np.full(100, 80.0), np.repeat([4.0, 255, 255, 4], 25)],
    ids=["briskly", "speed stuck", "fault code"],
)
def test_reverse_gear_is_believed_unless_a_live_speed_is_too_high_for_it(speed):
    assert "gear" not in frozen_in(cruising(10, speed=speed, gear=GEARS["reverse"]))
