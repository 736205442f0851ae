"""What a restart keeps of a study, and what it only offers, on virtual ticks."""

from contextlib import contextmanager

import pytest

from driveload.core.driver import Assignment, Driver
from driveload.core.settings import Section
from driveload.pdt.settings import PdtSettings
from driveload.service import resuming
from driveload.sources.sensors.hub import Hub
from driveload.storage.folder import DataFolder
from driveload.storage.resume import Moment
from support.sensors import settings_of
from support.study_car import ANN, MOVING, PARKED, WAITING, virtual_car


@pytest.mark.parametrize(
    ("before", "after", "settings", "driver"),
    [
        (WAITING, WAITING, {}, "Ann"),
        (PARKED, MOVING, {}, None),
        (MOVING, PARKED, {}, None),
        (MOVING, MOVING, {"driver": "Bob"}, "Bob"),
    ],
)
def test_after_a_reboot(tmp_path, monkeypatch, before, after, settings, driver):
    def boot(name, **settings):
        monkeypatch.setattr(resuming, "moment_now", lambda utc, under_way: Moment(name, 20.0, None, under_way))
        return virtual_car(tmp_path, **settings)

    with boot("first") as car:
        car("set_study", **ANN)
        car.go(3, **before)
    with boot("second", **settings) as car:
        car.go(3, **after)
        assert (car.study["driver"], car.study["previous"]) == (driver, None if driver == "Ann" else ANN)
        car.go(3, **MOVING)
    with boot("third", **settings) as car:
        car.go(3, **MOVING)
        assert (car.study["driver"], car.study["previous"]) == (driver, None if driver == "Ann" else ANN)


@pytest.mark.parametrize(("off_for", "driver"), [(5, "Ann"), (600, None)])
def test_the_gps_tells_cranking_from_a_long_stop(tmp_path, monkeypatch, off_for, driver):
    gps = settings_of(f"[gps]\nport = '{tmp_path}/tty'")
    monkeypatch.setattr(resuming, "SYNCHRONISED", tmp_path / "never")
    monkeypatch.setattr(resuming, "moment_now", lambda utc, under_way: Moment(None, 40.0, utc, under_way))
    monkeypatch.setattr(Hub, "utc", lambda hub: gps_time)
    gps_time = 1e9
    with virtual_car(tmp_path, sensors=gps) as car:
        car("set_study", **ANN)
        car.go(3, **PARKED)
    gps_time = None
    with virtual_car(tmp_path, sensors=gps) as car:
        car.go(3, **PARKED)
        assert car.study["driver"] is None
        gps_time = 1e9 + off_for + 40
        car.go(1, **PARKED)
        assert car.study["driver"] == driver


@pytest.mark.parametrize(("before", "driver"), [(PARKED, "Ann"), (MOVING, None)], ids=["briefed", "finished"])
def test_a_restart_does_not_change_who_is_assumed_after_a_long_stop(tmp_path, monkeypatch, before, driver):
    monkeypatch.setattr(resuming, "moment_now", lambda utc, under_way: Moment("the same", 20.0, None, under_way))
    with virtual_car(tmp_path, long_stop_s=10) as car:
        car("set_study", **ANN)
        car.go(2, **before)
        car.go(2, **PARKED)
    with virtual_car(tmp_path, long_stop_s=10) as car:
        assert car.study["driver"] == "Ann"
        car.go(20, **PARKED)
        car.go(1, **MOVING)
        assert car.study["driver"] == driver


@pytest.mark.parametrize(
    ("condition", "in_force", "warning"),
    [("baseline", "radio", "it keeps its condition from before"), ("phone", "phone", "has not been resumed")],
)
def test_a_restart_says_when_the_options_and_the_study_differ(tmp_path, caplog, condition, in_force, warning):
    with virtual_car(tmp_path, driver="Ann", condition="baseline") as car:
        car("set_study", condition="radio")
        car.go(2, **MOVING)
    with virtual_car(tmp_path, driver="Ann", condition=condition) as car:
        assert car.study["condition"] == in_force
    [said] = caplog.messages
    assert warning in said
    assert "Ann" not in said


@pytest.mark.parametrize("options", [{}, {"driver": "ann"}])
def test_a_restart_that_overrules_no_option_gives_no_warning(tmp_path, caplog, options):
    with DataFolder(tmp_path) as folder:
        folder.save_driver(Driver("Ann"), "table")
    with virtual_car(tmp_path, **options) as car:
        car("set_study", driver="Ann", condition="radio", phase="practice")
        car.go(2, **MOVING)
    with virtual_car(tmp_path, **options) as car:
        assert (car.study["condition"], caplog.messages) == ("radio", [])


@contextmanager
def restarted(folder, monkeypatch, last_action, **settings):
    """Ann's study, with a dim light, and then a stop of 66 s."""
    task = PdtSettings.from_section(Section.parse(f'board = "unix:{folder}/pdt"', "car.toml"))
    monkeypatch.setattr(resuming, "moment_now", lambda utc, under_way: Moment("the same", uptime, None, under_way))
    uptime = 100.0
    with virtual_car(folder, pdt=task, **settings) as car:
        car("set_study", **ANN)
        car("pdt", action="start", protocol="iso", brightness=0.4)
        car("pdt", action=last_action)
        car.go(2, **MOVING)
    uptime += 66
    with virtual_car(folder, pdt=task, **settings) as car:
        yield car


@pytest.mark.parametrize(
    ("last_action", "settings", "named", "study", "task"),
    [
        ("start", {}, {"driver": "ann"}, ANN, ("iso", 0.4)),
        ("stop", {}, {"driver": "Ann"}, ANN, ("iso", 0.4)),
        ("start", {"driver": "Ann"}, None, ANN, ("iso", 0.4)),
        ("start", {}, ANN | {"condition": "phone"}, ANN | {"condition": "phone"}, ("iso", 0.4)),
        ("start", {}, {"driver": "Bob"}, Assignment("Bob")._asdict(), ("paper", 1)),
    ],
)
def test_after_a_restart_the_same_driver_goes_on_as_before(
    tmp_path_factory, monkeypatch, last_action, settings, named, study, task
):
    with restarted(tmp_path_factory.mktemp("car"), monkeypatch, last_action, **settings) as car:
        told = {"cause": "restart", **ANN, "prompts": last_action == "start", "resumed": False, "lost_s": 66}
        assert car.study["interruption"] == told
        if named:
            car("set_study", **named)
        started = car("pdt", action="start")
        assert (started["protocol"], started["brightness"]) == task
        assert {field: car.study[field] for field in (*study, "interruption")} == study | {"interruption": None}


def test_prompts_that_a_restart_has_stopped_are_told_though_the_study_is_the_configurations(
    tmp_path_factory, monkeypatch
):
    with restarted(tmp_path_factory.mktemp("car"), monkeypatch, "start", **ANN) as car:
        assert (car.study["previous"], car.study["interruption"]["prompts"]) == (None, True)
        assert car("pdt", action="start", brightness=0.7)["brightness"] == 0.7


def test_a_notice_can_be_dismissed_without_giving_up_the_study_and_goes_with_a_forgotten_driver(tmp_path):
    with virtual_car(tmp_path, long_stop_s=10) as car:
        assert car.study["interruption"] is None
        for request, fields, previous in ("dismiss", {}, ANN), ("forget", {"driver": "Ann"}, None):
            car("set_study", **ANN)
            car.go(3, **MOVING)
            car.go(20)
            assert car.study["interruption"]["cause"] == "long_stop"
            car(request, **fields)
            assert (car.study["interruption"], car.study["previous"]) == (None, previous)


def test_a_resume_file_with_no_study_is_passed_over(tmp_path, caplog):
    with virtual_car(tmp_path, **ANN):
        pass
    saved = tmp_path / "resume.json"
    saved.write_text(saved.read_text().replace('"radio"', "7"))
    with virtual_car(tmp_path) as car:
        assert car.study["previous"] is None
    assert "no study" in caplog.text
