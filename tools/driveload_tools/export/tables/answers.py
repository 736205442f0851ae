"""The table of assisted driving's events, each with its answers as last given, and a row for each whole drive."""

from collections.abc import Iterator
from typing import Any

from driveload.core.assisted import ANSWER, QUESTIONS, answers_in
from driveload.storage.exclusions import exclusions_of
from driveload.storage.trip import Trip
from driveload_tools.study.episodes import drives

ANSWER_COLUMNS: dict[str, type] = {
    "event": int,
    **dict.fromkeys(("source", "type", "situation", "style"), str),
    **dict.fromkeys(("start", "end"), float),
    **dict.fromkeys(("brake", "accelerator", *QUESTIONS), int),
    "skipped": str,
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
