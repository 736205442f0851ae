"""A board's trips as the desktop sees them, through `driveload trip send`. Nothing that the board says is trusted."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from driveload.core.errors import UserError
from driveload.storage.copies import Edition
from driveload.storage.schema import ID_PATTERN
from driveload.storage.sending import BLOCK, GREETING, MAX_LINE, VERSION, digests
from driveload_tools.fleet.ssh import BrokenLinkError, Link

_LOGIN_LINES = 1000  # that a login may print before driveload starts


class Listed(NamedTuple):
    name: str
    pulled: bool
    edition: Edition | None  # None if the board cannot read it
    problem: str = ""
    drive_ids: tuple[str, ...] = ()  # an earlier release sends none of these last three
    made: str = ""
    drivers: tuple[str, ...] = ()


class BoardTrips:
    def __init__(self, link: Link, progress: Callable[[int], object]) -> None:
        self._link, self._progress = link, progress
        lines = (link.read_line(MAX_LINE) for _ in range(_LOGIN_LINES))
        greeting = next((line for line in lines if line.startswith(GREETING)), None)
        if greeting is None:
            raise BrokenLinkError("what answered is not driveload; check --remote")
        if greeting != b"%b%d\n" % (GREETING, VERSION):
            raise BrokenLinkError("its driveload sends trips in another way than this one; upgrade the older")

    def listed(self) -> list[Listed]:
        with _understanding():
            return [_listed(**trip) for trip in self._ask("list")["trips"]]

    def fetch(self, name: str, part: Path) -> int:
        """Makes `part` the same as the trip, byte for byte and durably. Returns how many bytes that took."""
        with _understanding():
            offer = self._ask("offer", name=name)
            size, wanted = offer["size"], list(offer["digests"])
            if type(size) is not int or size < 0 or len(wanted) != -(-size // BLOCK):
                raise ValueError
        with part.open("r+b") as file:
            if size - os.fstat(file.fileno()).st_size > shutil.disk_usage(part.parent).free:
                raise UserError(f"its {size / 1e6:.0f} MB do not fit in {part.parent}; make room")
            file.truncate(min(size, file.seek(0, os.SEEK_END)))
            lacking = [n for n, (theirs, ours) in enumerate(zip_longest(wanted, digests(file))) if theirs != ours]
            lengths = [min(BLOCK, size - number * BLOCK) for number in lacking]
            self._send("blocks", numbers=lacking)
            try:
                for number, length in zip(lacking, lengths, strict=True):
                    file.seek(number * BLOCK)
                    file.write(self._link.read(length))
                    self._progress(length)
                file.flush()
            except OSError as error:  # the rest of the blocks are on their way, so the talk cannot go on
                raise BrokenLinkError(f"{part}: {error.strerror}") from None
            os.fsync(file.fileno())
            if list(digests(file)) != wanted:
                raise UserError("it changed or was damaged on the way; pull again")
        return sum(lengths)

    def mark(self, name: str, fingerprint: str) -> bool:
        """Says whether the trip is still open. One that has grown since the copy was made is not marked."""
        with _understanding():
            return self._ask("mark", name=name, fingerprint=fingerprint)["open"] is True

    def _send(self, ask: str, **fields: Any) -> None:
        self._link.send(json.dumps({"ask": ask, **fields}).encode() + b"\n")

    def _ask(self, ask: str, **fields: Any) -> Any:
        self._send(ask, **fields)
        while (line := self._link.read_line(MAX_LINE)) == b"\n":  # it is still at work
            pass
        reply = json.loads(line)
        if "error" in reply:
            raise UserError(f"on the board: {reply['error']!s:.300}")
        return reply


def _listed(name: object, pulled: object = False, edition: Any = None, error: object = "", **more: Any) -> Listed:
    if edition is not None:
        recorded, fingerprint, amendments = edition
        edition = Edition(str(recorded), str(fingerprint), list(amendments))
    ids = tuple(each for each in more.get("drive_ids", ()) if re.fullmatch(ID_PATTERN, each))
    made, drivers = str(more.get("made")), tuple(map(str, more.get("drivers", ())))
    return Listed(str(name), pulled is True, edition, f"on the board: {error!s:.300}", ids, made, drivers)


@contextmanager
def _understanding() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BrokenLinkError("its answer makes no sense; check that both ends have the same driveload") from None
