"""The table of log formats. A recording's format is told from its first bytes, since suffixes mislead.

A format is one file in logs/, with a `CanLog`, and a line here. The file is imported only when such a log is read.
A form of text log that a pattern can describe is only a row in logs/pattern_forms.py.
"""

import re
from importlib import import_module
from typing import NamedTuple

from driveload.core.settings import Section
from driveload.sources.logs.can_log import CanLog
from driveload.sources.packing import ZIP_MAGIC, unpacked_name
from driveload.sources.refusals import BY_LINE, OWN_PATTERN
from driveload.sources.stream import Stream

TRIP_MAGIC = b"SQLite format 3\0"
_OTHER_SUFFIXES = (".trip", ".csv", ".tsv", ".txt", ".crtd", ".dat", ".vbo", ".gpx", ".nmea", ".xdf")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".xlsb", ".ods")
_SHOWN = 60  # letters of a file that is not known


class LogFormat(NamedTuple):
    name: str  # for messages
    suffix: str  # by which a folder is searched
    reader: str  # as module:class, in logs/
    signature: bytes  # a pattern that a line near the top matches, in any letter case


LOG_FORMATS = [
    LogFormat("BLF", ".blf", "blf:Blf", rb"\ALOGG"),
    LogFormat("MF4", ".mf4", "mf4:Mf4", rb"\A(MDF     |UnFinMF )"),
    LogFormat("candump", ".log", "text_logs:Candump", rb"^[ \t]*\( *\d[-\d :.]*\)[ \t]+\S+[ \t]+\w"),
    LogFormat(
        "ASC", ".asc", "text_logs:Asc", rb"^base +(hex|dec)\b|^begin triggerblock|^ *\d+\.\d+ +\d+ +\w+ +[RT]x +[dr]\b"
    ),
    LogFormat("TRC", ".trc", "text_logs:Trc", rb"^;\$FILEVERSION|^ *\d+\) +\d+ +[0-9a-f]{4,8} +\d"),
    LogFormat("python-can CSV", ".csv", "text_logs:PythonCanCsv", rb"^(?=.*\barbitration.id\b).*\bdlc\b"),
    LogFormat("SavvyCAN CSV", ".csv", "text_logs:SavvyCan", rb"^(?=.*\bextended\b)(?=.*\blen\b).*\bd1\b"),
]


def can_log_in(stream: Stream, mapping: Section | None = None) -> CanLog | None:
    """`mapping` may have the pattern of its lines."""
    if stream.head.startswith(ZIP_MAGIC):  # whose files may be stored as they are
        return None
    has_pattern = mapping is not None and "log" in mapping.values
    native = None if has_pattern else _native_log(stream)
    if native and native.fits():
        return native
    from driveload.sources.logs.pattern_log import log_by_built_in_pattern, log_by_own_pattern

    if mapping and has_pattern:
        return log_by_own_pattern(stream, mapping)
    # Other loggers borrow a format's header or its brackets. A pattern may read what they put under it.
    return log_by_built_in_pattern(stream, may_guess=mapping is None) or native


def _native_log(stream: Stream) -> CanLog | None:
    for log_format in LOG_FORMATS:
        if _begins_with(stream, log_format.signature):
            module, _, name = log_format.reader.partition(":")
            can_log: CanLog = getattr(import_module(f"driveload.sources.logs.{module}"), name)(stream)
            return can_log
    return None


def recording_suffixes() -> tuple[str, ...]:
    """Of trips, tables and logs."""
    return tuple(
        dict.fromkeys([*_OTHER_SUFFIXES, *WORKBOOK_SUFFIXES, *(log_format.suffix for log_format in LOG_FORMATS)])
    )


def is_named_as_recording(name: str) -> bool:
    """A zip is often named without the suffix of the file within. Excel keeps a ~$ file beside one that is open."""
    is_named = name.lower().endswith(".zip") or unpacked_name(name).lower().endswith(recording_suffixes())
    return is_named and not name.startswith("~$")


def why_unreadable(stream: Stream, otherwise: str | None = None) -> str:
    """`otherwise` is the reason for a file that is none of the usual mistakes."""
    if (can_log := _native_log(stream)) and can_log.fits():
        return "this is a CAN log, not a table; to make a trip of it, run 'driveload replay' with --data"
    for pattern, reason in BY_LINE:
        if _begins_with(stream, pattern):
            return reason
    names = ", ".join(log_format.name for log_format in LOG_FORMATS)
    if b"\0" in stream.head:
        return f"this is a binary file of an unknown kind; export it from its program as a table in CSV, or as {names}"
    first = stream.head.strip().splitlines()[0][:_SHOWN].decode(errors="replace")
    return otherwise or (
        f"not a CAN log ({names}), a trip or a table of a known form; it begins {first!r}.\n"
        "If it is a table, head it with a column 't' and a column for each channel, or name them in a file for "
        f"--mapping.\nIf it is a CAN log, {OWN_PATTERN}"
    )


def _begins_with(stream: Stream, pattern: bytes) -> bool:
    return re.search(pattern, stream.head.replace(b"\r", b"\n"), re.MULTILINE | re.IGNORECASE) is not None
