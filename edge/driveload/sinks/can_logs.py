"""CAN logs as candump, ASC or BLF: a recording's own frames, with the state frame among them.

python-can writes a frame at a time, which takes seven to ten times as long as the replay. So these work on arrays.
"""

import binascii
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any, BinaryIO

import numpy as np

from driveload.core.errors import UserError
from driveload.core.records import (
    ERROR_FRAME,
    EXTENDED_ID,
    FD_BITRATE_SWITCH,
    FD_ERROR_STATE,
    FD_FRAME,
    FRAME,
    ID_MASK,
    REMOTE_FRAME,
    SECOND,
    Frames,
    Int64s,
)
from driveload.core.state import State
from driveload.sinks import FileOutput, InputFrames
from driveload.sinks.can_out import DEFAULT_ID, encode
from driveload.storage.outputs import Kind, begins
from driveload.vehicles.model import format_id

# The state frame has a bus of its own, so that its id cannot clash with one of the car's.
STATE_INTERFACE, STATE_CHANNEL = "driveload", 32
_STATE_BUS = 255

_FD_LENGTHS = np.array([*range(9), 12, 16, 20, 24, 32, 48, 64])  # by DLC
_UNIX_TIMES = 631_152_000 * SECOND  # from 1990 on, a stamp is taken for a date, as python-can takes it
_FOUR_DIGITS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8).view(np.uint32)[:, 0]

# From a frame's bus, id, flags and length: its line between the stamp and the data, and after the data.
Wording = Callable[[int, int, int, int], tuple[str, str]]


class _Overlay(FileOutput):
    copies_frames = True

    def __init__(self, file: BinaryIO, rate: int, paced: bool) -> None:
        super().__init__(file, rate, paced)
        self._channels: dict[int, int] = {}  # by bus
        self._zero: int | None = None

    def write(self, ticks: list[int], states: list[State]) -> None:
        added = np.zeros(len(states), FRAME)
        added["t"], added["id"], added["length"], added["bus"] = ticks, DEFAULT_ID, 8, _STATE_BUS
        added["data"][:, :8] = np.frombuffer(b"".join(map(encode, ticks, states)), np.uint8).reshape(-1, 8)
        self._write_all(self._input.merged(added))

    def finish(self) -> None:
        self._write_all(self._input.remaining())

    def write_header(self, started: int) -> None:
        """`started` is the Unix time from which the stamps count, or 0."""

    def write_frames(self, frames: Frames) -> None:
        raise NotImplementedError

    def _since_header(self, frames: Frames) -> Int64s:
        stamps: Int64s = frames["t"] - (self._zero or 0)
        if self._zero and stamps.min() < -SECOND:
            raise UserError(
                "the log's time steps back to before its start, which ASC and BLF cannot hold; write a .log"
            )
        return stamps.clip(min=0)

    @property
    def _input(self) -> InputFrames:
        assert self.feed.frames is not None
        return self.feed.frames

    def _write_all(self, batches: Iterable[Frames]) -> None:
        for frames in filter(len, batches):
            self._number_channels()
            if self._zero is None:
                first = int(frames["t"].min())
                self._zero = first // SECOND * SECOND if first >= _UNIX_TIMES else 0
                self.write_header(self._input.epoch + self._zero)
            self.write_frames(frames)

    def _number_channels(self) -> None:
        """Vector's channels count from 1, so can0 is channel 1. A log that has numbers keeps them where it can."""
        wishes = {bus: _usual_channel(name) for bus, name in enumerate(self._input.interfaces)}
        for bus, wish in [*sorted(wishes.items(), key=lambda item: item[1]), (_STATE_BUS, STATE_CHANNEL)]:
            if bus not in self._channels:
                self._channels[bus] = next(n for n in count(max(wish, 1)) if n not in self._channels.values())


def _usual_channel(interface: str) -> int:
    if interface.startswith(STATE_INTERFACE):  # an earlier replay's
        return STATE_CHANNEL
    digits = re.search(r"[0-9]{1,2}$", interface)
    return int(digits[0]) + (not interface.isdigit()) if digits else 1


def _is_fd(flags: Any, length: Any) -> Any:
    return (flags & FD_FRAME != 0) | (length > 8)


def _lines(frames: Frames, stamps: Any, wording: Wording, spaced: bool) -> bytes:
    """Each line is a row of characters, in which zero bytes stand for nothing."""
    keys = frames["id"].astype(np.int64) << 24
    for field, shift in ("bus", 16), ("flags", 8), ("length", 0):
        keys |= frames[field].astype(np.int64) << shift
    distinct, kind_of_frame = np.unique(keys, return_inverse=True)
    kinds = [(key >> 16 & 0xFF, key >> 24, key >> 8 & 0xFF, key & 0xFF) for key in distinct.tolist()]
    texts = [wording(*kind) for kind in kinds]
    before, after = (_rows([text[side].encode() for text in texts]).take(kind_of_frame, 0) for side in (0, 1))

    payloads = frames["data"][:, : max(int(frames["length"].max()), 1)].tobytes()
    digits = b" " + binascii.hexlify(payloads, " ") if spaced else binascii.hexlify(payloads)
    data = np.frombuffer(digits.upper(), np.uint8).reshape(len(frames), -1)
    shown = np.array([0 if id_ & REMOTE_FRAME else (2 + spaced) * length for _, id_, _, length in kinds])
    data = data * (np.arange(data.shape[1]) < shown[:, None]).take(kind_of_frame, 0)
    return np.hstack([stamps, before, data, after]).tobytes().translate(None, b"\0")


def _rows(texts: Sequence[bytes]) -> Any:
    return np.array(texts).view(np.uint8).reshape(len(texts), -1)


def _stamps(stamps: Int64s, seconds_form: bytes) -> Any:
    """They have the usual six decimals, or nine, as with `candump -N`, where six would lose something."""
    seconds, fractions = np.divmod(stamps, SECOND)
    distinct, position = np.unique(seconds, return_inverse=True)
    whole = _rows([seconds_form % second for second in distinct.tolist()]).take(position, 0)
    groups = np.stack([fractions // 100_000, fractions // 10 % 10_000, fractions % 10 * 1000], axis=1)
    return np.hstack([whole, _FOUR_DIGITS[groups].view(np.uint8)[:, : 9 if (fractions % 1000).any() else 6]])


def candump_lines(frames: Frames, interface_of: Callable[[int], str] = "can{}".format) -> bytes:
    """As `candump -l` writes them."""

    def wording(bus: int, id_: int, flags: int, length: int) -> tuple[str, str]:
        name = f"{id_ & (ERROR_FRAME | ID_MASK):08X}" if id_ & ERROR_FRAME else format_id(id_).removeprefix("0x")
        if id_ & REMOTE_FRAME:
            mark = f"R{length or ''}"
        else:
            mark = f"#{flags & (FD_BITRATE_SWITCH | FD_ERROR_STATE):X}" if _is_fd(flags, length) else ""
        return f") {interface_of(bus)} {name}#{mark}", "\n"

    return _lines(frames, _stamps(frames["t"].clip(min=0), b"(%010d."), wording, spaced=False) if len(frames) else b""


class CandumpFile(_Overlay):
    kind = Kind("a log that driveload wrote", may_be_ours=begins(rb"\(\d{10}\.\d+\) "), copies_input=True)

    def write_frames(self, frames: Frames) -> None:
        frames["t"] += self._input.epoch
        self.file.write(candump_lines(frames, self._interface))

    def _interface(self, bus: int) -> str:
        names = self._input.interfaces
        if bus == _STATE_BUS:
            choices = (f"{STATE_INTERFACE}{number if number > 1 else ''}" for number in count(1))
            return next(name for name in choices if name not in names)
        return f"can{self._channels[bus] - 1}" if names[bus].isdigit() else names[bus]


class AscFile(_Overlay):
    kind = Kind("a log that driveload wrote", may_be_ours=begins(rb"date .*\nbase hex"), copies_input=True)

    def write_header(self, started: int) -> None:
        local = datetime.fromtimestamp(started / SECOND, None if started else UTC)
        date = self._input.date or f"{local:%a %b %d %H:%M:%S}.{local.microsecond // 1000:03} {local.year}"
        header = f"date {date}\nbase hex  timestamps absolute\ninternal events logged\nBegin Triggerblock {date}\n"
        self.file.write(f"{header}   0.000000 Start of measurement\n".encode())

    def write_frames(self, frames: Frames) -> None:
        frames["length"][frames["id"] & ERROR_FRAME != 0] = 0  # ASC has no place for their data
        self.file.write(_lines(frames, _stamps(self._since_header(frames), b"%4d."), self._wording, spaced=True))

    def finish(self) -> None:
        super().finish()
        self.file.write(b"End TriggerBlock\n")

    def _wording(self, bus: int, id_: int, flags: int, length: int) -> tuple[str, str]:
        channel, name = self._channels[bus], f"{id_ & ID_MASK:X}{'x' if id_ & EXTENDED_ID else ''}"
        if id_ & ERROR_FRAME:
            return f" {channel}  ErrorFrame", "\n"
        if not _is_fd(flags, length):
            return f" {channel}  {name:<15} Rx   {'r' if id_ & REMOTE_FRAME else 'd'} {length:x}", "\n"
        switch, error, dlc = flags & FD_BITRATE_SWITCH, flags >> 1 & 1, _FD_LENGTHS.searchsorted(length)
        # After the data: the duration, the bits, the flags again, the CRC and four bit timings.
        rest = f" 0 0 {0x1000 | switch << 13 | error << 14:X} 0 0 0 0 0\n"
        return f" CANFD {channel:>3} Rx   {name:>8} {switch} {error} {dlc:x} {length:>2}", rest


_BLF_HEADER = struct.Struct("<4sI8BQQII8H8H72x")
_BLF_CONTAINER = struct.Struct("<4sHHIIH6xI4x")
_CONTAINER_TYPE, _DEFLATED, _CONTAINER_SIZE = 10, 2, 1 << 17
_OBJECT_HEAD = [("mark", "V8"), ("size", "<u4"), ("type", "<u4"), ("unit", "<u8"), ("t", "<u8"), ("channel", "<u2")]
_MESSAGE_HEAD = [*_OBJECT_HEAD, ("flags", "u1"), ("dlc", "u1"), ("id", "<u4")]
# By their types: CAN_MESSAGE, CAN_FD_MESSAGE and CAN_ERROR_EXT.
_CLASSIC, _FD, _ERROR = 1, 100, 73
_OBJECTS = {
    _CLASSIC: np.dtype([*_MESSAGE_HEAD, ("data", "u1", 8)]),
    _FD: np.dtype([*_MESSAGE_HEAD, ("", "V5"), ("fd", "u1"), ("length", "u1"), ("", "V5"), ("data", "u1", 64)]),
    _ERROR: np.dtype(
        [*_OBJECT_HEAD, ("", "V8"), ("dlc", "u1"), ("", "V5"), ("id", "<u4"), ("", "V4"), ("data", "u1", 8)]
    ),
}


class BlfFile(_Overlay):
    kind = Kind("a log that driveload wrote", may_be_ours=begins(b"LOGG"), copies_input=True)
    _started = _last_stamp = _objects = _unpacked_size = 0

    def write_header(self, started: int) -> None:
        """It is written again at the end, with the totals."""
        self._started, size = started, self.file.tell()
        self.file.seek(0)
        sizes = size, _BLF_HEADER.size + self._unpacked_size, self._objects, 0
        times = [*_system_time(started), *_system_time(started and started + self._last_stamp)]
        self.file.write(_BLF_HEADER.pack(b"LOGG", _BLF_HEADER.size, 5, 0, 0, 0, 2, 6, 8, 1, *sizes, *times))

    def write_frames(self, frames: Frames) -> None:
        stamps, is_fd = self._since_header(frames), _is_fd(frames["flags"], frames["length"])
        types = np.where(frames["id"] & ERROR_FRAME, _ERROR, np.where(is_fd, _FD, _CLASSIC))
        if (types == _CLASSIC).all():
            content = self._objects_of(_CLASSIC, frames, stamps).tobytes()
        else:
            rows = np.zeros((len(frames), _OBJECTS[_FD].itemsize), np.uint8)
            used = np.zeros(rows.shape, bool)
            for type_, layout in _OBJECTS.items():
                chosen = types == type_
                objects = self._objects_of(type_, frames[chosen], stamps[chosen])
                rows[chosen, : layout.itemsize] = objects.view(np.uint8).reshape(-1, layout.itemsize)
                used[chosen, : layout.itemsize] = True
            content = rows[used].tobytes()
        for start in range(0, len(content), _CONTAINER_SIZE):
            self._write_container(content[start : start + _CONTAINER_SIZE])
        self._objects, self._last_stamp = self._objects + len(frames), int(stamps[-1])

    def finish(self) -> None:
        super().finish()
        self.write_header(self._started)

    def _objects_of(self, type_: int, frames: Frames, stamps: Int64s) -> Any:
        objects = np.zeros(len(frames), _OBJECTS[type_])
        objects["mark"], objects["size"], objects["type"] = b"LOBJ\x20\0\x01\0", objects.itemsize, type_
        objects["unit"], objects["t"] = 2, stamps  # nanoseconds
        objects["channel"] = np.take([self._channels.get(bus, 0) for bus in range(_STATE_BUS + 1)], frames["bus"])
        objects["id"] = frames["id"] & (EXTENDED_ID | ID_MASK)
        objects["dlc"] = _FD_LENGTHS.searchsorted(frames["length"])
        objects["data"] = frames["data"][:, : objects["data"].shape[1]]
        if type_ == _CLASSIC:
            objects["flags"] = np.where(frames["id"] & REMOTE_FRAME, 0x80, 0)
        elif type_ == _FD:
            objects["fd"] = 1 | (frames["flags"] & (FD_BITRATE_SWITCH | FD_ERROR_STATE)) << 1
            objects["length"] = frames["length"]
        return objects

    def _write_container(self, content: bytes) -> None:
        packed = zlib.compress(content, 1)
        size = _BLF_CONTAINER.size + len(packed)
        self.file.write(_BLF_CONTAINER.pack(b"LOBJ", 16, 1, size, _CONTAINER_TYPE, _DEFLATED, len(content)))
        self.file.write(packed + bytes(size % 4))
        self._unpacked_size += _BLF_CONTAINER.size + len(content)


def _system_time(unix_time: int) -> tuple[int, ...]:
    if not unix_time:
        return (0,) * 8
    at = datetime.fromtimestamp(unix_time // 1_000_000 / 1000, UTC)
    return at.year, at.month, at.isoweekday() % 7, at.day, at.hour, at.minute, at.second, at.microsecond // 1000
