"""Takes a drive's samples piece by piece, and says what in them cannot be true."""

import logging
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from driveload.core.records import FRAME, NO_SAMPLES, SAMPLE, TICKS_PER_SECOND, Frames, Inputs, Samples
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.fit import Fit, Pairs
from driveload.vehicles.check.grid import POSITION, Grid, Stretch
from driveload.vehicles.check.motion import Motion
from driveload.vehicles.check.relations import Relation, relations_among
from driveload.vehicles.check.verdict import Outcome, Verdict
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import Vehicle

log = logging.getLogger(__name__)

STRETCH_SECONDS = 300  # for a recording: long enough that the work on each costs next to nothing
LIVE_SECONDS = 10  # between judgements, where the drive cannot be read ahead


class Contradiction(NamedTuple):
    """The channels that are not to be believed, and for each cause a sentence with its mend."""

    channels: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()

    @property
    def data(self) -> dict[str, list[str]]:
        """As an event has it."""
        return {"channels": list(self.channels), "causes": list(self.causes)}


class Physics:
    def __init__(self, declared: Declarations, seconds: int = STRETCH_SECONDS, asked: bool = False) -> None:
        """It judges `seconds` at a time. Unless it was `asked` for, it says only what is beyond doubt."""
        self._declared, self._grid = declared, Grid(seconds)
        self._motion = Motion(declared, asked)
        self._pairs: dict[str, Pairs] = {}

    @property
    def has_driven(self) -> bool:
        return self._motion.has_driven

    @property
    def is_settled(self) -> bool:
        """Whether there has been enough driving for every test that these channels allow."""
        return self._motion.has_driven and all(fit.is_clear for _, fit in self._evidence())

    def add(self, *sources: Samples) -> bool:
        """Whether there is more to judge by now."""
        more = False
        for stretch in self._grid.add(*sources):
            self._take(stretch)
            more = True
        return more

    def finish(self) -> None:
        self._take(self._grid.rest())

    def verdicts(self) -> tuple[list[Verdict], list[str], set[str]]:
        """Of every test; the mends that would satisfy the relations; and the channels that may be to blame."""
        from driveload.vehicles.check.diagnosis import judge, mends

        evidence = self._evidence()
        if verdict := self._motion.of_time(self._grid.extents()):
            return [verdict], [], set(verdict.suspects)
        of_motion, found = [*self._of_motion(evidence)], [*mends(evidence, self._declared, self._motion.mean_speed)]
        blamed = {name for each in of_motion if each.outcome is Outcome.WRONG for name in each.suspects}
        verdicts = [*(judge(relation, fit) for relation, fit in evidence), *of_motion]
        return verdicts, [mend.advice for mend in found], blamed.union(*(mend.channels for mend in found))

    def contradiction(self) -> Contradiction:
        evidence = self._evidence()
        of_time = self._motion.of_time(self._grid.extents())
        wrong = [of_time] if of_time else [each for each in self._of_motion(evidence) if each.outcome is Outcome.WRONG]
        channels = {name for verdict in wrong for name in verdict.suspects}
        causes = [f"{verdict.subject}: {verdict.text}" for verdict in wrong]
        if not of_time and (failed := [(relation, fit) for relation, fit in evidence if relation.is_impossible(fit)]):
            from driveload.vehicles.check.diagnosis import judge, mends  # which a sound drive never needs

            sound = [(relation, fit) for relation, fit in evidence if relation.is_met(fit)]
            found = list(mends([*failed, *sound], self._declared, self._motion.mean_speed))
            channels.update(*(mend.channels for mend in found))
            symptoms = (f"{relation.subject}: {judge(relation, fit).text}" for relation, fit in failed)
            causes.insert(0, f"{'; '.join(symptoms)}. To mend it: {'. Also: '.join(mend.advice for mend in found)}")
        return Contradiction(tuple(sorted(channels.intersection(self._grid.extents()))), tuple(causes))

    def _channels(self) -> Collection[str]:
        heard = {*self._declared.signals, *self._grid.extents()}
        return heard | {POSITION} if {"latitude", "longitude"} <= heard else heard

    def _take(self, stretch: Stretch) -> None:
        self._motion.add(stretch)
        for relation in relations_among(self._channels()):
            relation.gather(stretch, self._pairs.setdefault(relation.key, Pairs(relation.centred)))

    def _evidence(self) -> list[tuple[Relation, Fit]]:
        relations = relations_among(self._channels(), self._declared.is_lorry)
        return [(relation, self._pairs.get(relation.key, Pairs()).fit()) for relation in relations]

    def _of_motion(self, evidence: list[tuple[Relation, Fit]]) -> Iterator[Verdict]:
        extents = self._grid.extents()
        yield from self._motion.verdicts(self._channels(), extents)
        sized = [relation for relation, fit in evidence if fit.is_clear and not relation.sign_only]
        tested = {name for relation in sized for name in relation.powers}
        yield from (each for each in self._motion.suspicions(extents) if not tested.issuperset(each.suspects))


class Watch:
    """Follows a drive's frames and samples, and tells when the set of contradicted channels changes."""

    def __init__(self, vehicle: Vehicle | None, declared: Declarations, seconds: int = STRETCH_SECONDS) -> None:
        self.physics = Physics(declared, seconds)
        self._decoder = decoder_for(vehicle) if vehicle else None
        self.latest = Contradiction()
        self._waiting: list[tuple[bytes, bytes]] = []  # each tick's frames and samples

    def add(self, frames: Frames, samples: Samples) -> bool:
        """Whether there is more to judge by now."""
        return self.physics.add(self._decoder.decode(frames) if self._decoder and len(frames) else NO_SAMPLES, samples)

    def new_contradiction(self) -> Contradiction | None:
        found = self.physics.contradiction()
        before, self.latest = self.latest.channels, found
        return None if found.channels == before else found

    def follow(self, inputs: Inputs) -> Contradiction | None:
        """For each tick of a live drive. It takes them a second at a time, which costs little more than one does."""
        self._waiting.append((inputs.frames.tobytes(), inputs.samples.tobytes()))
        if len(self._waiting) < TICKS_PER_SECOND:
            return None
        frames, samples = map(b"".join, zip(*self._waiting, strict=True))
        self._waiting.clear()
        has_more = self.add(np.frombuffer(frames, FRAME), np.frombuffer(samples, SAMPLE))
        found = self.new_contradiction() if has_more else None
        if found:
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
    listed = ", ".join(found.channels)
    verb, pronoun = ("count", "them") if len(found.channels) > 1 else ("counts", "it")
    causes = "".join(f"\n  {cause}" for cause in found.causes)
    log.warning("%s: %s%s %s as missing, since physics contradicts %s:%s", origin, when, listed, verb, pronoun, causes)
