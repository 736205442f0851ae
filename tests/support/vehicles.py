"""Frames for the tests of profiles: from the public logs, from bytes, and from a small model of a car."""

from functools import cache

import can
import numpy as np

from driveload.core.records import EXTENDED_ID, FRAME, SECOND
from driveload.vehicles.profile import load_vehicle, parse_vehicle

LOGS = {"subaru": "cars/subaru/drive.log", "rav4": "cars/rav4/drive.log", "vw-mqb": "cars/vw/parked.log"}


def profile(tables):
    return parse_vehicle(f'name = "Test"\n{tables}', "car.toml")


def edited(name, old, new):
    text = load_vehicle(name).text
    assert text.count(old) == 1
    return parse_vehicle(text.replace(old, new), name)


def frames_of(*contents, bus=0):
    """A frame for each (id, bytes)."""
    frames = np.zeros(len(contents), FRAME)
    frames["t"] = np.arange(len(contents))
    frames["bus"] = bus
    frames["id"] = [frame_id for frame_id, _ in contents]
    frames["length"] = [len(payload) for _, payload in contents]
    padded = b"".join(bytes(payload).ljust(64, b"\0") for _, payload in contents)
    frames["data"] = np.frombuffer(padded, np.uint8).reshape(-1, 64)
    return frames


@cache
def logged_frames(path):
    with can.CanutilsLogReader(path) as reader:
        messages = list(reader)
    frames = frames_of(*((m.arbitration_id | EXTENDED_ID * m.is_extended_id, m.data) for m in messages))
    frames["t"] = [(message.timestamp - messages[0].timestamp) * SECOND for message in messages]
    return frames


MODEL_CHANNELS = ("speed", "steering_angle", "yaw_rate", "lateral_accel", "accelerator", "brake")


def model_car(**changes):
    """The profile of `model_drive`, with the keys of some tables replaced, or with None left out."""
    tables = {name: {"id": 1, "bits": f"{16 * at}|16@1-", "scale": 0.02} for at, name in enumerate(MODEL_CHANNELS)}
    return profile(
        "".join(
            f"[{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in (keys | changes.get(name, {})).items())
            for name, keys in tables.items()
            if changes.get(name, {}) is not None
        )
    )


def model_drive(seconds=120, start=0, reversing_for=0, cruise=False):
    """A winding road with changes of speed. The speed has no sign, as in most cars."""
    t = start + np.arange(seconds * 20) / 20
    reversing = t < reversing_for
    velocity = np.where(reversing, -6, 14 + 6 * np.sin(t / 4))
    push = np.where(reversing | cruise, 0, 1.5 * np.cos(t / 4))
    steering = np.where(reversing, 300, 25) * np.sin(t / 1.3)
    yaw = steering * velocity / (16 * 2.8 * (1 + (velocity / 33) ** 2))
    pedals = np.maximum(push, 0) * 30, np.maximum(-push, 0) * 20
    values = np.column_stack([abs(velocity) * 3.6, steering, yaw, np.radians(yaw) * velocity, *pedals])
    values[:, 1:4] += np.random.default_rng(0).normal(0.2, 0.1, (len(t), 3))
    frames = np.zeros(len(t), FRAME)
    frames["t"], frames["id"], frames["length"] = t * SECOND, 1, 12
    frames["data"][:, :12] = np.round(values * 50).astype("<i2").view(np.uint8)
    return frames
