"""Spans into compressed chunks, and back."""

import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from driveload.core.records import FRAME, SAMPLE, SECOND, TICK, Event
from driveload.core.span import Span
from driveload.storage.schema import to_json
from driveload_native.chunks import pack, unpack

MAX_BYTES = 16 << 20  # of a chunk's inputs, and of its states, before compression
LONGEST = 60 * SECOND
_MOST_RECORDS = 1 << 16
_SMALL_BYTES = 8 << 10  # a live chunk is under this, and then the usual level costs little more than the fastest

EventRow = tuple[int | None, int, str, str]


class Chunk(NamedTuple):
    """A row of `chunks`, and the rows of `events` that go with it."""

    first_tick: int
    last_tick: int
    inputs: bytes
    states: bytes
    events: list[EventRow]


def encode(span: Span, states: bytes, channel_count: int) -> list[Chunk]:
    """As many chunks as keep each quick to read. Raises ValueError for a span that could not be read back."""
    if len(span.ticks) == 0:
        return []
    if len(span.ticks) <= LONGEST // TICK and len(span.frames) + len(span.samples) <= _MOST_RECORDS:
        return [_chunk(span, states, channel_count)]
    lines = states.splitlines(keepends=True)
    return [
        _chunk(span.part(start, end), b"".join(lines[start : end if end < len(span.ticks) else None]), channel_count)
        for start, end in _cuts(span)
    ]


def event_row(tick: int | None, event: Event) -> EventRow:
    return tick, int(event.t), event.kind, to_json(event.data)


def inflate(blob: bytes) -> bytes:
    stream = zlib.decompressobj()
    content = stream.decompress(blob, MAX_BYTES + 1)
    if not stream.eof or len(content) > MAX_BYTES:
        raise ValueError("the chunk is cut short or too large")
    return content


def decode(inputs: list[bytes], positions: bytes, after: int, events: Mapping[int, tuple[Event, ...]]) -> Span:
    """One span from inflated chunks that follow the tick `after`, with those of `events` that its ticks take."""
    tick_bytes, frames, frame_ends, samples, sample_ends = unpack(inputs, positions, after)
    ticks = np.frombuffer(tick_bytes, np.int64)
    return Span(
        ticks,
        np.frombuffer(frames, FRAME),
        np.frombuffer(frame_ends, np.int64),
        np.frombuffer(samples, SAMPLE),
        np.frombuffer(sample_ends, np.int64),
        {tick: events[tick] for tick in ticks.tolist() if tick in events} if events else {},
    )


def _chunk(span: Span, states: bytes, channel_count: int) -> Chunk:
    arrays = span.ticks, span.frames, span.frame_ends, span.samples, span.sample_ends
    ticks, frames, frame_ends, samples, sample_ends = map(np.ascontiguousarray, arrays)
    inputs = pack(ticks, frames, frame_ends, samples, sample_ends, channel_count)
    if max(len(inputs), len(states)) > MAX_BYTES:
        raise ValueError(f"more than {MAX_BYTES >> 20} MB arrived at {ticks[0] / SECOND:.1f} s")
    times = ticks.tolist()
    events = [event_row(tick, event) for tick in times for event in span.events.get(tick, ())]
    return Chunk(times[0], times[-1], _deflate(inputs), _deflate(states), events)


def _deflate(content: bytes) -> bytes:
    """With tables no larger than the content needs: for a live chunk, clearing the usual ones is most of the work."""
    bits = min(max(len(content).bit_length(), 10), zlib.MAX_WBITS)
    level = zlib.Z_DEFAULT_COMPRESSION if len(content) < _SMALL_BYTES else zlib.Z_BEST_SPEED
    stream = zlib.compressobj(level, wbits=bits, memLevel=bits - 7)
    return stream.compress(content) + stream.flush()


def _cuts(span: Span) -> Iterator[tuple[int, int]]:
    records = span.frame_ends + span.sample_ends
    start = 0
    while start < len(records):
        full = int(np.searchsorted(records, (records[start - 1] if start else 0) + _MOST_RECORDS, side="right"))
        end = max(start + 1, min(full, start + LONGEST // TICK))
        yield start, end
        start = end
