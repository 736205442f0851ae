"""A recording's samples as rows with a column for each channel, and the states and labels at those rows' times."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias, get_args

import numpy as np

from driveload.core.channels import Channel
from driveload.core.columns import COLUMNS, columns_of
from driveload.core.labels import Label, Source
from driveload.core.records import MISSING, NO_SAMPLES, SECOND, TICK, Floats, Int64s, Samples
from driveload.core.span import join
from driveload.core.state import State
from driveload.service.config import Config
from driveload.service.replay import open_runtime, start_of, steps_of, without_replaced
from driveload.sources.recording import Recording, open_recording
from driveload.storage.trip import Trip
from driveload.vehicles.decoding import decoder_for

Rows: TypeAlias = tuple[Int64s, dict[str, Floats]]

_LATEST = 10 * SECOND  # a sensor's sample may arrive this long after its stamp, and still be put in order

_SOURCES = get_args(Source)
_OF_STATE = {name: COLUMNS[name] for name in ("p_high", "level", "gate", "reason", "motion")}
_STATES_AT_ONCE = 600
STATE_COLUMNS = _OF_STATE | {f"label_{source}": float for source in _SOURCES}
# Last, since scripts may take the others by position.
STATE_COLUMNS |= {name: STATE_COLUMNS.pop(name) for name in ("reason", "label_demand")}


def periods_in(recording: Recording) -> dict[str, float]:
    """The channels that have samples, with the usual seconds between them, or 0 if there is only one."""
    gaps: dict[int, list[float]] = {}
    for _, samples in _in_order(recording):
        for position in np.flatnonzero(np.bincount(samples["channel"])).tolist():
            steps = np.diff(samples["t"][samples["channel"] == position])
            gaps.setdefault(position, []).extend([float(np.median(steps))] if len(steps) else [])
    return {recording.channels.names[at]: float(np.median(gaps[at] or 0)) / SECOND for at in sorted(gaps)}


def as_they_came(recording: Recording) -> Iterator[Rows]:
    """A row for each stamp, and another where a channel has two samples with one stamp."""
    for _, samples in _in_order(recording):
        samples = samples[samples["value"] != MISSING]
        stamps, positions = samples["t"].copy(), samples["channel"].copy()
        members = {at: np.flatnonzero(positions == at) for at in np.flatnonzero(np.bincount(positions)).tolist()}
        times, moment = np.unique(stamps, return_inverse=True)
        repeat = np.zeros(len(stamps), np.int64)
        for own in members.values():
            repeat[own] = np.arange(len(own)) - np.searchsorted(stamps[own], stamps[own])
        heights = np.zeros(len(times), np.int64)
        np.maximum.at(heights, moment, repeat + 1)
        rows = (np.cumsum(heights) - heights)[moment] + repeat
        columns = {}
        for position, own in members.items():
            channel = recording.channels[position]
            columns[channel.name] = np.full(heights.sum(), np.nan)
            columns[channel.name][rows[own]] = _in_unit(samples["value"][own], channel)
        yield times.repeat(heights), columns


def resampled(recording: Recording, rate: float, periods: dict[str, float]) -> Iterator[Rows]:
    """Each channel's latest sample, unless it is stale or invalid. No value comes from after its row."""
    return _sampled(recording, periods, lambda ticks: _grid(ticks, SECOND / rate))


def values_at(recording: Recording, name: str, times: Int64s) -> Floats:
    """One channel at rising times. A sample counts for 3 s, which suits a bus and a GPS alike."""
    values, done = np.full(len(times), np.nan), 0

    def due(ticks: Int64s) -> Int64s:
        return times[done : np.searchsorted(times, ticks[-1], side="right")] if len(ticks) else ticks

    for taken, columns in _sampled(recording, {name: 1}, due):
        values[done : done + len(taken)] = columns.get(name, np.nan)
        done += len(taken)
    return values


def _sampled(recording: Recording, periods: dict[str, float], times_of: Callable[[Int64s], Int64s]) -> Iterator[Rows]:
    latest = dict.fromkeys(periods, NO_SAMPLES)
    for ticks, samples in _in_order(recording):
        times, columns = times_of(ticks), {}
        for name, period in periods.items():
            own = join([latest[name], samples[samples["channel"] == recording.channels.index(name)]], NO_SAMPLES)
            if len(own):
                own = own[np.argsort(own["t"], kind="stable")]
                latest[name] = own[-1:]
                columns[name] = _held(own, times, recording.channels[name], period)
        yield times, columns


def _held(samples: Samples, times: Int64s, channel: Channel, period: float) -> Floats:
    lasts = min(3 * period, 10) if period > 1 else min(max(10 * period, 0.5), 3)
    lowest, highest = channel.limits or (-np.inf, np.inf)
    found = samples[(np.searchsorted(samples["t"], times, side="right") - 1).clip(min=0)]
    age, values = times - found["t"], _in_unit(found["value"], channel)
    valid = (found["value"] != MISSING) & (lowest <= values) & (values <= highest)
    return np.where(valid & (age >= 0) & (age <= lasts * SECOND), values, np.nan)


def _in_unit(steps: Int64s, channel: Channel) -> Floats:
    values: Floats = steps / 10.0**channel.decimals  # dividing gives the float that prints shortest
    return values


def _grid(ticks: Int64s, period: float) -> Int64s:
    """The multiples of `period` that these ticks would take, so none in a silence that the recording skips."""
    if not len(ticks):
        return ticks
    runs = np.split(ticks, np.flatnonzero(np.diff(ticks) > TICK) + 1)
    times = []
    for run in runs:
        start, end = int(run[0]) - TICK, int(run[-1])
        near = np.rint(np.arange(max(0, start // period), end // period + 2) * period).astype(np.int64)
        times.append(near[(start < near) & (near <= end)])
    return np.concatenate(times)


def _in_order(recording: Recording) -> Iterator[tuple[Int64s, Samples]]:
    """Ticks, and the decoded and stored samples that are stamped up to the last of them, by stamp."""
    decoder = decoder_for(recording.vehicle) if recording.vehicle else None
    ticks, samples = np.zeros(0, np.int64), NO_SAMPLES
    for span in recording.spans:
        samples = join([samples, decoder.decode(span.frames) if decoder else NO_SAMPLES, span.samples], NO_SAMPLES)
        samples = samples.take(np.argsort(samples["t"], kind="stable"))
        ticks = np.concatenate([ticks, span.ticks])
        if ready := np.searchsorted(ticks, ticks[-1] - _LATEST):
            end = np.searchsorted(samples["t"], ticks[ready - 1], side="right")
            yield ticks[:ready], samples[:end]
            ticks, samples = ticks[ready:], samples[end:]
    yield ticks, samples


class States:
    """Reads forward only, so ask for rising times."""

    def __init__(self, trip: Trip) -> None:
        self._states = _cells_by_tick(_states_of(trip))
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


def _cells_by_tick(states: Iterator[State]) -> Iterator[tuple[int, tuple[Any, ...]]]:
    while batch := list(islice(states, _STATES_AT_ONCE)):
        ticks = (round(state["t"] * SECOND / TICK) for state in batch)
        yield from zip(ticks, zip(*columns_of(batch, _OF_STATE).values(), strict=True), strict=True)
