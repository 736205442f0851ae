"""A trip's states, labels, prompts and events as the columns of tables, for `convert` and for data frames."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from driveload.core.columns import COLUMNS, columns_of
from driveload.core.labels import PROMPT_BEFORE_S, Label, Source, prompt_label
from driveload.core.records import SECOND, TICK, Event, Int64s
from driveload.core.state import State
from driveload.estimators.pdt.protocols import MS
from driveload.service.config import Config
from driveload.service.replay import open_runtime, setup_of, without_replaced
from driveload.sources.recording import Recording, open_recording
from driveload.sources.sample_rows import values_at
from driveload.storage.exclusions import without_excluded
from driveload.storage.trip import Trip, prompts_in

_SOURCES = get_args(Source)
_OF_STATE = {name: COLUMNS[name] for name in ("p_high", "level", "gate", "reason", "motion")}
_STATES_AT_ONCE = 600
STATE_COLUMNS = _OF_STATE | {f"label_{source}": float for source in _SOURCES}
# Last, since scripts may take the others by position.
STATE_COLUMNS |= {name: STATE_COLUMNS.pop(name) for name in ("reason", "label_demand")}
PROMPT_COLUMNS: dict[str, type] = {
    "driver": str,
    "phase": str,
    "protocol": str,
    "onset": float,
    "outcome": str,
    "response_ms": float,
    "label": int,
    "void": str,
    "p_high": float,
    "speed": float,
}
_EVENT_FIELDS = ("text", "source", "state", "detail")  # of markers and health events
EVENT_COLUMNS: dict[str, type] = {"t": float, **dict.fromkeys(("kind", *_EVENT_FIELDS, "data"), str)}


class States:
    """Reads forward only, so ask for rising times."""

    def __init__(self, trip: Trip) -> None:
        self._states = _cells_by_tick(states_of(trip))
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


def states_of(trip: Trip) -> Iterator[State]:
    """Those that it published. An imported or a simulated trip has none, and gets those that `replay` would give."""
    if next(trip.states(), None):
        yield from map(json.loads, trip.states())
        return
    config = Config()
    with open_recording(trip.path, vehicle=None) as recording:
        start = setup_of(recording, config)
        with open_runtime(config, start) as runtime:
            for span in without_replaced(recording.spans, start, config, own_messages=False):
                yield from runtime.play(span).each_state()


def _cells_by_tick(states: Iterator[State]) -> Iterator[tuple[int, tuple[Any, ...]]]:
    while batch := list(islice(states, _STATES_AT_ONCE)):
        ticks = (round(state["t"] * SECOND / TICK) for state in batch)
        yield from zip(ticks, zip(*columns_of(batch, _OF_STATE).values(), strict=True), strict=True)


def prompt_cells(trip: Trip, recording: Recording) -> dict[str, Any]:
    """Those of `PROMPT_COLUMNS` that the trip can fill, which are none if it has no prompts."""
    onsets, scores = _scored(trip)
    if not onsets:
        return {}
    times = np.array(onsets, np.int64)
    car = {"p_high": States(trip).at(times)["p_high"], "speed": values_at(recording, "speed", times)}
    return {"onset": times / SECOND, **scores, **car}


def _scored(trip: Trip) -> tuple[list[int], dict[str, Any]]:
    prompts = prompts_in(trip)
    if not prompts:  # an imported trip has the labels without the edges
        labels = sorted(label for label in without_excluded(trip.labels(), trip.path) if label.source == "prompt")
        onsets = [label.start + round(PROMPT_BEFORE_S * SECOND) for label in labels]
        return onsets, {"label": [round(label.value) for label in labels]}
    # A void prompt has no label, but an exclusion touches it where it would have had one.
    asked = {prompt_label(prompt.onset, False): prompt for prompt in prompts}
    prompts = [asked[label] for label in without_excluded(list(asked), trip.path)]
    texts = ("driver", "phase", "protocol", "outcome", "void")
    return [prompt.onset for prompt in prompts], {
        **{key: [getattr(prompt, key) for prompt in prompts] for key in texts},
        "response_ms": [None if prompt.response_time is None else prompt.response_time / MS for prompt in prompts],
        "label": [None if prompt.label is None else round(prompt.label.value) for prompt in prompts],
    }


def event_cells(trip: Trip) -> dict[str, Any]:
    events = sorted((event for event in trip.events() if _is_notable(event)), key=attrgetter("t"))
    return {
        "t": [event.t / SECOND for event in events],
        "kind": [event.kind for event in events],
        **{key: [_text(event.data.get(key)) for event in events] for key in _EVENT_FIELDS},
        "data": [json.dumps(event.data, ensure_ascii=False) for event in events],
    }


def _is_notable(event: Event) -> bool:
    """The edges of prompts and presses have their own table, but a flash to line up video belongs here."""
    return event.kind not in ("light", "button") or "purpose" in event.data


def _text(value: object) -> str | None:
    return None if value is None else str(value)
