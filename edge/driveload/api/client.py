"""The Python client. It needs only the standard library, and may be used from any thread."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self

from driveload.api.exchange import LostError, Remote, Subscription, reply_to
from driveload.api.protocol import HELD_PER_CLIENT, LOST_S, MAX_TEXT, PATIENCE_S, Json, RefusedError, checked_message
from driveload.api.ticket import Callback, Callbacks, Ticket
from driveload.core.messages import MESSAGE

if TYPE_CHECKING:  # these would bring numpy in
    from driveload.core.advice import RoadCondition
    from driveload.core.assisted import EventType, Style
    from driveload.core.labels import Profile
    from driveload.core.state import Road, State, Why

_LOST: Why = {"reason": "runtime_lost", "signals": []}


class Client:
    """`address` is a socket's path (by default, where the runtime puts it) or http://HOST:PORT.

    The runtime need not be there yet, or stay. Without it, `gate`, `state`, `states`, `ask` and `submit` go on
    working, and the other requests raise LostError. A request that the runtime will not take raises RefusedError.
    """

    def __init__(self, address: Path | str | None = None, token: str | None = None) -> None:
        self._watch = Subscription(Remote.at(address, token))
        self._tickets: list[Ticket] = []

    @property
    def gate(self) -> Literal["open", "hold"]:
        state = self.state
        return state["gate"] if state else "hold"

    @property
    def state(self) -> State | None:
        """The latest, or None while the runtime is lost."""
        return self._watch.state

    @property
    def problem(self) -> str | None:
        """Why the runtime is lost."""
        return self._watch.problem

    def states(self) -> Iterator[State]:
        """Each new state, until closed. A slow loop skips some. Losing the runtime gives one more, which holds."""
        last: State | None = None
        while not self._watch.closed:
            with self._watch.changed:
                while (state := self.state) is last and not self._watch.closed:
                    self._watch.changed.wait(LOST_S / 10)
            if state:
                yield state
            elif last:
                yield {
                    **last,
                    "workload": {"p_high": None, "level": "unknown"},
                    "gate": "hold",
                    "why": _LOST,
                    "visual": {"gate": "hold", "reason": _LOST["reason"]},
                    "messages": {"held": 0, "deliver": [], "expired": [], "speech": None},
                }
            last = state

    def submit(
        self,
        text: str = "",
        priority: str = MESSAGE.priority,
        duration: float = MESSAGE.duration,
        deadline: float = MESSAGE.deadline,
        on_deliver: Callback = None,
        on_drop: Callback = None,
        on_pause: Callback = None,
        on_resume: Callback = None,
        *,
        modality: str = MESSAGE.modality,
    ) -> Ticket:
        """Returns at once. Giving `on_pause` or `on_resume` makes the message pausable.

        `on_drop` is for expiry, cancelling and a pause that lasts too long. Callbacks run on threads of their own.
        """
        message = checked_message(0, priority, duration, deadline, bool(on_pause or on_resume), modality=modality)
        unsettled = (ticket.outcome is None or ticket.speech is not None for ticket in [*self._tickets])
        if message.priority != "critical" and sum(unsettled) >= HELD_PER_CLIENT:
            raise RefusedError(f"a client may have {HELD_PER_CLIENT} messages held")
        callbacks = Callbacks(on_deliver, on_drop, on_pause, on_resume)
        return Ticket(self._watch, self._tickets, text[:MAX_TEXT], message, callbacks)

    def ask(
        self, priority: str = MESSAGE.priority, duration: float = MESSAGE.duration, *, modality: str = MESSAGE.modality
    ) -> Json:
        """`gate` and `why` for such a message, and `state`, straight from the runtime."""
        message = checked_message(0, priority, duration, modality=modality)
        fields = {name: value for name, value in asdict(message).items() if value != getattr(MESSAGE, name)}
        try:
            return reply_to(self._watch.remote, {"request": "ask", **fields}, LOST_S)
        except LostError:
            return {"gate": "open" if message.priority == "critical" else "hold", "why": _LOST, "state": None}

    def cancel(self, message: int) -> None:
        """Any client's, by its number in `status`. For one's own, there is `Ticket.cancel`."""
        self.request("cancel", message=message)

    def set_driver(self, driver: str | None) -> str | None:
        """Returns the name as it was first spelt."""
        name: str | None = self.request("set_driver", driver=driver)["driver"]
        return name

    def set_study(
        self,
        driver: str | EllipsisType | None = ...,
        condition: str | EllipsisType | None = ...,
        phase: Literal["main", "practice"] | EllipsisType = ...,
    ) -> Json:
        """What is left out stays as it is, and None clears it. A change begins a new trip. Returns all three."""
        return self.request("set_study", **_given(driver=driver, condition=condition, phase=phase))

    def pdt(
        self,
        action: Literal["start", "pause", "stop"] | None = None,
        protocol: Literal["paper", "iso"] | None = None,
        brightness: float | None = None,
    ) -> Json:
        """Returns the detection task's health."""
        return self.request("pdt", action=action, protocol=protocol, brightness=brightness)

    def flash(self, purpose: Literal["sync", "test"] = "sync") -> None:
        self.request("flash", purpose=purpose)

    def marker(self, text: str) -> float:
        """Returns its time in the trip, in seconds."""
        t: float = self.request("marker", text=text)["t"]
        return t

    def event(self, type: EventType | None) -> Json:
        """Marks that an event begins, or with None that it ends. Returns the `drive` and the `event`, for `answer`."""
        reply = self.request("event", type=type)
        return {"drive": reply["drive"], "event": reply["event"]}

    def set_style(self, style: Style | None) -> None:
        """Says what the automation now drives with."""
        self.request("set_style", style=style)

    def answer(self, question: str, value: int | None, event: int | None = None, drive: str | None = None) -> None:
        """About an event, or else the whole drive; by default the present one. None skips, and a later answer mends."""
        self.request("answer", question=question, value=_plain(value), event=event, drive=drive)

    def forget(self, driver: str, remove: bool = True) -> Json:
        """Returns the `files` that are removed for good, or only listed, and `doubts` about trips that are left."""
        while not (reply := self.request("forget", driver=driver, remove=remove))["done"]:
            pass
        return reply

    def set_context(
        self,
        road: Road | EllipsisType | None = ...,
        profile: Profile | EllipsisType | None = ...,
        lasts: float | None = None,
        *,
        speed_limit: float | EllipsisType | None = ...,
        junction_m: float | EllipsisType | None = ...,
        give_way: bool | EllipsisType | None = ...,
        ahead: Sequence[tuple[float, Road | None]] | EllipsisType | None = ...,
        road_condition: RoadCondition | EllipsisType | None = ...,
    ) -> None:
        """What is left out stays as it is, and None clears it. `ahead` has the metres at which each road begins."""
        route = _given(road=road, speed_limit=speed_limit, junction_m=junction_m, give_way=give_way, ahead=ahead)
        self.request("set_context", **route, **_given(profile=profile, road_condition=road_condition, lasts=lasts))

    def samples(
        self,
        values: Mapping[str, float | str | Iterable[float | str | None] | None],
        rate: float | None = None,
        t: float | Iterable[float] | None = None,
    ) -> None:
        """A list or an array is a batch, which needs its `rate` or each value's time in `t`. None and nan are missing.

        `t` is in seconds, on any steady clock. A single `t` is the time of the last value.
        """
        timing = {name: _plain(value) for name, value in (("rate", rate), ("t", t)) if value is not None}
        self.request("samples", values={name: _plain(value) for name, value in values.items()}, **timing)

    def status(self) -> Json:
        return self.request("status")

    def history(self) -> list[list[Any]]:
        seconds: list[list[Any]] = self.request("history")["seconds"]
        return seconds

    def request(self, request: str, /, **fields: Any) -> Json:
        """Any request that has just one reply."""
        return reply_to(self._watch.remote, {"request": request, **fields}, PATIENCE_S + LOST_S)

    def close(self) -> None:
        """Cancels the messages that are still held, and a pausable one that is being given."""
        self._watch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _plain(value: Any) -> Any:
    """As JSON can hold it, which numpy's numbers and nan are not."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return None if value != value else value


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not ...}
