"""The drive that power cuts interrupt: `python -m support.cut_drive FOLDER [SYNCHRONOUS]`.

It prints each tick's number as it comes. Its clock is virtual, and waits for the disk before each tick.
"""

import os
import sys

from driveload.core.driver import Driver, Norm
from driveload.storage import writer
from driveload.storage.folder import DataFolder
from driveload.storage.recorder import Recorder
from driveload.storage.resume import Moment
from driveload.storage.schema import TripHeader
from support.trips import line, random_span

TRIPS = 3
TICKS = 123  # in each
SAVED_EVERY = 20
BUNDLE = ("abc", bytes(range(256)) * 20)


def span_of(trip):
    return random_span(TICKS, frames_per_tick=10, seed=trip)


def header_of(trip):
    return TripHeader(driver=Driver("P01"), condition=str(trip))


def driver_at(count):
    return Driver("P01", {f"feature {n}": Norm(count, n) for n in range(30)})


def weaken(synchronous):
    real = writer.TripWriter._begin_log

    def weakened(self):
        real(self)
        self._database.execute(f"PRAGMA synchronous = {synchronous}")

    writer.TripWriter._begin_log = weakened


def drive(path):
    with DataFolder(path) as folder, Recorder(folder, header_of(0), BUNDLE) as recorder:
        for trip in range(TRIPS):
            if trip:
                recorder.begin_trip(header_of(trip), BUNDLE)
            for count, (t, inputs) in enumerate(span_of(trip), trip * TICKS + 1):
                recorder.run(lambda: None).result()
                os.write(1, b"%d" % count)
                recorder.add(t, inputs, line(t))
                if count % SAVED_EVERY == 0:
                    recorder.save_driver(driver_at(count), "car")
                    recorder.save_resume({"count": count}, Moment(None, 0, None, None))


if __name__ == "__main__":
    if sys.argv[2:]:
        weaken(sys.argv[2])
    drive(sys.argv[1])
