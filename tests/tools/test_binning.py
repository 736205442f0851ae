import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from driveload.core.records import MISSING
from driveload_tools.families import trees
from driveload_tools.families import trees as binning


def test_trees_over_bins_say_the_same_of_the_values():
    random = np.random.default_rng(0)
    values = np.column_stack([random.integers(-9999, 9999, 2000), 10 * random.integers(0, 5, 2000)]).astype(np.int32)
    hidden = random.random(2000) < 0.2
    high = (values[:, 0] > 1234) ^ (values[:, 1] > 15) | hidden
    values[hidden, 0] = MISSING
    edges = [binning.edges_of(column, np.ones(2000), 16) for column in values.T]
    bins = binning.binned(values, edges)
    booster = HistGradientBoostingClassifier(max_iter=5, max_bins=16).fit(bins, high)
    columns, arrays = trees.flatten_boosted(booster)
    found = trees.walk(binning.unbinned(arrays, [edges[column] for column in columns]), values[:, columns])
    np.testing.assert_allclose(found + booster._baseline_prediction.item(), booster.decision_function(bins))


def test_bins_weigh_the_same():
    weights = np.where(np.arange(100) < 25, 3.0, 1.0)
    assert binning.edges_of(np.arange(100, dtype=np.int32), weights, 2).tolist() == [24]
