"""States and signals as an MCAP file, for Foxglove and PlotJuggler.

A message is flat JSON that leaves out what has no value, so that every property of its schema has one plain type.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import Any, BinaryIO

from driveload.core.columns import COLUMNS, Cell, Runs, runs_of
from driveload.core.errors import missing_extra
from driveload.core.state import State
from driveload.sinks import Feed, FileOutput
from driveload.storage.outputs import Kind, begins

try:
    from mcap.well_known import MessageEncoding, SchemaEncoding
    from mcap.writer import Writer
except ModuleNotFoundError:
    raise missing_extra("mcap", "writing MCAP") from None

_JSON_TYPES = {float: "number", int: "integer", bool: "boolean", str: "string"}
_STATE_PROPERTIES = {name: {"type": _JSON_TYPES[kind]} for name, kind in COLUMNS.items()} | {
    "gate_open": {"type": "integer", "description": "1 if the gate is open, else 0, since a plot needs a number"}
}


class McapFile(FileOutput):
    follows_engine = True
    # The magic, and a header that has no profile and names this library.
    kind = Kind("an MCAP file of states", begins(rb"(?s)\x89MCAP0\r\n\x01.{8}\0{4}\x09\0{3}driveload"))

    def __init__(self, file: BinaryIO, rate: int, paced: bool) -> None:
        super().__init__(file, rate, paced)
        self._writer = Writer(file)
        self._writer.start(library="driveload")
        self._readings: list[str] = []

    def begin(self, feed: Feed) -> None:
        super().begin(feed)
        self._channels = list(feed.engine().channels)
        signals = {channel.name: {"type": "number", "description": channel.unit} for channel in self._channels}
        prefix = f"/{feed.trip['trip']}" if feed.trip else "/driveload"
        self._state_topic = self._topic(f"{prefix}/state", "driveload.State", _STATE_PROPERTIES)
        self._signals_topic = self._topic(f"{prefix}/signals", "driveload.Signals", signals)

    def __call__(self, t: int, state: State, line: bytes) -> None:
        if t % self.every == 0:
            self._readings.append(self._read_signals())
            super().__call__(t, state, line)

    def write(self, ticks: list[int], states: list[State]) -> None:
        readings, self._readings = self._readings, []
        add, started = self._writer.add_message, max(self.feed.started, 0)
        for t, state, signals in zip(ticks, _messages(states), readings, strict=False):
            add(self._state_topic, started + t, state, started + t)
            add(self._signals_topic, started + t, signals.encode(), started + t)

    def finish(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]

    def _topic(self, topic: str, title: str, properties: Mapping[str, Any]) -> int:
        schema = json.dumps({"title": title, "type": "object", "properties": properties}).encode()
        schema_id = self._writer.register_schema(title, SchemaEncoding.JSONSchema, schema)
        metadata = {key: _printable(text) for key, text in (self.feed.trip or {}).items() if text}
        return self._writer.register_channel(_printable(topic), MessageEncoding.JSON, schema_id, metadata)

    def _read_signals(self) -> str:
        """What the engine takes each channel to be at this tick."""
        signals = self.feed.engine().kernel.signals
        members = [
            f'"{channel.name}":{steps / 10**channel.decimals}'
            for position in signals.latest()
            if position < len(self._channels)
            and (channel := self._channels[position])
            and (steps := signals.value(position)) is not None
        ]
        return f"{{{','.join(members)}}}"


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()  # a file's name need not be UTF-8


def _messages(states: list[State]) -> Iterator[bytes]:
    """Most columns change seldom, so each run of a value is encoded once."""
    runs = runs_of(states)
    runs["gate_open"] = Runs([int(gate == "open") for gate in runs["gate"].values], runs["gate"].lengths)
    columns = []
    for name, (values, lengths) in runs.items():
        members = {value: _member(name, value) for value in set(values)}
        if any(members.values()):
            columns.append(chain.from_iterable(map(repeat, map(members.__getitem__, values), lengths)))
    return (f"{{{''.join(row)[1:]}}}".encode() for row in zip(*columns, strict=True))


def _member(name: str, value: Cell) -> str:
    if value is None:
        return ""
    return f',"{name}":{value if type(value) is float else json.dumps(value)}'
