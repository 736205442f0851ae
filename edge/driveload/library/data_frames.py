"""To and from pandas. Only this module of the runtime imports it, and this is imported only when a frame is wanted."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from driveload.core.columns import COLUMNS, Runs
from driveload.core.errors import UserError
from driveload.sources.tables.handed import ColumnSheet
from driveload.sources.tables.headings import time_heading

try:
    import pandas as pd
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("data frames need pandas; run: pip install pandas", name=error.name) from error

DataFrame: TypeAlias = pd.DataFrame  # for the annotations of modules that may not import pandas

ORIGIN = "the data frame"
_DTYPES: dict[type, Any] = {float: float, int: "Int64", bool: "boolean", str: str}
_CLOCKS = "mM"  # the kinds of timedelta and datetime


def frame_of(kinds: Mapping[str, type], cells: Mapping[str, Any]) -> pd.DataFrame:
    """It has every column of `kinds`, with its dtype, even where `cells` lacks it or has no rows."""
    empty = [None] * max(map(len, cells.values()), default=0)
    return pd.DataFrame({name: pd.Series(cells.get(name, empty), dtype=_DTYPES[kind]) for name, kind in kinds.items()})


def frame_of_states(runs: Mapping[str, Runs], whole: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Each column of the states is among the `runs` or the `whole` arrays. Further arrays come after them."""
    columns = dict.fromkeys(COLUMNS) | {
        name: pd.Series(values, dtype=_DTYPES[COLUMNS[name]]).array.repeat(lengths)
        for name, (values, lengths) in runs.items()
    }
    return pd.DataFrame(columns | dict(whole or {}), copy=False)


def sheet_of(frame: object, names_time: bool = False) -> ColumnSheet:
    """For the reader of tables. Numbers stay numbers, and any other cell is read as text."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"the source must be a path or a pandas DataFrame, not {type(frame).__name__}")
    header, columns = _with_time(frame, names_time)

    @cache
    def column(index: int) -> Any:
        return _elapsed(columns[index]) if columns[index].dtype.kind in _CLOCKS else _numbers(columns[index])

    return ColumnSheet(ORIGIN, header, -1, ",", iter(()), length=len(frame), column=column)


def _with_time(frame: pd.DataFrame, names_time: bool) -> tuple[list[str], list[pd.Series]]:
    """The headings and the columns, with the index among them if it says something."""
    header = [_heading(label) for label in frame.columns]
    columns = [frame.iloc[:, position] for position in range(len(header))]
    levels = [pd.Series(frame.index.get_level_values(level)) for level in range(frame.index.nlevels)]
    for level in levels:
        name = _heading(level.name)
        if name not in header and (time_heading(name) or name == "channel" or (names_time and level.name)):
            header.append(name)
            columns.append(level)
    if names_time or any(map(time_heading, header)):
        return header, columns
    # Whole numbers in an index are likelier those of the rows, as after filtering, than seconds.
    if len(clocks := [level for level in levels if level.dtype.kind in f"f{_CLOCKS}"]) == 1:
        return [*header, "t"], [*columns, clocks[0]]
    if len(positions := [position for position, each in enumerate(columns) if each.dtype.kind in _CLOCKS]) == 1:
        header[positions[0]] = "t"
        return header, columns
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


def _elapsed(times: pd.Series) -> Any:
    known = times.dropna()
    return np.array(times - known.iloc[0] if len(known) else [None] * len(times), "timedelta64[ns]")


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
