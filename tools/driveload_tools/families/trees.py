"""The trees family on the desktop: scikit-learn's boosted trees and random forests as flat arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.container import Arrays
from driveload.core.records import MISSING, Floats, Int64s

LEAF = -1
_LARGEST = 2**31 - 1


def with_nan(inputs: NDArray[np.int32]) -> Floats:
    """As scikit-learn wants them."""
    return np.where(inputs == MISSING, np.nan, inputs)


def flatten_boosted(booster: Any) -> tuple[list[int], Arrays]:
    """The columns that a fitted HistGradientBoostingClassifier reads, and its trees over those columns alone.

    The values sum to its log odds, less its baseline. It has no public view of its trees.
    """
    roots: list[int] = []
    nodes: list[list[int]] = []
    values: list[float] = []
    for (predictor,) in booster._predictors:
        tree, first = predictor.nodes, len(nodes)
        means = _mean_leaves(tree)
        roots.append(first)
        order = [0]
        for position in order:  # breadth first, so that children stand side by side
            node = tree[position]
            values.append(means[position])
            if node["is_leaf"]:
                nodes.append([LEAF, 0, 0, 0])
                continue
            left, threshold = first + len(order), int(np.clip(np.floor(node["num_threshold"]), MISSING, _LARGEST))
            nodes.append([int(node["feature_idx"]), threshold, left, left + (not node["missing_go_to_left"])])
            order += [node["left"], node["right"]]
    flat = np.array(nodes, np.int32)
    inner = flat[:, 0] != LEAF
    columns, flat[inner, 0] = np.unique(flat[inner, 0], return_inverse=True)
    return columns.tolist() or [0], {"roots": np.array(roots, np.int32), "nodes": flat, "values": np.array(values)}


def walk(arrays: Arrays, inputs: NDArray[np.int32]) -> Floats:
    """The float answer for each row of inputs."""
    column, threshold, left, if_missing = arrays["nodes"].T
    at = np.tile(arrays["roots"], (len(inputs), 1))
    while (inner := column[at] >= 0).any():
        x = np.take_along_axis(inputs, column[at].clip(min=0), axis=1)
        at = np.where(inner, np.where(x == MISSING, if_missing[at], left[at] + (x > threshold[at])), at)
    return np.asarray(arrays["values"][at].sum(axis=1))


def _mean_leaves(tree: NDArray[np.void]) -> list[float]:
    """Under each node, by their rows. Children come after their parent."""
    means, counts, lefts, rights = (tree[field].tolist() for field in ("value", "count", "left", "right"))
    for node in np.flatnonzero(tree["is_leaf"] == 0)[::-1].tolist():
        left, right = lefts[node], rights[node]
        means[node] = (means[left] * counts[left] + means[right] * counts[right]) / (counts[left] + counts[right])
    return list(means)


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


def whole_booster(booster: Any) -> Arrays:
    """Trees over all of its columns, whose values sum to its log odds."""
    columns, arrays = flatten_boosted(booster)
    nodes = arrays["nodes"]
    nodes[:, 0] = np.where(nodes[:, 0] == LEAF, LEAF, np.take(columns, nodes[:, 0]))
    return joined([arrays, constant(booster._baseline_prediction.item())])


def constant(value: float) -> Arrays:
    return {"roots": np.zeros(1, np.int32), "nodes": np.array([[LEAF, 0, 0, 0]], np.int32), "values": np.array([value])}


def edges_of(column: NDArray[np.int32], weights: Floats, bins: int) -> Int64s:
    """The greatest value of each bin but the last. Bins weigh the same, unless each value can have its own."""
    there = column != MISSING
    values, which = np.unique(column[there].astype(np.int64), return_inverse=True)
    if len(values) <= bins:
        return np.asarray((values[:-1] + values[1:]) // 2)
    totals = np.bincount(which, weights[there]).cumsum()
    return np.unique(values[np.searchsorted(totals, totals[-1] * np.arange(1, bins) / bins)])


def binned(values: NDArray[np.int32], edges: Sequence[Int64s]) -> Floats:
    """Each value's bin, or NaN."""
    numbers = np.transpose([np.searchsorted(own, column) for own, column in zip(edges, values.T, strict=True)])
    return np.where(values == MISSING, np.nan, numbers)


def unbinned(arrays: Arrays, edges: Sequence[Int64s]) -> Arrays:
    """Flat trees over bins, as the same trees over values. A split beyond the edges parts off only what is missing."""
    nodes = arrays["nodes"].copy()
    for node in nodes:
        if node[0] >= 0 and node[1] < len(edges[node[0]]):
            node[1] = edges[node[0]][node[1]]
    return {**arrays, "nodes": nodes}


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
