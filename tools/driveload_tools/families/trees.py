"""The trees family on the desktop: flat arrays of trees, and scikit-learn's random forests as such."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.container import Arrays
from driveload.core.records import MISSING, Floats

LEAF = -1


def with_nan(inputs: NDArray[np.int32]) -> Floats:
    """As scikit-learn wants them."""
    return np.where(inputs == MISSING, np.nan, inputs)


def walk(arrays: Arrays, inputs: NDArray[np.int32]) -> Floats:
    """The float answer for each row of inputs."""
    column, threshold, left, if_missing = arrays["nodes"].T
    at = np.tile(arrays["roots"], (len(inputs), 1))
    while (inner := column[at] >= 0).any():
        x = np.take_along_axis(inputs, column[at].clip(min=0), axis=1)
        at = np.where(inner, np.where(x == MISSING, if_missing[at], left[at] + (x > threshold[at])), at)
    return np.asarray(arrays["values"][at].sum(axis=1))


def staircases(edges: Sequence[int], heights: Floats, if_missing: int) -> Arrays:
    """An additive model: for each input a tree with a leaf for each step, of which a missing input takes `if_missing`.

    `heights` are inputs × steps, and step i holds what is over edge i - 1 and at most edge i.
    """
    spans, nodes = [range(len(edges) + 1)], []
    for span in spans:
        if len(span) == 1:
            nodes.append([LEAF, 0, 0, 0])
            continue
        middle = span.start + len(span) // 2
        nodes.append([0, edges[middle - 1], len(spans), len(spans) + (if_missing >= middle)])
        spans += [range(span.start, middle), range(middle, span.stop)]
    shape, each = np.array(nodes, np.int32), []
    for column, own in enumerate(heights):
        tree = shape.copy()
        tree[shape[:, 0] != LEAF, 0] = column
        values = np.array([own[span.start : span.stop].mean() for span in spans])
        each.append({"roots": np.zeros(1, np.int32), "nodes": tree, "values": values})
    return joined(each)


def joined(forests: Sequence[Arrays]) -> Arrays:
    """The sum of forests that read the same inputs."""
    roots, nodes, first = [], [], 0
    for forest in forests:
        roots.append(forest["roots"] + first)
        nodes.append(forest["nodes"] + np.outer(forest["nodes"][:, 0] != LEAF, [0, 0, first, first]))
        first += len(forest["nodes"])
    values = np.concatenate([forest["values"] for forest in forests])
    return {"roots": np.concatenate(roots, dtype=np.int32), "nodes": np.vstack(nodes, dtype=np.int32), "values": values}


def constant(value: float) -> Arrays:
    return {"roots": np.zeros(1, np.int32), "nodes": np.array([[LEAF, 0, 0, 0]], np.int32), "values": np.array([value])}


def of_regressor(forest: Any) -> Arrays:
    """Trees whose values sum to its prediction."""
    return _flattened(forest, np.ones(1))


def of_classifier(forest: Any, label: Any) -> Arrays:
    """Trees whose values sum to its probability of this class, which is zero for one that it never saw."""
    return _flattened(forest, np.asarray(forest.classes_ == label, float))


def _flattened(forest: Any, weights: Floats) -> Arrays:
    return joined([_tree(member.tree_, weights / len(forest.estimators_)) for member in forest.estimators_])


def _tree(tree: Any, weights: Floats) -> Arrays:
    inner = tree.children_left >= 0
    # Children must stand side by side, after their parent. scikit-learn numbers a parent before its children.
    order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[inner])
    left = 2 * np.cumsum(inner) - 1
    nodes = np.column_stack([tree.feature, _in_integers(tree.threshold), left, left + 1 - tree.missing_go_to_left])
    nodes[~inner] = LEAF, 0, 0, 0
    return {
        "roots": np.zeros(1, np.int32),
        "nodes": nodes[order].astype(np.int32),
        "values": tree.value[order, 0] @ weights,
    }


def _in_integers(thresholds: Floats) -> NDArray[np.int64]:
    """The largest input that goes left. scikit-learn rounds inputs to single precision, which shows from 2^24 up."""
    wanted = thresholds.clip(MISSING, -MISSING)
    below = wanted.astype(np.float32)
    below = np.where(below > wanted, np.nextafter(below, np.float32(-np.inf)), below)
    halfway = np.floor((below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2)
    return np.asarray(halfway - (halfway.astype(np.float32) > wanted), np.int64).clip(MISSING, -MISSING - 1)
