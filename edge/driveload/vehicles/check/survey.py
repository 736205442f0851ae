"""Takes a drive's frames piece by piece, and reports on the profile."""

from collections.abc import Iterable
from typing import NamedTuple

from driveload.core.records import Frames
from driveload.vehicles.check.diagnosis import judge, mends
from driveload.vehicles.check.fit import Pairs
from driveload.vehicles.check.grid import Grid, Minute
from driveload.vehicles.check.motion import Motion
from driveload.vehicles.check.relations import relations_among
from driveload.vehicles.check.summary import Summary
from driveload.vehicles.check.verdict import Outcome, Verdict
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import Vehicle


class Report(NamedTuple):
    summaries: list[Summary]
    counts: dict[str, int]  # the decoder's
    verdicts: list[Verdict]
    mends: list[str]

    def having(self, outcome: Outcome) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.outcome is outcome]


def survey(vehicle: Vehicle, pieces: Iterable[Frames]) -> Report:
    signals = {signal.channel.name: signal for signal in vehicle.signals}
    summaries = {name: Summary(signal) for name, signal in signals.items()}
    relations = [(relation, Pairs()) for relation in relations_among(signals)]
    decoder, grid, motion = decoder_for(vehicle), Grid(), Motion()

    def take(minute: Minute) -> None:
        motion.add(minute)
        for relation, pairs in relations:
            pairs.add(relation.expected(minute), minute[relation.seen], relation.holds_in(minute))

    for frames in pieces:
        samples = decoder.decode(frames)
        for name, summary in summaries.items():
            summary.add(frames, samples.compress(samples["channel"] == vehicle.channels.index(name)))
        for minute in grid.add(samples):
            take(minute)
    take(grid.flush())

    evidence = [(relation, pairs.fit()) for relation, pairs in relations]
    verdicts = [
        *(Verdict(name, summary.outcome, text) for name, summary in summaries.items() for text in summary.problems()),
        *(judge(relation, fit) for relation, fit in evidence),
        *motion.verdicts(signals),
    ]
    return Report(
        list(summaries.values()), decoder.counts(), verdicts, list(mends(evidence, signals, motion.mean_speed))
    )
