"""What the headings of a table mean: the time, or a channel, and in which unit."""

import logging
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from driveload.core.channels import DRIVING, LATER, OCCASIONAL, SWITCH, Channel, Channels
from driveload.core.errors import suggest
from driveload.sources.tables.spreadsheet import Sheet, plain
from driveload.vehicles.units import factor

TIME_NAMES = ("t", "time", "timestamp", "time_stamp", "datetime", "date_time", "elapsed_time", "seconds")
TIME_UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "utc", "hh:mm:ss", "unix time"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    "days": 86_400.0,
}
SWITCH_WORDS = {"false": 0, "true": 1, "no": 0, "yes": 1}
# What tables call the states of these channels, besides their names. An anti-lock brake that is "on" is at work.
_SPELLINGS = {
    "turn_signal": {"off": "none no false", "on": "yes true active", "hazard": "hazards both warning"},
    "abs": {"idle": "off no false inactive", "active": "on yes true"},
    "road": {
        "junction": "intersection crossing crossroads roundabout",
        "urban": "city town residential",
        "country": "rural",
        "motorway": "highway freeway autobahn",
    },
}
_BRACKETED = re.compile(r"(.*?)[(\[](.*)[)\]]")
_BEFORE_UNIT = re.compile(r"[\s_/,]+(?:in\s+)?")

log = logging.getLogger(__name__)

NAMES_SHOWN = 8


class Column(NamedTuple):
    position: int  # of its channel
    channel: Channel
    steps_per_unit: float
    words: dict[str, float]


def time_heading(heading: str) -> tuple[int, str] | None:
    """For a heading of time: how unusual its name is, and its unit."""
    for name, unit, certain in _readings(heading):
        if name in TIME_NAMES and (certain or unit.casefold() in TIME_UNITS):
            return TIME_NAMES.index(name), unit.casefold()
    return None


def channel_column(heading: str, channels: Channels) -> Column | None:
    """None if the heading names no channel; ValueError if its unit is not one for that channel."""
    declared = channels.as_declared()
    positions = {plain(name).replace("_", ""): declared.index(name) for name in channels.names}
    for name, unit, certain in _readings(heading):
        position = positions.get(name.replace("_", ""))
        if position is None:
            continue
        channel = channels[position]
        ratio = 1 if unit in ("", "-", channel.unit) else factor(unit, channel)
        if ratio is not None:
            return Column(position, channel, float(ratio) * 10.0**channel.decimals, state_words(channel))
        if certain and channel.name not in LATER:  # else it is something of the user's, by a name that was once free
            target = f"convert the column to {channel.unit}" if channel.unit else "a state has no unit"
            raise ValueError(f"{unit!r} in {heading!r} is not a known unit of {channel.name}; {target}")
    return None


def _readings(heading: str) -> Iterator[tuple[str, str, bool]]:
    """Each way to split a heading into a name and a unit, and whether brackets make that certain."""
    heading = heading.strip()[:200]
    if bracketed := _BRACKETED.fullmatch(heading):
        yield plain(bracketed[1]).removeprefix("#").strip("_"), bracketed[2].strip(), True
        return
    yield plain(heading).removeprefix("#").strip("_"), "", True
    for gap in reversed(list(_BEFORE_UNIT.finditer(heading))):
        yield plain(heading[: gap.start()]), heading[gap.end() :], False


def state_words(channel: Channel) -> dict[str, float]:
    words: dict[str, float] = {name.casefold(): state for name, state in channel.states.items()}
    if channel.name in OCCASIONAL and not words:  # as simulators write a gap to no car at all
        return dict.fromkeys(("inf", "infinity"), math.nan)
    if channel.states == SWITCH:
        return words | SWITCH_WORDS
    initials = [name[0] for name in words]
    others = {word: words[name] for name, spelt in _SPELLINGS.get(channel.name, {}).items() for word in spelt.split()}
    return words | {name[0]: state for name, state in words.items() if initials.count(name[0]) == 1} | others


class NamedColumns:
    def __init__(self, sheet: Sheet, channels: Channels) -> None:
        self.known: dict[str, Column | None] = {}  # each heading that has been met
        self._sheet, self._channels = sheet, channels

    def columns(self, headings: list[str], time: int) -> dict[int, Column]:
        """By their positions."""
        line = self._sheet.header_line
        columns: dict[int, Column] = {}
        for index, heading in enumerate(headings):
            if index != time and heading and (column := self.column(heading, line)):
                if any(other.position == column.position for other in columns.values()):
                    raise self._sheet.error(line, f"two columns are {column.channel.name}; remove or rename one")
                columns[index] = column
        if not columns:
            self.report_unknown("column")
            raise self._sheet.error(line, f"no column is named after a channel, such as {', '.join(DRIVING)}")
        self.report_unknown("column")
        return columns

    def column(self, heading: str, line: int) -> Column | None:
        if heading not in self.known:
            try:
                self.known[heading] = channel_column(heading, self._channels)
            except ValueError as error:
                raise self._sheet.error(line, str(error)) from None
        return self.known[heading]

    def report_unknown(self, kind: str) -> None:
        if unknown := [heading for heading, column in self.known.items() if column is None]:
            hints = {heading: suggest(plain(heading), self._channels.names) for heading in unknown[:NAMES_SHOWN]}
            shown = [f"{name!r} ({hint})" if hint.endswith("?") else repr(name) for name, hint in hints.items()]
            more = f" and {len(unknown) - NAMES_SHOWN} more" if len(unknown) > NAMES_SHOWN else ""
            log.warning("%s: ignoring the unknown %s %s%s", self._sheet.origin, kind, ", ".join(shown), more)
