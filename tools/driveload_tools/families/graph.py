"""A network, described once. Each step computes its floats on the calibration inputs and notes what it did.

The floats are the reference for parity, and their ranges give the int8 file its scales.
Values are rows × 1 × samples × channels, as TFLite's convolutions want them; a vector is one sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import softmax

from driveload.bundle.flatbuffer import IDENTIFIER
from driveload.bundle.interpreter import NoInterpreter

Singles = NDArray[np.float32]
PROBABILITIES = (0.0, 255 / 256)  # TFLite fixes a softmax's scale at 1/256, and its zero point at -128

SCHEMA_VERSION = 3
NARROWEST = 1e-3  # of a tensor's range: the kernels abort on a scale that is next to nothing
LARGEST_BIAS = 2**30  # leaves the other half of an int32 to the sum
# For each operator, its first version that takes int8, and the name of its options.
OPERATORS = {
    "ADD": (2, "AddOptions"),
    "CONCATENATION": (2, "ConcatenationOptions"),
    "CONV_2D": (3, "Conv2DOptions"),
    "MAX_POOL_2D": (2, "Pool2DOptions"),
    "MEAN": (2, "ReducerOptions"),
    "SOFTMAX": (2, "SoftmaxOptions"),
}


@dataclass(eq=False)
class Range:
    """Tensors that must have one scale and zero point share one of these."""

    low: float
    high: float


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    range: Range


class Flow(NamedTuple):
    """A tensor, with its values for each calibration input. The graph keeps only the tensor."""

    tensor: Tensor
    values: Singles


class Step(NamedTuple):
    operator: str  # as TFLite names it
    inputs: list[Tensor]
    output: Tensor
    weights: Singles | None = None  # outputs first
    biases: Singles | None = None
    relu: bool = False
    width: int = 0  # of a pool


@dataclass
class Graph:
    steps: list[Step] = field(default_factory=list)

    def input(self, values: Singles) -> Flow:
        """Vectors, or windows of samples × channels, scaled to lie within ±1. They are clipped to that."""
        return _flow(values.clip(-1, 1).reshape(len(values), 1, -1, values.shape[-1]), (-128 / 127, 1))

    def dense(
        self, x: Flow, weights: Singles, biases: Singles, relu: bool = False, span: tuple[float, float] | None = None
    ) -> Flow:
        """`weights` are inputs × outputs. A convolution of one tap, as FULLY_CONNECTED's rounding varies by release."""
        y = _flow(_activated(np.tensordot(x.values, weights, 1) + biases, relu), span)
        return self._add(Step("CONV_2D", [x.tensor], y.tensor, weights.T[:, None, None], biases, relu), y)

    def convolve(self, x: Flow, weights: Singles, biases: Singles, relu: bool = False) -> Flow:
        """`weights` are taps × inputs × outputs. The length stays the same."""
        taps = _taps(x.values, len(weights), "constant")
        flat = weights.transpose(1, 0, 2).reshape(-1, weights.shape[2])
        sums = np.array([row.reshape(*row.shape[:2], -1) @ flat for row in taps])
        y = _flow(_activated(sums + biases, relu))
        return self._add(Step("CONV_2D", [x.tensor], y.tensor, weights.transpose(2, 0, 1)[:, None], biases, relu), y)

    def max_pool(self, x: Flow, width: int) -> Flow:
        values = np.maximum.reduce([*np.moveaxis(_taps(x.values, width, "edge"), -1, 0)])
        y = Flow(Tensor(x.tensor.shape, x.tensor.range), values)
        return self._add(Step("MAX_POOL_2D", [x.tensor], y.tensor, width=width), y)

    def concatenate(self, parts: Sequence[Flow]) -> Flow:
        """Along the last axis. TFLite copies the integers as they are, so the parts take one range."""
        tensors = [part.tensor for part in parts]
        span = min(tensor.range.low for tensor in tensors), max(tensor.range.high for tensor in tensors)
        y = _flow(np.concatenate([part.values for part in parts], axis=-1), span)
        for tensor in tensors:
            tensor.range = y.tensor.range
        return self._add(Step("CONCATENATION", tensors, y.tensor), y)

    def add(self, a: Flow, b: Flow, relu: bool = False) -> Flow:
        y = _flow(_activated(a.values + b.values, relu))
        return self._add(Step("ADD", [a.tensor, b.tensor], y.tensor, relu=relu), y)

    def mean_over_time(self, x: Flow) -> Flow:
        y = _flow(x.values.mean(axis=(1, 2), keepdims=True))
        return self._add(Step("MEAN", [x.tensor], y.tensor), y)

    def softmax(self, x: Flow) -> Flow:
        y = _flow(softmax(x.values, axis=-1), PROBABILITIES)
        return self._add(Step("SOFTMAX", [x.tensor], y.tensor), y)

    def _add(self, step: Step, output: Flow) -> Flow:
        self.steps.append(step)
        return output


def _flow(values: Singles, span: tuple[float, float] | None = None) -> Flow:
    return Flow(Tensor((1, *values.shape[1:]), Range(*span or (float(values.min()), float(values.max())))), values)


def _activated(values: Singles, relu: bool) -> Singles:
    return np.maximum(values, 0) if relu else values


def _taps(values: Singles, width: int, padding: Any) -> Singles:
    """With a last axis of each sample's neighbours. An even width has the extra one after, as in TFLite and Keras."""
    padded = np.pad(values, [(0, 0), (0, 0), ((width - 1) // 2, width // 2), (0, 0)], padding)
    return sliding_window_view(padded, width, axis=2)


def write(graph: Graph) -> bytes:
    """From the first step's input to the last step's output."""
    try:
        import flatbuffers
        from ai_edge_litert import schema_py_generated as schema
    except ImportError:
        raise NoInterpreter("writing a TFLite model needs ai-edge-litert; run: pip install ai-edge-litert") from None
    builder = flatbuffers.Builder()
    builder.Finish(_Writer(schema).model(graph).Pack(builder), file_identifier=IDENTIFIER)
    return bytes(builder.Output())


class _Writer:
    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self._tensors: list[Any] = []
        self._buffers = [schema.BufferT()]  # the first is empty, for tensors that are computed
        self._indexes: dict[Tensor, int] = {}

    def model(self, graph: Graph) -> Any:
        names = sorted({step.operator for step in graph.steps})
        body, model = self._schema.SubGraphT(), self._schema.ModelT()
        body.operators = [self._operator(step, names.index(step.operator)) for step in graph.steps]
        body.inputs, body.outputs = body.operators[0].inputs[:1], body.operators[-1].outputs
        body.tensors = self._tensors
        model.version, model.subgraphs, model.buffers = SCHEMA_VERSION, [body], self._buffers
        model.operatorCodes = [self._code(name) for name in names]
        return model

    def _code(self, name: str) -> Any:
        code = self._schema.OperatorCodeT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(self._schema.BuiltinOperator, name)
        code.version = OPERATORS[name][0]
        return code

    def _operator(self, step: Step, code: int) -> Any:
        operator, options_name = self._schema.OperatorT(), OPERATORS[step.operator][1]
        operator.opcodeIndex = code
        operator.inputs = [*map(self._computed, step.inputs), *self._constants(step)]
        operator.outputs = [self._computed(step.output)]
        operator.builtinOptionsType = getattr(self._schema.BuiltinOptions, options_name)
        operator.builtinOptions = getattr(self._schema, f"{options_name}T")()
        activations = self._schema.ActivationFunctionType
        # Each kind of options packs only the fields that it has.
        vars(operator.builtinOptions).update(
            fusedActivationFunction=activations.RELU if step.relu else activations.NONE,
            padding=self._schema.Padding.SAME,
            strideH=1,
            strideW=1,
            filterHeight=1,
            filterWidth=step.width,
            axis=len(step.output.shape) - 1,
            keepDims=True,
            beta=1.0,
        )
        return operator

    def _constants(self, step: Step) -> list[int]:
        if step.operator == "MEAN":
            return [self._stored(np.array([1, 2], np.int32), None)]
        if step.weights is None or step.biases is None:
            return []
        input_scale = _scale_and_zero(step.inputs[0].range)[0]
        scales = _weight_scales(step.weights, step.biases / input_scale)
        weights = np.rint(step.weights.T / scales).T.astype(np.int8)
        biases = np.rint(step.biases / (input_scale * scales)).astype(np.int32)
        return [self._stored(weights, scales), self._stored(biases, input_scale * scales)]

    def _computed(self, tensor: Tensor) -> int:
        if tensor not in self._indexes:
            scale, zero = _scale_and_zero(tensor.range)
            self._indexes[tensor] = self._tensor(tensor.shape, "int8", 0, np.array([scale]), zero)
        return self._indexes[tensor]

    def _stored(self, values: NDArray[Any], scales: NDArray[Any] | None) -> int:
        self._buffers.append(self._schema.BufferT())
        self._buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return self._tensor(values.shape, values.dtype.name, len(self._buffers) - 1, scales, 0)

    def _tensor(self, shape: tuple[int, ...], kind: str, buffer: int, scales: NDArray[Any] | None, zero: int) -> int:
        tensor = self._schema.TensorT()
        tensor.name, tensor.shape, tensor.buffer = str(len(self._tensors)), list(shape), buffer
        tensor.type = getattr(self._schema.TensorType, kind.upper())
        if scales is not None:
            tensor.quantization = self._schema.QuantizationParametersT()
            tensor.quantization.scale = scales.astype(np.float32)
            tensor.quantization.zeroPoint = np.full(len(scales), zero, np.int64)
        self._tensors.append(tensor)
        return len(self._tensors) - 1


def _scale_and_zero(span: Range) -> tuple[float, int]:
    """Zero must be among the 256 values, since it is what padding and ReLU give."""
    low, high = min(span.low, 0), max(span.high, 0)
    scale = float(np.float32(max(high - low, NARROWEST) / 255))
    return scale, round(-128 - low / scale)


def _weight_scales(weights: Singles, biases: Singles) -> Singles:
    """For each output. Weights lie in ±127, with no zero point."""
    largest = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    return np.asarray(np.maximum(largest / 127, np.abs(biases) / LARGEST_BIAS).clip(min=1e-12), np.float32)
