"""Builds a runtime from settings, with a data folder or without."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from driveload.service.config import Config
from driveload.service.runtime import JobsOnThreads, RecordedJobs, Runtime, Start

if TYPE_CHECKING:
    from driveload.storage.folder import DataFolder


@contextmanager
def recorded_runtime(config: Config, start: Start, folder: "DataFolder", served: bool) -> Iterator[Runtime]:
    from driveload.service.trip_keeper import TripKeeper

    with (
        new_runtime(config, start, served) as runtime,
        closing(TripKeeper(folder, config, start, served)) as runtime.keeper,
    ):
        runtime.driver_keepers.append(runtime.keeper.keep_driver)
        try:
            yield runtime
        finally:
            runtime.keep_driver()


@contextmanager
def new_runtime(config: Config, start: Start, served: bool) -> Iterator[Runtime]:
    runtime = Runtime(start)
    if start.answered or served:
        runtime.jobs = RecordedJobs() if start.answered else JobsOnThreads()
    if config.context:
        runtime.command("context", config.context)
    if config.map is None:
        yield runtime
        return
    from driveload.service.map_feed import LiveMapFeed, MapFeed

    with closing((LiveMapFeed if start.origin == "car" else MapFeed)(config.map)) as runtime.map:
        yield runtime
