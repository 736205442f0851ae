"""The engine with what surrounds it at each tick: commands before, and sinks and the trip after.

Devices and the loop count `now`, from the runtime's start. Each drive's engine, trip and sinks count `t`, from its own.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.channels import Channels
from driveload.core.driver import Assignment, Driver
from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import CONTRADICTION, NO_SAMPLES, SAMPLE, SECOND, TICK, Event, Frames, Inputs
from driveload.core.span import join
from driveload.core.state import State
from driveload.engine.engine import Command, Engine
from driveload.engine.scheduler import Jobs
from driveload.estimators.base import Job, Options
from driveload.sinks.lines import StateLines
from driveload.sources.clock import Clock
from driveload.vehicles.model import Vehicle

if TYPE_CHECKING:
    from driveload.service.map_feed import MapFeed
    from driveload.service.trip_keeper import TripKeeper
    from driveload.vehicles.check.physics import Watch

log = logging.getLogger(__name__)

# A sink gets each state with its JSON line, and must not wait for anything.
Sink = Callable[[int, State, bytes], None]

SWAP = "bundle"  # the kind of event that changes the model, to the one with its `checksum`
DRIVER_SAVED_EVERY = 30 * SECOND
MARKERS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Start:
    bundle: Bundle
    vehicle: Vehicle | None
    channels: Channels
    filter: str
    origin: str  # as a trip's header has it
    driver: Driver = field(default_factory=Driver)
    condition: str | None = None
    phase: str = "main"
    options: Options = field(default_factory=Options)
    # Of what is replayed, for the copy that is recorded.
    drive_ids: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    labels: tuple[Label, ...] = ()
    later_bundles: Mapping[str, Bundle] = field(default_factory=dict)  # by checksum, for its swaps
    answered: bool = False  # its inputs include the answers to the estimators' jobs

    def new_engine(self) -> Engine:
        return Engine(self.bundle, self.vehicle, self.channels, self.driver, self.filter, self.phase, self.options)


def shifted(inputs: Inputs, offset: int) -> Inputs:
    events = tuple(_shifted_event(event, offset) for event in inputs.events)
    return Inputs(_shifted_records(inputs.frames, offset), _shifted_records(inputs.samples, offset), events)


def _shifted_records(records: Frames, offset: int) -> Frames:
    if len(records):
        records = np.frombuffer(bytearray(records.tobytes()), records.dtype)  # `copy` would go field by field
        records["t"] += offset
    return records


def _shifted_event(event: Event, offset: int) -> Event:
    at = event.data.get("at")
    return Event(event.t + offset, event.kind, {**event.data, "at": at + offset} if type(at) is int else event.data)


class JobsOnThreads(Jobs):
    """For the car and for clients, which cannot wait. Jobs take turns, since a network is for one thread at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._turn = threading.Lock()

    def start(self, job: Job) -> None:
        threading.Thread(target=self._run, args=[job], name="aside", daemon=True).start()

    def _run(self, job: Job) -> None:
        try:
            with self._turn:
                super().start(job)
        except Exception:  # the drive goes on without that estimate
            log.exception("an estimator's job failed")


class RecordedJobs(Jobs):
    """For a trip that is replayed with its own models, and so has the answers among its inputs."""

    def start(self, job: Job) -> None:
        pass


class Runtime:
    def __init__(self, start: Start) -> None:
        self.start = start
        self.engine = start.new_engine()
        self.bundles = {start.bundle.checksum: start.bundle, **start.later_bundles}  # that a swap may name
        self.keeper: TripKeeper | None = None
        self.map: MapFeed | None = None
        self.watch: Watch | None = None  # in a car; a recording is checked as it is read
        self.now = 0  # at the latest tick
        self.sinks: list[Sink] = []
        # Between ticks the one thread sleeps, unless it has clients to serve.
        self.wait: Callable[[Clock, int], None] = lambda clock, now: clock.sleep_until(now)
        # Each is given the driver now and then, and before another takes over.
        self.driver_keepers: list[Callable[[Driver], None]] = []
        self.jobs = Jobs()
        self._line_of = StateLines()
        self._began = 0
        self._commands: list[Command] = []
        self._samples: list[tuple[int, int, int]] = []
        self._markers: deque[Event] = deque(maxlen=MARKERS_SHOWN)

    @property
    def study(self) -> Assignment:
        """From the next tick on."""
        names = [self.engine.driver_name, *(event.data["name"] for event in self.waiting("driver"))]
        return Assignment(names[-1], self.start.condition, self.start.phase)

    @property
    def has_samples(self) -> bool:
        return bool(self._samples)

    def markers(self) -> list[dict[str, Any]]:
        latest = [*self._markers, *self.waiting("marker")][-MARKERS_SHOWN:]
        return [{"t": marker.t / SECOND, "text": marker.data.get("text")} for marker in latest]

    def command(self, kind: str, data: Mapping[str, Any]) -> None:
        """The next tick takes it as an input, so the trip has it and a replay repeats it."""
        self._commands.append((kind, data))

    def waiting(self, kind: str) -> list[Event]:
        """The commands of one kind that the next tick will take."""
        return [Event(self.now + TICK - self._began, *command) for command in self._commands if command[0] == kind]

    def supply(self, readings: Iterable[tuple[int, int]], ago: int) -> None:
        """Channels and values for the next tick, likewise. They are stamped `ago` nanoseconds before it."""
        self._samples += [(-ago, channel, value) for channel, value in readings]

    def tick(self, now: int, inputs: Inputs) -> State:
        self.now, t = now, now - self._began
        if self._began:
            inputs = shifted(inputs, -self._began)
        if not self.jobs.answers.empty():
            self._commands += self.jobs.take_answers()
        if self._commands:
            events = tuple(Event(t, *command) for command in self._commands)
            inputs, self._commands = inputs._replace(events=inputs.events + events), []
        if self._samples:
            samples, self._samples = np.array(self._samples, SAMPLE), []
            samples["t"] += t
            inputs = inputs._replace(samples=join([inputs.samples, samples], NO_SAMPLES))
        if t % DRIVER_SAVED_EVERY == 0:
            self.keep_driver()
        return self._step(t, inputs)

    def begin(self, start: Start, opening: Iterable[Command], record: bool) -> None:
        """Between ticks, ends the drive and begins another, with a fresh engine and a trip of its own.

        Its time 0 is the moment of the latest tick, so every input falls in just one of the two. Its first tick takes
        only `opening`, and the messages and the context that still hold.
        """
        same_driver = start.driver.name == self.engine.driver_name
        commands = [*self.engine.handover(self.now - self._began, same_driver), *opening]
        self.keep_driver()
        self.start, self.engine, self._began = start, start.new_engine(), self.now
        self._markers.clear()
        if self.keeper and record:
            self.keeper.begin_trip(start)
        elif self.keeper:
            self.keeper.end_trip()
        self._step(0, Inputs(events=tuple(Event(0, *command) for command in commands)))

    def keep_driver(self) -> None:
        for keep in self.driver_keepers:
            keep(self.engine.driver)

    def _swap(self, t: int, checksum: str) -> None:
        if checksum not in self.bundles:
            raise UserError(f"the trip lacks the bundle that it changed to at {t / SECOND} s; give one with --model")
        bundle = self.bundles[checksum]
        self.engine.swap(bundle)
        self.start = replace(self.start, bundle=bundle)
        if self.keeper:
            self.keeper.add_bundle(bundle)

    def _step(self, t: int, inputs: Inputs) -> State:
        for event in inputs.events:
            if event.kind == "driver":
                self.keep_driver()
            elif event.kind == "marker":
                self._markers.append(event)
            elif event.kind == SWAP:
                self._swap(t, str(event.data.get("checksum")))
        state = self.engine.step(t, inputs)
        while self.engine.new_jobs:
            self.jobs.start(self.engine.new_jobs.pop(0))
        if self.map and (found := self.map.update(t, self.engine)):
            self.command("context", found)
        if self.watch and (news := self.watch.follow(shifted(inputs, self._began) if self._began else inputs)):
            self.command(CONTRADICTION, news.data)
        line = self._line_of(state) if self.sinks or self.keeper else b""
        for sink in self.sinks:
            sink(t, state, line)
        if self.keeper:
            self.keeper.record(t, inputs, line, self.engine.new_labels)
        return state
