"""Reads a DBC, KCD, SYM or ARXML file into plain signals, and says what could not be read."""

import io
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from driveload.core.errors import UserError
from driveload.core.records import EXTENDED_ID
from driveload.vehicles.model import Bits, Multiplexer
from driveload_tools.importers.dbc.statements import tidy

log = logging.getLogger(__name__)

MAX_BYTES = 20_000_000
MAX_ARXML_BYTES = 200_000_000  # it says the same at ten times the length and more
OTHER_FORMATS = ("kcd", "sym", "arxml")
_MAX_MULTIPLEXER_VALUES = 4096
_FD_SIZES = (12, 16, 20, 24, 32, 48, 64)
_FD_FORMATS = ("StandardCAN_FD", "ExtendedCAN_FD", "14", "15")  # by name, or by position in Vector's list
_NO_UNIT = r"-*|none|n/?a|no ?unit|unit_?(?:less|none)|sed|enum|bit|bool(?:ean)?|raw|counts?"
_FIRST_BROADCAST_PGN = 0xF000
_NO_ADDRESS = 0xFE  # what a DBC for any lorry has in place of the sender's

logging.getLogger("canmatrix").setLevel(logging.CRITICAL)  # it warns of every odd range, in messages of no interest


@dataclass(frozen=True, slots=True, eq=False)
class DbcSignal:
    message: str
    name: str
    id: int  # with EXTENDED_ID set for a 29-bit id
    size: int  # of its message, in bytes
    bits: Bits
    scale: Decimal
    offset: Decimal
    declared_range: tuple[Decimal, Decimal]
    unit: str
    comment: str
    values: Mapping[int, str]
    multiplexers: tuple[Multiplexer, ...]
    pgn: int | None = None
    source: int | None = None  # the one address to read the `pgn` from

    @property
    def path(self) -> str:
        return f"{self.message}.{self.name}"

    @property
    def is_unsigned(self) -> bool:
        """Whether its values all lie on one side of zero."""
        return self.bits.kind == "unsigned" and not self.offset

    def physical(self, raw: int) -> Decimal:
        return raw * self.scale + self.offset


@dataclass(frozen=True)
class Dbc:
    path: Path
    signals: tuple[DbcSignal, ...]
    bitrate: int | None
    data_bitrate: int | None
    is_fd: bool
    skipped: tuple[str, ...]

    @cached_property
    def messages(self) -> dict[tuple[str, int], list[DbcSignal]]:
        messages: dict[tuple[str, int], list[DbcSignal]] = {}
        for signal in self.signals:
            messages.setdefault((signal.message, signal.id), []).append(signal)
        return messages

    def beside(self, signal: DbcSignal) -> list[DbcSignal]:
        """The other signals that are in every frame that has this one."""
        return [
            other
            for other in self.messages[signal.message, signal.id]
            if other is not signal and other.multiplexers in ((), signal.multiplexers)
        ]


def read_dbc(path: Path, encoding: str = "utf-8-sig") -> Dbc:
    """The file's suffix tells its format. With any other suffix it is a DBC. XML states its own `encoding`."""
    form = suffix if (suffix := path.suffix[1:].lower()) in OTHER_FORMATS else "dbc"
    most = MAX_ARXML_BYTES if form == "arxml" else MAX_BYTES
    with path.open("rb") as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise UserError(f"{path}: {form.upper()} files may have up to {most // 1_000_000} MB; is this a log?")
    text = content.decode(encoding, errors="replace") if form in ("dbc", "sym") else ""
    if "\ufffd" in text:
        log.warning("%s: some of its text cannot be read; if it is from Vector's tools, add --encoding cp1252", path)
    text = re.sub(r"\r\n?", "\n", text)
    buses, skipped = _load_dbc(text, path) if form == "dbc" else _load_other(text.encode() or content, form, path)
    signals = [signal for matrix in buses for signal in _signals(matrix, skipped)]
    if not signals:
        cause = "a DBC is text with SG_ lines, and other files must end in .kcd, .sym or .arxml"
        if skipped or form != "dbc":
            cause = f"skipped {skipped[0][:120]!r}" if skipped else "it describes no CAN message"
        raise UserError(f"{path}: no signals found; {cause}")
    is_fd = any(_is_fd(frame, matrix) for matrix in buses for frame in matrix.frames)
    return Dbc(path, tuple(signals), _rate(buses, "Baudrate"), _rate(buses, "BaudrateCANFD"), is_fd, tuple(skipped))


def pgn_of(frame_id: int) -> int:
    pgn = frame_id >> 8 & 0x3FFFF
    return pgn if pgn & 0xFFFF >= _FIRST_BROADCAST_PGN else pgn & ~0xFF


def _load_dbc(content: str, path: Path) -> tuple[list[Any], list[str]]:
    statements, left_out = tidy(content)
    lines = [text.encode() for _, text in statements]
    with redirect_stdout(io.StringIO()) as printed:
        matrix = _load("dbc", lines, path, dbcImportEncoding="utf-8")
    # It only prints the lines that it refuses. It prints their numbers too, but loses count at each value table.
    echoed = set(printed.getvalue().splitlines())
    refused = [statement for statement, line in zip(statements, lines, strict=True) if repr(line) in echoed]
    left_out += [statement for statement in refused if not statement.text.startswith("CM_")]
    return [matrix], [f"line {line}: {text.removesuffix(' Vector__XXX')}" for line, text in sorted(left_out)]


def _load_other(content: bytes, form: str, path: Path) -> tuple[list[Any], list[str]]:
    loaded = _load(form, io.BytesIO(content), path, symImportEncoding="utf-8")
    buses = list(loaded.values()) if isinstance(loaded, dict) else [loaded]
    return buses, [str(error) for matrix in buses for error in matrix.load_errors]


def _load(form: str, content: object, path: Path, **options: str) -> Any:
    load = import_module(f"canmatrix.formats.{form}").load
    try:
        return load(content, **options)
    except Exception as error:
        raise UserError(f"{path}: canmatrix cannot read it as {form.upper()} ({error})") from None


def _signals(matrix: Any, skipped: list[str]) -> list[DbcSignal]:
    signals = []
    for frame in matrix.frames:
        for signal in frame.signals:
            try:
                signals.append(_signal(frame, signal))
            except ValueError as error:
                skipped.append(f"{frame.name}.{signal.name}: {error}")
    return _by_pgn(signals) if _is_j1939(matrix) else signals


def _signal(frame: Any, signal: Any) -> DbcSignal:
    numbers = [Decimal(str(number or 0)) for number in (signal.factor, signal.offset, signal.min, signal.max)]
    if not all(number.is_finite() for number in numbers[:2]):
        raise ValueError("its scale or offset is not a number")
    unit = (signal.unit or "").strip()
    return DbcSignal(
        message=frame.name,
        name=signal.name,
        id=frame.arbitration_id.id | (EXTENDED_ID if frame.arbitration_id.extended else 0),
        size=frame.size,
        bits=_bits(signal),
        scale=numbers[0],
        offset=numbers[1],
        declared_range=(min(numbers[2:]), max(numbers[2:])),
        unit="" if re.fullmatch(_NO_UNIT, unit.lower()) else unit,
        comment=signal.comment or "",
        values=signal.values,
        multiplexers=_multiplexers(frame, signal),
    )


def _is_j1939(matrix: Any) -> bool:
    """Many a lorry's DBC does not say so, but most of its ids are then those of J1939's broadcasts."""
    if "J1939" in str(matrix.attribute("ProtocolType")) or any(frame.is_j1939 for frame in matrix.frames):
        return True
    ids = [frame.arbitration_id for frame in matrix.frames]
    return 2 * sum(each.extended and _FIRST_BROADCAST_PGN <= pgn_of(each.id) <= 0xFFFF for each in ids) > len(ids)


def _by_pgn(signals: Sequence[DbcSignal]) -> list[DbcSignal]:
    """A sender's address counts only where it tells messages apart, or the PGN is one that each maker defines."""
    ids = {signal.id for signal in signals if signal.id & EXTENDED_ID}
    with_pgn, with_sender = Counter(map(pgn_of, ids)), Counter((pgn_of(each), each & 0xFF) for each in ids)

    def addressed(signal: DbcSignal) -> DbcSignal:
        pgn, address = pgn_of(signal.id), signal.id & 0xFF
        if signal.id not in ids or with_sender[pgn, address] > 1:
            return signal
        is_particular = address < _NO_ADDRESS and (with_pgn[pgn] > 1 or pgn & 0xFF00 in (0xEF00, 0xFF00))
        return replace(signal, pgn=pgn, source=address if is_particular else None)

    return [addressed(signal) for signal in signals]


def _bits(signal: Any) -> Bits:
    if not 1 <= signal.size <= 64:
        raise ValueError(f"it has {signal.size} bits, not 1 to 64")
    start = signal.get_startbit(bit_numbering=1)
    if signal.is_float:
        return Bits(start, signal.size, signal.is_little_endian, "float")
    return Bits(start, signal.size, signal.is_little_endian, "signed" if signal.is_signed else "unsigned")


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
    if frame.is_fd or form in _FD_FORMATS or "FD" in str(matrix.attribute("BusType")):
        return True
    return frame.size in _FD_SIZES and form != "J1939PG"  # a long J1939 message is split over classic frames


def _rate(buses: Sequence[Any], attribute: str) -> int | None:
    """None unless all buses have the same."""
    text = " ".join({str(matrix.attribute(attribute)).strip('"') for matrix in buses})
    return int(text) if re.fullmatch(r"[1-9][0-9]{4,7}", text) else None
