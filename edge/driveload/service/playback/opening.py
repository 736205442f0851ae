"""How a recording's drive begins, and the runtime that plays it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from driveload.bundle.loading import load_bundle, read_bundle
from driveload.core.driver import Driver
from driveload.core.gate import GateSettings, read_gate
from driveload.core.settings import Section
from driveload.estimators.base import Options
from driveload.service.config import Config
from driveload.service.runtime.runtime import Runtime
from driveload.service.runtime.start import Start
from driveload.service.runtime.wiring import new_runtime, recorded_runtime
from driveload.sources.recording import Recording

log = logging.getLogger(__name__)


def start_of(recording: Recording, config: Config) -> Start:
    """A trip starts as it did live, with its own bundle, filter, gate and study, except where the settings differ."""
    trip = recording.trip
    contents = trip.bundles().values() if trip and config.model is None else ()
    own = [read_bundle(memoryview(content), f"a bundle in {trip and trip.path}") for content in contents]
    bundle = own[0] if own else load_bundle(config.model)
    start = Start(bundle, recording.vehicle, recording.channels, config.filter or "default", "replay")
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
def open_runtime(config: Config, start: Start, served: bool = False) -> Iterator[Runtime]:
    """It is `served` if it has clients."""
    if config.data is None:
        start = replace(start, driver=Driver(config.driver)) if config.driver else start
        with new_runtime(config, start, served) as runtime:
            yield runtime
        return
    # Without a data folder, none of this is even imported.
    from driveload.service.runtime.trip_keeper import car_of
    from driveload.storage.folder import DataFolder

    with ExitStack() as stack:
        folder = stack.enter_context(DataFolder(config.data))
        if config.driver is not None:
            start = replace(start, driver=folder.load_driver(config.driver, car_of(start.vehicle)))
        name = start.driver.name
        is_repeat = name is not None and folder.has_learnt(name, start.drive_ids)
        if is_repeat:
            log.info("the norm of %r has this drive already, so it stays as it is", name)
        # Without --driver, a trip teaches only a driver whom the folder does not know.
        elif name is not None and (config.driver or not folder.knows(name)):
            stack.callback(folder.note_learnt, name, start.drive_ids)
        runtime = stack.enter_context(recorded_runtime(config, start, folder, served))
        if runtime.keeper and (config.driver is None or is_repeat):
            runtime.keeper.protect_stored_drivers()
        yield runtime
