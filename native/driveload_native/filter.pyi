from collections.abc import Sequence
from typing import Self, final

from driveload_native.evaluator import Evaluator

@final
class Filter:
    """A part is an evaluator, each input's feature and channel by position, and the ticks between evaluations."""

    def __new__(
        cls,
        parts: Sequence[tuple[Evaluator, Sequence[tuple[int, int]], int]],
        *,
        per_arrival: bool,
        parked_evidence: int,
        rise: int,
        fall: int,
    ) -> Self: ...
    def set_transitions(self, rise: int, fall: int) -> None: ...
    def evidence_by_channel(self, names: dict[int, str]) -> dict[str, int]:
        """Of the latest tick, summed under the name that is given to each channel."""
