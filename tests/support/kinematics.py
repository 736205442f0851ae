"""What a car's sensors show of a made-up path."""

import numpy as np

from support.driving import Drive

G = 9.81
SEVEN = ("speed", "steering_angle", "steering_rate", "accelerator", "brake", "lateral_accel", "yaw_rate")


def ramp(t, start, seconds):
    return np.clip((t - start) / seconds, 0, 1)


def between(t, start, end):
    return (t >= start) & (t < end)


def sensed(t, kmh, sideways=0.0, seed=0):
    """Every signal of a car at these speeds, with this acceleration to the left, and with its sensors' noise."""
    rng, step = np.random.default_rng(seed), t[1] - t[0]
    kmh = np.zeros(len(t)) + kmh
    moving, speed = kmh > 0, np.maximum(kmh, 1) / 3.6

    def wander(size):
        waves = (np.sin(2 * np.pi * t / rng.uniform(4, 25) + rng.uniform(0, 7)) for _ in range(4))
        return size * sum(waves) / 2 * moving

    def noise(size):
        return rng.normal(0, size, len(t)) * moving

    forwards = np.gradient(kmh / 3.6, step)
    sideways = sideways + wander(0.08) * np.minimum(kmh / 20, 1) ** 2
    yaw = np.degrees(sideways / speed)
    wheel = rng.uniform(36, 54) * yaw / speed * (1 + (kmh / rng.uniform(90, 140)) ** 2)
    return {
        "speed": np.maximum(kmh + wander(0.5) + noise(0.03), 0),
        "steering_angle": wheel + rng.uniform(-2, 2) + noise(0.05),
        "steering_rate": np.gradient(wheel, step) + noise(0.3),
        "accelerator": np.clip(8 + kmh / 8 + 25 * forwards + wander(1), 0, 100) * moving * (forwards > -0.4),
        "brake": np.where(moving, np.clip(-10 * forwards - 4, 0, 100), 15),
        "lateral_accel": sideways + noise(0.08),
        "longitudinal_accel": forwards + noise(0.08),
        "yaw_rate": yaw + noise(0.1),
        "heading": (rng.uniform(0, 360) - np.cumsum(yaw) * step + noise(0.05)) % 360,
    }


def reasons(series, names=SEVEN, rate=10, drive=None):
    """The gate's reason at each tick."""
    states = (drive or Drive()).play({name: series[name] for name in names}, rate)
    return np.array([state["why"]["reason"] for state in states])
