"""The gate's reasons, and the settings of its policy. docs/reference/gate.md describes both."""

from dataclasses import dataclass

# In the order of the channel `manoeuvre`, which counts from 1. Of several at once, the first is the reason.
MANOEUVRES = (
    "stability_control",
    "hard_braking",
    "swerve",
    "cornering",
    "lane_change",
    "pulling_away",
    "strong_acceleration",
    "indicator",
    "short_headway",
)
HOLD_REASONS = (
    "no_evidence",
    *MANOEUVRES,
    "reversing",
    "standing",
    "waiting_for_gap",
    "distracted",
    "high_workload",
    "settling",
    "junction_ahead",
)
OPEN_REASONS = ("low_workload", "parked", "stopped", "long_wait")
REASONS = (*HOLD_REASONS, *OPEN_REASONS)

CAUTIONS = {"relaxed": 0.0, "balanced": 0.5, "cautious": 1.0}


@dataclass(frozen=True, slots=True)
class GateSettings:
    """`caution` is the main setting. Each time that is None follows from it."""

    caution: float = CAUTIONS["balanced"]
    settling_s: float | None = None  # without a reason to hold, before the gate opens
    standing_s: float | None = None  # at a standstill, before the gate opens
    patience_s: float | None = None  # of being shut, before the gate begins to accept more workload
    headway_s: float | None = None  # a shorter time to the car in front holds
