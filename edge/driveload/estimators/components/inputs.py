"""What the models of the components are shown each second, the same in the car and in training."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import CEPSTRUM, MAX_CHANNELS, OWN, VOICE, Channels
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload.estimators.base import Estimator, KernelView, are_numbers
from driveload_native.cruising import Cruising
from driveload_native.spread_norms import DEVIATION, ENOUGH_SECONDS, SpreadNorms

# Each sensor's channels. One of WORN also has any that begins with its name. Any other is a sensor of its own name.
SENSORS = {
    "steering": ("steering_angle", "steering_rate", "steering_entropy"),
    "speed": ("speed",),
    "pedals": ("accelerator", "brake"),
    "lane": ("lane_offset",),
    "gaze": (
        *("gaze_x", "gaze_y", "gaze_offset_x", "gaze_offset_y", "gaze_lost", "gaze_region", "off_road"),
        *("glance_duration", "fixation_duration", "saccade_rate", "saccade_amplitude", "blink_rate"),
        *("fixating", "blink_latency"),
    ),
    "pupil": ("pupil", "pupil_activity"),
    "heart": ("heart_rate", "beat_interval"),
    "breathing": ("breathing_rate",),
    "skin": ("eda", "skin_level", "skin_response", "skin_response_rate"),
    "microphone": ("noise_level", "speaking_share", *VOICE, *CEPSTRUM),
    "torso": ("posture",),
}
WORN = ("torso", "hand", "emg")
VEHICLE = ("steering", "speed", "pedals")
_WHEEL, _PEDALS = ("steering", "lane"), ("speed", "pedals")

# The kernel gives these before a model's own features.
SITUATION = tuple(map(Feature, ("speed", "steering_angle", "automation", "lane_keeping")))
# Any slower, or with the wheel turned farther, the controls show the road and not the driver.
CRUISING_KMH, MANOEUVRE_DEGREES = 35, 45
_CRUISING = Channels()["speed"].to_steps(CRUISING_KMH)
_MANOEUVRE = Channels()["steering_angle"].to_steps(MANOEUVRE_DEGREES)
_FARTHEST = 8 * DEVIATION


def sensor_of(feature: Feature) -> str:
    return _sensor_of(feature.channel)


@lru_cache(maxsize=MAX_CHANNELS)
def _sensor_of(channel: str) -> str:
    if (first_word := channel.removeprefix(OWN).partition("_")[0].lower()) in WORN:
        return first_word
    return next((sensor for sensor, channels in SENSORS.items() if channel in channels), channel)


def cruising_for(features: Sequence[Feature]) -> Cruising:
    """Its rows have the values of SITUATION, and then of these features."""
    sensors, needs = [*map(sensor_of, features)], np.array([each.window + 1 for each in features], np.int32)
    of_wheel, of_pedals = (needs * [sensor in group for sensor in sensors] for group in (_WHEEL, _PEDALS))
    return Cruising(of_wheel, of_pedals, needs.max(), _CRUISING, _MANOEUVRE)


class Deviations:
    """The features against this driver's own mean and spread, which leaves them no unit to differ between cars."""

    def __init__(
        self,
        features: Sequence[Feature],
        floors: Sequence[int],
        known: Mapping[str, Any],
        population: NDArray[np.integer] | None = None,
    ) -> None:
        """`known` is from an earlier drive, and may be damaged. A `population` has each feature's mean and spread."""
        self._population = None if population is None else population.T.astype(np.int64)
        self._keys, self._given = [feature.key for feature in features], known
        sums = [known[key] if are_numbers(known.get(key), 3, 2**63, whole=True) else (0, 0, 0) for key in self._keys]
        self._norms = SpreadNorms(floors, sums)
        # From 0 to 1: of the norms in the latest inputs, or before any of the best that is known.
        self.maturity = self.best_maturity

    @property
    def best_maturity(self) -> float:
        return min(self._norms.most_seconds() / ENOUGH_SECONDS, 1.0)

    @property
    def known(self) -> dict[str, Any]:
        """As plain JSON, with the norms that only another bundle wants."""
        learnt = zip(self._keys, self._norms.sums(), strict=True)
        return {**self._given, **{key: sums for key, sums in learnt if sums[0]}}

    def step(self, values: NDArray[np.int32], learns: bool = True) -> NDArray[np.int32]:
        """Each feature from the norm; then each from the population, or else from its mean over the last minutes."""
        inputs, seconds = self._norms.step(values, learns)
        if seconds:
            self.maturity = seconds / ENOUGH_SECONDS
        return inputs if self._population is None else _against(self._population, values, inputs)

    def steps(self, values: NDArray[np.int32], learns: Sequence[bool]) -> NDArray[np.int32]:
        """For training: a row for each second, as `step` gives it."""
        inputs = self._norms.steps(values, learns)
        return inputs if self._population is None else _against(self._population, values, inputs)


def _against(population: NDArray[np.int64], values: NDArray[np.int32], inputs: NDArray[np.int32]) -> NDArray[np.int32]:
    means, spreads = population
    from_population = np.minimum(np.maximum((values - means) * DEVIATION // spreads, -_FARTHEST), _FARTHEST)
    inputs[..., len(means) :] = np.where(values == MISSING, MISSING, from_population)
    return inputs


class NormKeeper(Estimator):
    """An estimator that saves norms of its own with the driver, for each vehicle."""

    _vehicle: str | None  # once it has begun with this driver's norm in it

    def known(self) -> dict[str, Any]:
        """Of the driver in this vehicle, by now."""
        raise NotImplementedError

    def norm_maturity(self) -> float:
        """From 0 to 1, if it is what the state should show."""
        return 0.0

    def known_at_first(self, kernel: KernelView) -> dict[str, Any] | None:
        """What to begin with, if this is the first second of a driver or a bundle."""
        if self._vehicle is not None:
            return None
        self._vehicle = kernel.vehicle_name
        return self._by_vehicle.get(self._vehicle, {})

    @property
    def saved(self) -> Any:
        """They change each second, so they are gathered only when asked for."""
        if self._vehicle is not None and (known := self.known()):
            return {**self._by_vehicle, self._vehicle: known}
        return self._by_vehicle or None

    @saved.setter
    def saved(self, saved: Any) -> None:
        given = saved.items() if isinstance(saved, dict) else ()
        self._by_vehicle = {vehicle: known for vehicle, known in given if isinstance(known, dict)}
        self._vehicle = None
