"""The equations that tie a car's speed, steering, yaw and accelerations together."""

import math
from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np

from driveload.core.records import Floats
from driveload.vehicles.check.fit import Fit, Pairs
from driveload.vehicles.check.grid import FORWARD_SPEED, KMH, POSITION, Mask, Stretch, slope, turn_rate
from driveload.vehicles.check.moments import Moments

Speed = TypeVar("Speed", float, Floats)

# A single-track model of an ordinary car.
STEERING_LENGTH = 42.0  # m: steering ratio times wheelbase
_CHARACTERISTIC_SPEED = 30.0  # m/s, at which understeer halves the turn
_CAMBER = 0.1  # m/s^2: the gravity that a change of one per cent in the road's tilt adds
_WANDER = 1.5  # deg/s: what a receiver's course shows on a straight road
_FORWARD_YAW_PER_ANGLE = FORWARD_SPEED * KMH / STEERING_LENGTH
HARDEST = 15.0  # m/s^2: more than tyres give
STUCK = 1e-6  # a spread that is only rounding error
# What it takes to disbelieve a channel unasked.
_SURE_SECONDS = 15
_SURE_SECONDS_OF_LEVELS = 60
_SURE_CORRELATION_OF_LEVELS = 0.9  # a wrong unit leaves it near 1, and a receiver whose fix leaps does not
_SURE_MARGIN = 1.05
_SURELY_BROKEN_SECONDS = 30


class Relation(NamedTuple):
    """Channel `seen` should be `expected`, which goes with each channel of `given` to that power."""

    seen: str
    given: Mapping[str, int]
    basis: str
    expected: Callable[[Stretch], Floats]
    gains: tuple[float, float]  # what real cars and sensors show
    lively: float  # a spread, in the unit of `seen`, that noise alone does not reach
    disturbance: float = 0.0  # the spread that the road or the sensor adds, in the same unit
    sign_only: bool = False
    centred: bool = True  # whether it is the changes that are compared, or else the levels
    stirs: float = math.inf  # a lesser spread than `lively`, at which `seen` must at least change
    lorry: float = 1.0  # the share of the lowest gain that a long vehicle may show
    sure_seconds: float = _SURE_SECONDS
    slowest: float | None = None  # if `expected` is a slope, the most seconds between readings that still show it

    @property
    def key(self) -> str:
        return self.subject + " by sign" * self.sign_only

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

    def gather(self, stretch: Stretch, pairs: Pairs) -> None:
        moments = Moments(stretch, self.powers, self.slowest or math.inf)
        take, seen = (moments.means, f"{self.seen} line") if self.slowest else (moments.values, self.seen)
        wanted = moments.among(self._holds_in(stretch))
        pairs.add(take(self.expected(stretch)), take(stretch[seen]), wanted, moments.are_sparse)

    def _holds_in(self, stretch: Stretch) -> Mask:
        if self.sign_only:
            # Much yaw for the angle shows, without a speed, that the car is going too fast to be reversing.
            return np.asarray(np.abs(stretch["yaw_rate"]) > np.abs(stretch["steering_angle"]) * _FORWARD_YAW_PER_ANGLE)
        if self.seen == "steering_rate":
            return np.isfinite(stretch[self.seen])
        return np.asarray(stretch["forward"] > 0)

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
        doubt = fit.at_worst.doubt(self.disturbance)
        return math.log(low) - doubt <= math.log(fit.gain * correction) <= math.log(high) + doubt

    def is_broken(self, fit: Fit) -> bool:
        """Whether one side moves a good deal and the other does not follow."""
        lively = max(fit.expected_spread, fit.seen_spread) > self.lively
        lively |= fit.seen_spread < STUCK and fit.expected_spread > self.stirs
        return not self.sign_only and fit.is_long_enough and lively and abs(fit.correlation) < 0.5

    def is_met(self, fit: Fit) -> bool:
        return fit.is_clear and fit.correlation > 0 and not self.is_broken(fit) and self.allows(fit)

    def is_impossible(self, fit: Fit) -> bool:
        """Whether it fails by so much, and for so long, that no vehicle, road or lagging sensor explains it."""
        if self.is_broken(fit):
            spreads = sorted((fit.expected_spread, fit.seen_spread))
            is_stuck = spreads[0] < STUCK
            is_unrelated = spreads[1] > 2 * self.lively and abs(fit.correlation) < 0.2
            return fit.seconds >= _SURE_SECONDS if is_stuck else is_unrelated and fit.seconds >= _SURELY_BROKEN_SECONDS
        # Levels that lag each other differ for a while, unless they are steady.
        seconds = self.sure_seconds if self.centred else 0 if fit.correlation > 0.995 else _SURE_SECONDS_OF_LEVELS
        follows = self.centred or fit.correlation >= _SURE_CORRELATION_OF_LEVELS
        if not (fit.is_clear and follows) or fit.seconds < seconds:
            return False
        low, high = self.gains
        widened = self._replace(gains=(low * self.lorry / _SURE_MARGIN, high * _SURE_MARGIN))
        is_opposite = fit.correlation < -0.5 and fit.share_of(self.disturbance) < -fit.correlation
        return is_opposite or not widened.allows(fit)


def _understeer(speed: Speed) -> Speed:
    return 1 + (speed * KMH / _CHARACTERISTIC_SPEED) ** 2


def steered_yaw(stretch: Stretch) -> Floats:
    return stretch["steering_angle"] * stretch["speed"] * KMH / (STEERING_LENGTH * _understeer(stretch["speed"]))


def _sideways(stretch: Stretch, yaw_rate: Floats) -> Floats:
    return np.radians(yaw_rate) * stretch["speed"] * KMH


def steered_sideways(stretch: Stretch) -> Floats:
    return _sideways(stretch, steered_yaw(stretch))


def _speeding_up(stretch: Stretch) -> Floats:
    """A speed that is long overdue is held over a gap in the frames, and one that leaps is a cut in the log."""
    change = stretch["speed_slope"]
    is_real = (stretch["speed age"] <= 3 * stretch["speed period"]) & (np.abs(change) < HARDEST)
    return np.where(is_real, change, np.nan)


_RELATIONS = (
    Relation(
        "yaw_rate",
        {"steering_angle": 1, "speed": 1},
        "steering_angle",
        steered_yaw,
        gains=(0.4, 1.8),
        lively=1.0,
        lorry=0.6,
    ),
    Relation(
        "lateral_accel",
        {"yaw_rate": 1, "speed": 1},
        "speed x yaw_rate",
        lambda stretch: _sideways(stretch, stretch["yaw_rate"]),
        gains=(0.8, 1.3),  # the body's roll adds some gravity
        lively=0.5,
        disturbance=_CAMBER,
    ),
    Relation(
        "lateral_accel",
        {"steering_angle": 1, "speed": 2},
        "steering_angle",
        steered_sideways,
        gains=(0.35, 2.1),
        lorry=0.6,
        lively=0.5,
        disturbance=_CAMBER,
    ),
    Relation(
        "steering_rate",
        {"steering_angle": 1},
        "steering_angle's slope",
        lambda stretch: slope(stretch["steering_angle line"]),
        gains=(0.75, 1.35),
        lively=5.0,
        disturbance=3.0,  # the small corrections are finer than the sensors' steps
        slowest=1.2,
    ),
    Relation(
        "longitudinal_accel",
        {"speed": 1},
        "speed's slope",
        _speeding_up,
        gains=(0.75, 1.3),
        lively=0.8,
        stirs=0.3,
        disturbance=2 * _CAMBER,  # a road's grade changes more than its camber
        slowest=5.2,
    ),
    # A receiver lags, wanders and loses its fix, so failing to follow it proves nothing.
    Relation(
        "speed",
        {POSITION: 0},
        "the positions",
        itemgetter(POSITION),
        gains=(0.8, 1.2),
        lively=math.inf,
        centred=False,
    ),
    *(
        Relation(
            "yaw_rate",
            given,
            basis,
            rate,
            gains=(0.5, 2.0),
            lively=math.inf,
            disturbance=_WANDER,
            sure_seconds=2 * _SURE_SECONDS,
            slowest=5.2,
        )
        for given, basis, rate in (
            ({POSITION: 0}, "the positions", itemgetter("course_rate")),
            ({"heading": 1}, "heading", lambda stretch: turn_rate(stretch["heading line"])),
        )
    ),
)
_WITHOUT_SPEED = tuple(
    Relation(seen, {given: 1}, given, itemgetter(given), gains=(0, math.inf), lively=0, sign_only=True)
    for seen, given in (("yaw_rate", "steering_angle"), ("lateral_accel", "yaw_rate"))
)


def relations_among(channels: Collection[str], is_lorry: bool = False) -> list[Relation]:
    signs_only = "speed" not in channels and "steering_angle" in channels
    offered = (*_RELATIONS, *_WITHOUT_SPEED) if signs_only else _RELATIONS
    if is_lorry:
        offered = tuple(each._replace(gains=(each.gains[0] * each.lorry, each.gains[1])) for each in offered)
    return [relation for relation in offered if all(name in channels for name in relation.powers)]
