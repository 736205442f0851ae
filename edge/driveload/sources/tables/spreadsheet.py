"""CSV as spreadsheets save it: any usual separator, quotes, title rows, empty rows and ragged ends."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from unicodedata import normalize

from driveload.core.errors import UserError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100
MAX_COLUMNS = 4096
CELLS_PER_BLOCK = 16_384


def plain(heading: str) -> str:
    """A heading as a name: `Steering Angle` is `steering_angle`."""
    return re.sub(r"[\s_.-]+", "_", normalize("NFKC", heading).casefold()).strip("_")


def _find_header(lines: Iterable[str], is_header: Callable[[list[str]], bool]) -> tuple[int, str, list[str]] | None:
    """The number, the separator and the cells of the first line that `is_header` accepts."""
    for number, line in enumerate(lines, 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            if len(cells) > 1 and is_header(cells := [cell.strip() for cell in cells]):
                return number, separator, cells
    return None


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive rows that are not empty, each as wide as the header, and the line on which each begins."""

    rows: list[list[str]]
    lines: Sequence[int]


@dataclass(frozen=True, slots=True)
class Sheet:
    origin: str
    header: list[str]
    header_line: int
    separator: str
    body: Iterator[str]

    @classmethod
    def find(cls, lines: Iterator[str], origin: str, *tests: Callable[[list[str]], bool]) -> "Sheet | None":
        """The header is the first line whose cells pass the first test, or failing that, the next test."""
        top = list(islice(lines, MAX_TITLE_LINES))
        found = next(filter(None, (_find_header(top, is_header) for is_header in tests)), None)
        if found is None:
            return None
        number, separator, header = found
        if len(header) > MAX_COLUMNS:
            raise UserError(f"{origin}, line {number}: more than {MAX_COLUMNS} columns; keep those that you need")
        return cls(origin, header, number, separator, chain(top[number:], lines))

    @classmethod
    def with_columns(cls, lines: Iterator[str], origin: str, names: Sequence[str]) -> tuple["Sheet", list[int]]:
        """A sheet that must have these `plain` headings, and where each is."""
        sheet = cls.find(lines, origin, lambda cells: set(map(plain, cells)) >= set(names))
        if sheet is None:
            raise UserError(f"{origin}: the header needs the columns {', '.join(names)}")
        return sheet, [sheet.names.index(name) for name in names]

    @property
    def names(self) -> list[str]:
        return list(map(plain, self.header))

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.origin}, line {line}: {problem}")

    def blocks(self) -> Iterator[Block]:
        reader = csv.reader(self.body, delimiter=self.separator, skipinitialspace=True, strict=True)
        width = len(self.header)
        while True:
            first = self.header_line + reader.line_num + 1
            rows: list[list[str]] = []
            try:
                rows.extend(islice(reader, CELLS_PER_BLOCK // width))
            except csv.Error:
                raise self.error(_lines(rows, first)[-1], "a quotation mark is not closed, or is misplaced") from None
            if not rows:
                return
            end = self.header_line + reader.line_num + 1
            lines = range(first, end) if end - first == len(rows) else _lines(rows, first)[:-1]
            if set(map(len, rows)) == {width} and all(map(any, rows)):
                yield Block(rows, lines)
            elif kept := [(row, line) for row, line in zip(rows, lines, strict=True) if "".join(row).strip()]:
                yield Block([self._fitted(row, line) for row, line in kept], [line for _, line in kept])

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.header)
        if len(row) <= width:
            return row + [""] * (width - len(row))
        if "".join(row[width:]).strip():
            raise self.error(
                line, f"{len(row)} cells under {width} headings; put quotes round a cell that holds {self.separator!r}"
            )
        return row[:width]


def _lines(rows: list[list[str]], first: int) -> list[int]:
    """Where each row begins, and the one after them. A quoted cell may hold line breaks."""
    lines = [first]
    for row in rows:
        lines.append(lines[-1] + 1 + "".join(row).count("\n"))
    return lines
