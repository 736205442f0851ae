"""Reads one of someone else's tables by a mapping, into the rows of each drive in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import Channels
from driveload.core.errors import UserError, suggest
from driveload.core.records import MAX_STEPS, MISSING, Floats, Int64s
from driveload.sources.formats import why_unreadable
from driveload.sources.stream import Stream
from driveload.sources.tables.cells import CellError, Numbers, refuse_where
from driveload.sources.tables.headings import TIME_UNITS, NamedColumns, channel_column, state_words, time_heading
from driveload.sources.tables.spreadsheet import Sheet, plain
from driveload.sources.tables.timed_rows import TimedRows
from driveload.sources.timeline import MAX_DISORDER
from driveload.vehicles.units import convertible, factor
from driveload_tools.importers.tables.mapping import Codes, Labelling, Source, TableMapping, key_of

_FIRST_WORD = 1 << 52  # words are read as numbers from here up, which no table holds

MAX_VALUES = 50_000_000  # in one file, which is held in memory
MAX_DRIVES = 2000
LONGEST_NAME = 64
_WITH_UNIT = re.compile(r"([^(\[]*)[(\[](.*)[)\]]")


def column_of(source: Source, heading: str, stated: str, channels: Channels) -> Source:
    """The source, scaled to the channel's steps. Without a unit of its own, it takes the one that its heading has."""
    channel = source.channel
    if source.full_scale:
        ratio = 100 / source.full_scale
    elif unit := source.unit or stated.strip("-"):
        if (exact := factor(unit, channel)) is None:
            mend = "give its 'full_scale'" if channel.unit == "%" else "give its 'unit' and 'scale'"
            known = f" ({', '.join(names)})" if (names := convertible(channel)) else ""
            raise ValueError(f"{unit!r} is not a known unit of {channel.name}{known}; in the mapping, {mend}")
        ratio = float(exact)
    else:
        named = channel_column(heading, channels)  # as in speed_mph
        ratio = named.steps_per_unit * channel.step if named and named.channel == channel else 1
    ratio *= 10**channel.decimals
    return replace(source, scale=source.scale * ratio, offset=source.offset * ratio)


def read_steps(source: Source, numbers: Numbers, cells: Sequence[str]) -> Floats:
    """NaN for an empty cell. A code or an invalid reading is MISSING, which ends the last value at once."""
    words = _numbered(source.missing)
    values = numbers.read(cells, words | state_words(source.channel))
    lost = _among(values, source.missing, words) | (values < source.valid[0]) | (values > source.valid[1])
    if source.reciprocal:
        lost |= values == 0
    with np.errstate(all="ignore"):
        exact = (source.scale / values if source.reciprocal else source.scale * values) + source.offset
    refuse_where(~lost & (np.abs(exact) > MAX_STEPS), cells, "is too large; mend the cell, or list it under 'missing'")
    if source.channel.states:
        refuse_where(~lost & (exact % 1 > 0), cells, "is not a state; use a name or a whole number")
    return np.where(lost, np.nan if source.as_empty else MISSING, np.rint(exact))


def read_labels(labelling: Labelling, numbers: Numbers, cells: Sequence[str]) -> Floats:
    """From 0 for low workload to 1 for high, or NaN."""
    words = _numbered(labelling.missing + labelling.high + labelling.low)
    values = numbers.read(cells, words)
    blank = np.flatnonzero(np.isnan(values)).tolist()  # where "none" may be the name of a class
    values[blank] = [words.get(cells[row].strip().casefold(), np.nan) for row in blank]
    values[_among(values, labelling.missing, words)] = np.nan
    given = ~np.isnan(values)
    if labelling.rating:
        lowest, highest = labelling.rating
        labels = (values - lowest) / (highest - lowest)
        problem = f"is not a rating from {lowest:g} to {highest:g}; mend the range, or list it under 'missing'"
        refuse_where((labels < 0) | (labels > 1), cells, problem)
        return labels
    if labelling.above is not None:
        return np.where(given, values > labelling.above, np.nan)
    high, low = _among(values, labelling.high, words), _among(values, labelling.low, words)
    refuse_where(given & ~(high | low), cells, "means neither high nor low; list it under 'high', 'low' or 'missing'")
    return np.where(given, high, np.nan)


def _numbered(codes: Codes) -> dict[str, int]:
    return {code: number for number, code in enumerate(codes, _FIRST_WORD) if isinstance(code, str)}


def _among(values: Floats, codes: Codes, words: Mapping[str, int]) -> NDArray[np.bool_]:
    return np.isin(values, [words[code] if isinstance(code, str) else code for code in codes])


class Rows(NamedTuple):
    """One drive, in order of time."""

    keys: Mapping[str, str]  # its driver, drive and condition, where columns give them
    stamps: Int64s
    steps: Mapping[int, Floats]  # by the channel's position; NaN is no sample
    labels: Floats  # NaN is none
    sizes: Mapping[str, float]  # of the unit that each channel was given in, as a multiple of its own
    unnamed_step: float  # between the file's first rows, if nothing says that the time is in seconds


def read_drives(stream: Stream, mapping: TableMapping) -> Iterator[Rows]:
    named = [*mapping.columns.values(), *(source.column for source in mapping.sources)]
    named += [mapping.labelling.column] if mapping.labelling else []

    def has_time(cells: list[str]) -> bool:
        return bool(_matches(cells, mapping.time)) if mapping.time else any(map(time_heading, cells))

    def has_all(cells: list[str]) -> bool:
        """A title such as `Time,14:05` names the time too, but nothing else."""
        names_channel = mapping.sources or any(plain(cell).startswith(mapping.channels.names) for cell in cells)
        return has_time(cells) and all(_matches(cells, name) for name in named) and bool(named or names_channel)

    def has_any(cells: list[str]) -> bool:
        return any(_matches(cells, name) for name in named)

    lines = stream.lines(recorded=True)
    sheet = Sheet.find(lines, stream.name, has_all, lambda c: has_time(c) and has_any(c), has_time, has_any)
    if sheet is None or not (mapping.time or has_time(sheet.header)):
        wanted = f"the column '{mapping.time}'" if mapping.time else "a column of time; name it with --time"
        raise UserError(f"{stream.name}: {why_unreadable(stream, f'found no header with {wanted}')}")
    return _MappedTable(sheet, mapping).drives()


class _MappedTable:
    def __init__(self, sheet: Sheet, mapping: TableMapping) -> None:
        self._sheet, self._mapping, self._channels = sheet, mapping, mapping.channels
        self._rows = TimedRows(sheet, self._index(mapping.time) if mapping.time else None)
        self._keys = {key: self._index(name) for key, name in mapping.columns.items()}
        self._label = self._index(mapping.labelling.column) if mapping.labelling else None
        self._numbered: dict[tuple[str, ...], int] = {}
        self._spelt: list[dict[str, str]] = []

    def drives(self) -> Iterator[Rows]:
        headings, blocks = self._rows.with_units()
        unit, sources = self._time_unit(headings[self._rows.time]), self._sources(headings)
        numeric = [*(index for index, _ in sources), *([] if self._label is None else [self._label])]
        parts, count = [], 0
        for block in self._rows.read(blocks, unit, numeric):
            if (count := count + len(block.lines) * (len(sources) + 4)) > MAX_VALUES:
                raise UserError(f"{self._sheet.origin}: over {MAX_VALUES:,} values; split it by driver or by drive")
            values = self._values(block.cells, block.lines, sources)
            parts.append((self._drive_numbers(block.cells, block.lines), np.array(block.lines), block.stamps, *values))
        self._rows.skipped.report()
        if not parts:
            raise UserError(f"{self._sheet.origin}: it has no rows with a time under its header")
        numbers, lines, stamps, labels, *steps = map(np.concatenate, zip(*parts, strict=True))
        del parts
        positions = [self._channels.index(source.channel.name) for _, source in sources]
        scales = {source.channel.name: source.scale for source in self._mapping.sources}
        sizes = {
            each.channel.name: each.scale * each.channel.step / scales.get(each.channel.name, 1) for _, each in sources
        }
        for number, keys in enumerate(self._spelt):
            rows = self._in_order(np.flatnonzero(numbers == number), stamps, lines)
            own = {at: of[rows] for at, of in zip(positions, steps, strict=True)}
            yield Rows(keys, stamps[rows], own, labels[rows], sizes, self._rows.unnamed_step)

    def _index(self, name: str) -> int:
        sheet, found = self._sheet, _matches(self._sheet.header, name)
        if len(found) > 1:
            raise sheet.error(sheet.header_line, f"{len(found)} columns are headed '{name}'; rename all but one")
        if not found:
            raise sheet.error(sheet.header_line, f"no column '{name}'; {suggest(plain(name), sheet.names[:30])}")
        return found[0]

    def _time_unit(self, heading: str) -> str:
        _, stated = time_heading(heading) or (0, _split(heading)[1].casefold())
        unit = self._mapping.time_unit or stated
        if unit not in TIME_UNITS:
            raise self._sheet.error(self._sheet.header_line, f"{unit!r} is not a known unit of time; give --time-unit")
        return unit

    def _sources(self, headings: list[str]) -> list[tuple[int, Source]]:
        """Each channel's column, and its source with the unit's factor taken in."""
        mapping = self._mapping
        if not mapping.sources:
            used = {self._rows.time, self._label, *self._keys.values()}
            headings = ["" if index in used else heading for index, heading in enumerate(headings)]
            if not any(headings) and mapping.labelling:
                return []
            columns = NamedColumns(self._sheet, self._channels).columns(headings, self._rows.time).items()
            found = [(index, Source(column.channel, headings[index], mapping.missing)) for index, column in columns]
        else:
            found = [(self._index(source.column), source) for source in mapping.sources]
        try:
            return [
                (at, column_of(source, headings[at], _split(headings[at])[1], self._channels)) for at, source in found
            ]
        except ValueError as error:
            raise self._sheet.error(self._sheet.header_line, str(error)) from None

    def _values(
        self, cells: Sequence[Sequence[str]], lines: Sequence[int], sources: list[tuple[int, Source]]
    ) -> list[Floats]:
        """The labels, and then each channel's steps."""
        values: list[Floats] = [np.full(len(lines), np.nan)]
        if self._mapping.labelling and self._label is not None:
            with self._blaming(self._label, lines):
                values = [read_labels(self._mapping.labelling, self._rows.numbers, cells[self._label])]
        for index, source in sources:
            with self._blaming(index, lines):
                values.append(read_steps(source, self._rows.numbers, cells[index]))
        return values

    @contextmanager
    def _blaming(self, index: int, lines: Sequence[int]) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise self._sheet.error(lines[error.index], f"under {self._sheet.header[index]!r}, {error}") from None

    def _drive_numbers(self, cells: Sequence[Sequence[str]], lines: Sequence[int]) -> Int64s:
        rows = list(zip(*(cells[index] for index in self._keys.values()), strict=True)) or [()] * len(lines)
        numbers = dict.fromkeys(rows, 0)
        for row in numbers:
            numbers[row] = self._numbered.setdefault(tuple(map(key_of, row)), len(self._spelt))
            if numbers[row] == len(self._spelt):
                self._spelt.append(self._checked(row, lines[rows.index(row)]))
        return np.fromiter(map(numbers.__getitem__, rows), np.int64)

    def _checked(self, row: Sequence[str], line: int) -> dict[str, str]:
        if len(self._spelt) == MAX_DRIVES:
            raise self._sheet.error(line, f"over {MAX_DRIVES} drives; check the columns of {', '.join(self._keys)}")
        keys = {key: " ".join(cell.split()) for key, cell in zip(self._keys, row, strict=True)}
        for key, text in keys.items():
            if not text and key != "condition":
                raise self._sheet.error(line, f"the {key} is empty; fill it in on every row")
            if len(text) > LONGEST_NAME or not text.isprintable():
                raise self._sheet.error(line, f"the {key} {text!r:.40} is not up to {LONGEST_NAME} plain characters")
        return keys

    def _in_order(self, rows: Int64s, stamps: Int64s, lines: Int64s) -> Int64s:
        back = np.flatnonzero(np.diff(stamps[rows]) < -MAX_DISORDER)
        if len(back):
            raise self._sheet.error(
                lines[rows[back[0] + 1]],
                "time steps back; sort the rows by time, or if another drive begins here, name the column that says so",
            )
        return rows[np.argsort(stamps[rows], kind="stable")]


def _split(heading: str) -> tuple[str, str]:
    """Its name, and the unit in its brackets."""
    match = _WITH_UNIT.fullmatch(normalize("NFKC", heading[:200]))
    return (match[1], match[2].strip()) if match else (heading, "")


def _matches(header: Sequence[str], name: str) -> list[int]:
    """The columns of that name: as typed, or else in any letter case and spacing, or else with any unit."""
    for form in (str.strip, _squeezed, lambda heading: _squeezed(_split(heading)[0])):
        wanted = name.strip() if form is str.strip else _squeezed(name)
        if found := [index for index, heading in enumerate(header) if form(heading) == wanted]:
            return found
    return []


def _squeezed(heading: str) -> str:
    return plain(heading).replace("_", "").removeprefix("#")
