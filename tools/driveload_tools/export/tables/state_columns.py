"""The states that a trip published, and its labels, at the times of a table's rows."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from driveload.core.labels import Label
from driveload.core.records import SECOND, TICK, Int64s
from driveload.storage.trip import Trip

_SOURCES = ("prompt", "task", "rating")
_OF_STATE = {"p_high": float, "level": str, "gate": str, "reason": str, "motion": str}
STATE_COLUMNS = _OF_STATE | {f"label_{source}": float for source in _SOURCES}
STATE_COLUMNS["reason"] = STATE_COLUMNS.pop("reason")  # last, since scripts may take the others by position


class States:
    """Reads forward only, so ask for rising times."""

    def __init__(self, trip: Trip) -> None:
        self._states = map(_state, trip.states())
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


def _state(line: bytes) -> tuple[int, tuple[Any, ...]]:
    state = json.loads(line)
    workload = state["workload"]
    cells = workload["p_high"], workload["level"], state["gate"], state["why"]["reason"], state["motion"]
    return round(state["t"] * SECOND / TICK), cells
