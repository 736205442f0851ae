"""One trip on its way to the disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driveload.core.labels import Label
from driveload.core.records import Event
from driveload.storage.chunks import Chunk
from driveload.storage.folder import DataFolder
from driveload.storage.header import TripHeader
from driveload.storage.writer import TripWriter

_BATCHES_AT_ONCE = 32  # a long backlog goes in parts, since a transaction needs room for itself twice


class Batch(NamedTuple):
    chunks: list[Chunk]
    size: int  # in memory
    ticks: int


class Draft:
    def __init__(self, header: TripHeader, bundle: tuple[str, bytes]) -> None:
        self.header = header
        self.path: Path | None = None
        self.last_tick = -1
        self.bundles = [bundle]
        self.batches: list[Batch] = []
        self.events: list[Event] = []  # that no tick took
        self.labels: list[Label] = []
        self._writer: TripWriter | None = None

    def write(self, folder: DataFolder) -> Iterator[Batch]:
        """Yields each batch once it is on the disk. What a failure leaves is kept for the next call."""
        if self._writer is None:
            if self.path is None:
                self.path = folder.new_trip_path()
                folder.mend_after_cuts()
            self._writer = TripWriter(self.path, self.header)
        while self.bundles:
            self._writer.add_bundle(*self.bundles[0])
            del self.bundles[0]
        if self.labels:
            self._writer.add_labels(self.labels)
            self.labels = []
        if self.events:
            self._writer.add_events(self.events)
            self.events = []
        while batches := self.batches[:_BATCHES_AT_ONCE]:
            self._writer.write_chunks([chunk for batch in batches for chunk in batch.chunks])
            del self.batches[:_BATCHES_AT_ONCE]
            yield from batches

    def restore(self, folder: DataFolder) -> bool:
        """If the trip has been taken away, puts all of it back, so that it replays from its start. Says if it had."""
        if self._writer is None or self._writer.is_in_place():
            return False
        folder.prepare()
        path = folder.new_trip_path() if self._writer.is_replaced() else self._writer.path
        try:
            self._writer.continue_in(path)
        finally:
            self.path = self._writer.path
        return True

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close(complete=not (self.bundles or self.batches or self.events or self.labels))
