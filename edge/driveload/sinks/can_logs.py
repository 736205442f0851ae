"""Frames as the lines of `candump -l`."""

from driveload.core.records import (
    ERROR_FRAME,
    FD_BITRATE_SWITCH,
    FD_ERROR_STATE,
    FD_FRAME,
    ID_MASK,
    REMOTE_FRAME,
    SECOND,
    Frames,
)
from driveload.vehicles.model import format_id


def candump_lines(frames: Frames) -> bytes:
    """Stamps have the usual six decimals, or nine, as with `candump -N`, where six would lose something."""
    if not len(frames):
        return b""
    stamps = frames["t"].clip(min=0)
    digits = 9 if (stamps % 1000).any() else 6
    seconds, fractions = divmod(stamps, SECOND)
    kinds = list(zip(*(frames[name].tolist() for name in ("bus", "id", "flags", "length")), strict=True))
    patterns = {kind: _pattern(digits, *kind) for kind in set(kinds)}
    width = int(frames["length"].max())
    payloads = frames["data"][:, :width].tobytes().hex().upper()
    rows = zip(kinds, seconds.tolist(), (fractions // 10 ** (9 - digits)).tolist(), strict=True)
    return "".join(
        patterns[kind] % (second, fraction, payloads[2 * width * row : 2 * width * (row + 1)])
        for row, (kind, second, fraction) in enumerate(rows)
    ).encode()


def _pattern(digits: int, bus: int, id_: int, flags: int, length: int) -> str:
    name = f"{id_ & (ERROR_FRAME | ID_MASK):08X}" if id_ & ERROR_FRAME else format_id(id_).removeprefix("0x")
    if id_ & REMOTE_FRAME:
        mark, length = f"R{length or ''}", 0
    elif flags & FD_FRAME or length > 8:
        mark = f"#{flags & (FD_BITRATE_SWITCH | FD_ERROR_STATE):X}"
    else:
        mark = ""
    return f"(%010d.%0{digits}d) can{bus} {name}#{mark}%.{2 * length}s\n"
