"""MINIROCKET's classifier: ridge regression on standardised features, with its scores made into probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from driveload.core.records import Floats
from driveload_tools.families import dense
from driveload_tools.families.minirocket import MiniRocket
from driveload_tools.families.training_set import TrainingSet, training_set

MAX_WINDOWS = 4000  # the work grows as their cube
CALIBRATION_WINDOWS = 64
# Standardised features are clipped to this many deviations, in fitting as in int8.
REACH = 4.0
LEAST_DEVIATION = 1e-4
PENALTIES = np.logspace(-3, 3, 13)  # for each feature
MOST_SHARPNESS = 16.0


def fit(
    windows: ArrayLike,
    classes: ArrayLike,
    seed: int,
    *,
    class_count: int | None = None,
    class_weights: Sequence[float] | None = None,
    groups: ArrayLike | None = None,
    features: int = 10_000,
) -> dict[str, NDArray[Any]]:
    """The arrays of a `minirocket` model, from windows × channels × samples and each one's class, counted from 0.

    The penalty and the probabilities are fitted to scores on unseen windows. Windows of one driver resemble each
    other, so give each one's driver in `groups`: then whole drivers are left out.
    """
    given = training_set(windows, classes, class_count, class_weights)
    members = np.arange(len(given.classes)) if groups is None else np.asarray(groups)
    if len(members) > MAX_WINDOWS:
        sampled = np.random.default_rng(seed).choice(len(members), MAX_WINDOWS, replace=False)
        given, members = given.only(sampled), members[sampled]
    transformer = MiniRocket(features, random_state=seed % 2**32).fit(given.windows)
    scaled = transformer.transform(given.windows)
    scaling = np.array([scaled.mean(axis=0), 1 / (REACH * scaled.std(axis=0).clip(min=LEAST_DEVIATION))], np.float32)
    scaled -= scaling[0]
    scaled *= scaling[1]
    scaled.clip(-1, 1, out=scaled)

    weights, biases, unseen = _ridge(scaled, given, members)
    sharpness = _sharpness(unseen, given)
    calibration = given.windows[dense.representative(scaled @ weights + biases, CALIBRATION_WINDOWS)]
    return {
        **transformer.arrays(),
        **dense.layer_arrays([weights * sharpness], [biases * sharpness], softmax=True),
        "input_scaling": scaling,
        "output_scaling": dense.as_they_are(given.class_count),
        "calibration": calibration,
    }


def _ridge(scaled: NDArray[np.float32], given: TrainingSet, groups: NDArray[Any]) -> tuple[Any, Floats, Floats]:
    """Weights, biases, and each row's scores with its group left out.

    In the dual form one decomposition gives those scores exactly, for every penalty and every group.
    """
    root = np.sqrt(given.weights)[:, None]
    middle = (given.weights / len(scaled)).astype(np.float32) @ scaled
    rows = (scaled - middle) * root.astype(np.float32)
    truth = 2.0 * np.eye(given.class_count)[given.classes] - 1
    base = np.average(truth, axis=0, weights=given.weights)
    penalties = PENALTIES * scaled.shape[1] / REACH**2
    # A large constant feature stands for the intercept, which has no penalty.
    values, vectors = np.linalg.eigh(rows @ rows.T + 1e5 * penalties[-1] / len(rows) * root * root.T)
    projected = vectors.T @ ((truth - base) * root)
    blocks = _blocks(groups)

    def solve(penalty: float) -> tuple[Floats, Floats]:
        inverse = 1 / (values.clip(min=0) + penalty)
        dual = vectors @ (inverse[:, None] * projected)
        misses = np.empty_like(dual)
        for block in blocks:
            part = vectors[block]
            misses[block] = np.linalg.solve((part * inverse) @ part.swapaxes(1, 2), dual[block])
        return dual, misses

    dual, misses = min(map(solve, penalties), key=lambda solution: np.square(solution[1]).sum())
    weights = rows.T @ dual.astype(np.float32)
    return weights, base - middle @ weights, truth - misses / root


def _blocks(groups: NDArray[Any]) -> list[NDArray[np.intp]]:
    """The rows of each group, with groups of one size stacked. A lone group cannot be left out, so its rows are."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return [np.arange(len(groups))[:, None]]
    order = np.argsort(numbers, kind="stable")
    return [order[sizes[numbers[order]] == size].reshape(-1, size) for size in np.unique(sizes)]


def _sharpness(scores: Floats, given: TrainingSet) -> float:
    """The gain that gives the softmax its least log loss. One label counts as in doubt, or a clean split has no end."""
    targets = (np.eye(given.class_count)[given.classes] + 1 / scores.size) * given.weights[:, None]

    def loss(gain: float) -> float:
        return -float((targets * log_softmax(gain * scores, axis=1)).sum())

    return float(minimize_scalar(loss, bounds=(0.25, MOST_SHARPNESS)).x)
