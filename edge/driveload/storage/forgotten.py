"""The drives that a study has forgotten. It keeps their ids, which say nothing of anyone, so that they stay gone."""

import re
from collections.abc import Iterable
from pathlib import Path

from driveload.core.errors import UserError
from driveload.core.settings import read_text
from driveload.storage.files import write_atomically
from driveload.storage.header import ID_PATTERN
from driveload.storage.names import absolute

FILE = "forgotten.ids"
_HEADING = "# Drives that `driveload forget` removed. They are neither pulled nor counted again.\n"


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
