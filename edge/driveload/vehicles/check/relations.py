"""The equations that tie a car's speed, steering, yaw and accelerations together."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeVar

import numpy as np

from driveload.core.channels import GEARS
from driveload.core.records import Floats
from driveload.vehicles.check.fit import Fit
from driveload.vehicles.check.grid import KMH, Mask, Minute, slope

Speed = TypeVar("Speed", float, Floats)

# A single-track model of an ordinary car.
STEERING_LENGTH = 42.0  # m: steering ratio times wheelbase
_CHARACTERISTIC_SPEED = 30.0  # m/s, at which understeer halves the turn
_CAMBER = 0.1  # m/s^2: the gravity that a change of one per cent in the road's tilt adds
_FORWARD_SPEED = 15.0  # km/h. Slower driving may be reversing, which not every gear channel shows.
_FORWARD_YAW_PER_ANGLE = _FORWARD_SPEED * KMH / STEERING_LENGTH


@dataclass(frozen=True, slots=True)
class Relation:
    """Channel `seen` should be `expected`, which goes with each channel of `given` to that power."""

    seen: str
    given: Mapping[str, int]
    basis: str
    expected: Callable[[Minute], Floats]
    gains: tuple[float, float]  # what real cars and sensors show
    lively: float  # a spread, in the unit of `seen`, that noise alone does not reach
    disturbance: float = 0.0  # the spread that the road adds, in the same unit
    sign_only: bool = False

    @property
    def subject(self) -> str:
        return f"{self.seen} against {self.basis}"

    @property
    def powers(self) -> dict[str, int]:
        """How the gain goes with each channel's scale."""
        return {self.seen: 1} | {name: -power for name, power in self.given.items()}

    @property
    def witnesses(self) -> set[str]:
        """The channels whose wiggles are compared, other than the speed."""
        return set(self.powers) - {"speed"}

    def holds_in(self, minute: Minute) -> Mask:
        if self.sign_only:
            # Much yaw for the angle shows, without a speed, that the car is going too fast to be reversing.
            return np.asarray(np.abs(minute["yaw_rate"]) > np.abs(minute["steering_angle"]) * _FORWARD_YAW_PER_ANGLE)
        if "speed" not in self.given:
            return np.isfinite(minute[self.seen])
        return np.asarray((minute["speed"] > _FORWARD_SPEED) & (minute["gear"] != GEARS["reverse"]))

    def correction(self, scales: Mapping[str, float], speed: float) -> float:
        """The factor by which the gain would change if channels were rescaled, on a drive at about `speed` km/h."""
        factor = math.prod(by ** self.powers.get(name, 0) for name, by in scales.items())
        if {"speed", "steering_angle"} <= self.given.keys():
            factor *= _understeer(speed * scales.get("speed", 1)) / _understeer(speed)
        return float(factor)

    def allows(self, fit: Fit, correction: float = 1.0) -> bool:
        if self.sign_only:
            return True
        low, high = self.gains
        doubt = fit.doubt(self.disturbance)
        return math.log(low) - doubt <= math.log(fit.gain * correction) <= math.log(high) + doubt

    def is_broken(self, fit: Fit) -> bool:
        """Whether one side moves a good deal and the other does not follow."""
        lively = max(fit.expected_spread, fit.seen_spread) > self.lively
        return not self.sign_only and fit.is_long_enough and lively and abs(fit.correlation) < 0.5


def _understeer(speed: Speed) -> Speed:
    return 1 + (speed * KMH / _CHARACTERISTIC_SPEED) ** 2


def _steered_yaw(minute: Minute) -> Floats:
    return minute["steering_angle"] * minute["speed"] * KMH / (STEERING_LENGTH * _understeer(minute["speed"]))


def _sideways(minute: Minute, yaw_rate: Floats) -> Floats:
    return np.radians(yaw_rate) * minute["speed"] * KMH


def _speeding_up(minute: Minute) -> Floats:
    """A speed that does not change at all is only being held over a gap in the frames."""
    change = slope(minute["speed"]) * KMH
    return np.where(np.abs(change) > 1e-9, change, np.nan)


_RELATIONS = (
    Relation(
        "yaw_rate",
        {"steering_angle": 1, "speed": 1},
        "steering_angle",
        _steered_yaw,
        gains=(0.4, 1.8),
        lively=1.0,
    ),
    Relation(
        "lateral_accel",
        {"yaw_rate": 1, "speed": 1},
        "speed x yaw_rate",
        lambda minute: _sideways(minute, minute["yaw_rate"]),
        gains=(0.8, 1.3),  # the body's roll adds some gravity
        lively=0.5,
        disturbance=_CAMBER,
    ),
    Relation(
        "lateral_accel",
        {"steering_angle": 1, "speed": 2},
        "steering_angle",
        lambda minute: _sideways(minute, _steered_yaw(minute)),
        gains=(0.35, 2.1),
        lively=0.5,
        disturbance=_CAMBER,
    ),
    Relation(
        "steering_rate",
        {"steering_angle": 1},
        "steering_angle's slope",
        lambda minute: slope(minute["steering_angle"]),
        gains=(0.75, 1.35),
        lively=5.0,
    ),
    Relation(
        "longitudinal_accel",
        {"speed": 1},
        "speed's slope",
        _speeding_up,
        gains=(0.75, 1.3),
        lively=0.8,
        disturbance=2 * _CAMBER,  # a road's grade changes more than its camber
    ),
)
_WITHOUT_SPEED = tuple(
    Relation(seen, {given: 1}, given, itemgetter(given), gains=(0, math.inf), lively=0, sign_only=True)
    for seen, given in (("yaw_rate", "steering_angle"), ("lateral_accel", "yaw_rate"))
)


def relations_among(channels: Collection[str]) -> list[Relation]:
    signs_only = "speed" not in channels and "steering_angle" in channels
    offered = (*_RELATIONS, *_WITHOUT_SPEED) if signs_only else _RELATIONS
    return [relation for relation in offered if all(name in channels for name in relation.powers)]
