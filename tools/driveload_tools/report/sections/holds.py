"""When and why the gate held messages back: one recording's timeline and its holds, or a study's totals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from driveload.core.gate import MEANINGS, gate_in_words
from driveload.core.messages import MESSAGE
from driveload.core.records import SECOND, TICK
from driveload_tools.report.blocks import (
    Block,
    Cell,
    Section,
    Table,
    Text,
    absent,
    clock,
    colour_of,
    duration,
    listing,
    percent,
    signal_name,
)
from driveload_tools.report.chart import chart_of
from driveload_tools.report.course import Course, Fate, Spell
from driveload_tools.report.data import ReportData
from driveload_tools.study.wording import count, spoken

TITLE = "When and why the gate held"
AFTERMATH = "settling"  # which follows another reason, and so explains no hold
THE_GATE = "The gate tells the car's interface when to hold a message back."
HOLDS = ("Hold", "From", "Lasted", "Mostly for", "Also for", "Speed, km/h", "Workload judged from", "Messages held")


def section(data: ReportData) -> Section:
    course = data.course
    if course is None:
        return Section(TITLE, _of_study(data))
    if not len(course.ticks):
        return Section(TITLE, [absent("Nothing was recorded.")])
    holds = course.spells(course.held)
    blocks: list[Block] = [
        Text(f"{THE_GATE} {_in_brief(course, holds)}"),
        chart_of(course, data.drives[0], _caption(course)),
    ]
    if holds:
        rows = [_hold_row(number, hold, course) for number, hold in enumerate(holds, 1)]
        blocks += [Text("The reasons", "title"), _by_reason(course)] if share_held(data) else []
        blocks += [
            Text(f"The {len(holds):,} holds" if len(holds) > 1 else "The hold", "title"),
            Text("Choose a time to see it on the timeline. A speed is that at which the hold began.", "lead"),
            listing("holds", HOLDS, rows, (2, 5, 7), folds=False),
        ]
    return Section(TITLE, [*blocks, *_messages(course)])


def share_held(data: ReportData) -> float | None:
    """Of the time spent driving. A study's is measured once a second."""
    if data.course:
        held = data.course.held[data.course.driving]
    else:
        held = np.concatenate([drive.estimate.hold[drive.driving] for drive in data.drives])
    return float(held.mean()) if len(held) else None


def _in_brief(course: Course, holds: Sequence[Spell]) -> str:
    if not holds:
        return "It never held."
    longest = max(holds, key=lambda hold: hold.seconds)
    cause = _cause(_seconds_by_reason(course, longest.rows))
    times = "once" if len(holds) == 1 else count(len(holds), "time")
    return (
        f"It held {times}, for {duration(course.held.sum() * TICK / SECOND)} in all. "
        f"The longest hold lasted {longest.seconds:.1f}\xa0s from {clock(longest.start, tenths=True)}, "
        f"mostly for '{spoken(cause)}': {MEANINGS.get(cause, 'a reason of another release')}."
    )


def _caption(course: Course) -> str:
    if np.isnan(course.thresholds).all():
        if course.bundle is None:
            return "There are no thresholds, since the trip has lost its model."
        return "There are no thresholds: the model has seen only simulated drivers, so it does not hold the gate."
    if course.gate is None:
        return (
            "Workload counts as high from the upper threshold, until it has stayed under the lower one. This release's "
            "gate would have decided otherwise; to see how, add an option such as --gate balanced."
        )
    return (
        "The gate holds for high workload from the upper threshold, until the chance has stayed under the lower one. "
        "They can lie far under 50 %, since a message had better wait than come at a bad moment, and both rise in a "
        "long wait. A manoeuvre holds whatever the chance is, and while the car stands the chance does not count. "
        f"The gate's setting is {gate_in_words(asdict(course.gate))}."
    )


def _seconds_by_reason(course: Course, rows: slice) -> dict[str, float]:
    """In the order in which they first came."""
    return {reason: ticks * TICK / SECOND for reason, ticks in Counter(course.reason[rows].tolist()).items()}


def _cause(seconds: dict[str, float]) -> str:
    return max(seconds, key=lambda reason: (reason != AFTERMATH, seconds[reason]))


def _reason(reason: str, seconds: float | None = None) -> Cell:
    return Cell(spoken(reason) + ("" if seconds is None else f" ({seconds:.1f}\xa0s)"), colour=colour_of(reason))


def _hold_row(number: int, hold: Spell, course: Course) -> list[str | Cell]:
    seconds = _seconds_by_reason(course, hold.rows)
    cause = _cause(seconds)
    others = [_reason(reason, own).text for reason, own in seconds.items() if reason != cause]
    speed = course.signals["speed"][hold.rows.start] if "speed" in course.signals else np.nan
    signals = Counter(name for names in course.weightiest[hold.rows] for name in names)
    waiting = sum(fate.t < hold.end and hold.start < _settled(fate, course) > fate.t for fate in course.messages)
    return [
        str(number),
        Cell(clock(hold.start, tenths=True), (hold.start, hold.end)),
        f"{hold.seconds:.1f} s",
        _reason(cause, seconds[cause] if others else None),
        ", ".join(others),
        "" if np.isnan(speed) else f"{speed:z.0f}",
        ", ".join(signal_name(name).lower() for name, _ in signals.most_common(2)),
        str(waiting or ""),
    ]


def _by_reason(course: Course) -> Table:
    rows: list[list[str | Cell]] = []
    for reason, ticks in Counter(course.reason[course.held & course.driving].tolist()).most_common():
        spells = course.spells((course.reason == reason) & course.driving)
        longest = max(spells, key=lambda spell: spell.seconds)
        share, link = _share(ticks / int(course.driving.sum())), Cell(f"{longest.seconds:.1f} s", longest[:2])
        rows.append([_reason(reason), _meaning(reason), share, f"{len(spells):,}", link])
    return Table(("Reason", "What it means", "Share of the driving", "Times", "Longest"), rows, (2, 3, 4))


def _share(share: float) -> str:
    return percent(share) if share >= 0.001 else f"under {percent(0.001)}"


def _meaning(reason: str) -> str:
    meaning = MEANINGS.get(reason, "")
    return meaning[:1].upper() + meaning[1:]


def _settled(fate: Fate, course: Course) -> float:
    return (course.ticks.item(-1) + TICK) / SECOND if fate.settled is None else fate.settled


def _messages(course: Course) -> Iterator[Block]:
    if not course.messages:
        return
    outcomes = Counter(fate.outcome for fate in course.messages)
    tally = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.most_common())
    yield Text("Each message", "title")
    yield Text(
        f"{count(len(course.messages), 'message')}: {tally}. The holds above are for a message of {MESSAGE.priority} "
        f"priority that lasts {MESSAGE.duration:g} s. Another may go sooner or later, and each waits for its turn.",
        "lead",
    )
    headings = ("Message", "Sent", "Text", "Priority", "Outcome", "Waited", "Mostly for", "Pauses")
    rows = [_message_row(number, fate, course) for number, fate in enumerate(course.messages, 1)]
    yield listing("messages", headings, rows, (5, 7), folds=False)


def _message_row(number: int, fate: Fate, course: Course) -> list[str | Cell]:
    end = _settled(fate, course)
    rows = slice(*np.searchsorted(course.ticks, [round(fate.t * SECOND), round(end * SECOND)]))
    held = Counter(course.reason[rows][course.held[rows]].tolist())
    why: str | Cell = "its turn, or a calmer moment" if rows.stop > rows.start else ""
    if 2 * held.total() > rows.stop - rows.start:
        why = _reason(_cause(dict(held)))
    sent = Cell(clock(fate.t, tenths=True), (fate.t, end))
    waited = f"{end - fate.t:.1f} s"
    return [str(number), sent, fate.text, fate.priority, fate.outcome, waited, why, str(fate.pauses or "")]


def _of_study(data: ReportData) -> list[Block]:
    held: Counter[str] = Counter()
    for drive in data.drives:
        held.update(np.array(drive.estimate.default.reason, str)[drive.estimate.hold & drive.driving].tolist())
    if not held:
        return [absent("The gate never held while a car was driven.")]
    seconds = sum(int(drive.driving.sum()) for drive in data.drives)
    rows: list[list[str | Cell]] = [
        [_reason(reason), _meaning(reason), _share(own / seconds)] for reason, own in held.most_common()
    ]
    return [
        Text(f"{THE_GATE} A report of one trip has each of its holds, on a timeline that can be zoomed.", "lead"),
        Table(("Reason", "What it means", "Share of the driving"), rows, (2,)),
    ]
