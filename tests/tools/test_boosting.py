"""The booster grows the trees that scikit-learn's does, and the car walks them as they were grown."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_native.splitter import Splitter
from driveload_tools.families import trees
from driveload_tools.families.boosting import Boosting, boosted, edges_of, only_read
from driveload_tools.families.quantising import quantise

SETTINGS = Boosting(trees=25, learning_rate=0.2, columns_share=0.4, fewest_rows=40, penalty=3)


def examples(count, missing):
    """No tree can read the second column."""
    random = np.random.default_rng(0)
    values = random.integers(-20, 20, (count, 10)) * [7, 0, *[1] * 8]
    gone = random.random(values.shape) < missing * (values.any(axis=0))
    truth = (values[:, 0] * values[:, 2] + 30 * values[:, 4] + random.normal(0, 300, count) > 0) | gone[:, 3]
    return np.where(gone, MISSING, values).astype(np.int32), truth, random.random(count) + 0.1


def grown(values, truth, weights, directions=None, bins=63):
    edges = [edges_of(column, weights, bins) for column in values.T]
    return boosted(values, edges, truth, SETTINGS, 7, weights, directions)


def their_log_odds(values, truth, weights, directions=None):
    theirs = HistGradientBoostingClassifier(
        max_iter=SETTINGS.trees,
        learning_rate=SETTINGS.learning_rate,
        max_features=SETTINGS.columns_share,
        min_samples_leaf=SETTINGS.fewest_rows,
        l2_regularization=SETTINGS.penalty,
        max_depth=SETTINGS.depth,
        monotonic_cst=directions,
        early_stopping=False,
        random_state=7,
    ).fit(trees.with_nan(values), truth, sample_weight=weights)
    return theirs.decision_function(trees.with_nan(values))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_it_gives_the_log_odds_that_scikit_learn_does(missing):
    values, truth, weights = examples(3000, missing)
    (arrays, baseline), expected = grown(values, truth, weights), their_log_odds(values, truth, weights)
    np.testing.assert_allclose(trees.walk(arrays, values) + baseline, expected, atol=1e-6)
    assert expected.std() > 0.5


def test_columns_keep_to_their_directions_at_no_more_loss_than_scikit_learns():
    """Its trees differ here, as it also makes splits that gain only a rounding error."""
    directions = [0, 0, 1, 0, 1, -1, 0, 0, 0, 0]
    values, truth, weights = examples(3000, 0.2)
    arrays, baseline = grown(values, truth, weights, directions)
    both = trees.walk(arrays, values) + baseline, their_log_odds(values, truth, weights, directions)
    ours, theirs = (np.average(np.logaddexp(0, odds) - truth * odds, weights=weights) for odds in both)
    assert ours <= theirs * 1.02
    for column in 2, 4, 5:
        swept = np.repeat(values[:50], 40, axis=0)
        swept[:, column] = np.tile(np.arange(-20, 20), 50)
        changes = np.diff(trees.walk(arrays, swept).reshape(50, 40)) * directions[column]
        assert changes.min() >= -1e-12
        assert changes.max() > 0


def test_the_car_gives_the_trees_answers_plus_the_staircases_on_10_000_inputs():
    columns, arrays = only_read(grown(*examples(2000, 0.1), bins=16)[0])
    assert 1 not in columns
    random = np.random.default_rng(1)
    inputs = random.choice([*range(-150, 150), MISSING + 1, -MISSING - 1, *[MISSING] * 30], (10_000, len(columns)))
    inputs = inputs.astype(np.int32)
    edges, heights = [-20, -5, 5, 20], random.normal(size=(len(columns), 5))
    steps = np.where(inputs == MISSING, 2, np.searchsorted(edges, inputs))
    expected = trees.walk(arrays, inputs) + heights[range(len(columns)), steps].sum(axis=1)
    both = trees.joined([trees.staircases(edges, heights, 2), arrays])
    exported = evaluator(quantise(Model("distraction", "default", "trees", (Feature("speed"),) * len(columns), both)))
    assert np.abs(exported.sums(inputs) / EVIDENCE_PER_BIT - expected).max() < 1e-4


def test_a_value_that_training_never_missed_goes_with_the_most_rows():
    values = np.arange(1000, dtype=np.int32)[:, None]
    arrays, _ = grown(values, values[:, 0] < 200, np.ones(1000))
    low, high, missing = trees.walk(arrays, np.array([[100], [700], [MISSING]], np.int32))
    assert missing == pytest.approx(high, abs=0.5)
    assert low > high + 4


def test_bins_weigh_the_same():
    weights = np.where(np.arange(100) < 25, 3.0, 1.0)
    assert edges_of(np.arange(100, dtype=np.int32), weights, 2).tolist() == [24]


def test_the_kernel_refuses_what_it_does_not_hold():
    values, directions = np.zeros((9, 1), np.int32), np.zeros(1, np.int32)
    with pytest.raises(ValueError, match="at most 255 bins"):
        Splitter(values, [np.arange(255)], directions, 1, 1)
    splitter = Splitter(values, [np.arange(3)], directions, 1, 1)
    with pytest.raises(ValueError, match="finite"):
        splitter.begin_tree(*np.full((2, 9), np.nan, np.float32))
    for start, stop, column in (0, 10, 0), (-1, 3, 0), (0, 9, 1):
        with pytest.raises(IndexError):
            splitter.best_split(start, stop, np.array([column]), 0, -1, 1)
        with pytest.raises(IndexError):
            splitter.part(start, stop, column, 0, True)
