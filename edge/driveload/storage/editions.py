"""Two files of one trip may have been copied at two moments, or one may be amended. This tells which is the later."""

import hashlib
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from driveload.storage.copies import Copy
from driveload.storage.drive_ids import as_recorded, digest
from driveload.storage.header import AMENDED
from driveload.storage.opening import damaged, open_read_only
from driveload.storage.reader import Trip
from driveload.storage.schema import to_json


class Edition(NamedTuple):
    """Found without reading the inputs. It is plain JSON, so a board can send it."""

    recorded: str  # the same wherever the same drive has been recorded equally far
    fingerprint: str
    amendments: list[Any]

    @classmethod
    def of(cls, path: Path) -> "Edition":
        with Trip(path) as trip, open_read_only(path) as database:
            try:
                first = database.execute("SELECT inputs FROM chunks ORDER BY id LIMIT 1").fetchone()
            except sqlite3.Error:
                first = None
            recorded = trip.header.started, first, trip.duration, trip.complete, trip.count("events")
            digest = hashlib.sha256(repr(recorded).encode()).hexdigest()
            return cls(digest, trip.fingerprint(), trip.header.notes.get(AMENDED, []))

    def follows(self, other: "Edition") -> bool:
        """Whether it has had every amendment that `other` has."""
        return self.amendments[: len(other.amendments)] == other.amendments


def made(copy: Copy) -> str:
    """What tells a drive's trip from the trips that replays have made of it."""
    header = copy.header
    how = [header.origin, header.started, header.vehicle, header.settings, header.driver.norms]
    return digest(to_json([*how, *as_recorded(header)]).encode())


def supersedes(new: Path, old: Path) -> bool:
    """Whether `new` has all that `old` has, but for what its own later amendments have replaced."""
    later, earlier = Edition.of(new), Edition.of(old)
    # An amendment changes the header, and may score the prompts again.
    tables = ["chunks", "events"] if later.amendments != earlier.amendments else ["chunks", "events", "labels"]
    if not later.follows(earlier) or (later.amendments == earlier.amendments and _header(new) != _header(old)):
        return False
    with open_read_only(new) as longer, open_read_only(old) as shorter:
        try:
            return all(_begins_with(longer, shorter, table) for table in tables)
        except sqlite3.Error as error:
            raise damaged(old, error) from None


def _header(path: Path) -> dict[str, Any]:
    with Trip(path) as trip:
        return trip.header.to_json()


def _begins_with(longer: sqlite3.Connection, shorter: sqlite3.Connection, table: str) -> bool:
    query = f"SELECT * FROM {table} ORDER BY id"
    rows = longer.execute(query)
    return all(row == rows.fetchone() for row in shorter.execute(query))
