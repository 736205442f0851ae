"""The files that hold one drive: which of them counts, and whether one has all that another has."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from driveload.core.driver import Assignment
from driveload.core.errors import UserError
from driveload.storage.drive_ids import as_recorded, digest, ids_of
from driveload.storage.drivers import identity
from driveload.storage.opening import damaged, open_read_only
from driveload.storage.schema import AMENDED, INPUTS, TripHeader, log_of, to_json
from driveload.storage.trip import Trip


class Copy(NamedTuple):
    """One file of a drive, which may well be the only one."""

    path: Path
    ids: tuple[str, ...]
    header: TripHeader
    drivers: tuple[str, ...]
    duration: float
    events: int
    inputs: str | None = None  # their id, if they are evenly stamped and vary
    labels: str | None = None  # a digest, if it has any and `inputs`

    @classmethod
    def of(cls, path: Path) -> "Copy":
        try:
            files = [path.stat(), *(log.stat() for log in [log_of(path)] if log.exists())]
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        return _read(path, tuple((each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in files))

    @property
    def former_drivers(self) -> list[str]:
        """The names that `trip set` has replaced."""
        return [name for note in self.header.notes.get(AMENDED, []) if (name := note["was"].get("driver"))]

    @property
    def assignment(self) -> Assignment:
        """Whose it is, and what it was for."""
        return Assignment(identity(next(iter(self.drivers), "")), self.header.condition, self.header.phase)

    def id_as(self, driver: str) -> tuple[str, ...]:
        """Of its inputs under this driver's name, or under none. So a study knows a forgotten table again."""
        return (digest(self.inputs.encode(), to_json(identity(driver)).encode()),) if self.inputs else ()


def readable(paths: Iterable[Path]) -> list[Copy]:
    copies = []
    for path in paths:
        with suppress(UserError):
            copies.append(Copy.of(path))
    return copies


def by_drive(copies: Sequence[Copy]) -> list[list[Copy]]:
    """Each drive's copies, with the one that counts first."""
    drives: dict[str, list[int]] = {}
    for position, copy in enumerate(copies):
        joined = sorted({position, *(other for each in copy.ids for other in drives.get(each, ()))})
        drives |= {each: joined for member in joined for each in copies[member].ids}
    found = [_ranked([copies[member] for member in members]) for members in sorted(set(map(tuple, drives.values())))]
    alike: dict[str, list[list[Copy]]] = defaultdict(list)
    for drive in sorted(found, key=lambda drive: not drive[0].drivers):
        if inputs := next((copy.inputs for copy in drive if copy.inputs), None):
            if same := next((other for other in alike[inputs] if _may_be_one(drive, other)), None):
                same[:] = _ranked([*same, *drive])
                drive.clear()
            else:
                alike[inputs].append(drive)
    return [drive for drive in found if drive]


def _may_be_one(ours: Sequence[Copy], theirs: Sequence[Copy]) -> bool:
    """For the same inputs. They are two drives only if the trips say so, as those of a made-up study do."""
    both = [*ours, *theirs]

    def agree(values: Iterable[object]) -> bool:
        return len({to_json(value) for value in values if value not in (None, "")}) <= 1

    return (
        all(
            agree([ours[0].assignment[field], theirs[0].assignment[field]])
            or agree(as_recorded(c.header)[field] for c in both)
            for field in (0, 1)  # the driver and the condition
        )
        and agree(copy.header.notes.get("drive") for copy in both)
        and agree(copy.labels for copy in both)
    )


def drivers_named(trip: Trip) -> list[str]:
    """Each person whom the trip names, once, as first spelt."""
    people: dict[str, str] = {}
    for name in trip.header.driver.name, *(event.data.get("name") for event in trip.events("driver")):
        if name and isinstance(name, str):
            people.setdefault(identity(name), name)
    return list(people.values())


def _ranked(copies: list[Copy]) -> list[Copy]:
    """The last word of `trip set` says whose a drive is, or else the first trip to name anyone.

    Of the copies that agree with that, the longest counts. Of those it is the original, unless a later replay has
    decoded the drive with another profile.
    """
    copies.sort(key=lambda copy: (copy.header.origin == "replay", copy.header.started or "", -copy.events))
    assignment = max(copies, key=lambda copy: (*_amended(copy), bool(copy.drivers))).assignment
    agreeing = [copy for copy in copies if copy.assignment == assignment]
    longest = [copy for copy in agreeing if copy.duration == max(each.duration for each in agreeing)]
    same_profile = [copy for copy in longest if copy.header.vehicle == longest[-1].header.vehicle]
    best = max(same_profile, key=_amended)
    return [best, *(copy for copy in copies if copy is not best)]


def _amended(copy: Copy) -> tuple[str, int]:
    notes = copy.header.notes.get(AMENDED, [])
    return max((str(note.get("at")) for note in notes), default=""), len(notes)


@lru_cache(maxsize=4096)
def _read(path: Path, _signature: object) -> Copy:
    with Trip(path, kinds=["driver"]) as trip:
        ids = ids_of(trip)
        own = tuple(each for each in ids if not each.startswith(INPUTS))
        inputs = next((each for each in ids if each.startswith(INPUTS)), None)
        labels = digest(to_json(given).encode()) if inputs and (given := trip.labels()) else None
        drivers = tuple(drivers_named(trip))
        return Copy(path, own or ids, trip.header, drivers, trip.duration, trip.count("events"), inputs, labels)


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


def provenance(copy: Copy) -> str:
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
    return has_rows_of(new, old, tables)


def has_rows_of(new: Path, old: Path, tables: Iterable[str] = ("chunks", "events")) -> bool:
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
