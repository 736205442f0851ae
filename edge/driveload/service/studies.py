"""The experimenter's control of a runtime: changing the driver or condition, and forgetting a driver."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TYPE_CHECKING

from driveload.api.protocol import PATIENCE_S, Json, NotYetError, RefusedError
from driveload.core.driver import Assignment, Driver
from driveload.core.text import one_line
from driveload.service.runtime import Runtime
from driveload.storage.drivers import identity

if TYPE_CHECKING:
    from driveload.pdt.task import Pdt
    from driveload.storage.forgetting import DriverData

log = logging.getLogger(__name__)

MAX_DRIVERS = 1000


class StudyControl:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def previous(self) -> Assignment | None:
        """The assignment before a stop, where it has not been assumed to go on."""
        return None

    @property
    def interruption(self) -> Json | None:
        return None

    @property
    def simulator_is_paused(self) -> bool:
        return False

    def dismiss(self) -> None:
        """The experimenter has read of the interruption."""

    def study_of(self, driver: str | None) -> Assignment:
        """What is meant by naming only the driver."""
        return self._runtime.assignment._replace(driver=driver)

    def change(self, assignment: Assignment, driver: Driver | None, named: bool) -> None:
        """`driver` is given when another takes over. A recording is one drive, so they do so in the midst of it.

        `named` is whether the request said who drives, even if that is no change.
        """
        present = self._runtime.assignment
        if (assignment.condition, assignment.phase) != (present.condition, present.phase):
            raise RefusedError("a replay keeps its condition and phase; `driveload trip set` changes a trip's")
        if driver:
            self._runtime.command("driver", driver.to_json())

    def attend(self) -> None:
        """The experimenter is about to do something that a trip must keep."""

    def open_trips_with(self, kind: str, data: Json) -> None:
        """An event for the start of each trip from now on, in place of any that was given before."""

    def stand_by(self) -> None:
        """Ends the drive and its prompts. Until the next, nothing is recorded or learnt of anybody."""

    def stop_prompts(self) -> None:
        """If there are any."""

    def start_prompts(self, protocol: str | None) -> None:
        self.task().start(protocol)

    def set_brightness(self, brightness: float) -> None:
        self.task().set_brightness(brightness)

    def task(self) -> "Pdt":
        raise RefusedError("there is no light and button; they need `driveload run` with [pdt] in its configuration")

    def release(self, name: str) -> None:
        """Makes sure that nothing more is recorded of this driver."""


class KnownDrivers:
    def __init__(self, runtime: Runtime, loaded: Iterable[Driver] = ()) -> None:
        """Those already `loaded` can take over without waiting for the disk."""
        self._runtime = runtime
        # Newer than the disk, where a save may still be waiting.
        self._known: dict[str, Driver] = {}
        self._stored_names: dict[str, str] = {}
        self._loaded: tuple[str, Driver] | None = None
        self._reader: threading.Thread | None = None
        runtime.driver_listeners.append(self.remember)
        for driver in runtime.engine.driver, *loaded:
            self.remember(driver)
        if runtime.store:
            self._read(self._list_names)

    def names(self) -> list[str]:
        names = self._stored_names | {key: str(driver.name) for key, driver in self._known.items()}
        return [names[key] for key in sorted(names)]

    def successor(self, name: str | None) -> Driver | None:
        """None if they are driving already. Nobody, even after nobody, starts from the population's norm."""
        driver = Driver() if name is None else self._find(one_line("driver", name))
        return driver if name is None or driver.name != self._runtime.assignment.driver else None

    def latest(self, name: str | None) -> Driver:
        """As last known, without the disk: for one who has driven, or who was loaded beforehand."""
        self.remember(self._runtime.engine.driver)
        return self._known.get(identity(name or ""), Driver(name))

    def remember(self, driver: Driver) -> None:
        if driver.name is not None:
            self._known[identity(driver.name)] = driver

    def drop(self, name: str) -> None:
        self._known.pop(identity(name), None)
        self._stored_names.pop(identity(name), None)
        self._loaded = None

    def _find(self, name: str) -> Driver:
        key = identity(name)
        self.remember(self._runtime.engine.driver)
        if key not in self._known:
            if len(self._known) >= MAX_DRIVERS:
                raise RefusedError(f"one run may have {MAX_DRIVERS} drivers at most")
            self._known[key] = self._stored(key, name)
        return self._known[key]

    def _stored(self, key: str, name: str) -> Driver:
        store = self._runtime.store
        if store is None:
            return Driver(name)

        def load() -> None:
            self._loaded = key, store.load_driver(name)

        if self._reader and not self._reader.is_alive():
            if self._loaded and self._loaded[0] == key:
                return self._loaded[1]
            self._read(load)
        raise NotYetError("this driver's file has not been read yet, so the driver is unchanged; try again")

    def _list_names(self) -> None:
        assert self._runtime.store
        try:
            self._stored_names = {identity(name): name for name in self._runtime.store.folder.driver_names()}
        except OSError as error:
            log.warning("%s: cannot be read (%s), so earlier drivers are not listed", error.filename, error.strerror)

    def _read(self, job: Callable[[], None]) -> None:
        self._reader = threading.Thread(target=job, name="drivers", daemon=True)
        self._reader.start()


class Forgetter:
    def __init__(self, runtime: Runtime, drivers: KnownDrivers) -> None:
        self._runtime, self._drivers = runtime, drivers
        self._job: tuple[tuple[str, bool], Future[DriverData]] | None = None
        self._answer_by = self._asked_at = 0.0

    def forget(self, name: str, remove: bool, control: StudyControl) -> Json:
        """With many trips to look through, the reply is that it is not `done`, and asking again waits for the rest."""
        store, now = self._runtime.store, time.monotonic()
        if store is None:
            raise RefusedError("this runtime has no data folder, so it keeps nothing of any driver")
        # What was found for a client that has stopped asking may be out of date.
        if self._job and self._job[1].done() and now - self._asked_at > PATIENCE_S:
            self._job = None
        if self._job is None:
            if remove:
                control.release(name)
                self._drivers.drop(name)
            self._job, self._answer_by = ((name, remove), store.recorder.forget(name, remove)), now + PATIENCE_S / 2
        wanted, job = self._job
        if wanted != (name, remove):
            raise NotYetError("another driver is being forgotten; try again")
        self._asked_at = now
        if job.done():
            self._job = None
            return _reply(job)
        if now < self._answer_by:
            raise NotYetError("the disk is busy; try again")
        self._answer_by = now + PATIENCE_S / 2
        return {"done": False}


def _reply(job: "Future[DriverData]") -> Json:
    try:
        found = job.result()
    except OSError as error:
        raise RefusedError(f"{error.filename}: {error.strerror}; not all of the driver's files are removed") from None
    return {"done": True, "files": [str(file.absolute()) for file in found.files], "doubts": found.doubts}
