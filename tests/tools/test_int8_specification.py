"""The interpreter runs files that break the "LiteRT 8-bit quantization specification", so its rules are tested here."""

import numpy as np
import pytest

from driveload_tools.families.graph import Graph, write

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")


def test_every_operator_keeps_its_restrictions():
    random, graph = np.random.default_rng(0), Graph()

    def layer(*shape):
        return random.normal(size=shape).astype(np.float32), random.normal(size=shape[-1]).astype(np.float32)

    window = graph.input(random.uniform(-1, 1, (8, 12, 3)).astype(np.float32))
    parts = [graph.convolve(window, *layer(4, 3, 2)), graph.convolve(graph.max_pool(window, 3), *layer(1, 3, 2), True)]
    joined = graph.add(graph.concatenate(parts), graph.convolve(window, *layer(1, 3, 4)), relu=True)
    graph.softmax(graph.dense(graph.mean_over_time(joined), *layer(4, 3)))
    model = schema.ModelT.InitFromPackedBuf(bytearray(write(graph)))
    (body,), kinds = model.subgraphs, schema.BuiltinOperator

    def steps(tensor):
        assert tensor.type == schema.TensorType.INT8
        (scale,), (zero,) = tensor.quantization.scale, tensor.quantization.zeroPoint
        assert -128 <= zero <= 127
        return scale, zero

    assert len(model.operatorCodes) == 6
    for operator in body.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        inputs, output = [body.tensors[index] for index in operator.inputs], steps(body.tensors[operator.outputs[0]])
        assert code.version == (3 if code.builtinCode == kinds.CONV_2D else 2)
        if code.builtinCode in (kinds.CONCATENATION, kinds.MAX_POOL_2D):
            assert set(map(steps, inputs)) == {output}
        if code.builtinCode == kinds.SOFTMAX:
            assert output == (1 / 256, -128)
        if code.builtinCode == kinds.CONV_2D:
            given, weights, biases = inputs
            assert model.buffers[weights.buffer].data.view(np.int8).min() >= -127
            assert (weights.quantization.quantizedDimension, len(weights.quantization.scale)) == (0, weights.shape[0])
            assert not np.any([weights.quantization.zeroPoint, biases.quantization.zeroPoint])
            assert biases.type == schema.TensorType.INT32
            assert biases.quantization.scale == pytest.approx(steps(given)[0] * weights.quantization.scale)
