"""One of our channels from one of a stream's: its settings, and how a chunk becomes its values."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import Channel
from driveload.core.settings import rule
from driveload.sources.sensors.device import DeviceError
from driveload.sources.sensors.lsl.library import Column
from driveload.sources.sensors.stamps import steps_of
from driveload.vehicles.units import factor

_USUALLY_VALID = (0.5, np.inf)  # serves both a flag and a confidence
_SHOWN = 12
_A_COLUMN = "one of the stream's channels: its label in quotes, or its position from 0"
_Column = Annotated[str | int, _A_COLUMN, rule(lambda key: isinstance(key, str) or key >= 0, f"must be {_A_COLUMN}")]


@dataclass(frozen=True, slots=True)
class Feed:
    """One of our channels, from one of a stream's. Those are named by label, or by position from 0."""

    channel: str
    source: str | int
    unit: str | None
    scale: float | None
    offset: float
    lost: tuple[float, ...]
    valid: str | int | None
    valid_range: tuple[float, ...]  # empty for the default
    states: dict[str, int]
    other: int | None


def feed_of(
    channel: str,
    *,
    from_: _Column,
    unit: str | None = None,
    scale: float | None = None,
    offset: float = 0.0,
    states: dict[str, int] | None = None,
    other: int | None = None,
    lost: tuple[float, ...] = (),
    valid: _Column | None = None,
    valid_range: tuple[float, ...] = (),
) -> Feed:
    """The keys of a table [lsl.channels.NAME]."""
    if scale == 0 or (scale and unit is not None):
        raise ValueError("give either the stream's 'unit', or a 'scale' other than 0")
    if valid_range and (valid is None or len(valid_range) != 2 or valid_range[0] > valid_range[1]):
        raise ValueError("'valid_range' is the lowest and highest good value of the 'valid' channel, as in [0.6, 1]")
    states = {text.strip().casefold(): number for text, number in (states or {}).items()}
    return Feed(channel, from_, unit, scale, offset, lost, valid, valid_range, states, other)


def unit_factor(unit: str, channel: Channel) -> float | None:
    """A value that has no unit is taken to be in the channel's, and a channel that has none takes any."""
    if not (unit and channel.unit):
        return 1
    size = factor(unit, channel)
    return None if size is None else float(size)


def text_of(value: bytes) -> str:
    return value.decode(errors="replace").strip()


class Converter:
    def __init__(self, feed: Feed, channel: Channel, columns: list[Column]) -> None:
        self._feed, self._decimals = feed, channel.decimals
        self._column = _position(feed.source, columns)
        self._valid = None if feed.valid is None else _position(feed.valid, columns)
        self._states = {**channel.states, **feed.states}
        unit = columns[self._column].unit if feed.unit is None else feed.unit
        scale = feed.scale or unit_factor(unit, channel)
        if scale is None:
            raise DeviceError(
                f"{feed.source!r} is in {unit!r:.40}, and '{channel.name}' in {channel.unit}; give it a 'scale' and "
                "an 'offset', or its true 'unit'"
            )
        self._scale = scale
        self.unknown: str | None = None  # the latest text that is neither a state nor a number

    def steps(self, chunk: NDArray[Any]) -> NDArray[np.int32]:
        feed, raw = self._feed, self._numbers(chunk[:, self._column])
        with np.errstate(over="ignore", invalid="ignore"):
            values = raw.astype(np.float64) * self._scale + feed.offset
            for code in feed.lost:  # as the stream would round it
                values[raw == (np.float32(code) if raw.dtype == np.float32 else code)] = np.nan
            if self._valid is not None:
                validity = self._numbers(chunk[:, self._valid]).astype(np.float32)
                lowest, highest = np.array(feed.valid_range or _USUALLY_VALID, np.float32)
                values[~((validity >= lowest) & (validity <= highest))] = np.nan
        return steps_of(values, self._decimals)

    def _numbers(self, column: NDArray[Any]) -> NDArray[Any]:
        if column.dtype != object:
            return column
        texts, which = np.unique(column, return_inverse=True)
        return np.array([self._number(text_of(text)) for text in texts], np.float64)[which]

    def _number(self, text: str) -> float:
        if not text:
            return np.nan
        with suppress(ValueError):
            return float(self._states.get(text.casefold(), text))
        if self._feed.other is not None:
            return self._feed.other
        self.unknown = text
        return np.nan


def _position(source: str | int, columns: list[Column]) -> int:
    if isinstance(source, int):
        if source >= len(columns):
            raise DeviceError(f"it has no channel {source}; its positions are 0 to {len(columns) - 1}")
        return source
    found = [at for at, column in enumerate(columns) if column.label.casefold() == source.strip().casefold()]
    if len(found) > 1:
        raise DeviceError(f"its channels {', '.join(map(str, found))} are all {source!r}; give one's position instead")
    if not found:
        labels = ", ".join(f"{column.label!r:.40}" for column in columns[:_SHOWN] if column.label)
        mend = f"it has {labels}{', ...' * (len(columns) > _SHOWN)}" if labels else "give a position from 0 instead"
        raise DeviceError(f"it has no channel labelled {source!r}; {mend}")
    return found[0]
