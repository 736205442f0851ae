import pickle
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.labels import Label, prompt_label
from driveload.core.records import SECOND, Event
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_tools.library.arguments import open_study
from driveload_tools.study import workers
from driveload_tools.study.labels import labels_of
from driveload_tools.study.playback import playbacks
from driveload_tools.study.rows import traces
from driveload_tools.study.study import Study
from support.driving import cruising, span_of
from support.tables import command

LABELS = [Label(0, 40 * SECOND, 1.0, "task"), prompt_label(45 * SECOND, True), prompt_label(55 * SECOND, False)]


def write_trip(path, driver, events=(), **notes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with TripWriter(path, TripHeader(driver=Driver(driver), notes=notes)) as trip:
        trip.write(span_of(cruising(60, 1)))
        trip.add_labels(LABELS)
        trip.add_events(Event(0, "driver", Driver(name).to_json()) for name in events)
    return path


@pytest.fixture
def folder(tmp_path):
    write_trip(tmp_path / "car1/trips/a-2.trip", "Ann", credit="The lab")
    write_trip(tmp_path / "car1/trips/a-10.trip", " ANN")
    write_trip(tmp_path / "car2/b-1.trip", "Bo")
    return tmp_path


def labels_in(path):
    with Trip(path) as trip:
        return labels_of(trip)


def test_trips_in_subfolders_are_grouped_by_driver_in_the_order_of_their_numbers(folder, caplog):
    write_trip(folder / ".importing-1/c.trip", "Unfinished")
    study = Study.open(folder, jobs=2)
    assert study.names == ("Ann", "Bo")
    assert [[path.stem for path in trips] for trips in study.drivers] == [["a-2", "a-10"], ["b-1"]]
    assert (study.credits, study.only([1]).credits, study.only([1]).names) == (("The lab",), (), ("Bo",))
    assert pickle.loads(pickle.dumps(study)) == Study.open(folder, jobs=1)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "out"), [("train", "run"), ("evaluate", None), ("report", "a.html"), ("measures", "a.csv")]
)
def test_unreadable_trips_are_all_named_with_the_commands_that_exclude_them(folder, in_process, name, out):
    (folder / "no trip.trip").write_text("rubbish")
    (folder / "car2/cut.trip").write_bytes((folder / "car2/b-1.trip").read_bytes()[:1500])
    with closing(sqlite3.connect(folder / "car1/trips/a-2.trip")) as database, database:
        database.execute("UPDATE chunks SET inputs = x'00'")
    said = in_process(name, folder, *(["--out", folder / out] if out else []), fails=True).stderr
    assert "a-2.trip: the trip is damaged (none of its inputs can be read)" in said
    for line in said.partition("To go on without these trips, run:\n")[2].splitlines():
        in_process(*shlex.split(line)[1:])
    study = Study.open(folder)
    assert [[path.stem for path in trips] for trips in study.drivers] == [["a-10"], ["b-1"]]
    assert {each.trip for each in study.exclusions} == {"no trip", "car2/cut", "car1/trips/a-2"}


@pytest.mark.parametrize(("seconds_a_worker", "cores", "jobs"), [(1800, 9, 1), (80, 9, 2), (1, 3, 3), (1, 9, 4)])
def test_a_study_gets_the_workers_that_its_length_is_worth(folder, monkeypatch, seconds_a_worker, cores, jobs):
    monkeypatch.setattr(workers, "DRIVING_SECONDS_A_WORKER", seconds_a_worker)
    monkeypatch.setattr(workers, "MOST_WORKERS", 4)
    monkeypatch.setattr(workers, "cpu_count", lambda: cores)
    assert open_study(folder, None, None, None).jobs == jobs


def test_what_could_put_one_person_on_both_sides_is_not_held_out(folder, caplog):
    nameless = write_trip(folder / "c.trip", None)
    write_trip(folder / "d.trip", None, events=["bo"])
    write_trip(folder / "e.trip", "Cy", events=["Ann"])
    shutil.copy(folder / "car2/b-1.trip", folder)
    study = Study.open(folder)
    assert study.names == ("Bo", nameless.name, "Ann", "Cy")
    assert study.for_holding_out().names == ("Bo", "Ann")
    assert [path.stem for path in study.drivers[0]] == ["b-1", "d"]
    for notice in "2 of 6 trips name no driver, or two", "e.trip: its driver changes":
        assert notice in caplog.text


def test_what_a_board_records_before_a_participant_is_named_is_no_driver(folder, caplog):
    caplog.set_level("INFO")
    for name, events in {"before": [], "asked": [Event(0, "answer", {"question": "trust", "value": 3})]}.items():
        with TripWriter(folder / f"{name}.trip", TripHeader()) as trip:
            trip.write(span_of(cruising(5, 1)))
            trip.add_events(events)
    assert Study.open(folder).names == ("asked.trip", "Ann", "Bo")
    assert "left out 1 of 5 trips" in caplog.text


def known_after(trips):
    for playback in playbacks(trips, [Feature("speed", "spread", 4, relative=True)]):
        playback.measure()
    return playback.engine.driver


def test_an_excluded_span_cuts_a_task_and_drops_a_prompt_but_keeps_the_norm(folder):
    assert command("exclude", folder, "b-1", "--from", 10, "--to", 20, "--reason", 'the "sun"\\') == 0
    assert command("exclude", folder, folder / "car2/b-1.trip", "--from", 56, "--reason", "dropped the button") == 0
    [trace] = traces([folder / "car2/b-1.trip"], [])
    assert trace.labels == [LABELS[0]._replace(end=10 * SECOND), LABELS[0]._replace(start=20 * SECOND), LABELS[1]]
    assert known_after([folder / "car2/b-1.trip"]).norms
    study = Study.open(folder / "car2")
    assert study.exclusions[0].to_json() == {"trip": "car2/b-1", "from": 10, "to": 20, "reason": 'the "sun"\\'}
    assert labels_in(folder / "car1/trips/a-2.trip") == LABELS


def test_an_excluded_trip_gives_neither_labels_nor_norm(folder, monkeypatch):
    monkeypatch.chdir(folder / "car1")
    trips = Study.open(Path()).drivers[0]
    alone, after_both = known_after(trips[1:]), known_after(trips)
    assert command("exclude", "..", "a-2", "--reason", "felt sick") == 0
    assert next(traces(trips, [])).labels == []
    assert known_after(trips) == alone != after_both
    assert Study.open(Path()).drivers == (trips[1:],)


def test_the_file_keeps_what_a_person_typed_and_gains_no_repeats(folder):
    typed = "# agreed on Monday\n[[exclude]]\ntrip = 'car2\\b-1.trip'\nreason = 'pilot'\n"
    (folder / "exclusions.toml").write_text(typed)
    for _ in range(2):
        assert command("exclude", folder, "a-10", "--to", 5, "--reason", "late") == 0
    assert (folder / "exclusions.toml").read_text().startswith(f'{typed}drive = "')
    assert [each.reason for each in Study.open(folder).exclusions] == ["late", "pilot"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("trip = 'car2/b-l'\nreason = 'x'", "nearest name is 'car2/b-1'"),
        ("trip = 'b-1'\nreason = 'x'", "nearest name is 'car2/b-1'"),
        ("trip = '/b-1'\nreason = 'x'", "no trip"),
        ("trip = 'car2/b-1'", "'reason' is missing"),
        ("trip = 'car2/b-1'\nreason = 'x'\nform = 3", "did you mean 'from'"),
        ("trip = 'car2/b-1'\nreason = 'x'\nfrom = 9\nto = 3", "'to' is the later"),
        ("trip = 'car2/b-1'\nreason = 'x'\nfrom = 1400", "ends at"),
    ],
)
def test_an_entry_that_would_exclude_nothing_is_an_error(entry, cause, folder):
    (folder / "exclusions.toml").write_text(f"[[exclude]]\n{entry}")
    with pytest.raises(UserError, match=cause):
        Study.open(folder)


@pytest.mark.parametrize(
    ("trip", "reason", "cause"), [("b-2", "x", "no trip"), ("b-1", " ", "reason"), ("a-2", "x", "say which")]
)
def test_the_command_writes_nothing_after_a_mistake(trip, reason, cause, folder, capsys):
    write_trip(folder / "car2/a-2.trip", "Bo")
    assert command("exclude", folder, trip, "--reason", reason) == 1
    assert cause in capsys.readouterr().err
    assert not (folder / "exclusions.toml").exists()


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        (
            "[[exclude]]\ntrip = 'car1/trips/a-2'\nreason = 'x'\n\n"
            "# Bo was ill\n[[exclude]]\ntrip = 'car2/b-1'\nreason = 'y'",
            "[[exclude]]\ntrip = 'car1/trips/a-2'\nreason = 'x'\n\n",
        ),
        (
            "exclude = [{trip = 'car2/b-1', reason = 'y'}, {trip = 'car1/trips/a-2', reason = 'x'}]",
            '[[exclude]]\ntrip = "car1/trips/a-2"\nreason = "x"\n',
        ),
    ],
)
def test_a_forgotten_drivers_entries_go_with_their_comments(folder, typed, left):
    (folder / "exclusions.toml").write_text(typed)
    assert command("forget", "Bo", "--data", folder, "--yes") == 0
    assert (folder / "exclusions.toml").read_text() == left


def test_one_trip_is_a_study_even_if_it_is_excluded(folder):
    assert command("exclude", folder, "a-2", "--reason", "pilot") == 0
    study = Study.of_trip(folder / "car1/trips/a-2.trip")
    assert (study.names, study.credits, study.exclusions[0].reason) == (("Ann",), ("The lab",), "pilot")
