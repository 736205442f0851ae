"""A support vector machine with the RBF kernel, whose C and gamma are searched inside its training data."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.svm import SVC

from driveload.core.records import MISSING, Floats
from driveload_tools.families.scaling import Scaling
from driveload_tools.families.sequences import Sequences
from driveload_tools.study.folds import group_folds, splits_of

LEAST_POWER, MOST_POWER = -5, 5
FOLDS = 3
# Training time grows with the square of the rows, and neighbouring seconds repeat each other.
MOST_ROWS, MOST_SEARCH_ROWS, LEAST_STRIDE = 2000, 900, 5
FARTHEST = 4  # standard deviations
_CHUNK = 512


class Powers(NamedTuple):
    """Of two."""

    c: int
    gamma: int


@dataclass(frozen=True, slots=True)
class Machine:
    scaling: Scaling
    powers: Powers
    vectors: Floats
    weights: Floats
    intercept: float

    def margins(self, values: NDArray[np.int32]) -> Floats:
        """Positive for distraction; NaN where none of its measures is there. It is many times as fast as LIBSVM."""
        rows, vectors = _within_reach(self.scaling(values)).astype(np.float32), self.vectors.astype(np.float32)
        lengths, weights = np.square(vectors).sum(axis=1), self.weights.astype(np.float32)
        margins = np.empty(len(rows))
        for start in range(0, len(rows), _CHUNK):
            own = rows[start : start + _CHUNK]
            nearness = own @ (2 * vectors.T) - lengths - np.square(own).sum(axis=1, keepdims=True)
            # Further out the kernel is nothing, and denormal numbers are slow.
            margins[start : start + _CHUNK] = np.exp(np.maximum(nearness * 2.0**self.powers.gamma, -50)) @ weights
        informed = (values[:, self.scaling.gains > 0] != MISSING).any(axis=1)
        return np.where(informed, margins + self.intercept, np.nan)


def fit(data: Sequences, powers: Powers | None = None) -> Machine:
    """`powers` are searched unless they are given."""
    powers = powers or search(data)
    scaling, rows, task = _sample(data, _thinned(data, MOST_ROWS))
    support, weights, intercept = _solve(np.exp(-(2.0**powers.gamma) * _distances(rows)), task, powers)
    return Machine(scaling, powers, rows[support], weights, intercept)


def search(data: Sequences) -> Powers:
    """Climbs the grid by cross-validated accuracy, from LIBSVM's defaults, in steps of four times and then of two."""
    chosen = _thinned(data, MOST_SEARCH_ROWS)
    scaling, rows, task = _sample(data, chosen)
    distances, splits = _distances(rows), splits_of(group_folds(data.group, FOLDS)[chosen])

    @cache
    def kernels(gamma: int) -> list[tuple[Floats, Floats]]:
        kernel = np.exp(-(2.0**gamma) * distances)
        return [(kernel[in_training][:, in_training], kernel[out][:, in_training]) for in_training, out in splits]

    @cache
    def right(powers: Powers) -> int:
        count = 0
        for (in_training, out), (within, across) in zip(splits, kernels(powers.gamma), strict=True):
            support, weights, intercept = _solve(within, task[in_training], powers)
            count += int(((across[:, support] @ weights + intercept > 0) == task[out]).sum())
        return count

    measures = int(np.count_nonzero(scaling.gains)) or 1
    best = Powers(0, max(LEAST_POWER, -round(np.log2(measures))))
    for step in 2, 1:
        while (better := max([best, *_neighbours(best, step)], key=right)) != best:
            best = better
    return best


def _neighbours(at: Powers, step: int) -> list[Powers]:
    moved = (Powers(at.c + c, at.gamma + gamma) for c, gamma in ((step, 0), (-step, 0), (0, step), (0, -step)))
    return [powers for powers in moved if min(powers) >= LEAST_POWER and max(powers) <= MOST_POWER]


def _thinned(data: Sequences, most: int) -> NDArray[np.intp]:
    usable = np.flatnonzero(data.labelled & (data.values != MISSING).any(axis=1))
    return usable[:: max(-(-len(usable) // most), LEAST_STRIDE)]


def _sample(data: Sequences, chosen: NDArray[np.intp]) -> tuple[Scaling, Floats, NDArray[np.bool_]]:
    scaling = Scaling.of(data.values[chosen])
    return scaling, _within_reach(scaling(data.values[chosen])), data.task[chosen] == 1


def _within_reach(rows: Floats) -> Floats:
    return rows.clip(-FARTHEST, FARTHEST)


def _distances(rows: Floats) -> Floats:
    return np.asarray(cdist(rows, rows, "sqeuclidean"))


def _solve(kernel: Floats, task: NDArray[np.bool_], powers: Powers) -> tuple[NDArray[np.intp], Floats, float]:
    """The support vectors' rows, their weights and the intercept. With one class, it always says that class."""
    if task.all() or not task.any():
        return np.zeros(0, np.intp), np.zeros(0), 1.0 if task.any() else -1.0
    with config_context(assume_finite=True, skip_parameter_validation=True):
        solved = SVC(C=2.0**powers.c, kernel="precomputed").fit(kernel, task)
    return solved.support_, solved.dual_coef_[0], float(solved.intercept_[0])
