"""Boosted trees against the same trees in scikit-learn: growing them, and walking them for one input at a time."""

from functools import partial

import numpy as np
from measure import Figure, best_of, require, seconds_for
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_native.splitter import MOST_BINS
from driveload_tools.families.boosting import Boosting, boosted, edges_of
from driveload_tools.families.quantising import quantise
from driveload_tools.families.trees import constant, joined, with_nan

TARGET = 50
ROUNDS, CALLS = 5, 100
INPUTS, COLUMNS = 10_000, 188
SETTINGS = Boosting(trees=150, learning_rate=0.1, columns_share=0.08, fewest_rows=50, penalty=30)
TOLERANCE = 1e-4  # of the log odds


def figures():
    random = np.random.default_rng(0)
    values = random.normal(0, 256, (2 * INPUTS, COLUMNS))
    busy = values[:, :20].sum(axis=1) + values[:, 20] * values[:, 21] / 100 > random.normal(0, 500, len(values))
    coarse = np.where(random.random(values.shape) < 0.1, MISSING, values // 32).astype(np.int32)
    training, inputs = np.split(coarse, 2)
    truth, weights = busy[:INPUTS], np.ones(INPUTS)
    booster = HistGradientBoostingClassifier(
        max_iter=SETTINGS.trees,
        max_depth=SETTINGS.depth,
        max_features=SETTINGS.columns_share,
        min_samples_leaf=SETTINGS.fewest_rows,
        l2_regularization=SETTINGS.penalty,
        early_stopping=False,
        random_state=0,
    )

    def grow():
        return boosted(training, [edges_of(each, weights, MOST_BINS) for each in training.T], truth, SETTINGS, 0)

    with threadpool_limits(1):  # threads only slow it on one input
        theirs = seconds_for(booster.fit, with_nan(training), truth)
        yield Figure("boosting", "s", seconds_for(grow), "scikit-learn", theirs)
        forest, baseline = grow()
        model = Model(
            "distraction", "default", "trees", (Feature("speed"),) * COLUMNS, joined([forest, constant(baseline)])
        )
        trees, floats = evaluator(quantise(model)), with_nan(inputs)
        gap = np.abs(trees.sums(training) / EVIDENCE_PER_BIT - booster.decision_function(with_nan(training))).max()
        require(gap < TOLERANCE, f"the log odds differ by {gap}")
        contenders = {"ours": (trees.sums, inputs), "theirs": (booster.decision_function, floats)}
        best = best_of(ROUNDS, {name: partial(seconds_for, one_by_one, *each) for name, each in contenders.items()})
    yield Figure(
        f"one input, within {gap:.1g}", "ns", best["ours"] / CALLS, "scikit-learn", best["theirs"] / CALLS, TARGET
    )


def one_by_one(score, inputs):
    for row in range(CALLS):
        score(inputs[row : row + 1])
