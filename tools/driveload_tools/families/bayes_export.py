"""A fitted network as a model of the trees family, and the car's answers for many seconds at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import Floats
from driveload.estimators.distraction.model import BEFORE, FIRST, LATER, NAME, PLACES, DynamicNetwork
from driveload_tools.families.bayes import TARGET, Network, Node
from driveload_tools.families.sequences import Sequences
from driveload_tools.families.trees import LEAF

_ANY_VALUE = 2**31 - 1


class Posteriors(NamedTuple):
    """For each second; NaN where no measure is there."""

    static: Floats
    dynamic: Floats


class _Axis(NamedTuple):
    column: int
    edges: list[int]


def as_model(network: Network, features: Sequence[Feature]) -> Model:
    """A tree for each arrow from the target: the log2 of its measure's likelihood ratio, given the other parents."""
    count, forest = len(features), _Forest()
    for place, nodes in (FIRST, network.first), (LATER, network.later):
        for child, (parents, table) in nodes.items():
            if TARGET in parents:
                places = [place, *[FIRST if place == FIRST else BEFORE] * len(parents[1:])]
                measures = [(node - 1) % count for node in (child, *parents[1:])]
                axes = [_Axis(p * count + m, network.edges[m].tolist()) for p, m in zip(places, measures, strict=True)]
                forest.add(axes, np.moveaxis(np.log2(table[1] / table[0]), -1, 0))
    if not forest.roots:
        forest.add([], np.zeros(()))
    arrays = {"roots": np.array(forest.roots), "nodes": np.array(forest.nodes), "values": np.array(forest.values)}
    names = ["distraction", *[f"{feature.channel} {feature.statistic}" for feature in features] * 2]
    arrows = {"first": _named(network.first, names), "later": _named(network.later, names)}
    settings = {"method": NAME, "step_s": network.step_s, "chain": list(network.chain), "arrows": arrows}
    return Model("distraction", NAME, "trees", tuple(features) * len(PLACES), arrays, settings)


def posteriors(exported: Model, data: Sequences) -> Posteriors:
    """What `DynamicNetwork.step` gives second by second, with a reset before each run."""
    car = DynamicNetwork(exported)
    first, later = car.ratios(data.values, data.before(car.step_s))
    static = dynamic = car.chain.begin(first)
    for _ in range(car.steps - 1):  # each pass makes every sequence a step longer
        dynamic = np.where(data.age >= car.step_s, car.chain.advance(np.roll(dynamic, car.step_s), later), static)
    informed = car.informed(data.values)
    return Posteriors(np.where(informed, static, np.nan), np.where(informed, dynamic, np.nan))


def _named(nodes: dict[int, Node], names: Sequence[str]) -> dict[str, list[str]]:
    return {names[child]: [names[parent] for parent in node.parents] for child, node in nodes.items()}


class _Forest:
    def __init__(self) -> None:
        self.roots: list[int] = []
        self.nodes: list[list[int]] = []
        self.values: list[float] = []

    def add(self, axes: Sequence[_Axis], bits: Floats) -> None:
        """The first axis is the tree's own measure, which gives nothing while it is missing."""
        self.roots.append(self._reserve(1))
        self._grow(self.roots[-1], axes, bits)

    def _grow(self, at: int, axes: Sequence[_Axis], bits: NDArray[np.float64]) -> None:
        if not axes:
            self.values[at] = float(bits)
            return
        (column, edges), *others = axes
        present = self._split(at, column, _ANY_VALUE)
        if len(bits) > len(edges) + 1:
            self._grow(present + 1, others, bits[-1])
        at = present
        for level, edge in enumerate(edges):
            left = self._split(at, column, edge)
            self._grow(left, others, bits[level])
            at = left + 1
        self._grow(at, others, bits[len(edges)])

    def _split(self, at: int, column: int, threshold: int) -> int:
        left = self._reserve(2)
        self.nodes[at] = [column, threshold, left, left + 1]
        return left

    def _reserve(self, count: int) -> int:
        self.nodes += [[LEAF, 0, 0, 0]] * count
        self.values += [0.0] * count
        return len(self.nodes) - count
