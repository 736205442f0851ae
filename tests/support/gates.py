"""A gate whose answers a test dictates."""

import math
from typing import NamedTuple


class ScriptedGate(NamedTuple):
    high: float | None = None
    normal: float | None = None
    low: float | None = None
    manoeuvre: str | None = None

    def room_for(self, priority):
        return getattr(self, priority)


OPEN = ScriptedGate(math.inf, math.inf, math.inf)
SHUT = ScriptedGate()
SWERVING = ScriptedGate(manoeuvre="swerve")
