"""Finds where a file's table begins, and what parts its cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from driveload.core.channels import Channels
from driveload.core.errors import UserError
from driveload.sources.stream import Stream
from driveload.sources.tables.cells import CellError, ClockTimes, Numbers, is_numeric
from driveload.sources.tables.headings import Header, time_heading
from driveload.sources.tables.mapping import Line, TableMapping
from driveload.sources.tables.spreadsheet import (
    APP_TITLE_LINES,
    MAX_TITLE_LINES,
    SEPARATORS,
    SPACES,
    HeaderTest,
    Sheet,
    cells_in,
    find_header,
    plain,
)
from driveload_native.table_cells import Texts

_ROWS_SOUGHT = 8  # below a header that spaces would part


def sheet_in(
    stream: Stream, mapping: TableMapping, channels: Channels, others: Sequence[str] = ()
) -> tuple[Sheet, TableMapping] | None:
    """The sheet, and the mapping with the numbers that it takes from the file's top. `others` are further columns."""
    lines = stream.lines(recorded=True)
    top = list(islice(lines, APP_TITLE_LINES if mapping.is_of_app else MAX_TITLE_LINES))
    mapping = _below_titles(top, mapping)
    found = _first_row(top, mapping) if mapping.headings else _header(top, mapping, _tests(mapping, channels, others))
    if found is None:
        return None
    sheet = Sheet.below(stream.name, *found, top, lines)
    if mapping.is_of_app:
        sheet = replace(sheet, body=_without_cut_row(sheet))
    # An app's own headings may hold the spaces that part its cells.
    is_ragged = bool(mapping.headings or (mapping.is_of_app and mapping.separator == SPACES))
    rate, start = (_stated(top, value, sheet) for value in (mapping.rate, mapping.start))
    if isinstance(mapping.rate, Line) and not (rate and 0.001 <= rate <= 100_000):
        raise sheet.error(mapping.rate.number, "this should be the number of rows a second")
    return replace(sheet, is_ragged=is_ragged), replace(mapping, rate=rate, start=start)


def _below_titles(top: list[str], mapping: TableMapping) -> TableMapping:
    """An app's lines are numbered from the text by which it is recognised, since a user may put a title above that."""
    app = mapping.base or mapping
    text = "\n".join(line.rstrip("\r\n") for line in top)

    def moved(value: float | Line | None) -> float | Line | None:
        if not (isinstance(value, Line) and (value is app.rate or value is app.start)):
            return value
        matches = (sign.found_in(text) for sign in app.signs)
        return Line(value.number + next((text.count("\n", 0, match.start()) for match in matches if match), 0))

    return replace(mapping, rate=moved(mapping.rate), start=moved(mapping.start))


def _without_cut_row(sheet: Sheet) -> Iterator[str]:
    """An app that is stopped while it writes leaves part of a row. The stream gives the notice."""
    for piece in sheet.body:
        last = piece[piece.rfind("\n") + 1 :]
        is_cut = last.count('"') % 2 or len(cells_in(last, sheet.separator)) < len(sheet.header)
        if whole := piece.removesuffix(last) if is_cut else piece:
            yield whole


def _tests(mapping: TableMapping, channels: Channels, others: Sequence[str]) -> list[HeaderTest]:
    """From the surest sign of a header to the weakest. A title such as `Time,14:05` names the time, but no more."""
    named = [*others, *(source.column for source in mapping.sources)]
    named += [mapping.long.name] if mapping.long else []
    named = [name.rpartition("#")[0] or name for name in named]
    numbered = [name for name in named if name.lstrip("#").isdecimal()]
    starts = ("channel", "value", *channels.names)

    def has_time(cells: list[str]) -> bool:
        if mapping.time:
            return any(map(Header(cells).matches, mapping.time)) and not all(map(is_numeric, cells))
        return bool(mapping.rate) or any(map(time_heading, cells))

    def has_any(cells: list[str]) -> bool:
        if mapping.reads_named_columns and any(plain(cell).startswith(starts) for cell in cells):
            return True
        return any(Header(cells).matches(name) for name in named if name not in numbered)

    def has_all(cells: list[str]) -> bool:
        return bool(named) and has_time(cells) and all(map(Header(cells).matches, named)) and _are_words(cells)

    tests = [has_all, lambda cells: has_time(cells) and has_any(cells)]
    return [*tests, _are_words] if mapping.rate else [*tests, has_time, *([has_any] if named else [])]


def _are_words(cells: list[str]) -> bool:
    return any(cells) and not all(is_numeric(cell) for cell in cells if cell)


def _header(top: list[str], mapping: TableMapping, tests: list[HeaderTest]) -> tuple[list[str], int, str] | None:
    fewest = 1 if mapping.rate else 2
    for test in tests:
        if found := find_header(top, test, [mapping.separator] if mapping.separator else SEPARATORS, fewest):
            # Without a separator in the header, a comma below it is a decimal one.
            return (*found[:2], "\t") if len(found[0]) == 1 and not mapping.separator else found
        for number, line in enumerate([] if mapping.separator else top, 1):
            if (found := find_header([line], test, [SPACES])) and _has_spaced_rows(top[number:], len(found[0])):
                return found[0], number, SPACES
    return None


def _has_spaced_rows(lines: list[str], width: int) -> bool:
    """Any title is words between spaces, so only numbers below it show that it is a header. A point is for none."""
    rows = (cells_in(line, SPACES) for line in islice(filter(str.strip, lines), _ROWS_SOUGHT))
    return any(len(row) == width and 2 * (sum(map(is_numeric, row)) + row.count(".")) >= width for row in rows)


def _first_row(top: list[str], mapping: TableMapping) -> tuple[list[str], int, str] | None:
    """For a file without a header: the mapping's, as if it stood on the line before the first that has a number."""
    above = max([0, *(value.number for value in (mapping.rate, mapping.start) if isinstance(value, Line))])
    fewest = len(mapping.headings)
    usual = [SEPARATORS] if fewest > 1 else [["\t"]]

    def is_row(cells: list[str]) -> bool:
        return cells[0].lstrip("+-.")[:1].isdigit()

    for separators in [[mapping.separator]] if mapping.separator else [*usual, [SPACES]]:
        if found := find_header(top[above:], is_row, separators, fewest):
            return list(mapping.headings), above + found[1] - 1, found[2]
    return None


def _stated(top: list[str], value: float | Line | None, sheet: Sheet) -> float | None:
    if not isinstance(value, Line):
        return value
    if value.number > sheet.header_line:
        raise UserError(f"{sheet.origin}: the mapping takes a number from line {value.number}, which is not a title")
    cell, numbers = Texts(cells_in(top[value.number - 1], sheet.separator)[:1] or [""]), Numbers(sheet.separator)
    numbers.learn([cell])
    try:
        number = float((ClockTimes() if ":" in cell[0] else numbers).read(cell)[0])
        if not abs(number) < 4e9:
            raise CellError(cell, 0, "is not the number that the mapping takes from here")
    except CellError as error:
        raise sheet.error(value.number, str(error)) from None
    return number
