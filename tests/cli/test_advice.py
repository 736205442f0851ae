import json
from dataclasses import replace

import numpy as np
import pytest

from driveload import DEMO_TRIP
from driveload.core.records import Event
from driveload.estimators.advisor.rules import CASE_ROWS, learnt_groups
from driveload_tools.families.quantising import check_parity, quantise
from driveload_tools.families.regressors import KINDS
from driveload_tools.roles.advice import training
from driveload_tools.roles.advice.evaluation import TRIVIAL, Experiment, score
from support.advisor import given, hung_speaker
from support.driving import cruising, parse_states, span_of
from support.trips import write_trip


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "one.trip").write_bytes(DEMO_TRIP.read_bytes())
    return tmp_path / "study"


@pytest.mark.parametrize("kind", KINDS)
def test_the_car_answers_as_scikit_learn_does(kind):
    rows = training.draw("uniform", 40, np.random.default_rng(0))
    predict = training.learn(kind, rows, training.groups_of(rows), 0)
    model = training.as_model(kind, predict, 0)
    check_parity(model, quantise(model))
    assert learnt_groups(quantise(model)).tolist() == np.rint(predict(CASE_ROWS)).clip(0, 4).tolist()


@pytest.mark.slow
def test_models_recover_the_score_and_not_shuffled_labels():
    honest, shuffled = (score(Experiment("uniform", 250, 0, each)).same_advice for each in (False, True))
    for kind in KINDS:
        assert honest[kind] > honest[TRIVIAL] + 0.25
        assert shuffled[kind] < shuffled[TRIVIAL] + 0.02


@pytest.mark.slow
def test_from_training_to_the_car(in_process, study, tmp_path):
    run, bundle = tmp_path / "run", tmp_path / "advice.dlm"
    in_process("train", study, "--only", "advice", "--out", run)
    in_process("export", run, "--out", bundle)
    results = json.loads(in_process("evaluate", "--role", "advice", "--model", bundle, "--json").stdout)
    assert results["data"] == "generated"
    assert all(results["cases"][kind]["as_the_score"] >= 75 for kind in KINDS)
    assert in_process("replay", DEMO_TRIP, "--model", bundle, "--use", "advice=svr").stdout


@pytest.mark.slow
def test_a_replay_speaks_only_when_asked_and_at_a_pace(driveload, tmp_path, monkeypatch):
    notes = hung_speaker(tmp_path, monkeypatch)
    span = span_of(cruising(13))
    limit = Event(0, "context", {"speed_limit": 80})
    trip = write_trip(tmp_path / "hasty.trip", [replace(span, events={0: (limit,)})])
    flat_out = driveload("replay", trip, "--voice")
    assert "does not speak" in flat_out.stderr
    assert list(given(parse_states(flat_out.stdout))) == [(5, "slow_down")]
    driveload("replay", trip, "--speed", 20, "--from", 4)
    assert notes.read_text() == ""
    assert driveload("replay", trip, "--voice", "--speed", 5).stdout == flat_out.stdout  # though the speaker hangs
    assert notes.read_text().endswith(" Please slow down.\n")
