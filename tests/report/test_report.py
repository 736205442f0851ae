import json
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.core.assisted import ANSWER, MARK
from driveload.core.driver import Answers, Driver
from driveload.core.records import SECOND, TICK, Event
from driveload.core.span import Span
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_tools.report.blocks import house_style
from driveload_tools.report.sections import drivers, separation
from driveload_tools.report.survey import SIGNALS, Sample
from driveload_tools.simulator.study import simulate_study
from support.browser import PHONE, chromium
from support.driving import SIMULATED
from support.reports import HOSTILE, MISSED, ONSETS, Report, rows_of, troubled_trip

ROC = "Receiver operating characteristic"


@pytest.fixture(scope="module")
def trip(tmp_path_factory):
    return troubled_trip(tmp_path_factory.mktemp("trip") / "000017.trip")


@pytest.fixture(scope="module")
def troubled(trip):
    return Report(trip, "--model", SIMULATED.origin, out=trip.with_name("report.html"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulate_study(folder, drivers=7, minutes=2.5)
    (folder / "exclusions.toml").write_text('[[exclude]]\ntrip = "sim07"\nreason = "Felt <b>sick</b>"\n')
    return folder


def test_a_study_has_the_papers_figures_and_true_counts(study, tmp_path):
    report = Report(study, out=tmp_path / "report.html")
    labels = []
    for path in sorted(study.glob("*.trip"))[:6]:
        with Trip(path) as trip:
            labels += [label.value for label in trip.labels()]
    assert "6 drivers 6 trips" in report.text
    assert f"{len(labels)} prompts" in report.text
    assert "These data are simulated" in report.text
    assert "Felt <b>sick</b> 1 trip sim07" in report.text
    assert "Trust" in {row["Section"] for row in report.table("Section", "Why")}.difference(report.sections)
    shares = [float(row["Share of the driving"].split()[-2]) for row in report.table("Reason")]
    assert sum(shares) == pytest.approx(float(re.search(r"(\S+) % of the driving time", report.text)[1]), abs=0.6)
    assert any("Held: high workload" in texts for texts in report.figures.values())
    assert len(report.offered) == sum(labels)
    assert len(report.figures) == report.text.count("Simulated data.") == 8
    assert "Held-out drivers (simulated)" in report.figures[ROC]
    assert any(text.startswith("The paper's filter, AUC") for text in report.figures[ROC])
    assert sum(text.startswith("Cluster") for text in report.figures["Drivers by low-workload ratio"]) == 3


def test_a_model_that_may_know_the_drivers_is_not_called_accurate(study, tmp_path):
    report = Report(study / "sim01.trip", "--model", SIMULATED.origin, out=tmp_path / "report.html")
    assert "Not held out: fit, not accuracy (simulated)" in report.figures[ROC]
    assert "The model was trained only on simulated drivers" in report.text


def test_data_quality_names_each_fault(troubled):
    for finding in (
        f"{len(ONSETS)} prompts 1 void or excluded",
        "button noisy 1 prompt",
        "brake never changes",
        "latitude is missing for over 10 % of a trip",
        "gps: lost 1 time",
        "nothing was recorded 20 s",
    ):
        assert finding in troubled.text
    assert "These data are simulated" not in troubled.text
    assert "A simulator's model on real drivers" in troubled.figures[ROC]


def test_moments_are_timed_from_the_trip_and_from_the_flash(troubled):
    tags = troubled.path.with_suffix(".tags.csv")
    rows = rows_of(tags.read_bytes())
    assert rows == troubled.offered
    assert [row["moment"] for row in rows] == [f"000017@{t}s" for t in MISSED]
    assert [rows[0][name] for name in ("time", "watch_from", "watch_from_after_sync")] == [
        "0:00:50",
        "0:00:40",
        "0:00:30",
    ]
    assert rows[0]["place"] == "52.00500, -1.49620"
    assert rows[0]["driver"] == f"'{HOSTILE}"
    assert {path.stat().st_mode & 0o777 for path in (tags, troubled.path)} == {0o600}


def test_tags_are_tallied_and_never_overwritten(trip, tmp_path):
    shutil.copy(trip, tmp_path)
    (tmp_path / "exclusions.toml").write_text('[[exclude]]\ntrip = "000017"\nfrom = 120\nto = 123\nreason = "Sun"\n')
    tags = tmp_path / "report.tags.csv"
    typed = "moment,cause,note\n000017@50s,Junction,wet\n000017@56s,junction\n000017@62s,Low sun\n000017@122s,bend\n"
    tags.write_text(typed)
    report = Report(tmp_path / trip.name, out=tmp_path / "report.html")
    assert tags.read_text() == typed
    assert {"67 % (2)", "33 % (1)", "Low sun", "39 %"} <= set(report.figures["Causes of high workload"])
    assert "no such moment is in this report: 000017@122s" in report.text
    assert "lacks 3 moments" in report.text
    assert "Sun (from 0:02:00 to 0:02:03)" in report.text
    assert [(row["cause"], row["note"]) for row in report.offered[:2]] == [("junction", "wet"), ("junction", "")]


def test_a_replayed_trip_shows_what_was_published_and_no_empty_section(tmp_path):
    table, states = tmp_path / "drive.csv", tmp_path / "states"
    rows = (f"{t / 10},{30 + t % 7},{(-1) ** (t // 9) * 90 * (t < 200) + t % 3}\n" for t in range(600))
    table.write_text("t,speed,steering_angle\n" + "".join(rows))
    assert main(["replay", str(table), "--filter", "paper", "--data", str(tmp_path), "--out", str(states)]) == 0
    report = Report(*tmp_path.glob("trips/*.trip"), out=tmp_path / "report.html")
    held = [state["gate"] == "hold" for state in map(json.loads, states.read_text().splitlines())]
    assert f"{100 * sum(held) / len(held):.1f} % of the driving time, the gate held" in report.text
    assert "the model that ran during the drive" in report.text
    assert len(report.figures) == 1
    assert report.sections == [
        "Summary",
        "When and why the gate held",
        "Data quality",
        "Workload over time",
        "Moments to look up",
    ]
    assert {row["kind"] for row in report.offered} == {"estimate"}


def test_a_study_that_cannot_be_trained_on_says_why(tmp_path):
    for name in "ab":
        troubled_trip(tmp_path / f"{name}.trip")
    TripWriter(tmp_path / "c.trip", TripHeader(driver=Driver("P2"))).close()
    report = Report(tmp_path, out=tmp_path / "report.html")
    assert "No drivers could be held out: holding a driver out takes at least two drivers" in report.text
    assert "speed is absent, though most trips have it 1 trip c" in report.text


def test_each_trip_that_is_left_out_is_listed(trip, tmp_path):
    study = tmp_path / "study"
    study.mkdir()
    for name in "first", "second copy":
        shutil.copy(trip, study / f"{name}.trip")
    for number, (name, driver) in enumerate({"idle": None, "Anna": "Anna", "ill": "P3"}.items(), 1):
        with TripWriter(study / f"{name}.trip", TripHeader(driver=Driver(driver), drive_ids=(f"{number:020}",))):
            pass
    kept = (study / "Anna.trip").read_bytes()
    assert main(["forget", "Anna", "--data", str(study), "--yes"]) == 0
    (study / "Anna.trip").write_bytes(kept)
    assert main(["exclude", str(study), "ill", "--reason", "Felt sick"]) == 0
    report = Report(study, out=tmp_path / "report.html")
    assert {row["Trip"]: row["Why"] for row in report.table("Trip", "Why")} == {
        "ill": "excluded: Felt sick",
        "idle": "it has no driver, labels or answers",
        "second copy": "a copy of a drive that another file stands for (first)",
        "(not named here)": "its driver was forgotten; delete the file that the terminal names",
    }
    assert "4 trips left out" in report.text
    assert "Anna" not in report.text
    assert "other trips left out" not in report.text


def test_categories_and_switches_are_bars_and_measures_are_curves(monkeypatch):
    random, high = np.random.default_rng(0), np.arange(400) % 4 == 0
    columns = {"speed": random.normal(50, 9, 400), "brake": 100.0 * high, "gaze_object": np.arange(400) % 12}
    values = np.column_stack([columns.get(name, np.full(400, np.nan)) for name in SIGNALS]).astype(np.float32)
    monkeypatch.setattr(separation, "picture", lambda figure, *_: figure)
    data = SimpleNamespace(drives=[SimpleNamespace(sample=Sample(values, high, 1))])
    speed, brake, gaze, _ = separation.likelihoods_section(data).blocks[0].axes
    assert [(len(axes.lines), len(axes.patches)) for axes in (speed, brake, gaze)] == [(2, 0), (0, 4), (0, 24)]
    assert [bar.get_height() for bar in brake.patches] == [100, 0, 0, 100]


def test_a_study_of_empty_trips(tmp_path):
    for name in "ab":
        TripWriter(tmp_path / f"{name}.trip", TripHeader()).close()
    report = Report(tmp_path, out=tmp_path / "report.html")
    assert "Nothing was recorded" in report.text
    assert not report.figures


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "000017.trip"], "ends in .html"),
        (["--out", "a.html", "--tags", "a.html"], "both --out and --tags"),
        (["--out", "nowhere/a.html"], "no folder nowhere"),
        (["--out", "a.html", "--tags", "000017.trip"], "needs the columns moment, cause"),
        (["--out", "a.html", "--model", "000017.trip"], "not a usable bundle"),
    ],
)
def test_a_slip_loses_nothing(trip, words, message, capsys, monkeypatch):
    monkeypatch.chdir(trip.parent)
    before = {path: path.read_bytes() for path in trip.parent.iterdir()}
    assert main(["report", trip.name, *words]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in trip.parent.iterdir()} == before


def test_in_a_browser_it_stands_alone_and_text_stays_text(troubled):
    with chromium() as browser:
        page, requests = browser.new_page(viewport=PHONE), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(troubled.path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [troubled.path.as_uri()]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert page.locator("script").count() == 1
        assert page.locator(".facts b").first.text_content() == HOSTILE
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        with page.expect_download() as download:
            page.get_by_text(re.compile("^Download")).click()
        assert rows_of(download.value.path().read_bytes()) == troubled.offered


def test_the_legend_of_a_few_drivers_clusters_is_within_the_figure(monkeypatch):
    answers = {f"P{low}": Answers(low, 100 - low) for low in range(40, 100, 10)}
    ratios = {name: own.low / 100 for name, own in answers.items()}
    monkeypatch.setattr(drivers, "picture", lambda figure, *_: figure)
    with house_style():
        figure = drivers.section(SimpleNamespace(answers=answers, low_ratios=ratios, drives=[], only_iso=False)).blocks[
            0
        ]
        figure.draw_without_rendering()
        assert figure.legends[0].get_window_extent().width < figure.bbox.width


def test_what_the_end_of_a_trip_cuts_short_is_told_alike_everywhere(tmp_path, in_process):
    happened = [
        (0, "health", {"source": "main", "state": "up"}),
        (20, MARK, {"type": "traffic"}),
        (29, "light", {"on": True, "at": 29 * SECOND}),
        (29.9, ANSWER, {"event": 1, "question": "trust", "value": 6}),
    ]
    events = {round(at * 10) * TICK: (Event(round(at * 10) * TICK, kind, data),) for at, kind, data in happened}
    with TripWriter(trip := tmp_path / "a.trip", TripHeader(driver=Driver("P07"))) as writer:
        writer.write(replace(Span.by_stamp(np.arange(300) * TICK), events=events))
    report = Report(trip, out=tmp_path / "r.html")
    assert [(row["Kind"], row["Trust"]) for row in report.table("Event", "Kind")] == [("traffic", "6")]
    assert "1 prompt 1 void or excluded" in report.text
    assert json.loads(in_process("inspect", trip, "--json").stdout)["prompts"] == {"void": 1}
    assert ("health events" in report.text, "Health events" in report.text) == (True, False)
