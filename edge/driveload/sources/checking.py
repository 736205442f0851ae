"""Reads a recording ahead of its ticks, so that a channel that physics contradicts is known before it is used."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from driveload.core.records import CONTRADICTION, SECOND, Event
from driveload.core.span import Span
from driveload.vehicles.check.physics import Contradiction
from driveload.vehicles.check.watch import Watch, report

MOST_HELD = 16 << 20  # bytes
_SPAN_BYTES = 1024  # besides its arrays


def checked(spans: Iterable[Span], watch: Watch, origin: str) -> Iterator[Span]:
    """The inputs stay as they are. The engine is told by an event, so a trip keeps both, and replays as it ran.

    Spans wait until they have been judged, and the first ones until there has been enough driving to judge by.
    """
    held: deque[Span] = deque()
    size, is_first = 0, True

    def release() -> Iterator[Span]:
        if held:
            held[0] = _told(held[0], watch.news(), origin)
        while held:
            yield held.popleft()

    for span in spans:
        held.append(span)
        size += _SPAN_BYTES + span.frames.nbytes + span.samples.nbytes + 3 * span.ticks.nbytes
        judged = watch.add(span.frames, span.samples)
        if size > MOST_HELD or (judged and (not is_first or watch.physics.is_settled)):
            yield from release()
            size, is_first = 0, False
    watch.physics.finish()
    if not held and (found := watch.news()):
        report(origin, found)
    yield from release()


def checked_as_it_comes(spans: Iterable[Span], watch: Watch, origin: str) -> Iterator[Span]:
    """For a pipe, which may be a live bus and must not be kept waiting."""
    t = 0
    for span in spans:
        t = int(span.ticks[-1])
        yield _told(span, watch.news(), origin) if watch.add(span.frames, span.samples) else span
    watch.physics.finish()
    if found := watch.news():
        report(origin, found, t / SECOND)


def without_contradictions(spans: Iterable[Span]) -> Iterator[Span]:
    """For a trip that is read by another profile than its own."""
    for span in spans:
        events = ((t, span.events[t]) for t in span.ticks.tolist() if t in span.events)
        kept = {t: tuple(event for event in taken if event.kind != CONTRADICTION) for t, taken in events}
        yield replace(span, events=kept)


def _told(span: Span, found: Contradiction | None, origin: str) -> Span:
    if found is None:
        return span
    t = int(span.ticks[0])
    report(origin, found, t / SECOND)
    event = Event(t, CONTRADICTION, found.data)
    return replace(span, events={**span.events, t: (event, *span.events.get(t, ()))})
