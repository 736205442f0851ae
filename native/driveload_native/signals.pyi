from collections.abc import Sequence
from typing import Self, final

@final
class Signals:
    """`limits` has the lowest and the highest valid sample of each channel."""

    def __new__(cls, limits: Sequence[tuple[int, int]]) -> Self: ...
    def value(self, channel: int) -> int | None:
        """The channel's own sample as of the last tick, if it counts."""

    def set_limits(self, channel: int, lowest: int, highest: int) -> None:
        """With `lowest` above `highest`, no sample is valid."""

    def latest(self) -> dict[int, tuple[int, int, int]]:
        """For each channel seen: its last sample's time, its period (0 if unknown), and its value or MISSING."""
