"""Reads a DBC file into plain signals, and says what could not be read.

Tidies a DBC's text into one statement a line, so that canmatrix neither loses nor misplaces any.

Left alone, canmatrix gives the signals of a message that it cannot read to the message before, and a missing
semicolon costs the statement, or those after it, in silence.
"""

import io
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from canmatrix.formats import dbc as canmatrix_dbc

from driveload.core.errors import UserError
from driveload.core.records import EXTENDED_ID, ID_MASK, LARGEST_STANDARD_ID
from driveload.vehicles.model import Bits, Multiplexer

_LONGEST_LAYOUT = 1000  # characters; canmatrix's patterns for a signal take cubic time
_KEYWORD = re.compile(r"\s*(?:B[AOSU]|CAT|CM|EV|NS|SG|SGTYPE|SIG|VAL)_[A-Z_]*(?:[\s:]|$)")
_MESSAGE = re.compile(r"BO_ (\d{1,10}) ([^\s:]+) ?: ?(\d{1,4})\b")
_USEFUL = re.compile(
    r"(?:CM_ SG_|VAL_|SIG_VALTYPE_|SG_MUL_VAL_) \d|BA_(?:DEF_(?:DEF_)?)? (?:BO_ |SG_ )?"
    r'"(?:Baudrate(?:CANFD)?|BusType|VFrameFormat|System(?:Message|Signal)LongSymbol)"'
)
_UP_TO_SEMICOLON = re.compile(r'((?:[^";]|"(?:\\.|[^"\\])*+")*+)(?:;|$)')
_MESSAGE_ID = re.compile(r'^((?:CM_ SG_|VAL_|SIG_VALTYPE_|SG_MUL_VAL_|BA_ "\w+" (?:BO|SG)_) )(\d{1,10})\b')
_INTEGER_TYPE = re.compile(r"SIG_VALTYPE_ .*: ?0\b")  # canmatrix takes every declared type for a float

MAX_BYTES = 20_000_000
_MAX_MULTIPLEXER_VALUES = 4096
_FD_SIZES = (12, 16, 20, 24, 32, 48, 64)
_FD_FORMATS = ("StandardCAN_FD", "ExtendedCAN_FD", "14", "15")  # by name, or by position in Vector's list

logging.getLogger("canmatrix").setLevel(logging.CRITICAL)  # it warns of every odd range, in messages of no interest


class Statement(NamedTuple):
    line: int
    text: str


def tidy(text: str) -> tuple[list[Statement], list[Statement]]:
    """The statements that bear on a profile, and those that had to be left out."""
    readable, skipped = [], []
    in_message = False
    for line, (first, *more) in _split(text):
        if first.startswith("BO_ "):
            message = _message(first)
            in_message = message is not None
            if message:
                readable.append(Statement(line, message))
            elif "VECTOR__INDEPENDENT_SIG_MSG" not in first:  # where editors keep signals of no message
                skipped.append(Statement(line, f"{first}, with its signals"))
        elif first.startswith("SG_ "):
            if len(first) > _LONGEST_LAYOUT:
                skipped.append(Statement(line, first))
            elif in_message:
                readable.append(Statement(line, _tidy_signal(first)))
        elif _USEFUL.match(first) and not _INTEGER_TYPE.match(first):
            if annotation := _annotation(" ".join([first, *more])):
                readable.append(Statement(line, annotation))
            else:
                skipped.append(Statement(line, first))
    # Layouts go first: canmatrix adds a signal to whichever message was last mentioned.
    return sorted(readable, key=lambda statement: not statement.text.startswith(("BO_ ", "SG_ "))), skipped


def _split(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each statement's line number and lines, with single spaces."""
    start, lines = 0, [""]
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if _KEYWORD.match(line):
            yield start, lines
            start, lines = number, []
        if words := line.split():
            lines.append(" ".join(words))
    yield start, lines


def _message(text: str) -> str | None:
    match = _MESSAGE.match(text)
    if match is None or int(match[1]) & ~EXTENDED_ID > ID_MASK:
        return None
    return f"BO_ {_flagged(int(match[1]))} {match[2]}: {match[3]} Vector__XXX"


def _tidy_signal(text: str) -> str:
    head, quote, tail = text.partition('"')
    name, _, layout = head.partition(":")
    unit = tail.partition('"')[0]
    return f"{name}: {layout.replace(' ', '')} {quote}{unit}{quote} Vector__XXX"


def _annotation(text: str) -> str | None:
    match = _UP_TO_SEMICOLON.match(text)
    if match is None or (text.startswith("CM_") and not match[1].rstrip().endswith('"')):
        return None
    return _MESSAGE_ID.sub(lambda found: f"{found[1]}{_flagged(int(found[2]))}", match[1].rstrip()) + ";"


def _flagged(frame_id: int) -> int:
    return frame_id | EXTENDED_ID if frame_id > LARGEST_STANDARD_ID else frame_id


@dataclass(frozen=True, slots=True)
class DbcSignal:
    message: str
    name: str
    id: int  # with EXTENDED_ID set for a 29-bit id
    bits: Bits
    scale: Decimal
    offset: Decimal
    declared_range: tuple[Decimal, Decimal]
    unit: str
    comment: str
    values: Mapping[int, str]
    multiplexers: tuple[Multiplexer, ...]

    @property
    def path(self) -> str:
        return f"{self.message}.{self.name}"

    def physical(self, raw: int) -> Decimal:
        return raw * self.scale + self.offset


@dataclass(frozen=True, slots=True)
class Dbc:
    path: Path
    signals: tuple[DbcSignal, ...]
    bitrate: int | None
    data_bitrate: int | None
    is_fd: bool
    skipped: tuple[str, ...]

    def beside(self, signal: DbcSignal) -> list[DbcSignal]:
        """The other signals that are in every frame that has this one."""
        return [
            other
            for other in self.signals
            if other.id == signal.id and other is not signal and other.multiplexers in ((), signal.multiplexers)
        ]


def read_dbc(path: Path) -> Dbc:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: a DBC file may have up to {MAX_BYTES // 1_000_000} MB; is this a log?")
    statements, left_out = tidy(content.decode("utf-8-sig", errors="replace"))
    matrix, refused = _load(statements, path)
    skipped = [f"line {line}: {text.removesuffix(' Vector__XXX')}" for line, text in sorted(left_out + refused)]
    signals = []
    for frame in matrix.frames:
        for signal in frame.signals:
            try:
                signals.append(_signal(frame, signal))
            except ValueError as error:
                skipped.append(f"{frame.name}.{signal.name}: {error}")
    if not signals:
        cause = f"skipped {skipped[0][:120]!r}" if skipped else "a DBC file is UTF-8 or cp1252 text with SG_ lines"
        raise UserError(f"{path}: no signals found; {cause}")
    is_fd = "FD" in str(matrix.attribute("BusType")) or any(_is_fd(frame, matrix) for frame in matrix.frames)
    return Dbc(path, tuple(signals), _rate(matrix, "Baudrate"), _rate(matrix, "BaudrateCANFD"), is_fd, tuple(skipped))


def _load(statements: list[Statement], path: Path) -> tuple[Any, list[Statement]]:
    """The matrix, and the statements that canmatrix refused, which it only prints."""
    lines = [text.encode() for _, text in statements]
    with redirect_stdout(io.StringIO()) as printed:
        try:
            matrix = canmatrix_dbc.load(lines, dbcImportEncoding="utf-8")
        except Exception as error:
            raise UserError(f"{path}: canmatrix cannot read it ({error!r}); check its BA_ attribute lines") from None
    # It prints their numbers too, but loses count at each value table.
    echoed = set(printed.getvalue().splitlines())
    refused = [statement for statement, line in zip(statements, lines, strict=True) if repr(line) in echoed]
    return matrix, [statement for statement in refused if not statement.text.startswith("CM_")]


def _signal(frame: Any, signal: Any) -> DbcSignal:
    numbers = [Decimal(str(number)) for number in (signal.factor, signal.offset, signal.min, signal.max)]
    return DbcSignal(
        message=frame.name,
        name=signal.name,
        id=frame.arbitration_id.id | (EXTENDED_ID if frame.arbitration_id.extended else 0),
        bits=_bits(signal),
        scale=numbers[0],
        offset=numbers[1],
        declared_range=(min(numbers[2:]), max(numbers[2:])),
        unit=_unit(signal.unit),
        comment=signal.comment or "",
        values=signal.values,
        multiplexers=_multiplexers(frame, signal),
    )


def _bits(signal: Any) -> Bits:
    if not 1 <= signal.size <= 64:
        raise ValueError(f"it has {signal.size} bits, not 1 to 64")
    start = signal.get_startbit(bit_numbering=1)
    if signal.is_float:
        return Bits(start, signal.size, signal.is_little_endian, "float")
    return Bits(start, signal.size, signal.is_little_endian, "signed" if signal.is_signed else "unsigned")


def _unit(text: str) -> str:
    """A byte that was not UTF-8 is, by its place in a unit, a degree sign or a square."""
    return re.sub(r"(?<=[sc])\ufffd$", "²", re.sub(r"^\ufffd(?=$|[ /CFG])", "°", text.strip()))


def _multiplexers(frame: Any, signal: Any) -> tuple[Multiplexer, ...]:
    chain: list[Multiplexer] = []
    while spans := signal.mux_val_grp or ([] if signal.mux_val is None else [(signal.mux_val, signal.mux_val)]):
        selector = frame.signal_by_name(signal.muxer_for_signal)
        if selector is None or len(chain) >= len(frame.signals):
            raise ValueError("its multiplexer is not in the message")
        if sum(abs(high - low) + 1 for low, high in spans) > _MAX_MULTIPLEXER_VALUES:
            raise ValueError(f"it has more than {_MAX_MULTIPLEXER_VALUES} multiplexer values")
        chain.append(Multiplexer(_bits(selector), tuple(raw for low, high in spans for raw in range(low, high + 1))))
        signal = selector
    return tuple(reversed(chain))


def _is_fd(frame: Any, matrix: Any) -> bool:
    form = frame.attribute("VFrameFormat", matrix)
    # A long J1939 message is split over classic frames.
    return form in _FD_FORMATS or (frame.size in _FD_SIZES and form != "J1939PG")


def _rate(matrix: Any, attribute: str) -> int | None:
    text = str(matrix.attribute(attribute)).strip('"')
    return int(text) if re.fullmatch(r"[1-9][0-9]{4,7}", text) else None
