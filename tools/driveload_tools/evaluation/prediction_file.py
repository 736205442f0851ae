"""Predictions as CSV: any role's rows, and those that are made each second."""

import io
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from driveload.core.records import SECOND
from driveload.sinks.tables import Columns, Part, write_table
from driveload.storage.outputs import Kind, begins, check_output, write_output
from driveload.storage.trip import Trip
from driveload_tools.evaluation.cases import Prediction
from driveload_tools.study.labels import UNLABELLED

log = logging.getLogger(__name__)

COLUMNS = {"driver": str, "drive": str, "time": float, "score": float, "level": str, "label": int}
PREDICTIONS = Kind("a table of predictions", begins(rb'("classifier","window",)?"driver","(drive|trip)",'))


def write_rows(path: Path, columns: Columns, parts: Iterable[Part]) -> None:
    content = io.BytesIO()
    write_table(content, "csv", columns, parts)
    write_output(path, PREDICTIONS, content.getvalue())
    log.info("wrote %s", path)


def write_predictions(path: Path, by_name: Mapping[str, Iterable[Prediction]], main: str) -> None:
    """The `main` ones go to `path`, and each of the others beside it, with its name added."""
    files = {name: path if name == main else path.with_stem(f"{path.stem}-{name}") for name in by_name}
    for file in files.values():
        check_output(file, PREDICTIONS)
    for name, predictions in by_name.items():
        write_rows(files[name], COLUMNS, map(_rows, sorted(predictions, key=lambda prediction: prediction.trip)))


def _rows(prediction: Prediction) -> Part:
    """An imported trip keeps the drive's name and the clock of the file that it came from."""
    with Trip(prediction.trip) as trip:
        notes = trip.header.notes
    first_time, high = notes.get("first_time"), prediction.high
    return {
        "driver": prediction.driver,
        "drive": str(notes.get("drive", prediction.trip.stem)),
        "time": prediction.ticks / SECOND + (first_time if isinstance(first_time, int | float) else 0),
        "score": prediction.p_high,
        "level": prediction.level.tolist(),
        "label": np.where(high == UNLABELLED, np.nan, high),
    }
