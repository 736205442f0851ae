"""The Study view, against a real `run`."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.api import until
from support.browser import MARKUP, button, double_tap, enter, overflow, tap
from support.running_car import SUBARU, car
from support.study_car import trips_of

pytestmark = pytest.mark.slow


def expect_study(page, words):
    expect(page.locator("#setup .now bdi")).to_have_text(words)


def field(page, label):
    return page.get_by_label(label, exact=True)


def task_of(driven):
    task = driven.api.status()["pdt"]
    return task["status"], task["protocol"], task["brightness"]


def let_time_pass(data, seconds):
    """As if the runtime had been killed that much earlier."""
    saved = json.loads((data / "resume.json").read_text())
    saved["moment"]["uptime"] -= seconds
    (data / "resume.json").write_text(json.dumps(saved))


def test_a_study_is_set_in_one_step_and_the_next_participant_inherits_nothing(page, tmp_path):
    problem = page.locator("#problem")
    with car(data=tmp_path) as driven:
        page.goto(f"{driven.url}#study")
        expect_study(page, "Nobody · main")
        expect(page.locator("#task")).to_contain_text("No light is set up")
        field(page, "Participant").press_sequentially("Zoë 7", delay=150)
        field(page, "Condition").fill(MARKUP)
        tap(page, "Main")
        tap(page, "Practice")
        double_tap(page, button(page, "Begin trip"))
        expect_study(page, f"Zoë 7 · {MARKUP} · practice")

        enter(page, "Participant", "   ")
        expect(problem).to_contain_text("A name cannot be only spaces")
        field(page, "Participant").fill("P08")
        expect(problem).to_be_hidden()
        expect(field(page, "Condition")).to_be_empty()
        tap(page, "Begin trip")
        expect_study(page, "P08 · main")

        tap(page, "P08")  # which changes nothing, and so must not undo what another window sets
        driven.api.set_study(driver="P09", condition="phone")
        expect(field(page, "Participant")).to_have_value("P09")
        expect(button(page, "Begin trip")).to_be_disabled()

        double_tap(page, button(page, "Mark"))
        expect(page.locator(".markers bdi")).to_have_text(["Mark"])
        field(page, "Marker").fill(note := MARKUP.ljust(500, "W"))
        double_tap(page, button(page, "Mark"))
        expect(page.locator(".markers bdi")).to_have_text([note, "Mark"])
        assert page.locator("main img").count() == overflow(page) == 0
    trips = trips_of(tmp_path)
    studies = [(None, None, "main"), ("Zoë 7", MARKUP, "practice"), ("P08", None, "main"), ("P09", "phone", "main")]
    assert [trip.study for trip in trips] == studies
    assert [event.data["text"] for event in trips[-1].events if event.kind == "marker"] == ["Mark", note]


def test_a_replay_takes_a_driver_and_no_condition(page, serve):
    page.goto(serve("parked").url + "#study")
    expect(field(page, "Condition")).to_be_disabled()
    enter(page, "Participant", "Ann")
    expect_study(page, "Ann · main")
    tap(page, "Nobody")
    tap(page, "Set driver")
    expect_study(page, "Nobody · main")


def test_after_a_kill_it_says_what_was_lost_and_the_participant_goes_on_as_before(page, tmp_path):
    notice, problem = page.locator("#interruption"), page.locator("#problem")
    with car(pdt="", data=tmp_path) as first:
        first.ignite()
        first.api.set_study(driver="P07", condition="radio")
        first.api.pdt("start", "iso", 0.4)
        first.api.event("traffic")
        first.api.answer("trust", 3, **first.api.event(None))
        page.goto(f"{first.url}#participant")
        expect(button(page, "3")).to_have_attribute("aria-pressed", "true")
        marked = first.api.marker("by now the trip has the answer")
        until(lambda: (state := first.api.state) and state["t"] > marked + 2)
        first.kill()
    let_time_pass(tmp_path, 66)
    with car(pdt="", data=tmp_path, port=first.served.port) as second:
        second.ignite()
        second.plug_in()
        page.goto("about:blank")
        page.goto(f"{second.url}#participant")
        expect(page.locator("#questions h2")).to_have_text("P07 · Event 1")
        expect(button(page, "3")).to_have_attribute("aria-pressed", "true")
        tap(page, "The same")
        expect(button(page, "The same")).to_have_attribute("aria-pressed", "true")

        page.goto(second.url)
        told = r"restarted.*up to \d+ (s|min).*No prompts are coming.*recorded as Nobody.*Resume P07 · radio · main"
        expect(notice).to_have_text(re.compile(told))
        expect(notice).to_be_in_viewport(ratio=1)
        page.goto(f"{second.url}#study")
        tap(page, "Start")
        expect(problem).to_contain_text("The driver was 'P07'")
        expect(problem).not_to_contain_text("driveload study")
        tap(page, "P07")
        tap(page, "Start")
        expect_study(page, "P07 · radio · main")
        expect(page.locator("#task .badge")).to_have_text("Running")
        expect(page.locator(".notice:visible")).to_have_count(0)
        assert task_of(second) == ("running", "iso", 0.4)
    asked = trips_of(tmp_path)[1]
    assert [event.data["value"] for event in asked.events if event.kind == "answer"] == [3, 0]


def test_prompts_wait_for_the_engine_and_a_long_stop_is_told_until_the_study_is_resumed(page):
    doing, notice, other = page.locator("#task .badge"), page.locator("#interruption"), page.context.new_page()
    with car("long_stop_s = 5", pdt="") as driven:
        driven.plug_in()
        page.goto(f"{driven.url}#study")
        field(page, "Participant").fill("P07")
        field(page, "Condition").fill("radio")
        double_tap(page, button(page, "Start"))
        expect(doing).to_have_text("Waiting: car is off")
        driven.ignite()
        expect(doing).to_have_text("Running")
        driven.frames = {}
        expect(notice).to_contain_text("The car has had a long stop, and the study has stopped")
        tap(page, "Start")
        expect(page.locator("#problem")).to_be_visible()
        driven.frames = SUBARU
        other.goto(driven.url)
        tap(other, "Resume P07 · radio · main")
        expect(doing).to_have_text("Running")
        expect(page.locator(".notice:visible")).to_have_count(0)


@pytest.mark.slow
def test_a_short_restart_is_told_too(page, tmp_path):
    notice, port = page.locator("#interruption"), 0
    for told in None, "waiting messages were lost.OK", "The study goes on as P07 · radio · main.":
        with car(data=tmp_path, port=port) as driven:
            if told:
                expect(notice).to_contain_text(told)
                tap(page, "OK")
                driven.api.set_study(driver="P07", condition="radio")
                expect_study(page, "P07 · radio · main")
            else:
                page.goto(f"{driven.url}#study")
                expect_study(page, "Nobody · main")
            expect(notice).to_be_hidden()
            port = driven.served.port
        expect(page.locator("#alarm")).to_contain_text("driveload has been stopped")
        expect(page.locator("#workload .now")).to_contain_text("no live data")
        expect(page.locator("#setup")).to_have_css("filter", "grayscale(1)")  # or "Recording" would stay green


def test_a_marker_that_waits_for_a_failing_disk_is_not_called_lost(page, tmp_path):
    with car(f'[gps]\nport = "{tmp_path}/gps"', data=tmp_path) as driven:
        page.goto(f"{driven.url}#study")
        until(lambda: driven.api.status()["study"]["trip"] and driven.api.status()["storage"]["used_mb"])
        (tmp_path / "trips").rename(tmp_path / "away")
        (tmp_path / "trips").touch()
        expect(page.locator("#disk-alarm")).to_contain_text("wait in memory")
        enter(page, "Marker", "while failing")
        expect(field(page, "Marker")).to_be_empty()
        (tmp_path / "trips").unlink()
        expect(page.locator(".notice:visible")).to_have_count(0)
        page.goto(driven.url)
        page.get_by_text("Signals, forecast and more").click()
        expect(page.locator("#system li", has_text="GPS")).to_contain_text("Down")
        expect(page.locator("#system li", has_text="Storage")).to_contain_text("B free")
    [trip] = trips_of(tmp_path / "trips")
    assert [event.data["text"] for event in trip.events if event.kind == "marker"] == ["while failing"]


def test_the_task_is_run_and_watched_from_the_page(page):
    alarm, doing = page.locator("#task-alarm"), page.locator("#task .badge")
    with car('driver = "P01"', pdt="seed = 1\nscoring = { alert_after = 1, latest_ms = 900 }") as driven:
        driven.ignite()
        page.goto(f"{driven.url}#study")
        expect(alarm).to_contain_text("The button is unplugged")
        driven.plug_in()
        expect(alarm).to_be_hidden()
        until(lambda: driven.press() or page.locator(".lamp.on >> text=Press").count())
        page.get_by_label("Brightness").fill("40")
        until(lambda: driven.api.status()["pdt"]["brightness"] == 0.4)
        page.get_by_label("What the driver is told").select_option("iso")
        tap(page, "Start")
        page.wait_for_selector(".lamp.on >> text=Light")
        expect(alarm).to_contain_text("A long run of misses")
        expect(alarm).to_be_in_viewport()
        expect(page.locator(".prompts")).to_contain_text("counts as high workloadMiss")
        driven.answers = True
        # A busy machine voids some prompts, so their number is not known beforehand.
        expect(page.locator(".prompts li").first).to_have_text(re.compile(r"counts as low workloadHit, \d+ ms"))
        expect(alarm).to_be_hidden()
        tap(page, "Pause")
        expect(doing).to_have_text("Paused")
        paused = until(lambda: (state := driven.api.state) and state["pdt"]["status"] == "paused" and state)
        hits, misses = (paused["pdt"]["counts"][name] for name in ("hits", "misses"))
        expect(page.locator("#prompts .figures")).to_contain_text(f"hits, {hits} of {hits + misses}")
        figures = [re.compile(form) for form in (r"^[1-9]\d %", r"^\d+ ms", r"^\D$")]  # iso gives no low ratio
        expect(page.locator("#prompts .figures strong")).to_have_text(figures)
        tap(page, "Stop")
        expect(doing).to_have_text("Stopped")
        before = len(driven.lights)
        tap(page, "Flash")
        until(lambda: driven.lights[before:] == [0.4] * 3)


def test_what_is_marked_before_a_chosen_trip_has_begun_says_whose_it_is(page):
    problem = page.locator("#problem")
    with car('driver = "P07"\ncondition = "radio"') as driven:
        page.goto(f"{driven.url}#study")
        expect_study(page, "P07 · radio · main")
        for name, typed, action in ("Condition", "phone", "Mark"), ("Participant", "P08", "Traffic"):
            field(page, name).fill(typed)
            expect(problem).to_be_hidden()
            tap(page, action)
            expect(problem).to_contain_text("saved under P07 · radio · main")
        tap(page, "Begin trip")
        expect_study(page, "P08 · phone · main")
        tap(page, "Mark")
        expect(page.locator(".markers bdi")).to_have_text(["Mark"])
        expect(problem).to_be_hidden()
