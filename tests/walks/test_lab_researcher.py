"""docs/lab.md in a real browser: two participants through two conditions, from the plan to the comparison."""

import csv
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from driveload.api import Client
from support.browser import LAPTOP, PHONE, button, chromium, overflow, tap
from support.lab import answer_prompts, until_shown, use_for_prompts
from support.walks import Machine, Page

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

RESPONSE_MS = {"baseline": 350, "counting": 800}
RATINGS = {("P01", "baseline"): 20, ("P01", "counting"): 70, ("P02", "counting"): 60, ("P02", "baseline"): 30}


def test_a_study_in_a_lab(tmp_path, api_socket):
    manual, laptop = Page("docs/lab.md"), Machine(tmp_path / "laptop", api_socket, tools=True)
    # Here a drive lasts until its first hit, however busy the machine is.
    (laptop.home / "plan.toml").write_text(re.sub(r"minutes = [\d.]+", "minutes = 5", manual.example("toml")))

    with chromium() as browser:
        faults = []
        experimenter, participant = (browser.new_page(viewport=size) for size in (LAPTOP, PHONE))
        for page in experimenter, participant:
            page.on("pageerror", faults.append)

        @contextmanager
        def lab(port):
            with laptop.serving(f"{manual['--simulate']} --http {port}") as said, Client() as client:
                until_shown(experimenter, lambda: client.state and client.state["motion"] == "moving")
                yield re.search(r"http://\S+:(\d+)/", said), client

        with lab(0) as (address, client):
            experimenter.goto(f"{address[0]}#study")
            participant.goto(f"{address[0]}#participant")
            expect(experimenter.locator("#plan")).to_contain_text("Nobody has begun")
            use_for_prompts(participant)
            take_part("P01", experimenter, participant, client)
        with lab(address[1]) as (_, client):
            expect(experimenter.locator("#plan")).to_contain_text("P01 has finished")
            take_part("P02", experimenter, participant, client)
        assert faults == []

    laptop.shell(manual["driveload measures"])
    rows = {(row["driver"], row["condition"]): row for row in table(laptop.home / "m.csv")}
    assert {key: float(row["tlx_raw"]) for key, row in rows.items()} == RATINGS
    for (_, condition), row in rows.items():
        assert float(row["drt_response_ms"]) == pytest.approx(RESPONSE_MS[condition], abs=110)
        assert float(row["speed_mean_kmh"]) > 5
    means = {(row["measure"], row["condition"]): row["mean"] for row in table(laptop.home / "m.means.csv")}
    assert [float(means["tlx_raw", condition]) for condition in RESPONSE_MS] == [25, 65]
    assert ("sdlp_m", "counting") in means
    laptop.shell(manual["driveload report"])
    assert "NASA-TLX, raw" in (laptop.home / "study.html").read_text()

    laptop.shell(manual["driveload forget"] + " --yes")
    assert not [file for file in (laptop.home / "trial-study").rglob("*.*") if b"P02" in file.read_bytes()]
    with laptop.serving(manual["plan.toml$"] + " --http 0 --udp 0"), Client() as client:
        assert client.status()["plan"]["suggested"] == "P01"
    assert not manual.untried


def take_part(name, experimenter, participant, client):
    expect(experimenter.get_by_label("Next participant")).to_have_value(name)
    tap(experimenter, "Begin participant")
    tap(experimenter, "Start practice")
    expect(button(experimenter, "End practice")).not_to_be_focused()
    end_early(experimenter, "practice")
    for (driver, condition), rating in RATINGS.items():
        if driver != name:
            continue
        tap(experimenter, f"Start {condition}")
        expect(participant.locator("#screen")).to_have_attribute("data-stage", "running")
        answer_prompts(participant, client, RESPONSE_MS[condition])
        end_early(experimenter, condition)
        expect(experimenter.locator("#plan")).to_contain_text(f"{name} has yet to answer")
        expect(participant.locator(".question")).to_have_count(6)
        for question in participant.locator(".question").all():
            button(question, str(rating)).click()
            expect(button(question, str(rating))).to_have_attribute("aria-pressed", "true")
        assert overflow(participant) == 0
        assert condition not in participant.locator("body").inner_text()


def end_early(experimenter, drive):
    tap(experimenter, f"End {drive}")
    tap(experimenter, f"Tap again to end {drive}")


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
