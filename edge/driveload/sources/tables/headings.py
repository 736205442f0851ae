"""What the headings of a table mean: the time, or a channel, and in which unit."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from unicodedata import normalize

from driveload.core.channels import OCCASIONAL, ONCE_FREE, SWITCH, Channel, Channels
from driveload.core.errors import suggest
from driveload.sources.tables.spreadsheet import plain
from driveload.vehicles.decoding import PRESSED
from driveload.vehicles.units import factor, is_unit

TIME_NAMES = ("t", "time", "timestamp", "time_stamp", "datetime", "date_time", "elapsed_time", "seconds")
TIME_UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "utc", "hh:mm:ss", "unix time"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    "days": 86_400.0,
    "s since midnight": 1.0,
    "hhmmss": 1.0,  # 91558.5 for 09:15:58.5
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
_BRACKETED = re.compile(r"(.*?)[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]")
_BEFORE_UNIT = re.compile(r"[\s_/,]+(?:in\s+)?")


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
        if certain and channel.name not in ONCE_FREE:  # or else it may be something of the user's own
            target = f"convert the column to {channel.unit}" if channel.unit else "a state has no unit"
            raise ValueError(f"{unit!r} in {heading!r} is not a known unit of {channel.name}; {target}")
    return None


def ends_in_unit(heading: str) -> bool:
    return any(is_unit(unit) for _, unit, _ in _readings(heading))


def _readings(heading: str) -> Iterator[tuple[str, str, bool]]:
    """Each way to split a heading into a name and a unit, and whether brackets make that certain."""
    heading = heading.strip()[:200]
    if bracketed := _BRACKETED.fullmatch(heading):
        yield plain(bracketed[1]).removeprefix("#").strip("_"), bracketed[2].strip(), True
        return
    yield plain(heading).removeprefix("#").strip("_"), "", True
    for gap in reversed(list(_BEFORE_UNIT.finditer(heading))):
        yield plain(heading[: gap.start()]), heading[gap.end() :], False


@cache
def state_words(channel: Channel) -> dict[str, float]:
    words: dict[str, float] = {name.casefold(): state for name, state in channel.states.items()}
    if channel.name in OCCASIONAL and not words:  # as simulators write a gap to no car at all
        return dict.fromkeys(("inf", "infinity"), math.nan)
    if channel.name in PRESSED:
        return {word: on * PRESSED[channel.name] for word, on in (SWITCH | SWITCH_WORDS).items()}
    if channel.states == SWITCH:
        return words | SWITCH_WORDS
    initials = [name[0] for name in words]
    others = {word: words[name] for name, spelt in _SPELLINGS.get(channel.name, {}).items() for word in spelt.split()}
    return words | {name[0]: state for name, state in words.items() if initials.count(name[0]) == 1} | others


def name_and_unit(heading: str) -> tuple[str, str]:
    """The unit is in the last brackets."""
    match = _BRACKETED.fullmatch(normalize("NFKC", heading.strip()[:200]))
    return (match[1], match[2].strip()) if match else (heading, "")


def columns_named(header: Sequence[str], name: str) -> list[int]:
    """As typed; or else in any letter case and spacing; or else with any unit; or else with `*` for any text."""
    if found := [index for index, heading in enumerate(header) if heading.strip() == name.strip()]:
        return found
    wanted = squeezed(name)
    for headings in header, (name_and_unit(heading)[0] for heading in header):
        if found := [index for index, heading in enumerate(headings) if squeezed(heading) == wanted]:
            return found
    if "*" not in name:
        return []
    from fnmatch import fnmatchcase

    pattern = re.sub(r"[\[?]", r"[\g<0>]", wanted)
    forms = ((heading, name_and_unit(heading)[0]) for heading in header)
    return [index for index, both in enumerate(forms) if any(fnmatchcase(squeezed(each), pattern) for each in both)]


@lru_cache(1024)
def squeezed(heading: str) -> str:
    return plain(heading).replace("_", "").removeprefix("#")


class Header:
    """The names of a table's columns, or of any other named values."""

    def __init__(self, names: Sequence[str], units: Sequence[str] = (), below: Sequence[Sequence[str]] = ()) -> None:
        """`below` are the rows of words under the names, of which `units` may be one."""
        self.names, self._below = names, below
        self.headings = [
            f"{name} ({unit})" if unit and unit != name_and_unit(name)[1] else name
            for name, unit in zip(names, units or [""] * len(names), strict=True)
        ]

    def matches(self, name: str) -> list[int]:
        """`speed#2` is the second of that name, `speed#obd` the one with that text below it, and `#4` the fourth."""
        if found := columns_named(self.names, name) or columns_named(self.headings, name):
            return found
        stem, mark, which = (part.strip() for part in name.rpartition("#"))
        among = columns_named(self.names, stem) if stem else list(range(len(self.names)))
        if which.isdecimal() and len(which) < 5 and 0 < int(which) <= len(among):
            return [among[int(which) - 1]]
        if not (mark and stem and which):
            return []
        return [index for index in among if any(which.casefold() in row[index].casefold() for row in self._below)]

    def find(self, name: str, first_of_like: bool = False) -> int | None:
        found = self.matches(name)
        if len(found) > 1 and not first_of_like:
            raise ValueError(f"{len(found)} columns are headed '{name}'; say which, as in '{name}#1' or '{name}#2'")
        return found[0] if found else None

    def index(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise ValueError(self.lacking(name))
        return found

    def lacking(self, name: str) -> str:
        return f"no column '{name}'; {suggest(plain(name), map(plain, self.names[:30]))}"
