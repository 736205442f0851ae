"""The bytes of a file or a pipe, plain or gzipped, with their beginning on show."""

import codecs
import io
import logging
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from driveload.core.errors import UserError

log = logging.getLogger(__name__)

BLOCK = 1 << 18  # small enough to stay in the processor's cache with the frames made from it
HEAD = 1 << 14
MAX_LINE = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
MAX_GZIP_RATIO = 200  # a log shrinks some 5 to 20 times
SMALL_ENOUGH = 1 << 20  # to unpack whatever its ratio
NOT_TEXT = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "this is UTF-16 text; save it as UTF-8",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "this is a workbook or an archive; save the sheet as CSV, or unpack it",
}


@dataclass(frozen=True, slots=True)
class Stream:
    """`blocks` has all of the bytes, `head` included. Read it, `binary()` or `lines()`, and only once."""

    name: str
    head: bytes
    blocks: Iterator[bytes]
    is_pipe: bool = False

    def binary(self) -> io.BufferedReader:
        return io.BufferedReader(_Blocks(self.blocks))

    def lines(self, recorded: bool = False) -> Iterator[str]:
        """A file that was `recorded`, and not typed, should end with a line break, or its last number may be cut."""
        for marks, mend in NOT_TEXT.items():
            if self.head.startswith(marks):
                raise UserError(f"{self.name}: {mend}")
        raw = io.BufferedReader(_Blocks(self._with_short_lines(recorded)))
        return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace")

    def _with_short_lines(self, recorded: bool) -> Iterator[bytes]:
        unbroken, block = 0, b""
        for block in filter(None, self.blocks):
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if unbroken > MAX_LINE:
                raise UserError(f"{self.name}: a line is longer than {MAX_LINE >> 20} MB, so the file is damaged")
            yield block
        if recorded and block[-1:].strip():
            log.warning("%s: the last line has no end, so it may have been cut short", self.name)


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """`-` is standard input."""
    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    with io.FileIO(sys.stdin.fileno() if piped else path, closefd=not piped) as file:
        stream = _stream(name, iter(partial(file.read, BLOCK), b""))
        stream = _stream(name, _gunzip(stream)) if stream.head.startswith(GZIP_MAGIC) else stream
        yield replace(stream, is_pipe=not stat.S_ISREG(os.fstat(file.fileno()).st_mode))


def _stream(name: str, blocks: Iterator[bytes]) -> Stream:
    first = b""
    while len(first) < HEAD and (block := next(blocks, None)) is not None:
        first += block
    first = first.removeprefix(codecs.BOM_UTF8)
    return Stream(name, first[:HEAD], chain([first], blocks))


def _gunzip(stream: Stream) -> Iterator[bytes]:
    import gzip
    import zlib

    pending, packed = b"", stream.binary()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while piece := file.read1(BLOCK):
                if file.tell() > SMALL_ENOUGH + MAX_GZIP_RATIO * packed.tell():
                    raise UserError(
                        f"{stream.name}: it unpacks to over {MAX_GZIP_RATIO} times its size; if it is sound, unpack it"
                    )
                pending += piece
                if len(pending) >= BLOCK:
                    end = pending.rfind(b"\n") + 1 or len(pending)
                    yield pending[:end]
                    pending = pending[end:]
    except (EOFError, zlib.error, gzip.BadGzipFile):
        log.warning("%s: the gzip data is cut short or damaged; what comes before that is read", stream.name)
        pending = pending[: pending.rfind(b"\n") + 1]  # half a number would pass for a whole one
    yield pending


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        self._position += size
        return size


class Skipped:
    """The lines of a stream that could not be read."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self.count = 0
        self.first = 0

    def add(self, line: int) -> None:
        self.count += 1
        self.first = self.first or line

    def report(self) -> None:
        if self.count == 1:
            log.warning("%s: skipped line %d, which cannot be read", self._origin, self.first)
        elif self.count:
            log.warning(
                "%s: skipped %d lines that cannot be read; the first is line %d", self._origin, self.count, self.first
            )
