"""One recording tick by tick: the estimate, the gate and its reason, the signals, and what became of each message."""

import json
import math
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import STARTER, Bundle
from driveload.core.channels import DRIVING
from driveload.core.errors import UserError
from driveload.core.gate import GateSettings
from driveload.core.gate_summary import Flags, activity_of, runs, with_inputs
from driveload.core.messages import Message
from driveload.core.records import SECOND, TICK, Event, Floats, Int64s
from driveload.core.span import Span
from driveload.core.state import State
from driveload.service.config import Config, DriveSetup
from driveload.service.planned_messages import Planned, PlannedMessages
from driveload.service.replay import Evidence, open_runtime, report_losses, setup_of, steps_of, without_replaced
from driveload.sources.recording import Recording
from driveload.storage.trip import Trip
from driveload_tools.study.wording import spoken

# Those that the gate's reasons rest on.
SIGNALS = (
    *DRIVING,
    "path_turn_rate",
    "longitudinal_accel",
    "headway",
    "junction_m",
    "turn_signal",
    "gear",
    "automation",
    "lane_offset",
    "off_road",
    "heart_rate",
    "eda",
)
_NO_THRESHOLDS = math.nan, math.nan


@dataclass(slots=True)
class Fate:
    """A message's. Times are seconds into the recording."""

    t: float
    priority: str
    text: str = ""  # which a trip does not keep
    outcome: str = "still waiting"
    settled: float | None = None
    pauses: int = 0


class Spell(NamedTuple):
    start: float
    end: float
    rows: slice  # of the course's arrays

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Course:
    """Each array has a row for each tick."""

    ticks: Int64s
    p_high: Floats  # NaN while the level is unknown
    level: NDArray[np.str_]
    held: Flags
    driving: Flags  # as `driveload gate` counts it
    reason: NDArray[np.str_]
    weightiest: Sequence[Sequence[str]]  # the signals behind the reason, where that is workload
    thresholds: Floats  # the lower and the upper
    signals: dict[str, Floats]  # those that ever have a value
    messages: Sequence[Fate]
    bundle: Bundle | None  # unless the trip has lost it
    filter: str
    published: bool  # whether the states are those of the drive itself
    gate: GateSettings | None  # unless another version of it ran, in which case the thresholds are the level's
    problems: Sequence[str]

    def spells(self, chosen: Flags) -> list[Spell]:
        """Each unbroken run of chosen ticks."""
        starts, ends = runs(self.ticks, chosen)
        return [
            Spell(self.ticks.item(start) / SECOND, (self.ticks.item(end - 1) + TICK) / SECOND, slice(start, end))
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
            if chosen[start]
        ]


def follow(recording: Recording, config: Config, planned: Sequence[Planned] | None = None) -> Course:
    """Plays it as `replay` does. What a trip published stands, unless there are other settings or messages to try."""
    trip = recording.trip if config == Config() and planned is None else None
    published = _Published(trip) if trip and next(trip.states(), None) else None
    start, has_own_bundle = _setup(recording, config, bool(published))
    fates, agrees = _Fates(planned or ()), True
    ticks, p_high, of_level, of_gate = array("q"), array("d"), array("d"), array("d")
    levels, held, whys, motions = [], [], [], []
    heard: list[bool] = []
    readings = {name: array("d") for name in SIGNALS}

    def spans() -> Iterator[Span]:
        for span in recording.spans:
            heard.extend(with_inputs(span).tolist())
            yield span

    with open_runtime(config, start) as runtime:
        engine, evidence = runtime.engine, Evidence(runtime)
        played = config if has_own_bundle else replace(config, model=STARTER)
        steps = steps_of(without_replaced(spans(), start, played, own_messages=planned is not None))
        for t, inputs in PlannedMessages(runtime, planned or ()).submitting(steps):
            replayed = runtime.tick(t, inputs)
            state = (published and published.at(t)) or replayed
            agrees = agrees and state["why"]["reason"] == replayed["why"]["reason"]
            ticks.append(t)
            p_high.append(state["workload"]["p_high"] or math.nan)
            levels.append(state["workload"]["level"])
            held.append(state["gate"] != "open")
            whys.append(state["why"])
            motions.append(replayed["motion"])
            of_level.extend(engine.level_thresholds() or _NO_THRESHOLDS)
            of_gate.extend(engine.gate_thresholds() or _NO_THRESHOLDS)
            for name, values in readings.items():
                values.append(math.nan if (value := engine.reading(name)) is None else value)
            fates.follow(t, inputs.events, state)
        report_losses(runtime, config)
        lack = evidence.lack() if ticks and set(levels) == {"unknown"} else None
    problems = [f"Workload was never estimated, so the gate never opened: {lack}."] if lack else []
    if disbelieved := ", ".join(map(spoken, engine.kernel.disbelieved)):
        problems.append(f"Not used, as physics contradicts them: {disbelieved}. 'driveload vehicle check' says why.")
    thresholds = np.array(of_gate if agrees else of_level).reshape(-1, 2)
    return Course(
        ticks=np.array(ticks, np.int64),
        p_high=np.array(p_high),
        level=np.array(levels, str),
        held=np.array(held, bool),
        driving=activity_of(ticks, heard, motions).driving,
        reason=np.array([why["reason"] for why in whys], str),
        weightiest=[why["signals"] for why in whys],
        thresholds=thresholds if has_own_bundle else np.full_like(thresholds, np.nan),
        signals={name: np.array(values) for name, values in readings.items() if not np.isnan(values).all()},
        messages=fates.all,
        bundle=start.bundle if has_own_bundle else None,
        filter=start.filter,
        published=bool(published),
        gate=start.options.gate if agrees else None,
        problems=problems,
    )


def _setup(recording: Recording, config: Config, has_states: bool) -> tuple[DriveSetup, bool]:
    """A trip's states stand without its bundle, and then the starter serves to read the signals."""
    try:
        return setup_of(recording, config), not (has_states and recording.trip and not recording.trip.bundles())
    except UserError:
        if not has_states:
            raise
        return setup_of(recording, replace(config, model=STARTER, filter="default")), False


class _Published:
    """Reads forward only. A damaged trip may lack some states."""

    def __init__(self, trip: Trip) -> None:
        self._states: Iterator[State] = map(json.loads, trip.states())
        self._next = next(self._states, None)

    def at(self, t: int) -> State | None:
        while self._next and round(self._next["t"] * SECOND / TICK) < t // TICK:
            self._next = next(self._states, None)
        return self._next if self._next and round(self._next["t"] * SECOND / TICK) == t // TICK else None


class _Fates:
    def __init__(self, planned: Sequence[Planned]) -> None:
        self.all: list[Fate] = []
        self._by_number: dict[int, Fate] = {}
        self._to_come = deque(sorted(planned, key=lambda plan: plan.t))
        self._latest = {plan.message.number: plan.latest for plan in planned}
        self._paused: int | None = None

    def follow(self, t: int, events: Sequence[Event], state: State) -> None:
        while self._to_come and self._to_come[0].t <= t:
            self._submit(*self._to_come.popleft())
        for event in events:
            if event.kind == "submit":
                self._submit(t, "", Message(**event.data))
            elif event.kind == "cancel":
                self._settle(event.data["number"], "cancelled", t)
        for number in state["messages"]["deliver"]:
            self._settle(number, "delivered", t)
        for number in state["messages"]["expired"]:
            self._settle(number, "expired", t)
        speech = state["messages"].get("speech")  # which the first release did not have
        if speech and (fate := self._by_number.get(speech["message"])):
            fate.pauses += speech["status"] == "paused" and self._paused != speech["message"]
            fate.outcome = "dropped in a pause" if speech["status"] == "dropped" else fate.outcome
        self._paused = speech["message"] if speech and speech["status"] == "paused" else None

    def _submit(self, t: int, text: str, message: Message) -> None:
        self._by_number[message.number] = Fate(t / SECOND, message.priority, text)
        self.all.append(self._by_number[message.number])

    def _settle(self, number: int, outcome: str, t: int) -> None:
        if (fate := self._by_number.get(number)) and fate.settled is None:
            fate.outcome, fate.settled = outcome, min(t, self._latest.get(number, t)) / SECOND
