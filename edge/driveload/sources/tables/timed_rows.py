"""The rows of a sheet that have a time, and those times."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from driveload.core.records import SECOND, Floats, Int64s
from driveload.sources.logs.can_log import MAX_STAMP
from driveload.sources.stamps import usual_step
from driveload.sources.stream import Skipped
from driveload.sources.tables.cells import (
    CellError,
    Cells,
    ClockTimes,
    Numbers,
    is_blank,
    is_numeric,
    nanoseconds,
    refuse_where,
)
from driveload.sources.tables.headings import TIME_UNITS, time_heading
from driveload.sources.tables.spreadsheet import Block, Sheet
from driveload.vehicles.units import is_unit

MAX_HEADER_ROWS = 4  # under the headings
UNIX_TIMES = 1e9, 4e9  # in seconds, from 2001 to 2096


class TimedBlock(NamedTuple):
    stamps: Int64s
    cells: Sequence[Any]  # by column: `Cells`, which from a file are always text
    lines: Sequence[int]


class TimedRows:
    def __init__(self, sheet: Sheet, time: int | None = None) -> None:
        """Without the `time` column's position, it is the one whose heading most surely says so."""
        if time is None:
            time = min((found, index) for index, cell in enumerate(sheet.header) if (found := time_heading(cell)))[1]
        self.time = time
        self.numbers = Numbers(sheet.separator)
        self.skipped = Skipped(sheet.origin)
        self.unnamed_step = 0.0  # between the first rows, if nothing says that the time is in seconds
        self.sheet = sheet
        self._clock: ClockTimes | None = None
        self._began = False

    def with_units(self) -> tuple[list[str], Iterator[Block]]:
        """The headings and the rows. A row of words under the header gives the columns' units."""
        blocks = self.sheet.blocks()
        header, first = self.sheet.header, next(blocks, None)
        if first is None:
            return header, blocks
        for index, cells in enumerate(first.rows[:MAX_HEADER_ROWS]):
            row = [cell.strip("()[] ") for cell in cells]
            if any(map(is_numeric, row)) or row[self.time][:1].isdigit():
                break
            if _gives_units(row, self.time, is_first=not index):
                # A clock's pattern or a mere name is no unit.
                if ":" in row[self.time] or row[self.time].casefold() in ("-", "time", "date"):
                    row[self.time] = ""
                header = [f"{name} ({unit})" if unit else name for name, unit in zip(header, row, strict=True)]
                kept = [other != index for other in range(len(first.rows))]
                first = Block(list(compress(first.rows, kept)), list(compress(first.lines, kept)))
                break
        return header, chain([first] if first.rows else [], blocks)

    def read(self, blocks: Iterable[Block], unit: str, numeric: Sequence[int]) -> Iterator[TimedBlock]:
        """`numbers` learns the file's decimal mark from the time, and from the `numeric` columns."""
        for block, cells in map(self._timed, blocks):
            if block.rows:
                self.numbers.learn(cells[index] for index in [self.time, *numeric])
                stamps, self._began = self._stamps(cells[self.time], block.lines, unit), True
                yield TimedBlock(stamps, cells, block.lines)

    def _timed(self, block: Block) -> tuple[Block, list[tuple[str, ...]]]:
        """The block and its columns, without rows that have no time: remarks, totals and repeated headers."""
        cells = list(zip(*block.rows, strict=True))
        times = cells[self.time]
        # In the order of text, whatever lies between two cells that begin with a digit does so too.
        if min(times)[:1].isdigit() and max(times)[:1].isdigit():
            return block, cells
        timed = [not cell.startswith("#") and any(map(str.isdigit, cell)) for cell in times]
        for row, line, keep in zip(block.rows, block.lines, timed, strict=True):
            if not keep and not all(map(is_blank, row)):
                self.skipped.add(line)
        block = Block(list(compress(block.rows, timed)), list(compress(block.lines, timed)))
        return block, list(zip(*block.rows, strict=True))

    def _stamps(self, cells: Cells, lines: Sequence[int], unit: str) -> Int64s:
        if not self._began and ":" in str(cells[0]):
            self._clock = ClockTimes()
        try:
            seconds = self._clock.read(cells) if self._clock else self.numbers.read(cells) * TIME_UNITS[unit]
            if not self._began and not unit and _like_day_numbers(seconds):
                raise CellError(cells, 0, "may be a spreadsheet's date; head the column 't (days)' or 't (s)'")
            refuse_where(~(np.abs(seconds) < MAX_STAMP / SECOND), cells, "is too large; name its unit, as in 't (ms)'")
        except CellError as error:
            raise self.sheet.error(lines[error.index], f"the time {error}") from None
        stamps = nanoseconds(seconds)
        if not (self._began or unit or self._clock):
            step = usual_step(stamps) / SECOND
            self.unnamed_step = 0 if UNIX_TIMES[0] < seconds[0] < UNIX_TIMES[1] and step < 100 else step
        return stamps


def _gives_units(row: Sequence[str], time: int, is_first: bool) -> bool:
    others = (cell for index, cell in enumerate(row) if index != time)
    return (row[time].casefold() in TIME_UNITS and (is_first or bool(row[time]))) or any(map(is_unit, others))


def _like_day_numbers(times: Floats) -> bool:
    """Days since 1900 for a date in this century, too close together to be seconds."""
    rises = np.count_nonzero(np.diff(times))
    return bool(36_526 <= times[0] <= 73_050 and 0 < times[-1] - times[0] < rises / 2000)
