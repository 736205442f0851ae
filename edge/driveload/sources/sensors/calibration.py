"""Turns an IMU's vectors into the car's motion, by what each second of driving teaches of its bias and mounting."""

from collections import deque

import numpy as np

from driveload.core.records import SECOND
from driveload.sources.link import UP, Condition
from driveload.sources.sensors.device import Stamped
from driveload.sources.sensors.mounting import Mounting, Stretch, Vector, length, unit

_AT_REST_FOR = 4  # stretches
_STEADY_RATE = 0.25  # deg/s
_STEADY_FORCE = 0.15  # m/s^2
_DRIVING_FOR = 11
_GENTLE_CURVE = 3.0  # deg/s; in a tighter one, errors of scale and tilt would pass for bias
_SAME_CURVE = 1.5  # deg/s; a GPS's delay cancels if the car turns alike at both ends
_GAIN_AT_REST, _GAIN_DRIVING = 0.3, 0.05
_LARGEST_STEP = 0.04  # deg/s in a stretch, so that a creeping turn or a jump of heading does little harm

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
