"""Vector's BLF: a header, and then containers, whose contents joined are the log's objects.

Of a damaged file, what comes before the damage is read.
"""

import struct
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime

from driveload.core.records import SECOND, Frames
from driveload.sources.logs.can_log import MAX_STAMP, CanLog
from driveload_native.can_logs import BlfParser

MAX_OBJECT = 1 << 24
PADDING = 8  # fewer bytes than this may be left over, or missing, at the end
FILE_HEADER = struct.Struct("<4xI8xQ")  # its own size, and the file's
START_TIME = struct.Struct("<16xHH2x5H")  # after the file's size
OBJECT_HEADER = struct.Struct("<4s4xII")  # mark, size and kind
CONTAINER_HEADER = struct.Struct("<H14x")  # the method of packing
CONTAINER = 10
STORED, DEFLATED = 0, 2


class _DamageError(Exception):
    pass


class Blf(CanLog):
    def batches(self) -> Iterator[Frames]:
        parser, pending = BlfParser(MAX_OBJECT), bytearray()
        return self._parsed(parser, pending, self._pieces(parser, pending))

    def _pieces(self, parser: BlfParser, pending: bytearray) -> Iterator[bytes]:
        try:
            for content in filter(None, self._contents()):
                yield content
                _require(not parser.stopped)
            _require(len(pending) < PADDING)
        except (_DamageError, struct.error, zlib.error):
            self._report_damage()
        yield b""

    def _contents(self) -> Iterator[bytes]:
        file = self.stream.binary()
        header_size, file_size = FILE_HEADER.unpack(file.read(FILE_HEADER.size))
        _require(FILE_HEADER.size <= header_size <= MAX_OBJECT)
        self.epoch = _start_time(file.read(header_size - FILE_HEADER.size))
        while header := file.read(OBJECT_HEADER.size):
            mark, size, kind = OBJECT_HEADER.unpack(header)
            _require(mark == b"LOBJ" and len(header) <= size <= MAX_OBJECT)
            body = file.read(size - len(header))
            whole = len(header) + len(body) == size
            if kind == CONTAINER:
                yield _unpacked(body, whole)
            _require(whole)
            file.read(size % 4)  # padding
        _require(file.tell() + PADDING > file_size)


def _start_time(rest_of_header: bytes) -> int:
    """In UTC, as python-can has it, or 0 if there is none."""
    try:
        year, month, day, hour, minute, second, millisecond = START_TIME.unpack_from(rest_of_header)
        seconds = int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
    except (struct.error, ValueError):
        return 0
    return seconds * SECOND + int(millisecond) * 1_000_000 if 0 < seconds * SECOND < MAX_STAMP else 0


def _unpacked(container: bytes, whole: bool) -> bytes:
    (method,) = CONTAINER_HEADER.unpack_from(container)
    content = container[CONTAINER_HEADER.size :]
    _require(method in (STORED, DEFLATED))
    if method == DEFLATED:
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(content, MAX_OBJECT + 1)
        # Only at its end is the checksum tested.
        _require(len(content) <= MAX_OBJECT and (unpacker.eof or not whole))
    return content


def _require(sound: bool) -> None:
    if not sound:
        raise _DamageError
