"""Tables of samples: a column for each channel, or the rows `t,channel,value` that `decode` writes."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import OCCASIONAL, TOLERATED, Channel, Channels
from driveload.core.errors import UserError
from driveload.core.records import MAX_STEPS, MISSING, SAMPLE, Floats, Int64s, Samples
from driveload.core.span import Span
from driveload.sources.stamps import check_unit, with_fine_stamps
from driveload.sources.stream import Stream
from driveload.sources.tables.cells import CellError, Cells, refuse_where
from driveload.sources.tables.headings import TIME_UNITS, Column, NamedColumns, time_heading
from driveload.sources.tables.spreadsheet import Sheet, plain
from driveload.sources.tables.timed_rows import TimedRows
from driveload.sources.timeline import MAX_DISORDER, spans_of

log = logging.getLogger(__name__)

MAX_NAMES = 1000
_UNSORTED = "time steps back; sort the rows by time"


class Readings:
    """Counts them, since many impossible ones mean a wrong unit."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._impossible: Counter[str] = Counter()

    def add(self, channel: Channel, steps: Floats) -> None:
        values = steps[steps > MISSING] * channel.step
        lowest, highest = channel.limits or (-np.inf, np.inf)
        self.counts[channel.name] += len(values)
        if channel.name in OCCASIONAL:
            values = values[values != 0]  # a usual way to say that there is none
        self._impossible[channel.name] += int(np.count_nonzero((values < lowest) | (values > highest)))

    def report(self) -> None:
        for name, count in self.counts.items():
            if (impossible := self._impossible[name]) > TOLERATED * count:
                share = 100 * impossible / count
                log.warning("%.0f %% of '%s' is impossible, and counts as missing; check its unit", share, name)


def find_table(stream: Stream, channels: Channels) -> "Table | None":
    def has_time(cells: list[str]) -> bool:
        return any(map(time_heading, cells))

    def has_samples(cells: list[str]) -> bool:
        """A title such as `Time,14:05` names the time too, but no channel."""
        starts = ("channel", *channels.names)
        return has_time(cells) and any(plain(cell).startswith(starts) for cell in cells)

    sheet = Sheet.find(stream.lines(recorded=True), stream.name, has_samples, has_time)
    return Table(TimedRows(sheet), channels) if sheet else None


class Table:
    def __init__(self, rows: TimedRows, channels: Channels) -> None:
        self._sheet, self._names = rows.sheet, rows.sheet.names
        self._rows, self._named = rows, NamedColumns(rows.sheet, channels)
        self.skipped = self._rows.skipped
        self.sizes: dict[str, float] = {}  # of the unit that each channel is given in, as a multiple of its own
        self._readings = Readings()
        self._previous: int | None = None
        self._used_columns: set[int] = set()
        self._empty_rows: list[Int64s] | None = []  # their stamps, until there is a sample

    def spans(self) -> Iterator[Span]:
        """Channels that gave nothing throughout still have the ticks of their rows, at which all is unknown."""
        origin = self._sheet.origin
        yield from spans_of(with_fine_stamps(self._batches(), origin), origin)
        self._readings.report()
        if self._empty_rows and any(self._named.known.values()):
            log.warning("%s: all its channels' cells are empty, so it gives only time", origin)
            placeholders = (_samples(t, np.zeros_like(t), np.zeros(len(t))) for t in self._empty_rows)
            yield from (Span.by_stamp(span.ticks) for span in spans_of(placeholders, origin))

    def _batches(self) -> Iterator[Samples]:
        time, (headings, blocks) = self._rows.time, self._rows.with_units()
        _, unit = time_heading(headings[time]) or (0, headings[time])
        if unit not in TIME_UNITS:
            raise self._sheet.error(self._sheet.header_line, f"{unit!r} is not a known unit of time; use s or ms")
        long = {"channel", "value"} <= set(self._names)
        columns = {} if long else self._named.columns(headings, time)
        numeric = [self._names.index("value")] if long else list(columns)
        for stamps, cells, lines in self._rows.read(blocks, unit, numeric):
            samples = self._long(stamps, cells, lines) if long else self._wide(stamps, cells, lines, columns)
            if self._previous is None:
                check_unit(self._sheet.origin, self._rows.unnamed_step, samples, "head it 't ({})' or 't (s)'")
            self._previous = int(stamps[-1])
            if len(samples):
                self._empty_rows = None
                yield samples
            elif self._empty_rows is not None:
                self._empty_rows.append(stamps)
        if long:
            self._named.report_unknown("channel")

    def _steps(self, column: Column, cells: Cells, lines: Sequence[int] | Int64s) -> Floats:
        channel = column.channel
        self.sizes[channel.name] = column.steps_per_unit * channel.step
        try:
            values = self._rows.numbers.read(cells, column.words)
            steps: Floats = np.rint(values.clip(-1e100, 1e100) * column.steps_per_unit)
            refuse_where(np.abs(steps) > MAX_STEPS, cells, "is too large; mend or empty the cell")
            if channel.states:
                refuse_where(np.abs(steps - values) > 0, cells, "is not a state; use a name or a whole number")
        except CellError as error:
            raise self._sheet.error(lines[error.index], f"{channel.name} {error}") from None
        self._readings.add(channel, steps)
        return steps

    def _wide(
        self, stamps: Int64s, cells: Sequence[Cells], lines: Sequence[int], columns: dict[int, Column]
    ) -> Samples:
        steps = np.column_stack([self._steps(column, cells[index], lines) for index, column in columns.items()])
        self._refuse_stacked(stamps, ~np.isnan(steps), lines)
        positions = [column.position for column in columns.values()]
        return _samples(stamps.repeat(len(columns)), np.tile(positions, len(stamps)), steps.ravel())

    def _steps_back(self, stamps: Int64s) -> Int64s:
        """The rows at which time does so."""
        previous = stamps[0] if self._previous is None else self._previous
        return np.flatnonzero(np.diff(stamps, prepend=previous) < -MAX_DISORDER)

    def _refuse_stacked(self, stamps: Int64s, filled: NDArray[np.bool_], lines: Sequence[int]) -> None:
        """Where time steps back and only new columns follow, the channels of one drive are one below the other."""
        starts = self._steps_back(stamps)
        for number, part in enumerate(np.split(filled, starts)):
            used = set(np.flatnonzero(part.any(axis=0)).tolist())
            if number and used and self._used_columns and used.isdisjoint(self._used_columns):
                raise self._sheet.error(lines[starts[number - 1]], _UNSORTED)
            self._used_columns |= used

    def _long(self, stamps: Int64s, cells: Sequence[Cells], lines: Sequence[int]) -> Samples:
        if len(back := self._steps_back(stamps)):  # rows grouped by channel would otherwise be laid end to end
            raise self._sheet.error(lines[back[0]], _UNSORTED)
        headings = cast(Sequence[str], cells[self._names.index("channel")])
        if "unit" in self._names:
            headings = list(map("{} ({})".format, headings, cells[self._names.index("unit")]))
        groups = {heading: group for group, heading in enumerate(dict.fromkeys(headings))}
        group_of = np.fromiter(map(groups.__getitem__, headings), np.int64)
        given = cells[self._names.index("value")]
        values = given if isinstance(given, np.ndarray) else np.array(given, object)
        line_of = np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines)
        positions, steps = np.zeros(len(stamps), np.int64), np.full(len(stamps), np.nan)
        for heading, group in groups.items():
            rows = np.flatnonzero(group_of == group)
            if column := self._named.column(heading, lines[rows[0]]):
                positions[rows] = column.position
                steps[rows] = self._steps(
                    column, values[rows] if values is given else values[rows].tolist(), line_of[rows]
                )
            if len(self._named.known) > MAX_NAMES:
                raise UserError(f"{self._sheet.origin}: over {MAX_NAMES} channel names; keep the rows that you need")
        return _samples(stamps, positions, steps)


def _samples(stamps: Int64s, positions: Int64s, steps: Floats) -> Samples:
    present = ~np.isnan(steps)
    samples = np.empty(np.count_nonzero(present), SAMPLE)
    samples["t"], samples["channel"], samples["value"] = stamps[present], positions[present], steps[present]
    return samples
