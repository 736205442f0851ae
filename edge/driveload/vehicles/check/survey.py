"""Takes a drive piece by piece, and reports on each channel and each test."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from driveload.core.channels import Channels
from driveload.core.records import NO_SAMPLES, Frames, Samples
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import Physics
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


def survey(
    vehicle: Vehicle | None, pieces: Iterable[tuple[Frames, Samples]], channels: Channels, declared: Declarations
) -> Report:
    """The frames are decoded by `vehicle`, and the samples are those of a table or of sensors."""
    summaries = {channels.index(name): Summary(signal.channel, signal) for name, signal in declared.signals.items()}
    decoder, physics = decoder_for(vehicle, channels) if vehicle else None, Physics(declared, asked=True)
    for frames, given in pieces:
        decoded = decoder.decode(frames) if decoder else NO_SAMPLES
        for position in set(np.unique(given["channel"]).tolist()).difference(summaries):
            summaries[position] = Summary(channels[position])
        for position, summary in summaries.items():
            samples = decoded if summary.signal else given
            summary.add(frames, samples.compress(samples["channel"] == position))
        physics.add(decoded, given)
    physics.finish()

    verdicts, mends = physics.verdicts()
    alone = [Verdict(each.channel.name, each.outcome, text) for each in summaries.values() for text in each.problems()]
    return Report(list(summaries.values()), decoder.counts() if decoder else {}, [*alone, *verdicts], mends)
