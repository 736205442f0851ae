import json
from dataclasses import replace

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.core.records import Event
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_tools.bundling import make_bundle
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.profile import training as profile
from driveload_tools.roles.workload import training as workload
from driveload_tools.roles.workload.contexts import CONTEXTS, ORACLES, setups_of
from driveload_tools.simulator.study import simulate_study
from driveload_tools.study.playback import playbacks
from driveload_tools.study.states import Setup, trip_states
from driveload_tools.study.study import Study
from support.driving import parse_states

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contexts")
    simulate_study(folder, drivers=7, minutes=7, seed=3, jobs=1)
    return Study.open(folder)


@pytest.fixture(scope="module")
def models(study):
    """So few drivers teach a classifier nothing, so it is made to lean toward low, which the first driver is not."""
    (classifier,) = profile.train(study)
    leaning = classifier.with_arrays(biases0=classifier.arrays["biases0"] + np.array([2, 0, 0], np.float32))
    return [*workload.train(study, evidence="tables"), leaning]


@pytest.fixture(scope="module")
def bundle(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "model.dlm"
    lenient = np.full(2, 0.9999)  # so that the paper's gate is open as junctions come
    loosened = [model.with_arrays(thresholds=lenient) if model.name == "paper" else model for model in models]
    path.write_bytes(make_bundle(loosened, "the models"))
    return path


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_road_steers_and_holds_as_in_a_replay(study, bundle, tmp_path, name):
    (trips,), out = study.only([0]).drivers, tmp_path / "states"
    words = "replay", trips[0], "--model", bundle, "--filter", name, "--use", "profile=off", "--out", out
    assert main(list(map(str, words))) == 0
    states = parse_states(out.read_text())
    (drive,) = trip_states(trips, Setup(bundle.read_bytes(), filter_name=name))
    np.testing.assert_array_equal(drive.p_high, np.array([state["workload"]["p_high"] for state in states], float))
    assert list(drive.level) == [state["workload"]["level"] for state in states]
    assert list(drive.reason) == [state["why"]["reason"] for state in states]
    assert name == "default" or "junction_ahead" in {state["why"]["reason"] for state in states}
    [roads] = (playback.measure().roads for playback in playbacks(trips, with_road=True))
    assert roads == [state["road"] for state in states]


def test_a_held_out_drivers_presses_move_only_the_oracles(study, models, bundle, tmp_path):
    """In the copy they never press, and the trip is also told their profile."""
    (path,), copy = study.drivers[0], tmp_path / "copy.trip"
    with Trip(path) as trip, TripWriter(copy, trip.header) as writer:
        for span in trip.spans():
            events = {t: tuple(e for e in own if e.kind != "button") for t, own in span.events.items()}
            t = int(span.ticks[0])
            events[t] = (*events.get(t, ()), Event(t, "context", {"profile": "high"}))
            writer.write(replace(span, events=events))
        writer.add_labels([label._replace(value=1.0) for label in trip.labels()])

    def p_highs(path):
        setups = setups_of([path], Setup(bundle.read_bytes()), quantise(models[-1]))
        runs = {name: trip_states([path], setups[own]) for name, own in (CONTEXTS | ORACLES).items()}
        return {name: next(own).p_high.tobytes() for name, own in runs.items()}

    pressed, silent = p_highs(path), p_highs(copy)
    assert len({pressed[name] for name in CONTEXTS}) == len(CONTEXTS)
    assert [name for name in pressed if pressed[name] != silent[name]] == list(ORACLES)


def test_the_table_has_both_filters_and_its_road_is_the_headline(study, bundle, capsys):
    assert main(["evaluate", str(study.folder), "--model", str(bundle), "--contexts", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert {name: list(table) for name, table in results["contexts"].items()} == {
        name: [*CONTEXTS, *ORACLES] for name in ("default", "paper")
    }
    table = results["contexts"]["default"]
    road, gain = table["road"]["scores"], table["oracle profile"]["gain"]["brier"]
    assert road["auc"] == pytest.approx(results["estimators"]["default"]["overall"]["auc"])
    assert road["within_a_minute"] == pytest.approx(results["gate"]["policies"][0]["scores"]["within_a_minute"])
    times = [table[name]["scores"]["time_with_a_profile"]["value"] for name in ("road", "both", "oracle profile")]
    assert 0 == times[0] < times[1] < times[2] == 1
    assert gain["low"] < gain["value"] < min(gain["high"], 0)
