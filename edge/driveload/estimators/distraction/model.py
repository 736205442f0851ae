"""The two models of distraction, each from a second's values to a verdict: trees, and the paper's network."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING, Floats
from driveload.estimators.distraction.inputs import VEHICLE, Deviations, sensor_of
from driveload_native.chain import EVIDENCE_PER_BIT

NAME = "dbn"
SEQUENCE_S = 120
FIRST, LATER, BEFORE = PLACES = range(3)
MOST_NETWORK_BITS = 40  # of one step's evidence, so that no ratio overflows

Chance = TypeVar("Chance", float, Floats)

Kind = Literal["visual", "cognitive"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # in the order in which they are checked
SMOOTHING_S = 3
RESTING_BITS = -4.0  # the odds of a kind while there is no norm to judge by
LETTING_GO_BITS = 1  # under its threshold, for a kind to end
NORM_FROM = 0.5  # of maturity
MOST_BITS = 20


class Chain(NamedTuple):
    """The chance of distraction at a first step, after a step without it, and after one with it."""

    prior: float
    rise: float
    stay: float

    def begin(self, ratio: Chance) -> Chance:
        return _weighed(self.prior + 0 * ratio, ratio)

    def advance(self, chance: Chance, ratio: Chance) -> Chance:
        """Arrows come only from the step before, so the measures speak of that step, and then the chain moves."""
        return self.rise + (self.stay - self.rise) * _weighed(chance, ratio)


class DynamicNetwork:
    """The dynamic Bayesian network, as exported: trees give the evidence, and a chain carries it forward.

    A step is as long as the measures' window. Each second's estimate is the posterior at the end of the sequence of
    steps that ends at that second. The trees read the measures three times over: as a sequence's first step, as a
    later one, and as the step before that one. Making one checks the model, or raises ValueError.
    """

    def __init__(self, model: Model) -> None:
        self.features = model.features[: len(model.features) // len(PLACES)]
        try:
            self.step_s = range(1, SEQUENCE_S + 1).index(model.settings["step_s"]) + 1
            self.chain = Chain(*map(float, model.settings["chain"]))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise ValueError(f"its {model.role} model '{model.name}' has unusable settings") from None
        sound = model.family == "trees" and model.features == self.features * len(PLACES)
        if not (sound and all(0 < chance < 1 for chance in self.chain)):
            raise ValueError(f"its {model.role} model '{model.name}' is not a dynamic network")
        self._trees = evaluator(model)
        # Each tree begins by asking whether its own measure is there.
        asked = model.arrays["nodes"][model.arrays["roots"], 0]
        self._weighed = np.unique(asked[asked >= 0] % len(self.features))
        self.steps = SEQUENCE_S // self.step_s
        self._values: deque[NDArray[np.int32]] = deque(maxlen=self.step_s)
        self._ratios: deque[list[float]] = deque(maxlen=(self.steps - 1) * self.step_s + 1)

    def reset(self) -> None:
        """The next second does not follow the last."""
        self._values.clear()
        self._ratios.clear()

    def step(self, values: NDArray[np.int32]) -> float | None:
        """The chance of distraction, from this second's values of `features`."""
        before = self._values[0] if len(self._values) == self.step_s else np.full_like(values, MISSING)
        self._ratios.append(self.ratios(values[None], before[None])[:, 0].tolist())
        self._values.append(values.copy())
        if not self.informed(values):
            return None
        first, *later = list(self._ratios)[(len(self._ratios) - 1) % self.step_s :: self.step_s]
        chance = self.chain.begin(first[FIRST])
        for ratios in later:
            chance = self.chain.advance(chance, ratios[LATER])
        return chance

    def ratios(self, values: NDArray[np.int32], before: NDArray[np.int32]) -> Floats:
        """Each row's likelihood ratio as a FIRST step, and as a LATER one."""
        inputs = np.full((2, len(values), len(PLACES), len(self.features)), MISSING, np.int32)
        inputs[FIRST, :, FIRST], inputs[LATER, :, LATER], inputs[LATER, :, BEFORE] = values, values, before
        bits = self._trees.sums(inputs.reshape(-1, len(PLACES) * len(self.features))) / EVIDENCE_PER_BIT
        return np.asarray(np.exp2(bits.clip(-MOST_NETWORK_BITS, MOST_NETWORK_BITS)).reshape(2, -1))

    def informed(self, values: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether any measure that bears on distraction is there."""
        return np.asarray((values[..., self._weighed] != MISSING).any(axis=-1))


def _weighed(chance: Chance, ratio: Chance) -> Chance:
    return chance * ratio / (chance * ratio + (1 - chance))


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
