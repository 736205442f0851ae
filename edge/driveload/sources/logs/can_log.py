"""What every reader of CAN logs offers, and the driver of the native parsers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator

import numpy as np

from driveload.core.errors import UserError
from driveload.core.records import FRAME, Frames
from driveload.sources.stream import Skipped, Stream
from driveload.vehicles.model import filters_for
from driveload_native.can_logs import Parser

log = logging.getLogger(__name__)

BATCH = 4096
MAX_INTERFACES = 64
TELLING_STAMPS = 25  # so many show what kind a log's stamps are
MAX_STAMP = 4 * 10**18  # so that the sum of two fits in 64 bits


class CanLog(ABC):
    """Frames come with the log's own stamps, and with `bus` as a position in `interfaces`."""

    example = ""  # of a line

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.interfaces: list[str] = []
        self.skipped = Skipped(stream.name)
        self.epoch = 0  # the Unix time of the stamp 0, where the header has it
        self.wanted: Collection[int] | None = None

    @abstractmethod
    def batches(self) -> Iterator[Frames]:
        """The frames in the file's order. Once `wanted` is set, later batches hold only those ids."""

    def fits(self) -> bool:
        """Whether the file's beginning is as this reader expects."""
        return True

    def no_frames(self) -> UserError:
        mend = f" that can be read; a line should be like {self.example}" if self.skipped.count else ""
        return UserError(f"{self.stream.name}: the log holds no CAN data frames{mend}")

    def _parsed(self, parser: Parser, pending: bytearray, pieces: Iterator[bytes]) -> Iterator[Frames]:
        """`pending` holds what is not yet a whole line or object. An empty piece asks for the frames so far."""
        frames, count = np.empty(BATCH, FRAME), 0
        kept: Collection[int] | None = None
        for piece in pieces:
            pending += piece
            while True:
                if not count and self.wanted is not kept and (kept := self.wanted) is not None:
                    parser.keep_only(np.array(filters_for(kept), np.uint32).reshape(-1, 2))
                used, made = parser.parse(pending, frames[count:])
                del pending[:used]
                count += made
                if count < BATCH and piece:
                    break
                self._set_interfaces(parser.interfaces)
                yield frames[:count]
                frames, count = np.empty(BATCH, FRAME), 0
                if not piece:
                    break

    def _set_interfaces(self, names: list[str]) -> None:
        if len(names) > MAX_INTERFACES:
            raise UserError(f"{self.stream.name}: more than {MAX_INTERFACES} interfaces, so the log is damaged")
        self.interfaces = names

    def _report_damage(self) -> None:
        log.warning("%s: the log is cut short or damaged; what comes before that is read", self.stream.name)
