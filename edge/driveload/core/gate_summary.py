"""From the gate's reason at each tick to how long messages would have waited, and why.

`tally` measures one recording, and `summarise` adds any number of those up. docs/reference/gate.md defines the figures.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driveload.core.gate import OPEN_REASONS, REASONS
from driveload.core.labels import Label
from driveload.core.messages import MESSAGE
from driveload.core.records import SECOND, TICK, Int64s
from driveload.core.span import Span

FIRST_READY = 10 * SECOND
LONGEST_WAIT = 60 * SECOND
GAP = 5 * SECOND  # a longer silence is a gap in the recording, and no fault of the gate's
LONG_STANDSTILL = 300 * SECOND  # no red light lasts longer, so it counts as parked, which many cars do not report

Flags = NDArray[np.bool_]
_CODES = {reason: code for code, reason in enumerate(REASONS)}


class Hold(TypedDict):
    seconds: float
    recording: str
    t: float
    reason: str  # the one that took most of it


class Spells(TypedDict):
    share: float
    count: int
    longest_s: float


class Waits(TypedDict):
    messages: int
    mean_s: float
    median_s: float
    p90_s: float
    within_30_s: float
    within_60_s: float


class Overlap(TypedDict):
    """The shares of messages that overlap a high label."""

    gated: float | None
    at_once: float
    ratio: float | None


class GateSummary(TypedDict):
    driving_s: float
    parked_s: float
    gaps_s: float
    open: float | None
    waits: dict[str, Waits | None]  # by priority
    overlap: dict[str, Overlap | None]  # likewise
    reasons: dict[str, Spells]
    longest_hold: Hold | None


class _Messages(NamedTuple):
    waits: Int64s
    # Whether each overlaps a high label. Both are empty without labels.
    gated: Flags
    at_once: Flags


class Tally(NamedTuple):
    parked: int  # in nanoseconds
    gaps: int
    spells: dict[str, Int64s]  # by reason: how long each lasted
    messages: dict[str, _Messages]  # by priority
    longest_hold: Hold | None


class Activity(NamedTuple):
    """For each tick. The gate's figures are of the time that was spent driving."""

    recorded: Flags  # false in a gap
    parked: Flags

    @property
    def driving(self) -> Flags:
        return self.recorded & ~self.parked


def activity_of(
    ticks: ArrayLike, has_inputs: ArrayLike, motions: Sequence[str | None] | NDArray[np.object_]
) -> Activity:
    t, motion = np.asarray(ticks, np.int64), np.asarray(motions, object)
    parked = (motion == "parked") | _lasting(t, motion == "standing", LONG_STANDSTILL)
    return Activity(~_lasting(t, ~np.asarray(has_inputs, bool), GAP), parked)


def with_inputs(span: Span) -> Flags:
    """Which of its ticks take a frame or a sample."""
    return np.diff(span.frame_ends + span.sample_ends, prepend=0) > 0


def tally(
    name: str,
    ticks: ArrayLike,
    reasons: Iterable[str],
    parked: ArrayLike | None = None,
    may_begin: Mapping[str, ArrayLike] | None = None,
    labels: Sequence[Label] | None = None,
) -> Tally:
    """`ticks` are in nanoseconds, and where they skip, the recording has a gap.

    `parked` says for each tick whether the car is; by default its reason does. `may_begin` says, for more priorities
    than the ordinary one, whether a message may begin. `labels` is None for a recording that nobody labelled.
    """
    t = np.asarray(ticks, np.int64)
    codes = np.fromiter(map(_CODES.__getitem__, reasons), np.int64, len(t))
    driving = codes != _CODES["parked"] if parked is None else ~np.asarray(parked, bool)
    is_open = np.isin(codes, [_CODES[reason] for reason in OPEN_REASONS])
    starts, ends = runs(t, np.where(driving, codes, -1))
    spells = {
        reason: (ends - starts)[driving[starts] & (codes[starts] == code)] * TICK for reason, code in _CODES.items()
    }
    ready = _ready(t, driving)
    messages = {
        priority: _messages(ready, t[np.asarray(flags, bool)], labels)
        for priority, flags in {MESSAGE.priority: is_open, **(may_begin or {})}.items()
    }
    gaps = int((np.diff(t) - TICK).sum())
    return Tally(int((~driving).sum()) * TICK, gaps, spells, messages, _longest(name, t, codes, driving & ~is_open))


def summarise(tallies: Sequence[Tally]) -> GateSummary:
    """Of one or more. Every tick and every message counts the same, so a long recording weighs more."""
    spells = {reason: np.concatenate([each.spells[reason] for each in tallies]) for reason in REASONS}
    driving = sum(int(lengths.sum()) for lengths in spells.values())
    messages = {
        priority: _Messages(*map(np.concatenate, zip(*(each.messages[priority] for each in tallies), strict=True)))
        for priority in tallies[0].messages
    }
    holds = (each.longest_hold for each in tallies if each.longest_hold)
    return {
        "driving_s": driving / SECOND,
        "parked_s": sum(each.parked for each in tallies) / SECOND,
        "gaps_s": sum(each.gaps for each in tallies) / SECOND,
        "open": sum(int(spells[reason].sum()) for reason in OPEN_REASONS) / driving if driving else None,
        "waits": {priority: _waits(each.waits) for priority, each in messages.items()},
        "overlap": {priority: _overlap(each) for priority, each in messages.items()},
        "reasons": {
            reason: {"share": int(each.sum()) / driving, "count": len(each), "longest_s": int(each.max()) / SECOND}
            for reason, each in spells.items()
            if len(each)
        },
        "longest_hold": max(holds, key=lambda hold: hold["seconds"], default=None),
    }


def runs(t: Int64s, values: NDArray[np.generic]) -> tuple[Int64s, Int64s]:
    """Where each run of one value starts, and just after where it ends. A gap ends a run too."""
    starts = np.ones(len(t), bool)
    starts[1:] = (values[1:] != values[:-1]) | (np.diff(t) > TICK)
    edges = np.append(np.flatnonzero(starts), len(t))
    return edges[:-1], edges[1:]


def _lasting(t: Int64s, flags: Flags, longer_than: int) -> Flags:
    starts, ends = runs(t, flags)
    return flags & np.repeat((ends - starts) * TICK > longer_than, ends - starts)


def _ready(t: Int64s, driving: Flags) -> Int64s:
    """Not in the last minute before a gap or the end, where only the short waits could be seen."""
    starts, ends = runs(t, np.zeros(len(t), bool))
    first, last = np.repeat(t[starts], ends - starts), np.repeat(t[ends - 1], ends - starts)
    ready: Flags = driving & (t % SECOND == 0) & (t >= first + FIRST_READY) & (t < last - LONGEST_WAIT)
    return t[ready]


def _messages(ready: Int64s, chances: Int64s, labels: Sequence[Label] | None) -> _Messages:
    begins = np.append(chances, np.iinfo(np.int64).max)[np.searchsorted(chances, ready)]
    waits = np.minimum(begins - ready, LONGEST_WAIT)
    if labels is None:
        return _Messages(waits, np.zeros(0, bool), np.zeros(0, bool))
    high = [label for label in labels if label.high]
    return _Messages(waits, _overlaps(begins[waits < LONGEST_WAIT], high), _overlaps(ready, high))


def _overlaps(begins: Int64s, labels: Sequence[Label]) -> Flags:
    """True where more labels have started by a message's end than had ended before it began."""
    starts, ends = sorted(label.start for label in labels), sorted(label.end for label in labels)
    started = np.searchsorted(starts, begins + round(MESSAGE.duration * SECOND), side="right")
    return started > np.searchsorted(ends, begins)


def _longest(name: str, t: Int64s, codes: Int64s, held: Flags) -> Hold | None:
    if not held.any():
        return None
    starts, ends = runs(t, held)
    longest = np.argmax((ends - starts) * held[starts])
    start, end = int(starts[longest]), int(ends[longest])
    reason = REASONS[np.bincount(codes[start:end]).argmax()]
    return {"seconds": (end - start) * TICK / SECOND, "recording": name, "t": int(t[start]) / SECOND, "reason": reason}


def _waits(waits: Int64s) -> Waits | None:
    if not len(waits):
        return None
    seconds = waits / SECOND
    return {
        "messages": len(waits),
        "mean_s": float(seconds.mean()),
        "median_s": float(np.median(seconds)),
        "p90_s": float(np.percentile(seconds, 90)),
        "within_30_s": float(np.mean(seconds <= 30)),
        "within_60_s": float(np.mean(waits < LONGEST_WAIT)),
    }


def _overlap(messages: _Messages) -> Overlap | None:
    if not len(messages.at_once):
        return None
    gated, at_once = float(messages.gated.mean()) if len(messages.gated) else None, float(messages.at_once.mean())
    return {"gated": gated, "at_once": at_once, "ratio": gated / at_once if gated is not None and at_once else None}
