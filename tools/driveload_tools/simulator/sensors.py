"""What the car's sensors and a GPS receiver make of a drive, and the frames in which its control units send that."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from driveload.core.channels import GEARS, Channels
from driveload.core.records import FRAME, MISSING, NO_FRAMES, SAMPLE, SECOND, TICK, Floats, Frames, Samples
from driveload.core.span import join
from driveload.vehicles.decoding import steps_per_unit
from driveload.vehicles.model import Bits, Signal, Vehicle
from driveload_tools.simulator.drive import SimulatedDrive
from driveload_tools.simulator.pedals import AT_THE_LINE
from driveload_tools.simulator.signals import DT, GRAVITY, KMH, RATE, Indices, smooth, wander

ORIGIN = (49.0, 9.0)  # latitude and longitude of the first car park; the roads are on no map
METRES_PER_DEGREE = 111_200  # not the road tables' value, since another would change the trips that each seed gives

# Frames a second, by the first channel that a frame carries.
RATES = {"steering_angle": 80, "lateral_accel": 50, "speed": 40, "accelerator": 33, "brake": 25, "gear": 5}
JITTER = 250_000  # ns, the mean wait for the bus
CLOCK_ERROR = 2e-4
COUNTER = Bits(48, 4, little_endian=True)
LENGTH = 8


class Reading(NamedTuple):
    """A channel in its own unit, one value a step. `noise` is the deviation that each frame adds."""

    values: Floats
    noise: Floats | None = None


def read_sensors(rng: np.random.Generator, drive: SimulatedDrive) -> dict[str, Reading]:
    """Zero errors and the road's roughness differ from trip to trip, as they do from car to car."""
    progress, course, count = drive.progress, drive.course, len(drive.parked)
    speed = progress.speed
    out_of_the_bay = (speed == 0) & (progress.distance > drive.route.reversing - AT_THE_LINE)
    reversing = np.arange(count) < np.argmax(out_of_the_bay) + RATE // 2
    shaking = np.minimum(speed / 4, 1) * np.exp(rng.normal(0, 0.25) + 0.25 * wander(rng, count, 2 * RATE))
    angle = course.steering_angle + rng.normal(0, 0.5) + 0.07 * shaking * wander(rng, count, 1)
    yaw_rate = np.degrees(course.yaw_rate) + rng.normal(0, 0.2) + 0.05 * shaking * wander(rng, count, 1)
    camber = GRAVITY * 0.008 * wander(rng, len(drive.route.limit), 60)[progress.metre]
    sideways = course.yaw_rate * np.where(reversing, -speed, speed)
    sideways += camber + rng.normal(0, 0.1) + 0.05 * shaking * wander(rng, count, 1)
    tremor = 0.15 * np.minimum(progress.accelerator, 1) * wander(rng, count, 2)
    gear = np.select([drive.parked, reversing], [GEARS["park"], GEARS["reverse"]], GEARS["drive"])
    return {
        "speed": Reading(speed * KMH * rng.normal(1.005, 0.005), 0.03 * shaking),
        "steering_angle": Reading(angle),
        "steering_rate": Reading(np.gradient(angle, DT), 0.3 * shaking),
        "accelerator": Reading(np.clip(progress.accelerator + tremor, 0, 100)),
        "brake": Reading(progress.brake * (1 - smooth(drive.parked.astype(float), 2))),
        "lateral_accel": Reading(sideways, 0.015 + 0.065 * shaking),
        "yaw_rate": Reading(yaw_rate, 0.02 + 0.04 * shaking),
        "gear": Reading(gear.astype(float)),
        "parking_brake": Reading(drive.parked.astype(float)),
        "automation": Reading(progress.cruising.astype(float)),
    }


def read_gps(rng: np.random.Generator, drive: SimulatedDrive, channels: Channels) -> Samples:
    """A fix each second, a few metres off in a direction that changes slowly."""
    route, steps = drive.route, np.arange(RATE // 2, len(drive.parked), RATE)
    distance, offset = drive.progress.distance[steps], drive.course.offset[steps]
    east, north, altitude, heading = (
        np.interp(distance, np.arange(len(route.limit)), values)
        for values in (route.east, route.north, route.altitude, route.heading)
    )
    east += 1.5 * wander(rng, len(steps), 30) - offset * np.sin(heading)
    north += 1.5 * wander(rng, len(steps), 30) + offset * np.cos(heading)
    latitude = ORIGIN[0] + north / METRES_PER_DEGREE
    longitude = ORIGIN[1] + np.cumsum(np.diff(east, prepend=0) / np.cos(np.radians(latitude))) / METRES_PER_DEGREE
    fixes = {"latitude": latitude, "longitude": longitude, "altitude": altitude + 3 * wander(rng, len(steps), 60)}
    return as_samples(steps * SECOND // RATE, fixes, channels)


def as_samples(stamps: Indices, readings: Mapping[str, Floats], channels: Channels) -> Samples:
    """Of channels that are read together, in their own units. NaN is missing."""
    samples = np.zeros((len(stamps), len(readings)), SAMPLE)
    samples["t"] = stamps[:, None]
    samples["channel"] = [channels.index(name) for name in readings]
    steps = np.column_stack([np.rint(values / channels[name].step) for name, values in readings.items()])
    samples["value"] = np.nan_to_num(steps, nan=MISSING)
    return samples.ravel()


class Bus:
    def __init__(self, rng: np.random.Generator, vehicle: Vehicle, readings: Mapping[str, Reading]) -> None:
        self._rng = rng
        self._readings = readings
        self._signals: dict[int, list[Signal]] = {}
        for signal in vehicle.signals:
            self._signals.setdefault(signal.id, []).append(signal)
        self._clocks = {
            signal.id: (SECOND / RATES[signal.channel.name] * rng.normal(1, CLOCK_ERROR), rng.random())
            for signal in vehicle.signals
            if signal.channel.name in RATES
        }

    def frames(self, start: int, end: int) -> Frames:
        """Those that are due in this stretch of time, in the order of their stamps, which lie in (start, end]."""
        frames = join([self._message(frame_id, start, end) for frame_id in self._signals], NO_FRAMES)
        return frames.take(np.argsort(frames["t"], kind="stable"))

    def _message(self, frame_id: int, start: int, end: int) -> Frames:
        period, phase = self._clocks[frame_id]
        serial = np.arange(int(np.ceil(start / period - phase)), int(np.ceil(end / period - phase)))
        due = (serial + phase) * period
        payload = _place(serial, COUNTER)
        for signal in self._signals[frame_id]:
            payload |= _place(_raw(signal, self._read(signal, due / TICK)), signal.bits)
        data = payload.view(np.uint8).reshape(-1, LENGTH)
        data[:, -1] = data.sum(axis=1, dtype=np.uint8) + np.uint8(frame_id & 0xFF)
        frames = np.zeros(len(serial), FRAME)
        frames["t"] = np.minimum(due + 1 + self._rng.exponential(JITTER, len(due)), end)
        frames["id"], frames["length"], frames["data"][:, :LENGTH] = frame_id, LENGTH, data
        return frames

    def _read(self, signal: Signal, steps: Floats) -> Floats:
        values, noise = self._readings[signal.channel.name]
        whole = np.minimum(steps.astype(np.int64), len(values) - 2)
        if signal.states:
            return values[whole]
        between: Floats = values[whole] + (steps - whole) * (values[whole + 1] - values[whole])
        return between if noise is None else between + noise[whole] * self._rng.standard_normal(len(steps))


def _raw(signal: Signal, values: Floats) -> Indices:
    """The field's numbers for values in the channel's unit. Like a sensor, it saturates."""
    if signal.states:
        return np.select([values == state for state in signal.states.values()], list(signal.states))
    in_unit = values / (float(steps_per_unit(signal)) * signal.channel.step)
    raw = np.rint((in_unit - signal.offset) / signal.scale).astype(np.int64)
    return np.clip(raw, signal.bits.raw_values[0], signal.bits.raw_values[-1])


def _place(raw: Indices, bits: Bits) -> Indices:
    """A word for each number, whose bytes in memory are a payload with only that field set."""
    field = raw & (1 << bits.length) - 1
    if bits.little_endian:
        return field << bits.start
    highest = (LENGTH - 1 - bits.start // 8) * 8 + bits.start % 8
    return (field << highest + 1 - bits.length).byteswap()
