"""Gradient-boosted trees for two classes, grown straight into the flat arrays that the car walks.

The method is that of scikit-learn's HistGradientBoostingClassifier, against which the tests check it. That sums a
histogram of every column at each node, and this only of the few that the node may use, which is many times faster.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.container import Arrays
from driveload.core.records import MISSING, Floats, Int64s
from driveload_native.splitter import Splitter
from driveload_tools.families.trees import LEAF, joined

_LARGEST = 2**31 - 1


class Boosting(NamedTuple):
    trees: int
    learning_rate: float
    columns_share: float  # that each node may use
    fewest_rows: int  # in a leaf
    penalty: float  # on the square of a leaf's value
    depth: int = 4


@dataclass(slots=True)
class _Node:
    start: int  # of its rows, in the splitter's order
    stop: int
    value: float = 0
    lowest: float = -math.inf  # of the values under it, so that a column's direction holds
    highest: float = math.inf
    depth: int = 0
    split: tuple[int, int, bool] | None = None  # the column, the last bin on the left, and whether missing goes there
    children: "tuple[_Node, ...]" = ()


def edges_of(column: NDArray[np.int32], weights: Floats, bins: int) -> Int64s:
    """The greatest value of each bin but the last. Bins weigh the same, unless each value can have its own."""
    there = column != MISSING
    values, which = np.unique(column[there].astype(np.int64), return_inverse=True)
    if len(values) <= bins:
        return np.asarray((values[:-1] + values[1:]) // 2)
    totals = np.bincount(which, weights[there]).cumsum()
    return np.unique(values[np.searchsorted(totals, totals[-1] * np.arange(1, bins) / bins)])


def boosted(
    values: NDArray[np.int32],
    edges: Sequence[Int64s],
    truth: NDArray[np.bool_],
    settings: Boosting,
    seed: int,
    weights: Floats | None = None,
    directions: Sequence[int] | None = None,
) -> tuple[Arrays, float]:
    """Trees whose values sum to the log odds of `truth`, less those of the whole; and those of the whole.

    A column with a direction of 1 or -1 can only raise or lower the odds as it grows.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    grower = _Grower(values, edges, directions or [0] * len(edges), settings, seed)
    share = float(np.clip(np.average(truth, weights=weights), 1e-12, 1 - 1e-12))
    baseline = math.log(share / (1 - share))
    log_odds, forest = np.full(len(truth), baseline), []
    for _ in range(settings.trees):
        chances = 1 / (1 + np.exp(-log_odds))
        nodes = grower.grow((chances - truth) * weights, chances * (1 - chances) * weights)
        for leaf in (node for node in nodes if not node.children):
            log_odds[grower.splitter.order[leaf.start : leaf.stop]] += settings.learning_rate * leaf.value
        forest.append(_flat(nodes, edges, settings.learning_rate))
    return joined(forest), baseline


def only_read(arrays: Arrays) -> tuple[list[int], Arrays]:
    """The columns that the trees read, and the same trees over those columns alone."""
    nodes = arrays["nodes"].copy()
    inner = nodes[:, 0] != LEAF
    columns, nodes[inner, 0] = np.unique(nodes[inner, 0], return_inverse=True)
    return columns.tolist() or [0], {**arrays, "nodes": nodes}


class _Grower:
    def __init__(
        self,
        values: NDArray[np.int32],
        edges: Sequence[Int64s],
        directions: Sequence[int],
        settings: Boosting,
        seed: int,
    ) -> None:
        self.splitter = Splitter(values, edges, np.array(directions, np.int32), settings.fewest_rows, settings.penalty)
        self._directions, self._settings = directions, settings
        self._usable = np.arange(len(edges)) < max(math.ceil(settings.columns_share * len(edges)), 1)
        # As scikit-learn draws the columns, so that a seed gives the trees that it gave with that.
        seeds = np.random.RandomState(seed).randint(np.iinfo(np.uint32).max, size=2, dtype="u8")
        self._random = np.random.default_rng(seeds[1])

    def grow(self, gradients: Floats, hessians: Floats) -> list[_Node]:
        """One tree's nodes, breadth first. It is the split with the most gain that is made next."""
        self.splitter.begin_tree(gradients.astype(np.float32), hessians.astype(np.float32))
        nodes = [_Node(0, len(gradients))]
        waiting: list[tuple[float, int, _Node, float, float]] = []
        new: Sequence[_Node] = nodes
        while True:
            for node in new:
                if node.depth < self._settings.depth and node.stop - node.start >= 2 * self._settings.fewest_rows:
                    columns = np.flatnonzero(self._random.permutation(self._usable))
                    found = self.splitter.best_split(
                        node.start, node.stop, columns, node.value, node.lowest, node.highest
                    )
                    if found:
                        node.split = found[1:4]
                        heappush(waiting, (-found[0], node.start, node, *found[4:]))
            if not waiting:
                break
            new = self._divide(*heappop(waiting)[2:])
        for node in nodes:  # which grows meanwhile
            nodes += node.children
        return nodes

    def _divide(self, node: _Node, left_value: float, right_value: float) -> Sequence[_Node]:
        assert node.split
        middle = self.splitter.part(node.start, node.stop, *node.split)
        left = _Node(node.start, middle, left_value, node.lowest, node.highest, node.depth + 1)
        right = _Node(middle, node.stop, right_value, node.lowest, node.highest, node.depth + 1)
        if direction := self._directions[node.split[0]]:
            lower, upper = (left, right) if direction > 0 else (right, left)
            lower.highest = upper.lowest = (left_value + right_value) / 2
        node.children = left, right
        return node.children


def _flat(nodes: Sequence[_Node], edges: Sequence[Int64s], rate: float) -> Arrays:
    """An inner node's value is the mean of its rows' leaves, by which the car says what each input adds."""
    for node in reversed(nodes):
        if node.children:
            node.value = sum(each.value * (each.stop - each.start) for each in node.children) / (node.stop - node.start)
    rows, left = [], 1
    for node in nodes:
        if node.split is None:
            rows.append((LEAF, 0, 0, 0))
            continue
        column, last_bin, missing_left = node.split
        # A split beyond the edges parts off only what is missing.
        threshold = edges[column].item(last_bin) if last_bin < len(edges[column]) else _LARGEST
        rows.append((column, threshold, left, left + (not missing_left)))
        left += 2
    values = rate * np.array([node.value for node in nodes])
    return {"roots": np.zeros(1, np.int32), "nodes": np.array(rows, np.int32), "values": values}
