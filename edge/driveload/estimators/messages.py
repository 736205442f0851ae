"""Holds messages while the gate does, releases them one by one, and pauses one that a manoeuvre cuts into."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Protocol

from driveload.core.messages import (
    LAST_WORD_S,
    LONGEST_PAUSE_S,
    MODALITIES,
    PRIORITIES,
    RESUMES_AS,
    Message,
    SpeechStatus,
)
from driveload.core.records import SECOND, Event
from driveload.core.state import Messages, Speech

KINDS = ("submit", "cancel", "speaking")  # of the events that the queue takes
GAP = 2 * SECOND  # between the end of one message and the next
OVERRUN = SECOND  # after its time, a voice in the cabin is still taken to be that of the message


class GateView(Protocol):
    """What the queue and the announcer ask of the gate."""

    @property
    def manoeuvre(self) -> str | None: ...

    def room_for(self, priority: str, modality: str) -> float | None: ...


class _Held(NamedTuple):
    message: Message
    expires: int


@dataclass(slots=True)
class _Pausable:
    """The message that is being given, if its client can pause it."""

    number: int
    remaining: int  # at `since`
    since: int
    modality: str
    dropped_at: int | None = None  # while it is paused

    def left(self, t: int) -> int:
        return max(self.remaining - (t - self.since), 0) if self.dropped_at is None else self.remaining


class _Tournament:
    """A value for each arrival, under a tree of minima.

    A heap would give only the least. This gives the earliest that is within a limit, and removes any, in few steps.
    """

    def __init__(self) -> None:
        # Node n has the children 2n and 2n + 1, and only those with a value below them are stored.
        self._least: dict[int, float] = {}
        self._leaves = 1

    def __bool__(self) -> bool:
        return bool(self._least)

    def put(self, arrival: int, value: float) -> None:
        while arrival >= self._leaves:  # the whole tree becomes the left half of a taller one
            lowered = {node + (1 << node.bit_length() - 1): least for node, least in self._least.items()}
            self._least, self._leaves = lowered and {1: lowered[2], **lowered}, 2 * self._leaves
        least, node = self._least, self._leaves + arrival
        while node and least.get(node, math.inf) != value:
            if value == math.inf:
                del least[node]
            else:
                least[node] = value
            value = min(value, least.get(node ^ 1, math.inf))
            node //= 2

    def remove(self, arrival: int) -> None:
        self.put(arrival, math.inf)

    def earliest_within(self, limit: float) -> int | None:
        least, node = self._least, 1
        if not least or least[node] > limit:
            return None
        while node < self._leaves:
            node *= 2
            if node not in least or least[node] > limit:
                node += 1
        return node - self._leaves


class MessageQueue:
    def __init__(self) -> None:
        self._submitted: dict[int, Message] = {}  # by number
        self._held: dict[int, _Held] = {}  # by arrival
        self._arrival_of: dict[int, int] = {}
        self._arrivals = 0
        self._durations = {
            priority: {modality: _Tournament() for modality in MODALITIES}
            for priority in PRIORITIES
            if priority != "critical"
        }
        self._deadlines = _Tournament()
        self._pausable: _Pausable | None = None
        self._busy_until = 0  # with all but the pausable message
        self.voice_until = 0  # before which a voice in the cabin is the car's own
        self.idle: Messages = {"held": 0, "deliver": [], "expired": [], "speech": None}  # while it is empty

    def take(self, event: Event) -> None:
        t, data = event.t, event.data
        if event.kind == "submit":
            self.submit(Message(**data))
        elif event.kind == "cancel":
            self.cancel(t, data["number"])
        else:
            self._keep_quiet(t + _nanoseconds(data["lasts"]))
            self.voice_until = t + _nanoseconds(data.get("voice", 0))
            if "number" in data:  # from `handover`
                dropped_at = None if data["dropped_in"] is None else t + _nanoseconds(data["dropped_in"])
                remaining, modality = _nanoseconds(data["remaining"]), data.get("modality", "speech")
                self._pausable = _Pausable(data["number"], remaining, t, modality, dropped_at)

    def submit(self, message: Message) -> None:
        self._submitted[message.number] = message

    def cancel(self, t: int, number: int) -> None:
        """This is also how a pausable message ends early."""
        self._submitted.pop(number, None)
        if number in self._arrival_of:
            self._remove(self._arrival_of[number])
        if self._pausable and self._pausable.number == number:
            self._end_pausable(t)

    def change_driver(self, t: int) -> None:
        """The second half of a message is of no use to someone who did not hear the first."""
        if self._pausable and self._pausable.dropped_at is not None:
            self._pausable.dropped_at = t

    def update(self, t: int, gate: GateView) -> Messages:
        if not (self._submitted or self._held or self._pausable):
            return self.idle
        deliver = self._admit(t) if self._submitted else []
        expired = [*self._expire(t - 1)]  # in a gap of the recording
        if not self._pausable and t >= self._busy_until and (message := self._next(gate)):
            deliver.append(message.number)
            if message.pausable:
                self._pausable = _Pausable(message.number, _nanoseconds(message.duration), t, message.modality)
            else:
                self._occupy(t, message.duration, message.modality)
        expired += self._expire(t)
        speech = self._follow(t, self._pausable, gate, deliver) if self._pausable else None
        return {"held": len(self._held), "deliver": deliver, "expired": expired, "speech": speech}

    def handover(self, t: int, same_driver: bool) -> list[tuple[str, Mapping[str, Any]]]:
        """The commands with which a fresh queue, whose time 0 is `t`, goes on from here."""
        held = (replace(message, deadline=(expires - t) / SECOND) for message, expires in self._held.values())
        commands: list[tuple[str, Mapping[str, Any]]] = [("submit", asdict(message)) for message in held]
        speaking: dict[str, Any] = {"lasts": max(self._busy_until - t, 0) / SECOND}
        if self.voice_until > t:
            speaking["voice"] = (self.voice_until - t) / SECOND
        if pausable := self._pausable:
            speaking |= {"number": pausable.number, "remaining": pausable.left(t) / SECOND, "dropped_in": None}
            speaking["modality"] = pausable.modality
            if pausable.dropped_at is not None:
                speaking["dropped_in"] = (pausable.dropped_at - t) / SECOND if same_driver else 0
        return [*commands, ("speaking", speaking)] if pausable or speaking["lasts"] else commands

    def take_turn(self, t: int, seconds: float, urgent: bool) -> bool:
        """For the advisor, if nothing is being said. Only urgent advice is given while a message is paused."""
        pausable = self._pausable
        if t < self._busy_until or (pausable and not (urgent and pausable.dropped_at is not None)):
            return False
        self._occupy(t, seconds, "speech")
        return True

    def end_turn(self, t: int) -> None:
        """The advisor has been cut short."""
        self._busy_until = min(self._busy_until, t + GAP)
        self.voice_until = min(self.voice_until, t + OVERRUN)

    def _admit(self, t: int) -> list[int]:
        """Holds what has been submitted, and returns the critical messages, which are never held."""
        critical = []
        for message in self._submitted.values():
            if message.priority == "critical":
                critical.append(message.number)
                self._occupy(t, message.duration, message.modality)
                continue
            arrival = self._arrival_of[message.number] = self._arrivals
            self._arrivals += 1
            held = self._held[arrival] = _Held(message, t + _nanoseconds(message.deadline))
            self._durations[message.priority][message.modality].put(arrival, message.duration)
            self._deadlines.put(arrival, held.expires)
        self._submitted = {}
        return critical

    def _next(self, gate: GateView) -> Message | None:
        """By priority, and then as they came. One that has no room lets a shorter one, or another modality, by."""
        for priority, by_modality in self._durations.items():
            arrivals = []
            for modality, durations in by_modality.items():
                room = gate.room_for(priority, modality) if durations else None
                if room is not None and (arrival := durations.earliest_within(room)) is not None:
                    arrivals.append(arrival)
            if arrivals:
                return self._remove(min(arrivals))
        return None

    def _expire(self, t: int) -> Iterator[int]:
        while (arrival := self._deadlines.earliest_within(t)) is not None:
            yield self._remove(arrival).number

    def _remove(self, arrival: int) -> Message:
        message = self._held.pop(arrival).message
        self._arrival_of.pop(message.number, None)
        self._durations[message.priority][message.modality].remove(arrival)
        self._deadlines.remove(arrival)
        return message

    def _follow(self, t: int, pausable: _Pausable, gate: GateView, deliver: list[int]) -> Speech:
        pausable.remaining, pausable.since = pausable.left(t), t
        seconds = pausable.remaining / SECOND
        status: SpeechStatus = "speaking"
        if pausable.dropped_at is None:
            critical = any(number != pausable.number for number in deliver)
            if not seconds:
                status = "finished"
            elif (gate.manoeuvre or critical) and seconds > LAST_WORD_S:
                status, pausable.dropped_at = "paused", t + LONGEST_PAUSE_S * SECOND
        elif t >= pausable.dropped_at:
            status = "dropped"
        elif gate.manoeuvre or t < self._busy_until or not has_room(gate, RESUMES_AS, seconds, pausable.modality):
            status = "paused"
        else:
            pausable.dropped_at = None
        if status in ("finished", "dropped"):
            self._end_pausable(t)
        elif status == "speaking" and pausable.modality == "speech":
            self.voice_until = max(self.voice_until, t + OVERRUN)
        return {"message": pausable.number, "status": status, "remaining": round(seconds, 3)}

    def _end_pausable(self, t: int) -> None:
        self._pausable = None
        self._keep_quiet(t + GAP)

    def _occupy(self, t: int, seconds: float, modality: str) -> None:
        self._keep_quiet(t + _nanoseconds(seconds) + GAP)
        if modality == "speech":
            self.voice_until = max(self.voice_until, t + _nanoseconds(seconds) + OVERRUN)

    def _keep_quiet(self, until: int) -> None:
        self._busy_until = max(self._busy_until, until)


def has_room(gate: GateView, priority: str, seconds: float, modality: str = "speech") -> bool:
    room = gate.room_for(priority, modality)
    return room is not None and seconds <= room


def _nanoseconds(seconds: float) -> int:
    return round(float(seconds) * SECOND)  # a damaged trip may give text, which would be repeated
