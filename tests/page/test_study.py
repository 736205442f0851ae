"""The study card, against a real `run`."""

import json
import re

from playwright.sync_api import expect

from support.api import until
from support.browser import LAPTOP, MARKUP, enter, overflow
from support.running_car import car


def tap(page, name):
    page.locator("#study").get_by_role("button", name=name, exact=True).click()


def test_a_replay_has_no_study_card(page, serve):
    page.goto(serve("parked").url)
    expect(page.locator("#source")).to_contain_text("Replay")
    expect(page.locator("#study")).to_be_hidden()


def test_condition_phase_markers_and_resuming(page, tmp_path):
    now = page.locator("#study .now bdi")
    with car(f'driver = "P01"\n[gps]\nport = "{tmp_path}/gps"', data=tmp_path) as first:
        page.goto(first.url)
        expect(now).to_have_text("P01 · main")
        expect(page.get_by_role("button", name="Start")).to_be_hidden()
        expect(page.locator("#system li", has_text="GPS")).to_contain_text("Down")
        expect(page.locator("#system li", has_text="Storage")).to_contain_text("B free")
        enter(page, "Condition", MARKUP)
        tap(page, "Practice")
        expect(now).to_have_text(f"P01 · {MARKUP} · practice")
        tap(page, "Mark")
        enter(page, "Marker", MARKUP + "W" * 100)
        expect(page.locator(".markers bdi")).to_have_text([MARKUP + "W" * 100, "Mark"])
        assert page.locator("main img").count() == overflow(page) == 0
    with car('driver = "P02"', data=tmp_path) as second:
        page.goto(second.url)
        tap(page, f"Resume P01 · {MARKUP} · practice")
        expect(now).to_have_text(f"P01 · {MARKUP} · practice")
        expect(page.locator(".resume")).to_be_hidden()
        tap(page, "Clear the condition")
        expect(now).to_have_text("P01 · practice")


def test_the_task_is_run_and_watched_from_the_page(page):
    alarm, doing = page.locator("#task-alarm"), page.locator(".doing")
    with car('driver = "P01"', pdt="seed = 1\nscoring = { alert_after = 1, latest_ms = 900 }") as driven:
        driven.ignite()
        page.goto(driven.url)
        expect(alarm).to_contain_text("The button is unplugged")
        driven.plug_in()
        expect(alarm).to_be_hidden()
        until(lambda: driven.press() or page.locator(".lamp.on >> text=Press").count())
        page.get_by_label("Brightness").fill("40")
        until(lambda: driven.api.status()["pdt"]["brightness"] == 0.4)
        page.get_by_label("Protocol").select_option("iso")
        tap(page, "Start")
        page.wait_for_selector(".lamp.on >> text=Light")
        expect(alarm).to_contain_text("A long run of misses")
        expect(alarm).to_be_in_viewport()
        expect(page.locator(".prompts")).to_contain_text("labelled highMiss")
        driven.answers = True
        # A busy machine voids some prompts, so their number is not known beforehand.
        expect(page.locator(".prompts li").first).to_have_text(re.compile(r"labelled lowHit, \d+ ms"))
        expect(alarm).to_be_hidden()
        tap(page, "Pause")
        expect(doing).to_have_text("Paused")
        paused = until(lambda: (state := driven.api.state) and state["pdt"]["status"] == "paused" and state)
        hits, misses = (paused["pdt"]["counts"][name] for name in ("hits", "misses"))
        expect(page.locator("#study .figures")).to_contain_text(f"hits, {hits} of {hits + misses}")
        figures = [re.compile(form) for form in (r"^[1-9]\d %", r"^\d+ ms", r"^\D$")]  # iso gives no low ratio
        expect(page.locator("#study .figures strong")).to_have_text(figures)
        tap(page, "Stop")
        expect(doing).to_have_text("Stopped")
        before = len(driven.lights)
        tap(page, "Sync flash")
        until(lambda: driven.lights[before:] == [0.4] * 3)
        assert overflow(page) == 0
        page.set_viewport_size(LAPTOP)
        assert overflow(page) == 0


def test_undervoltage_is_shown(page, serve):
    def sag(route):
        if route.request.post_data_json["request"] != "status":
            return route.continue_()
        return route.fulfill(body=json.dumps(route.fetch().json() | {"power": {"undervoltage": True}}) + "\n")

    page.route("**/api", sag)
    page.goto(serve("parked").url)
    expect(page.locator("#system li", has_text="Power")).to_contain_text("Undervoltage")
    page.unroute_all(behavior="ignoreErrors")  # or one that is under way would fail as the runtime ends
