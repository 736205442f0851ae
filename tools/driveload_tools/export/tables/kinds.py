"""The tables that `convert` writes, from one recording or from many trips."""

import json
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driveload.core.assisted import ANSWER, QUESTIONS, answers_in
from driveload.core.channels import Channels
from driveload.core.errors import UserError
from driveload.core.labels import PROMPT_BEFORE_S, prompt_label
from driveload.core.records import SECOND, Event
from driveload.estimators.pdt.protocols import MS
from driveload.sources.recording import Recording
from driveload.storage.exclusions import exclusions_of, without_excluded
from driveload.storage.names import trip_name
from driveload.storage.prompts import prompts_in
from driveload.storage.trip import Trip
from driveload_tools.export.tables.sample_rows import (
    STATE_COLUMNS,
    States,
    as_they_came,
    labels_at,
    periods_in,
    resampled,
    values_at,
)
from driveload_tools.export.tables.writing import Columns, Part
from driveload_tools.study.episodes import drives

ANSWER_COLUMNS: dict[str, type] = {
    "event": int,
    **dict.fromkeys(("source", "type", "situation", "style"), str),
    **dict.fromkeys(("start", "end"), float),
    **dict.fromkeys(("brake", "accelerator", *QUESTIONS), int),
    "skipped": str,
}

_TRIP_COLUMNS = dict.fromkeys(("trip", "driver", "condition", "phase"), str)
_EVENT_FIELDS = ("text", "source", "state", "detail")  # of markers and health events
_PROMPT_COLUMNS = {
    **_TRIP_COLUMNS,
    "protocol": str,
    "onset": float,
    "outcome": str,
    "response_ms": float,
    "label": int,
    "void": str,
    "p_high": float,
    "speed": float,
}


def answer_rows(trip: Trip) -> Iterator[dict[str, Any]]:
    answers = answers_in(trip.events(ANSWER))
    [drive] = drives([trip.path])
    unfinished = [said["event"] for said in drive.said["assistance"][-1:] if said and said["event"]]
    events = {event["number"]: event for event in (*(episode.event for episode in drive.episodes), *unfinished)}
    excluded = exclusions_of(trip.path)
    for number in sorted({*events, *answers}, key=lambda number: (number is None, number)):
        row: dict[str, Any] = {"source": "drive"} if number is None else {"event": number, **events.get(number, {})}
        span = (row["start"], row.get("end") or trip.duration) if "start" in row else None
        if any(each.whole or (span and each.touches(*span)) for each in excluded):
            continue
        given = answers.get(number, {})
        pedals = {pedal: int(row[pedal]) for pedal in ("brake", "accelerator") if pedal in row}
        yield row | pedals | given | {"skipped": " ".join(name for name in given if given[name] is None) or None}


class Inputs(NamedTuple):
    paths: Sequence[Path]
    open: Callable[[Path], Recording]
    folder: Path | None  # if they are a study


def samples_table(inputs: Inputs, rate: float | None, states: bool) -> tuple[Columns, Iterator[Part]]:
    """Reads everything twice, since the columns must be known before the first row."""
    periods, channels = {}, Channels()
    for path in inputs.paths:
        with inputs.open(path) as recording:
            if states:
                _trip_of(recording, path, "--states")
            periods[path] = periods_in(recording)
            channels = channels.extended(recording.channels.own)
    names = [name for name in channels.names if any(name in found for found in periods.values())]
    before, after = _TRIP_COLUMNS if inputs.folder else {}, STATE_COLUMNS if states else {}
    if clashes := {*before, *after}.intersection(names):
        raise UserError(f"channel '{min(clashes)}' clashes with a column; convert each trip alone, without --states")

    def parts() -> Iterator[Part]:
        for path in inputs.paths:
            with inputs.open(path) as recording:
                about = _about(recording.trip, inputs) if recording.trip and inputs.folder else {}
                yield from _sample_parts(recording, rate, periods[path], states, about)

    return {**before, "t": float, **dict.fromkeys(names, float), **after}, parts()


def prompts_table(inputs: Inputs) -> tuple[Columns, Iterator[Part]]:
    def parts() -> Iterator[Part]:
        for trip, recording in _trips(inputs, "--table prompts"):
            onsets, scores = _scored(trip)
            if onsets:
                times = np.array(onsets, np.int64)
                car = {"p_high": States(trip).at(times)["p_high"], "speed": values_at(recording, "speed", times)}
                yield {**_about(trip, inputs), "onset": times / SECOND, **scores, **car}

    return _PROMPT_COLUMNS, parts()


def events_table(inputs: Inputs) -> tuple[Columns, Iterator[Part]]:
    def parts() -> Iterator[Part]:
        for trip, _ in _trips(inputs, "--table events"):
            events = sorted((event for event in trip.events() if _is_notable(event)), key=attrgetter("t"))
            yield {
                **_about(trip, inputs),
                "t": [event.t / SECOND for event in events],
                "kind": [event.kind for event in events],
                **{key: [_text(event.data.get(key)) for event in events] for key in _EVENT_FIELDS},
                "data": [json.dumps(event.data, ensure_ascii=False) for event in events],
            }

    return {**_TRIP_COLUMNS, "t": float, **dict.fromkeys(("kind", *_EVENT_FIELDS, "data"), str)}, parts()


def answers_table(inputs: Inputs) -> tuple[Columns, Iterator[Part]]:
    def parts() -> Iterator[Part]:
        for trip, _ in _trips(inputs, "--table answers"):
            rows = list(answer_rows(trip))
            yield {**_about(trip, inputs), **{key: [row.get(key) for row in rows] for key in ANSWER_COLUMNS}}

    return _TRIP_COLUMNS | ANSWER_COLUMNS, parts()


def _trips(inputs: Inputs, option: str) -> Iterator[tuple[Trip, Recording]]:
    for path in inputs.paths:
        with inputs.open(path) as recording:
            yield _trip_of(recording, path, option), recording


def _scored(trip: Trip) -> tuple[list[int], Part]:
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


def _sample_parts(
    recording: Recording, rate: float | None, periods: dict[str, float], with_states: bool, about: Part
) -> Iterator[Part]:
    trip = recording.trip if with_states else None
    states, labels = (States(trip), without_excluded(trip.labels(), trip.path)) if trip else (None, [])
    for times, columns in resampled(recording, rate, periods) if rate else as_they_came(recording):
        more = states.at(times) | labels_at(labels, times) if states else {}
        yield {**about, "t": times / SECOND, **columns, **more}


def _trip_of(recording: Recording, path: Path, option: str) -> Trip:
    if recording.trip is None:
        raise UserError(f"{path}: {option} needs a trip; `driveload replay --data DIR` makes one of a log or a table")
    return recording.trip


def _about(trip: Trip, inputs: Inputs) -> Part:
    header = trip.header
    name = trip_name(trip.path, inputs.folder or trip.path.parent)
    return {"trip": name, "driver": header.driver.name, "condition": header.condition, "phase": header.phase}


def _is_notable(event: Event) -> bool:
    """The edges of prompts and presses have their own table, but a flash to line up video belongs here."""
    return event.kind not in ("light", "button") or "purpose" in event.data


def _text(value: object) -> str | None:
    return None if value is None else str(value)
