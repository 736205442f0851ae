"""Writing a table a part at a time, as CSV or Parquet."""

from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
from pyarrow import csv, parquet

from driveload.core.text import for_spreadsheet

# Some rows, by column: a list, an array in which NaN is missing, or one text for all. An absent column is empty.
Part: TypeAlias = Mapping[str, Any]
Columns: TypeAlias = Mapping[str, type]

_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string()}
_ROWS_IN_GROUP = 100_000


def write_table(out: BinaryIO, form: str, columns: Columns, parts: Iterable[Part]) -> int:
    """`form` is "csv" or "parquet". Every part has the first column that is not text. Returns the number of rows."""
    schema = pa.schema({name: _TYPES[kind] for name, kind in columns.items()})
    timed = next(name for name, kind in columns.items() if kind is not str)
    waiting, rows, written = [], 0, 0
    with (csv.CSVWriter if form == "csv" else parquet.ParquetWriter)(out, schema) as writer:
        for part in parts:
            count = len(part[timed])
            arrays = [_array(part.get(name), kind, count, form) for name, kind in columns.items()]
            waiting.append(pa.record_batch(arrays, schema=schema))
            rows += count
            if rows - written >= _ROWS_IN_GROUP:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, written = [], rows
        writer.write_table(pa.Table.from_batches(waiting, schema))
    return rows


def _array(values: Any, kind: type, count: int, form: str) -> Any:
    if values is None:
        return pa.nulls(count, _TYPES[kind])
    if isinstance(values, str):
        return pa.repeat(_text(values, form), count)
    if kind is str:
        cells = {text: None if text is None else _text(text, form) for text in set(values)}
        values = [cells[text] for text in values]
    return pa.array(values, _TYPES[kind], from_pandas=True)


def _text(text: str, form: str) -> str:
    text = text.encode(errors="replace").decode()
    return for_spreadsheet(text) if form == "csv" else text
