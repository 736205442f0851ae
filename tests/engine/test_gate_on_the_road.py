"""What a driver expects of the gate, for any speed, sensors and rate, through the whole engine."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driveload import estimate
from driveload.core.gate import MANOEUVRES, OPEN_REASONS
from driveload.estimators.base import Options
from support.driving import SIMULATED, Drive
from support.kinematics import SEVEN, G, between, ramp, reasons, sensed

SEEDS, SIDES, RATES = st.integers(0, 999), st.sampled_from([-1, 1]), st.sampled_from([10, 20, 50, 100])
TURNING = [
    SEVEN,
    ("speed", "steering_angle"),
    ("speed", "steering_angle", "accelerator", "brake"),
    ("speed", "yaw_rate"),
    ("speed", "lateral_accel", "longitudinal_accel"),
]
ANY_CAR = [*TURNING, ("speed",), ("speed", "accelerator"), ("speed", "heading")]
BEGINS = 20


def clock(seconds, rate=10):
    return np.arange(seconds * rate) / rate


def during(ticks, start, end):
    return set(ticks[round(start * 10) : round(end * 10)])


def is_open(ticks):
    return np.isin(ticks, OPEN_REASONS)


def longest_hold(ticks):
    return max(len(list(spell)) for opened, spell in groupby(is_open(ticks)) if not opened) / 10


@settings(max_examples=40)
@given(st.floats(30, 160), st.floats(0.5, 0.95), st.sampled_from(ANY_CAR), RATES, SEEDS)
def test_hard_braking_holds_at_once(kmh, g, names, rate, seed):
    t, lasts = clock(30, rate), 0.7 * kmh / 3.6 / (g * G)
    ticks = reasons(sensed(t, kmh * (1 - 0.7 * ramp(t, BEGINS, lasts)), seed=seed), names, rate)
    assert during(ticks, 0, BEGINS - 0.1).isdisjoint(MANOEUVRES)
    assert during(ticks, BEGINS + 0.3, BEGINS + lasts) == {"hard_braking"}


@settings(max_examples=40)
@given(st.floats(30, 160), st.floats(0.5, 0.8), st.floats(1.6, 2.6), SIDES, st.sampled_from(TURNING), RATES, SEEDS)
def test_a_double_swerve_holds_throughout(kmh, g, period, side, names, rate, seed):
    t = clock(30, rate)
    sideways = side * g * G * np.sin(2 * np.pi * (t - BEGINS) / period) * between(t, BEGINS, BEGINS + 2 * period)
    ticks = reasons(sensed(t, kmh, sideways, seed), names, rate)
    assert not is_open(ticks)[BEGINS * 10 + 3 : round((BEGINS + 2 * period) * 10)].any()
    assert "swerve" in ticks


@settings(max_examples=40)
@given(st.floats(20, 160), st.floats(0.4, 0.7), SIDES, st.sampled_from([*TURNING, ("speed", "heading")]), RATES, SEEDS)
def test_a_long_sharp_bend_holds_to_its_end(kmh, g, side, names, rate, seed):
    t = clock(70, rate)
    ticks = reasons(sensed(t, kmh, side * g * G * between(t, BEGINS, 60), seed), names, rate)
    assert during(ticks, BEGINS + 0.3, 60) <= {"swerve", "cornering"}


@settings(max_examples=40)
@given(st.floats(60, 160), st.floats(3, 4.5), SIDES, st.sampled_from(TURNING), SEEDS)
def test_a_lane_change_holds_without_the_indicator(kmh, lasts, side, names, seed):
    t, peak = clock(35), 2 * np.pi * 3.6 / lasts**2
    sideways = side * peak * np.sin(2 * np.pi * (t - BEGINS) / lasts) * between(t, BEGINS, BEGINS + lasts)
    ticks = reasons(sensed(t, kmh, sideways, seed), names)
    assert not is_open(ticks)[round((BEGINS + lasts / 4) * 10) : round((BEGINS + lasts) * 10)].any()


@settings(max_examples=40)
@given(st.floats(40, 110), st.floats(2.4, 4), st.sampled_from(ANY_CAR), SEEDS)
def test_strong_acceleration_holds(kmh, gain, names, seed):
    t = clock(35)
    ticks = reasons(sensed(t, kmh + 3.6 * gain * 5 * ramp(t, BEGINS, 5), seed=seed), names)
    assert during(ticks, BEGINS + 0.5, BEGINS + 5) == {"strong_acceleration"}


@pytest.mark.parametrize(
    ("channel", "usual", "value", "reason"),
    [
        ("abs", 0, 1, "stability_control"),
        ("traction_control", 0, 1, "stability_control"),
        ("turn_signal", 0, 2, "indicator"),
        ("headway", 2.5, 0.6, "short_headway"),
    ],
)
@pytest.mark.parametrize("flickers", [False, True])
def test_what_the_car_reports_holds_from_the_same_tick(channel, usual, value, reason, flickers):
    t = clock(35)
    acts = between(t, BEGINS, 25) & ((t - BEGINS) % 0.8 < 0.45 if flickers else True)
    ticks = reasons(sensed(t, 90) | {channel: np.where(acts, value, usual)}, (*SEVEN, channel))
    assert during(ticks, BEGINS, 25) == {reason}
    assert during(ticks, 10, BEGINS) | during(ticks, 29, 35) == {"low_workload"}


@pytest.mark.parametrize("lowest", [0, -180, 7200])
def test_a_heading_gives_turns_wherever_it_wraps(lowest):
    t = clock(60)
    series = sensed(t, 30, 3.5 * between(t, BEGINS, 50))
    ticks = reasons(series | {"heading": lowest + series["heading"]}, ("speed", "heading"))
    assert during(ticks, BEGINS + 2, 50) == {"cornering"}
    assert during(ticks, 10, BEGINS) == {"low_workload"}


@settings(max_examples=10)
@given(st.floats(20, 160), st.sampled_from(ANY_CAR), SEEDS)
def test_an_hour_of_steady_driving_is_open_for_a_new_driver_and_a_known_one(kmh, names, seed):
    first = Drive()
    assert is_open(reasons(sensed(clock(3600), kmh, seed=seed), names, drive=first)).mean() > 0.9
    second = Drive(driver=first.engine.driver)
    assert is_open(reasons(sensed(clock(600), kmh, seed=seed + 1), names, drive=second)).mean() > 0.9


@settings(max_examples=30)
@given(st.floats(30, 90), st.integers(30, 120), st.sampled_from(ANY_CAR), SEEDS)
def test_a_red_light_opens_until_the_car_pulls_away(kmh, waits, names, seed):
    t, slows = clock(200), kmh / 3.6 / 1.5
    stops = BEGINS + slows
    ticks = reasons(sensed(t, kmh * (1 - ramp(t, BEGINS, slows) + ramp(t, stops + waits, slows)), seed=seed), names)
    assert during(ticks, stops + 10, stops + waits - 0.2) == {"stopped"}
    assert during(ticks, stops + waits + 0.6, stops + waits + 3) <= {"pulling_away"}


@settings(max_examples=20)
@given(st.floats(6, 30), st.floats(15, 50), st.sampled_from(ANY_CAR), SEEDS)
def test_messages_get_through_in_a_jam(kmh, period, names, seed):
    t = clock(600)
    ticks = reasons(sensed(t, np.maximum(kmh * np.sin(2 * np.pi * t / period), 0), seed=seed), names)
    assert longest_hold(ticks) < 90


@pytest.mark.parametrize("names", [("speed",), SEVEN], ids=["speed", "seven"])
def test_messages_get_through_in_a_queue_that_never_stands_for_long(names):
    t = clock(300)
    assert longest_hold(reasons(sensed(t, np.maximum(6 * np.sin(2 * np.pi * t / 10), 0)), names)) < 90


@pytest.mark.parametrize("names", TURNING, ids=str)
def test_a_winding_road_is_not_taken_for_a_noisy_sensor(names):
    t = clock(300)
    sideways = 3.7 * np.sin(2 * np.pi * t / 14)
    assert not is_open(reasons(sensed(t, 70, sideways), names))[: len(t)][(abs(sideways) > 3.4) & (t > 7)].any()


@pytest.mark.parametrize(
    ("channel", "value", "at_last"),
    [
        ("abs", 1, "low_workload"),
        ("traction_control", 1, "low_workload"),
        ("headway", 0.85, "low_workload"),
        ("headway", 0.6, "short_headway"),
    ],
)
def test_what_goes_on_for_minutes_is_no_manoeuvre_but_tailgating_is(channel, value, at_last):
    t = clock(220)
    ticks = reasons(sensed(t, 90) | {channel: np.full(len(t), value)}, (*SEVEN, channel))
    assert not is_open(ticks)[:1800].any()
    assert during(ticks, 200, 220) == {at_last}


def test_a_junction_that_comes_and_goes_leaves_the_level_known():
    t = clock(120)
    series = sensed(t, 50) | {"junction_m": np.where(t % 40 < 20, 400 - 14 * (t % 40), np.nan)}
    assert "no_evidence" not in reasons(series, ("speed", "junction_m"))[20:]


@pytest.mark.parametrize(("kmh", "unfamiliar"), [(20, False), (120, False), (180, True)])
def test_the_starter_says_when_it_is_far_beyond_the_speeds_that_it_learnt_from(kmh, unfamiliar):
    series = sensed(clock(5), kmh)
    workload = Drive().play({name: series[name] for name in SEVEN})[-1]["workload"]
    assert workload.get("unfamiliar_speed", False) == unfamiliar


def with_simulated_model(**options):
    return Drive(SIMULATED, options=Options({"distraction": "off"}, **options))


def test_a_model_of_simulated_people_holds_only_if_it_was_chosen_but_manoeuvres_always_do():
    t = clock(60)
    series = sensed(t, 20 + 6 * np.sin(t / 2), np.sin(t) + 4 * between(t, 50, 55))
    chosen, unchosen = (reasons(series, drive=with_simulated_model(workload_chosen=each)) for each in (True, False))
    assert "high_workload" in chosen
    assert "high_workload" not in unchosen
    assert during(unchosen, 51, 55) <= {*MANOEUVRES}


def test_the_norm_does_not_drift_until_calm_driving_looks_busy():
    """This model's features are relative to the driver's norm, as the first release's were."""
    series = sensed(clock(1800), 30)
    states = with_simulated_model().play({name: series[name] for name in SEVEN})
    early, late = (
        np.mean([state["workload"]["p_high"] for state in part]) for part in (states[300:900], states[-600:])
    )
    assert late < early + 0.05


def test_a_long_wait_with_the_indicator_on_does_not_open_the_gate_in_the_junction():
    t = clock(100)
    series = sensed(t, 40 * (1 - ramp(t, 10, 8) + ramp(t, 75, 25)))
    ticks = reasons(series | {"turn_signal": 2.0 * between(t, 12, 76)}, (*SEVEN, "turn_signal"))
    assert "long_wait" not in during(ticks, 12, 90)


@pytest.mark.parametrize("tells_of_off", [True, False])
def test_an_indicator_that_is_told_only_of_changes_stays_on_until_it_is_off(tells_of_off):
    t = clock(90)
    told = np.select([t == 20, (t == 60) | (t == 0)], [2, 0 if tells_of_off else np.nan], np.nan)
    ticks = reasons(sensed(t, 90) | {"turn_signal": told}, (*SEVEN, "turn_signal"))
    assert during(ticks, 40, 60) == {"indicator" if tells_of_off else "low_workload"}
    assert during(ticks, 65, 90) == {"low_workload"}


def test_parking_holds_though_the_car_turns_only_slowly():
    t = clock(90)
    ticks = reasons(sensed(t, 4) | {"steering_angle": 200 + 50 * np.sin(t)}, ("speed", "steering_angle"))
    assert during(ticks, 2, 90) == {"cornering"}


def test_a_wheel_that_reads_far_off_centre_is_put_right_by_the_yaw_rate():
    series = sensed(clock(300), 130)
    ticks = reasons(series | {"steering_angle": series["steering_angle"] + 25})
    assert is_open(ticks)[-1000:].all()


@pytest.mark.parametrize("offset", [-10.23, 4])
def test_an_accelerometers_offset_is_no_manoeuvre_and_hides_none(offset):
    t = clock(40)
    series = sensed(t, 100 - 50 * ramp(t, BEGINS, 2))
    late = {"speed": np.roll(series["speed"], 10), "longitudinal_accel": series["longitudinal_accel"] + offset}
    late["speed"][:10] = 100
    ticks = reasons(late, late)
    assert during(ticks, 3, BEGINS - 0.1) == {"low_workload"}
    assert during(ticks, BEGINS + 0.3, BEGINS + 2) == {"hard_braking"}


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("name", "offset"), [("yaw_rate", 3), ("lateral_accel", 1.5)])
def test_a_turn_sensors_offset_is_learnt_on_the_open_road_and_hides_no_bend(name, offset, side):
    t = clock(500)
    series = sensed(t, 120, 0.3 * G * between(t, 480, 500))
    ticks = reasons(series | {name: series[name] + side * offset}, ("speed", name))
    assert during(ticks, 400, 479.9) == {"low_workload"}
    assert during(ticks, 480.3, 500) <= {"swerve", "cornering"}


def read_sideways(series, name):
    """The lateral acceleration that the models are given at each tick, from the speed and this one sensor."""
    table = pd.DataFrame({"t": clock(len(series[name]) // 10), "speed": series["speed"], name: series[name]})
    return estimate(table, signals=["path_lateral_accel"]).path_lateral_accel.to_numpy()


@pytest.mark.parametrize("name", ["yaw_rate", "lateral_accel"])
def test_the_hard_bends_of_an_oval_are_never_taken_for_an_offset(name):
    t = clock(700)
    ticks = reasons(sensed(t, 120, 2.9 * (t % 50 >= 20)), ("speed", name))
    assert not is_open(ticks)[t % 50 >= 20.3].any()


@pytest.mark.parametrize("held", [False, True], ids=["an offset", "a held value"])
def test_a_gyroscopes_offset_is_learnt_sooner_at_rest_but_a_held_value_is_none(held):
    series = sensed(t := clock(100), 120 * ramp(t, 40, 40))
    series["yaw_rate"] += 4 * (t < 40) if held else np.random.default_rng(0).normal(4, 0.1, len(t))
    assert abs(read_sideways(series, "yaw_rate")[-100:].mean()) < 0.2


@pytest.mark.parametrize("name", ["yaw_rate", "lateral_accel"])
def test_neither_a_long_gentle_bend_nor_parking_on_a_slope_is_taken_for_an_offset(name):
    t = clock(420)
    series = sensed(t, 100 * ramp(t, 300, 30), 1.5 * between(t, 360, 420))
    series["lateral_accel"] += 1.5 * (t < 300)
    assert read_sideways(series, name)[-100:].mean() == pytest.approx(1.5, abs=0.2)
