"""How the user's settings tune the gate. Its rules run at every tick, and are in driveload_native/gate.pyx."""

import numpy as np

from driveload.core.channels import Channels
from driveload.core.gate import CAUTIONS, GateSettings
from driveload.core.records import SECOND
from driveload_native.gate import Gate

# What follows from the caution: when relaxed, balanced and cautious.
BY_CAUTION = {
    "odds": (2.5, 1.0, 0.95),  # of high workload that are accepted, against the model's own threshold
    "calm_s": (0.0, 0.0, 1.0),  # beyond the model's own calm spell, before high workload has ended
    "settling_s": (0.5, 1.0, 2.0),
    "standing_s": (3.0, 5.0, 12.0),
    "patience_s": (10.0, 24.0, 120.0),
    "headway_s": (0.7, 1.0, 1.3),
    "conversation_s": (10.0, 20.0, 40.0),
}
BLIND_WAIT = 4 * SECOND  # more at each stop, where the car tells nothing of its controls and so shows no signs of a gap


def gate_with(settings: GateSettings) -> Gate:
    times = ("calm", "settling", "standing", "patience", "conversation")
    return Gate(
        odds=_setting(settings, "odds"),
        blind=BLIND_WAIT if settings.standing_s is None else 0,
        **{name: round(_setting(settings, f"{name}_s") * SECOND) for name in times},
    )


def shortest_headway(settings: GateSettings) -> int:
    """In the channel's steps, for the kernel that finds manoeuvres."""
    return Channels()["headway"].to_steps(_setting(settings, "headway_s"))


def _setting(settings: GateSettings, name: str) -> float:
    given = getattr(settings, name, None)
    return float(np.interp(settings.caution, [*CAUTIONS.values()], BY_CAUTION[name]) if given is None else given)
