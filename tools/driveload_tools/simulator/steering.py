"""Across the road: the driver follows its curves smoothly, and mends the drift in separate small movements."""

import math
from typing import NamedTuple

import numpy as np

from driveload.core.records import Floats
from driveload_tools.simulator import pedals
from driveload_tools.simulator.pedals import Progress
from driveload_tools.simulator.people import Habits
from driveload_tools.simulator.route import Route
from driveload_tools.simulator.signals import DT, RATE, smooth, wander
from driveload_tools.simulator.traffic import Traffic

PREVIEW_S = 3.0
LEEWAY = 0.7  # m; a driver who will be further off in a second corrects at once, and with care
MOVEMENT = (0.15, 0.35, 0.35, 0.15)  # the parts of a correction that its steps make


class Course(NamedTuple):
    """One value a step, left positive."""

    steering_angle: Floats  # deg
    yaw_rate: Floats  # rad/s
    offset: Floats  # m from the route's line


def steer(
    rng: np.random.Generator, route: Route, traffic: Traffic, habits: Habits, progress: Progress, strain: Floats
) -> Course:
    """`strain` runs from 0 at ease to 1 under load, when corrections come later and larger."""
    speed, count, metres = progress.speed, len(progress.speed), np.arange(len(route.limit))
    path = np.interp(progress.distance, metres, route.curvature + np.gradient(np.gradient(traffic.offset)))
    anticipated = smooth(np.interp(np.arange(count) + pedals.YAW_LAG * RATE, np.arange(count), path), 0.3 * RATE)
    anticipated *= 1 + 0.02 * wander(rng, count, 2 * RATE)
    gain = pedals.steering_for(np.full(count, 1e-4), speed) / 1e-4  # deg of the wheel for each 1/m
    # Habits drift in the course of a drive for reasons other than load.
    unrest = habits.steering_activity * np.exp(0.2 * wander(rng, count, 20 * RATE) + 0.3 * habits.reactivity * strain)
    slips = unrest * 0.5 * (30 / np.maximum(speed, 4)) ** 0.75 * rng.standard_normal(count) / gain
    pauses = habits.steering_interval * (1 + 0.15 * habits.reactivity * strain) * rng.gamma(3, 1 / 3, count)
    gusts = (0.12 * wander(rng, count, 4 * RATE) + 0.1 * wander(rng, count, 0.4 * RATE)) / gain  # and camber

    corrections, yaw_rate, drift = _keep_lane(speed, path, anticipated + gusts, slips, np.minimum(pauses, 1.8))
    direction = np.where(progress.distance < route.reversing, -1, 1)
    corrections = smooth(corrections * smooth(direction.astype(float), 0.5 * RATE), 0.5)
    angle = pedals.steering_for(direction * anticipated + corrections, speed)
    return Course(angle, yaw_rate, np.interp(progress.distance, metres, traffic.offset) + drift)


def _keep_lane(*columns: Floats) -> tuple[Floats, Floats, Floats]:
    """The corrections (as curvature), the yaw rate and the drift from the intended path."""
    rows = []
    drift = heading = turning = correction = change = wait = 0.0
    phase = len(MOVEMENT)
    for speed, path, uncorrected, slip, pause in zip(*(column.tolist() for column in columns), strict=True):
        wait -= DT
        straying = abs(drift + speed * heading) > LEEWAY
        if phase < len(MOVEMENT):
            correction += change * MOVEMENT[phase]
            phase += 1
        elif speed > 0.5 and (wait <= 0 or straying):
            reach = max(speed * PREVIEW_S, 9.0)
            change = -2 * (drift + reach * heading) / reach**2 + (0.0 if straying else slip) - correction
            phase, wait = 0, pause
        turning += (uncorrected + correction - turning) * DT / (pedals.YAW_LAG + DT)
        heading += (turning - path) * speed * DT
        drift += math.sin(heading) * speed * DT
        rows.append((correction, turning * speed, drift))
    corrections, yaw_rate, drifts = np.array(rows).T
    return corrections, yaw_rate, drifts
