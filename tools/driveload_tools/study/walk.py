"""A driver's trips through the car's own kernel. All that is learnt from a study, or scored on it, comes this way."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model, own_channels
from driveload.core.channels import ROUTE
from driveload.core.driver import Answers, Driver
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import SECOND, TICK, Event, Int64s
from driveload.core.span import Span
from driveload.core.state import Motion, Road, Workload
from driveload.engine.context import Context
from driveload.engine.kernel import Kernel
from driveload.estimators.base import Estimator, Snapshot
from driveload.estimators.table import ROLES
from driveload.estimators.workload import WorkloadEstimator
from driveload.storage.exclusions import is_excluded
from driveload.storage.trip import Trip
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import Watch, report
from driveload.vehicles.model import Vehicle
from driveload.vehicles.profile import parse_vehicle
from driveload_native.pipeline import MOTIONS, READING

# A trip is walked many times, and checked only at the first.
_found: dict[tuple[object, ...], tuple[str, ...]] = {}

Cuts = Callable[[Int64s], Iterable[int]]  # from a span's ticks, the positions at which a new one begins
_DAMAGE = TypeError, ValueError, OverflowError


def contradicted(trip: Trip, vehicle: Vehicle | None) -> tuple[str, ...]:
    status = trip.path.stat()
    key = trip.path, status.st_ino, status.st_mtime_ns, trip.duration
    if key not in _found:
        found = Watch(vehicle, Declarations(vehicle)).whole((span.frames, span.samples) for span in trip.spans())
        if found.channels:
            report(str(trip.path), found)
        _found[key] = found.channels
    return _found[key]


class Measured(NamedTuple):
    """Each array has a row for each tick that was kept."""

    ticks: Int64s
    features: NDArray[np.int32]
    readings: NDArray[np.void]


class Walk:
    """One open trip and its kernel, to be run once: by `measure`, `stops` or `spans`."""

    def __init__(
        self,
        trip: Trip,
        features: Sequence[Feature] = (),
        workload: Sequence[Model] = (),
        estimators: Sequence[Estimator] = (),
    ) -> None:
        """With the quantised parts of a `workload` filter, the readings have its posterior."""
        self.trip, self.vehicle, self.estimators = trip, vehicle_of(trip), estimators
        channels = trip.header.channels.extended(own_channels(workload))
        wanted = [*features, *(feature for part in workload for feature in part.features)]
        wanted += [feature for each in estimators for feature in each.features_in(channels)]
        try:
            self.kernel = kernel = Kernel(self.vehicle, channels, wanted)
            if workload:
                self.workload = WorkloadEstimator(workload, kernel.channels, kernel.features)
                kernel.pipeline.filter = self.workload.filter
        except ValueError as error:
            raise UserError(f"{trip.path}: the model cannot run on this trip: {error}") from None
        kernel.disbelieve(contradicted(trip, self.vehicle))
        self.context = Context(kernel.pipeline.route)
        self.positions = kernel.positions(features)
        for each in estimators:
            each.positions = np.array(kernel.positions(each.features), np.intp)
        self._published: dict[str, Any] = dict.fromkeys(ROLES)

    @property
    def reads_route(self) -> bool:
        return any(map(self.kernel.reads, ROUTE))

    def measure(
        self,
        every: int = TICK,
        steering: Mapping[int, Road | None] = MappingProxyType({}),
        commands: Sequence[Event] | None = None,
    ) -> Measured:
        """The whole trip, at each multiple of `every`. The filter takes each road of `steering` from its time on."""
        found = [Measured(np.zeros(0, np.int64), np.zeros((0, len(self.positions)), np.int32), np.zeros(0, READING))]
        waiting, changes = deque(steering.items()), list(steering)
        for span in self.spans(commands, lambda ticks: np.searchsorted(ticks, changes).tolist()):
            while waiting and waiting[0][0] <= span.ticks[0]:
                self.workload.set_context(waiting.popleft()[1], None)
            saved = span.ticks % every == 0
            values = np.empty((saved.sum(), len(self.kernel.features)), np.int32)
            readings = self.kernel.run(span, values, every)
            found.append(Measured(span.ticks[saved], values.take(self.positions, axis=1), readings[saved]))
        return Measured._make(map(np.concatenate, zip(*found, strict=True)))

    def stops(self, seconds: int, commands: Sequence[Event] | None = None) -> Iterator[Snapshot]:
        """Pauses after each multiple of so many seconds. Estimators take the events that the trip was opened for."""
        every = seconds * SECOND
        for span in self.spans(commands, lambda ticks: (np.flatnonzero(ticks % every == 0) + 1).tolist()):
            for event in (event for t in span.ticks.tolist() for event in span.events.get(t, ())):
                for each in self.estimators:
                    if event.kind in each.event_kinds:
                        each.take(event)
            motion = MOTIONS[self.kernel.run(span)["motion"][-1]]
            if (t := int(span.ticks[-1])) % every == 0:
                yield self._scene(t, motion)

    def _scene(self, t: int, motion: Motion | None) -> Snapshot:
        """Nothing is known of workload or the driver's presses."""
        self.context.follow()
        unknown: Workload = {"p_high": None, "level": "unknown"}
        return Snapshot(t, self.kernel, motion, unknown, self.context.route, None, Answers(), self._published, [])

    def spans(self, commands: Sequence[Event] | None = None, before: Cuts = lambda _: ()) -> Iterator[Span]:
        """For the kernel to run, each after the `context` commands that are due. `before` gives more places to cut.

        The commands are the trip's own unless others are given. Reading them is spared where nothing depends on them.
        """
        if commands is None:
            commands = recorded_commands(self.trip.path) if self.reads_route else ()
        waiting, times = deque(commands), [command.t for command in commands]
        with suppress(*_DAMAGE):  # which `_obey` reports
            times.extend(t + round(data["lasts"] * SECOND) for t, _, data in commands if "lasts" in data)
        due = np.array(times, float)
        for span in self.trip.spans():
            cuts = {0, *before(span.ticks), *np.unique(np.searchsorted(span.ticks, due)).tolist(), len(span.ticks)}
            for start, end in pairwise(sorted(cuts)):
                t = int(span.ticks[start])
                while waiting and waiting[0].t <= t:
                    self._obey(waiting.popleft())
                if t >= self.context.next_expiry:
                    self.context.expire(t)
                self.context.follow()
                yield span.part(start, end)

    def _obey(self, command: Event) -> None:
        try:
            self.context.supply(command.t, command.data)
        except _DAMAGE as error:
            raise UserError(
                f"{self.trip.path}: the 'context' command at {command.t / SECOND} s is damaged: {error}"
            ) from None


class Memory:
    """What is known of a driver between trips: what estimators keep, and the norm in each vehicle."""

    def __init__(self) -> None:
        self._drivers: dict[str, Driver] = {}
        self._saved: Mapping[str, Any] = {}

    def driver_in(self, vehicle: Vehicle | None) -> Driver:
        return replace(self._drivers.get(vehicle.name if vehicle else "", Driver()), saved=self._saved)

    def note(self, trip: Trip, vehicle: Vehicle | None, driver: Driver) -> None:
        """As they were at the end of this trip."""
        if leaves_a_mark(trip):
            self._drivers[vehicle.name if vehicle else ""], self._saved = driver, driver.saved


def leaves_a_mark(trip: Trip) -> bool:
    """A trip that is noted as `independent`, or is excluded, leaves none on those that follow."""
    return not (trip.header.notes.get("independent") or is_excluded(trip.path))


def walks(
    trips: Sequence[Path],
    features: Sequence[Feature] = (),
    workload: Sequence[Model] = (),
    estimators: Callable[[Path], Sequence[Estimator]] = lambda _: (),
    events: Collection[str] = (),
) -> Iterator[Walk]:
    """Each is to be run before the next is asked for. `estimators` gives fresh ones for each trip."""
    memory = Memory()
    for path in trips:
        with Trip(path, kinds=events) as trip:
            walk = Walk(trip, features, workload, estimators(path))
            walk.kernel.driver = driver = memory.driver_in(walk.vehicle)
            for each in walk.estimators:
                each.begin_driver(driver.saved.get(each.role))
            yield walk
            saved = {each.role: each.saved for each in walk.estimators}
            memory.note(trip, walk.vehicle, replace(walk.kernel.driver, saved=saved))


def recorded_commands(path: Path) -> list[Event]:
    with Trip(path, kinds=["context"]) as trip:
        return trip.events("context")


def vehicle_of(trip: Trip) -> Vehicle | None:
    return parse_vehicle(trip.header.vehicle, f"the profile in {trip.path}") if trip.header.vehicle else None
