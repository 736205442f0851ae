"""The panels under the Drive view."""

import json
import re

import pytest
from playwright.sync_api import expect

from driveload.api import Client
from driveload.bundle.loading import STARTER
from support.browser import open_details, overflow, served
from support.distraction import drive
from support.driving import cruising, write_table
from support.forecasts import command, planted_study, write_ratings
from support.style import bundle_with as style_bundle
from support.style import small_models
from support.trust import assisted
from support.trust import bundle_with as trust_bundle

pytestmark = pytest.mark.slow


def replay(folder, drive, bundle, *options):
    return served("replay", drive, "--model", bundle, "--serve", "--http", 0, "--socket", folder / "socket", *options)


def test_panels_say_what_they_lack_and_appear_when_they_are_of_use(page, serve):
    open_details(page, url := serve("parked").url)
    expect(page.locator("#distraction")).to_contain_text("Not knownIt can be judged while the driver steers")
    expect(page.locator("#forecast")).to_contain_text("None yet")
    expect(page.locator("#profile")).to_contain_text("Not known")
    expect(page.locator("#advice, #components, #trust, #style, #assistance")).to_have_count(0)
    with Client(url) as car:
        car.set_context(speed_limit=50, road_condition="slippery", profile="high")
    expect(page.locator("#profile")).to_contain_text(
        "Often feels busyAs stated for this driver.The workload estimate allows"
    )
    levels = "No adviceSpeedWell under the limitAttentionNot knownRoad surfaceVery poor"
    expect(page.locator("#advice")).to_contain_text(levels)
    expect(page.locator("#advice")).to_contain_text("Advice is not spoken aloud.")

    def sag(route):
        if route.request.post_data_json["request"] != "status":
            return route.continue_()
        return route.fulfill(body=json.dumps(route.fetch().json() | {"power": {"undervoltage": True}}) + "\n")

    page.route("**/api", sag)
    expect(page.locator("#system li", has_text="Power")).to_contain_text("Undervoltage")
    page.unroute_all(behavior="ignoreErrors")  # or one that is under way would fail as the runtime ends


def test_the_forecast_has_each_horizon_with_its_interval(page, tmp_path):
    run, bundle = tmp_path / "run", tmp_path / "rated.dlm"
    command("train", planted_study(tmp_path, 2, 700), "--out", run, "--only", "forecast", "--lag", 30)
    command("export", run, "--out", bundle)
    with replay(tmp_path, write_ratings(tmp_path / "drive.csv", 9), bundle, "--from", 40) as runtime:
        open_details(page, runtime.url)
        rows = [re.compile(rf"In {minutes} minlikely 0\.\d\d to 0\.\d\d0\.\d\d") for minutes in (1, 2, 4)]
        expect(page.locator("#forecast li")).to_have_text(rows)
        expect(page.locator("#forecast")).to_contain_text("Rating, from the drive so far.")
        assert overflow(page) == 0


def test_the_components_are_those_that_have_an_estimate(page, tmp_path):
    drive(0, "none").drop(columns="task").to_csv(tmp_path / "drive.csv", index=False)
    with replay(tmp_path, tmp_path / "drive.csv", STARTER, "--from", 200) as runtime:
        open_details(page, runtime.url)
        rows = [re.compile(rf"{name}\d\.\d\d") for name in ("Cognitive", "Visual", "Overall")]
        expect(page.locator("#components li")).to_have_text(rows)
        assert overflow(page) == 0


def test_the_style_has_its_parameters_and_its_models_standing(page, tmp_path):
    bundle, series = tmp_path / "style.dlm", cruising(300, automation=1, accelerator=0)
    bundle.write_bytes(style_bundle(small_models()).content)
    series["brake"][50:70] = 30
    with replay(tmp_path, write_table(tmp_path / "drive.csv", series), bundle, "--from", 8) as runtime:
        open_details(page, runtime.url)
        card = page.locator("#style")
        expect(card).to_contain_text("After event 1")
        expect(card).to_contain_text("without gaze, grip, pedals, pupil, peripheral and semantics")
        expect(card).to_contain_text("Waits at a stop sign")
        expect(card).to_contain_text("The suggestion was learnt from simulated people")
        expect(page.locator("#assistance")).to_contain_text("The car is driving")
        assert overflow(page) == 0


def test_trust_says_why_it_is_not_heeded(page, tmp_path):
    bundle = tmp_path / "trust.dlm"
    bundle.write_bytes(trust_bundle(trained_on={"origins": ["simulated"]}, scores={}).content)
    with replay(
        tmp_path, write_table(tmp_path / "drive.csv", assisted(7, seconds=160)), bundle, "--from", 92
    ) as runtime:
        open_details(page, runtime.url)
        card = page.locator("#trust")
        expect(card).to_contain_text("High: ")
        expect(card).to_contain_text("from their driving: straight")
        expect(card).to_contain_text(
            "does not use this. The estimate was learnt from simulated people and has not been"
        )
        assert overflow(page) == 0
