"""Plays a recording once, through an engine for each of several settings of the gate."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress

import numpy as np

from driveload.core.gate import GateSettings
from driveload.core.gate_summary import MESSAGE, Flags, Tally, runs, tally
from driveload.core.records import SECOND, TICK, Inputs, Int64s
from driveload.service.config import Config
from driveload.service.replay import open_runtime, start_of, without_replaced
from driveload.service.runtime import Runtime
from driveload.sources.recording import Recording
from driveload.storage.exclusions import without_excluded

log = logging.getLogger(__name__)

GAP = 5 * SECOND  # a longer silence is a gap in the recording, and no fault of the gate's
LONG_STANDSTILL = 300 * SECOND  # no red light lasts longer, so it counts as parked, which many cars do not report


class _Trial:
    def __init__(self, runtime: Runtime, priorities: Sequence[str]) -> None:
        self.runtime = runtime
        self.reasons: list[str] = []
        self.motions: list[str | None] = []
        self.may_begin: dict[str, list[bool]] = {priority: [] for priority in priorities}

    def play(self, steps: Sequence[tuple[int, Inputs]]) -> None:
        for t, inputs in steps:
            state = self.runtime.tick(t, inputs)
            self.reasons.append(state["why"]["reason"])
            self.motions.append(state["motion"])
            for priority, flags in self.may_begin.items():
                flags.append(self.runtime.engine.has_room(priority, MESSAGE.duration))


def try_gates(
    name: str,
    recording: Recording,
    config: Config,
    gates: Sequence[GateSettings | None],
    priorities: Sequence[str] = (),
) -> list[Tally]:
    """A tally for each of `gates`, where None is what a replay would use. `priorities` are besides the ordinary one."""
    start = start_of(recording, config)
    starts = [replace(start, options=replace(start.options, gate=gate)) if gate else start for gate in gates]
    ticks: list[int] = []
    heard: list[bool] = []
    with ExitStack() as stack:
        trials = [_Trial(stack.enter_context(open_runtime(config, each)), priorities) for each in starts]
        if not trials[0].runtime.engine.heeds_workload:
            log.warning("%s: its workload model has seen only simulated drivers, so it does not hold the gate", name)
        for span in recording.spans:
            steps = list(without_replaced(iter(span), start, config, own_messages=True))
            ticks += span.ticks.tolist()
            heard += [bool(len(inputs.frames) or len(inputs.samples)) for _, inputs in steps]
            for trial in trials:
                trial.play(steps)
        if (feed := trials[0].runtime.map) and feed.unmatched:
            log.warning("%s gave no road, since %s %s", config.map, name, feed.unmatched)
    t, motions = np.array(ticks, np.int64), np.array(trials[0].motions, object)
    kept = ~_lasting(t, ~np.array(heard, bool), GAP)
    parked = (motions == "parked") | _lasting(t, motions == "standing", LONG_STANDSTILL)
    trip = recording.trip
    labels = without_excluded(trip.labels(), trip.path) if trip and trip.header.phase != "practice" else []
    return [
        tally(
            name,
            t[kept],
            compress(trial.reasons, kept),
            parked[kept],
            {priority: np.array(flags, bool)[kept] for priority, flags in trial.may_begin.items()},
            labels or None,
        )
        for trial in trials
    ]


def _lasting(t: Int64s, flags: Flags, longer_than: int) -> Flags:
    starts, ends = runs(t, flags)
    return flags & np.repeat((ends - starts) * TICK > longer_than, ends - starts)
