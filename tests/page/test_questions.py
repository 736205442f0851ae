"""The questions, against a real `run` that a simulator marks events for."""

import pytest
from playwright.sync_api import expect

from driveload.api import Client
from driveload.core.assisted import answers_in
from support.browser import LAPTOP, MARKUP, overflow
from support.running_car import car
from support.study_car import trips_of


def option(page, name, position=0):
    return page.locator("#questions").get_by_role("button", name=name, exact=name.isdigit()).nth(position)


@pytest.mark.slow
def test_two_pages_answer_mend_and_skip_while_events_and_drivers_move_on(page, tmp_path):
    other = page.context.new_page()
    other.set_viewport_size(LAPTOP)
    about = page.locator("#questions .about")
    with car('driver = "P01"', data=tmp_path) as driven, Client() as simulator:
        for each in page, other:
            each.goto(driven.url)
        expect(page.locator("#study .now")).to_contain_text("P01")
        expect(page.locator("#questions")).to_be_hidden()
        expect(page.locator("#assistance")).to_be_hidden()
        simulator.set_style("less_defensive")
        simulator.event("pedestrian")
        expect(page.locator("#assistance")).to_contain_text("less defensive style")
        simulator.event("traffic")
        option(page, "Greatly decreased").click()
        simulator.event(None)
        expect(page.locator("#questions h2")).to_contain_text("2 waiting")
        expect(about).to_contain_text("P01 · Event 1")
        option(other, "Slightly decreased").click()
        expect(option(page, "Slightly decreased")).to_have_attribute("aria-pressed", "true")
        option(page, "More defensively").click()
        option(page, "Skip", 2).click()
        for each in page, other:
            expect(each.locator("#questions .about")).to_contain_text("P01 · Event 2")

        simulator.set_driver(MARKUP)
        expect(about).to_contain_text("About a drive that has ended")
        option(page, "7").click()
        expect(option(other, "7")).to_have_attribute("aria-pressed", "true")
        option(page, "Whole drive").click()
        option(page, "1").click()
        expect(option(page, "1")).to_have_attribute("aria-pressed", "true")
        simulator.event("traffic")
        event = simulator.event(None)
        expect(about).to_contain_text(f"{MARKUP} · Event 1")
        simulator.answer("preference", 1, **event)
        expect(option(page, "More aggressively")).to_have_attribute("aria-pressed", "true")
        assert page.locator("main img").count() == overflow(page) == 0
    assert [answers_in(trip.events) for trip in trips_of(tmp_path)] == [
        {1: {"trust_change": -1, "preference": -1, "trust": None}, 2: {"trust": 7}, None: {"trust": 1}},
        {1: {"preference": 1}},
    ]
