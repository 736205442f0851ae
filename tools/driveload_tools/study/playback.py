"""A driver's trips through the car's own engine. All that is learnt from a study, or scored on it, comes this way.

Only frames, samples, what is known of the road and the events that an estimator asks for reach the engine. Labels
and presses never do.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.core.channels import ROUTE
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.gate import GateSettings
from driveload.core.played import Played
from driveload.core.records import SECOND, TICK, Event, Floats, Inputs, Int64s
from driveload.core.route import MAP
from driveload.core.span import Span, join
from driveload.core.state import Road, State
from driveload.engine.engine import Engine, Stretch
from driveload.engine.scheduler import Jobs
from driveload.estimators.base import Estimator, Options, Snapshot
from driveload.roads.fixes import CHANNELS, Fixes, context_changes
from driveload.roads.table import RoadTable
from driveload.storage.exclusions import is_excluded
from driveload.storage.trip import Trip
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import Watch, report
from driveload.vehicles.model import Vehicle
from driveload.vehicles.profile import parse_vehicle
from driveload_native.gate import Gate
from driveload_native.level import LEVELS, P_HIGH_STEPS
from driveload_native.pipeline import READING

NO_MODELS = Bundle("the model", memoryview(b""), "", ())
_NO_READINGS = np.zeros(0, READING)

# A trip is played many times, and checked against physics only at the first.
_contradictions: dict[tuple[object, ...], tuple[str, ...]] = {}


class Measured(NamedTuple):
    """Each has a row for each tick that was asked for."""

    ticks: Int64s
    features: NDArray[np.int32]
    readings: NDArray[np.void]
    roads: list[Road | None]  # the filter's context, as far as the engine was told it

    @property
    def p_high(self) -> Floats:
        """As the state has it, and NaN while the level is unknown."""
        return np.where(self.readings["level"], self.readings["shown"] / P_HIGH_STEPS, np.nan)

    @property
    def level(self) -> NDArray[np.str_]:
        return np.take(LEVELS, self.readings["level"])


class DriverHistory:
    """What is known of a driver between trips: what the estimators save, and the norm in each vehicle."""

    def __init__(self) -> None:
        self._by_vehicle: dict[str, Driver] = {}
        self._saved: Mapping[str, Any] = {}

    def driver_in(self, vehicle: Vehicle | None) -> Driver:
        return replace(self._by_vehicle.get(vehicle.name if vehicle else "", Driver()), saved=self._saved)

    def add(self, playback: "Playback") -> None:
        """A trip that has been played to its end."""
        if carries_over(playback.trip):
            driver = playback.engine.driver
            self._by_vehicle[playback.engine.kernel.vehicle_name], self._saved = driver, driver.saved


class Playback:
    """One open trip and an engine for it. It is played once: with the gate by `play` or `step`, or else in bulk."""

    def __init__(
        self,
        trip: Trip,
        history: DriverHistory | None = None,
        bundle: Bundle = NO_MODELS,
        filter_name: str | None = None,
        options: Options | None = None,
        features: Sequence[Feature] = (),
        estimators: Sequence[Estimator] | None = (),
        other_gates: Sequence[GateSettings] = (),
        every: int = TICK,
    ) -> None:
        """The arguments from `bundle` on are the engine's. By default it has no filter and no estimators.

        The `features` are wanted at each multiple of `every`, which is much less work if that is of whole seconds.
        """
        self._every, is_timed = every, every % SECOND == 0
        self.trip, vehicle = trip, vehicle_of(trip)
        driver = history.driver_in(vehicle) if history else None
        try:
            self.engine = Engine(
                bundle,
                vehicle,
                trip.header.channels,
                driver,
                filter_name,
                options=options,
                features=() if is_timed else features,
                timed=features if is_timed else (),
                estimators=estimators,
                other_gates=other_gates,
                explains=False,
            )
        except UserError as error:
            raise self._naming_trip(error) from None
        self.engine.kernel.disbelieve(contradicted(trip, vehicle))
        self.positions = np.array(self.engine.kernel.positions(features), np.intp)  # of `features`, in the kernel
        self.commands: Sequence[Event] = ()  # for `spans` to add
        self._event_kinds = {kind for estimator in estimators or () for kind in estimator.event_kinds}
        self._jobs = Jobs()

    def spans(self) -> Iterator[Span]:
        """With the events that the given estimators take. A command goes to the first tick at or after it."""
        waiting = deque(self.commands)
        for span in self.trip.spans():
            events: dict[int, tuple[Event, ...]] = {}
            if self._event_kinds:
                for tick in span.events.keys() & span.ticks.tolist():
                    events[tick] = tuple(event for event in span.events[tick] if event.kind in self._event_kinds)
            while waiting and waiting[0].t <= span.ticks[-1]:
                tick = span.ticks.item(span.ticks.searchsorted(waiting[0].t))
                events[tick] = (*events.get(tick, ()), waiting.popleft())
            yield replace(span, events=events)

    def step(self, t: int, inputs: Inputs) -> State:
        """One tick. The estimators' jobs are run at once, as in a replay."""
        if not self._jobs.answers.empty():
            answers = (Event(t, *answer) for answer in self._jobs.take_answers())
            inputs = inputs._replace(events=(*inputs.events, *answers))
        try:
            state = self.engine.step(t, inputs)
        except UserError as error:
            raise self._naming_trip(error) from None
        while self.engine.new_jobs:
            self._jobs.start(self.engine.new_jobs.pop(0))
        return state

    def play(self, span: Span, channels: Sequence[int] = (), asked: Sequence[tuple[Gate, str]] = ()) -> Played:
        """As a `step` for each tick of one of its spans, and many times faster. The rest is as for `Engine.play`."""
        return self.engine.play(span, self.step, self._jobs.answers.qsize, channels, asked)

    def stretches(self) -> Iterator[Stretch]:
        """The whole trip in bulk. One ends wherever an estimator has run or the road has changed."""
        for span in self.spans():
            yield from self._run(span)

    def snapshots(self, seconds: int) -> Iterator[Snapshot]:
        """In bulk, pausing at each multiple of so many seconds. A snapshot's kernel goes on with the next."""
        every = seconds * SECOND
        for span in self.spans():
            snapshots = (stretch.snapshot for stretch in self._run(span, every, pause=True))
            yield from (snapshot for snapshot in snapshots if snapshot.t % every == 0)

    def measure(self) -> Measured:
        """The whole trip in bulk, with a row for each multiple of `every`."""
        every, ticks, readings = self._every, [np.zeros(0, np.int64)], [_NO_READINGS]
        features = [np.zeros((0, len(self.positions)), np.int32)]
        roads: list[Road | None] = []
        for span in self.spans():
            wanted = span.ticks % every == 0
            values = np.empty((wanted.sum(), len(self.engine.kernel.features)), np.int32)
            start = 0
            for stretch in self._run(span, every, values):
                end = start + len(stretch.readings)
                readings.append(stretch.readings[wanted[start:end]])
                roads += [stretch.road] * len(readings[-1])
                start = end
            ticks.append(span.ticks[wanted])
            features.append(values.take(self.positions, axis=1))
        return Measured(np.concatenate(ticks), np.concatenate(features), join(readings, _NO_READINGS), roads)

    def _run(self, span: Span, *arguments: Any, **keywords: Any) -> Iterator[Stretch]:
        try:
            yield from self.engine.run(span, *arguments, **keywords)
        except UserError as error:
            raise self._naming_trip(error) from None

    def _naming_trip(self, error: UserError) -> UserError:
        return UserError(f"{self.trip.path}: {error}")


def playbacks(
    trips: Sequence[Path],
    features: Sequence[Feature] = (),
    workload: Sequence[Model] = (),
    estimators: Callable[[Path], Sequence[Estimator]] = lambda _: (),
    road_table: Path | None = None,
    with_road: bool = False,
    models: Sequence[Model] = (),
    every: int = TICK,
) -> Iterator[Playback]:
    """For one driver's trips. Each is to be played before the next is asked for, which starts from what it learnt.

    `workload` are the quantised parts of a filter, and `estimators` gives fresh ones for each trip, which find their
    quantised `models` here. Finding the road takes time, so the engine is told it only `with_road`, or where the filter
    or a feature depends on it.
    """
    history, bundle = DriverHistory(), replace(NO_MODELS, models=(*workload, *models))
    filter_name = workload[0].name if workload else None
    for path in trips:
        running = estimators(path)
        with Trip(path, kinds=["context", *(kind for each in running for kind in each.event_kinds)]) as trip:
            playback = Playback(trip, history, bundle, filter_name, features=features, estimators=running, every=every)
            if with_road or workload or any(map(playback.engine.kernel.reads, ROUTE)):
                playback.commands = road_commands(trip, road_table)
            yield playback
            history.add(playback)


def carries_over(trip: Trip) -> bool:
    """Whether later trips start from what was learnt in it: not if it is excluded, or noted as `independent`."""
    return not (trip.header.notes.get("independent") or is_excluded(trip.path))


def vehicle_of(trip: Trip) -> Vehicle | None:
    return parse_vehicle(trip.header.vehicle, f"the profile in {trip.path}") if trip.header.vehicle else None


def road_commands(trip: Trip, road_table: Path | None) -> list[Event]:
    """The `context` commands of a trip that was opened with them. A `road_table` stands in for the car's map.

    A profile that the car was told is left out, since it may come from the labels.
    """
    recorded = trip.events("context")
    commands = [
        Event(t, kind, {key: value for key, value in data.items() if key != "profile"}) for t, kind, data in recorded
    ]
    if not road_table:
        return commands
    supplied = (command for command in commands if command.data.get("source") != MAP)
    return sorted([*supplied, *_map_commands(trip.path, road_table)], key=lambda command: command.t)


def has_road(path: Path, road_table: Path | None) -> bool:
    """Whether the engine ever knows the kind of road."""
    with Trip(path, kinds=["context"]) as trip:
        playback = Playback(trip)
        playback.commands = road_commands(trip, road_table)
        return any(stretch.road for stretch in playback.stretches())


def is_on_map(path: Path, road_table: Path) -> bool:
    return any(command.data.get("road") for command in _map_commands(path, road_table))


def _map_commands(path: Path, road_table: Path) -> Iterator[Event]:
    """Those that the map would have given. A position is too fine to be a feature, so this goes tick by tick."""
    with Trip(path, kinds=()) as trip, RoadTable(road_table) as table:
        playback, fixes = Playback(trip), Fixes()
        command = None
        for t, inputs in chain.from_iterable(trip.spans()):
            playback.step(t, inputs._replace(events=(command,)) if command else inputs)
            command = None
            fix = fixes.take(t, *map(playback.engine.reading, CHANNELS))
            if fix and (changes := context_changes(table.route(fix), playback.engine.mapped_route)):
                command = Event(t + TICK, "context", changes)
                yield command


def contradicted(trip: Trip, vehicle: Vehicle | None) -> tuple[str, ...]:
    status = trip.path.stat()
    key = trip.path, status.st_ino, status.st_mtime_ns, trip.duration
    if key not in _contradictions:
        found = Watch(vehicle, Declarations(vehicle)).whole((span.frames, span.samples) for span in trip.spans())
        if found.channels:
            report(str(trip.path), found)
        _contradictions[key] = found.channels
    return _contradictions[key]
