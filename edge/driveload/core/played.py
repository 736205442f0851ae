"""The states of a span, with what stays the same from tick to tick stored only once."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import SECOND, Floats, Int64s
from driveload.core.state import State


class Played(NamedTuple):
    states: list[State]  # each also stands for the ticks up to the next, except in `t` and `p_high`
    lengths: list[int]  # the ticks that each stands for
    # These have a row for each tick, and the last two a column for each that was asked for.
    ticks: Int64s
    p_high: Floats  # NaN while the level is unknown
    signals: NDArray[np.int32]  # in the channels' steps, or MISSING
    has_room: NDArray[np.bool_]  # whether a message of ordinary length could begin

    def each_state(self) -> Iterator[State]:
        """As `Engine.step` would have given them."""
        rows = zip(self.ticks.tolist(), self.p_high.tolist(), strict=True)
        for state, length in zip(self.states, self.lengths, strict=True):
            workload = state["workload"]
            for t, p_high in islice(rows, length):
                same = workload["p_high"] is None
                yield {**state, "t": t / SECOND, "workload": workload if same else {**workload, "p_high": p_high}}
