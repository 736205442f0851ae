"""A table of messages to try on a recording: they are submitted as a client would, and each one's fate is reported."""

import csv
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from driveload.core.errors import UserError, suggest
from driveload.core.messages import Message, SpeechStatus
from driveload.core.records import SECOND, Inputs
from driveload.core.state import State
from driveload.core.text import for_spreadsheet, for_terminal
from driveload.service.runtime import Runtime
from driveload.sources.stream import open_stream
from driveload.sources.tables.cells import Numbers
from driveload.sources.tables.spreadsheet import Sheet, plain
from driveload.sources.timeline import tick_of

log = logging.getLogger(__name__)

MAX_MESSAGES = 100_000
COLUMNS = ("t", "text", "priority", "duration", "deadline", "pausable", "modality")
_SECONDS = ("t", "duration", "deadline")
_OTHER_NAMES = {"time": "t", "message": "text", "pauseable": "pausable"}
_YES, _NO = ("yes", "y", "true", "1", "1.0", "x"), ("no", "n", "false", "0", "0.0", "")
_LATEST_S = 1e9
_OUTCOME_COLUMNS = ("t", "text", "priority", "outcome", "at", "delay")
_PAUSE_COLUMNS = ("pauses", "paused_for", "ending", "ended_at")


class Planned(NamedTuple):
    t: int
    text: str
    message: Message

    @property
    def latest(self) -> int:
        """The tick by which it is settled, even if that falls in a silence that the recording skips."""
        return tick_of(tick_of(self.t) + round(self.message.deadline * SECOND) * (self.message.priority != "critical"))


def read_messages(path: Path) -> list[Planned]:
    """In the file's order, numbered from 0."""
    with open_stream(path) as stream:
        sheet = Sheet.find(stream.lines(), stream.name, lambda cells: {"t", "text"} <= set(map(_column, cells)))
        if sheet is None:
            raise UserError(
                f"{path}: messages need a CSV header with t and text, and may have {', '.join(COLUMNS[2:])}"
            )
        rows = list(islice(_rows(sheet), MAX_MESSAGES + 1))
    if len(rows) > MAX_MESSAGES:
        raise UserError(f"{path}: more than {MAX_MESSAGES} messages")
    numbers = Numbers(sheet.separator)
    numbers.learn([row.get(name, "") for _, row in rows] for name in _SECONDS)
    planned: list[Planned] = []
    for line, row in rows:
        try:
            planned.append(_planned(len(planned), row, numbers))
        except ValueError as error:
            raise sheet.error(line, str(error)) from None
    return planned


def _column(heading: str) -> str:
    name = plain(heading.casefold().replace("(s)", "").replace("[s]", "")).removesuffix("_s")
    return _OTHER_NAMES.get(name, name)


def _rows(sheet: Sheet) -> Iterator[tuple[int, dict[str, str]]]:
    names = [_column(heading) for heading in sheet.header]
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise sheet.error(sheet.header_line, f"two columns are '{name}'; remove one")
        if name and name not in COLUMNS:
            log.warning("%s: column '%s' is not used; %s", sheet.origin, name, suggest(name, COLUMNS))
    for line, row in sheet.rows():
        yield line, dict(zip(names, row, strict=True))


def _planned(number: int, row: dict[str, str], numbers: Numbers) -> Planned:
    seconds = numbers.read([row.get(name, "") for name in _SECONDS]).tolist()
    given: dict[str, Any] = {
        name: value for name, value in zip(_SECONDS, seconds, strict=True) if not math.isnan(value)
    }
    t = given.pop("t", -1)
    if not 0 <= t <= _LATEST_S:
        raise ValueError("'t' must be the seconds from the start of the recording")
    given |= {name: word for name in ("priority", "modality") if (word := row.get(name, "").strip().lower())}
    if (pausable := row.get("pausable", "").strip().lower()) not in (*_YES, *_NO):
        raise ValueError(f"'pausable' must be yes or no, not {pausable!r:.40}")
    return Planned(round(t * SECOND), row["text"].strip(), Message(number, pausable=pausable in _YES, **given))


@dataclass(slots=True)
class _Pauses:
    """Of one message, up to `t`."""

    t: int
    status: SpeechStatus = "speaking"
    count: int = 0
    lasted: int = 0

    def follow(self, t: int, status: SpeechStatus) -> None:
        if self.status == "paused":
            self.lasted += t - self.t
        elif status == "paused":
            self.count += 1
        self.t, self.status = t, status

    def cells(self) -> tuple[object, ...]:
        ended_at = self.t / SECOND if self.status in ("finished", "dropped") else ""
        return self.count, self.lasted / SECOND, self.status, ended_at


class PlannedMessages:
    def __init__(self, runtime: Runtime, planned: Sequence[Planned]) -> None:
        self._runtime, self._planned = runtime, planned
        self._to_come = deque(sorted(planned, key=lambda plan: plan.t))
        self._outcomes: dict[int, tuple[str, int | None]] = {}
        self._pauses: dict[int, _Pauses] = {}

    def submitting(self, steps: Iterable[tuple[int, Inputs]]) -> Iterator[tuple[int, Inputs]]:
        """The same steps, with the messages that are due submitted before each."""
        for t, inputs in steps:
            while self._to_come and self._to_come[0].t <= t:
                plan = self._to_come.popleft()
                left = max(plan.message.deadline - (t - tick_of(plan.t)) / SECOND, 0)
                self._outcomes[plan.message.number] = "held", None
                self._runtime.command("submit", asdict(replace(plan.message, deadline=left)))
            yield t, inputs

    def __call__(self, t: int, state: State, line: bytes) -> None:
        for number in state["messages"]["deliver"]:
            self._outcomes[number] = "delivered", min(t, self._planned[number].latest)
        for number in state["messages"]["expired"]:
            self._outcomes[number] = "expired", min(t, self._planned[number].latest)
        if speech := state["messages"]["speech"]:
            self._pauses.setdefault(speech["message"], _Pauses(t)).follow(t, speech["status"])

    def write(self, stream: TextIO) -> None:
        """`held` is still waiting when the recording ends, and `after_end` comes later than that."""
        more = _PAUSE_COLUMNS if any(plan.message.pausable for plan in self._planned) else ()
        rows = csv.writer(stream, lineterminator="\n")
        rows.writerow([*_OUTCOME_COLUMNS, *more])
        for t, text, message in self._planned:
            outcome, at = self._outcomes.get(message.number, ("after_end", None))
            times = ("", "") if at is None else (at / SECOND, round((at - t) / SECOND, 3))
            pauses = self._pauses[message.number].cells() if message.number in self._pauses else ("",) * len(more)
            rows.writerow([t / SECOND, for_spreadsheet(for_terminal(text)), message.priority, outcome, *times, *pauses])
