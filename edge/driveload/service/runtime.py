"""The engine with what surrounds it at each tick: commands before, and sinks and the trip after.

Devices and the loop count `now`, from the runtime's start. Each drive's engine, trip and sinks count `t`, from its own.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.driver import Assignment, Driver
from driveload.core.errors import UserError
from driveload.core.played import Played
from driveload.core.records import CONTRADICTION, NO_SAMPLES, SAMPLE, SECOND, TICK, Event, Frames, Inputs
from driveload.core.span import Span, join
from driveload.core.state import State
from driveload.engine.engine import Command, Engine
from driveload.engine.scheduler import Jobs
from driveload.estimators.base import Job
from driveload.service.config import Config, DriveSetup
from driveload.sinks import Feed, Output
from driveload_native.json_lines import JsonLines

if TYPE_CHECKING:
    from driveload.service.drive_store import DriveStore
    from driveload.service.map_feed import MapFeed
    from driveload.storage.folder import DataFolder
    from driveload.vehicles.check.physics import Watch

log = logging.getLogger(__name__)

# An output, or anything else that follows the states. It gets each with its JSON line, and must not wait.
Sink = Callable[[int, State, bytes], None]

SWAP = "bundle"  # the kind of event that changes the model, to the one with its `checksum`
DRIVER_SAVED_EVERY = 30 * SECOND
MARKERS_SHOWN = 5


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
        threading.Thread(target=self._run, args=[job], name="job", daemon=True).start()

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
    def __init__(
        self,
        setup: DriveSetup,
        engine: Engine | None = None,
        jobs: Jobs | None = None,
        store: "DriveStore | None" = None,
        map_feed: "MapFeed | None" = None,
        watch: "Watch | None" = None,
    ) -> None:
        """`watch` checks live inputs against physics. A recording needs none, since it is checked as it is read."""
        self.setup = setup
        self.engine = engine or setup.new_engine()
        self.jobs = jobs or Jobs()
        self.store = store
        self.map = map_feed
        self.now = 0  # at the latest tick
        self.sinks: list[Sink] = []
        self.outputs: dict[str, Output] = {}  # the sinks that `status` reports, by name
        # Each is given the driver now and then, and before another takes over.
        self.driver_listeners: list[Callable[[Driver], None]] = [store.save_driver] if store else []
        self._watch = watch
        self._bundles = {setup.bundle.checksum: setup.bundle, **setup.later_bundles}  # that a swap may name
        self._line_of = JsonLines().line_of
        self._began = 0
        self._commands: list[Command] = []
        self._samples: list[tuple[int, int, int]] = []
        self._markers: deque[Event] = deque(maxlen=MARKERS_SHOWN)

    @property
    def assignment(self) -> Assignment:
        """From the next tick on."""
        names = [self.engine.driver_name, *(event.data["name"] for event in self.waiting("driver"))]
        return Assignment(names[-1], self.setup.condition, self.setup.phase)

    @property
    def has_samples(self) -> bool:
        return bool(self._samples)

    def add_outputs(self, outputs: Mapping[str, Output], feed: Feed | None = None) -> None:
        for output in outputs.values():
            output.begin(feed or Feed(lambda: self.engine))
        self.outputs |= outputs
        self.sinks += outputs.values()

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
            self.save_driver()
        return self._step(t, inputs)

    def play(self, span: Span, channels: Sequence[int] = (), priorities: Sequence[str] = ()) -> Played:
        """As a `tick` for each of a recording's, and many times faster while nothing has to follow every one.

        The result has the signals at the positions `channels`, and the room for messages of these `priorities`.
        """
        asked = [(self.engine.gates[0], priority) for priority in priorities]
        played = self.engine.play(span, self.tick, self._needs_tick, channels, asked)
        self.now = span.ticks.item(-1)
        return played

    def begin(self, setup: DriveSetup, opening: Iterable[Command], record: bool) -> None:
        """Between ticks, ends the drive and begins another, with a fresh engine and a trip of its own.

        Its time 0 is the moment of the latest tick, so every input falls in just one of the two. Its first tick takes
        only `opening`, and the messages and the context that still hold.
        """
        same_driver = setup.driver.name == self.engine.driver_name
        commands = [*self.engine.handover(self.now - self._began, same_driver), *opening]
        self.save_driver()
        self.setup, self.engine, self._began = setup, setup.new_engine(), self.now
        self._markers.clear()
        if self.store and record:
            self.store.begin_trip(setup)
        elif self.store:
            self.store.end_trip()
        self._step(0, Inputs(events=tuple(Event(0, *command) for command in commands)))

    def save_driver(self) -> None:
        for listener in self.driver_listeners:
            listener(self.engine.driver)

    def prepare_swap(self, bundle: Bundle) -> None:
        """For the event that will name it. Those prepared earlier are let go."""
        self._bundles = {bundle.checksum: bundle}

    def _needs_tick(self) -> object:
        return self.sinks or self.store or self.map or self._watch or self._commands or not self.jobs.answers.empty()

    def _swap(self, t: int, checksum: str) -> None:
        if checksum not in self._bundles:
            raise UserError(f"the trip lacks the bundle that it changed to at {t / SECOND} s; give one with --model")
        bundle = self._bundles[checksum]
        self.engine.swap(bundle)
        self.setup = replace(self.setup, bundle=bundle)
        if self.store:
            self.store.add_bundle(bundle)

    def _step(self, t: int, inputs: Inputs) -> State:
        for event in inputs.events:
            if event.kind == "driver":
                self.save_driver()
            elif event.kind == "marker":
                self._markers.append(event)
            elif event.kind == SWAP:
                self._swap(t, str(event.data.get("checksum")))
        state = self.engine.step(t, inputs)
        while self.engine.new_jobs:
            self.jobs.start(self.engine.new_jobs.pop(0))
        if self.map and (found := self.map.update(t, self.engine)):
            self.command("context", found)
        if self._watch and (
            contradiction := self._watch.follow(shifted(inputs, self._began) if self._began else inputs)
        ):
            self.command(CONTRADICTION, contradiction.data)
        line = self._line_of(state) if self.sinks or self.store else b""
        for sink in self.sinks:
            sink(t, state, line)
        if self.store:
            self.store.record(t, inputs, line, self.engine.new_labels)
        return state


@contextmanager
def new_runtime(
    config: Config,
    setup: DriveSetup,
    served: bool,
    folder: "DataFolder | None" = None,
    protect_drivers: bool = False,
    watch: "Watch | None" = None,
) -> Iterator[Runtime]:
    """It is `served` if it has clients. The code for a map and for a data folder is imported only if there is one."""
    jobs = RecordedJobs() if setup.answered else JobsOnThreads() if served else Jobs()
    engine = setup.new_engine()  # first, so that a model that does not fit leaves no empty trip
    with ExitStack() as stack:
        map_feed = store = None
        if config.map:
            from driveload.service.map_feed import LiveMapFeed, MapFeed

            map_feed = stack.enter_context(closing((LiveMapFeed if setup.origin == "car" else MapFeed)(config.map)))
        if folder:
            from driveload.service.drive_store import DriveStore

            store = stack.enter_context(closing(DriveStore(folder, config, setup, served, protect_drivers)))
        runtime = Runtime(setup, engine, jobs, store, map_feed, watch)
        del engine  # or the first drive's would stay in memory for as long as the runtime runs
        if store:
            stack.callback(runtime.save_driver)
        if config.context:
            runtime.command("context", config.context)
        yield runtime
