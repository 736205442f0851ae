"""The states of a span, with what stays the same from tick to tick stored only once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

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

    @classmethod
    def joined(cls, parts: Sequence["Played"], channels: int, asked: int) -> "Played":
        """The last two are the numbers of columns, since there may be no part to tell them."""
        return cls(
            [state for part in parts for state in part.states],
            [length for part in parts for length in part.lengths],
            np.concatenate([np.zeros(0, np.int64), *(part.ticks for part in parts)]),
            np.concatenate([np.zeros(0), *(part.p_high for part in parts)]),
            np.concatenate([np.zeros((0, channels), np.int32), *(part.signals for part in parts)]),
            np.concatenate([np.zeros((0, asked), bool), *(part.has_room for part in parts)]),
        )

    def at_each_tick(self, value_of: Callable[[State], object], kind: type = object) -> NDArray[Any]:
        return np.array([*map(value_of, self.states)], kind).repeat(self.lengths)

    def each_state(self) -> Iterator[State]:
        """As `Engine.step` would have given them."""
        rows = zip(self.ticks.tolist(), self.p_high.tolist(), strict=True)
        for state, length in zip(self.states, self.lengths, strict=True):
            workload = state["workload"]
            for t, p_high in islice(rows, length):
                same = workload["p_high"] is None
                yield {**state, "t": t / SECOND, "workload": workload if same else {**workload, "p_high": p_high}}
