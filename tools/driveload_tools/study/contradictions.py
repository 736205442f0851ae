"""The channels of a trip that physics contradicts. A study does without them from the trip's start."""

from driveload.storage.trip import Trip
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.watch import Watch, report
from driveload.vehicles.model import Vehicle

# A trip is walked many times, and checked only at the first.
_found: dict[tuple[object, ...], tuple[str, ...]] = {}


def contradicted(trip: Trip, vehicle: Vehicle | None) -> tuple[str, ...]:
    status = trip.path.stat()
    key = trip.path, status.st_ino, status.st_mtime_ns, trip.duration
    if key not in _found:
        found = Watch(vehicle, Declarations(vehicle)).whole((span.frames, span.samples) for span in trip.spans())
        if found.channels:
            report(str(trip.path), found)
        _found[key] = found.channels
    return _found[key]
