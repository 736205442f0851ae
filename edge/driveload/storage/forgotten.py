"""A study's list of the drives and drivers that it has forgotten, as ids and digests that name nobody."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from driveload.core.errors import UserError
from driveload.core.settings import read_text
from driveload.core.text import for_terminal
from driveload.storage.copies import Copy
from driveload.storage.drivers import identity
from driveload.storage.files import write_atomically
from driveload.storage.names import absolute, files_in
from driveload.storage.schema import ID_PATTERN

FILE = "forgotten.ids"
_HEADING = "# Drives and drivers that `driveload forget` removed. They are neither pulled nor counted again.\n"


class Forgotten:
    """What a study remembers of withdrawn drivers: their drives' ids, and slow digests of their names."""

    def __init__(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        """By the lists among the folder's `files`, and those of the folders above it."""
        files = files if files is not None else files_in(folder) if folder.is_dir() else ()
        lists = [file for file in files if file.name == FILE] + [above / FILE for above in absolute(folder).parents]
        self._folder, self._lists = folder, {file: _listed(file) for file in lists}
        self.ids = {each for listed in self._lists.values() for each in listed}

    def has_drive(self, copy: Copy) -> bool:
        return not self.ids.isdisjoint([*copy.ids, *copy.id_as(copy.assignment.driver or "")])

    def withdrawn(self, names: Iterable[str]) -> str | None:
        """If one of these drivers was forgotten, a sentence that says so."""
        if name := next((name for name in names if self._lines_of(name)), None):
            again = shlex.join(["driveload", "forget", name, "--data", str(self._folder), "--reuse-name"])
            return for_terminal(
                f"'{name}' was forgotten in this study. If the name is someone else's now, run: {again}"
            )
        return None

    def free(self, name: str) -> None:
        if not (lines := self._lines_of(name)):
            raise UserError(for_terminal(f"{self._folder}: no driver '{name}' has been forgotten here"))
        for file, listed in self._lists.items():
            if listed & lines:
                _write(file, listed - lines)

    def _lines_of(self, name: str) -> set[str]:
        return self.ids & {_name_line(identity(name), salt) for salt in _salts(self.ids)}


def begin_list(folder: Path) -> None:
    """A data folder that has one is a study, into which drives may be imported."""
    if not (folder / FILE).exists():
        _write(folder / FILE, ())


def remember(folder: Path, ids: Iterable[str]) -> None:
    _write(folder / FILE, {*_listed(folder / FILE), *ids})


def remember_name(folder: Path, name: str) -> None:
    """A list has one salt, so that a name costs one digest to look up."""
    salt = min(_salts(_listed(folder / FILE)), default=os.urandom(16).hex())
    remember(folder, [_name_line(identity(name), salt)])


def _salts(lines: Iterable[str]) -> set[str]:
    return {line.split()[1] for line in lines if line.startswith("name")}


@cache
def _name_line(key: str, salt: str) -> str:
    slow = hashlib.scrypt(key.encode(errors="surrogatepass"), salt=bytes.fromhex(salt), n=2**14, r=8, p=1, dklen=16)
    return f"name {salt} {slow.hex()}"


def _write(file: Path, listed: Iterable[str]) -> None:
    lines = (f"{each}\n" for each in sorted(listed))  # sorted, so nothing tells which went together
    write_atomically(file, "".join([_HEADING, *lines]).encode(), private=True)


def _listed(file: Path) -> set[str]:
    listed = set()
    for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        if text := " ".join(line.partition("#")[0].lower().split()):
            if not re.fullmatch(rf"{ID_PATTERN}|name( [0-9a-f]{{32}}){{2}}", text):
                raise UserError(f"{file}, line {number}: not a drive's id; mend the line, or restore the file")
            listed.add(text)
    return listed
