"""The questions of the latest assisted drives, and the way of each answer into the trip that it is about."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from driveload.api.protocol import Json, NotYetError, RefusedError, unknown
from driveload.core.assisted import AFTER_DRIVE, ANSWER, MARK, QUESTIONS, STYLE, AssistedEvent, EventType, Given, Style
from driveload.core.records import Event
from driveload.core.state import State
from driveload.service.runtime import Runtime
from driveload.storage.drivers import identity

EARLIER_DRIVES = 4
EVENTS_SHOWN = 20


@dataclass(slots=True)
class Sheet:
    """One driver's drive."""

    driver: str | None
    condition: str | None
    key: str = field(default_factory=lambda: os.urandom(4).hex())  # unlike any from before a restart
    append: Callable[[Event], Future[None]] | None = None  # to its trip
    t: int = 0
    assisted: bool = False
    parked: bool = False
    closed: bool = False  # its trip has ended
    count: int = 0  # of its events, with those that the engine has yet to tell of
    events: dict[int, AssistedEvent] = field(default_factory=dict)
    answers: dict[int | None, Given] = field(default_factory=dict)


class Questions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.prerecorded = False  # a replayed trip brings answers, which name its events by their numbers
        self._present = Sheet(None, None)
        self._earlier: list[Sheet] = []
        self._standing: dict[str, Json] = {}  # what a client has said that holds for the next drive too
        self._late: tuple[Sheet, Json, Future[None]] | None = None

    def update(self, t: int, state: State) -> None:
        """Is shown each whole second."""
        if t == 0 or state["driver"]["name"] != self._present.driver:
            self._turn_over(state["driver"]["name"], new_trip=t == 0)
        sheet, assistance = self._present, state["assistance"]
        sheet.t, sheet.parked = t, state["motion"] == "parked"
        if assistance:
            self._note(sheet, assistance, state["motion"] == "moving")

    def mark(self, kind: EventType | None) -> Json:
        if self.prerecorded:
            raise RefusedError("this trip has its own events and answers, which another mark would put out of step")
        sheet = self._present
        self._runtime.command(MARK, {"type": kind})
        self._standing[MARK] = {"type": None}
        if kind:
            sheet.count += 1
            self._take_interest()
        return {"drive": sheet.key, "event": sheet.count or None}

    def set_style(self, style: Style | None) -> None:
        self._standing[STYLE] = {"style": style}
        self._runtime.command(STYLE, self._standing[STYLE])

    def answer(self, drive: str | None, event: int | None, question: str, value: int | None) -> None:
        sheet = self._sheet(drive)
        _check(sheet, event, question, value)
        data = {"question": question, "value": value, "event": event}
        if not (sheet.closed or sheet is self._present):  # the engine would take it for the present driver's
            raise RefusedError("another driver has taken over within this trip, so it is too late for that answer")
        if not sheet.closed:
            self._runtime.command(ANSWER, data)
            _enter(sheet, data)
            return
        self._settle()
        if sheet.answers.get(event, {}).get(question, ...) == value:
            return
        if self._late is None:
            if sheet.append is None:
                raise RefusedError("that drive has ended and has no trip, so its answers cannot be kept")
            self._late = sheet, data, sheet.append(Event(sheet.t, ANSWER, data))
        raise NotYetError("the disk is busy, and the answer may not be kept yet; give it again")

    def forget(self, name: str) -> None:
        self._earlier = [sheet for sheet in self._earlier if identity(sheet.driver or "") != identity(name)]

    def status(self) -> list[Json]:
        return [self._shown(sheet) for sheet in (*self._earlier, self._present) if sheet.assisted]

    def _shown(self, sheet: Sheet) -> Json:
        over = sheet is not self._present
        events = [event for event in sheet.events.values() if over or event["end"] is not None][-EVENTS_SHOWN:]
        return {
            "drive": sheet.key,
            "driver": sheet.driver,
            "condition": sheet.condition,
            "stage": "ended" if over else "parked" if sheet.parked else "driving",
            "answers": sheet.answers.get(None, {}),
            "events": [{**event, "answers": sheet.answers.get(event["number"], {})} for event in events],
        }

    def _sheet(self, drive: str | None) -> Sheet:
        for sheet in (*self._earlier, self._present):
            if sheet.assisted and sheet.key == (drive or self._present.key):
                return sheet
        what = "that drive is no longer asked about" if drive else "this drive has had no automation and no event"
        raise RefusedError(f"{what}; give as 'drive' one of those under 'questions' in the status")

    def _note(self, sheet: Sheet, assistance: dict[str, Any], moving: bool) -> None:
        for event in filter(None, (assistance["ended"], assistance["event"])):
            sheet.events[event["number"]] = event
            sheet.count = max(sheet.count, event["number"])
        if sheet.events or (assistance["automation"] and moving):
            self._take_interest()
        if question := assistance["question"]:  # a replayed trip brings its own answers
            sheet.answers[question["event"]] = question["answers"] | sheet.answers.get(question["event"], {})

    def _take_interest(self) -> None:
        sheet, keeper = self._present, self._runtime.keeper
        if not sheet.assisted:
            sheet.assisted, sheet.append = True, keeper.recorder.appender() if keeper else None

    def _turn_over(self, driver: str | None, new_trip: bool) -> None:
        if self._present.assisted:
            self._earlier = [*self._earlier, self._present][-EARLIER_DRIVES:]
        self._present = Sheet(driver, self._runtime.start.condition, count=0 if new_trip else self._present.count)
        if new_trip:
            for sheet in self._earlier:
                sheet.closed = True
            for kind, data in self._standing.items():
                self._runtime.command(kind, data)

    def _settle(self) -> None:
        if self._late and self._late[2].done():
            (sheet, data, job), self._late = self._late, None
            job.result()
            _enter(sheet, data)


def _check(sheet: Sheet, event: int | None, question: str, value: int | None) -> None:
    if question not in QUESTIONS:
        raise unknown("question", question, list(QUESTIONS))
    if value is not None and value not in (scale := QUESTIONS[question]):
        raise RefusedError(f"'value' must be from {scale[0]} to {scale[-1]} for {question}, or null to skip it")
    if event is None and question not in AFTER_DRIVE:
        raise RefusedError(f"{question} is asked about an event; give its number as 'event'")
    if event is not None and not 1 <= event <= sheet.count:
        raise RefusedError(f"that drive has no such event; it has had {sheet.count}")


def _enter(sheet: Sheet, data: Json) -> None:
    sheet.answers.setdefault(data["event"], {})[data["question"]] = data["value"]
