"""A report of one recording says when and why the gate held, just as a replay's states do."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.storage.trip import Trip
from driveload_tools.report.blocks import clock
from support.driving import cruising, joined, parked, write_table
from support.reports import HOSTILE, Report, stop_and_go

RELEASED = Path(__file__).parents[1] / "fixtures/format1/drive.trip"


@pytest.fixture
def table(tmp_path):
    return stop_and_go(tmp_path / "drive.csv")


def replayed(source, folder, *words):
    assert main(["replay", str(source), *map(str, words), "--out", str(folder / "states.jsonl")]) == 0
    return [json.loads(line) for line in (folder / "states.jsonl").read_text().splitlines()]


def holds_in(states):
    runs = [list(run) for gate, run in groupby(states, lambda state: state["gate"]) if gate == "hold"]
    return [(clock(run[0]["t"], tenths=True), f"{len(run) / 10:.1f} s") for run in runs]


def holds_of(report):
    return [(row["From"], row["Lasted"]) for row in report.table("Hold")]


def at_ticks(steps, ticks):
    values = np.array(steps["values"], float) / 10 ** steps["decimals"]
    return values[np.searchsorted([*accumulate(steps["after"])], ticks, side="right") - 1]


@pytest.mark.parametrize("words", [(), ("--gate", "cautious")])
def test_a_tables_holds_are_those_of_a_replay(table, tmp_path, words):
    states, report = replayed(table, tmp_path, *words), Report(table, *words, out=tmp_path / "report.html")
    assert len(holds_in(states)) > 2
    assert holds_of(report) == holds_in(states)
    reasons = [state["why"]["reason"].replace("_", " ") for state in states]
    assert {row["Reason"]: row["Times"] for row in report.table("Reason")} == {
        reason: str([each for each, _ in groupby(reasons)].count(reason))
        for reason, state in zip(reasons, states, strict=True)
        if state["gate"] == "hold"
    }
    assert "settling" not in {row["Mostly for"].split(" (")[0] for row in report.table("Hold")}
    assert report.sections == ["Summary", "When and why the gate held", "Data quality", "Workload over time"]
    assert not list(tmp_path.glob("*.tags.csv"))


def test_the_share_held_leaves_out_what_the_gate_command_does(tmp_path, in_process):
    def share_in(source):
        return float(re.search(r"(\S+) % of the driving time", Report(source, out=tmp_path / "report.html").text)[1])

    in_gear = {"gear": 1, "parking_brake": 0}
    standing = cruising(310, busy=0, speed=0, accelerator=0, **in_gear)
    table = write_table(tmp_path / "a.csv", joined(parked(50), standing, cruising(120, **in_gear)))
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join(lines[:4001] + lines[4201:]))
    [column] = json.loads(in_process("gate", table, "--gate", "balanced", "--json").stdout)["gates"]
    assert [column[key] for key in ("parked_s", "gaps_s", "driving_s")] == pytest.approx([360, 20, 100], abs=1)
    assert share_in(table) == round(100 - 100 * column["open"], 1) > 5
    in_process("import", "table", table, "--out", tmp_path / "study")
    assert share_in(tmp_path / "study") == pytest.approx(100 - 100 * column["open"], abs=2)


def test_a_table_with_headings_of_its_own_is_read_as_the_options_say(table, tmp_path):
    own = tmp_path / "own.csv"
    own.write_text(table.read_text().replace("t,speed,yaw_rate", "Uhr,Wert1,Wert2"))
    words = "--time", "Uhr", "--channel", "speed=Wert1:km/h", "--channel", "yaw_rate=Wert2:deg/s"
    assert holds_of(Report(own, *words, out=tmp_path / "report.html")) == holds_in(replayed(table, tmp_path))


def test_a_folder_with_a_table_for_each_sensor_is_one_drive(table, tmp_path):
    folder, rows = tmp_path / "sensors", [line.split(",") for line in table.read_text().splitlines()]
    folder.mkdir()
    for column in 1, 2:
        (folder / f"{rows[0][column]}.csv").write_text("".join(f"{row[0]},{row[column]}\n" for row in rows))
    (tmp_path / "own.toml").write_text('[[files]]\nname = "speed.csv"\n[[files]]\nname = "yaw_rate.csv"\n')
    report = Report(folder, "--mapping", tmp_path / "own.toml", out=tmp_path / "report.html")
    assert holds_of(report) == holds_in(replayed(table, tmp_path))


@pytest.mark.parametrize("gate", ["relaxed", "balanced"])
def test_in_a_real_can_log_the_gate_holds_just_where_the_chance_meets_the_threshold(data, tmp_path, gate):
    log = data / "cars/subaru/drive.log"
    report = Report(log, "--vehicle", "subaru", "--gate", gate, out=tmp_path / "report.html")
    states = replayed(log, tmp_path, "--gate", gate)
    assert holds_of(report) == holds_in(states)
    reasons = np.array([state["why"]["reason"] for state in states])
    chance, upper = (at_ticks(report.chart[name], range(len(states))) for name in ("chance", "upper"))
    p_high = np.array([state["workload"]["p_high"] for state in states], float)
    assert np.allclose(chance, 100 * p_high, atol=0.051, equal_nan=True)
    calm = np.isin(reasons, ["low_workload", "long_wait"])
    begins = np.flatnonzero(calm[:-1] & (reasons[1:] == "high_workload")) + 1
    assert len(begins) or gate == "relaxed"
    assert (chance[begins] >= upper[begins]).all()
    assert (chance[calm] <= upper[calm]).all()
    assert "reversing The car is reversing" in report.text
    assert {"Speed", "Steering angle"} <= {signal["name"] for signal in report.chart["signals"] if signal["shown"]}


def test_messages_have_the_fates_that_replay_gives_and_a_trip_keeps_them(table, tmp_path, capsys):
    planned = tmp_path / "messages.csv"
    with planned.open("w", newline="") as file:
        rows = [(21, HOSTILE, "normal", 100), (22, "secret", "low", 1), (23, "Ice", "critical", 9)]
        csv.writer(file).writerows([("t", "text", "priority", "deadline"), *rows])
    assert main(["replay", str(table), "--messages", str(planned), "--data", str(tmp_path)]) == 0
    fates = [
        (row["outcome"], f"{float(row['delay']):.1f} s") for row in csv.DictReader(capsys.readouterr().out.splitlines())
    ]
    assert [outcome for outcome, _ in fates] == ["delivered", "expired", "delivered"]
    tried = Report(table, "--messages", planned, out=tmp_path / "tried.html")
    recorded = Report(*tmp_path.glob("trips/*.trip"), out=tmp_path / "recorded.html")
    for report in tried, recorded:
        assert [(row["Outcome"], row["Waited"]) for row in report.table("Message")] == fates
        assert sum(int(row["Messages held"] or 0) for row in report.table("Hold")) >= 2
    assert tried.table("Message")[0]["Text"] == HOSTILE
    shared = Report(table, "--messages", planned, "--share", out=tmp_path / "shared.html")
    assert "secret" not in shared.html
    assert not shared.chart["signals"]
    assert holds_of(shared) == holds_of(tried)


@pytest.mark.parametrize("damage", ["SELECT 1", "UPDATE bundles SET content = x'00'"])
def test_a_released_trip_shows_what_it_published_even_without_its_model(tmp_path, damage):
    trip = tmp_path / "drive.trip"
    trip.write_bytes(RELEASED.read_bytes())
    with closing(sqlite3.connect(trip)) as database, database:
        database.execute(damage)
    report = Report(trip, out=tmp_path / "report.html")
    with Trip(trip) as opened:
        assert holds_of(report) == holds_in(map(json.loads, opened.states()))
    assert "would have happened" not in report.text
    assert ("has lost its model" in report.text) == ("UPDATE" in damage)


def test_a_table_that_gives_no_estimate_says_why(tmp_path, caplog):
    (tmp_path / "pedal.csv").write_text("t,brake\n" + "".join(f"{t},{t % 5}\n" for t in range(20)))
    report = Report(tmp_path / "pedal.csv", out=tmp_path / "report.html")
    assert "add the speed" in report.text
    assert "add the speed" in caplog.text


def test_options_for_one_recording_are_refused_for_a_study(tmp_path, capsys):
    assert main(["report", str(tmp_path), "--gate", "relaxed", "--out", str(tmp_path / "report.html")]) == 1
    assert "only --model and --map are for one" in capsys.readouterr().err


def test_a_name_that_only_the_script_has_is_not_a_mention(table, tmp_path):
    assert main(["replay", str(table), "--driver", "Max", "--data", str(tmp_path / "study"), "--out", "/dev/null"]) == 0
    report = Report(table, out=tmp_path / "study/report.html")
    assert "Math.max" in report.html
    assert main(["forget", "Max", "--data", str(tmp_path / "study"), "--yes"]) == 0
    assert report.path.exists()
