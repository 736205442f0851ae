"""`replay --out`, read back by each format's own library."""

import csv
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from importlib.resources import files
from itertools import pairwise

import can
import cantools
import jsonschema
import pandas as pd
import pytest
from mcap.reader import make_reader

from driveload import estimate
from driveload.cli.main import main
from driveload.core.columns import COLUMNS
from driveload.core.records import SECOND
from driveload.sources.logs import all_frames
from support.api import until
from support.driving import cruising, parse_states, write_table

FRAME = cantools.database.load_file(files("driveload.board") / "driveload.dbc").get_message_by_name("DriverWorkload")
SUBARU = "--vehicle", "subaru"
START = 1_700_000_000
LOGS = ["log", "asc", "blf"]
FORMATS = ["jsonl", "csv", "parquet", "mcap", *LOGS]


def candump(seconds=8, start=START):
    """A steady drive on can0, which also has the state frame's id; and a second bus, heard first, with rarer kinds."""
    speed = struct.pack("<HH", 1790, 0).hex().upper()
    frames = ["can1 12345678#01", f"can0 0D1#{speed}", f"can0 0D0#{'00' * 8}", f"can0 140#32{'00' * 7}"]
    frames += ["can0 6D0#FFFF", f"can1 333##1{'AB' * 12}", "can1 334#R", "can1 335#"]
    return "".join(
        f"({start + step / 25 + place / 500:017.6f}) {frame}\n"
        for step in range(25 * seconds)
        for place, frame in enumerate(frames)
    )


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "drive.log").write_text(candump())
    return path


def read_log(path):
    """The recording's frames, and the state frames."""
    with can.LogReader(path, relative_timestamp=False) as reader:
        messages = list(reader)
    added = [message for message in messages if message.channel in ("driveload", 31)]
    return [message for message in messages if message.channel not in ("driveload", 31)], added, messages


def essence(message):
    flags = message.is_extended_id, message.is_remote_frame, message.is_fd, message.bitrate_switch
    channel = can.util.channel2int(message.channel)
    return round(message.timestamp, 4), channel, message.arbitration_id, flags, bytes(message.data)


def read_mcap(path):
    topics = {}
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            topics.setdefault(channel.topic, []).append((message.log_time, json.loads(message.data), schema))
    return topics


@pytest.mark.parametrize(("name", "read"), [("s.CSV", pd.read_csv), ("s.Parquet", pd.read_parquet)])
def test_a_table_is_what_estimate_gives(in_process, log, name, read):
    in_process("replay", log, *SUBARU, "--rate", 5, "--out", log.with_name(name))
    table, expected = read(log.with_name(name)), estimate(log, "subaru")[::2]
    assert list(table) == list(COLUMNS)
    assert set(table["gate"]) == {"hold", "open"}
    for column in COLUMNS:
        ours, theirs = ([None if pd.isna(x) or x == "" else x for x in each[column]] for each in (table, expected))
        assert ours == theirs, column


def test_a_drivers_name_stays_text_in_csv(in_process, log):
    in_process("replay", log, *SUBARU, "--driver", '=SUM(1,"é")', "--out", out := log.with_name("s.csv"))
    assert {row["driver"] for row in csv.DictReader(out.read_text().splitlines())} == {'\'=SUM(1,"é")'}


def test_mcap_has_the_states_and_the_signals_on_the_logs_clock(in_process, log):
    states = parse_states(in_process("replay", log, *SUBARU, "--rate", 2).stdout)
    in_process("replay", log, *SUBARU, "--rate", 2, "--out", log.with_name("s.mcap"))
    topics = read_mcap(log.with_name("s.mcap"))
    assert list(topics) == ["/driveload/state", "/driveload/signals"]
    for messages in topics.values():
        assert [stamp for stamp, _, _ in messages] == [
            START * SECOND + 2_000_000 + round(s["t"] * SECOND) for s in states
        ]
        for _, body, schema in messages[0], messages[-1]:
            jsonschema.validate(body, json.loads(schema.data) | {"additionalProperties": False})
    assert [(body.get("p_high"), body["gate"], body["gate_open"]) for _, body, _ in topics["/driveload/state"]] == [
        (state["workload"]["p_high"], state["gate"], state["gate"] == "open") for state in states
    ]
    signals = estimate(log, "subaru", signals=True).iloc[round(states[-1]["t"] * 10)]
    last = topics["/driveload/signals"][-1][1]
    assert last["speed"] > 90
    assert last == {name: signals[name] for name in last}


@pytest.mark.parametrize("given", LOGS)
@pytest.mark.parametrize("form", LOGS)
def test_a_log_has_all_of_its_frames_and_the_states_among_them(in_process, log, given, form):
    source, out = log.with_name(f"in.{given}"), log.with_name(f"out.{form}")
    with can.Logger(source) as writer, can.LogReader(log) as reader:
        for message in reader:
            writer(message)
    states = parse_states(in_process("replay", source, *SUBARU, "--rate", 5).stdout)
    in_process("replay", source, *SUBARU, "--rate", 5, "--out", out)
    own, added, messages = read_log(out)
    # An ASC log's date has no time zone, so only another ASC log keeps it.
    with can.LogReader(source, relative_timestamp=form != "asc") as reader:
        readable = [message for message in reader if given == "log" or not message.is_remote_frame]
    assert list(map(essence, own)) == list(map(essence, readable))
    stamps = [message.timestamp for message in messages]
    assert stamps == sorted(stamps)
    assert [round(message.timestamp - own[1].timestamp, 4) for message in added] == [state["t"] for state in states]
    assert {message.arbitration_id for message in added} == {FRAME.frame_id}
    assert [(frame["Gate"], frame["Reason"]) for frame in (FRAME.decode(message.data) for message in added)] == [
        (state["gate"], state["why"]["reason"]) for state in states
    ]
    assert parse_states(in_process("replay", out, *SUBARU, "--rate", 5).stdout) == states


@pytest.mark.parametrize("form", LOGS)
def test_an_error_frame_is_kept(in_process, log, form):
    log.write_text(candump() + f"({START + 8}.000000) can0 20000080#0000000000000000\n")
    in_process("replay", log, *SUBARU, "--out", out := log.with_name(f"out.{form}"))
    assert [message.is_error_frame for message in read_log(out)[0]][-2:] == [False, True]


def test_joined_logs_keep_their_stamps_even_through_the_disk(in_process, log, monkeypatch):
    monkeypatch.setattr(all_frames, "MOST_IN_MEMORY", 200_000)
    log.write_text(candump(60) + candump(60, START - 1000))
    in_process("replay", log, *SUBARU, "--out", out := log.with_name("out.log"))
    lines = out.read_text().splitlines(keepends=True)
    assert "".join(line for line in lines if "driveload" not in line) == log.read_text()
    stamps = [float(line[1:18]) for line in lines]
    assert sum(later < earlier for earlier, later in pairwise(stamps)) == 1
    assert len(lines) - len(log.read_text().splitlines()) == len(in_process("replay", log, *SUBARU).stdout.splitlines())
    assert "write a .log" in in_process("replay", log, *SUBARU, "--out", out.with_suffix(".asc"), fails=True).stderr
    assert not out.with_suffix(".asc").exists()


def test_a_table_gives_only_state_frames_and_a_trip_its_own_too(in_process, log, tmp_path):
    table = write_table(tmp_path / "drive.csv", cruising(5))
    in_process("replay", table, "--out", tmp_path / "table.blf")
    own, added, _ = read_log(tmp_path / "table.blf")
    assert (own, [round(message.timestamp, 3) for message in added]) == ([], [tick / 10 for tick in range(50)])
    in_process("replay", log, *SUBARU, "--data", tmp_path / "data")
    (trip,) = tmp_path.rglob("*.trip")
    in_process("convert", trip, "--out", tmp_path / "plain.log")
    in_process("replay", trip, "--out", tmp_path / "trip.log")
    own, added, messages = read_log(tmp_path / "trip.log")
    assert list(map(essence, own)) == list(map(essence, read_log(tmp_path / "plain.log")[0]))
    assert len(added) == 81
    assert messages == sorted(messages, key=lambda message: message.timestamp)


@pytest.mark.parametrize("form", FORMATS)
def test_an_output_is_private_and_replaces_only_its_own_kind(in_process, log, form):
    out = log.with_name(f"out.{form}")
    for rate in 10, 1:
        in_process("replay", log, *SUBARU, "--rate", rate, "--out", out)
    assert out.stat().st_mode & 0o777 == 0o600
    out.unlink()
    if form in LOGS:
        with can.Logger(out) as writer:
            writer(can.Message(timestamp=START, arbitration_id=1, data=b"raw"))
    elif form == "parquet":
        estimate(log, "subaru").to_parquet(out)
    else:
        estimate(log, "subaru").to_csv(out, index=False)
    own = out.read_bytes()
    assert "not overwritten" in in_process("replay", log, *SUBARU, "--out", out, fails=True).stderr
    assert out.read_bytes() == own


def test_lines_that_an_earlier_release_wrote_under_any_name_are_replaced(in_process, log):
    (out := log.with_name("s.parquet")).write_text(in_process("replay", log, *SUBARU).stdout)
    in_process("replay", log, *SUBARU, "--out", out)
    assert len(pd.read_parquet(out)) == 81


def test_a_log_made_from_a_pipe_is_the_only_copy_and_stays(driveload, tmp_path):
    words = "replay", "-", *SUBARU, "--out", tmp_path / "live.log"
    driveload(*words, input=candump())
    assert "not overwritten" in driveload(*words, input=candump(start=START + 99), fails=True).stderr
    assert len(read_log(tmp_path / "live.log")[0]) == len(candump().splitlines())


def test_an_unknown_ending_and_a_pipe_get_json_lines(in_process, log):
    expected = in_process("replay", log, *SUBARU, "--rate", 1).stdout
    in_process("replay", log, *SUBARU, "--rate", 1, "--out", log.with_name("s.txt"))
    os.mkfifo(pipe := log.with_name("pipe.csv"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:  # noqa: PTH123
        in_process("replay", log, *SUBARU, "--rate", 1, "--out", pipe)
        assert reader.read() == log.with_name("s.txt").read_text() == expected


@pytest.mark.parametrize(
    ("form", "option", "read"),
    [("mcap", ["--loop"], read_mcap), ("parquet", ["--loop"], pd.read_parquet), ("blf", [], None)],
)
def test_after_a_signal_a_file_is_whole_or_absent(log, form, option, read):
    out, speed = log.with_name(f"s.{form}"), 20 if option else 1
    words = "replay", log, *SUBARU, "--speed", speed, *option, "--out", out
    with subprocess.Popen([sys.executable, "-m", "driveload", *map(str, words)]) as process:
        until(lambda: any(path.stat().st_size for path in log.parent.iterdir() if path != log))
        process.terminate()
    if read:
        assert process.returncode == 0
        assert len(read(out))
    else:
        assert (process.returncode, list(log.parent.iterdir())) == (128 + signal.SIGTERM, [log])


@pytest.mark.parametrize(("form", "library", "extra"), [("csv", "pyarrow", "tables"), ("mcap", "mcap", "mcap")])
def test_a_missing_library_is_named_by_its_extra(driveload, log, monkeypatch, form, library, extra):
    log.with_name("sitecustomize.py").write_text(f"import sys; sys.modules['{library}'] = None")
    monkeypatch.setenv("PYTHONPATH", str(log.parent), prepend=os.pathsep)
    assert f"'.[{extra}]'" in driveload("replay", log, *SUBARU, "--out", log.with_suffix(f".{form}"), fails=True).stderr


@pytest.mark.parametrize(("form", "used"), [("jsonl", ["lines"]), ("csv", ["lines", "tables", "pyarrow"])])
def test_only_the_output_in_use_is_imported(log, form, used):
    code = "import sys; from driveload.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = "replay", log, *SUBARU, "--out", log.with_suffix(f".{form}")
    modules = subprocess.check_output([sys.executable, "-c", code, *words], text=True).split()
    sinks = {name.rpartition(".")[2] for name in modules if name.startswith("driveload.sinks.")}
    assert sinks | {"can", "mcap", "paho", "pandas", "pyarrow", "sqlite3"}.intersection(modules) == set(used)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two trips that count, a copy of one, one that is excluded, and a table that is no trip."""
    work = tmp_path_factory.mktemp("work")
    (study := work / "study" / "day 2").mkdir(parents=True)
    for name, driver, seconds in ("../a", "Ann", 5), ("b", "Bob", 6), ("c", "Cy", 7):
        (work / "in.log").write_text(candump(seconds))
        words = "replay", work / "in.log", *SUBARU, "--driver", driver, "--data", work / driver, "--out", os.devnull
        assert main(list(map(str, words))) == 0
        next((work / driver).rglob("*.trip")).rename(study / f"{name}.trip")
    (study / "copy.trip").write_bytes((study.parent / "a.trip").read_bytes())
    assert main(["exclude", str(study.parent), str(study / "c.trip"), "--reason", "ill"]) == 0
    write_table(study / "table.csv", cruising(5))
    return study.parent


@pytest.mark.parametrize(("form", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_a_study_is_one_table_of_the_trips_that_count(in_process, study, tmp_path, form, read):
    for _ in range(2):
        in_process("replay", study, "--out", tmp_path / f"s.{form}")
    table = read(tmp_path / f"s.{form}")
    assert list(table)[:5] == ["trip", "driver", "condition", "phase", "t"]
    assert table.groupby(["trip", "driver"]).size().to_dict() == {("a", "Ann"): 51, ("day 2/b", "Bob"): 61}
    alone = estimate(study / "day 2" / "b.trip")
    assert list(table["p_high"][51:].fillna(-1)) == list(alone["p_high"].fillna(-1))


def test_a_study_as_lines_as_mcap_and_as_a_file_for_each_trip(in_process, study, tmp_path):
    states, alone = (parse_states(in_process("replay", each).stdout) for each in (study, study / "a.trip"))
    assert states[:51] == [state | {"trip": "a", "condition": None, "phase": "main"} for state in alone]
    in_process("replay", study, "--out", tmp_path / "s.mcap")
    counts = {topic: len(messages) for topic, messages in read_mcap(tmp_path / "s.mcap").items()}
    assert counts == {"/a/state": 51, "/a/signals": 51, "/day 2/b/state": 61, "/day 2/b/signals": 61}
    assert "{trip}.asc" in in_process("replay", study, "--out", tmp_path / "s.asc", fails=True).stderr
    in_process("replay", study, "--out", tmp_path / "logs" / "{trip}.asc")
    assert [len(read_log(tmp_path / "logs" / name)[1]) for name in ("a.asc", "day 2/b.asc")] == [51, 61]


def test_forgetting_a_driver_reaches_a_studys_outputs(in_process, study, tmp_path):
    folder = shutil.copytree(study, tmp_path / "study")
    for form in "jsonl", "csv", "parquet", "mcap":
        in_process("replay", folder, "--out", tmp_path / f"s.{form}")
    in_process("forget", "Bob", "--data", folder, "--yes")
    assert [path.name for path in tmp_path.glob("s.*")] == ["s.csv"]
    assert set(pd.read_csv(tmp_path / "s.csv")["driver"]) == {"Ann"}


def test_a_folder_of_logs_leaves_out_what_was_made_from_it(in_process, log, caplog):
    log.with_name("notes.txt").write_text("It rained.")
    in_process("replay", log, *SUBARU, "--out", log.with_name("overlay.asc"))
    for _ in range(2):
        in_process("replay", log.parent, *SUBARU, "--out", log.with_name("all.csv"))
    assert set(pd.read_csv(log.with_name("all.csv"))["trip"]) == {"drive.log"}
    assert "notes.txt" in caplog.text


@pytest.mark.parametrize(("name", "is_told"), [("s.xlsx", True), ("s.csv.gz", True), ("s.JSON", False)])
def test_an_ending_of_another_format_gets_a_notice(in_process, log, caplog, name, is_told):
    in_process("replay", log, *SUBARU, "--out", log.with_name(name))
    assert (f"{name} gets JSON lines" in caplog.text) == is_told
