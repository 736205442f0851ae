"""The outputs that write states as JSON lines."""

import json
import logging
import os
import threading
from contextlib import suppress
from queue import SimpleQueue

from driveload.core.played import Played
from driveload.core.records import SECOND
from driveload.core.state import State
from driveload.sinks import Feed, FileOutput, Health, Output
from driveload.storage.outputs import Kind, begins
from driveload_native.json_lines import JsonLines

log = logging.getLogger(__name__)

WAITING_LINES = 600
is_state_lines = begins(rb'\{"t": [\d.]+, "workload": \{"p_high": ')
STATE_LINES = Kind("a file of states", is_state_lines)


class Outlet:
    """For one writer at a time. Lines past `most_waiting` are dropped, and a reader that leaves is let go."""

    def __init__(self, descriptor: int, most_waiting: int) -> None:
        self._descriptor, self._most_waiting = descriptor, most_waiting
        self._waiting: SimpleQueue[bytes] = SimpleQueue()
        self._queued = self._written = self.dropped = 0
        self._direct = hasattr(os, "RWF_NOWAIT")  # macOS lacks it, and so does conda's Python on Linux
        self._thread = threading.Thread(target=self._serve, name="outlet", daemon=True)
        self._thread.start()

    def write(self, line: bytes) -> None:
        behind = self._queued - self._written
        if self._direct and not behind:
            line = line[self._write_now(line) :]
        if behind >= self._most_waiting:
            self.dropped += 1
        elif line:
            self._queued += 1
            self._waiting.put(line)

    def close(self) -> None:
        self._waiting.put(b"")
        self._thread.join(1)

    def _write_now(self, line: bytes) -> int:
        """As much as goes without waiting, since waking the thread costs a sixth of a tick."""
        try:
            return os.pwritev(self._descriptor, [line], -1, os.RWF_NOWAIT)
        except OSError as error:
            self._direct = isinstance(error, BlockingIOError)  # not every kind of file can promise that
            return 0

    def _serve(self) -> None:
        # Not through sys.stdout or sys.stderr, whose lock a blocked write would hold while the program tries to end.
        while line := self._waiting.get():
            with suppress(OSError):
                os.write(self._descriptor, line)
            self._written += 1


class LinesFile(FileOutput):
    """A file or a pipe. The lines are made already, so they need no batches."""

    kind = STATE_LINES
    _ending = b""

    def begin(self, feed: Feed) -> None:
        self._ending = f", {json.dumps(feed.trip)[1:]}\n".encode() if feed.trip else b""
        self._lines = JsonLines()

    def __call__(self, t: int, state: State, line: bytes) -> None:
        if t % self.every == 0:
            self.file.write(line[:-2] + self._ending if self._ending else line)
            if self.paced or t == 0:
                self.file.flush()

    def take(self, played: Played) -> None:
        ending = self._ending or b"}\n"
        self.file.write(
            self._lines.lines_of(played.states, played.lengths, played.ticks, played.p_high, self.every, ending)
        )
        if played.ticks[0] == 0:
            self.file.flush()


class PrintedLines(Output):
    """For the car, which cannot wait: a reader that falls a minute behind loses lines."""

    def __init__(self, descriptor: int, rate: int) -> None:
        self._outlet, self._every = Outlet(descriptor, WAITING_LINES), SECOND // rate

    def __call__(self, t: int, state: State, line: bytes) -> None:
        if t % self._every == 0:
            self._outlet.write(line)

    def health(self) -> Health:
        return {**super().health(), "dropped": self._outlet.dropped}

    def close(self) -> None:
        self._outlet.close()
        if self._outlet.dropped:
            log.warning("%d states were not printed, since nothing was reading them", self._outlet.dropped)
