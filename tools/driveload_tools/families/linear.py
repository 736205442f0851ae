"""Ridge regression, as the arrays of a `linear` model, and those in the car's integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import WEIGHT_ONE, Linear
from driveload.bundle.model import Model
from driveload.core.records import Floats

SELF_TEST_ROWS = 4
PARITY_ROWS = 256


def spreads(rows: Floats) -> Floats:
    """Each column's standard deviation, or 1 where it is constant."""
    found = rows.std(axis=0)
    return np.where(found > 1e-9, found, 1.0)


def ridge(inputs: Floats, targets: Floats, penalties: Floats) -> Floats:
    """For each penalty on the standardised weights, a row: the weights in the inputs' own units, then the intercept."""
    centres, scales, mean = inputs.mean(axis=0), spreads(inputs), targets.mean()
    scaled = (inputs - centres) / scales
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    weights = ((targets - mean) @ scaled @ axes / len(scaled) / (variances + penalties[:, None])) @ axes.T / scales
    return np.column_stack([weights, mean - weights @ centres])


def arrays_of(weights: Floats, intercepts: Floats, inputs: Floats) -> dict[str, NDArray[Any]]:
    """`weights` are inputs × outputs, and `inputs` are training rows."""
    centres, scales = inputs.mean(axis=0), spreads(inputs)
    standard = weights * scales[:, None]
    spans = np.maximum(np.abs(standard).sum(axis=0), 1e-9)
    arrays = {
        "weights": standard / spans,
        "input_scaling": [centres, 1 / scales],
        "output_scaling": [intercepts + centres @ weights, spans],
    }
    return {name: np.asarray(array, np.float32) for name, array in arrays.items()}


def quantise(model: Model) -> Model:
    weights = model.array("weights", np.float32, None, None)
    if not (np.abs(weights) <= 1).all():
        raise ValueError(f"array 'weights' of its {model.role} model has values that integers cannot hold")
    integers = model.with_arrays(weights=np.rint(weights * WEIGHT_ONE).astype(np.int32))
    linear = Linear(integers)
    inputs = _probes(model, SELF_TEST_ROWS)
    return integers.with_arrays(test_inputs=inputs, test_outputs=linear(inputs).astype(np.float32))


def parity_error(trained: Model, quantised: Model) -> float:
    inputs = _probes(trained, PARITY_ROWS).astype(float)
    (centres, gains), (origins, spans) = trained.arrays["input_scaling"], trained.arrays["output_scaling"]
    exact = (inputs - centres) * gains @ trained.arrays["weights"]
    return float(np.abs((Linear(quantised)(inputs) - origins) / spans - exact).max())


def _probes(model: Model, rows: int) -> NDArray[np.float32]:
    centres, gains = model.arrays["input_scaling"]
    return np.asarray(centres + np.random.default_rng(0).normal(size=(rows, len(centres))) / gains, np.float32)
