"""An event's features in eight modalities, each over a window of its own that ends with the event.

They follow Table 2 of "Identification of Adaptive Driving Style Preference through Implicit Inputs in SAE L2 Vehicles".
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from math import ceil
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from driveload.core.assisted import EVENT_TYPES, STYLES, AssistedEvent
from driveload.core.records import MAX_STEPS, MISSING, SECOND, TICK, Floats
from driveload.estimators.base import Estimator, Snapshot
from driveload.estimators.style.signals import CHANNELS, DISTANCES, HISTORY_S, RATE, Norms, Signals, normalised, recent

Named: TypeAlias = Iterator[tuple[str, float]]
Windows: TypeAlias = Mapping[str, int]  # by modality, in seconds

WHOLE = 0  # stands for the event's own length
WINDOWS = (1, 3, 5, 10, WHOLE)
PAPER_WINDOWS = {
    "gaze": 1,
    "grip": 3,
    "manoeuvre": 10,
    "pedals": 10,
    "pupil": 1,
    "peripheral": WHOLE,
    "semantics": 1,
    "drive": 10,
}
# Signals that are not channels: the style's place among the four, the event's type, and 1 during each takeover.
DRIVE = ("aggressiveness", "event_type", "takeover_brake", "takeover_accelerator")
STEPS = 1000  # of a model's inputs, in a feature's unit
OBJECTS = 16
NEAR_MM, AWAY_MM = 20, 30  # a foot approaches a pedal from beyond the one to within the other
LEAST_COVERED = 1 / 3  # of a window's seconds

_NONE = np.zeros(0)


def inputs(signals: Signals, event_s: int, windows: Windows) -> NDArray[np.int32]:
    """In the order of `columns`."""
    values = [
        value for modality in MODALITIES for _, value in _measure(modality, signals, windows[modality] or event_s)
    ]
    steps = np.rint(np.array(values) * STEPS).clip(-MAX_STEPS, MAX_STEPS)
    return np.asarray(np.nan_to_num(steps, nan=MISSING), np.int32)


@cache
def columns() -> dict[str, str]:
    """Each feature's modality, by its name."""
    nothing = dict.fromkeys((*CHANNELS, *DRIVE), _NONE)
    return {name: modality for modality in MODALITIES for name, _ in _measure(modality, nothing, 1)}


class _Window:
    def __init__(self, signals: Signals, seconds: int) -> None:
        self._signals, self._seconds = signals, min(max(seconds, 1), HISTORY_S)

    def __getitem__(self, name: str) -> Floats:
        """The points that are there, or none where they cover too little of the window."""
        return self.at(name, name, lambda points: ~np.isnan(points))

    def at(self, name: str, selector: str, chosen: Callable[[Floats], NDArray[np.bool_]]) -> Floats:
        points, selecting = (self._signals[each][-self._seconds * RATE :] for each in (name, selector))
        there = ~np.isnan(points)
        if len(set((np.flatnonzero(there) // RATE).tolist())) < LEAST_COVERED * self._seconds:
            return _NONE
        return points[there & chosen(selecting)]

    def at_each(self, name: str, rate: str) -> Floats:
        """Once for each event that the channel `rate` counts, however long its value is then held."""
        return self.at(name, rate, lambda points: points > 0)


def _measure(modality: str, signals: Signals, seconds: int) -> Named:
    return MODALITIES[modality](_Window(signals, seconds))


def _gaze(window: _Window) -> Named:
    yield from _four("gaze_x", window["gaze_offset_x"])
    yield from _four("gaze_y", window["gaze_offset_y"])
    yield from _four("fixation", window["fixation_duration"])
    yield from _four("dwell", _stays(window["gaze_region"]))
    yield "saccades", _of(np.mean, window["saccade_rate"])
    yield from _four("saccade_speed", window.at_each("saccade_speed", "saccade_rate"))
    yield from _four("gaze_speed", window["gaze_speed"])
    yield "region_entropy", _of(_entropy, window["gaze_region"])


def _plain(*names: str) -> Callable[[_Window], Named]:
    return lambda window: (pair for name in names for pair in _four(name, window[name]))


def _pedals(window: _Window) -> Named:
    for name in DISTANCES:
        yield from _four(name, window[name])
        yield name.replace("distance", "approaches"), _of(_approaches, window[name])


def _peripheral(window: _Window) -> Named:
    yield from _four("heart_rate", window["heart_rate"])
    yield "heart_variability", _of(np.std, window["beat_interval"])
    yield from _four("eda", window["eda"])
    yield "skin_responses", _of(np.mean, window["skin_response_rate"])
    amplitudes = window.at_each("skin_response", "skin_response_rate")
    yield "skin_response_mean", _of(np.mean, amplitudes)
    yield "skin_response_max", _of(np.max, amplitudes)


def _semantics(window: _Window) -> Named:
    objects = window["gaze_object"]
    for number in range(OBJECTS):
        yield f"object_{number}", _of(np.mean, (objects == number).astype(float))
    yield "object_entropy", _of(_entropy, objects)


def _drive(window: _Window) -> Named:
    return ((name, _of(np.max, window[name])) for name in DRIVE)


def _of(statistic: Callable[[Floats], float | np.floating], points: Floats) -> float:
    return float(statistic(points)) if len(points) else np.nan


def _four(name: str, points: Floats) -> Named:
    yield f"{name}_mean", _of(np.mean, points)
    yield f"{name}_sd", _of(np.std, points)
    yield f"{name}_min", _of(np.min, points)
    yield f"{name}_max", _of(np.max, points)


def _stays(regions: Floats) -> Floats:
    """The seconds of each unbroken stay in one region."""
    return np.diff(np.flatnonzero(np.diff(regions, prepend=-1, append=-1))) / RATE


def _entropy(states: Floats) -> float:
    shares = np.bincount(states.astype(np.intp)) / len(states)
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares))


def _approaches(distances: Floats) -> float:
    near = distances[(distances <= NEAR_MM) | (distances > AWAY_MM)] <= NEAR_MM
    return float((near[1:] > near[:-1]).sum())


MODALITIES: dict[str, Callable[[_Window], Named]] = {
    "gaze": _gaze,
    "grip": _plain("grip"),
    "manoeuvre": _plain("accelerator", "steering_angle", "brake"),
    "pedals": _pedals,
    "pupil": _plain("pupil_left", "pupil_right"),
    "peripheral": _peripheral,
    "semantics": _semantics,
    "drive": _drive,
}


class Observer:
    """Waits for each event to end, and then gives the signals that led up to it."""

    def __init__(self) -> None:
        self.begin_driver({})

    def begin_driver(self, norms: Norms) -> None:
        self.norms = norms
        self._met_at: int | None = None  # this and the next two count ticks
        self._learnt_to = 0
        self._took_over_at = 0
        self._number = 0

    def newly_ended(self, snapshot: Snapshot) -> AssistedEvent | None:
        """To be called each second."""
        if self._met_at is None:
            self._met_at = self._learnt_to = snapshot.t // TICK
        assistance = snapshot.published["assistance"]
        if not assistance:
            return None
        if assistance["takeover"]:
            self._took_over_at = snapshot.t // TICK
        event: AssistedEvent | None = assistance["ended"]
        if not event or event["number"] == self._number:
            return None
        self._number = event["number"]
        return event

    def sensed(self, snapshot: Snapshot, estimator: Estimator, event: AssistedEvent) -> tuple[Signals, int]:
        """Of this driver, and never from after the event's end; and its length in seconds. The norms learn from it."""
        now, kernel = snapshot.t // TICK, snapshot.kernel
        positions = {each.channel: int(at) for each, at in zip(estimator.features, estimator.positions, strict=True)}
        end = round((event["end"] or 0) * SECOND) // TICK
        signals = recent(kernel, positions, now - end, now - (self._met_at or 0))
        signals, self.norms = normalised(signals, kernel.channels, self.norms, end - self._learnt_to)
        self._learnt_to = end
        return signals | self._drive(event, end), ceil(end / RATE - event["start"])

    def _drive(self, event: AssistedEvent, end: int) -> Signals:
        ticks = np.arange(1 - HISTORY_S * RATE, 1) + end
        taken_over = ticks <= self._took_over_at
        values = (
            STYLES.index(event["style"]) if event["style"] else np.nan,
            EVENT_TYPES.index(event["type"]) if event["type"] else np.nan,
            taken_over & event["brake"],
            taken_over & event["accelerator"],
        )
        return {name: np.zeros(len(ticks)) + value for name, value in zip(DRIVE, values, strict=True)}
