"""Any recording (a CAN log, a table or a trip) as a stream of spans, checked against physics."""

import logging
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from driveload.core.channels import MAX_CHANNELS, Channel, Channels
from driveload.core.errors import UserError
from driveload.core.records import CONTRADICTION, FRAME, NO_FRAMES, SECOND, Event
from driveload.core.settings import Section
from driveload.core.span import Span
from driveload.core.text import for_terminal
from driveload.sources.formats import TRIP_MAGIC, can_log_in
from driveload.sources.logs.buses import wanted_frames
from driveload.sources.stream import Stream, open_stream
from driveload.sources.timeline import spans_of
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, Contradiction, Watch, report
from driveload.vehicles.model import Vehicle
from driveload_native.classic_frames import lengthened, shortened

if TYPE_CHECKING:
    from driveload.sources.logs.all_frames import AllFrames
    from driveload.sources.tables.spreadsheet import Sheet
    from driveload.storage.trip import Trip

log = logging.getLogger(__name__)

MOST_HELD = 16 << 20  # bytes
_SPAN_BYTES = 1024  # besides its arrays


@dataclass(frozen=True, slots=True)
class Recording:
    """Closing it reports the lines that could not be read."""

    vehicle: Vehicle | None
    channels: Channels
    spans: Iterator[Span]
    trip: "Trip | None"
    declared: Declarations
    _resources: ExitStack
    started: int = 0  # its first tick's time on a log's own clock, or the Unix time of a trip from a car

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()


def open_recording(
    source: "Path | Sheet",
    vehicle: Vehicle | None,
    interfaces: Sequence[str] = (),
    own: Iterable[Channel] = (),
    usual: Iterable[Channel] = (),
    check: bool = True,
    copy: "AllFrames | None" = None,
    mapping: Section | None = None,
) -> Recording:
    """A file, a folder of one drive's tables, or a sheet. A wrong one is refused now, before the caller writes.

    `interfaces` names the log's interface for each of the profile's buses. A table may have columns for `own`, and
    for those of `usual` that nothing else declares. With `check`, its events tell which channels physics contradicts.
    `copy` is given every CAN frame.
    """
    with ExitStack() as resources:
        stream, can_log, is_pipe, started = None, None, False, 0
        if isinstance(source, Path) and not source.is_dir():
            stream = resources.enter_context(open_stream(source))
            if stream.head.startswith(TRIP_MAGIC):
                _notice_unused(mapping, stream.name)
                recording = _open_trip(source, vehicle, own, check, resources)
                return replace(recording, spans=copy.copying_spans(recording.spans)) if copy else recording
            origin, can_log, is_pipe = stream.name, can_log_in(stream, mapping), stream.is_pipe
        else:
            origin = str(source) if isinstance(source, Path) else source.origin
        if can_log:
            _notice_unused(mapping, origin)
            resources.callback(can_log.skipped.report)
            vehicle, batches = wanted_frames(can_log, vehicle, interfaces, copy)
            channels = vehicle.channels.extended(own)
            opening = next(filter(len, batches), NO_FRAMES)
            started = can_log.epoch + int(opening["t"][0]) if len(opening) else 0
            spans, declared = spans_of(chain([opening], batches), origin), Declarations(vehicle)
        else:
            channels = (vehicle.channels if vehicle else Channels()).extended(own)
            channels, spans, declared = _open_tables(source, stream, mapping, channels, usual, resources)
        first = next(spans, None)
        if first is None:
            raise UserError(f"{origin}: it holds no samples")
        spans = chain([first], spans)
        if check and is_pipe:
            spans = checked_as_it_comes(spans, Watch(vehicle, declared, LIVE_SECONDS), origin)
        elif check:
            spans = checked(spans, Watch(vehicle, declared), origin)
        return Recording(vehicle, channels, spans, None, declared, resources.pop_all(), started)


def with_usual(channels: Channels, usual: Iterable[Channel]) -> Channels:
    """Adds those that nothing else declares, as far as there is room."""
    undeclared = [channel for channel in usual if channel.name not in channels]
    return channels.extended(undeclared[: MAX_CHANNELS - len(channels)])


def report_counts(what: str, counts: Mapping[str, int]) -> None:
    if listed := ", ".join(f"{name} {count}" for name, count in counts.items() if count):
        log.warning("%s: %s", what, listed)


def is_one_drive(path: Path, mapping: Section | None) -> bool:
    """Whether it is a folder with the tables of one drive, and not with several recordings."""
    if not path.is_dir():
        return False
    from driveload.sources.tables import opening
    from driveload.sources.tables.mapping import TableMapping, parse_mapping

    return opening.is_one_drive(path, parse_mapping(mapping) if mapping else TableMapping())


def _notice_unused(mapping: Section | None, origin: str) -> None:
    if mapping and "log" not in mapping.values:
        log.warning("%s: this is no table, so the mapping of columns is not used", origin)


def _open_tables(
    source: "Path | Sheet",
    stream: Stream | None,
    given: Section | None,
    channels: Channels,
    usual: Iterable[Channel],
    resources: ExitStack,
) -> tuple[Channels, Iterator[Span], Declarations]:
    from driveload.sources.tables.mapping import TableMapping, parse_mapping
    from driveload.sources.tables.opening import Opener
    from driveload.sources.tables.table_samples import spans_of_tables

    mapping = parse_mapping(given) if given else TableMapping()
    channels = with_usual(channels.extended(mapping.channels), usual)
    opener = Opener(mapping, channels, resources)
    opened = opener.open(source, stream) if isinstance(source, Path) else opener.open_sheet(source)
    if opened.notice:
        log.info("%s: %s", opened.origin, opened.notice)
    spans = spans_of_tables(opened.tables, channels, opened.origin, bool(stream and stream.is_pipe))
    sizes = ChainMap(*(table.columns.sizes for table in opened.tables))
    has_unit = ChainMap(*(table.columns.has_unit for table in opened.tables))
    is_mapped = len(opened.tables) > 1 or opened.tables[0].mapping.sources
    return channels, spans, Declarations(None, "mapping" if is_mapped else "table", sizes, has_unit)


def _open_trip(
    path: Path, vehicle: Vehicle | None, own: Iterable[Channel], check: bool, resources: ExitStack
) -> Recording:
    from driveload.storage.trip import Trip
    from driveload.vehicles.profile import parse_vehicle

    trip = resources.enter_context(Trip(path))
    stored = trip.header.channels
    if vehicle is None and trip.header.vehicle is not None:
        vehicle = parse_vehicle(trip.header.vehicle, f"the profile in {path}")
    # The decoder numbers samples as the profile does, so it is the stored ones that move.
    channels = (vehicle.channels.extended(stored.own) if vehicle else stored).extended(own)
    spans = trip.spans()
    if channels.names[: len(stored)] != stored.names:
        spans = _renumbered(spans, [channels.index(name) for name in stored.names])
    declared = Declarations(vehicle)
    if check:
        spans = _checked_trip(trip, spans, vehicle, declared)
    return Recording(vehicle, channels, spans, trip, declared, resources.pop_all(), _wall_time(trip))


def _wall_time(trip: "Trip") -> int:
    """Any other trip has the time at which it was made, not driven."""
    try:
        started = datetime.fromisoformat(trip.header.started or "")
    except ValueError:
        return 0
    return int(started.timestamp()) * SECOND if trip.header.origin == "car" else 0


def _checked_trip(
    trip: "Trip", spans: Iterator[Span], vehicle: Vehicle | None, declared: Declarations
) -> Iterator[Span]:
    """What was found while it was recorded stands, so that it replays as it ran."""
    found = trip.events(CONTRADICTION)
    if trip.header.settings.get("physics_checked") and (vehicle.text if vehicle else None) == trip.header.vehicle:
        for t, _, data in found:
            lists = (data.get(key) for key in Contradiction._fields)
            texts = (
                tuple(for_terminal(str(text)) for text in each) if isinstance(each, list) else () for each in lists
            )
            report(str(trip.path), Contradiction(*texts), t / SECOND)
        yield from spans
    else:
        yield from checked(without_contradictions(spans) if found else spans, Watch(vehicle, declared), str(trip.path))


def _renumbered(spans: Iterator[Span], positions: list[int]) -> Iterator[Span]:
    for span in spans:
        samples = span.samples.copy()
        samples["channel"] = np.take(positions, samples["channel"])
        yield replace(span, samples=samples)


class _Held:
    """A span that waits. Its frames take under a third of the memory meanwhile, unless they need CAN FD's length."""

    def __init__(self, span: Span) -> None:
        self._short = shortened(span.frames) if len(span.frames) else None
        self._span = span if self._short is None else replace(span, frames=NO_FRAMES)

    def whole(self) -> Span:
        return self._span if self._short is None else replace(self._span, frames=lengthened(self._short, FRAME))


def checked(spans: Iterable[Span], watch: Watch, origin: str) -> Iterator[Span]:
    """The inputs stay as they are. The engine is told by an event, so a trip keeps both, and replays as it ran.

    Spans wait until they have been judged, and the first ones until there has been enough driving to judge by.
    """
    held: deque[_Held] = deque()
    size, is_first = 0, True

    def release() -> Iterator[Span]:
        if held:
            yield _with_contradiction(held.popleft().whole(), watch.new_contradiction(), origin)
        while held:
            yield held.popleft().whole()

    for span in spans:
        held.append(_Held(span))
        size += _SPAN_BYTES + span.frames.nbytes + span.samples.nbytes + 3 * span.ticks.nbytes
        judged = watch.add(span.frames, span.samples)
        if size > MOST_HELD or (judged and (not is_first or watch.physics.is_settled)):
            yield from release()
            size, is_first = 0, False
    watch.physics.finish()
    if not held and (found := watch.new_contradiction()):
        report(origin, found)
    yield from release()


def checked_as_it_comes(spans: Iterable[Span], watch: Watch, origin: str) -> Iterator[Span]:
    """For a pipe, which may be a live bus and must not be kept waiting."""
    t = 0
    for span in spans:
        t = int(span.ticks[-1])
        yield (
            _with_contradiction(span, watch.new_contradiction(), origin)
            if watch.add(span.frames, span.samples)
            else span
        )
    watch.physics.finish()
    if found := watch.new_contradiction():
        report(origin, found, t / SECOND)


def without_contradictions(spans: Iterable[Span]) -> Iterator[Span]:
    """For a trip that is read by another profile than its own."""
    for span in spans:
        events = ((t, span.events[t]) for t in span.ticks.tolist() if t in span.events)
        others = {t: tuple(event for event in taken if event.kind != CONTRADICTION) for t, taken in events}
        yield replace(span, events=others)


def _with_contradiction(span: Span, found: Contradiction | None, origin: str) -> Span:
    if found is None:
        return span
    t = int(span.ticks[0])
    report(origin, found, t / SECOND)
    event = Event(t, CONTRADICTION, found.data)
    return replace(span, events={**span.events, t: (event, *span.events.get(t, ()))})
