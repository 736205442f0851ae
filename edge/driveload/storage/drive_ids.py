"""Which drive a trip holds, whatever its file is called. Trips that share an id hold the same drive.

A car draws an id at random, and a copy inherits its original's. Any other trip's ids are digests of what it holds.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from driveload.core.channels import DRIVING
from driveload.core.records import SECOND, Int64s
from driveload.core.span import Span
from driveload.storage.drivers import identity
from driveload.storage.schema import AMENDED, ID_LENGTH, INPUTS, TripHeader, to_json
from driveload.storage.trip import Trip

_OPENING = 10 * SECOND
_UNEVEN = 50  # different intervals between stamps, where an even rate gives a few
_VARIED = 20  # different values of one signal


class Content(NamedTuple):
    id: str
    by_opening: bool  # so it is the same however much more is recorded
    of_inputs: str | None = None

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id, INPUTS + self.of_inputs) if self.of_inputs else (self.id,)


class _Signals:
    """A digest that is the same whatever the order of a table's columns, and whenever its time begins."""

    def __init__(self) -> None:
        self._digests = defaultdict[int, "hashlib._Hash"](hashlib.sha256)
        self._values = defaultdict[int, set[int]](set)
        self._start: int | None = None

    def take(self, span: Span) -> None:
        channels = span.samples["channel"]
        if self._start is None and len(channels):
            self._start = int(span.samples["t"][0])
        for position in np.flatnonzero(np.bincount(channels)).tolist():
            own = span.samples[channels == position]
            self._digests[position].update(np.column_stack([own["t"] - self._start, own["value"]]).tobytes())
            if position < len(DRIVING):
                self._note(position, own["value"])
        self._note(-1, span.frames["data"].copy().view("<i8").ravel())

    def id_with(self, frames: bytes) -> str | None:
        """None unless the driving varies, since any two drives may have the same steady signals."""
        return digest(frames, *sorted(each.digest() for each in self._digests.values())) if self._vary() else None

    def _note(self, position: int, values: Int64s) -> None:
        if not self._vary():
            self._values[position].update(values.tolist())

    def _vary(self) -> bool:
        return any(len(each) >= _VARIED for each in self._values.values())


def ids_of(trip: Trip) -> tuple[str, ...]:
    """The first is the one to note down."""
    header = trip.header
    if header.drive_ids:
        return header.drive_ids
    content = content_of(header, trip.inputs())
    if header.origin != "car":
        return content.ids
    if header.started is None:
        return (content.id,)
    # An earlier release's trip may be copied while it grows, which leaves only its first input the same.
    first = next(((t, inputs) for span in trip.inputs() for t, inputs in span if any(map(len, inputs[:2]))), None)
    if first is None:
        return (content.id,)
    t, (frames, samples, _) = first
    beginning = digest(to_json([header.started, as_recorded(header), t]).encode(), frames.tobytes(), samples.tobytes())
    return (content.id, beginning) if content.by_opening or trip.complete else (beginning, content.id)


def content_of(header: TripHeader, spans: Iterable[Span]) -> Content:
    """No two recordings have the same jitter in their stamps, so where there is any, the first seconds are enough.

    Evenly stamped inputs may be the same in two drives, as on a simulator's autopilot. Then all of them count,
    and so does what the header said of the drive. A second id leaves the header out.
    """
    frames, samples = hashlib.sha256(), hashlib.sha256()
    stamps: list[Int64s] = []
    signals = _Signals()

    def take(span: Span) -> None:
        # Without the numbers of buses and channels, which depend on the profile. The rows' order is kept.
        data = span.frames["data"].copy().view("<i8")
        frames.update(np.column_stack([span.frames["t"], span.frames["id"], data]).tobytes())
        samples.update(np.column_stack([span.samples["t"], span.samples["value"]]).tobytes())
        signals.take(span)

    spans, rest = iter(spans), []
    end, last = None, 0
    for span in spans:
        last = int(span.ticks[-1])
        if end is None and len(filled := np.flatnonzero(span.frame_ends + span.sample_ends)):
            end = int(span.ticks[filled[0]]) + _OPENING
        if count := len(span.ticks) if end is None else int(np.searchsorted(span.ticks, end)):
            take(opening := span.part(0, count))
            stamps += [opening.frames["t"], opening.samples["t"]]
        if count < len(span.ticks):
            rest = [span.part(count, len(span.ticks))]
            break
    if stamps and len(np.unique(np.diff(np.sort(np.concatenate(stamps))))) >= _UNEVEN:
        return Content(digest(frames.digest(), samples.digest()), bool(rest))
    for span in chain(rest, spans):
        take(span)
    details = [as_recorded(header), [header.started, last] if end is None else None]
    whole = digest(frames.digest(), samples.digest(), to_json(details).encode())
    return Content(whole, False, signals.id_with(frames.digest()))


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:ID_LENGTH]


def as_recorded(header: TripHeader) -> list[object]:
    """Before any `trip set`."""
    details = header.amendable
    for note in reversed(header.notes.get(AMENDED, [])):
        details |= note["was"]
    notes = {key: value for key, value in header.notes.items() if key != AMENDED}
    return [identity(details["driver"] or ""), details["condition"], details["phase"], notes]
