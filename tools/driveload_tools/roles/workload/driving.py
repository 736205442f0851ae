"""A driver's trips through the car's own engine.

Only frames, samples and what is known of the road reach it. Labels, presses and other events never do.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle, read_bundle
from driveload.bundle.model import Model
from driveload.core.channels import ROUTE
from driveload.core.errors import UserError
from driveload.core.gate import GateSettings
from driveload.core.gate_summary import MESSAGE
from driveload.core.labels import Label, Profile
from driveload.core.records import SECOND, TICK, Event, Floats, Inputs, Int64s
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.estimators.base import JOB_ANSWER, OFF, Options
from driveload.estimators.table import ROLES
from driveload.storage.trip import Trip
from driveload_tools.study.guides import commands_of
from driveload_tools.study.labels import labels_of
from driveload_tools.study.walk import Memory, Walk, contradicted, vehicle_of

DEFAULT_GATE = GateSettings()


@dataclass(frozen=True, slots=True)
class Setup:
    """What runs in the engine, and what it is told. It can be sent to a worker."""

    bundle: bytes
    road_table: Path | None = None
    filter_name: str = "default"
    gate: GateSettings = DEFAULT_GATE
    other_gates: Collection[GateSettings] = ()  # to try too, on the trips that have labels
    roles: Collection[str] = ()  # that run beside the filter and the gate. The others are off
    added: Sequence[Model] = ()  # in place of the bundle's models of their roles
    knows_road: bool = True
    labelled_only: bool = False  # if so, the other trips give no Drive, but the driver is still learnt from them
    profile: Profile | None = None  # one that a trip was told is never used, since it may come from the labels


@dataclass(frozen=True, slots=True)
class Drive:
    """One trip. Each array has a row for each tick."""

    trip: Path
    ticks: Int64s
    labels: Sequence[Label]
    truth: Sequence[Event]  # the simulator's
    p_high: Floats  # NaN while the level is unknown
    level: NDArray[np.str_]
    reason: Sequence[str]  # the gate's
    speed: NDArray[np.float32]  # km/h, or NaN
    parked: NDArray[np.bool_]
    profiled: NDArray[np.bool_]  # whether a profile steers the filter
    has_room: dict[GateSettings, NDArray[np.bool_]]  # whether each gate would let an ordinary message begin


def drives(trips: Sequence[Path], setup: Setup) -> Iterator[Drive]:
    bundle, memory = _bundle_of(setup), Memory()
    for path in trips:
        with Trip(path, kinds=["truth"]) as trip:
            labels = labels_of(trip)
            if labels or not setup.labelled_only:
                yield _drive(trip, labels, bundle, setup, memory)
            elif setup.roles:
                _drive(trip, labels, bundle, setup, memory)
            else:  # only the norm outlasts the trip, and the kernel alone learns that many times faster
                walk = Walk(trip, workload=bundle.parts("workload", setup.filter_name))
                walk.kernel.driver = memory.driver_in(walk.vehicle)
                walk.measure(SECOND, commands=_commands(trip, setup))
                memory.note(trip, walk.vehicle, walk.kernel.driver)


def _bundle_of(setup: Setup) -> Bundle:
    bundle = read_bundle(memoryview(setup.bundle), "the model")
    replaced = {model.role for model in setup.added}
    return replace(bundle, models=(*(model for model in bundle.models if model.role not in replaced), *setup.added))


def _drive(trip: Trip, labels: Sequence[Label], bundle: Bundle, setup: Setup, memory: Memory) -> Drive:
    vehicle = vehicle_of(trip)
    driver, off = memory.driver_in(vehicle), {role: OFF for role in ROLES if role not in setup.roles}
    cars = {}
    for gate in dict.fromkeys([setup.gate, *(setup.other_gates if labels else ())]):
        options = Options(off, trust_simulated=True, gate=gate)
        try:
            engine = Engine(bundle, vehicle, trip.header.channels, driver, setup.filter_name, options=options)
            engine.kernel.disbelieve(contradicted(trip, vehicle))
        except UserError as error:
            raise UserError(f"{trip.path}: {error}") from None
        cars[gate] = _Car(engine, trip.path, watched=gate == setup.gate)
    ticks = []
    for steps in _steps(trip, setup):
        ticks += [t for t, _ in steps]
        for car in cars.values():
            car.drive(steps)
    scored = cars[setup.gate]
    memory.note(trip, vehicle, scored.engine.driver)
    return Drive(
        trip.path,
        np.array(ticks, np.int64),
        labels,
        trip.events("truth") if trip.header.origin == "simulated" else [],
        np.array(scored.p_high, float),
        np.array(scored.level, str),
        scored.reason,
        np.array(scored.speed, np.float32),
        np.array(scored.parked, bool),
        np.array(scored.profiled, bool),
        {gate: np.array(car.has_room, bool) for gate, car in cars.items()},
    )


class _Car:
    """An engine whose jobs are run at once, as in a replay. Only the states of one that is `watched` are kept."""

    def __init__(self, engine: Engine, trip: Path, watched: bool) -> None:
        self.engine, self._trip, self._watched = engine, trip, watched
        self.has_room: list[bool] = []
        self.p_high: list[float | None] = []
        self.level: list[str] = []
        self.reason: list[str] = []
        self.speed: list[float | None] = []
        self.parked: list[bool] = []
        self.profiled: list[bool] = []
        self._answers: tuple[Event, ...] = ()

    def drive(self, steps: Sequence[tuple[int, Inputs]]) -> None:
        engine = self.engine
        for t, inputs in steps:
            if self._answers:
                inputs, self._answers = inputs._replace(events=inputs.events + self._answers), ()
            try:
                state = engine.step(t, inputs)
            except UserError as error:
                raise UserError(f"{self._trip}: {error}") from None
            if engine.new_jobs:
                self._answers = tuple(Event(t + TICK, JOB_ANSWER, data) for job in engine.new_jobs if (data := job()))
                engine.new_jobs.clear()
            self.has_room.append(engine.has_room(MESSAGE.priority, MESSAGE.duration))
            if self._watched:
                self.p_high.append(state["workload"]["p_high"])
                self.level.append(state["workload"]["level"])
                self.reason.append(state["why"]["reason"])
                self.speed.append(engine.kernel.reading("speed"))
                self.parked.append(state["motion"] == "parked")
                self.profiled.append(state["profile"] is not None and state["profile"]["steers"])


def _commands(trip: Trip, setup: Setup) -> list[Event]:
    commands = [Event(0, "context", {"profile": setup.profile})] if setup.profile else []
    for t, kind, data in commands_of(trip.path, setup.road_table) if setup.knows_road else ():
        commands.append(Event(t, kind, {key: value for key, value in data.items() if key != "profile"}))
    return commands


def _steps(trip: Trip, setup: Setup) -> Iterator[list[tuple[int, Inputs]]]:
    """A span at a time. A command is taken by the first tick at or after it."""
    waiting = deque(_commands(trip, setup))
    route = [trip.header.channels.index(name) for name in ROUTE]
    for span in trip.spans():
        events: dict[int, tuple[Event, ...]] = {}
        while waiting and waiting[0].t <= span.ticks[-1]:
            tick = span.ticks.item(span.ticks.searchsorted(waiting[0].t))
            events[tick] = (*events.get(tick, ()), waiting.popleft())
        yield list(replace(span if setup.knows_road else _without(span, route), events=events))


def _without(span: Span, channels: Sequence[int]) -> Span:
    kept = ~np.isin(span.samples["channel"], channels)
    return replace(span, samples=span.samples[kept], sample_ends=np.append(0, kept.cumsum())[span.sample_ends])
