"""A trip's states and labels, at the times of a table's rows."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, get_args

import numpy as np

from driveload.core.labels import Label, Source
from driveload.core.records import SECOND, TICK, Int64s
from driveload.core.state import State
from driveload.service.config import Config
from driveload.service.playback.opening import open_runtime, start_of
from driveload.service.playback.steps import steps_of, without_replaced
from driveload.sources.recording import open_recording
from driveload.storage.trip import Trip

_SOURCES = get_args(Source)
_OF_STATE = {"p_high": float, "level": str, "gate": str, "reason": str, "motion": str}
STATE_COLUMNS = _OF_STATE | {f"label_{source}": float for source in _SOURCES}
# Last, since scripts may take the others by position.
STATE_COLUMNS |= {name: STATE_COLUMNS.pop(name) for name in ("reason", "label_demand")}


class States:
    """Reads forward only, so ask for rising times."""

    def __init__(self, trip: Trip) -> None:
        self._states = map(_cells, _states_of(trip))
        self._near: dict[int, tuple[Any, ...]] = {}
        self._reached = -1

    def at(self, times: Int64s) -> dict[str, Any]:
        """The state of the tick at or just before each time."""
        ticks, rows = np.unique(times // TICK, return_inverse=True)
        wanted = set(ticks.tolist())
        self._near = {tick: state for tick, state in self._near.items() if tick in wanted or tick == self._reached}
        while len(ticks) and self._reached < ticks[-1] and (read := next(self._states, None)):
            self._reached, state = read
            if self._reached in wanted or self._reached > ticks[-1]:
                self._near[self._reached] = state
        table = np.full((len(ticks), len(_OF_STATE)), None)
        for row, tick in enumerate(ticks.tolist()):
            table[row] = self._near.get(tick)
        return {name: table[rows, column].tolist() for column, name in enumerate(_OF_STATE)}


def labels_at(labels: Iterable[Label], times: Int64s) -> dict[str, Any]:
    """A label runs from its start to just before its end. Where two overlap, the later one holds."""
    columns = {f"label_{source}": np.full(len(times), np.nan) for source in _SOURCES}
    for label in sorted(labels):
        if label.source in _SOURCES:
            first, last = np.searchsorted(times, [label.start, label.end])
            columns[f"label_{label.source}"][first:last] = label.value
    return columns


def _states_of(trip: Trip) -> Iterator[State]:
    """Those that it published. An imported or a simulated trip has none, and gets those that `replay` would give."""
    if next(trip.states(), None):
        yield from map(json.loads, trip.states())
        return
    config = Config()
    with open_recording(trip.path, vehicle=None) as recording:
        start = start_of(recording, config)
        with open_runtime(config, start) as runtime:
            for t, inputs in without_replaced(steps_of(recording.spans), start, config, own_messages=False):
                yield runtime.tick(t, inputs)


def _cells(state: State) -> tuple[int, tuple[Any, ...]]:
    workload = state["workload"]
    cells = workload["p_high"], workload["level"], state["gate"], state["why"]["reason"], state["motion"]
    return round(state["t"] * SECOND / TICK), cells
