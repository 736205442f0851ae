"""Which way an IMU is fixed in the car.

It feels gravity, plus the change of speed along the car, plus speed times yaw rate across it. The last two are
known without the accelerometer, so a fit of what it felt against them gives all three directions.
"""

import math
from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import SECOND
from driveload.sources.sensors.device import Stamped

Vector: TypeAlias = NDArray[np.float64]  # in the chip's axes

_KMH = 3.6
_AT_REST = 1.0  # km/h; a standing GPS reads a few tenths
_FORWARDS = 12.0  # km/h; a speed may have no sign, but cars seldom reverse faster

_LEVEL_MEMORY = 300  # stretches, over which slopes and cambers cancel
_MOST_AT_REST = 4  # in a row, or a long wait on a slope would outweigh the driving
_LEVEL_DOUBT = 0.4  # of the fit's gravity, as a share of one stretch's variance
_MANOEUVRE_MEMORY = 200
_MANOEUVRE = 0.6  # m/s^2
_ENOUGH_MANOEUVRES, _ENOUGH_ENERGY = 6, 15.0  # the second is a sum of squared accelerations
_AGREEMENT = 0.8  # the correlation of felt and known accelerations
_SURPRISE, _SURPRISES = 2.5, 3  # this many m/s^2, in this many stretches running, mean that it was moved
_SAME_WAY = math.cos(math.radians(25))


class Stretch(NamedTuple):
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
    """`up`, `left` and `forward` are unit vectors, or None until they can be trusted."""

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
