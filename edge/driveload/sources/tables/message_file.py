"""A table of messages to try on a recording: t and text, and optionally priority, duration, deadline and pausable."""

import logging
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from driveload.core.errors import UserError, suggest
from driveload.core.messages import Message
from driveload.core.records import SECOND
from driveload.sources.stream import open_stream
from driveload.sources.tables.cells import Numbers
from driveload.sources.tables.spreadsheet import Sheet, plain

log = logging.getLogger(__name__)

MAX_MESSAGES = 100_000
COLUMNS = ("t", "text", "priority", "duration", "deadline", "pausable")
_SECONDS = ("t", "duration", "deadline")
_OTHER_NAMES = {"time": "t", "message": "text", "pauseable": "pausable"}
_YES, _NO = ("yes", "y", "true", "1", "1.0", "x"), ("no", "n", "false", "0", "0.0", "")
_LATEST_S = 1e9


class Planned(NamedTuple):
    t: int
    text: str
    message: Message


def read_messages(path: Path) -> list[Planned]:
    """In the file's order, numbered from 0."""
    with open_stream(path) as stream:
        sheet = Sheet.find(stream.lines(), stream.name, lambda cells: {"t", "text"} <= set(map(_column, cells)))
        if sheet is None:
            raise UserError(
                f"{path}: messages need a CSV header with t and text, and may have {', '.join(COLUMNS[2:])}"
            )
        rows = list(islice(_rows(sheet), MAX_MESSAGES + 1))
    if len(rows) > MAX_MESSAGES:
        raise UserError(f"{path}: more than {MAX_MESSAGES} messages")
    numbers = Numbers(sheet.separator)
    numbers.learn([row.get(name, "") for _, row in rows] for name in _SECONDS)
    planned: list[Planned] = []
    for line, row in rows:
        try:
            planned.append(_planned(len(planned), row, numbers))
        except ValueError as error:
            raise sheet.error(line, str(error)) from None
    return planned


def _column(heading: str) -> str:
    name = plain(heading.casefold().replace("(s)", "").replace("[s]", "")).removesuffix("_s")
    return _OTHER_NAMES.get(name, name)


def _rows(sheet: Sheet) -> Iterator[tuple[int, dict[str, str]]]:
    names = [_column(heading) for heading in sheet.header]
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise sheet.error(sheet.header_line, f"two columns are '{name}'; remove one")
        if name and name not in COLUMNS:
            log.warning("%s: column '%s' is not used; %s", sheet.origin, name, suggest(name, COLUMNS))
    for block in sheet.blocks():
        for line, row in zip(block.lines, block.rows, strict=True):
            yield line, dict(zip(names, row, strict=True))


def _planned(number: int, row: dict[str, str], numbers: Numbers) -> Planned:
    seconds = numbers.read([row.get(name, "") for name in _SECONDS]).tolist()
    given: dict[str, Any] = {
        name: value for name, value in zip(_SECONDS, seconds, strict=True) if not math.isnan(value)
    }
    t = given.pop("t", -1)
    if not 0 <= t <= _LATEST_S:
        raise ValueError("'t' must be the seconds from the start of the recording")
    if priority := row.get("priority", "").strip().lower():
        given["priority"] = priority
    if (pausable := row.get("pausable", "").strip().lower()) not in (*_YES, *_NO):
        raise ValueError(f"'pausable' must be yes or no, not {pausable!r:.40}")
    return Planned(round(t * SECOND), row["text"].strip(), Message(number, pausable=pausable in _YES, **given))
