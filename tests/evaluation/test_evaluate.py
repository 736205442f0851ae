import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from driveload.bundle.loading import STARTER, load_bundle
from driveload.cli.main import main
from driveload.core.driver import Driver
from driveload.core.labels import Label
from driveload.core.messages import MESSAGE
from driveload.core.records import SECOND
from driveload.estimators.base import OFF, Options
from driveload.estimators.table import ROLES
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_tools.evaluation.predictions import held_out, predict, predict_without_gate
from driveload_tools.roles.workload.deliveries import NAMED_GATES
from driveload_tools.roles.workload.rivals import fit_lstm, stratified
from driveload_tools.simulator.study import simulate_study
from driveload_tools.study.folds import study_folds
from driveload_tools.study.playback import Playback
from driveload_tools.study.states import Setup, trip_states
from driveload_tools.study.study import Study
from support.driving import cruising, span_of

CALM_THEN_BUSY = [(70, False, 0), (70, True, 1)]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate_study(folder, drivers=5, minutes=5, seed=3, jobs=1)
    return folder


def study_of(folder, **drivers):
    """A trip for each driver, of (seconds, busy, label) stretches."""
    folder.mkdir(exist_ok=True)
    for name, stretches in drivers.items():
        with TripWriter(folder / f"{name}.trip", TripHeader(driver=Driver(name))) as trip:
            start = 0
            for seconds, busy, value in stretches:
                trip.write(span_of(cruising(seconds, busy), start=start))
                trip.add_labels([] if value is None else [Label(start, start + seconds * SECOND, value, "task")])
                start += seconds * SECOND
    return folder


def evaluate(capsys, *words, status=0):
    assert main(["evaluate", *map(str, words)]) == status
    out, err = capsys.readouterr()
    return err if status else out


def test_folds_share_no_driver_and_spread_those_with_labels(simulated):
    study = Study.open(simulated)
    folds = study_folds(study, [True, False, True, False, True], 3, seed=1)
    assert sorted(name for fold in folds for name in fold.held_out.names) == sorted(study.names)
    for training, held in folds:
        assert sorted(training.drivers + held.drivers) == sorted(study.drivers)
        assert len({*held.names} & {*study.names[::2]}) == 1


def test_a_drivers_own_labels_do_not_move_their_predictions(tmp_path):
    flipped = [(seconds, busy, 1 - value) for seconds, busy, value in CALM_THEN_BUSY]
    (a, b), (flipped_a, flipped_b) = (
        held_out(Study.open(study_of(tmp_path / name, a=own, b=CALM_THEN_BUSY)), folds=2)
        for name, own in [("plain", CALM_THEN_BUSY), ("flipped", flipped)]
    )
    np.testing.assert_array_equal(a.p_high, flipped_a.p_high)
    assert not np.allclose(b.p_high, flipped_b.p_high, equal_nan=True)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_predictions_are_what_a_replay_publishes(simulated, tmp_path, name):
    (found,) = predict(Study.open(simulated).only([0]), STARTER.read_bytes(), name)
    options = "--filter", name, "--use", "profile=off"  # or the driver's prompts would steer, which `predict` hides
    assert main(["replay", str(found.trip), *options, "--out", str(tmp_path / "states")]) == 0
    states = [state for state in map(json.loads, (tmp_path / "states").read_text().splitlines()) if state["t"] % 1 == 0]
    np.testing.assert_array_equal(found.p_high, np.array([state["workload"]["p_high"] for state in states], float))
    assert found.level.tolist() == [state["workload"]["level"] for state in states]
    assert found.gate.tolist() == [state["gate"] == "open" for state in states]
    (quickly,) = predict_without_gate(Study.open(simulated).only([0]), STARTER.read_bytes(), name)
    for column in "ticks", "p_high", "level":
        np.testing.assert_array_equal(getattr(quickly, column), getattr(found, column))


@pytest.mark.parametrize("headway", [{}, {"headway": 1.1}])
def test_gates_side_by_side_have_room_when_each_would_in_its_own_engine(tmp_path, headway):
    with TripWriter(path := tmp_path / "a.trip", TripHeader()) as trip:
        for start, busy in (0, False), (20, True), (40, False):
            trip.write(span_of(cruising(20, busy, **headway), start=start * SECOND))
        trip.add_labels([Label(0, SECOND, 1, "task")])
    (drive,) = trip_states([path], Setup(STARTER.read_bytes(), other_gates=NAMED_GATES.values()))
    assert len({room.tobytes() for room in drive.has_room.values()}) == len(NAMED_GATES)
    for gate, room in drive.has_room.items():
        with Trip(path) as trip:
            options = Options(dict.fromkeys(ROLES, OFF), gate=gate)
            alone = Playback(trip, None, load_bundle(), "default", options, estimators=None)
            steps = (alone.step(*step) for span in alone.spans() for step in span)
            assert room.tolist() == [alone.engine.has_room(MESSAGE.priority, MESSAGE.duration) for _ in steps]


def test_a_simulated_study_says_so_and_is_scored_beside_rivals(simulated, capsys, tmp_path):
    words = "--folds", 2, "--evidence", "tables", "--rivals", "Paper, svm,rules", "--predictions", tmp_path / "p.csv"
    results = json.loads(evaluate(capsys, simulated, *words, "--json"))
    estimators = results["estimators"]
    assert results["simulated"]
    assert list(estimators) == ["default", "paper", "svm", "rules", "always low", "always high"]
    auc = estimators["default"]["overall"]["auc"]
    assert estimators["always low"]["overall"]["auc"]["value"] == 0.5
    assert auc["low"] < auc["value"] < auc["high"]
    gain = estimators["svm"]["default_minus_this"]["auc"]["value"]
    assert gain == pytest.approx(auc["value"] - estimators["svm"]["overall"]["auc"]["value"])
    delays = [policy["scores"]["mean_delay_s"]["value"] for policy in results["gate"]["trade_off"]]
    assert delays == sorted(delays)
    assert 0 < results["gate"]["policies"][1]["scores"]["into_high_truth"]["value"] < 1
    for name in "p.csv", "p-svm.csv":
        rows = pd.read_csv(tmp_path / name)
        assert list(rows) == ["driver", "drive", "time", "score", "level", "label"]
        assert rows.driver.nunique() == 5
        assert (tmp_path / name).stat().st_mode & 0o077 == 0
        assert rows.score.isna().equals(rows.level == "unknown")


@pytest.mark.slow
def test_workers_give_the_same_held_out_scores_and_each_notice_once(tmp_path, capsys, caplog):
    study = study_of(tmp_path, **dict.fromkeys("abc", CALM_THEN_BUSY))
    said = []
    for jobs in 1, 2:
        caplog.clear()
        said.append((evaluate(capsys, study, "--folds", 3, "--json", "--jobs", jobs), caplog.messages))
    assert said[0] == said[1]
    assert sum("absent or constant" in notice for notice in caplog.messages) == 1


@pytest.mark.slow
def test_a_given_bundle_scores_the_same_whatever_the_jobs_and_comes_with_a_warning(simulated, driveload, capsys):
    result = driveload("evaluate", simulated, "--model", STARTER, "--jobs", 2)
    assert "not trained on any of these drivers" in result.stderr
    assert "SIMULATED" in result.stdout
    assert result.stdout == evaluate(capsys, simulated, "--model", STARTER)


def test_few_drivers_short_trips_and_one_kind_of_label_are_explained(tmp_path, capsys):
    study = study_of(tmp_path, ann=[(30, False, 0), (30, True, 1)], bob=[(30, False, 0)], cy=[(5, False, None)])
    text = evaluate(capsys, study, "--model", STARTER)
    assert "2 drivers, 90 labelled cases" in text
    assert "no intervals" in text
    assert "gate is not scored" in text
    assert text.endswith("counted overall: bob\n")
    assert "SIMULATED" not in text


@pytest.mark.parametrize(
    ("drivers", "words", "message"),
    [
        ({"a": [(5, False, 0)], "b": [(5, False, 0)]}, [], "every label says low"),
        ({"a": [(5, False, None)]}, ["--model", STARTER], "has no labels"),
        ({"a": CALM_THEN_BUSY, "b": [(5, False, None)]}, [], "at least two drivers with labels"),
        ({"a": CALM_THEN_BUSY, "b": [(30, False, 0)]}, [], "with a held out"),
        ({"a": CALM_THEN_BUSY, "b": [(30, False, 0)]}, ["--model", STARTER, "--rivals", "svm"], "without a, the"),
        ({"a": CALM_THEN_BUSY}, ["--folds", 1], "--folds must be at least 2"),
        ({"a": CALM_THEN_BUSY}, ["--shuffle"], "--shuffle is not for workload; drop it, or give --role profile or"),
        ({}, ["--role", "forecast", "--shuffle"], "--shuffle is not for forecast"),
        ({}, ["--role", "style", "--measures", 3], "--measures is not for style; drop it, or give --role trust"),
        ({}, ["--role", "advice", "--model", STARTER, "--generated", 50], "--generated is for training"),
        ({}, ["--role", "distraction", "--model", STARTER, "--windows", 5], "--windows is for training"),
        ({}, ["--role", "forecast", "--model", STARTER, "--evidence", "trees"], "--evidence is for training"),
        ({}, ["--predictions", "no/such/p.csv"], "there is no folder"),
        ({}, ["--predictions", "a.trip"], "is for a trip"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(tmp_path, capsys, drivers, words, message):
    assert message in evaluate(capsys, study_of(tmp_path, **drivers), *words, status=1)


def test_a_missing_back_end_is_named_before_any_training(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "absent_back_end")
    assert "'.[deep]'" in evaluate(capsys, study_of(tmp_path, a=[(5, False, 0)]), "--rivals", "all", status=1)


def test_stratified_sampling_draws_both_classes_equally():
    truth = np.arange(100) < 10
    assert [np.bincount(truth[stratified(truth, most, 0)]).tolist() for most in (8, 50)] == [[4, 4], [10, 10]]


@pytest.mark.slow
def test_the_lstm_remembers_earlier_steps_and_runs_as_a_rival(simulated, driveload):
    windows = np.random.default_rng(0).normal(size=(4000, 10, 2))
    truth = windows[:, 4, 0] > 0
    score = fit_lstm(windows[:3500], truth[:3500], 0)
    assert ((score(windows[3500:]) > 0) == truth[3500:]).mean() > 0.8
    output = driveload("evaluate", simulated, "--model", STARTER, "--folds", 2, "--rivals", "lstm", "--json").stdout
    assert json.loads(output)["estimators"]["lstm"]["overall"]["coverage"]["value"] == 1


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_real_drivers_meet_the_targets(data, tmp_path):
    study, file = tmp_path / "sim1", tmp_path / "predictions.csv"
    assert main(["import", "sim1", str(data / "sim1"), "--out", str(study)]) == 0
    assert main(["evaluate", str(study), "--predictions", str(file)]) == 0
    scorer = [sys.executable, data.parent / "score_sim1.py", file, data / "sim1"]
    scores = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
    assert scores["drivers"] == 50
    assert scores["auc"] >= 0.80
    assert scores["auc_within"] >= 0.65

    rows = pd.read_csv(file).query("4 <= drive <= 7").dropna(subset="label")
    error = rows.score.fillna(rows.label.mean()) - rows.label
    assert error.groupby((error + rows.label) // 0.1).sum().abs().sum() / len(rows) <= 0.05
    assert (error**2).mean() < rows.label.var(ddof=0)


def test_a_study_without_roads_or_prompts_says_that_it_has_no_context(tmp_path, capsys, caplog):
    text = evaluate(capsys, study_of(tmp_path, a=CALM_THEN_BUSY, b=CALM_THEN_BUSY), "--contexts", "--folds", 2)
    assert "cannot give it: profile or road" in text
    assert "ORACLE" not in text
    assert "no profile is classified" in caplog.text
