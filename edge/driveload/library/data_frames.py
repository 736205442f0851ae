"""To and from pandas. Only this module of the runtime imports it, and this is imported only when a frame is wanted."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from driveload.core.columns import COLUMNS, Runs
from driveload.core.errors import UserError
from driveload.sources.tables.cells import Cells
from driveload.sources.tables.headings import time_heading
from driveload.sources.tables.spreadsheet import CELLS_PER_BLOCK, Block, Sheet
from driveload.sources.tables.timed_rows import TimedBlock, TimedRows
from driveload.sources.timeline import MAX_DISORDER

try:
    import pandas as pd
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("data frames need pandas; run: pip install pandas", name=error.name) from error

log = logging.getLogger(__name__)

DataFrame: TypeAlias = pd.DataFrame  # for the annotations of modules that may not import pandas

ORIGIN = "the data frame"
_DTYPES: dict[type, Any] = {float: float, int: "Int64", bool: "boolean", str: str}
_CLOCKS = "mM"  # the kinds of timedelta and datetime


def frame_of(kinds: Mapping[str, type], cells: Mapping[str, Any]) -> pd.DataFrame:
    """It has every column of `kinds`, with its dtype, even where `cells` lacks it or has no rows."""
    empty = [None] * max(map(len, cells.values()), default=0)
    return pd.DataFrame({name: pd.Series(cells.get(name, empty), dtype=_DTYPES[kind]) for name, kind in kinds.items()})


def frame_of_states(runs: Mapping[str, Runs], signals: Mapping[str, Any]) -> pd.DataFrame:
    columns = {
        name: pd.Series(values, dtype=_DTYPES[COLUMNS[name]]).array.repeat(lengths)
        for name, (values, lengths) in runs.items()
    }
    columns |= {f"signal_{name}" if name in COLUMNS else name: values for name, values in signals.items()}
    return pd.DataFrame(columns, copy=False)


class _FrameSheet(Sheet):
    def error(self, line: int, problem: str) -> UserError:
        """A frame's lines are its rows, counted from 0 as `iloc` does."""
        return UserError(f"{self.origin}{'' if line == self.header_line else f', row {line}'}: {problem}")


class FrameRows(TimedRows):
    """A frame's rows, for the reader of tables. Numbers stay numbers, and any other cell is read as text."""

    def __init__(self, frame: object) -> None:
        if isinstance(frame, pd.Series):
            frame = frame.to_frame()
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"the source must be a path or a pandas DataFrame, not {type(frame).__name__}")
        header, columns, time = _with_time(frame)
        super().__init__(_FrameSheet(ORIGIN, header, -1, ",", iter(())), time)
        self._columns = columns
        self._timed_rows = np.flatnonzero(columns[time].notna())
        if untimed := len(frame) - len(self._timed_rows):
            log.warning("%s: skipped the rows that have no time (%d)", ORIGIN, untimed)

    def read(self, blocks: Iterable[Block], unit: str, numeric: Sequence[int]) -> Iterator[TimedBlock]:
        """In blocks as long as a file's, so that what is judged from the first block is judged alike."""
        self._began = False
        times = self._columns[self.time].iloc[self._timed_rows]
        stamps = _nanoseconds(times) if times.dtype.kind in _CLOCKS else None
        labels = [index for index, name in enumerate(self.sheet.names) if name in ("channel", "unit")]
        columns = {index: _numbers(self._columns[index]) for index in numeric}
        columns |= {index: _texts(self._columns[index]) for index in labels}
        columns[self.time] = _numbers(self._columns[self.time]) if stamps is None else np.empty(len(self._columns[0]))
        length = max(CELLS_PER_BLOCK // len(self._columns), 1)
        previous = None
        for first in range(0, len(times), length):
            rows = self._timed_rows[first : first + length]
            cells = [_cells(columns[index][rows]) if index in columns else () for index in range(len(self._columns))]
            self.numbers.learn(column for index in [self.time, *numeric] if isinstance(column := cells[index], list))
            lines = rows.tolist()
            taken = self._stamps(cells[self.time], lines, unit) if stamps is None else stamps[first : first + length]
            # Unlike a logger's file, a frame that steps back is likelier unsorted than stamped by a clock that was set.
            if (back := np.diff(taken, prepend=taken[0] if previous is None else previous) < -MAX_DISORDER).any():
                mend = "sort the rows by time, or if they are of several drives, give one at a time"
                raise self.sheet.error(lines[int(back.argmax())], f"time steps back; {mend}")
            self._began, previous = True, taken[-1]
            yield TimedBlock(taken, cells, lines)


def _with_time(frame: pd.DataFrame) -> tuple[list[str], list[pd.Series], int]:
    """The headings and the columns, with the index among them if it says something, and the time's position."""
    header = [_heading(label) for label in frame.columns]
    columns = [frame.iloc[:, position] for position in range(len(header))]
    levels = [pd.Series(frame.index.get_level_values(level)) for level in range(frame.index.nlevels)]
    for level in levels:
        name = _heading(level.name)
        if name not in header and (time_heading(name) or name == "channel"):
            header.append(name)
            columns.append(level)
    if named := [(found, position) for position, heading in enumerate(header) if (found := time_heading(heading))]:
        return header, columns, min(named)[1]
    # Whole numbers in an index are likelier those of the rows, as after filtering, than seconds.
    if len(clocks := [level for level in levels if level.dtype.kind in f"f{_CLOCKS}"]) == 1:
        return [*header, "t"], [*columns, clocks[0]], len(columns)
    if len(positions := [position for position, each in enumerate(columns) if each.dtype.kind in _CLOCKS]) == 1:
        header[positions[0]] = "t"
        return header, columns, positions[0]
    raise UserError(
        f"{ORIGIN} has no time; give it a column 't' or 't (ms)', or an index of datetimes, timedeltas or seconds. "
        "An index of whole numbers needs such a name too, as by frame.rename_axis('t')"
    )


def _heading(label: object) -> str:
    """A label of two levels is a name and its unit."""
    if isinstance(label, tuple) and len(label) == 2:
        name, unit = str(label[0]), str(label[1]).strip("()[] ")
        return name if not unit or unit.startswith("Unnamed:") else f"{name} ({unit})"
    return str(label).strip()


def _nanoseconds(times: pd.Series) -> Any:
    elapsed = times - times.iloc[0] if len(times) else times
    return np.array(elapsed, "timedelta64[ns]").view(np.int64)


def _numbers(column: pd.Series) -> Any:
    if column.dtype.kind not in "fiu":
        return _texts(column)
    if column.dtype.kind == "f" and str(column.dtype).lower().startswith("float32"):
        # As it prints: widened, 0.1 s would be a little more, and so fall to the next tick.
        return column.to_numpy(np.float32, na_value=np.nan).astype(str).astype(float)
    return column.to_numpy(float, na_value=np.nan)


def _texts(column: pd.Series) -> Any:
    return (
        column.astype(str).to_numpy(object) if column.notna().all() else np.where(column.isna(), "", column.astype(str))
    )


def _cells(values: Any) -> Cells:
    cells: Cells = values if values.dtype.kind == "f" else values.tolist()
    return cells
