"""Plays a recording through a runtime: how its drive begins, which of its events count, and the loop."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from driveload.bundle.loading import Bundle, load_bundle, read_bundle
from driveload.bundle.model import own_channels
from driveload.core.channels import DRIVING
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.gate import GateSettings, read_gate
from driveload.core.records import SECOND, TICK, Event, Inputs
from driveload.core.route import MAP
from driveload.core.settings import Section
from driveload.core.span import Span
from driveload.core.state import State
from driveload.estimators.base import JOB_ANSWER, Options
from driveload.estimators.table import usual_channels
from driveload.service.config import Config, DriveSetup
from driveload.service.runtime import SWAP, Runtime, new_runtime, shifted
from driveload.sources.clock import Clock, Wait
from driveload.sources.recording import Recording, open_recording, report_counts
from driveload.storage.schema import TripHeader
from driveload.vehicles.check.physics import Watch
from driveload_native.level import WARM_UP

if TYPE_CHECKING:
    from driveload.sources.logs.all_frames import AllFrames
    from driveload.sources.tables.spreadsheet import Sheet

log = logging.getLogger(__name__)

Steps = Iterator[tuple[int, Inputs]]

_HEAD = 1 << 20


def open_source(
    source: "Path | Sheet", config: Config, bundle: Bundle | None = None, copy: "AllFrames | None" = None
) -> Recording:
    """A table may have columns for the bundle's own channels, and for those that its estimators take.

    Here and below, `bundle` is `config.model`, where the caller has loaded it already.
    """
    models = (bundle or load_bundle(config.model)).models if config.model else ()
    own, usual = own_channels(models), usual_channels(models)
    return open_recording(
        source, config.load_vehicle(), config.interface, own, usual, copy=copy, mapping=config.mapping
    )


def setup_of(recording: Recording, config: Config, bundle: Bundle | None = None) -> DriveSetup:
    """A trip starts as it did live, with its own bundle, filter, gate and study, except where the settings differ."""
    trip = recording.trip
    contents = trip.bundles().values() if trip and config.model is None else ()
    own = [read_bundle(memoryview(content), f"a bundle in {trip and trip.path}") for content in contents]
    bundle = own[0] if own else bundle or load_bundle(config.model)
    start = DriveSetup(bundle, recording.vehicle, recording.channels, config.filter or "default", "replay")
    if trip is None:
        return replace(start, options=config.options)
    header = trip.header
    # A user's model of simulated people may act on a simulated drive. The starter's acts only in the demo.
    trusted = header.origin == "simulated" if config.model else header.settings.get("trust_simulated") is True
    stored = Section(header.settings, str(trip.path))
    use = stored.section("use").values if own else {}
    gate = GateSettings(**read_gate(stored.section("gate")) | config.gate)
    # The first release's starter had seen only simulated drivers, and its trips hold it, though nobody chose it.
    chosen = stored.values.get("workload_chosen", stored.values.get("model") or stored.values.get("filter") == "paper")
    return replace(
        start,
        filter=config.filter or str(header.settings.get("filter", "default")),
        origin=header.origin if header.origin == "simulated" else "replay",
        driver=header.driver,
        condition=header.condition,
        phase=header.phase,
        options=Options({**use, **config.use}, trusted, bool(chosen or config.model or config.filter), gate),
        answered=bool(own) and not config.use,
        notes=header.notes,
        later_bundles={later.checksum: later for later in own[1:]},
        labels=tuple(trip.labels()) if config.data else (),
    )


@contextmanager
def open_runtime(
    config: Config, start: DriveSetup, served: bool = False, watch: Watch | None = None
) -> Iterator[Runtime]:
    """It is `served` if it has clients."""
    if config.data is None:
        start = replace(start, driver=Driver(config.driver)) if config.driver else start
        with new_runtime(config, start, served, watch=watch) as runtime:
            yield runtime
        return
    # Without a data folder, none of this is even imported.
    from driveload.service.drive_store import vehicle_key
    from driveload.storage.folder import DataFolder

    with ExitStack() as stack:
        folder = stack.enter_context(DataFolder(config.data))
        if config.driver is not None:
            start = replace(start, driver=folder.load_driver(config.driver, vehicle_key(start.vehicle)))
        name = start.driver.name
        is_repeat = name is not None and folder.has_learnt(name, start.drive_ids)
        if is_repeat:
            log.info("the habits of %r have been learnt from this drive already, so they stay as they are", name)
        # Without --driver, a trip teaches only a driver whom the folder does not know.
        elif name is not None and (config.driver or not folder.knows(name)):
            stack.callback(folder.note_learnt, name, start.drive_ids)
        protect_drivers = config.driver is None or is_repeat
        yield stack.enter_context(new_runtime(config, start, served, folder, protect_drivers, watch))


def steps_of(spans: Iterable[Span]) -> Steps:
    return chain.from_iterable(spans)


def without_replaced(spans: Iterable[Span], start: DriveSetup, config: Config, own_messages: bool) -> Iterator[Span]:
    """Leaves out the recorded events that the user's settings, jobs that run again, or other messages replace."""
    replaced: dict[str, object] = {"driver": config.driver, SWAP: config.model, JOB_ANSWER: not start.answered}
    replaced |= dict.fromkeys(("submit", "cancel", "speaking"), own_messages)
    context = config.context

    def remaining(events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if event.kind != "context":
                if not replaced.get(event.kind):
                    yield event
            elif not (config.map and event.data.get("source") == MAP):
                yield event._replace(data={key: value for key, value in event.data.items() if key not in context})

    for span in spans:
        if span.events:
            own = span.events.keys() & span.ticks.tolist()
            span = replace(span, events={t: tuple(remaining(span.events[t])) for t in own})
        yield span


def looped(first_lap: Steps, another_lap: Callable[[], Steps], start: int) -> Steps:
    """After the first lap, the part from `start` on again and again, with time running on."""
    t = -TICK
    for t, inputs in first_lap:
        yield t, inputs
    while t >= start:
        offset = None
        for recorded_t, inputs in another_lap():
            if recorded_t >= start:
                offset = t + TICK - recorded_t if offset is None else offset
                t = recorded_t + offset
                yield t, shifted(inputs, offset)
        if offset is None:
            return


def play(
    runtime: Runtime,
    steps: Steps,
    speed: float | None = None,
    start: int = 0,
    stopped: Callable[[], bool] = bool,
    wait: Wait = Clock.sleep_until,
) -> None:
    """Flat out, or at `speed` times real time. A silence that the recording skips is not waited for.

    Ticks before `start` are run at once and not published, so that what follows is as in a whole replay.
    """
    sinks, runtime.sinks = runtime.sinks, []
    t = 0
    for t, inputs in steps:
        if t >= start:
            steps = chain([(t, inputs)], steps)
            break
        runtime.tick(t, inputs)
        if stopped():
            return
    else:
        raise UserError(f"the recording ends at {t / SECOND:g} s, which is before --from")
    runtime.sinks = sinks
    clock, due = Clock(), 0
    for t, inputs in steps:
        if speed:
            due = max(due, clock.now() - TICK)  # a stall is a pause, with no rush after it
            wait(clock, due)
            due += round(TICK / speed)
        runtime.tick(t, inputs)
        if stopped():
            return


def report_losses(runtime: Runtime, config: Config) -> None:
    """At the end of a replay: what the map could not match, and the frames that the decoder could not use."""
    if runtime.map and runtime.map.unmatched:
        log.warning("%s gave no road, since the recording %s", config.map, runtime.map.unmatched)
    if decoder := runtime.engine.kernel.decoder:
        report_counts("the decoder counted", decoder.counts())


def ids_of_recording(source: "Path | Sheet", config: Config) -> tuple[str, ...]:
    """A pipe cannot be read again, so its trip gets its id from what it holds, once it is recorded."""
    from driveload.storage.drive_ids import content_of, digest, ids_of  # OpenSSL and SQLite, which take 5 MB

    path = source if isinstance(source, Path) else None
    if path and (str(path) == "-" or not (path.is_file() or path.is_dir())):
        return ()
    logging.disable(logging.WARNING)  # the replay itself gives every notice
    try:
        with open_source(source, config) as recording:
            if recording.trip:
                return ids_of(recording.trip)
            content = content_of(TripHeader(driver=Driver(config.driver)), recording.spans)
    finally:
        logging.disable(logging.NOTSET)
    if not (path and content.by_opening):
        return content.ids
    # Another profile keeps other frames of a log, and then only the file is the same.
    with path.open("rb") as file:
        return content.id, digest(file.read(_HEAD))


class Evidence:
    """A sink that leaves at the first estimate, so that later ticks cost nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._found = False
        runtime.sinks.append(self)

    def __call__(self, t: int, state: State, line: bytes) -> None:
        distraction = state["distraction"]
        others = (distraction and distraction["level"] != "unknown") or state["components"] or state["forecast"]
        # A recording of the eyes, the body or ratings alone is made for those other estimates.
        if state["workload"]["level"] != "unknown" or (
            (others or state["trust"] or state["style"]) and not self._heard()
        ):
            self._found = True
            self._runtime.sinks = [sink for sink in self._runtime.sinks if sink is not self]

    def lack(self) -> str | None:
        if self._found:
            return None
        heard, disbelieved = self._heard(), self._runtime.engine.kernel.disbelieved
        if disbelieved:
            return f"too little is left without {', '.join(disbelieved)}; mend what physics contradicts, as given above"
        if not heard:
            return f"it has none of the driving signals: {', '.join(DRIVING)}"
        if (seconds := self._runtime.now / SECOND) <= WARM_UP / SECOND:
            return f"it lasts {seconds:g} s, and an estimate takes over a second; check the unit of its time"
        if set(heard) <= {"accelerator", "brake"}:
            return f"{' and '.join(heard)} alone cannot say that all is calm; add the speed"
        return (
            f"of the driving signals it has {', '.join(heard)}, but the model never had enough of them valid and "
            "fresh for a second; see `stale` in the states, or run: driveload vehicle check"
        )

    def _heard(self) -> list[str]:
        latest = self._runtime.engine.kernel.signals.latest()
        return [name for position, name in enumerate(DRIVING) if position in latest]
