"""Which files a study has, and what each trip is called in tables, reports and the study's own files."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from driveload.storage.schema import SUFFIX

log = logging.getLogger(__name__)


def files_in(folder: Path, hidden: bool = False) -> list[Path]:
    """In subfolders too, linked or not. Hidden ones, such as unfinished work, are left out. Drive 2 comes before 10."""
    found = _walk(folder, hidden)
    return sorted(found, key=lambda path: (re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix()), path))


def visible_trips(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.name.endswith(SUFFIX)]


def trip_name(trip: Path, folder: Path) -> str:
    """Its path from the folder, without the suffix."""
    return trip.absolute().relative_to(folder.absolute()).with_suffix("").as_posix()


def absolute(path: Path | str) -> Path:
    """Links are not followed: a study may be made of links to trips that are kept elsewhere."""
    return Path(os.path.normpath(Path(path).absolute()))


def _walk(top: Path, hidden: bool) -> Iterator[Path]:
    """Each folder once, and by its own name before a link's."""
    waiting, seen = deque([top]), set()
    while waiting:
        if (real := (folder := waiting.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        for path in (path for path in _inside(folder) if hidden or not path.name.startswith(".")):
            if path.is_dir():
                if not path.is_symlink():
                    waiting.appendleft(path)
                # A link to a folder above would take in the neighbours.
                elif not (path.name.startswith(".") or path.resolve() in (*top.resolve().parents, *real.parents)):
                    waiting.append(path)
            elif path.exists() or path.name.endswith(SUFFIX):
                yield path
            elif path.is_symlink():
                log.warning("%s: left out, as it links to %s, which is not there", path, path.readlink())


def _inside(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except PermissionError as error:
        if folder.name != "lost+found":
            log.warning("%s: left out, as it cannot be read (%s)", folder, error.strerror)
        return []
