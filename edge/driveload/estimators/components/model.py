"""A model of some components: for each, trees over the driver's deviations, which give log2 odds of high demand."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload.core.state import COMPONENTS, Component
from driveload.estimators.base import are_numbers
from driveload.estimators.components.inputs import VEHICLE, Deviations, sensor_of
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_native.spread_norms import presence

# A component is estimated only while one of these is there. Its trees may lean on others too.
OWN_SENSORS: dict[Component, tuple[str, ...]] = {
    "cognitive": ("pupil", "heart"),
    "visual": ("gaze", "pupil"),
    "auditory": ("microphone",),
    "speech": ("microphone",),
    "gross_motor": ("torso", "hand", "heart", "breathing"),
    "fine_motor": ("hand", "emg"),
    "tactile": ("hand", "emg"),
}
SMOOTHING_S = 3
LETTING_GO_BITS = 1  # under its threshold, for a high demand to end
NORM_FROM = 0.5  # of maturity
MOST_BITS = 20
_LARGEST_DEMAND = 1e9
_VEHICLE = frozenset(VEHICLE)


class Sensors:
    """Names the sensors that have a value among a row of features."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._of = [sensor_of(feature) for feature in features]
        self._names_of = lru_cache(maxsize=16)(partial(_names, self._of))

    def __call__(self, values: NDArray[np.int32]) -> list[str]:
        return self._names_of(presence(values, len(self._of)))


def _names(sensors: Sequence[str], present: bytes) -> list[str]:
    return list(dict.fromkeys(compress(sensors, present)))


def features_of(model: Model) -> tuple[Feature, ...]:
    """It lists them twice, as `Deviations` gives them."""
    return model.features[: len(model.features) // 2]


class Head:
    """One component's trees. Making one checks the model, or raises ValueError."""

    def __init__(self, model: Model, features: Sequence[Feature]) -> None:
        own, settings = features_of(model), model.settings
        kind, scale = settings.get("kind"), settings.get("scale", [0, 1])
        bits = [settings.get("threshold_bits", 0), settings.get("prior_bits", 0)]
        numbers = are_numbers(bits, 2, MOST_BITS) and are_numbers(scale, 2, _LARGEST_DEMAND)
        if not (numbers and kind in COMPONENTS and model.features == own * 2 and {*own} <= {*features}):
            raise ValueError(f"its {model.role} model '{model.name}' has unusable features or settings")
        self.kind: Component = kind
        self.simulated = model.only_simulated
        self.threshold, self._prior = bits
        self._least, self._most = scale
        sensors = {*map(sensor_of, own)}
        self.vehicle_only, self.for_camera = sensors <= _VEHICLE, bool(settings.get("for_camera"))
        self.own_sensors = sensors.intersection(OWN_SENSORS[self.kind])
        places = {feature: place for place, feature in enumerate(features)}
        self._columns = np.array([view * len(features) + places[each] for view in (0, 1) for each in own], np.intp)
        self._trees = evaluator(model)

    def bits(self, inputs: NDArray[np.int32]) -> float:
        bits = self._trees.sum_of(inputs, self._columns) / EVIDENCE_PER_BIT
        return bits if abs(bits) <= MOST_BITS else math.copysign(MOST_BITS, bits)

    def is_high(self, bits: float) -> bool:
        """Whether the demand is in the upper half of its scale."""
        return bool(bits >= self._prior)

    def demand(self, bits: float) -> float:
        """On the scale of the study, and so without the road's prior that distraction's odds have."""
        return float(self._least + (self._most - self._least) / (1 + math.exp2(self._prior - bits)))


class Odds(NamedTuple):
    """Of one second."""

    bits: dict[Head, float]
    sensors: list[str]
    maturity: float  # of the norms, from 0 to 1

    def of_components(self) -> list[tuple[Head, float]]:
        """Those that have a sensor of their own, and a norm."""
        usable = self.sensors if self.maturity >= NORM_FROM else ()
        return [(head, bits) for head, bits in self.bits.items() if not head.own_sensors.isdisjoint(usable)]


class Heads:
    """The parts of one model, which share the driver's norms. Making them checks each, or raises ValueError."""

    def __init__(self, parts: Sequence[Model]) -> None:
        self._floors = _by_feature(parts, "floors")
        self.features = tuple(self._floors)
        population = _by_feature(parts, "population", 2) if "population" in parts[0].arrays else {}
        if population and (tuple(population) != self.features or min(each[1] for each in population.values()) < 1):
            raise ValueError(f"its {parts[0].role} model has an unusable population")
        self._population = np.array([*population.values()]) if population else None
        self.heads = [Head(part, self.features) for part in parts]
        usual = [head for head in self.heads if not head.for_camera]
        self._for_vehicle = [head for head in usual if head.vehicle_only] or usual
        self._for_more = [head for head in usual if not head.vehicle_only] or usual
        self._for_camera = {head.kind: head for head in self.heads if head.for_camera}
        self._of_gaze = np.array([sensor_of(feature) == "gaze" for feature in self.features] * 2)
        self._sensors = Sensors(self.features)
        self.begin({})

    def begin(self, known: Mapping[str, Any]) -> None:
        """A drive, by a driver of whom this is known."""
        self.deviations = Deviations(self.features, [*self._floors.values()], known, self._population)
        self._has_tracker = False

    def step(self, values: NDArray[np.int32], moving: bool) -> Odds | None:
        """A norm is of the driver on the move, so it learns only then."""
        if not moving and not self._sensors(values):
            return None
        inputs = self.deviations.step(values, moving)
        if self._population is not None:  # which stands in until there is a norm
            sensors, maturity = self._sensors(values), 1.0
        elif sensors := self._sensors(inputs):
            maturity = self.deviations.maturity
        else:
            sensors, maturity = self._sensors(values), 0.0
        if not sensors:
            return None
        # A tracker loses the pupils in a long look away, and is a tracker still.
        self._has_tracker = self._has_tracker or "pupil" in sensors
        if self._for_camera and "gaze" in sensors and not self._has_tracker:
            return Odds(self._with_camera(inputs, {*sensors}), sensors, maturity)
        return Odds({head: head.bits(inputs) for head in self._heads_for(sensors)}, sensors, maturity)

    def _heads_for(self, sensors: Iterable[str]) -> list[Head]:
        return self._for_vehicle if _VEHICLE.issuperset(sensors) else self._for_more

    def _with_camera(self, inputs: NDArray[np.int32], sensors: set[str]) -> dict[Head, float]:
        """Its gaze is too coarse for trees that learnt from a tracker, so they answer as they would without it."""
        without = np.where(self._of_gaze, np.int32(MISSING), inputs)
        heads = (self._for_camera.get(head.kind, head) for head in self._heads_for(sensors - {"gaze"}))
        return {head: head.bits(inputs if head.for_camera else without) for head in heads}


def _by_feature(parts: Sequence[Model], name: str, *shape: int) -> dict[Feature, Any]:
    """An array with a row for each feature. A later part may lack it, if an earlier one has all of its features."""
    rows: dict[Feature, Any] = {}
    for part in parts:
        if name in part.arrays or not rows:
            own = features_of(part)
            rows |= zip(own, part.array(name, np.int32, len(own), *shape).tolist(), strict=True)
    return rows
