import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import entropy

import driveload_native
from driveload.core import channels as core
from driveload.core import records
from driveload.core.channels import Channel, Channels
from driveload.core.features import MAX_POINTS, RATES, Feature
from driveload.core.records import SECOND, TICK
from driveload.core.span import Span
from driveload.engine.engine import FILTERS, Engine
from driveload.engine.kernel import Kernel
from driveload_native.features import STATISTICS
from support import reference
from support.driving import CHANNELS, FAULT, STARTER, cruising, features_of, measure, only, parked, span_of

WITH_GRIP = Channels([Channel("grip", "N")])  # it has no limits, so any int32 gets through
LARGEST = (2**31 - 1) / 1000
OF_MEANS = [statistic for statistic in STATISTICS if statistic != "entropy"]


def assert_as_numpy(features, found, values, rate):
    for feature, column in zip(features, found.T, strict=True):
        expected = reference.feature_at_ticks(feature, np.rint(values * 1000), rate)
        assert np.isfinite(expected).any()
        np.testing.assert_allclose(column, expected, rtol=0, atol=3, err_msg=feature.key)


def as_tuples(readings):
    sets = ([low | high << 64 for low, high in readings[name].tolist()] for name in ("seen", "fresh", "frozen"))
    return list(zip(readings["p_high"].tolist(), readings["motion"].tolist(), *sets, strict=True))


@pytest.mark.parametrize("size", [1, 300, LARGEST])
@pytest.mark.parametrize("statistic", OF_MEANS)
def test_each_statistic_is_numpys_at_every_rate_with_gaps(statistic, size):
    random = np.random.default_rng(0)
    values = (np.sin(np.arange(4001) / 15) + random.normal(0, 0.3, 4001)).clip(-1, 1) * size
    for start, length in zip(random.integers(0, 4000, 12), [1, 1, 1, 2, 2, 3, 5, 9, 30, 70, 150, 400], strict=True):
        values[start : start + length] = FAULT
    features = [Feature("grip", statistic, window, rate, floor=0.5) for window in (3, 8) for rate in RATES]
    assert_as_numpy(features, features_of(features, {"grip": values}, 20, WITH_GRIP), values, 20)


def test_the_longest_window_of_the_largest_values_is_right_after_its_totals_wrap():
    features = [Feature("grip", statistic, MAX_POINTS // 20, 20) for statistic in OF_MEANS]
    random, kernel = np.random.default_rng(0), Kernel(None, WITH_GRIP, features)
    # Squares of 2^42 pass 64 bits after 2^22 points, which is a little before the end.
    values = random.choice([-LARGEST, LARGEST], 2**22 + 1 + 1000)
    values[-4000:-1500] = -LARGEST
    span = span_of({"grip": values}, 20, channels=WITH_GRIP)
    ticks = np.append(span.ticks[:-3000:100], span.ticks[-3000:])  # every sample is taken in, but few are measured
    found = measure(kernel, Span.by_stamp(ticks, samples=span.samples))
    for feature, column in zip(features, found.T, strict=True):
        expected = reference.feature_at_ticks(feature, np.rint(values[-6001:] * 1000), 20)
        np.testing.assert_allclose(column[-1500:], expected[-1500:], rtol=0, atol=3, err_msg=feature.key)


def test_a_1_hz_feature_is_the_same_from_a_100_hz_bus_as_from_its_means():
    fast = np.random.default_rng(0).normal(0, 0.5, 6001).cumsum().round(3)
    means = np.append(fast[0], fast[1:].reshape(-1, 100).mean(axis=1))
    features = [Feature("steering_angle", statistic, 8, 1) for statistic in OF_MEANS]
    from_fast = features_of(features, {"steering_angle": fast}, 100)
    assert np.isfinite(from_fast[50:]).all()
    # A mean is kept to a whole step, which is a thousandth of the floor.
    tolerances = [2 if statistic in reference.IN_STEPS else reference.LOG_UNIT / 500 for statistic in OF_MEANS]
    from_slow = features_of(features, {"steering_angle": means}, 1)
    assert np.isclose(from_fast, from_slow, rtol=0, atol=tolerances, equal_nan=True).all()


@pytest.mark.parametrize("rate", [1, 10])
def test_entropy_is_scipys_of_the_states_that_were_there(rate):
    states = np.random.default_rng(0).choice([0, 3, 15, FAULT], 601, p=[0.6, 0.2, 0.1, 0.1])
    states[-1] = 0
    features = [Feature("gaze_object", statistic, 30, rate) for statistic in ("mean", "entropy")]
    mean, found = features_of(features, {"gaze_object": states})[-1]
    window = states[:: 10 // rate][-30 * rate :]
    expected = entropy([np.sum(window == state) for state in (0, 3, 15)], base=2)
    assert found / reference.LOG_UNIT == pytest.approx(expected, abs=1e-4)
    assert mean == features_of(features[:1], {"gaze_object": states})[-1, 0]


def test_entropy_takes_what_is_no_state_for_the_nearest():
    values = np.resize([-LARGEST, 0, 1, LARGEST], 101)
    assert features_of([Feature("grip", "entropy", 4, 10)], {"grip": values}, 10, WITH_GRIP)[-1] == reference.LOG_UNIT


def test_a_slow_source_does_not_pass_for_a_calm_fast_one():
    assert np.isnan(features_of([Feature("speed", "activity", 3, 5)], {"speed": np.arange(30.0)}, 1)).all()


def test_steering_rate_is_derived_where_the_car_lacks_it():
    series = cruising(20, busy=30)
    derived = features_of([Feature("steering_rate")], only(series, "steering_angle"))[:, 0]
    np.testing.assert_allclose(derived, np.diff(series["steering_angle"], prepend=np.nan) * 10_000, atol=10)


@pytest.mark.parametrize("name", FILTERS)
def test_step_and_run_agree(name):
    parts = [span_of(series, start=at * SECOND) for at, series in [(0, parked(9)), (9, cruising(60, busy=9))]]
    span = Span.of([step for part in (*parts, span_of(cruising(20), start=9000 * SECOND)) for step in part])
    stepped, run = (Engine(STARTER, filter_name=name).kernel for _ in range(2))
    for (t, each), reading in zip(span, as_tuples(run.run(span)), strict=True):
        stepped.pipeline.step(t, each.frames, each.samples)
        assert stepped.pipeline.latest == reading
    assert stepped.driver == run.driver


@pytest.mark.parametrize("t", [0, -TICK, TICK + 1, 2**62 // TICK * TICK + TICK])
def test_a_tick_out_of_turn_is_refused(t):
    pipeline = Kernel(None, CHANNELS, []).pipeline
    pipeline.step(0, records.NO_FRAMES, records.NO_SAMPLES)
    with pytest.raises(ValueError, match="rising multiples"):
        pipeline.step(t, records.NO_FRAMES, records.NO_SAMPLES)


def test_the_kernels_know_the_channels_as_core_does():
    declared = (Path(driveload_native.__file__).parent / "channels.pxd").read_text()
    positions = re.findall(r"^    ([A-Z_]+)$", declared, re.MULTILINE)
    assert [name.lower() for name in positions] == list(CHANNELS.names[:11])
    numbers = {name: int(value) for name, value in re.findall(r"([A-Z_]+) = (-?\d+)", declared)}
    assert {CHANNELS[name].to_steps(1) for name in core.DRIVING} == {numbers["UNIT"]}
    placed = {name: numbers[name.upper()] for name in CHANNELS.names if name.upper() in numbers}
    assert {*core.ROUTE, *core.PATH_SOURCES} < placed.keys()
    assert placed == {name: CHANNELS.index(name) for name in placed}
    assert numbers["MAX_CHANNELS"] == core.MAX_CHANNELS
    assert all(numbers[name.upper()] == core.GEARS[name] for name in ("park", "reverse", "neutral"))
    assert all(numbers[name] == getattr(records, name) for name in ("SECOND", "TICK", "TICKS_PER_SECOND"))


def test_the_last_channel_that_there_is_room_for_is_as_good_as_the_first():
    full = Channels(Channel(f"own{number}", "") for number in range(core.MAX_CHANNELS - len(Channels())))
    last, kernel = full.names[-1], Kernel(None, full, [Feature(full.names[-1])])
    samples = np.array([(0, 0, 5), (0, 64, 6), (0, len(full) - 1, 7000)], records.SAMPLE)
    readings = kernel.run(Span.by_stamp(np.array([0, 4 * SECOND]), samples=samples), values := np.zeros((2, 1), "i4"))
    seen = 1 | 1 << 64 | 1 << len(full) - 1
    assert [reading[2:4] for reading in as_tuples(readings)] == [(seen, seen), (seen, 0)]
    assert (values[:, 0].tolist(), kernel.reading(last)) == ([7000, records.MISSING], None)
