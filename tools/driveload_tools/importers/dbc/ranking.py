"""Ranks a DBC's signals by how likely each is to be a channel."""

import re
from collections.abc import Iterable
from functools import cache

from driveload.core.channels import BUILT_IN, TURN_SIGNAL, Channel
from driveload.vehicles.units import factor
from driveload_tools.importers.dbc.reading import DbcSignal
from driveload_tools.importers.dbc.table import full_scale_of
from driveload_tools.importers.dbc.words import (
    FIRST_HAND,
    NAMES,
    NOT_A_MEASUREMENT,
    NOT_THIS_CHANNEL,
    SECOND_CHOICE,
    is_one_side,
    states_of,
    words,
)

_FEWEST_BITS = 6  # of a measurement; fewer make a flag or a status
_OTHER_UNITS = r"^(?:rpm|nm|unit newto meter|unit minut inver|[umkav]|ms|s)$"
# Points. A step down the list of names costs less than a fitting unit earns.
_NAME, _WEAKER_NAME, _UNIT, _SECOND_CHOICE, _FIRST_HAND, _VALUE_TABLE = 10.0, 2.5, 4.0, 3.0, 1.0, 1.0
_IN_CONTEXT, _IN_COMMENT = 4.0, 6.0


def ranked(signals: Iterable[DbcSignal], channel: Channel) -> list[DbcSignal]:
    """The signals that could be the channel, the likeliest first. Among equals the lower id, which is more urgent."""
    scored = [(score, signal) for signal in signals if (score := _score(signal, channel)) is not None]
    return [signal for _, signal in sorted(scored, key=lambda pair: (-pair[0], pair[1].id))]


def _score(signal: DbcSignal, channel: Channel) -> float | None:
    name, message = words(signal.name), words(signal.message)
    fits = _unit_fits(signal.unit, channel)
    score = _name_score(name, channel)
    if score is None and fits:
        # A name such as ANGLE or Signal7 says little, so ask its message, and then its comment.
        for text, cost in ((f"{message} {name}", _IN_CONTEXT), (words(signal.comment[:80]), _IN_COMMENT)):
            if score is None and (found := _name_score(text, channel)) and not _is_ruled_out(name, channel):
                score = found - cost
    if score is None:
        return None
    score += _FIRST_HAND * bool(name == message or re.search(FIRST_HAND, message)) - 0.1 * len(name.split())
    score -= _SECOND_CHOICE * bool(re.search(SECOND_CHOICE, f"{message} {name}"))
    if channel.states is TURN_SIGNAL:
        return score if is_one_side(signal) or "left" in states_of(signal, channel).values() else None
    if channel.name == "headway" and not fits:  # without a unit it is a step on a display, or a distance
        return None
    if channel.states:
        return score + _VALUE_TABLE * bool(signal.values) if states_of(signal, channel) else None
    if signal.bits.length < _FEWEST_BITS or (not fits and _is_other_quantity(signal.unit)):
        return None
    return score + _UNIT * fits + 0.05 * min(signal.bits.length, 16)


def _name_score(text: str, channel: Channel) -> float | None:
    for position, pattern in enumerate(NAMES[channel.name]):
        if re.search(pattern, text):
            return None if _is_ruled_out(text, channel) else _NAME - _WEAKER_NAME * position
    return None


def _is_ruled_out(text: str, channel: Channel) -> bool:
    text = text.replace("wheel based", "")  # J1939's name for the vehicle's speed
    if channel.name == "speed_limit":
        text = re.sub(r"\blim(?:it)?\b", "", text)
    patterns = (NOT_A_MEASUREMENT, NOT_THIS_CHANNEL.get(channel.name))
    return any(re.search(pattern, text) for pattern in patterns if pattern)


@cache
def _unit_fits(unit: str, channel: Channel) -> bool:
    if channel.states or not unit:
        return False
    return factor(unit, channel) is not None or full_scale_of(unit, channel) is not None


def _is_other_quantity(unit: str) -> bool:
    return bool(unit) and (bool(re.search(_OTHER_UNITS, words(unit))) or any(factor(unit, other) for other in BUILT_IN))
