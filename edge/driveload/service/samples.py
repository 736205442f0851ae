"""Samples that a client sends: their values as steps, and their times from its own stamps or its rate."""

from typing import Any

import numpy as np

from driveload.api.protocol import RefusedError, unknown
from driveload.core.channels import Channel, Channels
from driveload.core.records import MAX_STEPS, MISSING, TICK, Floats
from driveload.core.settings import is_number
from driveload.service.session import Session
from driveload.sources.sensors.stamps import (
    LONGEST_BATCH_S,
    MAX_RATE,
    MIN_RATE,
    in_order,
    samples_of,
)

MAX_BATCH = 1000
_LARGEST_STAMP = 1e11  # Unix time fits in seconds, and not in milliseconds


def supply(session: Session, values: dict[str, Any], rate: float | None, t: float | list[Any] | None) -> None:
    channels = session.runtime.engine.channels.as_declared()
    for name in values:
        if name not in channels:
            raise unknown("channel", name, list(channels.names))
    live = _live_channels(session, channels)
    if taken := sorted(name for name in values if channels[name].name in live):
        raise RefusedError(f"'{taken[0]}' comes from the car's own bus or sensors, and a channel has one source")
    steps = {
        channels.index(name): [_steps(channels[name], each) for each in (value if isinstance(value, list) else [value])]
        for name, value in values.items()
    }
    if rate is None and t is None and all(len(each) == 1 for each in steps.values()):
        session.runtime.supply([(position, each[0]) for position, each in steps.items()], session.time_to_tick())
    else:
        _supply_batch(session, steps, rate, t)


def _live_channels(session: Session, channels: Channels) -> set[str]:
    vehicle = session.runtime.setup.vehicle
    sensors = (sensor for sensor in session.status["sensors"]() if sensor["state"] == "up")
    names = {channels[name].name for sensor in sensors for name in sensor["channels"]}
    if vehicle and any(bus["state"] == "up" for bus in session.status["buses"]()):
        names |= {signal.channel.name for signal in vehicle.signals}
    return names


def _steps(channel: Channel, value: Any) -> int:
    if value is None:
        return MISSING
    if isinstance(value, str) and channel.states:
        if value.lower() not in channel.states:
            raise unknown(channel.name, value, list(channel.states))
        return channel.states[value.lower()]
    if isinstance(value, bool) and channel.states.keys() & {"on", "active"}:
        return int(value)
    largest = MAX_STEPS * channel.step
    if not (is_number(value) and abs(value) <= largest):
        unit = f" of {channel.unit}" if channel.unit else ""
        raise RefusedError(f"'{channel.name}' must be null or a number{unit} within ±{int(largest)}, not {value!r:.40}")
    return channel.to_steps(value)


def _supply_batch(
    session: Session, steps: dict[int, list[int]], rate: float | None, t: float | list[Any] | None
) -> None:
    """`steps` has each channel's values, by its position."""
    counts = {len(values) for values in steps.values()}
    if len(counts) != 1 or not 0 < (count := counts.pop()) <= MAX_BATCH:
        raise RefusedError(f"each channel of a request must have the same number of values, from 1 to {MAX_BATCH}")
    seconds = _seconds(count, rate, t)
    tick = session.runtime.now + TICK
    now, parts = tick - session.time_to_tick(), []
    for position, values in steps.items():
        clock = session.sender_clocks[position]
        stamps = clock.counted(count, rate, now) if rate and t is None else clock.stamped(seconds, now)
        parts.append(samples_of(stamps, position, values))
    for stamp, position, value in in_order(parts).tolist():
        session.runtime.supply([(position, value)], tick - stamp)


def _seconds(count: int, rate: float | None, t: float | list[Any] | None) -> Floats:
    if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
        raise RefusedError(f"'rate' must be from {MIN_RATE} to {MAX_RATE} samples a second")
    stamps = t if isinstance(t, list) else [t or 0]
    if not all(is_number(each) and abs(each) < _LARGEST_STAMP for each in stamps):
        raise RefusedError("'t' must be in seconds, on any steady clock")
    if isinstance(t, list):
        seconds = np.array(t, np.float64)
        if rate or len(t) != count or (np.diff(seconds) < 0).any():
            raise RefusedError("a list for 't' needs a time for each value, in order, and no 'rate'")
    elif rate or count == 1:
        seconds = stamps[0] - np.arange(count - 1, -1, -1, dtype=np.float64) / (rate or 1)  # `t` is of the last
    else:
        raise RefusedError("lists of values need their 'rate', or a list of their times in 't'")
    if seconds[-1] - seconds[0] > LONGEST_BATCH_S:
        raise RefusedError(f"a batch may span {LONGEST_BATCH_S} s at most; send more often, with 't' in seconds")
    return seconds
