"""The service in the car: puts its parts together, and runs its ticks."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count

from driveload.api.connection import Connection
from driveload.api.server import Listener
from driveload.core.driver import Assignment, Driver
from driveload.core.records import SECOND, TICK, TICKS_PER_SECOND
from driveload.core.state import State
from driveload.core.stopping import stop_signal
from driveload.service.config import NO_BUS, Config
from driveload.service.devices import open_devices
from driveload.service.drive_store import vehicle_key
from driveload.service.drives import Drives, StopDetector
from driveload.service.model_choice import ModelChoice, setup_in_car
from driveload.service.resuming import Resumer
from driveload.service.runtime import Sink, new_runtime
from driveload.service.serving import open_listeners, serving
from driveload.service.session import Session
from driveload.service.studies import KnownDrivers
from driveload.sinks import Feed, open_outputs, output_class
from driveload.sinks.lines import Outlet
from driveload.sources.clock import Clock, Wait
from driveload.storage.folder import DataFolder, default_data_folder
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, Watch
from driveload.vehicles.model import Vehicle

WAITING_NOTICES = 200
_STANDARD_ERROR = 2

log = logging.getLogger(__name__)


def run_in_car(config: Config, vehicle: Vehicle | None, usual: Assignment) -> None:
    """Until SIGINT or SIGTERM. The assignment in `config` is the first drive's, and `usual` that after a long stop."""
    stopped = stop_signal()
    with ExitStack() as stack:
        stack.enter_context(logging_without_waiting())
        listeners = stack.enter_context(open_listeners(config.socket, config.page))
        watchdog = stack.enter_context(systemd_watchdog())
        clients: dict[Connection, Listener] = {}
        if recognised := _serve(config, vehicle, usual, listeners, clients, watchdog, stopped):
            config, vehicle = recognised
            _serve(config, vehicle, usual, listeners, clients, watchdog, stopped, again=True)


def _serve(
    config: Config,
    vehicle: Vehicle | None,
    usual: Assignment,
    listeners: Sequence[Listener],
    clients: dict[Connection, Listener],
    watchdog: Sink,
    stopped: Callable[[], bool],
    again: bool = False,
) -> tuple[Config, Vehicle] | None:
    """It ends early if the car is recognised. Then it gives what to go on with, and leaves the `clients` to keep."""
    with ExitStack() as stack:
        session, drives, clock = open_car(config, vehicle, usual, stack)
        session.clients |= clients
        if again and drives.previous is None:  # a study that simply goes on has had no restart to tell of
            drives.dismiss()
        assigned = session.runtime.assignment
        if config.print_states:
            lines = output_class("stdout")(sys.stdout.fileno(), config.rate)
            session.runtime.add_outputs({"stdout": stack.enter_context(closing(lines))})
        wait = stack.enter_context(serving(session, listeners))
        session.runtime.sinks.append(watchdog)
        for listener in listeners:
            log.info("%s", listener.notice)
        drive(drives.tick, clock, lambda: stopped() or drives.recognised is not None, wait)
        if stopped() or drives.recognised is None:
            return None
        # One whose message is held loses its connection, and so knows to submit it again.
        clients |= {client: session.clients.pop(client) for client in list(session.clients) if not client.owed}
        changed = session.runtime.assignment._asdict() if session.runtime.assignment != assigned else {}
        return replace(config, vehicle=drives.recognised.name, **changed), drives.recognised


def drive(tick: Callable[[int], None], clock: Clock, stopped: Callable[[], bool], wait: Wait) -> None:
    """After a stall every missed tick is still run, each with the frames of its own time."""
    for now in count(0, TICK):
        wait(clock, now)
        tick(now)
        if stopped():
            return


def open_car(
    config: Config, vehicle: Vehicle | None, usual: Assignment, stack: ExitStack
) -> tuple[Session, Drives, Clock]:
    models = ModelChoice(config, vehicle)
    plan = None
    if config.plan:
        from driveload.core.plan import load_plan
        from driveload.service.plan_steps import PlanSteps, check_orders, is_being_driven, task_settings
        from driveload.storage.participants import load_participants

        plan = load_plan(config.plan)
        config = replace(config, pdt=task_settings(plan, config.pdt))
    folder = stack.enter_context(DataFolder(config.data or default_data_folder()))

    def stored(name: str | None) -> Driver:
        return Driver() if name is None else folder.load_driver(name, vehicle_key(vehicle))

    resumer = Resumer(folder.load_resume(), config)
    if plan:
        participants = load_participants(folder.path)
        check_orders(plan, participants)
        if (offer := resumer.offer) and not any(is_being_driven(offer.assignment, who) for who in participants):
            resumer.withdraw()  # it was not a drive of the plan
    resumed = resumer.resumed(under_way=None, gps_time=None)
    assignment = resumed.assignment if resumed else config.assignment
    setup = replace(
        setup_in_car(config, vehicle, models.choice.bundle),
        driver=stored(assignment.driver),
        condition=assignment.condition,
        phase=assignment.phase,
    )
    # Once ticks have begun, these may have to take over without waiting for the disk.
    usual_driver = stored(usual.driver)
    offered_driver = stored(resumer.offer.assignment.driver if resumer.offer else None)

    clock = Clock()
    devices = open_devices(config, setup, clock, stack)
    watch = Watch(setup.vehicle, Declarations(setup.vehicle, "sensors", devices.mapped_sizes), LIVE_SECONDS)
    devices.status["contradictions"] = lambda: list(watch.latest.causes)
    outputs = open_outputs(config.outputs, setup.vehicle, config.interface, speed=1, stack=stack)
    runtime = stack.enter_context(new_runtime(config, setup, served=True, folder=folder, watch=watch))
    runtime.add_outputs(outputs, Feed(lambda: runtime.engine, lateness=lambda: clock.now() - runtime.now))
    drivers = KnownDrivers(runtime, [usual_driver, offered_driver])
    stops = StopDetector(round(config.long_stop_s * SECOND))
    usual = usual._replace(driver=usual_driver.name)
    drives = Drives(runtime, drivers, devices, models, resumer, stops, usual, planned=plan is not None)
    name = setup.vehicle.name if setup.vehicle else "not yet recognised" if devices.unknown_car else NO_BUS
    session = Session(
        runtime, "car", name, device_status=devices.status, drivers=drivers, control=drives, models=models
    )
    if plan:
        session.plan = PlanSteps(plan, participants, runtime, drivers, drives)
        drives.each_second = session.plan.each_second
    if resumed:
        drives.resume(resumed)
    return session, drives, clock


@contextmanager
def systemd_watchdog() -> Iterator[Sink]:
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
def logging_without_waiting() -> Iterator[None]:
    """A terminal or journal that has stopped reading must not hold up a tick."""
    with closing(Outlet(_STANDARD_ERROR, WAITING_NOTICES)) as outlet:
        root, handler = logging.getLogger(), logging.StreamHandler(_Text(outlet))
        usual, root.handlers = root.handlers, [handler]
        handler.formatter = usual[0].formatter if usual else None
        try:
            yield
        finally:
            root.handlers = usual
