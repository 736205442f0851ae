"""Reads a table of questionnaires: a row for each driver or drive, and a column for each item or ready score."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from driveload.core.errors import UserError
from driveload.service.studies.mentions import DRIVER_HEADINGS
from driveload.sources.cells import CellError, Numbers, is_blank, refuse_where
from driveload.sources.formats import UNKNOWN, why_unreadable
from driveload.sources.spreadsheet import Sheet, plain
from driveload.sources.stream import open_stream
from driveload_tools.study.questionnaires import ITEMS, SCALES

log = logging.getLogger(__name__)

MAX_ROWS = 20_000
DRIVE_HEADINGS = ("trip", "drive", "loop", "condition")
_NO_RATING = ("does_not_fit", "doesn't_fit", "doesn\N{RIGHT SINGLE QUOTATION MARK}t_fit", "dnf")
_LONGER_WORDINGS = r"(someone|something)_you_can_(?=count_on)|has_(?=integrity)"


class Row(NamedTuple):
    line: int
    driver: str
    drive: str
    values: dict[str, float]  # by item and by scale


class _Column(NamedTuple):
    at: int
    is_reversed: bool


def read_table(path: Path) -> tuple[list[Row], list[str]]:
    """Also returns the items and the scales that the table speaks for, whether its cells are filled or not."""
    with open_stream(path) as stream:
        sheet = Sheet.find(stream.lines(), stream.name, _is_header, lambda cells: _first(cells) is not None)
        if sheet is None:
            reason = why_unreadable(stream)
            raise UserError(f"{path}: {'found no header with a column named driver' if reason == UNKNOWN else reason}")
        columns = _columns(sheet)
        cells: list[list[str]] = []
        lines: list[int] = []
        for block in sheet.blocks():
            cells += block.rows
            lines += block.lines
            if len(cells) > MAX_ROWS:
                raise UserError(f"{path}: has over {MAX_ROWS:,} rows; give one row for each driver or drive")
    scales = [name for name, scale in SCALES.items() if columns.keys() & scale.items]
    return list(_rows(sheet, columns, cells, lines)), [*columns, *scales]


def listed(names: Iterable[str]) -> str:
    return shorten(", ".join(names), 200, placeholder=" and more")


def _first(headings: Sequence[str], names: Sequence[str] = DRIVER_HEADINGS) -> int | None:
    known = list(map(plain, headings))
    return next((known.index(name) for name in names if name in known), None)


def _is_header(cells: list[str]) -> bool:
    return _first(cells) is not None and any(map(_meaning, cells))


def _meaning(heading: str) -> tuple[str, bool] | None:
    """The item or the scale, and whether it is scored in reverse."""
    name = re.sub(r"(?<=[a-z])_?(?:q|item_?)?0?(?=\d)", "_", plain(re.sub(r"[:()\[\]]", " ", heading)))
    name, turned = re.subn(r"(?<=\d)_?(r|rev|reversed)$", "", name)
    # Some forms number TOAST's items within each subscale.
    scale, _, number = name.rpartition("_")
    if scale.startswith("toast") and scale in SCALES:
        name = {str(at): item for at, item in enumerate(SCALES[scale].items, 1)}.get(number, name)
    word = re.sub(_LONGER_WORDINGS, "", name.removeprefix("mdmt_"))
    whole = re.sub("_(subscale|score|mean)$", "", name)
    guesses = (name, f"mdmt_{word}", f"mdmt_item_{word}", whole, f"mdmt_{whole}")
    return next(((guess, bool(turned)) for guess in guesses if guess in SCALES or guess in ITEMS), None)


def _columns(sheet: Sheet) -> dict[str, _Column]:
    meanings = {at: meaning for at, heading in enumerate(sheet.header) if (meaning := _meaning(heading))}
    named = {name for name, _ in meanings.values()}
    columns: dict[str, _Column] = {}
    for at, (name, turned) in meanings.items():
        # Each MDMT subscale bears the name of its first item, which is meant where the others stand beside it.
        if name.startswith("mdmt") and name in SCALES and name.endswith(sheet.names[at].split("_")[-1]):
            first, *others = SCALES[name].items
            name = first if first not in named and named.intersection(others) else name
        if name in columns:
            twins = f"{sheet.header[columns[name].at]!r} and {sheet.header[at]!r}"
            raise sheet.error(sheet.header_line, f"{twins} both mean {name}; remove one, or end a score's in _score")
        columns[name] = _Column(at, turned)
    used = {*meanings, _first(sheet.header), _first(sheet.header, DRIVE_HEADINGS)}
    others = [heading for at, heading in enumerate(sheet.header) if heading and at not in used]
    if numbered := [heading for heading in others if re.fullmatch(r"(mdmt|dsq)_?(q|item_?)?\d+", plain(heading))]:
        mend = "head each by its word or dimension, as in mdmt_predictable or dsq_speed_1"
        raise sheet.error(sheet.header_line, f"forms differ in order, so {numbered[0]!r} could be any item; {mend}")
    if not columns:
        examples = "mdmt_predictable, toast_1, toast_performance or dsq_speed"
        raise sheet.error(sheet.header_line, f"no column is an item or a score; head them as in {examples}")
    if others:
        log.warning("%s: left out the columns %s", sheet.origin, listed(f"{heading!r:.40}" for heading in others))
    return columns


def _rows(sheet: Sheet, columns: dict[str, _Column], cells: list[list[str]], lines: list[int]) -> Iterator[Row]:
    numbers, values = Numbers(sheet.separator), {}
    texts = {
        name: ["" if plain(row[at]) in _NO_RATING else row[at] for row in cells] for name, (at, _) in columns.items()
    }
    numbers.learn(texts.values())
    for name, (at, turned) in columns.items():
        lowest, highest, items = ITEMS.get(name) or SCALES[name]
        if name in SCALES and name.startswith("dsq"):  # it is published as sums
            highest *= len(items)
        try:
            read = numbers.read(texts[name])
            problem = f"is not from {lowest} to {highest}; mend it, or empty the cell if there was no answer"
            refuse_where((read < lowest) | (read > highest), texts[name], problem)
        except CellError as error:
            raise sheet.error(lines[error.index], f"under {sheet.header[at]!r}, {error}") from None
        values[name] = lowest + highest - read if turned else read
    who, which = _first(sheet.header) or 0, _first(sheet.header, DRIVE_HEADINGS)
    for index, (row, line) in enumerate(zip(cells, lines, strict=True)):
        given = {name: float(column[index]) for name, column in values.items() if not np.isnan(column[index])}
        drive = "" if which is None or is_blank(row[which]) else row[which].strip()
        if row[who].strip() and given:
            yield Row(line, row[who].strip(), drive, _scores(given) | given)
        elif given:
            raise sheet.error(line, "it has scores but no driver; fill in the name, or remove the row")


def _scores(given: dict[str, float]) -> dict[str, float]:
    """A scale needs at least half of its items."""
    rated = {name: [given[item] for item in scale.items if item in given] for name, scale in SCALES.items()}
    return {name: fmean(own) for name, own in rated.items() if 2 * len(own) >= len(SCALES[name].items)}
