"""Tells a recording's format from its first bytes, since suffixes mislead."""

import re
from importlib import import_module

from driveload.sources.logs.can_log import CanLog
from driveload.sources.stream import Stream

TRIP_MAGIC = b"SQLite format 3\0"

# A pattern that a line near the top matches, and the reader, which is imported only when it is needed.
CAN_FORMATS = (
    (rb"\ALOGG", "blf", "Blf"),
    (rb"\A(MDF     |UnFinMF )", "mf4", "Mf4"),
    (rb"^[ \t]*\( *\d[-\d :.]*\)[ \t]+\S+[ \t]+\w", "text_logs", "Candump"),
    (rb"^base +(hex|dec)\b|^begin triggerblock|^ *\d+\.\d+ +\d+ +\w+ +[RT]x +[dr]\b", "text_logs", "Asc"),
    (rb"^;\$FILEVERSION|^ *\d+\) +\d+ +[0-9a-f]{4,8} +\d", "text_logs", "Trc"),
    (rb"^(?=.*\barbitration.id\b).*\bdlc\b", "text_logs", "PythonCanCsv"),
    (rb"^(?=.*\bextended\b)(?=.*\blen\b).*\bd1\b", "text_logs", "SavvyCan"),
)

# What users bring by mistake, and the mend.
LOOKALIKES = (
    (rb"\A\s*\Z", "the file is empty"),
    (
        rb"^[ \t]*\S+[ \t]+([RT]X . . +)?[0-9a-f]{3,8}(#|[ \t]+\[\d+\])",
        "this candump has no time stamps; record with 'candump -l' or 'candump -t a'",
    ),
)
UNKNOWN = (
    "not a CAN log (candump, ASC, BLF, TRC, MF4, python-can or SavvyCAN CSV), a trip, "
    "or a table, whose header needs a column 't' and a column for each channel"
)


def can_log_in(stream: Stream) -> CanLog | None:
    for pattern, module, reader in CAN_FORMATS:
        if _begins_with(stream, pattern):
            can_log: CanLog = getattr(import_module(f"driveload.sources.logs.{module}"), reader)(stream)
            return can_log
    return None


def why_unreadable(stream: Stream) -> str:
    return next((reason for pattern, reason in LOOKALIKES if _begins_with(stream, pattern)), UNKNOWN)


def _begins_with(stream: Stream, pattern: bytes) -> bool:
    return re.search(pattern, stream.head.replace(b"\r", b"\n"), re.MULTILINE | re.IGNORECASE) is not None
