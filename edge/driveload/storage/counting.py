"""Which of a study's trips count: one for each drive that is neither excluded nor forgotten."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from driveload.core.errors import UserError
from driveload.core.settings import read_text
from driveload.storage.copies import Copy, by_drive, readable
from driveload.storage.exclusions import Exclusion, check_exclusions, exclusions_of
from driveload.storage.files import write_atomically
from driveload.storage.names import absolute, files_in
from driveload.storage.schema import ID_PATTERN, SUFFIX

FILE = "forgotten.ids"
_HEADING = "# Drives that `driveload forget` removed. They are neither pulled nor counted again.\n"

log = logging.getLogger(__name__)


def forgotten_in(folder: Path, files: Iterable[Path]) -> set[str]:
    """By the lists among the folder's `files`, and those of the folders above it."""
    lists = [file for file in files if file.name == FILE] + [above / FILE for above in absolute(folder).parents]
    return {each for file in lists for each in _listed(file)}


def remember(folder: Path, ids: Iterable[str]) -> None:
    file = folder / FILE
    lines = (f"{each}\n" for each in sorted({*_listed(file), *ids}))  # sorted, so nothing tells which went together
    write_atomically(file, "".join([_HEADING, *lines]).encode(), private=True)


def _listed(file: Path) -> list[str]:
    ids = []
    for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        if text := line.partition("#")[0].strip().lower():
            if not re.fullmatch(ID_PATTERN, text):
                raise UserError(f"{file}, line {number}: not a drive's id; mend the line, or restore the file")
            ids.append(text)
    return ids


class Counted(NamedTuple):
    """A file that cannot be read stands for a drive of its own, so that whoever opens it says what is wrong."""

    trips: list[Path]  # in the order of their paths
    excluded: list[Path]  # likewise one for each drive
    exclusions: list[Exclusion]  # of both


def counted_in(folder: Path) -> Counted:
    files = files_in(folder)
    paths = [path for path in files if path.name.endswith(SUFFIX)]
    check_exclusions(folder, paths)
    forgotten, exclusions = forgotten_in(folder, files), {path: exclusions_of(path) for path in paths}
    left_out: set[Path] = set()
    # Of two copies that are alike, the one in the study's own folder gives the name.
    for copies in by_drive(readable(sorted(paths, key=lambda path: len(path.parts)))):
        left_out |= {copy.path for copy in copies}
        if any(forgotten.intersection(copy.ids) for copy in copies):
            log.warning("%s: left out, as this drive was forgotten; delete it", ", ".join(str(c.path) for c in copies))
            continue
        # A subfolder's exclusions reach only the copies in it.
        best = max(copies, key=lambda copy: (any(e.whole for e in exclusions[copy.path]), len(exclusions[copy.path])))
        left_out.remove(best.path)
        for other in copies:
            if other is not best:
                _notice_copy(other, best)
    drives = [path for path in paths if path not in left_out]
    excluded = {path for path in drives if any(each.whole for each in exclusions[path])}
    return Counted(
        [path for path in drives if path not in excluded],
        [path for path in drives if path in excluded],
        [each for path in drives for each in exclusions[path]],
    )


def _notice_copy(other: Copy, best: Copy) -> None:
    if other.study == best.study:
        log.info("%s: the same drive as %s, which counts for both", other.path, best.path)
    else:
        log.warning(
            "%s: the same drive as %s, with another driver, condition or phase. Only the latter counts; "
            "if that one is wrong, put it right with `driveload trip set`",
            other.path,
            best.path,
        )
