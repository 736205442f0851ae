"""The Drive view: the gate, the chart and the messages."""

import json
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from driveload import DEMO_TRIP
from driveload.api import Client
from driveload.core.gate import OPEN_REASONS, REASONS
from support.api import write_table
from support.browser import LAPTOP, MARKUP, double_tap, enter, expect_gate, expect_live, open_details, overflow, served
from support.gates import serve_swerving_on_cue
from support.running_car import car


def held(page):
    return page.locator(".messages li", has_text="Held").locator("bdi")


def test_it_says_whether_to_speak_and_why_with_nothing_from_outside(page, serve):
    runtime, console, requests = serve("weaving", "--from", 20), [], []
    page.on("console", lambda message: console.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    open_details(page, runtime.url)
    expect_gate(page, False, "Workload is high")
    expect(page.locator("#gate .detail")).to_have_text(re.compile("Judged mostly by .*steering"))
    rule = r"High\d\d % chance of a busy momentHigh from 7\.7 %, until it stays under 5\.5 %\."
    expect(page.locator("#workload .now")).to_have_text(re.compile(rule))
    expect(page.locator(".chart .threshold")).to_have_text("7.7 %")
    for drawn in ".chart path.band", ".chart path.limit", ".strip .workload":
        expect(page.locator(drawn)).to_have_attribute("d", re.compile("^M"))
    page.locator(".curve").hover(position={"x": page.locator(".curve").bounding_box()["width"] - 1, "y": 9})
    expect(page.locator(".times b")).to_have_text("Workload is high")
    expect(page.locator("#signals li", has_text="Speed")).to_have_text(re.compile(r"10 Hz[\d.]+ km/hOK"))
    expect(page.locator("#source")).to_have_text(re.compile("Replay.*weaving.csv"))
    expect(page.locator("#system li", has_text=".trip")).to_contain_text("Recording")
    assert overflow(page) == 0
    assert console == []
    assert all(url.startswith(runtime.url) for url in requests)


def test_the_chart_has_gaps_colours_holds_by_reason_and_is_filled_on_load(page, serve):
    page.goto(serve("interrupted", "--speed", 8).url)
    for reloaded in False, True:
        if reloaded:
            page.reload()
        for twice in ".chart .line", ".strip .open", ".strip .unknown":
            expect(page.locator(twice)).to_have_attribute("d", re.compile("^(M[^M]+){2}$"))
        expect(page.locator(".strip")).to_have_accessible_name(re.compile(r"Good time: \d+ s.* No signals: \d+ s"))
        expect(page.locator("#workload .rule")).to_have_text("It always counts as low while the car is parked.")
    colours = page.locator(".strip path").evaluate_all("paths => paths.map(path => getComputedStyle(path).fill)")
    assert len(set(colours)) == len(colours) > 2


def test_every_reason_has_words_and_they_stay_long_enough_to_be_read(page, serve, in_process):
    page.goto(serve("parked").url)
    words = page.evaluate("async () => (await import('./reasons.js')).REASONS")
    assert words.keys() == set(REASONS)
    assert {reason for reason, (kind, _, _) in words.items() if kind == "open"} == set(OPEN_REASONS)
    assert len({heading for _, heading, _ in words.values()}) == len(REASONS)

    states = list(map(json.loads, in_process("replay", DEMO_TRIP).stdout.splitlines()))
    follow = """async text => {
        const steady = (await import('./reasons.js')).steadily();
        return JSON.stringify(JSON.parse(text).map(state => steady(state, 1000 * state.t)));
    }"""
    shown = json.loads(page.evaluate(follow, json.dumps(states)))
    assert all(view["gate"] == "hold" for view, state in zip(shown, states, strict=True) if state["gate"] == "hold")
    changes = [
        (state["t"], old, new) for state, old, new in zip(states[1:], shown, shown[1:], strict=False) if old != new
    ]
    assert 10 < len(changes) < states[-1]["t"] / 4
    for (then, _, _), (now, old, new) in pairwise(changes):
        assert old["gate"] != new["gate"] or old["heading"] == new["heading"] or now - then >= 2.9


def test_a_message_is_whole_and_stays_text(page, serve):
    page.goto(url := serve("reversing", "--from", 10).url)
    expect_gate(page, False, "Reversing")
    field, texts = page.get_by_label("Message", exact=True), [MARKUP, "🚗" + "W" * 499]
    enter(page, "Message", MARKUP)
    expect(field).to_be_empty()
    page.keyboard.insert_text(texts[1] + "!")
    field.press("Enter")
    expect(page.locator("#problem")).to_contain_text("The text has 501 characters, and may have 500 at most.")
    field.press("Backspace")
    expect(page.locator("#problem")).to_be_hidden()
    field.press("Enter")
    expect(held(page)).to_have_text(texts)
    with Client(url) as car:
        assert [message["text"] for message in car.status()["held"]] == texts
    page.get_by_label("Priority").select_option("critical")
    enter(page, "Message", "Brake fluid is low")
    expect(page.locator(".messages li").last).to_have_text(re.compile("Brake fluid is lowDelivered"))
    assert overflow(page) == page.locator("main img").count() == 0


def test_a_double_tap_sends_or_cancels_one_message_and_the_keyboard_keeps_its_place(page, serve):
    page.goto(url := serve("reversing", "--from", 10).url)
    expect_gate(page, False, "Reversing")
    for count, text in enumerate("abc", 1):
        page.get_by_label("Message", exact=True).fill(text)
        double_tap(page, page.get_by_role("button", name="Send"))
        expect(held(page)).to_have_text([*"abc"[:count]])
    double_tap(page, page.get_by_role("button", name="Cancel a"))
    expect(held(page)).to_have_text(["b", "c"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(held(page)).to_have_text(["c"])
    expect(page.get_by_role("button", name="Cancel b")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Cancel c")).to_be_focused()
    with Client(url) as car:
        assert [message["text"] for message in car.status()["recent"]] == ["a", "b"]


def test_a_message_from_the_page_is_paused_and_resumes(page, tmp_path):
    cue, table = tmp_path / "swerve", write_table(tmp_path / "parked.csv", ["park"] * 300)
    with serve_swerving_on_cue(cue, table, "--http", 0) as runtime:
        page.goto(f"http://127.0.0.1:{runtime.port}/")
        expect_live(page)
        enter(page, "Message", "Fuel is low")
        given = page.locator(".messages li")
        given.wait_for()
        expect(given).not_to_contain_text("Held")  # a swerve before it begins would only keep it back
        cue.touch()
        expect(given).to_have_text(re.compile(r"Fuel is lowPaused · \d s left"))
        cue.unlink()
        expect(given).to_contain_text("Delivered")


@pytest.mark.slow
def test_the_demo_has_a_forecast_and_says_when_its_drive_is_over(page):
    page.set_viewport_size(LAPTOP)
    with served("demo", "--http", 0, "--speed", 15) as demo:
        page.goto(demo.url)
        expect(page.locator("#forecast li")).to_have_count(3)
        assert demo.process.wait(120) == 0
        expect(page.locator("#gate strong")).to_have_text("The drive is over")
        expect(page.locator("#alarm")).to_contain_text("The drive is over")
        expect(page.locator(".notice.bad:visible")).to_have_count(0)


def test_the_header_shows_that_there_is_a_microphone(page):
    with car("[microphone]\ndevice = 'null'") as driven:
        page.goto(driven.url)
        expect(page.locator("#source").get_by_text("Microphone on")).to_be_in_viewport(ratio=1)
