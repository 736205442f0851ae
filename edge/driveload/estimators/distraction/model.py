"""The two models of distraction, each from a second's values to a verdict."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload.estimators.distraction.dynamic_network import DynamicNetwork
from driveload.estimators.distraction.inputs import VEHICLE, Deviations, sensor_of
from driveload_native.chain import EVIDENCE_PER_BIT

Kind = Literal["visual", "cognitive"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # in the order in which they are checked
SMOOTHING_S = 3
RESTING_BITS = -4.0  # the odds of a kind while there is no norm to judge by
LETTING_GO_BITS = 1  # under its threshold, for a kind to end
NORM_FROM = 0.5  # of maturity
MOST_BITS = 20


class Verdict(NamedTuple):
    p: float
    distracted: bool
    kind: Kind | None
    sensors: list[str]
    has_norm: bool


class Sensors:
    """Names the sensors that have a value among a row of features."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._of = [sensor_of(feature) for feature in features]
        self._present, self._names = b"", list[str]()

    def __call__(self, values: NDArray[np.int32]) -> list[str]:
        present = (values[: len(self._of)] != MISSING).tobytes()
        if present != self._present:
            self._present = present
            self._names = list(dict.fromkeys(name for name, there in zip(self._of, present, strict=True) if there))
        return self._names


class Head:
    """The log2 odds of one kind. Its features are listed twice, as `Deviations` gives them."""

    def __init__(self, model: Model, features: Sequence[Feature]) -> None:
        own, settings = model.features[: len(model.features) // 2], model.settings
        kind, threshold = settings.get("kind"), settings.get("threshold_bits")
        sound = model.features == own * 2 and {*own} <= {*features}
        if not (sound and kind in KINDS and isinstance(threshold, int | float) and abs(threshold) < MOST_BITS):
            raise ValueError(f"its {model.role} model '{model.name}' has unusable features or settings")
        self.kind: Kind = kind
        self.threshold = threshold
        self.vehicle_only = {*map(sensor_of, own)} <= {*VEHICLE}
        places = {feature: place for place, feature in enumerate(features)}
        self._columns = np.array([[view * len(features) + places[each] for view in (0, 1) for each in own]])
        self._trees = evaluator(model)

    def bits(self, inputs: NDArray[np.int32]) -> float:
        found: int = self._trees.sums(inputs.take(self._columns)).item()
        return min(max(found / EVIDENCE_PER_BIT, -MOST_BITS), MOST_BITS)


class TreeModel:
    """The default: for each kind, trees over the driver's deviations from a norm of its own. Raises ValueError."""

    def __init__(self, parts: Sequence[Model]) -> None:
        self.features = parts[0].features[: len(parts[0].features) // 2]
        self._floors = parts[0].array("floors", np.int32, len(self.features)).tolist()
        heads = sorted((Head(part, self.features) for part in parts), key=lambda head: KINDS.index(head.kind))
        self._for_vehicle = [head for head in heads if head.vehicle_only] or heads
        self._for_more = [head for head in heads if not head.vehicle_only] or heads
        self._sensors = Sensors(self.features)
        self.begin({})

    def begin(self, known: Mapping[str, Any]) -> None:
        """A drive, by a driver of whom this is known."""
        self._deviations = Deviations(self.features, self._floors, known)
        self._bits: dict[Kind, float] = {}
        self._found: list[Kind] = []

    @property
    def known(self) -> dict[str, Any]:
        return self._deviations.known

    @property
    def learnt(self) -> float:
        return self._deviations.best_maturity

    def maturity(self, kernel_maturity: float) -> float:
        return self._deviations.maturity

    def step(self, values: NDArray[np.int32], kernel_maturity: float) -> Verdict | None:
        inputs = self._deviations.step(values)
        judged = self._sensors(inputs)
        if not (sensors := judged or self._sensors(values)):
            self._bits, self._found = {}, []
            return None
        maturity, odds, found = self._deviations.maturity if judged else 0, 0.0, []
        for head in self._for_vehicle if {*sensors}.issubset(VEHICLE) else self._for_more:
            bits = self._bits.get(head.kind, RESTING_BITS)
            bits += (RESTING_BITS + maturity * (head.bits(inputs) - RESTING_BITS) - bits) / SMOOTHING_S
            self._bits[head.kind] = bits
            odds += math.exp2(bits)
            if maturity >= NORM_FROM and bits >= head.threshold - LETTING_GO_BITS * (head.kind in self._found):
                found.append(head.kind)
        self._found = found
        return Verdict(odds / (1 + odds), bool(found), found[0] if found else None, sensors, maturity >= NORM_FROM)


class NetworkModel:
    """The paper's. Its norm is the kernel's, so it leaves what is known of the driver as it is. Raises ValueError."""

    def __init__(self, model: Model) -> None:
        self._network = DynamicNetwork(model)
        self.features = self._network.features
        self._sensors = Sensors(self.features)

    def begin(self, known: dict[str, Any]) -> None:
        self.known = known
        self._network.reset()

    def maturity(self, kernel_maturity: float) -> float:
        return kernel_maturity

    def step(self, values: NDArray[np.int32], kernel_maturity: float) -> Verdict | None:
        if (p := self._network.step(values)) is None:
            self._network.reset()
            return None
        has_norm = kernel_maturity >= NORM_FROM
        return Verdict(p, has_norm and p >= 0.5, None, self._sensors(values), has_norm)
