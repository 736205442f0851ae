"""A state as the eight bytes that board/driveload.dbc describes. In every field, zero is the safe reading."""

from driveload.core.advice import ADVICE
from driveload.core.records import TICK
from driveload.core.state import State

# A code is a position here. Receivers have them built in, so add only at the end.
LEVELS = ("unknown", "low", "high")
REASONS = (
    "no_evidence",
    "settling",
    "high_workload",
    "standing",
    "reversing",
    "low_workload",
    "parked",
    "junction_ahead",
    "distracted",
    "stability_control",
    "hard_braking",
    "swerve",
    "cornering",
    "lane_change",
    "pulling_away",
    "strong_acceleration",
    "indicator",
    "short_headway",
    "waiting_for_gap",
    "stopped",
    "long_wait",
)
OTHER_REASON = 255
_PROBABILITY_STEPS = 200


def encode(t: int, state: State) -> bytes:
    """The counter counts ticks, not frames, so a receiver can see that some were dropped."""
    p_high, reason = state["workload"]["p_high"], state["why"]["reason"]
    data = bytearray(8)
    data[0] = (state["gate"] == "open") | LEVELS.index(state["workload"]["level"]) << 1
    data[1] = REASONS.index(reason) if reason in REASONS else OTHER_REASON
    data[2] = _probability(p_high)
    data[3] = _probability(distraction["p"] if (distraction := state["distraction"]) else None)
    data[4] = (None, *ADVICE).index(state["advice"])
    data[6] = t // TICK % 256
    data[7] = checksum(data[:7])
    return bytes(data)


def _probability(p: float | None) -> int:
    return 0 if p is None else 1 + round(p * _PROBABILITY_STEPS)


def checksum(data: bytes | bytearray) -> int:
    """CRC-8/SAE-J1850."""
    crc = 0xFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ (0x11D if crc & 0x80 else 0)
    return crc ^ 0xFF
