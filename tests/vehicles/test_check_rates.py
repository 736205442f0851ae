"""Slow, repeated and coarse signals are believed if they are sound, and found out if they are not."""

import numpy as np
import pytest

from driveload.core.channels import Channels
from driveload.core.records import MISSING, SECOND
from driveload.sources.tables.table_samples import samples_of
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, STRETCH_SECONDS, Physics
from driveload.vehicles.check.verdict import Outcome
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.profile import load_vehicle
from support.driven_tables import RADIAN, USUAL, drive, scaled
from support.vehicles import LOGS, logged_frames

CHANNELS = Channels()
EVERYTHING = f"{USUAL} heading latitude longitude"
PERIODS = [0.5, 1, 1.5, 2, 3, 5]


def judged(columns, slow=(), period=1, held=False, seconds=STRETCH_SECONDS):
    """The columns in `slow` are read once in a `period`, and if `held` the rows between repeat that reading."""
    t = columns["t"]
    read = np.searchsorted(t // period, t // period)
    parts = []
    for name in sorted(columns.keys() - {"t"}):
        rows = read if name in slow else np.arange(len(t))
        kept = held | (rows == np.arange(len(t)))
        steps = {CHANNELS.index(name): columns[name][rows][kept] / CHANNELS[name].step}
        parts.append(samples_of(np.rint(t[kept] * SECOND).astype(np.int64), steps))
    samples = np.concatenate(parts)
    physics = Physics(Declarations(None, "table"), seconds)
    physics.add(samples[samples["t"].argsort(kind="stable")])
    physics.finish()
    return physics


def complaints(physics):
    return [verdict for verdict in physics.verdicts()[0] if verdict.outcome is Outcome.WRONG]


def table(path, rows):
    records = np.genfromtxt(path, delimiter=",", names=True, max_rows=rows.stop)[rows]
    return {name: records[name] for name in records.dtype.names} | {"t": records["t"] - records["t"][0]}


@pytest.mark.parametrize("car", ["subaru", "rav4"])
def test_a_real_car_is_believed_whichever_signal_is_slow(data, car):
    samples = decoder_for(load_vehicle(car)).decode(logged_frames(data / LOGS[car]))
    samples = samples[samples["value"] != MISSING]
    columns = {"t": (t := np.arange(0.03, (samples["t"][-1] - samples["t"][0]) / SECOND, 0.04))}
    for name in USUAL.split():
        if len(own := samples[samples["channel"] == CHANNELS.index(name)]):
            columns[name] = np.interp(t, (own["t"] - samples["t"][0]) / SECOND, own["value"] * CHANNELS[name].step)
    for slow in (columns, ["speed"], ["steering_angle"], ["yaw_rate"], ["steering_rate", "longitudinal_accel"]):
        for period, held in zip(PERIODS, [True, False] * 3, strict=True):
            assert complaints(judged(columns, slow, period, held)) == []


@pytest.mark.parametrize("period", [1, 2, 3, 5])
@pytest.mark.parametrize("name", ["kia/3.csv", "omaha/18.csv"])
def test_a_real_speed_in_whole_numbers_agrees_with_its_own_slope(data, name, period):
    columns = table(data / "drives" / name, slice(300, 900))
    slope = np.diff(columns["speed"], prepend=columns["speed"][0]) / 3.6
    columns |= {"speed": columns["speed"].round(), "longitudinal_accel": slope}
    assert not judged(columns, columns, period).contradiction().channels


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("period", PERIODS)
def test_a_car_believes_slow_signals_too(period, held):
    columns = drive(only=EVERYTHING)
    assert complaints(judged(columns, columns, period, held, LIVE_SECONDS)) == []


@pytest.mark.parametrize(("period", "held"), [(1, False), (2, True), (3, False)])
@pytest.mark.parametrize(
    ("name", "factor"),
    [("speed", 1 / 3.6), ("longitudinal_accel", 1 / 9.81), ("longitudinal_accel", -1), ("yaw_rate", 1 / RADIAN)],
)
def test_a_wrong_signal_is_found_though_it_is_slow(name, factor, period, held):
    columns = scaled(drive(240, only=EVERYTHING), **{name: factor})
    assert judged(columns, columns, period, held).contradiction().channels == (name,)


def test_a_wheel_that_is_too_slow_for_its_rate_leaves_it_untold():
    columns = scaled(drive(only="steering_angle steering_rate"), steering_rate=-1)
    outcomes = [judged(columns, ["steering_angle"], period, held=True).verdicts()[0][0].outcome for period in (1, 2)]
    assert outcomes == [Outcome.WRONG, Outcome.UNTOLD]


def test_a_receiver_that_wanders_on_a_straight_road_does_not_contradict_the_yaw_rate(data):
    assert complaints(judged(table(data / "drives/omaha/30.csv", slice(7200, 7290)))) == []


def test_the_advice_for_a_reversed_heading_says_that_it_runs_clockwise():
    [cause] = judged(scaled(drive(only=EVERYTHING), heading=-1)).contradiction().causes
    assert cause.endswith("negate the column 'heading' (a heading runs clockwise, so it must rise in a right turn)")
