"""Is now a good time to speak? The gate closes at once, and opens only after a settled spell."""

import math

from driveload.core.gate import OPEN_REASONS
from driveload.core.messages import Message
from driveload.core.records import SECOND
from driveload.core.state import Level, Motion

SETTLING = 2 * SECOND
LONGEST_WAIT = 120 * SECOND  # at a junction, and so how long a stop is believed after the speed is lost
ORDINARY_S = Message(0).duration
REOPENING_S = 1  # more than that must be left to open again, or the gate would flicker as the car brakes


class Gate:
    def __init__(self) -> None:
        self._clear_since: int | None = None
        self._standing_until = 0
        self._near_junction = False
        self.room: float | None = None  # the seconds within which a message must end; None if none may begin
        self.manoeuvre: str | None = None  # the one that is under way

    def room_for(self, priority: str) -> float | None:
        """`room`, for a message of this priority."""
        return self.room

    def update(
        self, t: int, level: Level, motion: Motion | None, other: str | None = None, junction_s: float | None = None
    ) -> str:
        """The reason to hold, or one of OPEN_REASONS. Another estimator's objection counts unless the car is parked.

        A junction that is `junction_s` ahead needs no settling after it: in town that would use up the gaps.
        """
        reason = self._by_workload(t, level, motion, other)
        left = math.inf if junction_s is None or motion == "parked" else junction_s
        self._near_junction = left < ORDINARY_S + REOPENING_S * self._near_junction
        if reason not in OPEN_REASONS:
            self.room = None
            return reason
        self.room = min(left, math.nextafter(ORDINARY_S, 0)) if self._near_junction else left
        return "junction_ahead" if self._near_junction else reason

    def _by_workload(self, t: int, level: Level, motion: Motion | None, other: str | None) -> str:
        if motion is not None:
            self._standing_until = t + LONGEST_WAIT if motion == "standing" else 0
        objection = _objection(level, "standing" if t < self._standing_until else motion)
        if objection := objection or (other if motion != "parked" else None):
            self._clear_since = None
            return objection
        if self._clear_since is None:
            self._clear_since = t
        if t - self._clear_since < SETTLING:
            return "settling"
        return "parked" if motion == "parked" else "low_workload"


def _objection(level: Level, motion: Motion | None) -> str | None:
    if level == "unknown":
        return "no_evidence"
    if motion in ("standing", "reversing"):  # a driver who waits at a junction is watching for a gap
        return motion
    return "high_workload" if level == "high" else None
