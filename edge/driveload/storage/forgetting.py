"""Finding and removing all that a data folder or a study holds of one driver."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload.storage import drivers, exclusions, forgotten
from driveload.storage.catalog import files_of
from driveload.storage.copies import Copy, by_drive
from driveload.storage.files import partial_files, read_document, sync_folder, write_atomically
from driveload.storage.folder import BOARD_FILE, lock_folder
from driveload.storage.names import files_in, trip_name
from driveload.storage.participants import PARTICIPANTS
from driveload.storage.resume import RESUME_FILE, Resume
from driveload.storage.schema import SUFFIX

QUESTIONNAIRES = "questionnaires"  # a study's folder, with a file for each driver
_NAMES_SHOWN = 30


class Change(NamedTuple):
    """To a file that stays."""

    file: Path
    what: str
    make: Callable[[], object]


@dataclass(slots=True)
class DriverData:
    files: list[Path] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # files that are left, and why someone should look at them
    changes: list[Change] = field(default_factory=list)
    trips: list[Copy] = field(default_factory=list)  # among the files
    others: list[Copy] = field(default_factory=list)  # the trips that stay

    def remove(self) -> None:
        """The trips go last, so that after a failure a second try still finds all that is about them."""
        for change in self.changes:
            change.make()
        for file in sorted(self.files, key=lambda file: SUFFIX in file.name):
            file.unlink(missing_ok=True)
        for folder in {file.parent for file in self.files}:
            sync_folder(folder)


def find_driver_data(
    name: str, folder: Path, add_more: Callable[[DriverData, str, Path], None] | None = None
) -> DriverData:
    """The caller must hold the folder: with `holding`, or by being its runtime. An unknown name is a UserError."""
    found, homes, files = DriverData(), _data_folders(folder), files_in(folder, hidden=True)
    gone = _add_trips(found, name, [file for file in files if file.name.endswith(SUFFIX)])
    # Nothing is pulled into a board's own folder.
    if gone and not all(_is_boards_own(copy.path, folder) for copy in found.trips):
        what = "add the ids of their drives, so that those stay gone"
        found.changes.append(Change(folder / forgotten.FILE, what, partial(forgotten.remember, folder, gone)))
    for home in homes:
        for part in home / "drivers", home / PARTICIPANTS:
            found.files += sorted(part.glob(f"{drivers.file_of(part, name).name}*"))
        resume = read_document(home / RESUME_FILE, Resume.from_json)
        if resume and drivers.identity(resume.study.get("driver") or "") == drivers.identity(name):
            found.files.append(home / RESUME_FILE)
    scores = (QUESTIONNAIRES, drivers.file_of(folder, name).name)
    found.files += [file for file in files if file.parts[-2:] == scores]
    for file in files:
        if file.name == exclusions.FILE:
            _add_exclusions(found, name, file)
    if add_more:
        add_more(found, name, folder)
    if not (found.files or found.changes):
        known = {other for copy in found.others for other in copy.drivers}
        known |= {other for home in homes for other in drivers.names(home / "drivers")}
        raise UserError("\n".join([f"{folder}: {_unknown(name, known)}", *found.doubts]))
    # Scraps, which may name anybody. A cut transfer only begins again.
    found.files += [file for file in files if file.name.endswith(f"{SUFFIX}.part")]
    for home in homes:
        found.files += sorted(home.glob(f"{RESUME_FILE}.unreadable-*"))
        parts = home, home / "trips", home / "drivers", home / PARTICIPANTS
        found.files += [file for part in parts for file in partial_files(part)]
    return found


def hold_back_later_drives(found: DriverData, name: str, folder: Path) -> None:
    """Those of theirs that the study has never had can be known only by the name."""
    is_data_folder = any(map(_is_a_boards, (folder, folder.resolve().parent)))
    if not (is_data_folder and all(_is_boards_own(copy.path, folder) for copy in (*found.trips, *found.others))):
        what = "add a digest of the name, so that no other drive of theirs is pulled or imported"
        found.changes.append(Change(folder / forgotten.FILE, what, partial(forgotten.remember_name, folder, name)))


def mention_of(names: Iterable[str]) -> re.Pattern[str]:
    """Finds any of them as a whole word, in text that has been through `drivers.identity`."""
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(re.escape(drivers.identity(name)) for name in names)})(?![^\W_])")


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keeps runtimes out, without making a data folder of a study. Raises FolderInUseError if one is in."""
    if not folder.is_dir():
        raise UserError(f"{folder}: not a folder; give the data folder or a study with --data")
    with ExitStack() as stack:
        for home in _data_folders(folder):
            stack.callback(os.close, lock_folder(home))
        yield


def _data_folders(folder: Path) -> list[Path]:
    """A study may hold whole copies of boards' folders, and a board's `trips` may be given for the board's folder."""
    if folder.resolve().name == "trips" and (folder.resolve().parent / BOARD_FILE).exists():
        return [folder.resolve().parent]
    return sorted({folder, *(file.parent for file in files_in(folder, hidden=True) if file.name == BOARD_FILE)})


def _is_boards_own(trip: Path, folder: Path) -> bool:
    home = trip.parent.resolve().parent
    return folder.resolve() in (home, home / "trips") and _is_a_boards(home)


def _is_a_boards(home: Path) -> bool:
    """A lab's data folder is its study too, and so has a study's list from the start."""
    return (home / BOARD_FILE).exists() and not (home / forgotten.FILE).exists()


def _add_trips(found: DriverData, name: str, paths: Sequence[Path]) -> set[str]:
    """Returns the ids of the drives of which nothing will be left."""
    key, copies, gone = drivers.identity(name), [], set()
    for path in paths:
        try:
            copies.append(Copy.of(path))
        except UserError as error:
            found.doubts.append(f"{error}; it is left, though it may be theirs")
    for drive in by_drive(copies):
        theirs = [copy for copy in drive if _is_theirs(copy, key, drive[0])]
        found.trips += theirs
        if len(theirs) == len(drive):
            gone |= {each for copy in drive for each in (*copy.ids, *copy.id_as(name), *copy.id_as(""))}
        for copy in (copy for copy in drive if copy not in theirs):
            found.others.append(copy)
            if key in map(drivers.identity, copy.former_drivers):
                found.doubts.append(f"{copy.path}: it bore this name before `trip set` changed that, so it is left")
            elif theirs:
                found.doubts.append(f"{copy.path}: it holds the same drive, but as another driver's, so it is left")
    _add_files(found)
    return gone


def _is_theirs(copy: Copy, key: str, counting: Copy) -> bool:
    if key in map(drivers.identity, copy.drivers):
        return True
    # One log may have been replayed under two names, and then nothing says which was right.
    earlier = {"", *map(drivers.identity, counting.former_drivers)}
    is_in_doubt = counting.header.origin == "replay" and copy.assignment.driver not in earlier
    return key in map(drivers.identity, counting.drivers) and not is_in_doubt


def _add_files(found: DriverData) -> None:
    """Removing only a link would leave the drive where it is."""
    paths = [copy.path for copy in found.trips]
    real = {path.resolve() for path in paths if not path.is_symlink()}
    targets = sorted({path.resolve() for path in paths} - real)
    found.files += [file for path in (*targets, *paths) for file in files_of(path)]
    statuses = {path: path.stat() for path in (*targets, *paths) if not path.is_symlink()}
    for path, status in statuses.items():
        if status.st_nlink > sum(os.path.samestat(status, other) for other in statuses.values()):
            found.doubts.append(f"{path}: the same file has another name elsewhere (a hard link), and stays under that")


def _add_exclusions(found: DriverData, name: str, file: Path) -> None:
    folder, mention = file.parent, mention_of([name])
    ids = {each for copy in found.trips for each in copy.ids} - {each for copy in found.others for each in copy.ids}
    names = {trip_name(copy.path, folder) for copy in found.trips if copy.path.is_relative_to(folder)}
    staying = {each: copy for copy in found.others if copy.path.is_relative_to(folder) for each in copy.ids}

    present = {each for copy in (*found.trips, *found.others) for each in copy.ids}

    def without_theirs(entry: exclusions.Exclusion) -> exclusions.Exclusion | None:
        meant = exclusions.ids_meant(entry, folder)
        if any(each in staying for each in meant):  # the trip that it names may be a copy that goes
            return entry._replace(drive=meant[0]) if entry.trip in names else entry
        if present.intersection(meant):
            return None if ids.intersection(meant) else entry
        if entry.driver:  # its trip has been deleted
            return None if drivers.identity(entry.driver) == drivers.identity(name) else entry
        return None if mention.search(drivers.identity(f"{entry.trip} {entry.reason}")) else entry

    listed = exclusions.listed_in(folder)
    for entry in filter(without_theirs, listed):
        if not entry.driver and present.isdisjoint(exclusions.ids_meant(entry, folder)):
            found.doubts.append(f"{file}: '{entry.trip}' is no trip now; its entry is left, but may be theirs")
    # Until now it was the entry that kept such a drive from being pulled again.
    if deleted := {each.drive for each in listed if each.drive and not without_theirs(each)} - present:
        what = "add the ids of their deleted drives, so that those stay gone"
        found.changes.append(Change(folder / forgotten.FILE, what, partial(forgotten.remember, folder, deleted)))
    if (remaining := tuple(filter(None, map(without_theirs, listed)))) != listed:
        content, dropped = exclusions.edited(folder, without_theirs), len(listed) - len(remaining)
        what = f"remove {dropped} {'entry' if dropped == 1 else 'entries'}"
        found.changes.append(Change(file, what, partial(write_atomically, file, content, private=True)))
        if mention.search(drivers.identity(content.decode())):
            found.doubts.append(f"{file}: it still mentions this name, in a way that only you can judge")


def _unknown(name: str, known: set[str]) -> str:
    spellings = {drivers.identity(other): other for other in sorted(known)}
    if nearest := get_close_matches(drivers.identity(name), spellings, n=1):
        hint = f"did you mean '{spellings[nearest[0]]}'?"
    elif 0 < len(spellings) <= _NAMES_SHOWN:
        hint = f"it has {', '.join(spellings.values())}"
    else:
        hint = "check the name and --data"
    return for_terminal(f"nothing here is of a driver '{name}'; {hint}")
