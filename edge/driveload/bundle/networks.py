"""The families that the TFLite interpreter runs: `tflite`, and `minirocket`, which transforms its input first."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.flatbuffer import Outline, outline
from driveload.bundle.interpreter import Interpreter, NoInterpreter, require_survival, vouch_for
from driveload.bundle.model import Model
from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload_native.rocket import Rocket

NETWORKS = ("tflite", "minirocket")
MAX_SELF_TEST_ROWS = 16
# Of the mean difference, as a share of the outputs' range. A user's operators may round differently in the car.
SELF_TEST_TOLERANCE = 0.02


class NetworkSpec:
    """What stands before and after the interpreter. Making one checks every array, or raises ValueError."""

    def __init__(self, model: Model) -> None:
        self.content = model.array("tflite", np.uint8, None)
        self.rocket = Rocket(model.arrays) if model.family == "minirocket" else None
        given = model.arrays.get("test_inputs", np.empty(0))
        if not (given.ndim in (2, 3) and given.size and len(given) <= MAX_SELF_TEST_ROWS):
            raise ValueError(f"its {model.role} model has no self-test of a usable size")
        self.shape: tuple[int, ...] = self.rocket.shape if self.rocket else given.shape[1:]
        fed = (self.rocket.features,) if self.rocket else self.shape
        try:
            self.outline = outline(self.content.data)
            self.outputs = math.prod(self.outline.output.shape)
            self.transposed = is_transposed(self.outline, fed)
        except ValueError as error:
            raise ValueError(f"the TFLite file of its {model.role} model is unusable: {error}") from None
        self.test_inputs = _finite(model, "test_inputs", len(given), *self.shape)
        self.test_outputs = _finite(model, "test_outputs", len(given), self.outputs)
        self.centres, self.gains = _finite(model, "input_scaling", 2, fed[0]).reshape(2, -1, *[1] * len(fed[1:]))
        self.origins, self.spans = _finite(model, "output_scaling", 2, self.outputs)
        self.gives_logits = bool(model.array("gives_logits", np.int32, 1).item())
        if not (self.outputs and self.spans.min() > 0):
            raise ValueError(f"its {model.role} model has no outputs, or one without a range")


class Network:
    """From one input, in its own units and without a batch axis, to its outputs. For one thread at a time."""

    def __init__(self, spec: NetworkSpec) -> None:
        self.shape, self.outputs = spec.shape, spec.outputs
        self._spec = spec
        self._interpreter = Interpreter(spec.content.tobytes(), spec.outline)

    def __call__(self, values: NDArray[np.floating]) -> NDArray[np.float32]:
        spec, fed = self._spec, np.asarray(values, np.float32)
        if fed.shape != self.shape or not np.isfinite(fed).all():
            raise ValueError(f"the network takes {in_words(self.shape)} finite numbers")
        if spec.rocket:
            fed = spec.rocket(fed[None])[0]
        with np.errstate(over="ignore", invalid="ignore"):
            fed = (fed - spec.centres) * spec.gains
            found = self._interpreter(fed.T if spec.transposed else fed)
            if spec.gives_logits:
                found = np.exp(found - found.max())
                found /= found.sum()
        return np.asarray(spec.origins + found * spec.spans, np.float32)


def network(model: Model) -> Network:
    """After its trial and its self-test. Raises NoInterpreter, or UserError where the model is at fault."""
    try:
        spec = NetworkSpec(model)
        require_survival(spec.content.tobytes())
        made = Network(spec)
        found = np.array([made(values) for values in spec.test_inputs])
        if not np.mean(np.abs(found - spec.test_outputs) / spec.spans) <= SELF_TEST_TOLERANCE:
            raise ValueError("it fails its self-test; export it again")
    except ValueError as error:
        raise UserError(f"the {model.role} model '{model.name}' cannot run: {for_terminal(str(error))}") from None
    return made


def run_self_tests(models: Iterable[Model], origin: str) -> bool:
    """False if some are left untested for want of an interpreter."""
    try:
        for model in models:
            if model.family in NETWORKS:
                network(model)
    except NoInterpreter:
        return False
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
    return True


def vouch_for_networks(models: Iterable[Model]) -> None:
    for model in models:
        if model.family in NETWORKS:
            vouch_for(model.arrays["tflite"].tobytes())


def is_transposed(file: Outline, shape: tuple[int, ...]) -> bool:
    """Whether the file takes a window as samples × channels. Axes of one make no difference."""
    taken, given = ([size for size in sizes if size != 1] for sizes in (file.input.shape, shape))
    if taken not in (given, given[::-1]):
        raise ValueError(f"its input is {in_words(file.input.shape)}, and it would be given {in_words((1, *shape))}")
    return taken != given


def in_words(shape: Iterable[int]) -> str:
    return " × ".join(map(str, shape))


def _finite(model: Model, name: str, *shape: int) -> NDArray[np.float32]:
    array = model.array(name, np.float32, *shape)
    if not np.isfinite(array).all():
        raise ValueError(f"array '{name}' of its {model.role} model has a number that is not finite")
    return array
