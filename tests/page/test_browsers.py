"""Tabs that are really hidden and frozen, and a second browser."""

import json

import pytest

from driveload.api import Client
from driveload.core.assisted import answers_in
from support.api import until
from support.bare_browsers import bare_chromium, bare_firefox
from support.browser import SMALL_PHONE
from support.running_car import car
from support.study_car import trips_of

pytestmark = pytest.mark.slow

# What the page shows at the moment of each event, after its own listeners have run.
WITNESS = """window.seen = [];
    for (const name of ["visibilitychange", "resume"]) document.addEventListener(name, () =>
        seen.push([name + (document.hidden ? " while hidden" : ""), document.querySelector("#gate h2").textContent]));
    window.faults = [];
    addEventListener("error", ({ message }) => faults.push(message));
    addEventListener("unhandledrejection", ({ reason }) => faults.push(String(reason)));"""


def seen_by(tab, name):
    return json.loads(tab.evaluate(f"JSON.stringify({name})"))


def test_a_hidden_and_frozen_tab_keeps_its_message_and_never_wakes_to_an_old_good_time(serve, tmp_path):
    runtime = serve("parked", "--from", 10)
    with Client(runtime.url) as other, bare_chromium(tmp_path, runtime.url) as tab:
        tab.wait_for("#gate", "Good time to speak")
        assert other.submit("a long story, behind which others wait", duration=600, on_pause=bool).wait(30)
        tab.evaluate(f"{WITNESS}; document.querySelector('#messages input').value = 'Fuel is low'")
        tab.evaluate("document.querySelector('#messages form').requestSubmit()")
        tab.wait_for(".messages", "Held")
        before = other.status()["clients"]
        tab.call("Target.createTarget", url="about:blank")
        until(lambda: tab.evaluate("document.hidden"))
        tab.call("Page.setWebLifecycleState", state="frozen")
        until(lambda: other.status()["clients"] < before)
        left_at = other.status()["held"][0]["waited"]
        until(lambda: other.status()["held"][0]["waited"] > left_at + 2)
        tab.call("Page.setWebLifecycleState", state="active")
        tab.call("Page.bringToFront")
        tab.wait_for("#gate", "Good time to speak")
        events = "visibilitychange while hidden", "resume while hidden", "visibilitychange"
        assert seen_by(tab, "seen") == [[event, "Not a good time to speak"] for event in events]
        assert "Fuel is low\nHeld" in tab.text(".messages")
        assert (tab.text("#notices"), seen_by(tab, "faults")) == ("", [])


@pytest.mark.slow
def test_all_three_views_work_in_firefox(tmp_path, tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    with car(data=tmp_path) as driven, bare_firefox(profile, driven.url, SMALL_PHONE) as tab:
        tab.wait_for("#gate", "Workload is unknown")
        tab.evaluate(WITNESS)
        tab.type("#messages input", "Fuel is low")
        tab.tap("#messages form button", times=2)
        tab.wait_for(".messages", "Held")
        tab.call("browsingContext.create", type="tab")
        until(lambda: tab.evaluate("document.hidden"))
        tab.call("browsingContext.activate", context=tab.context)
        tab.wait_for("#gate", "Workload is unknown")
        assert [message["text"] for message in driven.api.status()["held"]] == ["Fuel is low"]
        driven.ignite()
        tab.wait_for("#gate", "Good time to speak")
        tab.wait_for(".messages", "Delivered")
        until(lambda: tab.evaluate("document.querySelector('.chart .line').getBBox().width"))

        tab.tap("[href='#study']")
        tab.type("#setup label:nth-of-type(1) input", "P07")
        tab.type("#setup label:nth-of-type(2) input", "radio")
        tab.tap("#setup .primary")
        tab.wait_for("#setup .now", "P07 · radio · main")
        tab.tap("#events button")
        tab.wait_for("#events", "Pedestrian under way")
        tab.tap("#events button:last-child")
        tab.tap("[href='#participant']")
        tab.wait_for("#questions", "P07 · Event 1")
        until(lambda: tab.evaluate("!document.querySelector('.scale [aria-disabled=true]')"))
        tab.tap(".question .scale button")
        tab.wait_for(".scale [aria-pressed=true]", "Greatly decreased")
        fits = (
            "const { scrollWidth, scrollHeight } = document.documentElement; scrollWidth <= innerWidth && scrollHeight"
        )
        assert tab.evaluate(fits) == SMALL_PHONE["height"]
        assert seen_by(tab, "faults") == []
        until(lambda: driven.api.state and driven.api.state["assistance"]["question"]["answers"])
    assert [answers_in(trip.events) for trip in trips_of(tmp_path)] == [{}, {1: {"trust_change": -2}}]
