from itertools import product

import numpy as np
import pytest

from driveload.core.advice import GROUPS, LEVELS, Levels
from driveload.estimators.advisor.levels import Surface, speed_level
from driveload.estimators.advisor.rules import CASE_ROWS, SCORES, permitted, proposals_of

PATTERNS = [Levels(*levels) for levels in product((None, *LEVELS), repeat=4)]
MODELS = {
    **{name: score.groups(CASE_ROWS) for name, score in SCORES.items()},
    **{f"always {advice}": np.full(81, group) for group, advice in enumerate(GROUPS)},
    "backwards": 4 - SCORES["score"].groups(CASE_ROWS),
    **{f"random {seed}": np.random.default_rng(seed).integers(5, size=81) for seed in range(4)},
}


def test_the_score_has_the_papers_mean_deviation_and_five_groups():
    values = SCORES["score"].values(CASE_ROWS)
    assert (len(values), values.mean(), round(values.std(ddof=1), 4)) == (81, 7, 1.4811)
    papers, _ = np.histogram(values, [0, 4.9, 6.35, 7.7, 9.1, 99])
    assert np.bincount(SCORES["score"].groups(CASE_ROWS)).tolist() == papers.tolist() == [6, 18, 33, 18, 6]


def test_the_sum_has_the_papers_mean_and_deviation_and_five_even_groups():
    values = SCORES["sum"].values(CASE_ROWS)
    assert (values.mean(), round(values.std(ddof=1), 2), len(set(values))) == (8, 1.64, 9)
    assert np.bincount(SCORES["sum"].groups(CASE_ROWS)).tolist() == [15, 16, 19, 16, 15]


@pytest.mark.parametrize("model", MODELS)
def test_the_rules_hold_in_every_case_with_any_input_missing(model):
    proposals = proposals_of(MODELS[model])
    for levels, workload, clear in product(PATTERNS, ("low", "high", "unknown"), (True, False)):
        advice, worst = permitted(proposals, levels, workload, clear), levels[:3].count(3)
        if advice == "speed_up":
            assert (levels[:3], workload, clear) == ((1, 1, 1), "low", True)
        assert worst >= {"slow_down": 1, "brake": 2, "stop": 2}.get(advice, 0)
        if levels.speed == 3:
            assert advice in ("slow_down", "brake", "stop")
        # Knowing more could only have confirmed it, so it does not rest on what is unknown.
        for name, level in product((name for name in Levels._fields if getattr(levels, name) is None), LEVELS):
            knowing = permitted(proposals, levels._replace(**{name: level}), workload, clear)
            if advice:
                assert knowing == advice if advice == "speed_up" else GROUPS.index(knowing) >= GROUPS.index(advice)


@pytest.mark.parametrize(
    ("levels", "advice"),
    [
        ((2, 1, 1, 2), None),
        ((2, 1, 1, 3), None),  # which the score alone would hurry
        ((1, 2, 1, 3), None),  # likewise
        ((1, 1, 1, None), "speed_up"),
        ((1, 1, None, 3), None),
        ((3, None, None, None), "slow_down"),
        ((2, 1, 3, None), "slow_down"),
        ((None, 1, 3, None), None),
        ((3, 3, 1, 2), "brake"),
        ((3, 3, 1, None), "slow_down"),
        ((3, 3, 3, None), "stop"),
    ],
)
def test_what_the_score_advises(levels, advice):
    assert permitted(proposals_of(MODELS["score"]), Levels(*levels), "low", True) == advice


@pytest.mark.parametrize(
    ("speed", "limit", "level"),
    [(69, 100, 1), (70, 100, 2), (110, 100, 2), (111, 100, 3), (35, 30, 2), (36, 30, 3), (200, None, None)],
)
def test_speed_level(speed, limit, level):
    assert speed_level(speed, limit) == level


@pytest.mark.parametrize(
    ("wipers", "celsius", "slipping", "supplied", "level"),
    [
        (None, None, None, None, None),
        (0, None, False, None, None),
        (None, 20, False, None, None),
        (0, 20, None, None, 1),
        (None, None, None, "dry", 1),
        (1, None, None, "dry", 2),
        (0, 0, None, None, 2),
        (None, None, True, None, 2),
        (0, 20, False, "wet", 2),
        (3, 20, None, None, 3),
        (1, 2, None, None, 3),
        (None, None, True, "wet", 3),
        (0, 20, False, "slippery", 3),
    ],
)
def test_road_level(wipers, celsius, slipping, supplied, level):
    assert Surface().level(0, wipers, celsius, slipping, supplied) == level
