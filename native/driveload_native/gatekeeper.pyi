from collections.abc import Iterable
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from driveload_native.gate import Gate
from driveload_native.pipeline import Pipeline, SpanInputs

EYES_LOST_S: int  # without eyes, after which it is the camera that is at fault
EYES_CLOSED: int  # per cent

@final
class TickColumns:
    """What may change at every tick, with a row for each."""

    def __new__(cls, rows: int, channels: Iterable[int], asked: Iterable[tuple[Gate, str]]) -> Self:
        """`asked` are the gates and priorities for `has_room`."""

    @property
    def p_high(self) -> NDArray[np.float64]:
        """As it is published, and NaN while the level is unknown."""

    @property
    def signals(self) -> NDArray[np.int32]:
        """A column for each of the channels, in its steps, or MISSING."""

    @property
    def has_room(self) -> NDArray[np.bool_]:
        """Whether a spoken message of ordinary length could begin."""

    def note(self, row: int, pipeline: Pipeline) -> int:
        """Fills the row from the latest tick."""

@final
class Gatekeeper:
    heeds_workload: bool  # if not, the gate takes any level for calm
    def __new__(cls, pipeline: Pipeline, gate: Gate, *others: Gate) -> Self:
        """The `others` are told all that the gate is."""

    def hear(self, objection: str | None, eyes_in_demand: bool, give_way: bool | None, voice_until: int) -> None:
        """What the kernel does not know. Before `voice_until`, a voice in the cabin is the car's own."""

    def skip_to(self, t: int) -> None:
        """Ticks before this one were skipped, and had no level."""

    def update(self) -> int:
        """After the pipeline's step."""

    def coast(self, span: SpanInputs, row: int, until: int, columns: TickColumns) -> tuple[int, bool]:
        """Runs the pipeline and the gate from this row on, while ticks follow each other and are before `until`.

        It ends after a tick that changes more of the state than `p_high`. Returns the next row, and whether one did.
        """
