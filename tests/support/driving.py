"""Made-up drives as arrays in each channel's unit, and ways to put them through the engine."""

import json
from pathlib import Path

import numpy as np

from driveload.bundle.loading import load_bundle
from driveload.core.channels import Channels
from driveload.core.records import MISSING, SAMPLE, SECOND, TICK
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.engine.kernel import Kernel

STARTER = load_bundle()
# Its workload models are tables of all seven signals, relative to the driver's norm, from simulated drivers.
SIMULATED = load_bundle(Path(__file__).parents[1] / "fixtures" / "format1" / "models.dlm")
CHANNELS = Channels()
FAULT = np.nan


def cruising(seconds, busy=1.0, **held):
    """The seven signals at 10 Hz on a calm motorway, with `busy` times the steering, and `held` ones constant."""
    t = np.arange(round(seconds * 10)) / 10
    angle = busy * np.sin(2 * np.pi * t / 5)
    series = {
        "speed": 105 + 0.2 * np.sin(2 * np.pi * t / 20),
        "steering_angle": angle,
        "steering_rate": busy * 2 * np.pi / 5 * np.cos(2 * np.pi * t / 5),
        "accelerator": 20 + 0.3 * np.sin(2 * np.pi * t / 10),
        "brake": np.zeros(len(t)),
        "lateral_accel": 0.1 * angle,
        "yaw_rate": 0.2 * angle,
    }
    return series | {name: np.zeros(len(t)) + value for name, value in held.items()}


def parked(seconds):
    return cruising(seconds, busy=0, speed=0, accelerator=0, gear=-2, parking_brake=1)


def joined(*parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def only(series, *names):
    return {name: series[name] for name in names}


def span_of(series, rate=10, start=0, channels=CHANNELS):
    samples = np.zeros((len(next(iter(series.values()))), len(series)), SAMPLE)
    samples["t"] = start + np.arange(len(samples))[:, None] * (SECOND // rate)
    for column, (name, values) in zip(samples.T, series.items(), strict=True):
        column["channel"] = channels.index(name)
        column["value"] = np.nan_to_num(np.rint(values / channels[name].step), nan=MISSING)
    return Span.by_stamp(np.arange(start, samples["t"][-1, 0] + 1, TICK), samples=samples.ravel())


def measure(kernel, span):
    """The kernel's features at each tick, with NaN for missing."""
    values = np.empty((len(span.ticks), len(kernel.features)), np.int32)
    kernel.run(span, values)
    return np.where(values == MISSING, np.nan, values)


def features_of(features, series, rate=10, channels=CHANNELS):
    return measure(Kernel(None, channels, features), span_of(series, rate, channels=channels))


class Drive:
    """An engine, given one stretch after another."""

    def __init__(self, bundle=STARTER, **options):
        self.engine, self.t = Engine(bundle, **options), 0

    def play(self, series, rate=10):
        return self._step(span_of(series, rate, self.t))

    def silence(self, seconds):
        return self._step(Span.by_stamp(self.t + np.arange(round(seconds * 10)) * TICK))

    def _step(self, span):
        self.t = int(span.ticks[-1]) + TICK
        return list(self.engine.play(span, self.engine.step, needs_step=bool).each_state())


def p_highs(states):
    return np.array([state["workload"]["p_high"] for state in states], float)


def levels(states):
    return [state["workload"]["level"] for state in states]


def parse_states(text):
    return [json.loads(line) for line in text.splitlines()]


def write_table(path, series):
    rows = np.column_stack(list(series.values()))
    table = np.column_stack([np.arange(len(rows)) / 10, rows])
    np.savetxt(path, table, "%.3f", ",", header=",".join(["t", *series]), comments="")
    return path
