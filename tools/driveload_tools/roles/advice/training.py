"""The advisor's learnt second stage. Nobody has labelled advice, so it learns the score from generated levels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.records import Floats
from driveload.estimators.advisor.rules import CASE_ROWS, CASES, DEFAULT, SCORES, nearest_groups
from driveload_tools.families import linear, regressors

Groups = NDArray[np.intp]

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, tuple[int, int]], Floats]] = {
    "uniform": lambda random, shape: random.uniform(1, 3, shape),
    "normal": lambda random, shape: random.normal(2, 0.3, shape).clip(1, 3),
    "triangular": lambda random, shape: random.triangular(1, 2, 3, shape),
}
HIDDEN = 3
DRAWN = 1000
_STEPS = 1000  # in a level, since the regressors take integers


def draw(distribution: str, count: int, random: np.random.Generator) -> Floats:
    """Rows of four levels, which as in the paper are not whole numbers."""
    return DISTRIBUTIONS[distribution](random, (count, len(CASES[0])))


def groups_of(rows: Floats) -> Groups:
    return SCORES[DEFAULT].groups(rows)


def learn(kind: str, rows: Floats, groups: Groups, seed: int) -> Callable[[Floats], Floats]:
    """Returns scikit-learn's answers, as positions among the five groups. Its settings are searched in `rows`."""
    inputs, targets = _in_steps(rows), groups.astype(float)
    settings = regressors.search(kind, inputs, targets, seed, hidden=HIDDEN)
    fitted = regressors.fit(kind, inputs, targets, seed, settings, HIDDEN)
    return lambda others: fitted.predict(_in_steps(others))


def for_the_car(kind: str, seed: int) -> Callable[[Floats], Floats]:
    """The car meets only whole levels, and those lie at the very edge of what is drawn, so it learns them too."""
    rows = np.vstack([draw("uniform", DRAWN, np.random.default_rng(seed)), CASE_ROWS])
    return learn(kind, rows, groups_of(rows), seed)


def as_model(kind: str, predict: Callable[[Floats], Floats], seed: int) -> Model:
    """There are only 81 cases, so its answers to them are the whole model: exact, and needing no interpreter."""
    groups = nearest_groups(predict(CASE_ROWS))
    arrays = linear.arrays_of(groups[:, None].astype(float), np.zeros(1), np.eye(len(CASES)))
    trained_on = {"origins": ["generated"], "rows": DRAWN + len(CASES), "seed": seed}
    scores = {"cases_as_the_score": int((groups == groups_of(CASE_ROWS)).sum())}
    return Model("advice", kind, "linear", (), arrays, {}, trained_on, scores)


def _in_steps(rows: Floats) -> regressors.Rows:
    return np.asarray(np.rint(rows * _STEPS), np.int32)
