import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from driveload.core.records import MISSING
from driveload.estimators.style.estimator import PREFERENCES, TRUST_STEPS
from driveload.estimators.style.features import MODALITIES, STEPS, WHOLE
from driveload_tools.families.trees import with_nan
from driveload_tools.report.blocks import Picture, Table
from driveload_tools.report.data import ReportData
from driveload_tools.report.moments import read_tags
from driveload_tools.roles.style.events import without
from driveload_tools.roles.style.report import section
from driveload_tools.roles.style.scores import Scorer, differences
from driveload_tools.roles.style.training import Recipe, beats_staying, best_features, fit, upsampled
from driveload_tools.simulator.assisted.study import simulate_assisted
from driveload_tools.study.study import Study, UnfitError
from support.driving import STARTER, cruising, parse_states
from support.profile import write_drive
from support.style import NAMES, SMALL, planted

EVENTS, UNSEEN = planted(), planted(seed=1)


def auc(model, events, missing=()):
    return roc_auc_score(
        events.preference, normal(model(without(events.rows(model.windows), missing))), multi_class="ovr"
    )


def normal(scores):
    return scores / scores.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def fitted():
    return fit(EVENTS, 0, Recipe(trees=20))


@pytest.fixture(scope="module")
def model(fitted):
    return fitted.exported()


def test_the_planted_effect_its_window_and_its_features_are_recovered(model):
    assert model.windows["grip"] == 5
    assert auc(model, UNSEEN) > 0.9
    assert best_features(EVENTS.rows(model.windows), EVENTS, 0)[:2] == ["grip_sd", "object_8"]
    assert balanced_accuracy_score(UNSEEN.preference, model.trust(UNSEEN.rows(model.windows))[:, 0]) > 0.7


@pytest.mark.slow
def test_only_a_real_effect_in_enough_drivers_beats_staying():
    studies = EVENTS, EVENTS.shuffled(0), EVENTS.of(range(5))
    assert [beats_staying(events, 0, SMALL) for events in studies] == [True, False, False]


def test_shuffled_answers_give_chance():
    assert 0.4 < auc(fit(EVENTS.shuffled(0), 0, SMALL).exported(), UNSEEN.shuffled(1)) < 0.6


@pytest.mark.parametrize("missing", [*([name] for name in MODALITIES), list(MODALITIES)], ids="+".join)
def test_with_any_modality_missing_the_car_matches_scikit_learn(fitted, model, missing):
    rows = without(UNSEEN.rows(model.windows), missing)
    trust = np.column_stack([fitted.forests[step].predict(with_nan(rows)) for step in TRUST_STEPS])
    expected = fitted.forests["preference"].predict_proba(np.hstack([with_nan(rows), trust]))
    assert np.abs(model(rows) - expected).max() < 1e-4
    assert auc(model, UNSEEN, missing) > 0.75 if len(missing) == 1 else np.ptp(expected, axis=0).max() == 0


def test_a_study_that_never_asked_about_trust_has_one_step():
    unasked = replace(EVENTS, trust={step: np.full(len(EVENTS.driver), np.nan) for step in TRUST_STEPS})
    model = fit(unasked, 0, SMALL).exported()
    assert (model.trust(UNSEEN.rows(model.windows)) == MISSING).all()
    assert auc(model, UNSEEN) > 0.8


def test_upsampling_balances_the_classes_and_loses_no_event():
    picked, _ = upsampled(EVENTS.by_window[1], EVENTS.preference, np.random.default_rng(0))
    assert np.ptp(np.bincount(EVENTS.preference[picked])) == 0
    assert len(np.unique(picked)) == len(EVENTS.driver)


def test_the_scores_are_scikit_learns(model):
    scores, truth = normal(model(UNSEEN.rows(model.windows))), UNSEEN.preference
    found = Scorer(UNSEEN.driver, truth, np.ones((1, 12))).statistics(scores)
    assert found["balanced_accuracy"][0] == pytest.approx(balanced_accuracy_score(truth, scores.argmax(axis=1)))
    assert found["auc"][0] == pytest.approx(roc_auc_score(truth, scores, multi_class="ovr"))


def test_welchs_tests_are_scipys_and_only_the_planted_hold():
    found = differences(EVENTS)
    assert {each.feature for each in found if each.holds} == {"object_8"}
    first, values = found[0], EVENTS.by_window[WHOLE][:, NAMES.index("object_8")] / STEPS
    sides = (values[EVENTS.preference == PREFERENCES.index(name)] for name in (first.preference, "same"))
    assert first.welch_p == pytest.approx(ttest_ind(*sides, equal_var=False).pvalue, abs=0)


def test_drivers_who_merely_differ_fool_welchs_test_but_not_the_one_over_drivers():
    random = np.random.default_rng(0)
    rows = EVENTS.by_window[WHOLE] + random.integers(-5000, 5000, (12, len(NAMES)), np.int32)[EVENTS.driver]
    wish = (random.random(len(rows)) < np.where(EVENTS.driver < 5, 0.1, 0.9)).astype(int)
    found = differences(replace(EVENTS, by_window={WHOLE: rows}, preference=wish))
    assert np.mean([each.welch_p < 0.05 for each in found]) > 0.4
    assert np.mean([each.driver_p < 0.05 for each in found]) < 0.1


def test_a_study_without_answers_is_refused(in_process, tmp_path):
    write_drive(tmp_path / "a.trip", cruising(3), "a", prompts=0)
    assert "no event has an answer" in in_process("evaluate", tmp_path, "--role", "style", fails=True).stderr


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("style") / "study"
    simulate_assisted(folder, drivers=8, drives=2, minutes=5, effects=3)
    return folder


@pytest.mark.slow
def test_a_simulated_effect_is_recovered_and_shuffling_gives_chance(in_process, study):
    def scores(*options):
        results = json.loads(in_process("evaluate", study, "--role", "style", "--folds", 2, "--json", *options).stdout)
        assert sorted(name for fold in results["folds"] for name in fold) == list(Study.open(study).names)
        return results["scores"]["two steps"]["auc"]

    assert scores()["low"] > 0.6
    assert 0.35 < scores("--shuffle")["value"] < 0.65


@pytest.mark.slow
def test_the_cars_answers_equal_evaluates(in_process, study, tmp_path):
    run, bundle, file = tmp_path / "run", tmp_path / "style.dlm", tmp_path / "said.csv"
    trained = in_process("train", study, "--out", run, "--only", "style", "--style-window", "Pupil=5s")
    assert "pupil (5 s)" in trained.stdout
    in_process("export", run, "--out", bundle)
    assert (
        "SIMULATED" in in_process("evaluate", study, "--role", "style", "--model", bundle, "--predictions", file).stdout
    )
    for trip in Study.open(study).drivers[0]:
        options = "--model", bundle, "--rate", 1, "--driver", "sim01", "--data", tmp_path / "data"
        states = parse_states(in_process("replay", trip, *options).stdout)
        estimates = filter(None, (state["style"] and state["style"]["estimate"] for state in states))
        car = {estimate["event"]: estimate["scores"] for estimate in estimates}
        rows = [row for row in csv.DictReader(file.read_text().splitlines()) if row["drive"] == trip.stem]
        assert len(car) > 3
        assert car == {int(row["event"]): {name: round(float(row[name]), 3) for name in PREFERENCES} for row in rows}


def test_a_full_report_has_full_forests_though_no_filter_was_held_out(tmp_path, monkeypatch):
    def refuse(study, recipe, folds, seed):
        raise UnfitError(f"{recipe.trees} trees in {folds} folds")

    monkeypatch.setattr("driveload_tools.roles.style.report.evaluate", refuse)
    data = ReportData("study", Study(tmp_path, ()), [], True, "it has no labels", read_tags(tmp_path / "none.csv"))
    assert f"{Recipe().trees} trees in 5 folds" in section(data).blocks[0].text


@pytest.mark.slow
def test_the_report_has_the_analyses(study, tmp_path):
    few = Study.open(study).only(range(3))
    blocks = section(ReportData.gather("study", few, STARTER, False, read_tags(tmp_path / "none.csv"))).blocks
    assert b"more defensive, AUC" in next(block.svg for block in blocks if isinstance(block, Picture))
    assert {"Left out", "Modality", "Feature"} <= {block.headings[0] for block in blocks if isinstance(block, Table)}
