"""A road table: a header and one flat array of segments, read as it is needed. docs/formats.md has the layout."""

import math
import os
import stat
import struct
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from driveload.core.errors import UserError
from driveload.core.route import HORIZON_M, MOST_STRETCHES, Route
from driveload.roads.fixes import Fix, metres_between
from driveload_native.roads import SEGMENT, Matcher

MAGIC = b"DRIVELR\0"
VERSION = 1
_HEADER = struct.Struct("<8sIIQ40x")  # magic, version, CRC-32 of the segments, their number
_UNIT = 1024
_NEAR_LINE_M = 30
_PAST_LINE_M = 15  # from the junction's node: a fix may be ahead of the car, and a driver may wait half way across


def header_for(segments: NDArray[Any]) -> bytes:
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(segments.view("u1").data), len(segments))


def _stamp_of(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class RoadTable:
    """Opening reads only the header. Lookups are safe whatever the rest holds; `verified` reads that too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._near_line: tuple[tuple[float, float], Route] | None = None  # the last answer close to a give-way
        with ExitStack() as stack:
            try:
                if not stat.S_ISREG(path.stat().st_mode):
                    raise self._unusable("it is not a file")
                self._file = stack.enter_context(path.open("rb", buffering=0))
                self._stamp = _stamp_of(os.fstat(self._file.fileno()))
                self._checksum, count = self._read_header()
            except OSError as error:
                raise self._unusable(error.strerror) from None
            self._matcher = Matcher(self._read, count, HORIZON_M, MOST_STRETCHES)
            self._stack = stack.pop_all()

    @classmethod
    def verified(cls, path: Path) -> "RoadTable":
        with ExitStack() as stack:
            table = stack.enter_context(cls(path))
            table._verify()
            stack.pop_all()
        return table

    def _verify(self) -> None:
        """Reads the file piece by piece, which keeps it out of this process's memory."""
        checksum = 0
        try:
            self._file.seek(_HEADER.size)
            while piece := self._file.read(1 << 18):
                checksum = zlib.crc32(piece, checksum)
        except OSError as error:
            raise self._unusable(error.strerror) from None
        if checksum != self._checksum:
            raise self._unusable("its checksum is wrong")

    def route(self, fix: Fix) -> Route:
        """Follows one car, so fixes must come in their order."""
        latitude, longitude, heading = fix
        if latitude is None or longitude is None:
            self._matcher.forget()
            self._near_line = None
            return Route()
        east = north = 0
        if heading is not None:
            angle = math.radians(heading)
            east, north = round(_UNIT * math.sin(angle)), round(_UNIT * math.cos(angle))
        shrink = round(_UNIT * math.cos(math.radians(latitude)))
        try:
            found = self._matcher.locate(round(latitude * 1e7), round(longitude * 1e7), shrink, east, north)
            stamp = _stamp_of(os.fstat(self._file.fileno()))  # afterwards, so that no answer rests on two tables
        except OSError as error:
            raise self._unusable(error.strerror) from None
        if stamp != self._stamp:
            raise UserError(f"{self.path}: the map was written over while in use")
        return self._until_across((latitude, longitude), Route._make(found) if found else Route())

    def _until_across(self, place: tuple[float, float], route: Route) -> Route:
        """A give-way remains the next junction until the car is well past it, whichever road the fixes suggest."""
        if route.give_way and (route.junction_m or 0) <= _NEAR_LINE_M:
            self._near_line = place, route
        elif self._near_line:
            where, last = self._near_line
            left = round((last.junction_m or 0) - math.hypot(*metres_between(where, place)))
            if left >= -_PAST_LINE_M:
                return (route if route.road else last)._replace(junction_m=max(left, 0), give_way=True)
            self._near_line = None
        return route

    def close(self) -> None:
        del self._matcher
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_header(self) -> tuple[int, int]:
        header = self._file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(MAGIC):
            raise self._unusable("it does not start as a road table does")
        _, version, checksum, count = _HEADER.unpack(header)
        if version != VERSION:
            raise self._unusable(f"its format is version {version} and this driveload reads {VERSION}")
        size = _HEADER.size + count * SEGMENT.itemsize
        if size != self._stamp[0] or not count:
            raise self._unusable(f"it has {self._stamp[0]} of its {size} bytes")
        return checksum, count

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(_HEADER.size + offset)
        return self._file.read(size)

    def _unusable(self, cause: object) -> UserError:
        return UserError(f"{self.path}: not a usable map: {cause}; make one with: driveload map EXTRACT --out FILE")
