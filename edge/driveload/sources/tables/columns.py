"""Applies a mapping to named values, wherever they come from, and gives each channel's steps."""

import logging
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import Channels
from driveload.core.errors import likely_meant, suggest
from driveload.core.records import MAX_STEPS, MISSING, Floats
from driveload.core.text import first_few
from driveload.sources.tables.cells import CellError, Cells, Numbers, distinct, refuse_where
from driveload.sources.tables.headings import (
    SWITCH_WORDS,
    Header,
    channel_column,
    ends_in_unit,
    name_and_unit,
    state_words,
)
from driveload.sources.tables.mapping import Codes, Long, Source, TableMapping, code_of
from driveload.sources.tables.spreadsheet import Block, plain
from driveload.vehicles.units import convertible, factor

log = logging.getLogger(__name__)

NAMES_SHOWN = 8
MAX_NAMES = 1000  # in the long form
_FIRST_WORD = 1 << 52  # words are read as numbers from here up, which no table holds
_QUALITY_WORDS = SWITCH_WORDS | {"invalid": 0, "valid": 1, "bad": 0, "good": 1, "ok": 1}
_HEMISPHERES = {"latitude": "ns", "longitude": "ew"}
_LONG_NAMES = ("channel", "signal", "pid", "parameter", "variable", "name")


class RowError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Reader(NamedTuple):
    """A source that has been found. Its scale and its offset are in the channel's steps."""

    source: Source
    rank: int  # the lowest is the best of a channel's
    position: int  # of the column with its values
    size: float  # of the unit that it is given in, as a multiple of the channel's
    called: str  # in messages
    quality: int | None
    where: dict[int, Codes]
    has_unit: bool  # or else it is merely taken to be in its channel's


class MappedColumns:
    """Its errors are ValueErrors, and those about one row are RowErrors."""

    def __init__(self, mapping: TableMapping, channels: Channels, header: Header, taken: Collection[int] = ()) -> None:
        """The columns that are `taken`, such as the time, are no channel's unless the mapping says so."""
        self._mapping, self._channels, self._header = mapping, channels, header
        self.unknown: list[str] = []
        self.sizes: dict[str, float] = {}
        self.has_unit: dict[str, bool] = {}
        self.left_out = set(mapping.never)
        self._best: dict[str, int] = {}  # the rank of each channel's best source that has had a reading
        self._by_name: dict[tuple[str, str], list[Reader]] = {}
        self._long = self._long_columns()
        self.readers = self._readers(header, {*taken, *(self._long or ())}, only_mapped=bool(self._long))

    @property
    def is_long(self) -> bool:
        return bool(self._long)

    @property
    def given(self) -> set[str]:
        """The channels that have been found so far."""
        return {each.source.channel.name for readers in [self.readers, *self._by_name.values()] for each in readers}

    @property
    def numeric(self) -> list[int]:
        return [reader.position for reader in self.readers] + list(self._long[1:2])

    def steps(self, block: Block, numbers: Numbers) -> dict[int, Floats]:
        """By the channel's position. NaN is no sample, whereas MISSING ends the last value at once."""
        read = [(reader, self._read(reader, block, numbers)) for reader in self.readers if self._counts(reader)]
        if self._long:
            read += self._read_long(block, numbers)
        for reader, steps in read:
            name = reader.source.channel.name
            if reader.rank < self._best.get(name, reader.rank + 1) and (steps > MISSING).any():
                self._best[name], self.sizes[name] = reader.rank, reader.size
                self.has_unit[name] = reader.has_unit
        chosen: dict[int, Floats] = {}
        for reader, steps in read:
            if self._best.get(name := reader.source.channel.name, reader.rank) == reader.rank:
                position = self._channels.index(name)
                chosen[position] = np.where(np.isnan(steps), chosen[position], steps) if position in chosen else steps
        return chosen

    def report_unknown(self, origin: str) -> None:
        if self.unknown and not self._mapping.is_of_app:
            shown = [self._with_hint(name) for name in self.unknown[:NAMES_SHOWN]] + self.unknown[NAMES_SHOWN:]
            kind = "channel" if self._long else "column"
            log.warning("%s: ignoring the unknown %s %s", origin, kind, first_few(shown, NAMES_SHOWN))

    def lacking(self, column: str) -> str:
        if not self._long:
            return self._header.lacking(column)
        names = list(dict.fromkeys(name for name, _ in self._by_name))[:30]
        return f"no row has '{column}' under '{self._header.names[self._long[0]]}'; {suggest(column, names)}"

    def _with_hint(self, name: str) -> str:
        meant = likely_meant(plain(name), self._channels.names)
        return f"{name!r} (did you mean '{meant}'?)" if meant else repr(name)

    def _counts(self, reader: Reader) -> bool:
        name = reader.source.channel.name
        return name not in self.left_out and reader.rank <= self._best.get(name, reader.rank)

    def _long_columns(self) -> tuple[int, ...]:
        """Those of the name and the value, and of the unit if there is one."""
        header, long = self._header, self._mapping.long
        if long is None:
            names = list(map(plain, header.names))
            is_wide = "channel" not in names and any(name.startswith(self._channels.names) for name in names)
            name = next((name for name in _LONG_NAMES if name in names), None)
            if is_wide or name is None or "value" not in names or self._maps("value"):
                return ()
            long = Long(name, "value", next((unit for unit in ("unit", "units") if unit in names), None))
        units = [header.find(long.unit) if self._mapping.base else header.index(long.unit)] if long.unit else []
        return header.index(long.name), header.index(long.value), *(unit for unit in units if unit is not None)

    def _maps(self, name: str) -> bool:
        return any(plain(source.column) == name for source in self._mapping.sources)

    def _readers(self, header: Header, taken: Collection[int], only_mapped: bool = False) -> list[Reader]:
        """`header` is the table's, or in the long form, one name."""
        mapping, readers = self._mapping, []
        for rank, given in enumerate(mapping.sources):
            source = self._as_built_in(given, header)
            index = header.find(source.column, first_of_like=source.is_lenient)
            if index is not None and (reader := self._reader(source, rank, index, header.headings[index])):
                readers.append(reader._replace(called=f"under {header.names[index]!r},"))
        if only_mapped or not mapping.reads_named_columns:
            return readers
        used = {*taken, *(reader.position for reader in readers)}
        found = {reader.source.channel.name for reader in readers}
        return readers + [
            reader
            for reader in self._named(each for each in enumerate(header.headings) if each[1] and each[0] not in used)
            if reader.source.channel.name not in found
        ]

    def _as_built_in(self, source: Source, header: Header) -> Source:
        """A user who gives no unit gets what the built-in mapping knows of the column, unless its heading says."""
        found = header.matches(source.column)
        for known in self._mapping.base.sources if self._mapping.base and not source.is_lenient else ():
            if known.channel == source.channel and set(header.matches(known.column)) & set(found):
                has_unit = name_and_unit(header.headings[found[0]])[1]
                if source == Source(source.channel, source.column):
                    return replace(source, is_lenient=True) if has_unit else replace(known, column=source.column)
                if not (has_unit or source.unit or source.full_scale) and source.scale == known.scale == 1:
                    return replace(source, unit=known.unit)
        return source

    def _named(self, headings: Iterable[tuple[int, str]]) -> Iterable[Reader]:
        """The columns that are named after channels."""
        is_lenient = self._mapping.is_of_app
        readers: dict[int, Reader] = {}
        for index, heading in headings:
            try:
                column = channel_column(heading, self._channels)
            except ValueError:
                if is_lenient:
                    continue
                raise
            if column is None:
                self.unknown.append(heading)
            elif column.channel.name in self.left_out:
                continue
            elif column.position not in readers:
                source = Source(column.channel, heading, self._mapping.missing, scale=column.steps_per_unit)
                size, rank = column.steps_per_unit * column.channel.step, len(self._mapping.sources)
                name, has_unit = column.channel.name, ends_in_unit(heading)
                readers[column.position] = Reader(source, rank, index, size, name, None, {}, has_unit)
            elif not is_lenient:
                name = column.channel.name
                raise ValueError(f"two columns are {name}; say which, as in --channel '{name}=#{index + 1}'")
        return readers.values()

    def _reader(self, source: Source, rank: int, index: int, heading: str) -> Reader | None:
        size = self._size(source, heading)
        if size is None:
            return None
        find = (lambda name: self._header.find(name, True)) if source.is_lenient else self._header.index
        where = {at: codes for name, codes in source.where.items() if (at := find(name)) is not None}
        quality = find(source.quality.column) if source.quality else None
        ratio = size * 10**source.channel.decimals
        missing = self._mapping.missing + source.missing
        scaled = replace(source, scale=source.scale * ratio, offset=source.offset * ratio, missing=missing)
        has_unit = bool(source.unit or source.scale != 1 or source.is_lenient or ends_in_unit(heading))
        return Reader(scaled, rank, index, size, "", quality, where, has_unit)

    def _size(self, source: Source, heading: str) -> float | None:
        """Without a unit of its own, a source takes the one that its heading has."""
        channel, stated = source.channel, name_and_unit(heading)[1].strip("-")
        if source.full_scale:
            return 100 / source.full_scale
        if channel.states or source.sine:
            return 1
        if stated and f"({stated.casefold()})" in source.column.casefold() and source.is_lenient:
            stated = stated if factor(stated, channel) else ""  # part of the name, as in Speed (OBD)
        is_stated = source.is_lenient and stated and factor(stated, channel)
        if not (unit := stated if is_stated else source.unit or stated):
            named = channel_column(heading, self._channels)  # as in speed_mph
            return named.steps_per_unit * channel.step if named and named.channel == channel else 1
        if (exact := factor(unit, channel)) is not None:
            return float(exact)
        mend = "give its 'full_scale'" if channel.unit == "%" else "give its 'unit' and 'scale'"
        known = f" ({', '.join(names)})" if (names := convertible(channel)) else ""
        problem = f"{unit!r} is not a known unit of {channel.name}{known}"
        if not source.is_lenient:
            raise ValueError(f"{problem}; in the mapping, {mend}")
        log.warning("leaving out the column %r, since %s", heading, problem)
        return None

    def _read_long(self, block: Block, numbers: Numbers) -> list[tuple[Reader, Floats]]:
        name, value, *unit = self._long
        names, group_of = distinct(block[name])
        units, unit_of = distinct(block[unit[0]]) if unit else ([""], np.zeros_like(group_of))
        group_of = group_of * len(units) + unit_of
        if len(names) * len(units) > MAX_NAMES**2:
            raise ValueError(f"over {MAX_NAMES} channel names; keep the rows that you need")
        read = []
        for group in np.flatnonzero(np.bincount(group_of)).tolist():
            key, rows = (names[group // len(units)], units[group % len(units)]), np.flatnonzero(group_of == group)
            if key not in self._by_name:
                if len(self._by_name) == MAX_NAMES:
                    raise ValueError(f"over {MAX_NAMES} channel names; keep the rows that you need")
                try:
                    found = self._readers(Header([key[0]], [key[1]]), ())
                except ValueError as error:
                    raise RowError(block.lines[rows[0]], str(error)) from None
                self._by_name[key] = [reader._replace(position=value) for reader in found]
            for reader in filter(self._counts, self._by_name[key]):
                steps = np.full(len(block), np.nan)
                steps[rows] = self._read(reader, block.take(rows), numbers)
                read.append((reader, steps))
        return read

    def _read(self, reader: Reader, block: Block, numbers: Numbers) -> Floats:
        if reader.where:
            rows, steps = np.flatnonzero(rows_where(block, reader.where)), np.full(len(block), np.nan)
            steps[rows] = self._read(reader._replace(where={}), block.take(rows), numbers)
            return steps
        bad = self._bad(reader, block, numbers)
        try:
            return _steps(reader.source, numbers, block[reader.position], bad)
        except CellError as error:
            raise RowError(block.lines[error.index], f"{reader.called} {error}") from None

    def _bad(self, reader: Reader, block: Block, numbers: Numbers) -> NDArray[np.bool_] | None:
        """The rows whose quality is stated and is not good."""
        quality = reader.source.quality
        if quality is None or reader.quality is None:
            return None
        cells = block[reader.quality]
        if quality.good:
            return ~rows_where(block, {reader.quality: (*quality.good, "")})
        words = numbered(self._mapping.missing)
        try:
            values = numbers.read(cells, dict.fromkeys(words, -np.inf) | _QUALITY_WORDS)
        except CellError as error:
            raise RowError(block.lines[error.index], f"under {quality.column!r}, {error}") from None
        return (values < quality.range[0]) | (values > quality.range[1])


def rows_where(block: Block, where: Mapping[int, Codes]) -> NDArray[np.bool_]:
    """Those in which each of these columns has one of its values."""
    kept = np.ones(len(block), bool)
    for index, codes in where.items():
        texts, which = distinct(block[index])
        wanted = [code_of(text) in codes or code_of(text.replace(",", ".")) in codes for text in texts]
        kept &= np.array(wanted, bool)[which]
    return kept


def _steps(source: Source, numbers: Numbers, cells: Cells, bad: NDArray[np.bool_] | None) -> Floats:
    words = numbered(source.missing)
    values = numbers.read(cells, words | state_words(source.channel), _HEMISPHERES.get(source.channel.name, ""))
    doubts = [] if bad is None else [bad]
    if source.missing:
        doubts.append(among(values, source.missing, words))
    if any(map(math.isfinite, source.limits)):
        doubts.append((values < source.limits[0]) | (values > source.limits[1]))
    if source.reciprocal:
        doubts.append(values == 0)
    if source.sine:
        doubts.append(np.abs(values) > 1)
        values = np.degrees(np.arcsin(values.clip(-1, 1)))
    with np.errstate(all="ignore"):
        steps: Floats = source.scale / values if source.reciprocal else source.scale * values
    if source.offset:
        steps += source.offset
    if doubts:
        steps[lost := reduce(np.logical_or, doubts)] = np.nan
    refuse_where(np.abs(steps) > MAX_STEPS, cells, "is too large; mend the cell, or list it under 'missing'")
    if source.channel.states:
        refuse_where(steps % 1 > 0, cells, "is not a state; use a name or a whole number")
    if doubts and not source.as_empty:
        steps[lost] = MISSING
    return np.rint(steps, out=steps)


def numbered(codes: Codes) -> dict[str, int]:
    """The words among them, each with a number to stand for it."""
    return {code: number for number, code in enumerate(codes, _FIRST_WORD) if isinstance(code, str)}


def among(values: Floats, codes: Codes, words: Mapping[str, int]) -> NDArray[np.bool_]:
    found = np.zeros(len(values), bool)
    for code in codes:
        found |= values == (words[code] if isinstance(code, str) else code)
    return found
