"""The moments of high workload that are worth looking up on video."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from driveload.core.records import SECOND
from driveload.storage.copies import Copy
from driveload_tools.report.survey import Drive, spells

LEAD_S = 10  # the paper's analysis of a moment starts this long before it
SHORTEST_ESTIMATED_S = 5


class Moment(NamedTuple):
    """Times are seconds into the trip."""

    trip: str
    driver: str
    t: float
    kind: str
    sync: float | None  # the start of the last sync flash before it
    place: str
    drive_ids: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """ASCII, and neither a number nor a date, so that a spreadsheet leaves it as it is."""
        return f"{quote(self.trip)}@{int(self.t)}s"

    @property
    def watch_from(self) -> float:
        return max(self.t - LEAD_S, 0)


def moments_of(drives: Sequence[Drive]) -> list[Moment]:
    """What was labelled high. Only where nothing at all is labelled, what was estimated to be."""
    labelled = any(drive.labels for drive in drives)
    found = (
        Moment(drive.name, drive.driver, t, kind, _sync_before(drive, t), _place(drive, t), ids)
        for drive in drives
        for ids in [Copy.of(drive.estimate.default.trip).ids]
        for t, kind in sorted(_labelled(drive) if labelled else _estimated(drive))
    )
    return list({moment.key: moment for moment in found}.values())


def _labelled(drive: Drive) -> Iterator[tuple[float, str]]:
    yield from ((prompt.t, "missed prompt") for prompt in drive.prompts if prompt.high)
    reached: dict[str, int] = {}
    for label in sorted(drive.labels):
        if label.source != "prompt" and label.high:
            if label.start > reached.get(label.source, -SECOND):
                yield label.start / SECOND, label.source
            reached[label.source] = label.end


def _estimated(drive: Drive) -> Iterator[tuple[float, str]]:
    for start, length in spells(drive.seconds, drive.estimate.high):
        if length >= SHORTEST_ESTIMATED_S:
            yield start, "estimate"


def _sync_before(drive: Drive, t: float) -> float | None:
    before = bisect_right(drive.syncs, t)
    return drive.syncs[before - 1] if before else None


def _place(drive: Drive, t: float) -> str:
    [place] = drive.places_at([t])
    return "" if np.isnan(place).any() else "{:.5f}, {:.5f}".format(*place)
