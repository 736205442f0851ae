"""The service in the car, put together."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count

from driveload.bundle.loading import load_bundle
from driveload.core.driver import Driver
from driveload.core.records import SECOND, TICK
from driveload.core.stopping import stop_signal
from driveload.core.study import Study
from driveload.service.car.devices import open_devices
from driveload.service.car.drives import Drives
from driveload.service.car.long_stops import StopDetector
from driveload.service.car.model_choice import ModelChoice
from driveload.service.car.notices import notices_aside
from driveload.service.car.resuming import Resumer
from driveload.service.car.systemd import supervised
from driveload.service.clients.backend import Backend
from driveload.service.clients.serving import open_doors, serving
from driveload.service.config import NO_BUS, Config
from driveload.service.runtime.runtime import Runtime
from driveload.service.runtime.start import Start
from driveload.service.runtime.trip_keeper import car_of
from driveload.service.runtime.wiring import recorded_runtime
from driveload.sinks.lines import LiveLines
from driveload.sources.clock import Clock
from driveload.storage.folder import DataFolder, default_data_folder
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.watch import LIVE_SECONDS, Watch
from driveload.vehicles.model import Vehicle

log = logging.getLogger(__name__)


def run_in_car(config: Config, vehicle: Vehicle | None, usual: Study) -> None:
    """Until SIGINT or SIGTERM. The study in `config` is the first drive's, and `usual` that after a long stop."""
    stopped = stop_signal()
    with ExitStack() as stack:
        stack.enter_context(notices_aside())
        start = start_in_car(config, vehicle)
        doors = stack.enter_context(open_doors(config.socket, config.page))
        backend, drives, clock = open_car(config, start, usual, stack)
        if config.print_states:
            backend.runtime.sinks.append(stack.enter_context(closing(LiveLines(sys.stdout.fileno(), config.rate))))
        stack.enter_context(serving(backend, doors))
        backend.runtime.sinks.append(stack.enter_context(supervised()))
        for door in doors:
            log.info("%s", door.notice)
        drive(backend.runtime, drives.tick, clock, stopped)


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


def open_car(config: Config, start: Start, usual: Study, stack: ExitStack) -> tuple[Backend, Drives, Clock]:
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
    backend = Backend(runtime, "car", start.vehicle.name if start.vehicle else NO_BUS)
    backend.status |= devices.status
    backend.reload_model, backend.model_origin = models.reload, models.status
    devices.sources.append(partial(models.poll, runtime))
    backend.drivers.remember(usual_driver)
    backend.drivers.remember(offered_driver)
    stop, usual = StopDetector(round(config.long_stop_s * SECOND)), usual._replace(driver=usual_driver.name)
    backend.control = drives = Drives(runtime, backend.drivers, devices, resumer, stop, usual)
    if resumed:
        drives.resume(resumed)
    return backend, drives, clock
