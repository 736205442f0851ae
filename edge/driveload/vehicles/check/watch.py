"""Follows a drive's inputs, and tells whenever the channels that physics contradicts are others than before."""

import logging
from collections.abc import Iterable

from driveload.core.records import NO_SAMPLES, Frames, Inputs, Samples
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import STRETCH_SECONDS, Contradiction, Physics
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import Vehicle

log = logging.getLogger(__name__)

LIVE_SECONDS = 10  # between judgements, where the drive cannot be read ahead


class Watch:
    def __init__(self, vehicle: Vehicle | None, declared: Declarations, seconds: int = STRETCH_SECONDS) -> None:
        self.physics = Physics(declared, seconds)
        self._decoder = decoder_for(vehicle) if vehicle else None
        self._channels: tuple[str, ...] = ()

    def add(self, frames: Frames, samples: Samples) -> bool:
        """Whether there is more to judge by now."""
        return self.physics.add(self._decoder.decode(frames) if self._decoder and len(frames) else NO_SAMPLES, samples)

    def news(self) -> Contradiction | None:
        found = self.physics.contradiction()
        before, self._channels = self._channels, found.channels
        return None if found.channels == before else found

    def follow(self, inputs: Inputs) -> Contradiction | None:
        """For each tick of a live drive."""
        if found := self.news() if self.add(inputs.frames, inputs.samples) else None:
            report("this drive", found)
        return found

    def whole(self, pieces: Iterable[tuple[Frames, Samples]]) -> Contradiction:
        for frames, samples in pieces:
            self.add(frames, samples)
        self.physics.finish()
        return self.physics.contradiction()


def report(origin: str, found: Contradiction, since: float = 0) -> None:
    when = f"from {since:.0f} s on, " if since else ""
    if not found.channels:
        log.warning("%s: %sits channels agree with physics again, and all count", origin, when)
        return
    listed, (verb, pronoun) = ", ".join(found.channels), ("count", "them") if found.channels[1:] else ("counts", "it")
    causes = "".join(f"\n  {cause}" for cause in found.causes)
    log.warning("%s: %s%s %s as missing, since physics contradicts %s:%s", origin, when, listed, verb, pronoun, causes)
