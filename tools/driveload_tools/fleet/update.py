"""Sends the system of a card image to boards, and follows what becomes of it."""

import json
import logging
import re
import struct
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from driveload.core.errors import UserError
from driveload.system.receiving import offer
from driveload.system.slots import CHUNK, LABEL_AREA, PARTITIONS, SECTOR, Label, Slot, checksum, digest
from driveload_tools.fleet.ssh import BrokenLinkError, Ssh, as_root

log = logging.getLogger(__name__)

_LONGEST_LINE = 1 << 16
_RECONNECT_S = 2.0
_ONE_SYSTEM = 'has room for only one system; see "From a card of the first release" in docs/reference/deploying.md'
_CHECK = "`driveload board systems` there, as root, will say how it went"


class System:
    """That of an image, verified."""

    def __init__(self, slot: Slot, label: Label) -> None:
        self.slot, self.label = slot, label
        self.digests = [digest(slot.chunk(number)) for number in range(label.chunks)]


@contextmanager
def system_in(image: Path) -> Iterator[System]:
    damaged = UserError(f"{image}: it is damaged, so no board was touched; copy or build it again")
    first, second = (_partitions(image)[number - 1] for number in PARTITIONS)
    with Slot(image, *first, writable=False) as slot, Slot(image, *second, writable=False) as spare:
        if not (label := slot.label()) or label.stage != "good":
            raise damaged
        system, blank = System(slot, label), bytes(CHUNK)
        unused = (slot, label.chunks, slot.room), (spare, 0, spare.room + LABEL_AREA)
        rest = (place.chunk(number) for place, start, end in unused for number in range(start, end // CHUNK))
        if checksum(system.digests) != label.checksum or any(chunk != blank for chunk in rest):
            raise damaged
        yield system


def _partitions(image: Path) -> list[tuple[int, int]]:
    """The start and the size of each, in bytes."""
    if not image.is_file():
        raise UserError(f"{image}: there is no such file; make one with: driveload image --out card.img")
    with image.open("rb") as file:
        record = file.read(SECTOR)
    entries = list(struct.iter_unpack("<4xB3xII", record[446:510])) if record[510:] == b"\x55\xaa" else []
    kinds = bytes(kind for kind, _, _ in entries)
    if kinds == b"\x0c\x83\x83\0":
        raise UserError(f"{image}: the first release made it, and its system cannot run in a slot; build a new image")
    if kinds != b"\x0c\x83\x83\x83":
        raise UserError(f"{image}: it is not a card image from `driveload image`; if it is compressed, unpack it")
    places = [(start * SECTOR, size * SECTOR) for _, start, size in entries]
    if max(map(sum, places)) > image.stat().st_size or min(size for _, size in places) <= LABEL_AREA:
        raise UserError(f"{image}: it is cut short or damaged, so no board was touched; copy or build it again")
    return places


class Updater:
    def __init__(self, system: System, ssh: Ssh, now: bool, wait: float, count: Callable[[int], object]) -> None:
        """`count` is told the bytes as they are sent."""
        self._system, self._ssh, self._now, self._wait, self._count = system, ssh, now, wait, count
        self._name = system.label.name

    def update(self, host: str) -> str:
        try:
            sent = self._send(as_root(host))
        except BrokenLinkError as error:
            if "unknown command" in str(error):
                raise UserError(f"its card {_ONE_SYSTEM}") from None
            if "Permission denied (" in str(error):
                raise UserError(
                    "root cannot log in with your key; only a board with the card image is updated"
                ) from None
            raise
        if sent is None:
            return f"it runs {self._name} already"
        log.info("%s: written and verified; waiting for the outcome, though the board needs no more help", host)
        return f"{self._follow(as_root(host))} ({sent / 1e6:.0f} MB sent)"

    def _send(self, host: str) -> int | None:
        """The bytes that it took, or None if the board runs this system."""
        system, sent = self._system, 0
        with self._ssh.run(host, "board", "receive", *["--now"] * self._now) as link:
            link.send(offer(system.label, system.digests))
            while (line := link.read_line(_LONGEST_LINE).strip()) not in (b"written", b"running"):
                if need := re.fullmatch(rb"need (\d{1,5})", line):
                    link.send(system.slot.chunk(int(need[1])))
                    sent += CHUNK
                    self._count(CHUNK)
        return sent if line == b"written" else None

    def _follow(self, host: str) -> str:
        waiting = f"{self._name} is written and verified, and will be tried when the car is parked"
        outcome: str | None = waiting
        with closing(self._reports(host)) as reports:
            for report in reports:
                if report is None:
                    outcome = None
                    continue
                running, spare = _label(report["running"]), _label(report["spare"])
                ours = next((one for one in (running, spare) if one and one.name == self._name), None)
                if not (ours and running):
                    raise UserError(f"{self._name} is no longer there, after a power cut or another update; try again")
                if ours.stage == "good":
                    return f"it runs {self._name}, which came up healthy"
                if ours.stage == "failed" and ours is spare:
                    raise UserError(f"it has gone back to {running.name}, since under {self._name} {ours.problem}")
                outcome = waiting if ours is spare else None
                if report["motion"] in ("moving", "reversing") and not self._now:
                    if ours.stage == "failed":
                        raise UserError(f"it goes back once the car is parked, since under {self._name} {ours.problem}")
                    if outcome:
                        break
        if outcome is None:
            raise UserError(f"{self._name} was written, but after {self._wait:g} s the outcome is not known; {_CHECK}")
        return outcome

    def _reports(self, host: str) -> Generator[dict[str, Any] | None, None, None]:
        """None while the board is out of reach, as it is when it restarts."""
        deadline = time.monotonic() + self._wait

        def has_time() -> bool:
            return time.monotonic() < deadline and not self._ssh.stopping.is_set()

        while has_time():
            try:
                with self._ssh.run(host, "board", "systems", "--follow") as link:
                    while has_time():
                        if (line := link.read_line(_LONGEST_LINE)).startswith(b"{"):
                            yield json.loads(line)
            except BrokenLinkError:
                yield None
                self._ssh.stopping.wait(_RECONNECT_S)


def _label(values: dict[str, Any] | None) -> Label | None:
    return Label(**{field.name: values[field.name] for field in fields(Label)}) if values else None
