"""After any signal an output is whole or absent, and nothing is left behind."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from driveload.bundle.loading import SHIPPED
from driveload_tools.simulator.study import simulate_study
from support.api import until

DRIVELOAD = [sys.executable, "-m", "driveload"]
TRIP = SHIPPED / "demo.trip"
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"), pytest.mark.timeout(120)]


def processes_of(process):
    """The living members of its session."""
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = file.read_text().rpartition(")")[2].split()[:4]
            found += [file] * (int(session) == process.pid and state != "Z")
    return found


@contextmanager
def started(*words, closed=None, ignored=None):
    def as_in_a_terminal():
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)
        if closed is not None:
            os.close(closed)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    command = [*DRIVELOAD, *map(str, words)]
    with subprocess.Popen(command, text=True, start_new_session=True, preexec_fn=as_in_a_terminal, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def end(process, number, whole_group=False):
    (os.killpg if whole_group else os.kill)(process.pid, number)
    status = process.wait(60)
    until(lambda: not processes_of(process))
    return status, process.stderr.read()


def is_writing(folder):
    return any(path.stat().st_size for path in folder.glob(".*.partial"))


@pytest.mark.parametrize("number", [*SIGNALS, signal.SIGKILL], ids=lambda number: number.name)
def test_the_earlier_output_stays_whole(in_process, tmp_path, number):
    out = tmp_path / "states.jsonl"
    in_process("replay", TRIP, "--out", out)
    whole = out.read_bytes()
    with started("replay", TRIP, "--speed", 1, "--out", out) as process:
        until(lambda: is_writing(tmp_path))
        assert end(process, number) == (-9 if number == signal.SIGKILL else 128 + number, "")
    assert out.read_bytes() == whole
    if number == signal.SIGKILL:
        in_process("replay", TRIP, "--out", out)
    assert list(tmp_path.iterdir()) == [out]


def test_ctrl_c_in_convert_leaves_the_old_table_and_no_new_one(in_process, tmp_path, monkeypatch):
    def cut_short(out, *_):
        out.write(b'"t",')
        signal.raise_signal(signal.SIGTERM)

    in_process("convert", TRIP, "--rate", 1, "--out", old := tmp_path / "old.csv")
    whole = old.read_bytes()
    monkeypatch.setattr("driveload_tools.cli.convert.write_table", cut_short)
    for out in old, tmp_path / "new.csv":
        assert in_process("convert", TRIP, "--out", out, fails=True).returncode == 143
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {old: whole}


def test_what_came_through_a_pipe_is_kept_and_costs_no_earlier_capture(tmp_path):
    for speed in 10, 90:
        with started("decode", "-", "--out", tmp_path / "live.csv") as process:
            process.stdin.write("t,speed\n" + "".join(f"{t / 10},{speed + t % 2}\n" for t in range(50_000)))
            process.stdin.flush()
            until(lambda: is_writing(tmp_path) if speed == 90 else any(f.stat().st_size for f in tmp_path.iterdir()))  # noqa: B023
            assert end(process, signal.SIGINT)[0] == 130
    for name, speed in ("live.csv", 10), ("live-2.csv", 90):
        text = (tmp_path / name).read_text()
        assert (text.split()[1], text[-1]) == (f"0,speed,{speed}", "\n")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_a_study_gets_no_half_of_a_simulation(tmp_path, number):
    study = tmp_path / "study"
    with started("simulate", "--out", study, "--drivers", 99, "--minutes", 2, "--jobs", 2) as process:
        until(lambda: any(study.glob(".adding-*/*.trip")))
        status, said = end(process, number, whole_group=number == signal.SIGHUP)
    if number == signal.SIGKILL:
        assert simulate_study(study, drivers=1, minutes=2) == list(study.iterdir())
    else:
        assert (status, said, study.exists()) == (129, "", False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("study"), drivers=4, minutes=4)[0].parent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "number"), [("evaluate --folds 2 --predictions", signal.SIGTERM), ("report --out", signal.SIGINT)]
)
def test_workers_end_quietly_with_their_command(study, tmp_path, command, number):
    with started(*command.split(), tmp_path / "out.html", study, "--jobs", 2) as process:
        until(lambda: len(processes_of(process)) >= 5)  # with joblib's two resource trackers
        assert end(process, number, whole_group=number == signal.SIGINT) == (128 + number, "")
    assert not list(tmp_path.iterdir())


def test_nohup_is_obeyed(tmp_path):
    with started("replay", TRIP, "--speed", 200, "--out", tmp_path / "states", ignored=signal.SIGHUP) as process:
        until(lambda: is_writing(tmp_path))
        assert end(process, signal.SIGHUP)[0] == 0


def test_run_records_with_its_output_closed_and_ends_cleanly_at_a_hangup(tmp_path, api_socket):
    (config := tmp_path / "car.toml").write_text('vehicle = "none"\ndata = "data"\n')
    with started("run", "--config", config, closed=1) as process:
        until(lambda: any(tmp_path.glob("data/trips/*.trip")) or process.poll() is not None)
        status, said = end(process, signal.SIGHUP)
    assert (status, "Traceback" in said) == (0, False), said


@pytest.mark.parametrize(("command", "closed"), [("replay", 1), ("decode", 1), ("gate", 1), ("replay", 2)])
def test_a_closed_stream_is_no_error(command, closed):
    with started(command, TRIP, closed=closed) as process:
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 0
