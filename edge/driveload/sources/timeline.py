"""Puts a recording's frames or samples on the engine's clock, and gives each to its tick."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from driveload.core.errors import UserError
from driveload.core.records import FRAME, NO_FRAMES, NO_SAMPLES, SECOND, TICK, Frames, Int64s
from driveload.core.span import Span, join

log = logging.getLogger(__name__)

MAX_DISORDER = SECOND  # a longer step back is a clock that was set, or another recording
MAX_SILENCE = 15 * SECOND
MAX_TIME = 4 * 10**18
MAX_INPUTS_PER_TICK = 100_000
MAX_TICKS_PER_SPAN = 1024


def spans_of(batches: Iterable[Frames], origin: str) -> Iterator[Span]:
    """`batches` are all frames or all samples, stamped by any clock."""
    clock = DriveClock(origin)
    waiting = NO_FRAMES  # the inputs of the latest tick, to which the next batch may add
    first_tick = 0
    for batch in filter(len, batches):
        records = join([waiting, batch], batch)
        reached = np.full(len(records), first_tick)
        np.maximum(clock.restamp(records["t"][len(waiting) :]), first_tick, out=reached[len(waiting) :])
        last_tick = tick_of(int(reached[-1]))
        done = 0
        for ticks in _ticks(reached, first_tick, last_tick):
            ends = np.searchsorted(reached, ticks, side="right")
            yield _span(ticks, records[done : ends[-1]], ends - done)
            done = int(ends[-1])
        waiting, first_tick = records[done:], last_tick
        if len(waiting) > MAX_INPUTS_PER_TICK:
            raise UserError(f"{origin}: over {MAX_INPUTS_PER_TICK:,} inputs in a tenth of a second; check its times")
    if len(waiting):
        yield _span(np.array([first_tick], np.int64), waiting, np.array([len(waiting)], np.int64))


def tick_of(t: int) -> int:
    """The tick that takes an input with this stamp."""
    return -(-t // TICK) * TICK


def _ticks(reached: Int64s, start: int, stop: int) -> Iterator[Int64s]:
    """The ticks from `start` to just before `stop`, in pieces, without the far part of each long silence."""
    runs = []
    if stop - start > MAX_SILENCE:
        before = np.concatenate([[start], reached[:-1]])
        for gap in np.flatnonzero(reached - before > MAX_SILENCE):
            resume = tick_of(int(reached[gap]))
            runs.append((start, min(tick_of(int(before[gap])) + MAX_SILENCE + TICK, resume)))
            start = resume
    for first, end in [*runs, (start, stop)]:
        for piece in range(first, end, MAX_TICKS_PER_SPAN * TICK):
            yield np.arange(piece // TICK, min(piece // TICK + MAX_TICKS_PER_SPAN, end // TICK), dtype=np.int64) * TICK


def _span(ticks: Int64s, records: Frames, ends: Int64s) -> Span:
    none = np.zeros(len(ticks), np.int64)
    if records.dtype == FRAME:
        return Span(ticks, records, ends, NO_SAMPLES, none)
    return Span(ticks, NO_FRAMES, none, records, ends)


class DriveClock:
    def __init__(self, origin: str, quiet: bool = False) -> None:
        self._origin = origin
        self._offset: int | None = None
        self._previous = self._latest = 0
        self._warned = quiet

    def restamp(self, stamps: Int64s) -> Int64s:
        """Moves `stamps` to the drive's clock in place, and returns the latest time reached at each."""
        if self._offset is None:
            self._check_direction(stamps)
            self._offset = -int(stamps[0])
        times = stamps + self._offset
        steps = np.empty_like(times)
        steps[0] = times[0] - self._previous
        np.subtract(times[1:], times[:-1], out=steps[1:])
        least = steps.min()
        if least < -MAX_DISORDER:
            back = np.where(steps < -MAX_DISORDER, -steps, 0)
            self._notice(back, times)
            self._check_length(float(times.max()) + back.sum(dtype=float))
            times += np.cumsum(back)
            self._offset += int(back.sum())
        self._previous = int(times[-1])
        if least < 0 or times[0] < self._latest:
            times.clip(min=0, out=times)
            reached = np.maximum.accumulate(times).clip(min=self._latest)
        else:
            reached = times
        stamps[:] = times
        self._latest = int(reached[-1])
        self._check_length(self._latest)
        return reached

    def _notice(self, back: Int64s, times: Int64s) -> None:
        if not self._warned:
            first = int(np.argmax(back > 0))
            log.warning(
                "%s: time steps back by %.1f s at t = %.1f s (a clock that was set, or recordings joined); "
                "here and at any later step, it carries on from where it was",
                self._origin,
                back[first] / SECOND,
                (times[first] + back[first]) / SECOND,
            )
        self._warned = True

    def _check_length(self, t: float) -> None:
        if t > MAX_TIME:
            raise UserError(f"{self._origin}: its times add up to over a century, so they are damaged")

    def _check_direction(self, stamps: Int64s) -> None:
        distinct = stamps[np.diff(stamps, prepend=stamps[0] - 1) != 0]
        falls = np.diff(distinct) < 0
        if len(falls) > 1 and falls.all():
            raise UserError(f"{self._origin}: time runs backwards; sort it with the oldest first")
        # Mere disorder has many small falls too, but still gets somewhere.
        half = len(distinct) // 2
        if half >= 25 and falls.mean() > 0.25 and (distinct[-half:] < distinct[:half]).mean() > 0.25:
            raise UserError(
                f"{self._origin}: its times do not advance; sort it by time, or if they are the gaps between "
                "frames (candump -t d), record with candump -l"
            )
