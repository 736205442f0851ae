"""`driveload gate`, and the figures behind it."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

from driveload.core.gate_summary import summarise, tally
from driveload.core.labels import Label
from driveload.core.records import SECOND, TICK
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from support.driving import SIMULATED, cruising, joined, parked, parse_states, span_of, write_table

OPEN, BUSY, GAP = "low_workload", "high_workload", None


def tally_of(*spells, name="a", **more):
    """Each spell is a reason and its seconds."""
    reasons = [reason for reason, seconds in spells for _ in range(seconds * 10)]
    return tally(name, np.flatnonzero(reasons) * TICK, filter(None, reasons), **more)


def summary_of(*spells, **more):
    return summarise([tally_of(*spells, **more)])


def test_the_figures_of_one_hold():
    summary = summary_of((OPEN, 20), (BUSY, 38), ("settling", 2), (OPEN, 110))
    assert summary["open"] == 130 / 170
    # 100 messages, from 10 s to 109 s, of which 40 wait from 40 s down to 1 s.
    waits = {"messages": 100, "mean_s": 8.2, "median_s": 0, "p90_s": 30.1, "within_30_s": 0.9, "within_60_s": 1}
    assert summary["waits"]["normal"] == pytest.approx(waits)
    assert summary["reasons"][BUSY] == {"share": 38 / 170, "count": 1, "longest_s": 38}
    assert summary["reasons"][OPEN]["count"] == 2
    assert summary["longest_hold"] == {"seconds": 40, "recording": "a", "t": 20, "reason": BUSY}
    assert summary["overlap"] == {"normal": None}


def test_a_gate_that_never_opens_has_capped_waits():
    summary = summary_of((BUSY, 100), labels=[Label(0, 20 * SECOND, 1, "task")])
    waits = summary["waits"]["normal"]
    assert (summary["open"], waits["mean_s"], waits["within_60_s"]) == (0, 60, 0)
    assert summary["overlap"]["normal"] == {"gated": None, "at_once": 11 / 30, "ratio": None}


def test_parking_flatters_nothing_but_ends_a_wait():
    summary = summary_of(("parked", 500), (BUSY, 20), ("parked", 500))
    assert (summary["open"], summary["parked_s"], summary["driving_s"]) == (0, 1000, 20)
    assert (summary["waits"]["normal"]["messages"], summary["waits"]["normal"]["mean_s"]) == (20, 10.5)
    assert summary_of(("parked", 100))["open"] is None


def test_a_gap_counts_as_the_end_of_one_recording_and_the_start_of_another():
    before, after = [(OPEN, 70), (BUSY, 30)], [(BUSY, 20), (OPEN, 80)]
    apart = summarise([tally_of(*before), tally_of(*after)])
    assert summary_of(*before, (GAP, 1000), *after) == apart | {"gaps_s": 1000}
    assert apart["longest_hold"]["seconds"] == 30


def test_overlaps_count_only_high_labels_and_labelled_recordings():
    labels = [Label(round(a * SECOND), round(b * SECOND), high, "task") for a, b, high in [(20, 29.5, 1), (30, 90, 0)]]
    spells = (OPEN, 19), (BUSY, 11), (OPEN, 140)
    summary = summarise([tally_of(*spells, labels=labels * 2), tally_of(*spells)])
    # At once, those from 17 s to 29 s overlap. The gate lets the first two of them through.
    assert summary["overlap"]["normal"] == pytest.approx({"gated": 0.02, "at_once": 0.13, "ratio": 2 / 13})


def test_another_priority_has_its_own_waits():
    waits = summary_of((BUSY, 100), may_begin={"high": np.arange(1000) % 20 == 0})["waits"]
    assert (waits["normal"]["mean_s"], waits["high"]["mean_s"]) == (60, 0.5)


WITH_A_HOLD = joined(cruising(30, gear=1), cruising(20, gear=-1, speed=5), cruising(90, gear=1))  # holds with any model


@pytest.fixture
def gate(in_process):
    return lambda *words: json.loads(in_process("gate", *words, "--json").stdout)


@pytest.mark.parametrize("options", [(), ("--filter", "paper", "--road", "motorway")], ids=str)
def test_each_column_is_what_a_replay_with_that_setting_gives(options, gate, in_process, tmp_path):
    table = write_table(tmp_path / "a.csv", WITH_A_HOLD)
    columns = gate(table, *options)["gates"]
    assert [column["name"] for column in columns] == ["relaxed", "balanced", "cautious"]
    for column in columns:
        in_process("replay", table, *options, "--gate", column["name"], "--out", tmp_path / "states")
        states = parse_states((tmp_path / "states").read_text())
        opened = [state["t"] for state in states if state["gate"] == "open"]
        waits = [min(next((t for t in opened if t >= ready), 999) - ready, 60) for ready in range(10, 80)]
        assert column["open"] == pytest.approx(len(opened) / len(states))
        assert column["waits"]["normal"]["mean_s"] == pytest.approx(np.mean(waits))
        assert 0 < np.mean(waits) < 60


def test_silence_parking_and_a_long_standstill_are_not_driving(gate, tmp_path):
    standing = cruising(400, busy=0, speed=0, accelerator=0, gear=1, parking_brake=0)
    table = write_table(tmp_path / "a.csv", joined(parked(50), standing, cruising(300, gear=1, parking_brake=0)))
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join(lines[:5501] + lines[6501:]))
    [column] = gate(table, "--gate", "balanced")["gates"]
    assert [column[key] for key in ("parked_s", "gaps_s", "driving_s")] == pytest.approx([450, 100, 200], abs=1)
    assert column["longest_hold"]["seconds"] < 60


def test_a_folder_of_all_sorts(gate, in_process, tmp_path, caplog):
    (tmp_path / "P01").mkdir()
    for name, phase in ("main", "main"), ("practice", "practice"), (".unfinished", "main"):
        header = TripHeader(phase=phase, settings={"gate": {"caution": 0.1}})
        with TripWriter(tmp_path / f"P01/{name}.trip", header) as trip:
            trip.write(span_of(WITH_A_HOLD))
            trip.add_labels([Label(35 * SECOND, 50 * SECOND, 1, "task")])
    short = write_table(tmp_path / "short.unpacked", cruising(20))
    (tmp_path / "short.CSV.gz").write_bytes(gzip.compress(short.read_bytes()))
    (tmp_path / "labels.csv").write_text("run,start,end\n1,2,3\n")
    words = tmp_path, tmp_path / "P01/main.trip", "--each", "--priority", "high", "--gate", "0.1", "--gate", "recorded"

    result = gate(*words)
    main, practice, short = names = [
        str(tmp_path / name) for name in ("P01/main.trip", "P01/practice.trip", "short.CSV.gz")
    ]
    assert (result["recordings"], result["left_out"]) == (names, [str(tmp_path / "labels.csv")])
    assert "labels.csv: not a CAN log" in caplog.text
    given, recorded = result["gates"]
    assert given["each"][main] == recorded["each"][main]
    assert given["overlap"] == given["each"][main]["overlap"]
    assert given["overlap"]["normal"]["ratio"] < 0.5
    assert given["each"][practice]["overlap"] == given["each"][short]["waits"] == {"normal": None, "high": None}
    assert given["waits"]["high"]["mean_s"] < given["waits"]["normal"]["mean_s"]

    text = in_process("gate", *words).stdout
    for line in (
        "3 recordings, with 5 min of driving",
        "Not counted: 1 file",
        rf"Open +{100 * given['open']:.1f} % ",
        "Waits of 140 trial messages of high priority",
        r"  ratio +0\.\d\d +0\.\d\d",
        r"  0.1: [\d.]+ s from t = [\d.]+ in \S+main.trip, mostly for",
        r"  \S+short.CSV.gz +20 s +[\d.]+ % +- +- ",
    ):
        assert re.search(f"^{line}", text, re.MULTILINE), text


def test_a_short_or_parked_recording_gives_what_it_can(in_process, tmp_path):
    text = in_process("gate", write_table(tmp_path / "a.csv", cruising(30))).stdout
    assert all(words in text for words in ("Open", "Waits are not measured", "no_evidence", "The longest hold"))
    text = in_process("gate", write_table(tmp_path / "a.csv", parked(30)), "--each").stdout
    assert "0 s of driving.\nNot counted: 30 s parked." in text


def test_bad_input_is_named(in_process, tmp_path):
    def complaint(*words):
        result = in_process("gate", *words, fails=True)
        assert not result.stdout
        return result.stderr

    assert "has no file that ends in .trip" in complaint(tmp_path)
    assert "absent.csv: No such file" in complaint(tmp_path / "absent.csv")
    (tmp_path / "drive.log").write_text("(1.0) can0 0D1#00\n")
    assert "none of the built-in platforms" in complaint(tmp_path / "drive.log")
    assert "none of the files could be read" in complaint(tmp_path)
    assert "did you mean 'subaru'" in complaint(tmp_path, "--vehicle", "subaro")
    assert "did you mean 'relaxed'" in complaint(tmp_path, "--gate", "relax")


def test_it_says_when_a_trips_model_does_not_hold_the_gate(gate, tmp_path, caplog):
    simulated = Path(__file__).parents[1] / "fixtures" / "format1" / "models.dlm"
    with TripWriter(tmp_path / "a.trip", TripHeader()) as trip:
        trip.add_bundle(SIMULATED.checksum, simulated.read_bytes())
        trip.write(span_of(cruising(5)))
    gate(tmp_path, "--gate", "balanced", "--model", simulated)
    assert "does not hold the gate" not in caplog.text
    gate(tmp_path, "--gate", "balanced")
    assert "does not hold the gate" in caplog.text
