"""Turns an IMU's vectors into the car's motion, by what each second of driving teaches of its bias and mounting."""

import math
from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import SECOND
from driveload.sources.link import UP, Condition
from driveload.sources.sensors.device import Stamped

Vector: TypeAlias = NDArray[np.float64]  # in the chip's axes

_KMH = 3.6
_AT_REST = 1.0  # km/h; a standing GPS reads a few tenths
_FORWARDS = 12.0  # km/h; a speed may have no sign, but cars seldom reverse faster

# For the mounting.
_LEVEL_MEMORY = 300  # stretches, over which slopes and cambers cancel
_MOST_AT_REST = 4  # in a row, or a long wait on a slope would outweigh the driving
_LEVEL_DOUBT = 0.4  # of the fit's gravity, as a share of one stretch's variance
_MANOEUVRE_MEMORY = 200
_MANOEUVRE = 0.6  # m/s^2
_ENOUGH_MANOEUVRES, _ENOUGH_ENERGY = 6, 15.0  # the second is a sum of squared accelerations
_AGREEMENT = 0.8  # the correlation of felt and known accelerations
_SURPRISE, _SURPRISES = 2.5, 3  # this many m/s^2, in this many stretches running, mean that it was moved
_SAME_WAY = math.cos(math.radians(25))

# For the gyro's bias.
_AT_REST_FOR = 4  # stretches
_STEADY_RATE = 0.25  # deg/s
_STEADY_FORCE = 0.15  # m/s^2
_DRIVING_FOR = 11
_GENTLE_CURVE = 3.0  # deg/s; in a tighter one, errors of scale and tilt would pass for bias
_SAME_CURVE = 1.5  # deg/s; a GPS's delay cancels if the car turns alike at both ends
_GAIN_AT_REST, _GAIN_DRIVING = 0.3, 0.05
_LARGEST_STEP = 0.04  # deg/s in a stretch, so that a creeping turn or a jump of heading does little harm

# Of a stretch.
_SHORTEST = SECOND * 9 // 10
_LONGEST = SECOND * 3 // 2
_FRESH = 2 * SECOND
_NO_SPEED = Condition("waiting", "it needs a speed to tell rest from a steady curve: a GPS fix, or the bus's")
_NO_BIAS = Condition(
    "waiting", "learning the gyro's bias: stand still for 5 s, or drive straight for 12 s with a GPS fix"
)
_NO_VERTICAL = Condition("waiting", "learning which way is up: fix it firmly, then stand still or drive straight")
_NO_FORWARD = Condition(
    "waiting", "acceleration needs the forward axis: speed up, brake and turn above 12 km/h, or set 'forward'"
)


class Stretch(NamedTuple):
    """About a second of driving."""

    began: int
    ended: int
    force: Vector  # the mean, in m/s^2
    rate: Vector  # the mean, in deg/s
    first_speed: Stamped
    last_speed: Stamped
    heading: Stamped | None  # at the end

    @property
    def at_rest(self) -> bool:
        return max(abs(self.first_speed.value), abs(self.last_speed.value)) < _AT_REST

    @property
    def forwards(self) -> bool:
        return min(self.first_speed.value, self.last_speed.value) > _FORWARDS

    @property
    def metres_per_second(self) -> float:
        return (self.first_speed.value + self.last_speed.value) / 2 / _KMH

    @property
    def speeding_up(self) -> float:
        """In m/s^2."""
        first, last = self.first_speed, self.last_speed
        return (last.value - first.value) / _KMH * SECOND / (last.t - first.t)


def length(vector: Vector) -> float:
    return math.hypot(*vector)


def unit(vector: Vector) -> Vector:
    return vector / (length(vector) or 1.0)


class Mounting:
    """Which way the IMU is fixed. `up`, `left` and `forward` are unit vectors, or None until they can be trusted.

    It feels gravity, plus the change of speed along the car, plus speed times yaw rate across it. The last two are
    known without the accelerometer, so a fit of what it felt against them gives all three directions.
    """

    def __init__(self, forward_axis: str | None) -> None:
        self._axis = forward_axis
        self._forget()

    def _forget(self) -> None:
        self.up: Vector | None = None
        self.left: Vector | None = None
        self.forward: Vector | None = None
        self.problem: str | None = None
        self._gravity = np.zeros(3)
        self._forward: Vector | None = None  # as learnt
        # Rows of the felt force, then the known acceleration along and across.
        self._level: deque[Vector] = deque(maxlen=_LEVEL_MEMORY)
        self._manoeuvres: deque[Vector] = deque(maxlen=_MANOEUVRE_MEMORY)
        self._resting = self._surprises = 0

    def learn(self, stretch: Stretch, rate: Vector) -> None:
        """`rate` is the stretch's, less the bias."""
        self._resting = self._resting + 1 if stretch.at_rest else 0
        if not (stretch.at_rest or stretch.forwards):
            return
        yaw_rate = math.radians(rate @ (unit(stretch.force) if self.up is None else self.up))
        along, across = (0.0, 0.0) if stretch.at_rest else (stretch.speeding_up, stretch.metres_per_second * yaw_rate)
        self._surprises = self._surprises + 1 if self._miss(stretch.force, along, across) > _SURPRISE else 0
        if self._surprises >= _SURPRISES:
            self._forget()
        elif not self._surprises and self._resting <= _MOST_AT_REST:
            row = np.array([*stretch.force, along, across])
            self._level.append(row)
            if math.hypot(along, across) > _MANOEUVRE:
                self._manoeuvres.append(row)
            self._fit_gravity()
            if self.up is not None:
                self._fit_forward(self.up)
                self._choose_left(self.up)
                self.forward = None if self.left is None else np.cross(self.left, self.up)

    def _miss(self, force: Vector, along: float, across: float) -> float:
        if self.up is None:
            return 0.0
        felt = force - self._gravity
        if self._forward is None or self.left is None:
            return length(felt) - math.hypot(along, across)
        return length(felt - along * self._forward - across * self.left)

    def _fit_gravity(self) -> None:
        rows = np.array(self._level)
        known = np.column_stack([np.ones(len(rows)), rows[:, 3:]])
        # The ridge keeps this solvable at rest. In one steady curve gravity stays in doubt, as it should.
        weights = np.linalg.inv(known.T @ known + np.diag([0.0, 1.0, 1.0]))[0]
        if weights[0] < _LEVEL_DOUBT:
            self._gravity = weights @ known.T @ rows[:, :3]
            self.up = unit(self._gravity)

    def _fit_forward(self, up: Vector) -> None:
        if len(self._manoeuvres) < _ENOUGH_MANOEUVRES:
            return
        rows = np.array(self._manoeuvres)
        felt, known = rows[:, :3] - np.outer(rows[:, :3] @ up, up), rows[:, 3:]
        along, across = known.T @ felt
        forward, energy = along + np.cross(across, up), float(np.square(known).sum())
        if energy >= _ENOUGH_ENERGY and length(forward) > _AGREEMENT * math.sqrt(energy * np.square(felt).sum()):
            self._forward = unit(forward)

    def _choose_left(self, up: Vector) -> None:
        learnt = None if self._forward is None else unit(np.cross(up, self._forward))
        self.left, self.problem = learnt, None
        if self._axis is None:
            return
        axis = np.eye(3)["xyz".index(self._axis[-1])] * (-1 if self._axis.startswith("-") else 1)
        given = np.cross(up, axis)
        if length(given) < 0.5:
            self.problem = f"its {self._axis} axis points up or down, not forward; mend 'forward', or leave it out"
        elif learnt is None:
            self.left = unit(given)
        elif learnt @ unit(given) < _SAME_WAY:
            self.problem = f"driving shows that its {self._axis} axis is not forward; mend 'forward', or leave it out"


class GyroBias:
    def __init__(self) -> None:
        self.value: Vector | None = None
        self._recent: deque[Stretch] = deque(maxlen=_DRIVING_FOR)

    def learn(self, stretch: Stretch) -> None:
        if self._recent and self._recent[-1].ended != stretch.began:
            self._recent.clear()
        self._recent.append(stretch)
        recent = list(self._recent)
        if (seen := _at_rest(recent[-_AT_REST_FOR:])) is not None:
            self._follow(seen, _GAIN_AT_REST)
        elif (seen := _against_heading(recent)) is not None:
            self._follow(seen, _GAIN_DRIVING)

    def _follow(self, seen: Vector, gain: float) -> None:
        if self.value is None:
            self.value = seen
        else:
            error = seen - self.value
            self.value = self.value + min(gain * length(error), _LARGEST_STEP) * unit(error)


def _at_rest(stretches: list[Stretch]) -> Vector | None:
    if len(stretches) < _AT_REST_FOR or not all(each.at_rest for each in stretches):
        return None
    rates, forces = np.array([each.rate for each in stretches]), np.array([each.force for each in stretches])
    if np.ptp(rates, axis=0).max() > _STEADY_RATE or np.ptp(forces, axis=0).max() > _STEADY_FORCE:
        return None
    mean: Vector = rates[:-1].mean(axis=0)  # a GPS is late to say that the car has moved off
    return mean


def _against_heading(stretches: list[Stretch]) -> Vector | None:
    """The gyro's mean, less the turning that the GPS saw meanwhile."""
    headings = [each.heading for each in stretches if each.heading and each.forwards]
    if len(headings) < _DRIVING_FOR:
        return None
    up = unit(np.mean([each.force for each in stretches], axis=0))
    yaw_rates = np.array([each.rate for each in stretches]) @ up
    clockwise = np.unwrap([heading.value for heading in headings], period=360)
    turning = float(clockwise[0] - clockwise[-1]) * SECOND / (headings[-1].t - headings[0].t)
    if abs(turning) > _GENTLE_CURVE or abs(yaw_rates[-1] - yaw_rates[0]) > _SAME_CURVE:
        return None
    between = stretches[1:]
    mean: Vector = np.average([each.rate for each in between], 0, [each.ended - each.began for each in between])
    return mean - turning * up


class Calibration:
    def __init__(self, forward: str | None) -> None:
        self._bias, self._mounting = GyroBias(), Mounting(forward)
        self._forces: list[Vector] = []
        self._rates: list[Vector] = []
        self._began = self._last = 0
        self._first_speed: Stamped | None = None
        self._speed: Stamped | None = None

    def learn(self, t: int, force: Vector, rate: Vector, speed: Stamped | None, heading: Stamped | None) -> None:
        speed, heading = (each if each and t - each.t < _FRESH else None for each in (speed, heading))
        if t - self._last > _SHORTEST or not self._speed:
            self._begin(t, speed)
        self._forces.append(force)
        self._rates.append(rate)
        # A stretch ends as a speed comes in, which keeps it in step with a GPS's fixes.
        if t - self._began >= (_SHORTEST if speed != self._speed else _LONGEST):
            first = self._first_speed
            if first and speed and speed.t > first.t:
                force, rate = np.mean(self._forces, axis=0), np.mean(self._rates, axis=0)
                stretch = Stretch(self._began, t, force, rate, first, speed, heading)
                self._bias.learn(stretch)
                if self._bias.value is not None:
                    self._mounting.learn(stretch, rate - self._bias.value)
            self._begin(t, speed)
        self._last, self._speed = t, speed

    def yaw_rate(self, rate: Vector) -> float | None:
        up, bias = self._mounting.up, self._bias.value
        return None if up is None or bias is None else float((rate - bias) @ up)

    def lateral_accel(self, force: Vector) -> float | None:
        left = self._mounting.left
        return None if left is None else float(force @ left)

    def longitudinal_accel(self, force: Vector) -> float | None:
        """A hill adds to it, as it does to a car's own sensor."""
        forward = self._mounting.forward
        return None if forward is None else float(force @ forward)

    def condition(self, wants_forward: bool) -> Condition:
        if self._mounting.up is None:
            return _NO_SPEED if not self._speed else _NO_BIAS if self._bias.value is None else _NO_VERTICAL
        if not wants_forward:
            return UP
        state = "waiting" if self._mounting.left is None else "up"
        if self._mounting.problem:
            return Condition(state, self._mounting.problem)
        return UP if state == "up" else _NO_FORWARD

    def _begin(self, t: int, speed: Stamped | None) -> None:
        self._forces, self._rates, self._began, self._first_speed = [], [], t, speed
