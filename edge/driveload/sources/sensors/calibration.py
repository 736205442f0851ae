"""Turns an IMU's vectors into the car's motion, by what each second of driving teaches of its bias and mounting."""

import numpy as np

from driveload.core.records import SECOND
from driveload.sources.link import UP, Condition
from driveload.sources.sensors.bias import GyroBias
from driveload.sources.sensors.device import Stamped
from driveload.sources.sensors.mounting import Mounting
from driveload.sources.sensors.stretch import Stretch, Vector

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
