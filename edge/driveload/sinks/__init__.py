"""Where states go: the interface that every output has, and the table of outputs.

A new output is a file in this package and a line in `OUTPUTS`. Its file is imported only when it is used.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple, Protocol

from driveload.core.played import Played
from driveload.core.records import SECOND, Frames
from driveload.core.state import State
from driveload.core.stopping import signals_wait

if TYPE_CHECKING:
    from driveload.engine.engine import Engine
    from driveload.storage.outputs import Kind
    from driveload.vehicles.model import Vehicle

# The key says how the user chooses it. "[name]" is a table of the configuration, and has an `OutputSettings`.
# ".suffix" ends the name given to `replay --out`, and has a `FileOutput`. The rest are commands' own.
OUTPUTS = {
    "stdout": "lines.PrintedLines",
    "[can_out]": "can_out.CanOutSettings",
    "[voice]": "voice.VoiceSettings",
    "[mqtt]": "mqtt.MqttSettings",
    ".jsonl": "lines.LinesFile",
    ".csv": "tables.CsvFile",
    ".parquet": "tables.ParquetFile",
    ".mcap": "mcap.McapFile",
    ".log": "can_logs.CandumpFile",
    ".candump": "can_logs.CandumpFile",
    ".asc": "can_logs.AscFile",
    ".blf": "can_logs.BlfFile",
}

Health = dict[str, Any]


class InputFrames(Protocol):
    """Every CAN frame of a recording, for an output that copies them."""

    @property
    def interfaces(self) -> Sequence[str]: ...  # by a frame's `bus`
    @property
    def epoch(self) -> int: ...  # the Unix time of the stamp 0, where the log's header has it
    @property
    def date(self) -> str | None: ...  # as an ASC log's header words it
    def merged(self, added: Frames) -> Iterator[Frames]: ...
    def remaining(self) -> Iterator[Frames]: ...


class Feed(NamedTuple):
    """What an output may know besides the states."""

    engine: Callable[[], "Engine"]  # the present one
    lateness: Callable[[], int] = lambda: 0  # of the present tick; after a stall, ticks are of the past
    started: int = 0  # the time of the first tick on the recording's own clock
    frames: InputFrames | None = None
    trip: Mapping[str, str | None] | None = None  # of one among several: its `trip` (name), `condition` and `phase`


class Output:
    """It is called at each tick, with the state and its JSON line. In the car it must never wait."""

    def begin(self, feed: Feed) -> None:
        """Before the first state, and again for each further recording of a folder."""

    def __call__(self, t: int, state: State, line: bytes) -> None:
        raise NotImplementedError

    def health(self) -> Health:
        """For `status`: its `state` ("up" when all is well), any `problem`, and perhaps a `target` and counts."""
        return {"state": "up", "problem": None}

    def close(self) -> None:
        """After the last state, or an error."""


class OutputSettings:
    """A frozen dataclass, whose fields are the keys of its table. One with `repr=False` is a secret."""

    in_replay: ClassVar[bool] = True  # whether a paced replay opens it
    imports: ClassVar[tuple[str, ...]] = ()  # the modules that it needs of those which `run` bars to save memory

    def open(self, vehicle: "Vehicle | None", interfaces: Sequence[str], speed: float) -> Output:
        """It refuses only what cannot mend itself. A device or a server that is absent is waited for."""
        raise NotImplementedError

    def trial(self) -> str | None:
        """For `doctor`, while no runtime is running: what is wrong, with its mend."""
        return None

    def without_secrets(self: Any) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


class FileOutput(Output):
    """A replay can wait for its file. States are written in batches, which a paced replay keeps to a second."""

    kind: ClassVar["Kind"]
    copies_frames: ClassVar[bool] = False  # if so, its feed has `frames`, and a file holds only one recording
    follows_engine: ClassVar[bool] = False  # if so, it needs each tick as it happens, and cannot `take` a span

    def __init__(self, file: BinaryIO, rate: int, paced: bool) -> None:
        self.file, self.every, self.paced = file, SECOND // rate, paced
        self._batch_size = rate if paced else 1200
        self._ticks: list[int] = []
        self._states: list[State] = []

    def begin(self, feed: Feed) -> None:
        self._write_batch()
        self.feed = feed

    def __call__(self, t: int, state: State, line: bytes) -> None:
        if t % self.every == 0:
            self._ticks.append(t)
            self._states.append(state)
            if len(self._states) >= self._batch_size:
                self._write_batch()

    def take(self, played: Played) -> None:
        """In place of a call for each of a span's ticks. No JSON lines are made for it."""
        for t, state in zip(played.ticks.tolist(), played.each_state(), strict=True):
            self(t, state, b"")

    def close(self) -> None:
        if hasattr(self, "feed"):
            with signals_wait():
                self._write_batch()
                self.finish()

    def write(self, ticks: list[int], states: list[State]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Writes what ends the file."""

    def _write_batch(self) -> None:
        with signals_wait():  # a file that a signal ends must still be whole
            ticks, states, self._ticks, self._states = self._ticks, self._states, [], []
            if states:
                self.write(ticks[: len(states)], states)  # a signal may have come between the two appends
                self.file.flush()


def output_headings() -> list[str]:
    return [key.strip("[]") for key in OUTPUTS if key.startswith("[")]


def output_suffixes() -> list[str]:
    return [key for key in OUTPUTS if key.startswith(".")]


def output_class(key: str) -> Any:
    module, name = OUTPUTS[key].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)


def file_format(path: Path | None) -> type[FileOutput]:
    """By the suffix. Any other name, standard output, a pipe and a device get JSON lines."""
    is_named_file = path is not None and (path.is_file() or not path.exists())
    suffix = path.suffix.lower() if path and is_named_file else ""
    chosen: type[FileOutput] = output_class(suffix if suffix in OUTPUTS else ".jsonl")
    return chosen


def open_outputs(
    settings: Mapping[str, OutputSettings],
    vehicle: "Vehicle | None",
    interfaces: Sequence[str],
    speed: float,
    stack: ExitStack,
) -> dict[str, Output]:
    """Open them before the runtime, so that a refusal leaves no empty trip."""
    return {
        name: stack.enter_context(closing(each.open(vehicle, interfaces, speed))) for name, each in settings.items()
    }
