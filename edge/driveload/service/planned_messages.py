"""Submits planned messages to a replay as a client would, and reports what became of each."""

import csv
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TextIO

from driveload.core.messages import SpeechStatus
from driveload.core.records import SECOND, TICK
from driveload.core.state import State
from driveload.core.text import for_spreadsheet, for_terminal
from driveload.service.runtime import Runtime
from driveload.sources.tables.message_file import Planned

_COLUMNS = ("t", "text", "priority", "outcome", "at", "delay")
_PAUSE_COLUMNS = ("pauses", "paused_for", "ending", "ended_at")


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
        self._submit_up_to(0)

    def __call__(self, t: int, state: State, line: bytes) -> None:
        for number in state["messages"]["deliver"]:
            self._outcomes[number] = "delivered", t
        for number in state["messages"]["expired"]:
            self._outcomes[number] = "expired", t
        if speech := state["messages"]["speech"]:
            self._pauses.setdefault(speech["message"], _Pauses(t)).follow(t, speech["status"])
        self._submit_up_to(t + TICK)

    def write(self, stream: TextIO) -> None:
        """`held` is still waiting when the recording ends, and `after_end` comes later than that."""
        more = _PAUSE_COLUMNS if any(plan.message.pausable for plan in self._planned) else ()
        rows = csv.writer(stream, lineterminator="\n")
        rows.writerow([*_COLUMNS, *more])
        for t, text, message in self._planned:
            outcome, at = self._outcomes.get(message.number, ("after_end", None))
            times = ("", "") if at is None else (at / SECOND, round((at - t) / SECOND, 3))
            pauses = self._pauses[message.number].cells() if message.number in self._pauses else ("",) * len(more)
            rows.writerow([t / SECOND, for_spreadsheet(for_terminal(text)), message.priority, outcome, *times, *pauses])

    def _submit_up_to(self, t: int) -> None:
        while self._to_come and self._to_come[0].t <= t:
            message = self._to_come.popleft().message
            self._outcomes[message.number] = "held", None
            self._runtime.command("submit", asdict(message))
