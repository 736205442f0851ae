"""Tables as CSV or Parquet, written a part at a time: the states of a replay, and the desktop's tables."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeAlias

import numpy as np

from driveload.core.columns import COLUMNS, Runs, runs_of
from driveload.core.errors import missing_extra
from driveload.core.state import State
from driveload.core.text import for_spreadsheet
from driveload.sinks import Feed, FileOutput
from driveload.storage.outputs import Kind, begins

try:
    import pyarrow as pa
    from pyarrow import csv, parquet
except ModuleNotFoundError:
    raise missing_extra("tables", "writing CSV or Parquet") from None

# Some rows, by column: a list, runs, an array in which NaN is missing, or one text for all. An absent column is empty.
Part: TypeAlias = Mapping[str, Any]
Columns: TypeAlias = Mapping[str, type]

_TYPES = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string()}
_ROWS_IN_GROUP = 100_000
_MOST_PARTS = 1000  # that wait in memory; those of a paced replay are small, and many
# Of a folder of recordings. `driver` is among the states' own columns, and only moves to the front.
_STUDY_COLUMNS = dict.fromkeys(("trip", "driver", "condition", "phase"), str) | dict(COLUMNS)
_PANDAS_TYPES = {int: ("int64", "Int64"), bool: ("bool", "boolean")}


class TableWriter:
    """`form` is "csv" or "parquet"."""

    def __init__(self, out: BinaryIO, form: str, columns: Columns, metadata: Mapping[bytes, bytes] | None = None):
        self._form, self._columns = form, columns
        self._schema = pa.schema({name: _TYPES[kind] for name, kind in columns.items()}, metadata)
        self._writer = (csv.CSVWriter if form == "csv" else parquet.ParquetWriter)(out, self._schema)
        self._waiting: list[Any] = []
        self.rows = self._written = 0

    def add(self, part: Part, count: int) -> None:
        arrays = [self._array(part.get(name), kind, count) for name, kind in self._columns.items()]
        self._waiting.append(pa.record_batch(arrays, schema=self._schema))
        self.rows += count
        if self._form == "csv" or self.rows - self._written >= _ROWS_IN_GROUP or len(self._waiting) >= _MOST_PARTS:
            self._write_waiting()

    def close(self) -> None:
        with self._writer:
            self._write_waiting()

    def _write_waiting(self) -> None:
        self._writer.write_table(pa.Table.from_batches(self._waiting, self._schema))
        self._waiting, self._written = [], self.rows

    def _array(self, values: Any, kind: type, count: int) -> Any:
        if values is None:
            return pa.nulls(count, _TYPES[kind])
        if isinstance(values, str):
            values = Runs([values], [count])
        if kind is str:
            return self._texts(*values) if isinstance(values, Runs) else self._texts(values, 1)
        numbers = np.asarray(values.values if isinstance(values, Runs) else values)
        numbers = numbers.astype(float) if numbers.dtype == object else numbers  # None becomes NaN
        return _numbers(numbers.repeat(values.lengths) if isinstance(values, Runs) else numbers, kind)

    def _texts(self, texts: Any, lengths: Any) -> Any:
        distinct = [text for text in set(texts) if text is not None]
        cells = [(for_spreadsheet(text) if self._form == "csv" else text).encode(errors="replace") for text in distinct]
        offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
        choices = pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(cells)))
        positions = {text: position for position, text in enumerate(distinct)}
        chosen = np.array(list(map(positions.get, texts)), float).repeat(lengths)
        return choices.take(_numbers(chosen, int))


def _numbers(values: Any, kind: type) -> Any:
    """From buffers, since `pa.array` imports pandas, which takes longer than writing an hour of states."""
    present = ~np.isnan(values)
    data: Any = np.where(present, values, 0).astype(np.int64 if kind is int else kind)
    buffers = np.packbits(present, bitorder="little"), np.packbits(data, bitorder="little") if kind is bool else data
    return pa.Array.from_buffers(_TYPES[kind], len(values), list(map(pa.py_buffer, buffers)))


def write_table(out: BinaryIO, form: str, columns: Columns, parts: Iterable[Part]) -> int:
    """Every part has the first column that is not text. Returns the number of rows."""
    timed = next(name for name, kind in columns.items() if kind is not str)
    with closing(TableWriter(out, form, columns)) as writer:
        for part in parts:
            writer.add(part, len(part[timed]))
    return writer.rows


class _StatesTable(FileOutput):
    form: ClassVar[str]

    def begin(self, feed: Feed) -> None:
        if not hasattr(self, "_table"):
            columns = _STUDY_COLUMNS if feed.trip else COLUMNS
            self._table = TableWriter(self.file, self.form, columns, _metadata(columns))
        super().begin(feed)

    def write(self, ticks: list[int], states: list[State]) -> None:
        self._table.add({**runs_of(states), **(self.feed.trip or {})}, len(states))

    def finish(self) -> None:
        self._table.close()


def _metadata(columns: Columns) -> dict[bytes, bytes]:
    """It marks the file as ours, and has pandas read it with the types that `estimate` gives."""
    typed = [
        {"name": name, "pandas_type": _PANDAS_TYPES[kind][0], "numpy_type": _PANDAS_TYPES[kind][1], "metadata": None}
        for name, kind in columns.items()
        if kind in _PANDAS_TYPES
    ]
    return {b"driveload": b"states", b"pandas": json.dumps({"index_columns": [], "columns": typed}).encode()}


def _heading(columns: Columns) -> bytes:
    return re.escape(",".join(f'"{name}"' for name in columns).encode()) + b"\n"


def _is_parquet_of_states(path: Path) -> bool:
    """A table that the user has added a column to is the user's own."""
    try:
        schema = parquet.read_schema(path)
    except (pa.ArrowException, OSError):
        return False
    return any(schema.names == list(own) and schema.metadata == _metadata(own) for own in (COLUMNS, _STUDY_COLUMNS))


class CsvFile(_StatesTable):
    form = "csv"
    kind = Kind("a table of states", begins(_heading(COLUMNS) + b"|" + _heading(_STUDY_COLUMNS)))


class ParquetFile(_StatesTable):
    form = "parquet"
    kind = Kind("a table of states", _is_parquet_of_states)
