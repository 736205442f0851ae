"""Tables of a drive that obeys physics, and ways to spoil them."""

import json

import numpy as np

RADIAN = 180 / np.pi
USUAL = "speed steering_angle steering_rate yaw_rate lateral_accel longitudinal_accel accelerator brake"


def drive(seconds=90, hz=10, kmh=60, only=USUAL):
    """A winding road with changes of speed, as columns by their headings."""
    t = np.arange(seconds * hz) / hz
    speed, push = kmh / 3.6 + 5 * np.sin(t / 5), np.cos(t / 5)
    angle = 22 * np.sin(t / 2.3)
    yaw = angle * speed / (43 * (1 + (speed / 31) ** 2))
    course = np.radians(40 - np.cumsum(yaw) / hz)
    columns = {
        "speed": speed * 3.6,
        "steering_angle": angle,
        "steering_rate": np.gradient(angle, t),
        "yaw_rate": yaw,
        "lateral_accel": np.radians(yaw) * speed,
        "longitudinal_accel": push,
        "accelerator": np.maximum(push + 0.2, 0) * 25,
        "brake": np.maximum(-push - 0.2, 0) * 20,
        "heading": np.degrees(course) % 360,
        "latitude": 52 + np.cumsum(speed * np.cos(course)) / hz / 111_200,
        "longitude": 5 + np.cumsum(speed * np.sin(course)) / hz / 111_200 / np.cos(np.radians(52)),
    }
    return {"t": t} | {name: columns[name] for name in only.split()}


def scaled(columns, **factors):
    return {name: values * factors.get(name, 1) for name, values in columns.items()}


def saved(path, columns):
    np.savetxt(path, np.column_stack(list(columns.values())), "%.12g", ",", header=",".join(columns), comments="")
    return path


def states(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
