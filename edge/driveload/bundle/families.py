"""Each family's evaluator. Making one checks every index in its arrays."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.bundle.networks import NETWORKS, Network, NetworkSpec, network
from driveload.core.records import MISSING
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_native.evaluator import Evaluator
from driveload_native.tables import PairTables, Tables
from driveload_native.trees import Trees

INPUT_ONE = 1 << 12  # the steps in one of an input's spreads
WEIGHT_ONE = 1 << 20
MOST_INPUTS = 2048
_FARTHEST = 1 << 20  # steps; with MOST_INPUTS, no sum can overflow

MAX_SELF_TEST_ROWS = 1024


class Linear:
    """From a vector, or rows of them, to the outputs. Making one checks every array, or raises ValueError."""

    def __init__(self, model: Model) -> None:
        self._weights = model.array("weights", np.int32, None, None).astype(np.int64)
        self.shape, self.outputs = self._weights.shape[:1], self._weights.shape[1]
        inputs = model.array("input_scaling", np.float32, 2, *self.shape).astype(float)
        outputs = model.array("output_scaling", np.float32, 2, self.outputs).astype(float)
        if not (0 < self.shape[0] <= MOST_INPUTS and np.isfinite(inputs).all() and np.isfinite(outputs).all()):
            raise ValueError(f"its {model.role} model has too many inputs, or a scaling that is not finite")
        self._centres, self._gains = inputs * [[1], [INPUT_ONE]]
        self._origins, self._spans = outputs / [[1], [INPUT_ONE * WEIGHT_ONE]]

    def __call__(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        steps = np.maximum(np.minimum(np.rint((values - self._centres) * self._gains), _FARTHEST), -_FARTHEST)
        return np.asarray(self._origins + steps.astype(np.int64) @ self._weights * self._spans)


def self_test(model: Model) -> None:
    linear = Linear(model)
    inputs = model.array("test_inputs", np.float32, None, *linear.shape)
    expected = model.array("test_outputs", np.float32, len(inputs), linear.outputs)
    with np.errstate(all="ignore"):
        if not (expected.size and np.array_equal(linear(inputs).astype(np.float32), expected)):
            raise ValueError(f"its {model.role} model fails its self-test")


def _table(model: Model) -> Evaluator:
    size = model.width
    return Tables(
        model.array("entries", np.int32, size, None),
        model.array("grids", np.int32, size, 2),
        model.array("strengths", np.int32, size).tolist(),
        model.array("compensation", np.int32, 1).item(),
    )


def _pairs(model: Model) -> Evaluator:
    entries = model.array("entries", np.int32, None, None, None)
    return PairTables(entries, model.array("grids", np.int32, model.width, 2))


def _trees(model: Model) -> Evaluator:
    nodes = model.array("nodes", np.int32, None, 4)
    roots, values = model.array("roots", np.int32, None), model.array("values", np.int32, len(nodes))
    return Trees(model.width, roots, nodes, values)


FAMILIES: dict[str, Callable[[Model], Evaluator]] = {"table": _table, "pair_table": _pairs, "trees": _trees}
# Families with no native evaluator, and what checks each. A network's self-test waits for the interpreter.
_OTHERS: dict[str, Callable[[Model], object]] = {**dict.fromkeys(NETWORKS, NetworkSpec), "linear": self_test}


def evaluator(model: Model) -> Evaluator:
    if model.family in _OTHERS:
        raise ValueError(f"its {model.role} model '{model.name}' cannot be of the family {model.family}")
    if model.family not in FAMILIES:
        raise ValueError(f"its {model.role} model is of the unknown family {model.family!r:.40}; upgrade driveload")
    return FAMILIES[model.family](model)


def validate(model: Model) -> None:
    """Raises ValueError unless the model is sound and gives the answers that were stored with it."""
    if model.family in _OTHERS:
        _OTHERS[model.family](model)
        return
    native = evaluator(model)
    inputs = model.array("test_inputs", np.int32, None, model.width)
    expected = model.array("test_outputs", np.int64, len(inputs))
    if not (0 < len(inputs) <= MAX_SELF_TEST_ROWS and np.array_equal(native.sums(inputs), expected)):
        raise ValueError(f"its {model.role} model fails its self-test")


class Regressor:
    """Making one checks the model, or raises ValueError. A net's interpreter is loaded when it is first needed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._trees = None if model.family == "tflite" else evaluator(model)
        self._network: Network | None = None
        self.is_net = self._trees is None
        if self.is_net:
            spec, means = NetworkSpec(model), model.settings.get("if_missing")
            numbers = isinstance(means, list) and all(type(mean) is float and abs(mean) <= 2**31 for mean in means)
            self._if_missing = np.array(means if numbers else [])
            if not (spec.outputs == 1 and spec.shape == self._if_missing.shape == (model.width,)):
                raise ValueError(f"the net of its {model.role} model does not fit its inputs")

    def __call__(self, rows: NDArray[np.int32]) -> NDArray[np.float64]:
        """Any input may be MISSING. A net raises NoInterpreter, or UserError if it fails its self-test."""
        if self._trees:
            return self._trees.sums(np.ascontiguousarray(rows)) / float(EVIDENCE_PER_BIT)
        self._network = net = self._network or network(self._model)
        return np.array([net(row)[0] for row in np.where(rows == MISSING, self._if_missing, rows)], float)
