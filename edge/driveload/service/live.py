"""The service in the car, put together."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count

from driveload.bundle.loading import load_bundle
from driveload.core.driver import Assignment, Driver
from driveload.core.records import SECOND, TICK, TICKS_PER_SECOND
from driveload.core.state import State
from driveload.core.stopping import stop_signal
from driveload.service.config import NO_BUS, Config
from driveload.service.devices import open_devices
from driveload.service.drives import Drives, StopDetector
from driveload.service.model_choice import ModelChoice
from driveload.service.resuming import Resumer
from driveload.service.runtime import Runtime, Start
from driveload.service.serving import open_listeners, serving
from driveload.service.session import Session
from driveload.service.trip_keeper import car_of
from driveload.service.wiring import recorded_runtime
from driveload.sinks.lines import LiveLines, Outlet
from driveload.sources.clock import Clock
from driveload.storage.folder import DataFolder, default_data_folder
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, Watch
from driveload.vehicles.model import Vehicle

WAITING_NOTICES = 200
_STANDARD_ERROR = 2

log = logging.getLogger(__name__)


@contextmanager
def supervised() -> Iterator[Callable[[int, State, bytes], None]]:
    """A sink. As only a published state feeds the watchdog, a hung engine is restarted whatever its threads do."""
    # Taken out of the environment, so that no child process speaks for the runtime.
    address = os.environ.pop("NOTIFY_SOCKET", "")
    if not address:
        yield lambda t, state, line: None
        return
    if address.startswith("@"):
        address = f"\0{address[1:]}"
    ticks = due = 0  # not by `t`, which begins again with each drive

    def tell(t: int, state: State, line: bytes) -> None:
        nonlocal ticks, due
        ticks += 1
        if ticks >= due:
            with suppress(OSError):  # the next tick tries again
                manager.sendto(b"WATCHDOG=1" if due else b"READY=1", address)
                due = ticks + TICKS_PER_SECOND

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setblocking(False)
        yield tell


class _Text:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet

    def write(self, text: str) -> None:
        self._outlet.write(text.encode(errors="replace"))


@contextmanager
def notices_aside() -> Iterator[None]:
    with closing(Outlet(_STANDARD_ERROR, WAITING_NOTICES)) as outlet:
        root, handler = logging.getLogger(), logging.StreamHandler(_Text(outlet))
        usual, root.handlers = root.handlers, [handler]
        handler.formatter = usual[0].formatter if usual else None
        try:
            yield
        finally:
            root.handlers = usual


def run_in_car(config: Config, vehicle: Vehicle | None, usual: Assignment) -> None:
    """Until SIGINT or SIGTERM. The study in `config` is the first drive's, and `usual` that after a long stop."""
    stopped = stop_signal()
    with ExitStack() as stack:
        stack.enter_context(notices_aside())
        start = start_in_car(config, vehicle)
        listeners = stack.enter_context(open_listeners(config.socket, config.page))
        session, drives, clock = open_car(config, start, usual, stack)
        if config.print_states:
            session.runtime.sinks.append(stack.enter_context(closing(LiveLines(sys.stdout.fileno(), config.rate))))
        stack.enter_context(serving(session, listeners))
        session.runtime.sinks.append(stack.enter_context(supervised()))
        for listener in listeners:
            log.info("%s", listener.notice)
        drive(session.runtime, drives.tick, clock, stopped)


def start_in_car(config: Config, vehicle: Vehicle | None) -> Start:
    channels = config.channels_in(vehicle)
    bundle = load_bundle(config.model)
    return Start(bundle, vehicle, channels, config.filter or "default", "car", options=config.options)


def drive(runtime: Runtime, tick: Callable[[int], None], clock: Clock, stopped: Callable[[], bool]) -> None:
    """After a stall every missed tick is still run, each with the frames of its own time."""
    for now in count(0, TICK):
        runtime.wait(clock, now)
        tick(now)
        if stopped():
            return


def open_car(config: Config, start: Start, usual: Assignment, stack: ExitStack) -> tuple[Session, Drives, Clock]:
    folder = stack.enter_context(DataFolder(config.data or default_data_folder()))

    def stored(name: str | None) -> Driver:
        return Driver() if name is None else folder.load_driver(name, car_of(start.vehicle))

    models = ModelChoice(config, start)
    start = replace(start, bundle=models.choice.bundle)
    resumer = Resumer(folder.load_resume(), config.study)
    resumed = resumer.resumed(None)
    study = resumed.study if resumed else config.study
    start = replace(start, driver=stored(study.driver), condition=study.condition, phase=study.phase)
    # Once ticks have begun, these may have to take over without waiting for the disk.
    usual_driver, offered_driver = stored(usual.driver), stored(resumer.offer.study.driver if resumer.offer else None)

    clock = Clock()
    devices = open_devices(config, start, clock, stack)
    resumer.gps_time = devices.gps_time
    runtime = stack.enter_context(recorded_runtime(config, start, folder, served=True))
    runtime.watch = Watch(start.vehicle, Declarations(start.vehicle, "sensors"), LIVE_SECONDS)
    session = Session(runtime, "car", start.vehicle.name if start.vehicle else NO_BUS)
    session.status |= devices.status
    session.reload_model, session.model_origin = models.reload, models.status
    devices.sources.append(partial(models.poll, runtime))
    session.drivers.remember(usual_driver)
    session.drivers.remember(offered_driver)
    stop, usual = StopDetector(round(config.long_stop_s * SECOND)), usual._replace(driver=usual_driver.name)
    session.control = drives = Drives(runtime, session.drivers, devices, resumer, stop, usual)
    if resumed:
        drives.resume(resumed)
    return session, drives, clock
