"""Where one drive ends and the next begins, on virtual ticks."""

import json

import numpy as np
import pytest

from driveload.api import RefusedError
from driveload.cli import checks
from driveload.cli.findings import Observation
from driveload.cli.status_text import summary
from driveload.core.driver import Assignment
from driveload.core.errors import UserError
from driveload.core.records import SAMPLE, SECOND, Event, Inputs
from driveload.core.settings import Section
from driveload.pdt.settings import PdtSettings
from driveload.service.config import load_config
from driveload.service.replay import looped
from driveload.sources.power import Power
from support.api import until
from support.detection import VirtualClock, fit_chips, virtual_pdt
from support.study_car import ANN, MOVING, PARKED, WAITING, trips_of, virtual_car


def test_messages_and_the_road_last_into_the_next_trip(tmp_path, driveload):
    with virtual_car(tmp_path, driver="Ann", profile="high") as car:
        car.go(5, **PARKED)
        car("set_context", road="urban", lasts=10)
        for duration, deadline in (20, 60), (1, 8), (1, 60):
            car("submit", duration=duration, deadline=deadline)
        car.go(2, **PARKED)
        car("marker", text="last of Ann's")
        car("set_study", driver="Bob")
        assert [second[0] for second in car("history")["seconds"]] == [0]
        assert (car.session.state["road"], car.session.state["profile"]) == ("urban", None)
        car.go(30, **PARKED)
        assert car.session.state["road"] is None
    told = [(news["outcome"], news["waited"]) for news in map(json.loads, car.told)]
    assert told == [("deliver", 0), ("expired", 8), ("deliver", 22)]
    ann, bob = trips_of(tmp_path)
    assert [[event.kind for event in trip.events].count("marker") for trip in (ann, bob)] == [1, 0]
    assert driveload("replay", bob.path).stdout == bob.states


@pytest.mark.parametrize(
    ("paused", "change", "later"),
    [
        (False, {"driver": "Bob"}, [("finished", 0)]),
        (True, {"condition": "radio"}, [("pause", 18.9), ("resume", 18.9), ("finished", 0)]),
        (True, {"driver": "Bob"}, [("pause", 18.9), ("dropped", 18.9)]),
    ],
)
def test_a_pausable_message_goes_on_in_the_next_trip_unless_another_driver_missed_its_start(
    tmp_path, driveload, paused, change, later
):
    with virtual_car(tmp_path, driver="Ann") as car:
        car.go(5, **PARKED)
        number = car("submit", duration=20, pausable=True)["message"]
        car.go(1.1, **PARKED)
        if paused:
            car("submit", priority="critical")
        car.go(1, **PARKED)
        car("set_study", **change)
        car.go(30, **PARKED)
    told = [(news["outcome"], news.get("remaining")) for news in map(json.loads, car.told) if news["message"] == number]
    assert told == [("deliver", None), *later]
    trips = trips_of(tmp_path)
    assert len(trips) == 2
    assert [driveload("replay", trip.path).stdout for trip in trips] == [trip.states for trip in trips]


@pytest.mark.parametrize(("stop", "lasts"), [({}, 10), (PARKED, 10), (WAITING, 60)], ids=["off", "parked", "standing"])
def test_a_long_stop_ends_the_trip_and_offers_the_study(tmp_path, stop, lasts):
    with virtual_car(tmp_path, long_stop_s=10, usual=Assignment(), **ANN) as car:
        car.go(3, **MOVING)
        car.go(lasts - 1, **stop)
        car.go(3, **MOVING)
        assert car.study["driver"] == "Ann"
        car.go(lasts + 100, **stop)
        assert (car.study["driver"], car.study["previous"], car.study["trip"]) == (None, ANN, None)
        until(lambda: car("status")["recording"] is None)
        car.go(3, **MOVING)
        car("set_study", **ANN)
        assert car.study["previous"] is None
    first, unnamed, last = trips = trips_of(tmp_path)
    assert (first.study, unnamed.study, last.study) == (Assignment(**ANN), Assignment(), Assignment(**ANN))
    assert 0 <= first.duration - (5 + 2 * lasts) <= 2  # the last speed counts until it is stale
    assert unnamed.duration == pytest.approx(3, abs=0.11)
    assert all(trip.complete for trip in trips)


@pytest.mark.parametrize(("wait", "driver"), [(100, "Ann"), (130, None)])
def test_a_study_that_is_set_during_a_stop_waits_for_the_car_but_not_for_ever(tmp_path, wait, driver):
    with virtual_car(tmp_path, long_stop_s=10) as car:
        car.go(3, **MOVING)
        car.go(20, **PARKED)
        car("set_study", **ANN)
        car.go(wait, **PARKED)
        car.go(3, **MOVING)
    assert trips_of(tmp_path)[-1].study[0] == driver


def test_the_configurations_driver_comes_back_with_their_norm(tmp_path):
    with virtual_car(tmp_path, long_stop_s=10, driver="Owner") as car:
        car.go(30, **MOVING)
        car("set_driver", driver="Guest")
        car.go(3, **MOVING)
        car.go(20)
        car.go(1, **MOVING)
    trips = trips_of(tmp_path)
    assert [trip.study[0] for trip in trips] == ["Owner", "Guest", "Owner"]
    assert trips[-1].header.driver.saved["distraction"]


@pytest.mark.parametrize(("driver", "usual"), [("Ann", None), ("Bob", None), (None, None), ("Ann", "Cy"), ("Cy", "Cy")])
def test_after_a_long_break_prompts_start_only_once_it_is_said_who_drives(tmp_path_factory, driver, usual):
    folder = tmp_path_factory.mktemp("car")
    task = PdtSettings.from_section(Section.parse(f'board = "unix:{folder}/pdt"', "car.toml"))
    with virtual_car(folder, long_stop_s=10, pdt=task, driver=usual) as car:
        car("set_study", **ANN)
        car("pdt", action="start")
        car.go(2, **MOVING)
        car("pdt", action="pause")
        car.go(20, **PARKED)
        assert "NOT RESUMED after a stop: driver: Ann" in "".join(summary(car("status") | {"state": None}))
        for study in {}, {"condition": "phone"}:
            car("set_study", **study)
            with pytest.raises(RefusedError, match="the driver was 'Ann'"):
                car("pdt", action="start")
        car("set_study", driver=driver)
        assert car("pdt", action="start")["status"] == "running"


def test_detached_messages_tell_nobody_and_are_limited_and_only_what_was_done_has_a_receipt(tmp_path):
    with virtual_car(tmp_path) as car:
        for _ in range(32):
            car("submit", detached=True, deadline=1, receipt="taken")
        with pytest.raises(RefusedError, match="cancel one first"):
            car("submit", detached=True, receipt="refused")
        with pytest.raises(RefusedError, match="'receipt' must be text"):
            car("marker", text="a", receipt=["a"])
        car("submit", deadline=1)
        car.go(2)
        assert (car("status")["held"], set(car("status")["receipts"]), len(car.told)) == ([], {"taken"}, 1)


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("set_study", {"phase": "warm-up"}, '"main" or "practice"'),
        ("set_study", {"driver": "Bob", "condition": "a\nb"}, "one line"),
        ("marker", {"text": "x" * 501}, "1 to 500"),
        ("forget", {"driver": ""}, "one line"),
    ],
)
def test_a_refused_request_changes_nothing(tmp_path, name, fields, words):
    with virtual_car(tmp_path, **ANN) as car, pytest.raises(RefusedError, match=words):
        car(name, **fields)
    assert [trip.study for trip in trips_of(tmp_path)] == [Assignment(**ANN)]


@pytest.mark.parametrize("text", ["quota_mb = 0", "long_stop_s = -5", 'phase = "pratice"', 'condition = "a\\tb"'])
def test_a_mistake_in_a_studys_setting_names_its_key(tmp_path, text):
    (tmp_path / "car.toml").write_text(text)
    with pytest.raises(UserError, match=f"car.toml: '{text.split()[0]}'"):
        load_config(tmp_path / "car.toml")


def test_the_quota_is_the_configurations(tmp_path):
    (tmp_path / "trips").mkdir()
    (tmp_path / "trips" / "video").write_bytes(bytes(1_100_000))
    with virtual_car(tmp_path, quota_mb=1) as car:
        until(lambda: car("status")["storage"]["used_mb"])
        assert (car("status")["recording"]["state"], car("status")["storage"]["quota_mb"]) == ("full", 1)


def test_a_deletion_shows_in_status_and_doctor_after_a_restart(tmp_path):
    with virtual_car(tmp_path):
        pass
    [unnamed] = (tmp_path / "trips").iterdir()
    with virtual_car(tmp_path, quota_mb=0.01):
        until(lambda: not unnamed.exists())
    with virtual_car(tmp_path) as car:
        until(lambda: car("status")["storage"]["used_mb"])
        status = car("status") | {"state": None}
    said = f"deleted to make room: 1 without a driver and NEVER PULLED; the latest was {unnamed.name}"
    [finding] = checks.trips(Observation(status, status, True))
    assert (finding.verdict, said in finding.found, said in "".join(summary(status))) == ("warn", True, True)


def test_a_marker_is_acknowledged_only_while_the_disk_takes_the_trip(tmp_path):
    with virtual_car(tmp_path) as car:
        until(lambda: car("status")["recording"]["trip"] and car("status")["storage"]["used_mb"])
        (tmp_path / "trips").rename(tmp_path / "away")
        (tmp_path / "trips").touch()
        car.go(1)
        until(lambda: car("status")["recording"]["state"] == "failing")
        with pytest.raises(RefusedError, match="not saved, and waits in memory"):
            car("marker", text="while failing")
        (tmp_path / "trips").unlink()
        until(lambda: car("status")["recording"]["state"] == "recording")
        car("marker", text="afterwards")
        car.go(1)
        assert "has been put back whole" in "".join(summary(car("status") | {"state": None}))
    [trip] = trips_of(tmp_path / "trips")
    assert [event.data["text"] for event in trip.events if event.kind == "marker"] == ["while failing", "afterwards"]


def test_undervoltage_is_shown_and_told_once_for_each_spell(tmp_path, monkeypatch):
    monkeypatch.setattr("driveload.sources.power.READ_EVERY_S", 0.001)
    assert Power.of_this_board(tmp_path) is None
    for number, name in enumerate(("cpu_thermal", "rpi_volt")):
        (tmp_path / f"hwmon{number}").mkdir()
        (tmp_path / f"hwmon{number}/name").write_text(f"{name}\n")
    supply = Power.of_this_board(tmp_path)
    for alarm, ever in (0, False), (1, True), (0, True):
        (tmp_path / "hwmon1/in0_lcrit_alarm").write_text(f"{alarm}\n")
        until(lambda: supply.health() == {"undervoltage": bool(alarm), "since_boot": ever})  # noqa: B023
    assert [event.data["state"] for t in range(5) for event in supply.poll(t).events] == ["undervoltage", "ok"]
    supply.close()


def test_another_lap_moves_the_edges_too():
    def lap():
        yield 0, Inputs()
        yield SECOND, Inputs(samples=np.array([(7, 0, 1)], SAMPLE), events=(Event(SECOND, "light", {"at": 7}),))

    steps = looped(lap(), lap, 0)
    t, inputs = [next(steps) for _ in range(4)][-1]
    assert inputs.events[0].data["at"] == inputs.samples["t"][0] == t - SECOND + 7 > SECOND


@pytest.mark.parametrize("motion", ["parked", "standing"])
def test_a_car_that_is_switched_off_gets_no_prompts(motion, monkeypatch, tmp_path):
    fit_chips(monkeypatch, tmp_path, "pinctrl-bcm2711")
    clock = VirtualClock(monkeypatch)
    with virtual_pdt(clock) as pdt:
        pdt.start("iso")
        for tick, motion_now in enumerate([motion] + [None] * 200 + ["moving"] * 60):
            clock.sleep_until(tick * SECOND // 10)
            pdt.observe({"t": tick / 10, "motion": motion_now, "pdt": None})
        assert pdt.progress()["prompts"] == 1
