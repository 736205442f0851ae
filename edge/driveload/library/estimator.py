"""The engine inside someone else's loop: samples and CAN frames go in one at a time, and states come out."""

import math
import struct
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from driveload.bundle.loading import Bundle, load_bundle
from driveload.bundle.model import own_channels
from driveload.core.columns import runs_of
from driveload.core.errors import UserError, suggest
from driveload.core.gate import GateChoice, gate_of
from driveload.core.messages import MESSAGE, Message, SpeechStatus
from driveload.core.records import EXTENDED_ID, FRAME, MAX_STEPS, NO_FRAMES, NO_SAMPLES, SAMPLE, SECOND, TICK, Inputs
from driveload.core.state import State
from driveload.estimators.table import usual_channels
from driveload.library.estimating import File, settings_of
from driveload.service.config import DriveSetup
from driveload.service.replay import open_runtime
from driveload.sources.logs.can_log import MAX_STAMP
from driveload.sources.recording import with_usual
from driveload.sources.tables.cells import to_nanoseconds
from driveload.sources.tables.headings import Column, channel_column
from driveload.sources.timeline import MAX_DISORDER, MAX_INPUTS_PER_TICK, MAX_SILENCE, tick_of
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, Watch
from driveload.vehicles.model import id_test

if TYPE_CHECKING:
    import can

    from driveload.library.data_frames import DataFrame

Value = float | str | None

_pack_frame = struct.Struct("<qIBxBx64s").pack  # as FRAME: the time, id, length, bus and data
_BOOLEANS = bool, np.bool_
_LATEST_S = MAX_STAMP / SECOND


@dataclass(slots=True, eq=False)
class QueuedMessage:
    """What `Estimator.submit` gives. The estimator keeps it up to date."""

    number: int
    text: str
    priority: str
    outcome: Literal["delivered", "expired", "cancelled"] | None = None  # None while it is held
    at: float | None = None  # the `t` of the state that delivered it, or in which it expired
    speech: SpeechStatus | None = None  # of a pausable one that has been delivered


class Estimator:
    """Takes samples at any rate, and runs a tick for each tenth of a second that their times have passed.

    The keywords are those of `estimate`. With `history`, it keeps every state for `states()`.
    """

    def __init__(
        self,
        vehicle: File | None = None,
        model: File | Bundle | None = None,
        *,
        filter: str | None = None,
        gate: GateChoice | None = None,
        use: Mapping[str, str] | None = None,
        map: File | None = None,
        road: str | None = None,
        profile: str | None = None,
        driver: str | None = None,
        history: bool = False,
    ) -> None:
        config, bundle = settings_of(
            vehicle, model, filter=filter, use=use, map=map, road=road, profile=profile, driver=driver
        )
        config = replace(config, gate=gate_of(gate))
        car, models = config.load_vehicle(), bundle.models if bundle else ()
        channels = with_usual(config.channels_in(car).extended(own_channels(models)), usual_channels(models))
        start = DriveSetup(
            bundle or load_bundle(), car, channels, config.filter or "default", "replay", options=config.options
        )
        self.state: State = start.new_engine().step(0, Inputs())  # the latest; until the first tick, one that holds
        self.new_states: list[State] = []  # of the ticks that the latest call ran
        self.delivered: list[QueuedMessage] = []  # by those ticks, and so to be given now
        self._resources = ExitStack()
        watch = Watch(car, Declarations(car, "sensors"), LIVE_SECONDS)
        self._runtime = self._resources.enter_context(open_runtime(config, start, watch=watch))
        self._history: list[State] | None = [] if history else None
        self._columns: dict[str, Column] = {}  # by the name that the caller uses
        self._is_wanted = [id_test(bus.wanted) for bus in car.buses] if car else []
        self._samples: list[tuple[int, int, int]] = []
        self._frames: list[bytes] = []
        self._messages: dict[int, QueuedMessage] = {}  # that are held or being given
        self._submitted = 0
        self._origin: int | None = None  # the first input's time, on the caller's clock
        self._last_step = -math.inf
        self._reached = self._next_tick = 0
        self._closed = False

    @property
    def gate(self) -> Literal["open", "hold"]:
        return self.state["gate"]

    def step(self, t: float, values: Mapping[str, Value] | None = None, **named: Value) -> State:
        """Takes channels' values at `t` seconds on any clock, and returns the latest state.

        A name may have a unit, as in {"speed (m/s)": 20}. None and NaN are no sample.
        """
        now = _checked_time(t)
        if now < self._last_step:
            raise _going_back(now, self._last_step)
        readings = [
            (column.position, steps)
            for name, value in (named if values is None else {**values, **named}).items()
            if (steps := _steps_of(column := self._columns.get(name) or self._column(name), value)) is not None
        ]
        stamp = self._advance(now, begins=bool(readings))
        self._last_step = now
        self._samples += [(stamp, position, steps) for position, steps in readings]
        return self.state

    def step_can(self, message: "can.Message", bus: int = 0) -> State:
        """Takes one of python-can's messages at its `timestamp`. `bus` is a position among the profile's buses."""
        vehicle = self._runtime.setup.vehicle
        if vehicle is None:
            raise UserError("CAN frames need a profile, as in Estimator(vehicle='car.toml')")
        if not 0 <= bus < len(vehicle.buses):
            raise UserError(f"'bus' counts from 0, and the profile '{vehicle.name}' has {len(vehicle.buses)}")
        frame_id = message.arbitration_id | (EXTENDED_ID if message.is_extended_id else 0)
        wanted = self._is_wanted[bus](frame_id) and not (message.is_remote_frame or message.is_error_frame)
        stamp = self._advance(_checked_time(message.timestamp), begins=wanted)
        if wanted:
            data = bytes(message.data[:64])
            self._frames.append(_pack_frame(stamp, frame_id, len(data), bus, data))
        return self.state

    def may_speak(
        self, priority: str = MESSAGE.priority, duration: float = MESSAGE.duration, *, modality: str = MESSAGE.modality
    ) -> bool:
        """Whether such a message could begin now. It takes no account of the queue."""
        message = _checked_message(0, priority, duration, modality)
        has_room = self._runtime.engine.has_room
        return message.priority == "critical" or has_room(message.priority, message.duration, message.modality)

    def submit(
        self,
        text: str = "",
        priority: str = MESSAGE.priority,
        duration: float = MESSAGE.duration,
        deadline: float = MESSAGE.deadline,
        pausable: bool = False,
        *,
        modality: str = MESSAGE.modality,
    ) -> QueuedMessage:
        """Queues a message. It is in `delivered` after the step that finds a good moment for it."""
        message = _checked_message(self._submitted, priority, duration, modality, deadline, pausable)
        self._submitted += 1
        self._runtime.command("submit", asdict(message))
        self._messages[message.number] = queued = QueuedMessage(message.number, text, message.priority)
        return queued

    def cancel(self, message: QueuedMessage) -> None:
        """Withdraws a held message, or ends a pausable one early."""
        if self._messages.get(message.number) is message:
            self._runtime.command("cancel", {"number": message.number})
            del self._messages[message.number]
            message.outcome, message.speech = message.outcome or "cancelled", message.speech and "dropped"

    def close(self) -> State:
        """Ends the drive with the tick that takes the last samples, and returns its state."""
        if not self._closed:
            self._closed, self.new_states, self.delivered = True, [], []
            with self._resources:
                if self._origin is not None:
                    self._tick()
        return self.state

    def states(self) -> "DataFrame":
        """All so far, with the columns that `estimate` gives."""
        from driveload.library.data_frames import frame_of_states

        if self._history is None:
            raise UserError("the states were not kept; make it with Estimator(history=True)")
        return frame_of_states(runs_of(self._history))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _column(self, name: str) -> Column:
        channels = self._runtime.setup.channels
        try:
            column = channel_column(str(name), channels)
        except ValueError as error:
            raise UserError(str(error)) from None
        if column is None:
            raise UserError(f"unknown channel {name!r}; {suggest(str(name), channels.names)}")
        self._columns[name] = column
        return column

    def _advance(self, now: int, begins: bool) -> int:
        """Runs the ticks before `now`, and gives it in the drive's time. A tick at `now` may yet get more inputs."""
        if self._closed:
            raise UserError("this estimator is closed; make another for the next drive")
        if self._origin is None:
            if not begins:
                return 0
            self._origin = now
        stamp = now - self._origin
        if stamp < self._reached - MAX_DISORDER:
            raise _going_back(now, self._origin + self._reached)
        if self.new_states:
            self.new_states, self.delivered = [], []
        if stamp > self._next_tick:
            # As in a recording, the far part of a long silence has no ticks.
            last = min(tick_of(stamp) - TICK, self._next_tick + MAX_SILENCE)
            while self._next_tick <= last:
                self._tick()
            self._next_tick = tick_of(stamp)
        elif len(self._samples) + len(self._frames) > MAX_INPUTS_PER_TICK:
            raise UserError(
                f"over {MAX_INPUTS_PER_TICK:,} inputs in a tenth of a second; check that their time advances"
            )
        self._reached = max(self._reached, stamp)
        return max(stamp, 0)

    def _tick(self) -> None:
        frames = np.frombuffer(bytearray().join(self._frames), FRAME) if self._frames else NO_FRAMES
        samples = np.array(self._samples, SAMPLE) if self._samples else NO_SAMPLES
        self._frames, self._samples = [], []
        self.state = state = self._runtime.tick(self._next_tick, Inputs(frames, samples))
        self._next_tick += TICK
        self.new_states.append(state)
        if self._history is not None:
            self._history.append(state)
        if self._messages:
            self._follow_messages(state)

    def _follow_messages(self, state: State) -> None:
        news, speech = state["messages"], state["messages"]["speech"]
        for number in news["expired"]:
            message = self._messages.pop(number)
            message.outcome, message.at = "expired", state["t"]
        for number in news["deliver"]:
            message = self._messages[number]
            message.outcome, message.at = "delivered", state["t"]
            self.delivered.append(message)
            if not (speech and speech["message"] == number):
                del self._messages[number]
        if speech and speech["message"] in self._messages:
            self._messages[speech["message"]].speech = speech["status"]
            if speech["status"] in ("finished", "dropped"):
                del self._messages[speech["message"]]


def _checked_time(t: Any) -> int:
    try:
        if abs(t) < _LATEST_S:
            return to_nanoseconds(float(t))
    except TypeError:
        pass
    raise UserError(f"the time must be a number of seconds, not {t!r:.40}")


def _going_back(now: int, before: float) -> UserError:
    return UserError(
        f"time goes back from {before / SECOND} s to {now / SECOND} s; for a new drive, make a new Estimator"
    )


def _steps_of(column: Column, value: Any) -> int | None:
    """As a table's cell is read."""
    channel = column.channel
    try:
        if isinstance(value, str):
            value = column.words.get(value.strip().casefold(), value)
        elif isinstance(value, _BOOLEANS):
            value = column.words[str(value).lower()]
        if value is None or math.isnan(number := float(value)) or (number == math.inf and "inf" in column.words):
            return None
        steps = round(number * column.steps_per_unit)
        if abs(steps) <= MAX_STEPS and not (channel.states and steps != number):
            return steps
    except (KeyError, TypeError, ValueError, OverflowError):
        if str(value) == "<NA>":  # that of pandas, which is not imported here
            return None
    largest = int(MAX_STEPS / column.steps_per_unit)
    wanted = (
        f"a whole number or one of {', '.join(channel.states)}" if channel.states else f"a number within ±{largest}"
    )
    raise UserError(f"'{channel.name}' must be None or {wanted}, not {value!r:.40}")


def _checked_message(
    number: int,
    priority: str,
    duration: float,
    modality: str,
    deadline: float = MESSAGE.deadline,
    pausable: bool = False,
) -> Message:
    try:
        seconds = float(duration), float(deadline)
        return Message(number, str(priority).lower(), *seconds, bool(pausable), str(modality).lower())
    except (TypeError, ValueError) as error:
        raise UserError(f"not a message: {error}") from None
