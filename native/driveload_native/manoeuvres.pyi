from typing import Self, final

from driveload_native.path import Path

@final
class Manoeuvres:
    shortest_headway: int  # in the channel's steps
    def __new__(cls, path: Path) -> Self: ...
    @property
    def current(self) -> int:
        """The position in `driveload.core.gate.MANOEUVRES` of the one that is under way, or -1."""

    @property
    def standing_ticks(self) -> int:
        """For how long the car has stood; 0 while it moves or its speed is missing."""

    @property
    def creeping(self) -> bool:
        """Whether it only crept between its last two stops."""

    @property
    def sees_controls(self) -> bool:
        """Whether the wheel, a pedal or the indicator has been heard from."""
