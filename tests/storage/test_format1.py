"""Files of format version 1, which every release must open. See the README beside them."""

import csv
import json
import shutil
from collections import Counter
from hashlib import sha256
from pathlib import Path

import pytest

from driveload.bundle.loading import load_bundle
from driveload.bundle.networks import run_self_tests
from driveload.cli.main import main
from driveload.roads.fixes import Fix
from driveload.roads.table import RoadTable
from driveload.storage import drivers
from driveload.storage.trip import Trip

KEPT = Path(__file__).parents[1] / "fixtures/format1"
RESULTS = json.loads((KEPT / "results.json").read_text())


@pytest.fixture
def files(tmp_path):
    """Copies, since a driver's file that cannot be read is set aside."""
    return shutil.copytree(KEPT, tmp_path / "format1")


def test_the_files_are_as_they_were_first_written():
    assert {name: sha256((KEPT / name).read_bytes()).hexdigest() for name in RESULTS["files"]} == RESULTS["files"]


def test_each_model_of_the_bundle_gives_its_stored_answers(files):
    bundle = load_bundle(files / "models.dlm")  # which runs the self-tests that need no interpreter
    assert run_self_tests(bundle.models, bundle.origin)
    assert [f"{model.role} {model.name} {model.family}" for model in bundle.models] == RESULTS["models"]


def test_the_trip_opens_whole(files):
    stored = RESULTS["trip"]
    with Trip(files / "drive.trip") as trip:
        header = trip.header
        assert [header.driver.name, header.condition, header.phase, header.origin, trip.duration] == stored["header"]
        assert Counter(event.kind for event in trip.events()) == stored["events"]
        assert [[label.start, label.end, label.value, label.source] for label in trip.labels()] == stored["labels"]
        assert sha256(b"".join(trip.states())).hexdigest() == stored["states"]
        assert list(trip.bundles().values()) == [(files / "models.dlm").read_bytes()]
        assert trip.complete
        assert not trip.damaged


def test_the_trip_decodes_to_its_samples(files):
    assert main(["decode", str(files / "drive.trip"), "--out", str(files / "samples.csv")]) == 0
    rows = list(csv.DictReader((files / "samples.csv").read_text().splitlines()))
    assert Counter(row["channel"] for row in rows) == RESULTS["trip"]["samples"]
    assert {row["channel"]: row["value"] for row in rows} == RESULTS["trip"]["last_samples"]


def test_the_trip_converts_to_the_gate_that_it_stored(files):
    assert main(["convert", str(files / "drive.trip"), "--states", "--rate", "10", "--out", str(files / "a.csv")]) == 0
    rows = list(csv.DictReader((files / "a.csv").read_text().splitlines()))
    with Trip(files / "drive.trip") as trip:
        stored = [(state["gate"], state["why"]["reason"]) for state in map(json.loads, trip.states())]
    assert [(row["gate"], row["reason"]) for row in rows] == stored


def test_the_trip_replays_to_what_its_models_said(files):
    """Not to its whole states: a later release may add fields, or have a better gate."""

    def said(lines):
        return [
            (
                state["workload"]["p_high"],
                state["profile"] and state["profile"]["class"],
                state["distraction"] and state["distraction"]["p"],
                state["trust"] and state["trust"]["value"],
                state["style"] and state["style"]["estimate"] and state["style"]["estimate"]["scores"],
            )
            for state in map(json.loads, lines)
        ]

    assert main(["replay", str(files / "drive.trip"), "--out", str(files / "states.jsonl")]) == 0
    with Trip(files / "drive.trip") as trip:
        then = said(trip.states())
    assert None not in then[-1]
    assert said((files / "states.jsonl").read_text().splitlines()) == then


def test_the_driver_is_found_by_name_with_all_that_was_learnt(files):
    driver = drivers.load(files / "drivers", "p01", "Simulator")
    found = {
        "name": driver.name,
        "answers": list(driver.answers),
        "norms": [
            len(driver.norms),
            sum(norm.mean for norm in driver.norms.values()),
            sum(norm.seconds for norm in driver.norms.values()),
        ],
        "kept": sorted(driver.saved),
    }
    assert found == RESULTS["driver"]


def test_the_road_table_gives_its_routes(files):
    with RoadTable.verified(files / "map.roads") as table:
        for fix, stored in RESULTS["routes"]:
            route = table.route(Fix(*fix))
            assert json.loads(json.dumps({name: getattr(route, name) for name in stored})) == stored
