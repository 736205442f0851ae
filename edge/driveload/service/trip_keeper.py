"""A runtime's use of the data folder: whose norm a drive starts from, its trip, and the norm that it leaves."""

from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from driveload.bundle.loading import Bundle
from driveload.core.driver import Driver
from driveload.core.labels import Label
from driveload.core.records import Inputs
from driveload.service.config import Config
from driveload.service.runtime import Start
from driveload.storage.drivers import identity
from driveload.storage.folder import DataFolder
from driveload.storage.quota import Quota
from driveload.storage.recorder import Recorder
from driveload.storage.schema import TripHeader
from driveload.vehicles.model import Vehicle

NO_VEHICLE = "table"


class TripKeeper:
    def __init__(self, folder: DataFolder, config: Config, start: Start, served: bool) -> None:
        """A live drive never waits for the disk, nor does a replay with clients. Any other does, and loses nothing."""
        self.folder = folder
        self._in_car, self._car = start.origin == "car", car_of(start.vehicle)
        self._settings = config.in_force()
        self._protected: set[str] = set()
        # A replayed trip keeps its own labels, which its events alone may not give.
        self._labels = deque(start.labels)
        self._recording, self._t = True, -1
        limits = {key: value for key in ("quota_mb", "reserve_mb") if (value := getattr(config, key)) is not None}
        quota = Quota(**limits) if self._in_car else None
        self.recorder = Recorder(folder, *self._head(start), wait=not (self._in_car or served), quota=quota)

    def record(self, t: int, inputs: Inputs, line: bytes, labels: Sequence[Label]) -> None:
        if self._recording:
            self._t = t
            while self._labels and self._labels[0].start <= t:  # in their order, which decides where they overlap
                self.recorder.add_labels([self._labels.popleft()])
            self.recorder.add(t, inputs, line)
            if labels and self._in_car:
                self.recorder.add_labels(labels)

    def add_bundle(self, bundle: Bundle) -> None:
        if self._recording:
            self.recorder.add_bundle(bundle.checksum, bytes(bundle.content))

    def begin_trip(self, start: Start) -> None:
        self._recording = True
        self.recorder.begin_trip(*self._head(start))

    def end_trip(self) -> None:
        self._recording = False
        self.recorder.end_trip()

    def protect_stored_drivers(self) -> None:
        """A trip's copy of a driver may be older than the folder's, so only one loaded from here may replace it."""
        self._protected = set(map(identity, self.folder.driver_names()))

    def load_driver(self, name: str) -> Driver:
        self._protected.discard(identity(name))
        return self.folder.load_driver(name, self._car)

    def keep_driver(self, driver: Driver) -> None:
        if self._recording and driver.name is not None and identity(driver.name) not in self._protected:
            self.recorder.save_driver(driver, self._car)

    def close(self) -> None:
        with self.recorder:
            if played := [label for label in self._labels if label.start <= self._t]:
                self.recorder.add_labels(played)

    def _head(self, start: Start) -> tuple[TripHeader, tuple[str, bytes]]:
        header = TripHeader(
            vehicle=start.vehicle.text if start.vehicle else None,
            channels=start.channels,
            driver=start.driver,
            origin=start.origin,
            condition=start.condition,
            phase=start.phase,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            settings={**self._settings, "filter": start.filter, "physics_checked": True, **asdict(start.options)},
            notes=start.notes,
            drive_ids=start.drive_ids,
        )
        return header, (start.bundle.checksum, bytes(start.bundle.content))


def car_of(vehicle: Vehicle | None) -> str:
    """What a norm is filed under."""
    return vehicle.name if vehicle else NO_VEHICLE
