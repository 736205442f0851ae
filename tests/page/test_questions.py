"""The Participant view, against a real `run`."""

import pytest
from playwright.sync_api import expect

from driveload.core.assisted import answers_in
from support.api import until
from support.browser import MARKUP, button, double_tap, open_details, overflow, tap, view
from support.running_car import car
from support.study_car import trips_of

pytestmark = pytest.mark.slow


def answer(page, *labels):
    for label in labels:
        tap(page, label)
        expect(button(page, label)).to_have_attribute("aria-pressed", "true")


def expect_topic(page, words):
    expect(page.locator("#questions h2")).to_have_text(words)


def test_a_late_correction_stays_with_its_participant_who_sees_nothing_of_the_last(page, tmp_path):
    page.clock.install()
    with car('driver = "P07"\ncondition = "secret"', data=tmp_path) as driven:
        page.goto(f"{driven.url}#study")
        page.get_by_label("The style that the car drives with").select_option("less_defensive")
        double_tap(page, button(page, "Pedestrian"))
        tap(page, "End")
        view(page, "Participant")
        expect_topic(page, "P07 · Event 1")
        answer(page, "Stayed the same", "The same", "4")

        driven.api.set_driver(MARKUP)
        expect_topic(page, f"{MARKUP} · No questions for now")
        for kind in "traffic", "pedestrian", None:
            driven.api.event(kind)
        expect_topic(page, f"{MARKUP} · Event 1")
        answer(page, "Greatly decreased", "More defensively", "7")
        expect(button(page, "Next: Event 2")).to_be_visible()
        page.clock.fast_forward(5000)
        answer(page, "2")
        expect_topic(page, f"{MARKUP} · Event 1")
        assert not {"P07", "secret"} & set(page.locator("body").inner_text().split())
        page.clock.fast_forward(31_000)
        expect_topic(page, f"{MARKUP} · More questions are waiting")
        tap(page, "Next: Event 2")
        expect(page.locator("#questions h2")).to_be_focused()
        button(page, "Skip").last.click()
        expect(button(page, "Skip").last).to_have_attribute("aria-pressed", "true")
        assert page.locator("main img").count() == overflow(page) == 0

        view(page, "Study")
        page.locator(".waiting li", has_text="P07").get_by_role("link", name="Ask").click()
        expect_topic(page, "P07 · Whole drive")
        answer(page, "6")
        assert driven.api.status()["questions"][0]["events"][0]["style"] == "less_defensive"
        driven.api.set_driver("P09")
        expect_topic(page, "P09 · No questions for now")
    assert [answers_in(trip.events) for trip in trips_of(tmp_path)] == [
        {1: {"trust_change": 0, "preference": 0, "trust": 4}, None: {"trust": 6}},
        {1: {"trust_change": -2, "preference": -1, "trust": 2}, 2: {"trust": None}},
        {},
    ]


def test_trust_follows_the_latest_answer_about_the_whole_drive_in_every_window(page):
    watcher = page.context.new_page()
    with car('driver = "P07"') as driven:
        driven.api.event("traffic")
        driven.api.event(None)
        until(lambda: driven.api.status()["questions"][0]["events"])
        open_details(watcher, driven.url)
        page.goto(f"{driven.url}#participant")
        steps = (
            ("Whole drive", "3", "Middling: 3"),
            ("waiting: Event 1", "7", "High: 7"),
            ("Whole drive", "1", "Low: 1"),
        )
        for topic, value, shown in steps:
            tap(page, topic)
            answer(page, value)
            expect(watcher.locator("#trust")).to_contain_text(
                f"{shown} of 7Their own answer.The advice allows for this."
            )
        until(lambda: (state := driven.api.state) and state["advisor"]["levels"]["trust"] == 1)
