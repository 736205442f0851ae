"""Chooses a signal of a DBC for each channel, and writes the profile."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from driveload.core.channels import BUILT_IN, DRIVING, TURN_SIGNAL, Channel
from driveload.core.errors import UserError, suggest
from driveload.vehicles.profile import DEFAULT_BITRATE, DEFAULT_DATA_BITRATE, parse_vehicle
from driveload.vehicles.units import factor
from driveload_tools.importers.dbc.reading import Dbc, DbcSignal
from driveload_tools.importers.dbc.table import Table, full_scale_of, printable, quoted, table_for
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

_BUILT_IN = {channel.name: channel for channel in BUILT_IN}
_REQUEST = re.compile(r"\s*(own:)?(\w+)\s*=\s*(-?)\s*(\S+)\s*", re.ASCII)
_RUNNERS_UP = 3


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


class Choice(NamedTuple):
    channel: str
    table: Table | None
    runners_up: tuple[str, ...] = ()


def choose(dbc: Dbc, requests: Sequence[str] = (), sent: Container[int] | None = None) -> list[Choice]:
    """Follows each request (CHANNEL=MESSAGE.SIGNAL), and proposes the other channels from among the ids `sent`."""
    asked: dict[str, Table | None] = {}
    for request in requests:
        name, table = _requested(dbc, request)
        if name in asked:
            raise UserError(f"--signal names '{name}' twice; keep one")
        asked[name] = table
    offered = [signal for signal in dbc.signals if sent is None or signal.id in sent]
    choices = []
    for name in dict.fromkeys([*NAMES, *asked]):
        likely = _likely(dbc, offered, _BUILT_IN[name]) if name in NAMES else []
        table = asked.get(name, likely[0] if likely else None)
        if table and sent is not None and table.signal.id not in sent:
            table.doubts.append("the log has no frame with this id")
        others = [other.signal.path for other in likely if table is None or other.signal is not table.signal]
        choices.append(Choice(name, table, tuple(others[:_RUNNERS_UP])))
    if not any(choice.table for choice in choices):
        where = " that the log has" if sent is not None else ""
        raise UserError(
            f"{dbc.path}: no signal{where} looks like a driving signal ({', '.join(DRIVING)}); "
            "name them, as in --signal speed=MESSAGE.SIGNAL"
        )
    return choices


def profile_text(dbc: Dbc, name: str, choices: Sequence[Choice]) -> str:
    """The profile's TOML, once it has been read back and found sound."""
    head = [
        f"# Proposed from {printable(dbc.path.name)}. Before trusting it, settle each CHECK and run",
        "# `driveload vehicle check` on a drive with some turns and some braking.",
        f"name = {quoted(name)}",
        _bitrate("bitrate", dbc.bitrate, DEFAULT_BITRATE),
    ]
    if dbc.is_fd:
        head.append(_bitrate("data_bitrate", dbc.data_bitrate, DEFAULT_DATA_BITRATE))
    text = "\n\n".join(["\n".join(head), *(choice.table.text for choice in choices if choice.table)]) + "\n"
    parse_vehicle(text, f"the profile from {dbc.path}")
    return text


def _bitrate(key: str, stated: int | None, usual: int) -> str:
    return f"{key} = {stated}" if stated else f"{key} = {usual}  # the usual rate; the DBC does not say"


def _likely(dbc: Dbc, signals: Sequence[DbcSignal], channel: Channel) -> list[Table]:
    """Tables for the best signals that a profile can hold."""
    tables: list[Table] = []
    for signal in ranked(signals, channel):
        try:
            table = _verified(table_for(dbc, signal, channel), dbc)
        except UserError:
            continue
        if not table.is_half_an_indicator:
            tables.append(table)
        if len(tables) > _RUNNERS_UP:
            break
    return tables


def _verified(table: Table, dbc: Dbc) -> Table:
    parse_vehicle(f'name = "trial"\n{table.text}', f"{dbc.path}, {printable(table.signal.path)}")
    return table


def _requested(dbc: Dbc, request: str) -> tuple[str, Table | None]:
    match = _REQUEST.fullmatch(request)
    if match is None:
        raise UserError(f"--signal {request!r}: write CHANNEL=MESSAGE.SIGNAL, CHANNEL=-MESSAGE.SIGNAL or CHANNEL=none")
    own, name, minus, path = match.groups()
    if not own and (name := name.lower()) not in _BUILT_IN:
        raise UserError(
            f"--signal {request}: unknown channel '{name}' (for one of your own, write own:{name}=...); "
            f"{suggest(name, _BUILT_IN)}"
        )
    if path.lower() == "none":
        return name, None
    signal = _find(dbc, path)
    channel = Channel(name, printable(signal.unit)) if own else _BUILT_IN[name]
    return name, _verified(table_for(dbc, signal, channel, negate=bool(minus), own=bool(own)), dbc)


def _find(dbc: Dbc, path: str) -> DbcSignal:
    found = [signal for signal in dbc.signals if signal.path == path] or [
        signal for signal in dbc.signals if path.lower() in (signal.path.lower(), signal.name.lower())
    ]
    if len(found) == 1:
        return found[0]
    if found:
        places = ", ".join(f"{signal.path} (bit {signal.bits.start})" for signal in found[:5])
        raise UserError(f"{dbc.path}: '{path}' could be {places}; name its message, or rename one in the DBC")
    from difflib import get_close_matches

    paths = {signal.path.lower(): signal.path for signal in dbc.signals}
    nearest = get_close_matches(path.lower(), paths, n=1)
    mend = f"did you mean '{paths[nearest[0]]}'?" if nearest else "write MESSAGE.SIGNAL as on its BO_ and SG_ lines"
    raise UserError(f"{dbc.path}: no signal '{path}' was read; {mend}")
