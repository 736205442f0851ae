"""Holds a message back inside a simulator's own loop, with no socket and no runtime to start."""

import math

import driveload

RATE = 60  # frames a second


def simulate(t: float) -> dict[str, float]:
    """Stands in for your simulator: a straight road, with a sharp bend from 15 s to 25 s."""
    bend = math.sin(math.pi * (t - 15) / 10) if 15 < t < 25 else 0
    return {"speed (m/s)": 17 + 0.1 * math.sin(t), "steering_angle": 60 * bend + 0.5 * math.sin(t), "accelerator": 18}


estimator = driveload.Estimator(gate="balanced")
for frame in range(60 * RATE):
    t = frame / RATE
    if frame == 20 * RATE:
        estimator.submit("Fuel is low", duration=2)
        print(f"{t:.1f} s: queued, while the reason is {estimator.state['why']['reason']}")
    estimator.step(t, simulate(t))
    for message in estimator.delivered:
        print(f"{t:.1f} s: say: {message.text}")
