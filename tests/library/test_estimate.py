import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import driveload
from driveload import DEMO_TRIP, UserError, compare_gates, estimate, load_bundle
from support.driven_tables import drive, saved, scaled, states
from support.library import assert_has_states
from support.manual import ROOT

FORMAT1 = ROOT / "tests/fixtures/format1"


@pytest.fixture(scope="module")
def frame():
    frame = pd.DataFrame(drive(20, 50, kmh=30)).round(3).assign(gear="drive")
    frame.loc[:100, "gear"] = "reverse"
    frame.loc[300:500, ["yaw_rate", "gear"]] = np.nan
    return frame


@pytest.fixture(scope="module")
def expected(frame):
    return estimate(frame)


def test_a_pedal_may_be_true_or_false(frame):
    pressed = frame.index % 100 < 30
    assert_frame_equal(*(estimate(frame.assign(brake=brake), signals="brake") for brake in (pressed, 10.0 * pressed)))


def test_a_log_gives_the_states_of_replay(in_process, demo_log):
    assert_has_states(
        estimate(str(demo_log), "simulator"), states(in_process("replay", demo_log, "--vehicle", "simulator"))
    )


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({}, []),
        ({"gate": "Cautious", "road": "urban"}, ["--gate", "cautious", "--road", "urban"]),
        ({"gate": np.float32(0.25), "driver": "Ann"}, ["--gate", "0.25", "--driver", "Ann"]),
        ({"gate": {"caution": "relaxed", "settling_s": 4}}, ["--gate", "relaxed,settling_s=4"]),
        ({"filter": "paper", "profile": "high"}, ["--filter", "paper", "--profile", "high"]),
        ({"use": {"distraction": "off"}}, ["--use", "distraction=off"]),
        ({"model": load_bundle(str(FORMAT1 / "models.dlm"))}, ["--model", FORMAT1 / "models.dlm"]),
        ({"map": FORMAT1 / "map.roads"}, ["--map", FORMAT1 / "map.roads"]),
    ],
)
def test_a_trip_gives_the_states_of_replay_with_the_same_settings(in_process, keywords, options):
    trip = FORMAT1 / "drive.trip"
    assert_has_states(estimate(trip, **keywords), states(in_process("replay", trip, *options)))


def test_a_table_and_its_frame_give_the_states_of_replay(in_process, tmp_path, frame, expected):
    frame.to_csv(path := tmp_path / "drive.csv", index=False)
    assert_has_states(expected, states(in_process("replay", path)))
    assert_frame_equal(estimate(path), expected)
    assert {"reversing", "moving"} <= set(expected.motion)
    assert expected.stale.str.contains("yaw_rate").any()


def test_the_long_form_that_decode_writes_gives_the_states_of_replay(in_process, tmp_path, demo_log):
    in_process("decode", demo_log, "--vehicle", "simulator", "--out", path := tmp_path / "long.csv")
    long, replayed = pd.read_csv(path), states(in_process("replay", path))
    assert_has_states(estimate(long), replayed)
    assert_has_states(estimate(long.astype({"channel": "category"}).set_index(["t", "channel"])), replayed)


def _elapsed(frame):
    return pd.to_timedelta((frame.t * 1000).round().to_numpy(), "ms")


def _indexed(frame, index):
    return frame.drop(columns="t").set_axis(index)


FORMS = {
    "named index": lambda f: f.set_index("t"),
    "index and column": lambda f: f.set_index("t", drop=False),
    "index of seconds": lambda f: _indexed(f, f.t.to_numpy() + 1000),
    "index of milliseconds": lambda f: _indexed(f, pd.Index(np.arange(len(f)) * 20, name="Time (ms)")),
    "timedelta index": lambda f: _indexed(f, _elapsed(f)),
    "datetime index": lambda f: _indexed(f, (pd.Timestamp("2024-03-01") + _elapsed(f)).as_unit("ms")),
    "across a change of the clocks": lambda f: _indexed(
        f, (pd.Timestamp("2024-03-31 00:59:50", tz="UTC") + _elapsed(f)).tz_convert("Europe/Berlin")
    ),
    "datetimes by any name": lambda f: f.assign(when=pd.Timestamp("2024-03-01") + _elapsed(f)).drop(columns="t"),
    "times as text": lambda f: f.assign(t=(pd.Timestamp("2024-03-01") + _elapsed(f)).strftime("%H:%M:%S.%f")),
    "Unix time": lambda f: f.assign(t=f.t + 1_700_000_000),
    "units": lambda f: f.assign(speed=f.speed / 3.6).rename(columns={"speed": "Speed (m/s)"}),
    "units as a second level": lambda f: f.assign(speed=f.speed / 3.6).set_axis(
        pd.MultiIndex.from_tuples([(name, "m/s" if name == "speed" else "") for name in f]), axis=1
    ),
    "categories": lambda f: f.astype({"gear": "category", "speed": "category"}),
    "float32": lambda f: f.astype({"t": "float32", "speed": "float32"}),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object),
    "other columns": lambda f: f.assign(remark=[[1]] * len(f)).rename(columns={"remark": 7}),
    "shuffled index": lambda f: f.set_axis(np.arange(len(f))[::-1]),
    "a row without a time": lambda f: pd.concat([f[:9], f[9:10].assign(t=np.nan, speed=300), f[9:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_frame_gives_the_same_states(frame, expected, form):
    given = FORMS[form](frame)
    before = given.copy()
    assert_frame_equal(estimate(given), expected)
    assert_frame_equal(given, before)


def test_physics_is_checked_as_for_a_table(in_process, tmp_path, caplog):
    path = saved(tmp_path / "radians.csv", scaled(drive(), steering_angle=np.pi / 180))
    found = estimate(pd.read_csv(path))
    assert "the data frame: steering_angle counts as missing, since physics contradicts it" in caplog.text
    assert_has_states(found, states(in_process("replay", path)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="t"), "has no time"),
        (lambda f: f.drop(columns="t")[f.speed > 35], "has no time"),
        (lambda f: f[:0], "holds no samples"),
        (lambda f: f[::-1], "time runs backwards"),
        (lambda f: f[["t"]].assign(velocity=1), "no column is named after a channel"),
        (lambda f: f.assign(t=f.t * 1000), "likelier milliseconds"),
        (lambda f: f.assign(gear=f.gear.mask(f.index == 7, "top")), "row 7: gear 'top' is not a number or one of park"),
        (lambda f: f.assign(gear=1.5), "row 0: gear '1.5' is not a state"),
        (lambda f: f.assign(speed=True), "row 0: speed 'True' is not a number"),
        (lambda f: f.assign(speed=np.inf), "row 0: speed 'inf' is too large"),
        (lambda f: f.rename(columns={"speed": "speed (kg)"}), "the data frame: 'kg' in .* is not a known unit"),
        (lambda f: pd.concat([f, f.speed], axis=1), "two columns are speed"),
    ],
)
def test_a_wrong_frame_is_refused_with_the_cause(frame, spoil, message):
    with pytest.raises(UserError, match=message):
        estimate(spoil(frame))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gate": "carefull"}, "'caution' is a name or a number"),
        ({"gate": 2}, "from 0 to 1"),
        ({"gate": {"standing": 3}}, "did you mean 'standing_s'"),
        ({"use": {"distracton": "off"}}, "did you mean 'distraction'"),
        ({"road": "motorwya"}, "did you mean 'motorway'"),
        ({"vehicle": "subary"}, "did you mean 'subaru'"),
        ({"signals": ["sped"]}, "did you mean 'speed'"),
    ],
)
def test_a_wrong_keyword_is_refused_with_the_mend(frame, keywords, message):
    with pytest.raises(UserError, match=message):
        estimate(frame, **keywords)


def test_a_drive_without_evidence_holds_and_says_why(frame, caplog):
    assert set(estimate(frame[["t", "brake"]]).gate) == {"hold"}
    assert "add the speed" in caplog.text


def test_signals_are_what_the_engine_had_at_each_tick(frame, expected):
    found = estimate(frame.assign(road="urban"), signals=True)
    assert found.speed[:-1].tolist() == frame.speed[::5].tolist()
    assert found.yaw_rate[70:100].isna().all()
    assert (found.road.iloc[-1], found.signal_road.iloc[-1]) == ("urban", 1)
    assert set(found) - set(expected) == set(frame) - {"t"} | {"signal_road"}
    named = estimate(frame, signals=["brake", "eda", "path_accel"])
    assert list(named) == [*expected, "brake", "eda", "path_accel"]
    assert named.path_accel.notna().any()


def test_a_data_folder_learns_a_frame_once(tmp_path, frame):
    estimate(frame, driver="Ann", data=tmp_path)
    [trip] = tmp_path.rglob("*.trip")
    learnt = {path: path.read_bytes() for path in (tmp_path / "drivers").rglob("*") if path.is_file()}
    estimate(frame, driver="Ann", data=tmp_path)
    assert driveload.Trip(trip).driver == "Ann"
    assert {path: path.read_bytes() for path in learnt} == learnt != {}


def test_gates_are_compared_as_by_the_command(in_process):
    printed = in_process(
        "gate", DEMO_TRIP, "--gate", "relaxed", "--gate", "0.7,standing_s=8", "--priority", "high", "--json"
    )
    table = compare_gates(DEMO_TRIP, {"a": "relaxed", "b": {"caution": 0.7, "standing_s": 8}}, priority="high")
    for (_, row), gate in zip(table.iterrows(), json.loads(printed.stdout)["gates"], strict=True):
        assert row[list(gate["waits"]["high"])].to_dict() == gate["waits"]["high"]
        assert (row.open, row.overlap_gated) == (gate["open"], gate["overlap"]["high"]["gated"])
        assert row.hold_cornering == gate["reasons"]["cornering"]["share"]


def test_frames_add_up_and_a_short_one_has_no_waits(frame):
    one, two = compare_gates(frame), compare_gates([frame, frame], np.linspace(0, 1, 3))
    assert list(one.index) == ["relaxed", "balanced", "cautious"]
    assert two.driving_s.tolist() == (2 * one.driving_s).tolist()
    assert two.open.tolist() == one.open.tolist()
    assert one.mean_s.isna().all()


def test_each_name_imports_only_what_it_needs():
    program = """
import sys, driveload
assert [name for name in sys.modules if name.startswith("driveload.")] == []
assert set(driveload.__all__) <= set(dir(driveload)) and not hasattr(driveload, "estimat")
driveload.Client, driveload.UserError
assert "numpy" not in sys.modules
sys.modules["pandas"] = None
from driveload import *
Estimator().step(0, speed=50), Trip(DEMO_TRIP).duration
try:
    estimate(DEMO_TRIP)
except ImportError as error:
    print(error)
"""
    assert "pip install pandas" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_paths_may_begin_with_the_home_folder(tmp_path, monkeypatch, frame):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gate.toml").write_text("[gate]\ncaution = 0.9\n")
    (tmp_path / "car.dlm").write_bytes(load_bundle().content)
    bundle = load_bundle("~/car.dlm")
    assert repr(bundle).startswith(f"<Bundle {tmp_path / 'car.dlm'}: workload")
    assert_frame_equal(estimate(frame, model=bundle, gate="~/gate.toml"), estimate(frame, gate=0.9))
    with pytest.raises(UserError, match="a folder, not a recording"):
        estimate("~")


def test_none_asks_for_nothing(frame):
    given = estimate(frame, signals=None, interface=None, use={"distraction": None})
    assert_frame_equal(given, estimate(frame, use={"distraction": "off"}))


@pytest.mark.parametrize("cells", [1000, 100_000])
def test_rows_out_of_order_are_not_laid_end_to_end(tmp_path, monkeypatch, frame, expected, cells):
    monkeypatch.setattr("driveload.sources.tables.spreadsheet.CELLS_PER_BLOCK", cells)
    stacked = pd.concat([frame[["t", "speed"]], frame.drop(columns="speed")])
    for unsorted in stacked, pd.concat([frame[500:], frame[:500]]):
        with pytest.raises(UserError, match="time steps back; sort the rows by time"):
            estimate(unsorted)
        assert_frame_equal(estimate(unsorted.sort_values("t")), expected)
    stacked.to_csv(tmp_path / "stacked.csv", index=False)
    with pytest.raises(UserError, match=f"{len(frame) + 2}: time steps back"):
        estimate(tmp_path / "stacked.csv")


def test_pandas_reads_a_replay_to_parquet_with_the_types_of_estimate(in_process, tmp_path, frame, expected):
    frame.to_csv(tmp_path / "drive.csv", index=False)
    in_process("replay", tmp_path / "drive.csv", "--out", tmp_path / "states.parquet")
    assert_frame_equal(pd.read_parquet(tmp_path / "states.parquet"), expected)
