import csv
import json
from dataclasses import replace

import can
import numpy as np
import pytest
from pyarrow import parquet

from driveload.cli.main import main
from driveload.core.driver import Driver
from driveload.core.labels import Label
from driveload.core.records import ERROR_FRAME, EXTENDED_ID, FRAME, MISSING, REMOTE_FRAME, SAMPLE, SECOND, TICK, Event
from driveload.core.span import Span
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from support.driving import cruising, span_of

MS = SECOND // 1000


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def convert(tmp_path):
    def run(source, name, *words):
        assert main(["convert", str(source), "--out", str(tmp_path / name), *map(str, words)]) == 0
        return tmp_path / name

    return run


def decoded(path, capfd, *words):
    assert main(["decode", str(path), *words]) == 0
    return sorted(capfd.readouterr().out.splitlines())


def state_line(t):
    state = {"t": t / SECOND, "workload": {"p_high": t // TICK / 1000, "level": "low"}, "gate": "open"}
    return json.dumps(state | {"why": {"reason": "long_wait"}, "motion": "moving"}).encode() + b"\n"


def study_trip(path, driver="=P01", phase="main"):
    """90 s at t km/h, with no reading from 70 s to 80 s and an invalid one at 30 s. Three prompts: hit, miss, cut."""
    ticks = np.arange(900) * TICK
    speeds = [(t, 0, MISSING if t == 30 * SECOND else t // MS) for t in ticks if not 70 * SECOND < t < 80 * SECOND]
    happenings = [
        (0, "pdt", {"status": "running", "protocol": "iso", "phase": phase}),
        (10_050, "light", {"on": True}),
        (10_450, "button", {"pressed": True}),
        (10_650, "button", {"pressed": False}),
        (20_000, "marker", {"text": '=SUM(A1), "Straße"\nbridge'}),
        (75_000, "light", {"on": True}),
        (89_500, "light", {"on": True}),
    ]
    events = {}
    for ms, kind, data in happenings:
        tick = -(-ms * MS // TICK) * TICK
        events[tick] = (Event(tick, kind, {"at": ms * MS, **data}),)
    with TripWriter(path, TripHeader(driver=Driver(driver), condition="radio", phase=phase)) as writer:
        span = replace(Span.by_stamp(ticks, samples=np.array(speeds, SAMPLE)), events=events)
        writer.write(span, b"".join(map(state_line, ticks.tolist())))
        writer.add_labels([Label(58 * SECOND, 62 * SECOND, 1, "task")])
    return path


def test_a_real_drive_comes_back_from_every_format(convert, data, tmp_path, capfd):
    log, car = data / "cars/subaru/drive.log", ("--vehicle", "subaru")
    assert main(["replay", str(log), *car, "--data", str(tmp_path), "--out", str(tmp_path / "states")]) == 0
    [trip], expected = tmp_path.glob("trips/*.trip"), decoded(log, capfd, *car)
    assert len(expected) > 10_000
    table = convert(trip, "a.csv")
    assert decoded(table, capfd) == expected
    assert decoded(convert(trip, "a.log"), capfd, *car) == expected
    numbers = [{key: float(cell) if cell else None for key, cell in row.items()} for row in rows_of(table)]
    assert parquet.read_table(convert(trip, "a.PARQUET")).to_pylist() == numbers


def test_python_can_reads_every_kind_of_frame(convert, tmp_path):
    frames = np.zeros(5, FRAME)
    frames["t"] = [1, 1000, 2000, 3000, SECOND // 20]
    frames["id"] = [0x25, EXTENDED_ID | 0x25, REMOTE_FRAME | 0x7FF, 0x100, ERROR_FRAME | 0x80]
    frames["length"], frames["flags"], frames["bus"] = [3, 0, 2, 12, 8], [0, 0, 0, 5, 0], [0, 0, 0, 1, 0]
    frames["data"] = np.arange(1, 65) * (np.arange(64) < frames["length"][:, None])
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        writer.write(Span.by_stamp(np.array([TICK]), frames))
    with can.LogReader(convert(writer.path, "a.log")) as reader:
        plain, extended, remote, fd, error = reader
    assert (plain.timestamp, plain.arbitration_id, plain.is_extended_id, plain.data) == (1e-9, 0x25, False, b"\1\2\3")
    assert (extended.is_extended_id, extended.dlc, remote.is_remote_frame, remote.dlc) == (True, 0, True, 2)
    assert (fd.is_fd, fd.bitrate_switch, fd.channel, list(fd.data)) == (True, True, "can1", list(range(1, 13)))
    assert error.is_error_frame


def test_late_and_simultaneous_samples_all_get_a_row_in_order(convert, tmp_path):
    samples = np.array([(0, 0, 1000), (0, 0, 2000), (0, 1, 5), (65 * SECOND, 0, 3000), (58 * SECOND, 1, 7)], SAMPLE)
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        writer.write(Span.by_stamp(np.arange(700) * TICK, samples=samples))
    assert convert(writer.path, "a.csv").read_text().splitlines()[1:] == ["0,1,0.005", "0,2,", "58,,0.007", "65,3,"]


def test_a_steady_rate_holds_the_past_and_leaves_the_missing_empty(convert, tmp_path):
    table = convert(study_trip(tmp_path / "a.trip"), "a.parquet", "--rate", 4, "--states")
    rows = {row["t"]: row for row in parquet.read_table(table).to_pylist()}
    assert list(rows) == [n / 4 for n in range(360)]
    speeds = [rows[t]["speed"] for t in (0, 0.25, 30, 30.25, 70.5, 72, 80)]
    assert speeds == [0, 0.2, None, 30.2, 70, None, 80]
    assert [row["p_high"] for row in rows.values()] == [int(t * 10) / 1000 for t in rows]
    assert {row["reason"] for row in rows.values()} == {"long_wait"}
    assert [t for t, row in rows.items() if row["label_task"] == 1] == [58 + n / 4 for n in range(16)]


def test_an_imported_study_gets_the_states_of_a_replay(convert, tmp_path, capfd):
    with TripWriter(tmp_path / "a.trip", TripHeader(origin="imported")) as writer:
        writer.write(span_of(cruising(70)))
        writer.add_labels([Label(SECOND, 2 * SECOND, 1, "demand")])
    rows = parquet.read_table(convert(tmp_path, "a.parquet", "--states")).to_pylist()
    assert main(["replay", str(writer.path)]) == 0
    states = map(json.loads, capfd.readouterr().out.splitlines())
    expected = [(state["workload"]["p_high"], state["workload"]["level"], state["gate"]) for state in states]
    assert [(row["p_high"], row["level"], row["gate"]) for row in rows] == expected
    assert rows[-1]["level"] == "low"
    assert [row["t"] for row in rows if row["label_demand"]] == [n / 10 for n in range(10, 20)]


def test_a_study_gives_one_row_for_each_prompt(convert, tmp_path):
    study_trip(tmp_path / "a.trip")
    practice = study_trip(tmp_path / "b.trip", "P02", "practice")
    (tmp_path / "._a.trip").write_bytes(b"what macOS leaves beside a copied file")
    rows = [",".join(row.values()) for row in rows_of(convert(tmp_path, "a.csv", "--table", "prompts"))]
    assert rows[:4] == [
        "a,'=P01,radio,main,iso,10.05,hit,400,0,,0.1,10",
        "a,'=P01,radio,main,iso,75,miss,,1,,0.75,",
        "a,'=P01,radio,main,iso,89.5,miss,,,trip_ended,0.895,89.5",
        "b,P02,radio,practice,iso,10.05,hit,400,,practice,0.1,10",
    ]
    assert {row["driver"] for row in rows_of(convert(tmp_path, "b.csv", "--rate", 1))} == {"'=P01", "P02"}

    for phase, labels in ("main", ["0", "1", ""]), ("practice", ["", "", ""]):
        assert main(["trip", "set", str(practice), "--phase", phase]) == 0
        assert [row["label"] for row in rows_of(convert(practice, "a.csv", "--table", "prompts"))] == labels
        with Trip(practice) as trip:
            assert [label.value for label in trip.labels()] == [1, *map(int, filter(None, labels))]


def test_a_table_is_private_whenever_it_is_written(convert, tmp_path):
    study_trip(tmp_path / "a.trip")
    table = convert(tmp_path / "a.trip", "a.csv")
    assert table.stat().st_mode & 0o777 == 0o600
    table.chmod(0o640)
    assert convert(tmp_path / "a.trip", "a.csv").stat().st_mode & 0o777 == 0o600


def test_a_marker_stays_text(convert, tmp_path):
    trip, text = study_trip(tmp_path / "a.trip"), '=SUM(A1), "Straße"\nbridge'
    [_, marker] = rows_of(convert(trip, "a.csv", "--table", "events"))
    assert (marker["t"], marker["kind"], marker["text"]) == ("20", "marker", f"'{text}")
    assert parquet.read_table(convert(trip, "a.parquet", "--table", "events"))["text"].to_pylist() == [None, text]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.trip --out old.xlsx", "or give --format"),
        ("a.trip --out new.csv --format candump", "has no CAN frames"),
        ("a.trip --out a.trip --format csv", "would overwrite an input"),
        (". --out new.log", "one recording"),
        ("a.trip --out new.log --rate 1", "table of samples"),
        ("old.csv --out new.csv --table prompts", "needs a trip"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, monkeypatch, capfd, words, message):
    monkeypatch.chdir(tmp_path)
    study_trip(tmp_path / "a.trip")
    (tmp_path / "old.csv").write_text("t,speed\n0,1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["convert", *words.split()]) == 1
    assert message in capfd.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
