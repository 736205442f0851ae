"""The mappings of well-known apps, and the readers of files that are not CSV.

The car needs neither, so both are in the desktop package, and are reached by name.
"""

import re
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from driveload.core.errors import UserError, suggest
from driveload.core.settings import Section, read_text
from driveload.sources.packing import unpacked_name
from driveload.sources.stream import Stream
from driveload.sources.tables.handed import Columns, Tables
from driveload.sources.tables.headings import Header, squeezed
from driveload.sources.tables.mapping import Sign, TableMapping, parse_mapping
from driveload.sources.tables.spreadsheet import APP_TITLE_LINES, SEPARATORS, SPACES, find_header

NONE = "none"  # as the name of a built-in mapping


def other_form(stream: Stream) -> Tables | None:
    """The tables of a track, a workbook or the like."""
    readers = _forms(".readers")
    tables: Tables | None = readers.tables_in(stream) if readers else None
    return tables


@cache
def built_in_files() -> dict[str, Path]:
    forms = _forms()
    folders = [Path(folder, "mappings") for folder in forms.__path__] if forms else []
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


@cache
def built_in(name: str) -> TableMapping:
    if name not in built_in_files():
        raise UserError(f"there is no built-in mapping '{name}'; {suggest(name, [*built_in_files(), NONE])}")
    return parse_mapping(Section.parse(read_text(built_in_files()[name]), name))


def recognise(table: Stream | Columns, name: str, based_on: str | None) -> tuple[str, TableMapping] | None:
    """The name of the built-in mapping that a table with this file name fits, and its part that does."""
    top = Top(table)
    for key in () if based_on == NONE else [based_on] if based_on else built_in_files():
        for part in built_in(key).parts:
            if top.fits(part, name):
                return key, part
    return None


def is_named(name: str, pattern: str | None) -> bool:
    if pattern is None:
        return True
    name, pattern = unpacked_name(name.rpartition("/")[2]).lower(), unpacked_name(pattern).lower()
    # A workbook's sheet has no suffix.
    return any(fnmatchcase(name, each.replace("[", "[[]")) for each in (pattern, pattern.removesuffix(".csv")))


class Top:
    """The beginning of a table."""

    def __init__(self, table: Stream | Columns) -> None:
        text = table.head.decode(errors="replace") if isinstance(table, Stream) else "\t".join(table.columns)
        self._lines = text.splitlines()[:APP_TITLE_LINES]
        self._text = "\n".join(text.splitlines())
        self._letters = squeezed.__wrapped__("".join(self._lines))

    def fits(self, part: TableMapping, name: str) -> bool:
        return is_named(name, part.name) and (not part.signs or any(self._shows(sign, part) for sign in part.signs))

    def _shows(self, sign: Sign, part: TableMapping) -> bool:
        if not all(piece in self._letters for name in sign.headings for piece in re.split("[*#]", squeezed(name))[:1]):
            return False
        if not sign.found_in(self._text):
            return False
        separators = [part.separator] if part.separator else [*SEPARATORS, SPACES]
        return not sign.headings or bool(
            find_header(self._lines, lambda cells: all(map(Header(cells).matches, sign.headings)), separators, 1)
        )


def _forms(module: str = "") -> ModuleType | None:
    try:
        return import_module(f"driveload_tools.importers.forms{module}")
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("driveload_tools"):
            raise
        return None
