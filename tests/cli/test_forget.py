import os
import pty
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from driveload.core.driver import Driver, Norm
from driveload.core.records import Event
from driveload.storage.folder import DataFolder
from driveload.storage.resume import Moment, Resume
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from support.api import runtime
from support.trips import cut_trip, list_trips, live_spans, read_steps, steps


def add_trip(path, name, *later):
    with TripWriter(path, TripHeader(driver=Driver(name))) as writer:
        writer.add_events([Event(0, "driver", Driver(other).to_json()) for other in later])
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def board(tmp_path):
    with DataFolder(tmp_path / "data") as folder:
        for name in "Maria", "Mario":
            folder.save_driver(Driver(name, {"speed": Norm(1, 2)}), "car")
            add_trip(folder.new_trip_path(), name)
    return folder


def test_nothing_of_the_driver_is_left_and_nothing_else_goes(driveload, board):
    others = {path: content for path, content in contents(board.path).items() if b"Maria" not in content}
    [state] = board.path.glob("drivers/maria-*")
    state.with_name(f"{state.name}.unreadable-1").write_text("Maria")
    (board.trips / ".driveload-1.partial").write_text("Maria")
    (board.path / "resume.json.unreadable-1").write_text("Maria")
    shared = add_trip(board.trips / "shared.trip", "Mario", "MARIA")
    shared.with_name("shared.trip-wal").touch()
    with DataFolder(board.path) as folder:
        folder.save_resume(Resume({"driver": "Maria"}, Moment(None, 0, None, None)))
        folder.mark_pulled(shared.name, list_trips(folder)[-1].fingerprint)
    before = contents(board.path)
    result = driveload("forget", " maria", "--data", board.path, "--yes")
    assert contents(board.path) == others
    assert set(result.stdout.splitlines()) == set(map(str, before.keys() - others.keys()))
    assert "copies elsewhere" in result.stderr


def test_nothing_goes_unasked_misspelt_or_under_a_runtime(driveload, board):
    def refusal(*words, data=board.path):
        return driveload("forget", *words, "--data", data, fails=True, stdin=subprocess.DEVNULL).stderr

    before = contents(board.path)
    assert "add --yes" in refusal("Maria")
    assert "did you mean 'Maria'?" in refusal("Mariah", "--yes")
    with DataFolder(board.path):
        assert "another driveload is using" in refusal("Maria", "--yes", data=board.trips)
    assert contents(board.path) == before


@pytest.mark.parametrize(("answer", "left"), [(b"\n", ["Maria", "Mario"]), (b"y\n", ["Mario"])])
def test_a_terminal_is_asked(driveload, board, answer, left):
    with ExitStack() as stack:
        keyboard, terminal = pty.openpty()
        for descriptor in keyboard, terminal:
            stack.callback(os.close, descriptor)
        os.write(keyboard, answer)
        driveload("forget", "Maria", "--data", board.path, stdin=terminal, fails=len(left) == 2)
    assert board.driver_names() == left


def lab(study):
    return runtime("lab", "--data", study, "--http", 0, "--udp", 0)


def test_a_running_lab_forgets_as_a_stopped_one_does(in_process, board, tmp_path):
    def forget(place, name):
        listed = in_process("forget", name, "--data", place / "study", "--yes").stdout
        return listed.replace(str(place), "")

    running, stopped = tmp_path / "running", tmp_path / "stopped"
    for place in running, stopped:
        shutil.copytree(board.path, place / "study")
        (place / "study.html").write_text("<!doctype html>\n<title>Workload report</title><p>Maria")
        (place / "study/ages.csv").write_text("driver,age\nMaria,30\nMario,40\nNoshow,50\n")
    with lab(stopped / "study"):
        pass
    with lab(running / "study"):
        for name in "Maria", "Noshow":
            assert forget(running, name) == forget(stopped, name)
    assert (running / "study/ages.csv").read_text() == "driver,age\nMario,40\n"
    assert not [path for path, content in contents(running).items() if b"Maria" in content]


def test_a_labs_folder_takes_no_log_of_someone_forgotten(in_process, board, tmp_path, caplog):
    (tmp_path / "log.csv").write_text("onset,response_time\n1,0.4\n5,0.5\n9,0.45\n")
    importing = "import", "drt", tmp_path / "log.csv", "--out", board.path, "--driver", "Maria"
    with lab(board.path):
        in_process("forget", "Maria", "--data", board.path, "--yes")
    in_process(*importing, fails=True)
    assert "'Maria' was forgotten" in caplog.text
    in_process("forget", "Maria", "--data", board.path, "--reuse-name")
    in_process(*importing)


def test_a_study_stays_a_study_and_doubtful_trips_are_named(driveload, tmp_path):
    (tmp_path / "day 1").mkdir()
    add_trip(tmp_path / "day 1" / "a.trip", "P01")
    driveload("trip", "set", add_trip(tmp_path / "b.trip", "P01"), "--driver", "P02")
    (tmp_path / "c.trip").write_text("ruined")
    notices = driveload("forget", "P01", "--data", tmp_path, "--yes").stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b.trip", "c.trip", "day 1", "forgotten.ids"]
    assert "b.trip: it bore this name" in notices
    assert "may be theirs" in notices


def test_a_cut_trip_is_given_its_driver_afterwards(driveload, tmp_path, caplog):
    card, spans = tmp_path / "card", live_spans(3)
    card.mkdir()
    cut_trip(tmp_path, spans, card)
    result = driveload("trip", "set", card / "cut.trip", "--driver", "P07", "--condition", "radio", "--phase", "main")
    assert result.stdout == "driver: 'P07' (was none)\ncondition: 'radio' (was none)\nphase: 'main' (unchanged)\n"
    driveload("trip", "set", card / "cut.trip", "--condition", "")
    [path] = card.iterdir()
    with Trip(path) as trip:
        assert (trip.header.driver.name, trip.header.condition) == ("P07", None)
        history = [note["was"] for note in trip.header.notes["amended"]]
    assert history == [{"driver": None, "condition": None}, {"condition": "radio"}]
    assert (read_steps(path), caplog.text) == (steps(*spans), "")


def test_a_trip_that_is_being_recorded_is_not_changed(driveload, tmp_path):
    with TripWriter(tmp_path / "a.trip", TripHeader()) as writer:
        writer.write(*live_spans(1))
        assert "being recorded" in driveload("trip", "set", writer.path, "--driver", "P01", fails=True).stderr
