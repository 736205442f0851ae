"""The Study view under a plan, against a real `run`."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import button, tap
from support.running_car import car

pytestmark = pytest.mark.slow


@pytest.fixture
def planned(tmp_path):
    (tmp_path / "plan.toml").write_text('conditions = ["baseline", "phone"]\nminutes = 10')
    return lambda: car(f'plan = "{tmp_path}/plan.toml"', data=tmp_path / "study")


def test_a_participants_space_bar_neither_starts_nor_ends_a_drive(page, planned):
    def press(name, key):
        page.wait_for_timeout(600)  # so that it is no double tap
        button(page, name).press(key)

    with planned() as driven:
        page.goto(f"{driven.url}#study")
        page.evaluate("window.clicks = 0; addEventListener('click', () => clicks++, true)")
        tap(page, "Begin participant")
        expect(button(page, "Start baseline")).not_to_be_focused()
        for name in "Mark", "Pedestrian":  # which need a trip
            expect(button(page, name)).to_be_disabled()
        press("Start baseline", "Space")
        press("Start baseline", "Enter")
        expect(button(page, "End baseline")).to_be_focused()
        for name in "End baseline", "Repeat baseline":
            press(name, "Space")
        assert page.evaluate("clicks") == 2
        tap(page, "End baseline")
        assert driven.api.status()["plan"]["stage"] == "driving"
        tap(page, "Tap again to end baseline")
        expect(button(page, "Start phone")).to_be_visible()


def test_after_a_long_restart_the_notice_says_that_nothing_is_recorded_and_resumes(page, planned, tmp_path):
    with planned() as driven:
        driven.api.request("plan", action="choose", participant="P01")
        driven.api.request("plan")
    saved = json.loads((resume := tmp_path / "study/resume.json").read_text())
    saved["moment"]["uptime"] -= 600
    resume.write_text(json.dumps(saved))
    with planned() as driven:
        page.goto(f"{driven.url}#study")
        expect(page.locator("#interruption")).to_contain_text("Nothing is being recorded.")
        tap(page, "Resume P01 · baseline · main")
        expect(page.locator("#plan")).to_contain_text("P01 is driving")
        expect(page.locator("#interruption")).to_be_hidden()
