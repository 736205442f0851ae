"""Which trips make way for new ones, and the account of those that have."""

import logging
import shutil
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from driveload.storage.catalog import bytes_in, files_of, summarise, trips_in
from driveload.storage.files import read_document, write_document

log = logging.getLogger(__name__)

MB = 1_000_000
DEFAULT_QUOTA_MB = 16_000
DEFAULT_RESERVE_MB = 250
DELETED_FILE = "deleted.json"  # beside the trips' folder


class Usage(NamedTuple):
    """In bytes: what the trips take, and the disk's free and whole room."""

    used: int
    free: int
    total: int


def usage_of(trips: Path) -> Usage:
    disk = shutil.disk_usage(trips)
    return Usage(bytes_in(trips.iterdir()), disk.free, disk.total)


class Deleted(NamedTuple):
    """How many trips have been deleted, and the name of the latest."""

    pulled: int = 0
    unpulled: int = 0
    latest: str | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Deleted":
        return cls(int(data["pulled"]), int(data["unpulled"]), str(data["latest"]))

    def then(self, later: "Deleted") -> "Deleted":
        return Deleted(self.pulled + later.pulled, self.unpulled + later.unpulled, later.latest or self.latest)


class Quota:
    """Trips may take `quota_mb`, and must leave `reserve_mb` of the disk free, or a tenth of it if that is less."""

    def __init__(self, quota_mb: float = DEFAULT_QUOTA_MB, reserve_mb: float = DEFAULT_RESERVE_MB) -> None:
        self.quota_mb, self.reserve_mb = quota_mb, reserve_mb
        self.deleted = Deleted()  # in this folder, by this runtime and earlier ones
        self._unsaved = Deleted()

    def enforce(self, trips: Path, in_use: Container[Path] = ()) -> str | None:
        """Deletes what must and may go. If that is not enough, says what is wrong."""
        try:
            return self._make_room(trips, in_use)
        finally:
            self._account(trips.parent / DELETED_FILE)

    def _make_room(self, trips: Path, in_use: Container[Path]) -> str | None:
        disk = usage_of(trips)
        reserve = min(self.reserve_mb * MB, disk.total / 10)
        over_quota, into_reserve = disk.used - self.quota_mb * MB, reserve - disk.free
        expendable, freed = _expendable(trips, in_use), 0
        while freed < max(over_quota, into_reserve):
            path, pulled = next(expendable, (None, False))
            if path is None:
                limit, mend = f"the disk has under {reserve / MB:.0f} MB free", "pull the trips"
                if freed < over_quota:
                    limit = f"trips have reached quota_mb ({self.quota_mb:g})"
                elif disk.used < disk.total / 2:
                    mend = f"trips take only {(disk.used - freed) / MB:.0f} MB, so remove the other files that fill it"
                return f"{limit} and none may be deleted, so signals are not being recorded; {mend}"
            files = files_of(path)
            freed += bytes_in(files)
            for file in files:
                file.unlink(missing_ok=True)
            self._unsaved = self._unsaved.then(Deleted(int(pulled), int(not pulled), path.name))
            why = "had been pulled" if pulled else "had no driver, condition, labels, prompts or markers"
            log.info("%s: deleted to make room, as it %s", path, why)
        return None

    def _account(self, file: Path) -> None:
        with suppress(OSError):  # the disk may still be full, and then this is tried again the next time
            self.deleted = (read_document(file, Deleted.from_json) or Deleted()).then(self._unsaved)
            if self._unsaved.latest:
                write_document(file, self.deleted._asdict())
                self._unsaved = Deleted()


def _expendable(trips: Path, in_use: Container[Path]) -> Iterator[tuple[Path, bool]]:
    """In the order in which they go, each with whether it has been pulled."""
    unnamed = []
    for path in trips_in(trips):
        if path not in in_use:
            summary = summarise(path)
            if summary.pulled:
                yield path, True
            elif not (summary.labelled or summary.driver):
                unnamed.append(path)
    for path in unnamed:
        yield path, False
