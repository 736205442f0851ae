"""Times that are rounded or in another unit, and units that stand under the headings."""

import numpy as np
import pytest

from support.driven_tables import drive, saved, scaled
from support.vehicles import model_car

ONLY = "speed steering_angle"


def decoded(result, channel="speed"):
    rows = (line.split(",") for line in result.stdout.splitlines()[1:])
    return np.array([(float(t), float(value)) for t, name, value in rows if name == channel])


@pytest.fixture(params=["decode", "import"])
def read(request, in_process, tmp_path):
    def run(table, fails=False):
        if request.param == "decode":
            return in_process("decode", table, fails=fails)
        result = in_process("import", "table", table, "--out", tmp_path / "study", "--driver", "A", fails=fails)
        return result if fails else in_process("decode", next((tmp_path / "study").glob("*.trip")))

    return run


def test_rows_that_share_a_second_get_their_times_back(read, caplog, tmp_path):
    columns = drive(700, only=ONLY)  # several blocks
    rounded = columns | {"t": np.floor(columns["t"] + 0.41) + 1_700_000_000}
    found = decoded(read(saved(tmp_path / "drive.csv", rounded)))
    assert found == pytest.approx(np.column_stack([columns["t"], columns["speed"]]), abs=0.001)
    assert "rounded to 1 s" in caplog.text


def test_rows_that_are_only_doubled_keep_their_times(read, tmp_path):
    doubled = {name: values.repeat(2) for name, values in drive(40, hz=1, only=ONLY).items()}
    assert set(decoded(read(saved(tmp_path / "drive.csv", doubled)))[:, 0]) == set(range(40))


@pytest.mark.parametrize(("seconds", "cause"), [(50, "its rows all have one time"), (150, "rounded to 60 s")])
def test_times_that_a_spreadsheet_has_cut_are_refused(read, tmp_path, seconds, cause):
    columns = drive(seconds, only=ONLY)
    assert cause in read(saved(tmp_path / "drive.csv", columns | {"t": columns["t"] // 60 * 60}), fails=True).stderr


@pytest.mark.parametrize("hz", [500, 60, 10])
def test_milliseconds_without_their_unit_are_refused(read, tmp_path, hz):
    table = saved(tmp_path / "drive.csv", scaled(drive(4, hz, only=ONLY), t=1000))
    assert "likelier milliseconds than seconds" in read(table, fails=True).stderr


@pytest.mark.parametrize(("start", "factor"), [(0, 1), (1_700_000_000, 0)])
def test_slow_rows_are_seconds_if_the_speed_or_the_date_says_so(read, caplog, tmp_path, start, factor):
    columns = {name: values[::5] for name, values in drive(200, hz=1, only="speed").items()}
    table = saved(tmp_path / "drive.csv", {"t": columns["t"] + start, "speed": 20 + factor * columns["speed"]})
    assert decoded(read(table))[-1, 0] == 195
    assert not caplog.text


@pytest.mark.parametrize("rows", ["unix time,,m/s\n,,receiver", "Logger,,receiver\ns,,m/s", "hh:mm:ss.sss,,m/s"])
def test_a_row_of_units_is_found_among_other_rows(read, tmp_path, rows):
    (table := tmp_path / "drive.csv").write_text(f"time,lap,speed\n{rows}\n7.0,1,10\n7.5,1,15\n")
    assert decoded(read(table)).tolist() == [[0, 36], [0.5, 54]]


@pytest.mark.parametrize(("step", "notice"), [(20, True), (20_000, False)])
def test_savvycan_stamps_too_close_for_a_bus_are_milliseconds(in_process, caplog, tmp_path, step, notice):
    header = "Time Stamp,ID,Extended,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n"
    (log := tmp_path / "drive.csv").write_text(header + "".join(f"{n * step},1,false,0,2,C4,09\n" for n in range(51)))
    others = dict.fromkeys(("steering_angle", "yaw_rate", "lateral_accel", "accelerator", "brake"))
    (profile := tmp_path / "car.toml").write_text(model_car(**others).text)
    assert decoded(in_process("decode", log, "--vehicle", profile))[-1].tolist() == [1, 50]
    assert ("read as milliseconds" in caplog.text) == notice


@pytest.mark.parametrize("hz", [1000, 2000])
def test_milliseconds_are_refused_at_a_row_or_more_to_each(read, tmp_path, hz):
    table = saved(tmp_path / "drive.csv", scaled(drive(4, hz, only=ONLY), t=1000))
    assert "likelier milliseconds than seconds" in read(table, fails=True).stderr


def test_a_long_drive_at_a_row_a_second_is_read(read, tmp_path):
    assert decoded(read(saved(tmp_path / "drive.csv", drive(1200, hz=1, only=ONLY))))[-1, 0] == 1199


@pytest.mark.parametrize("hz", [1, 10])
def test_a_short_drive_in_minutes_is_refused(read, tmp_path, hz):
    table = saved(tmp_path / "drive.csv", scaled(drive(90, hz, only=ONLY), t=1 / 60))
    assert "likelier minutes" in read(table, fails=True).stderr
