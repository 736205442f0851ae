"""Takes a fake IMU for a drive, fixed at any angle, on a virtual clock."""

from contextlib import closing
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from driveload.core.channels import Channels
from driveload.core.records import SECOND
from driveload.sources.sensors.device import SensorContext, Stamped
from driveload.sources.sensors.imu import Imu, ImuSettings
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.profile import load_vehicle
from support.chips import FakeBus, G, Mpu6050
from support.vehicles import logged_frames

RATE = 25
GPS_DELAY = 10  # steps


class Motion(NamedTuple):
    velocity: np.ndarray  # m/s, negative in reverse
    yaw_rate: np.ndarray  # deg/s
    lateral: np.ndarray  # m/s^2


class Ride(NamedTuple):
    yaw_error: np.ndarray  # nan while it is missing
    lateral_error: np.ndarray
    conditions: list
    longitudinal_error: np.ndarray


def scripted(seconds, kmh, yaw_rate=0):
    """Straight lines through the values given at those times."""
    t = np.arange(seconds[-1] * RATE) / RATE
    velocity, yaw = (np.interp(t, seconds, np.broadcast_to(each, len(seconds))) for each in (kmh, yaw_rate))
    return Motion(velocity / 3.6, yaw, np.radians(yaw) * velocity / 3.6)


def winding(seconds):
    """Six seconds at rest, then bends and changes of speed."""
    t = np.arange(seconds * RATE) / RATE
    velocity = np.clip((t - 6) / 8, 0, 1) * (13 + 5 * np.sin(t / 4))
    yaw = velocity * 0.6 * np.sin(t / 2.3)
    return Motion(velocity, yaw, np.radians(yaw) * velocity)


def subaru(data):
    """The log begins on the move, so six seconds at rest come first."""
    vehicle = load_vehicle("subaru")
    samples = decoder_for(vehicle).decode(logged_frames(data / "cars/subaru/drive.log"))
    t = np.arange(0, samples["t"][-1], SECOND // RATE)

    def series(name):
        own = samples[samples["channel"] == vehicle.channels.index(name)]
        values = np.interp(t, own["t"], own["value"] * vehicle.channels[name].step)
        return gaussian_filter1d(np.concatenate([np.zeros(6 * RATE), values]), 2)

    return Motion(series("speed") / 3.6, series("yaw_rate"), series("lateral_accel"))


def ride(monkeypatch, motion, seed=0, chip=Mpu6050, speed="gps", forward=None, mount=None, drift=0, slope=0.015):
    """`mount` turns the car's axes (forward, left, up) into the chip's: one rotation, or one for each step."""
    rng, count = np.random.default_rng(seed), len(motion.velocity)
    mount = Rotation.random(random_state=seed) if mount is None else mount
    shaking = 1 + np.minimum(abs(motion.velocity), 10)[:, None]
    along = np.gradient(motion.velocity) * RATE + G * slope * np.sin(np.cumsum(motion.velocity) / RATE / 90 + seed)
    force = mount.apply(np.column_stack([along, motion.lateral, np.full(count, G)]))
    force += rng.uniform(-0.5, 0.5, 3) + shaking * rng.normal(0, 0.015, (count, 3))
    rate = mount.apply(np.outer(motion.yaw_rate + np.linspace(0, drift, count), (0, 0, 1)))
    rate += rng.uniform(-10, 10, 3) + shaking * rng.normal(0, 0.02, (count, 3))
    kmh, heading = abs(motion.velocity) * 3.6, -np.cumsum(motion.yaw_rate) / RATE

    FakeBus(monkeypatch, {chip.ADDRESS: chip(lambda: (force[step].tolist(), rate[step].tolist()))})
    context = SensorContext(SimpleNamespace(now=lambda: step * SECOND // RATE), Channels())
    device, given, conditions = Imu(ImuSettings(forward=forward), context), [], []
    with closing(device.read()) as turns:
        for step in range(count):
            t, then = context.clock.now(), max(step - GPS_DELAY, 0)
            if speed == "bus" and step % 3 == 0:
                context.travel["speed"] = Stamped(t, kmh[step])
            elif speed == "gps" and step % RATE == 0:
                context.travel["speed"] = Stamped(t, abs(kmh[then] + rng.normal(0, 0.25)))
                context.travel["heading"] = Stamped(t, rng.normal(heading[then], 0.3) % 360) if kmh[then] > 3 else None
            given.append([value for _, value in next(turns)])
            conditions.append(device.condition)
    yaw_rate, lateral, longitudinal = np.array(given, float).T
    return Ride(
        yaw_rate - motion.yaw_rate,
        lateral - motion.lateral,
        conditions,
        longitudinal - np.gradient(motion.velocity) * RATE,
    )


def worst(errors):
    """The largest error of a second's mean, which leaves out the vibration."""
    return np.nanmax(abs(errors[: len(errors) // RATE * RATE].reshape(-1, RATE).mean(axis=1)))


def begins(errors):
    """The second from which a channel is never missing."""
    return (np.flatnonzero(np.isnan(errors))[-1] + 1) / RATE
