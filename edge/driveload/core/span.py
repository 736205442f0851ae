"""The inputs of many ticks in a few flat arrays: how recordings are read, stored and run in bulk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from driveload.core.records import NO_FRAMES, NO_SAMPLES, Event, Frames, Inputs, Int64s, Samples


@dataclass(frozen=True, slots=True)
class Span:
    """Tick `i` is at `ticks[i]` and takes `frames[frame_ends[i - 1]:frame_ends[i]]`, and samples likewise.

    Ticks are rising multiples of TICK; they skip a long silence. An input's own stamp may lie
    before its tick by any amount, as that of a sensor with a delay does.
    """

    ticks: Int64s
    frames: Frames
    frame_ends: Int64s
    samples: Samples
    sample_ends: Int64s
    events: Mapping[int, tuple[Event, ...]] = field(default_factory=dict)  # by the tick that takes them

    @classmethod
    def by_stamp(cls, ticks: Int64s, frames: Frames = NO_FRAMES, samples: Samples = NO_SAMPLES) -> "Span":
        """Gives each input to the first tick at or after its stamp, without changing their order."""
        return cls(ticks, frames, _ends(frames, ticks), samples, _ends(samples, ticks))

    @classmethod
    def of(cls, steps: Sequence[tuple[int, Inputs]]) -> "Span":
        """The inverse of iterating."""
        frames = [inputs.frames for _, inputs in steps]
        samples = [inputs.samples for _, inputs in steps]
        return cls(
            np.array([t for t, _ in steps], np.int64),
            join(frames, NO_FRAMES),
            np.cumsum([len(part) for part in frames], dtype=np.int64),
            join(samples, NO_SAMPLES),
            np.cumsum([len(part) for part in samples], dtype=np.int64),
            {t: inputs.events for t, inputs in steps if inputs.events},
        )

    def part(self, start: int, end: int) -> "Span":
        """Of the ticks at these positions."""
        frame, sample = (self.frame_ends[start - 1], self.sample_ends[start - 1]) if start else (0, 0)
        return Span(
            self.ticks[start:end],
            self.frames[frame : self.frame_ends[end - 1]],
            self.frame_ends[start:end] - frame,
            self.samples[sample : self.sample_ends[end - 1]],
            self.sample_ends[start:end] - sample,
            self.events,
        )

    def inputs_at(self, position: int) -> Inputs:
        frame_end, sample_end = self.frame_ends.item, self.sample_ends.item
        frame, sample = (frame_end(position - 1), sample_end(position - 1)) if position else (0, 0)
        return Inputs(
            self.frames[frame : frame_end(position)],
            self.samples[sample : sample_end(position)],
            self.events.get(self.ticks.item(position), ()),
        )

    def __iter__(self) -> Iterator[tuple[int, Inputs]]:
        ticks = self.ticks.tolist()
        frames, samples = _split(self.frames, self.frame_ends), _split(self.samples, self.sample_ends)
        parts = zip(frames, samples, map(self.events.get, ticks, repeat(())), strict=True)
        # As `Inputs._make` does, but without a call into Python for each tick.
        return zip(ticks, map(tuple.__new__, repeat(Inputs), parts), strict=True)


def join(parts: Sequence[Frames], empty: Frames) -> Frames:
    """Concatenates records of `empty`'s type as bytes, which numpy would do field by field."""
    return np.frombuffer(bytearray().join(part.view(np.uint8).data for part in parts if len(part)), empty.dtype)


def _split(records: Frames, ends: Int64s) -> Iterator[Frames]:
    if not len(records):
        return repeat(records, len(ends))
    listed = ends.tolist()
    return map(records.__getitem__, map(slice, [0, *listed], listed))


def in_time_order(parts: Sequence[Frames], empty: Frames) -> Frames:
    """As `join`, and sorted by stamp. Records with one stamp keep their order."""
    records = join(parts, empty)
    return records.take(np.argsort(records["t"], kind="stable"))


def _ends(records: Frames, ticks: Int64s) -> Int64s:
    return np.searchsorted(np.maximum.accumulate(records["t"]), ticks, side="right").astype(np.int64)
