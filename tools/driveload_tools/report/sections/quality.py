"""What to know of the data before trusting any figure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from driveload.core.records import SECOND
from driveload_tools.report.blocks import Block, Section, Table, Text, clock, duration, listing, percent, some
from driveload_tools.report.data import ReportData
from driveload_tools.report.survey import SurveyedTrip
from driveload_tools.study.wording import count, spoken

PATCHY_BELOW = 0.9  # of a trip's seconds
LONGEST_RUN_OF_MISSES = 20  # some two and a half minutes
KINDS = {
    "Void prompts": "void prompts",
    "Exclusions": "exclusions",
    "Dead channels": "dead channels",
    "Health events": "health events",
    "Gaps": "gaps",
    "Trips": "cut or damaged trips",
}


class Finding(NamedTuple):
    kind: str
    what: str
    amount: int = 1
    unit: str = ""  # "s", a noun, or none where it is of the whole trip


def section(data: ReportData) -> Section:
    found: dict[Finding, list[tuple[str, int]]] = defaultdict(list)
    trips_with = Counter(name for drive in data.drives for name in drive.channels)
    usual = [name for name, trips in trips_with.items() if 2 * trips > len(data.drives)]
    for drive in data.drives:
        for finding in (*_of_labels(drive), *_of_channels(drive, usual), *_of_recording(drive)):
            found[finding._replace(amount=0)].append((drive.name, finding.amount))
    for exclusion in data.study.exclusions:
        span = f"from {clock(exclusion.start or 0)} to {clock(exclusion.end) if exclusion.end else 'the end'}"
        what, unit = (exclusion.reason, "") if exclusion.whole else (f"{exclusion.reason} ({span})", "span")
        what = "left out of the study" if data.shared else what
        found[Finding("Exclusions", what, 0, unit)].append((exclusion.trip, 1))
    rows = [
        (kind, what, _amount(sum(amount for _, amount in where), unit), some(name for name, _ in where))
        for (kind, what, _, unit), where in sorted(found.items(), key=lambda item: [*KINDS].index(item[0].kind))
    ]
    width = 4 if len(data.drives) > 1 and not data.shared else 3
    headings = ("Check", "Found", "How much", "In trips")[:width]
    blocks: list[Block] = [Table(headings, [row[:width] for row in rows])] if rows else []
    if clean := [text for kind, text in KINDS.items() if all(finding.kind != kind for finding in found)]:
        blocks.append(Text(f"None found: {', '.join(clean)}."))
    return Section("Data quality", blocks if data.shared else [*blocks, *_listings(data)])


def _listings(data: ReportData) -> list[Block]:
    blocks: list[Block] = []
    health = [
        (
            drive.name,
            clock(event.t / SECOND),
            *(str(event.data.get(key) or "") for key in ("source", "state", "detail")),
        )
        for drive in data.drives
        for event in drive.health
    ]
    if health:
        blocks.append(listing("health events", ("Trip", "Time", "Source", "State", "Detail"), health))
    if len(data.drives) > 1:
        headings = ("Trip", "Driver", "Condition", "Phase", "Length", "Prompts", "Labelled", "Workload unknown")
        blocks.append(listing("trips", headings, list(map(_trip_row, data.drives)), (4, 5, 6, 7)))
    return blocks


def _amount(amount: int, unit: str) -> str:
    return duration(amount) if unit == "s" else count(amount, unit or "trip")


def _of_labels(drive: SurveyedTrip) -> Iterator[Finding]:
    for prompt in drive.prompts:
        if prompt.void:
            yield Finding("Void prompts", spoken(prompt.void), unit="prompt")
        elif prompt.high is None:
            yield Finding("Exclusions", "prompts that lost their label", unit="prompt")
    if "1" * LONGEST_RUN_OF_MISSES in "".join(str(int(p.high)) for p in drive.prompts if p.high is not None):
        yield Finding("Trips", f"{LONGEST_RUN_OF_MISSES} or more misses in a row: was the button forgotten?")


def _of_channels(drive: SurveyedTrip, usual: Sequence[str]) -> Iterator[Finding]:
    for name in usual:
        if name not in drive.channels:
            yield Finding("Dead channels", f"{name} is absent, though most trips have it")
    for name, health in drive.channels.items():
        if health.frozen:
            yield Finding("Dead channels", f"{name} is frozen", health.frozen, "s")
        if not health.good + health.frozen:
            yield Finding("Dead channels", f"{name} has no valid value")
        elif health.constant:
            yield Finding("Dead channels", f"{name} never changes")
        elif health.good + health.frozen < PATCHY_BELOW * (len(drive.seconds) - 1):
            yield Finding("Dead channels", f"{name} is missing for over {100 - 100 * PATCHY_BELOW:.0f} % of a trip")


def _of_recording(drive: SurveyedTrip) -> Iterator[Finding]:
    for event in drive.health:
        if (state := event.data.get("state")) not in ("ok", "up"):
            yield Finding("Health events", spoken(f"{event.data.get('source')}: {state}"), unit="time")
    if skipped := int((np.diff(drive.seconds) - 1).sum()):
        yield Finding("Gaps", "nothing was recorded", skipped, "s")
    known = np.flatnonzero(~np.isnan(drive.estimate.p_high))
    if unknown := len(drive.seconds) - len(known) - int(known[0] if len(known) else 0):
        yield Finding("Gaps", "too few signals to estimate workload", unknown, "s")
    if drive.changes_driver:
        yield Finding("Trips", "the driver changes, but all of it counts as the first one's")
    if not drive.complete:
        yield Finding("Trips", "not closed: cut by the power, or still being written")
    if drive.damaged:
        yield Finding("Trips", "partly damaged; the good part is used")


def _trip_row(drive: SurveyedTrip) -> tuple[str, ...]:
    return (
        drive.name,
        drive.driver,
        drive.header.condition or "",
        drive.header.phase,
        clock(drive.duration),
        f"{len(drive.prompts):,}",
        clock(int((drive.high >= 0).sum())),
        percent(float(np.isnan(drive.estimate.p_high).mean())) if len(drive.seconds) else "",
    )
