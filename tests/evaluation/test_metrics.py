from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from driveload.core.labels import Label, prompt_label
from driveload.core.records import SECOND
from driveload_tools.evaluation.bootstrap import Estimate, estimate, quantile, weightings
from driveload_tools.evaluation.cases import Prediction, cases_of, detection, spells_of
from driveload_tools.evaluation.metrics import Cases, classification


def random_drivers(random, count, spread=0.5):
    drivers = []
    for size in random.integers(30, 90, count):
        truth = random.random(size) < random.uniform(0.2, 0.6)
        skill = random.normal(1, spread)
        chance = (1 / (1 + np.exp(0.5 - skill * truth - random.normal(size=size)))).round(2)
        drivers.append(Cases(truth, chance, chance > 0.5))
    return drivers


def trip(levels, labels):
    """A second for each letter: h is high, and anything else low."""
    high = np.array([letter == "h" for letter in levels])
    seconds = np.arange(len(levels))
    return Prediction("a", Path(), seconds * SECOND, seconds / 100, np.where(high, "high", "low"), ~high, labels)


def task(start, end, value):
    return Label(start * SECOND, end * SECOND, value, "task")


def test_each_weighting_scores_as_scikit_learn_does_the_resampled_drivers():
    drivers = random_drivers(np.random.default_rng(0), 6)
    weights = weightings(6, seed=1)[:5]
    scores = classification(drivers, weights)
    for row, counts in enumerate(weights.astype(int)):
        drawn = [cases for cases, count in zip(drivers, counts, strict=True) for _ in range(count)]
        truth, chance, said = map(np.concatenate, zip(*drawn, strict=True))
        bins = [np.minimum(np.floor(chance * 10), 9) == bin_ for bin_ in range(10)]
        expected = {
            "accuracy": metrics.accuracy_score(truth, said),
            "precision": metrics.precision_score(truth, said),
            "recall": metrics.recall_score(truth, said),
            "specificity": metrics.recall_score(~truth, ~said),
            "f1": metrics.f1_score(truth, said),
            "auc": metrics.roc_auc_score(truth, chance),
            "mean_driver_auc": np.mean([metrics.roc_auc_score(own.truth, own.chance) for own in drawn]),
            "brier": metrics.brier_score_loss(truth, chance),
            "calibration_error": sum(b.mean() * abs(chance[b].mean() - truth[b].mean()) for b in bins if b.any()),
            "coverage": 1,
        }
        assert {name: values[row] for name, values in scores.items()} == pytest.approx(expected)


def test_intervals_cover_the_population_about_as_often_as_they_claim():
    random = np.random.default_rng(2)
    truth, chance, _ = map(np.concatenate, zip(*random_drivers(random, 3000, spread=1), strict=True))
    population, weights = metrics.roc_auc_score(truth, chance), weightings(20, 0)[:400]
    found = [estimate(classification(random_drivers(random, 20, spread=1), weights)["auc"]) for _ in range(100)]
    assert 85 <= sum(own.low <= population <= own.high for own in found) <= 99


def test_few_drivers_get_no_interval_and_one_class_no_auc():
    calm = Cases(np.zeros(4, bool), np.full(4, 0.2), np.zeros(4, bool))
    scores = classification([calm, calm], weightings(2, 0))
    assert estimate(scores["accuracy"]) == Estimate(1.0)
    assert [estimate(scores[name]) for name in ("auc", "recall", "precision", "f1")] == [Estimate(None)] * 4


def test_abstaining_scores_as_the_base_rate_does():
    silent = Cases(np.array([True, False, False, False]), np.full(4, np.nan), np.zeros(4, bool))
    scores = classification([silent], np.ones((1, 1)))
    assert [scores[name][0] for name in ("coverage", "auc", "brier", "recall")] == [0, 0.5, 0.25 * 0.75, 0]


def test_a_quantile_counts_each_driver_as_often_as_drawn():
    values, weights = [np.array([1.0, 2.0]), np.array([9.0]), np.zeros(0)], np.array([[1, 1, 1], [1, 3, 0], [0, 0, 3]])
    np.testing.assert_array_equal(quantile(weights, values, 0.5), [2, 9, np.nan])


def test_a_prompt_counts_once_at_its_onset_and_a_task_by_the_second():
    beyond_the_end = prompt_label(90 * SECOND, True)
    labels = [prompt_label(round(4.7 * SECOND), True), task(10, 13, 0), beyond_the_end]
    cases = cases_of([trip("." * 20, labels)])
    assert sorted(zip(cases.chance, cases.truth, strict=True)) == [(0.05, 1), (0.1, 0), (0.11, 0), (0.12, 0)]


def test_delay_and_false_alarms_against_intervals():
    labels = [task(0, 10, 0), task(10, 15, 1), task(15, 20, 0), task(20, 25, 1)]
    spells = spells_of([trip("..hh.h.." + ".....hhhh." + "......." + "..hh.", labels)])
    np.testing.assert_array_equal(spells.delays, [3, np.nan])
    scores = detection([spells], np.ones((1, 1)))
    assert {name: values[0] for name, values in scores.items()} == pytest.approx(
        {"detected": 0.5, "median_delay_s": 3, "false_alarms_an_hour": 2 * 3600 / 15}
    )


def test_prompts_stand_for_the_seconds_nearest_to_them():
    labels = [prompt_label(onset * SECOND, high) for onset, high in [(3, False), (10, True), (17, True), (24, False)]]
    spells = spells_of([trip("h........hh............h.........hh..", labels)])
    assert (spells.delays.tolist(), spells.false_alarms, spells.low_seconds) == ([2], 2, 7 + 9)
