"""Turns the light's and the button's raw edges into prompts and labels: the same live and on a finished trip."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import attrgetter, index
from typing import Any, NamedTuple

from driveload.core.errors import UserError
from driveload.core.labels import Label, Outcome, prompt_label
from driveload.core.records import SECOND, TICK, Event
from driveload.core.state import ButtonCondition
from driveload.estimators.pdt.protocols import (
    GRACE,
    LONG_STOP,
    MS,
    PHASES,
    PROTOCOLS,
    SCORING_LIMITS,
    STATUSES,
    Scoring,
)

# A changeover contact touches neither side while it travels, but never for this long.
LONGEST_TRAVEL = 200 * MS
REMEMBERED = 1024  # far more presses or spells than one prompt's window holds
_FOR_EVER = 2**63

KINDS = ("pdt", "light", "button", "pdt_fault", "standing")  # of the events that only the task makes


class Spells:
    """The latest stretches of time in which something was so."""

    def __init__(self) -> None:
        self._spells: deque[tuple[int, int]] = deque(maxlen=REMEMBERED)
        self.on = False

    def set(self, at: int, on: bool, bridge: int = 0) -> bool:
        """Says whether a spell begins. One that ended less than `bridge` ago goes on instead."""
        if on == self.on:
            return False
        self.on = on
        begins = on and not (self._spells and at - self._spells[-1][1] < bridge)
        self._spells.append((at if begins else self._spells.pop()[0], _FOR_EVER if on else at))
        return begins

    def lasted(self, now: int) -> int:
        """How long the present spell has, or 0."""
        return now - self._spells[-1][0] if self.on else 0

    def overlapping(self, start: int, end: int, now: int) -> Iterator[tuple[int, int]]:
        """Each as its start and its length up to `now`."""
        recent = takewhile(lambda spell: spell[1] > start, reversed(self._spells))
        return ((since, min(until, now) - since) for since, until in recent if since <= end)


class Button:
    """What the button's contacts have done lately."""

    def __init__(self) -> None:
        self.count = 0
        self._presses: deque[int] = deque(maxlen=REMEMBERED)
        self._down = Spells()
        self._adrift = Spells()

    def take(self, edge: Mapping[str, Any], scoring: Scoring) -> None:
        """A press is the first closing after the contact has been open for the debounce time, however brief it is."""
        at, pressed = index(edge["at"]), bool(edge["pressed"])
        if self._down.set(at, pressed, scoring.debounce_ms * MS) and not edge.get("found"):
            self._presses.append(at)
            self.count += 1
        self._adrift.set(at, not pressed and not edge.get("rest", True))

    def presses(self, start: int, end: int) -> list[int]:
        """From `start` to `end`, both included."""
        return sorted(at for at in takewhile(lambda at: at >= start, reversed(self._presses)) if at <= end)

    def condition(self, now: int, scoring: Scoring) -> ButtonCondition:
        if self._adrift.lasted(now) >= LONGEST_TRAVEL:
            return "unplugged"
        return "held" if self._down.lasted(now) >= scoring.held_ms * MS else "ok"

    def fault(self, onset: int, end: int, scoring: Scoring) -> str | None:
        """What kept the button from answering a prompt."""
        if any(length >= LONGEST_TRAVEL for _, length in self._adrift.overlapping(onset, end, end + LONGEST_TRAVEL)):
            return "button_unplugged"
        down = self._down.overlapping(onset, end, end)
        return "button_held" if any(since < onset or length >= scoring.held_ms * MS for since, length in down) else None


class Prompt(NamedTuple):
    """Times are in nanoseconds. A void prompt has an outcome too, but no label."""

    onset: int
    protocol: str
    phase: str
    driver: str | None
    outcome: Outcome
    response_time: int | None  # of a hit
    premature: int  # presses too soon after the onset
    repeated: int  # presses after the hit, within the window
    unrequested: int  # presses between the window before and this onset
    void: str | None
    label: Label | None


class Task(NamedTuple):
    """What is in force."""

    status: str
    protocol: str
    phase: str
    scoring: Scoring


@dataclass(slots=True)
class _Open:
    onset: int
    end: int
    quiet_from: int
    task: Task
    driver: str | None
    void: str | None


class Scorer:
    """Give it each tick's events, and then `advance` to that tick. `changes` overrule the recorded scoring settings."""

    def __init__(self, driver: str | None, phase: str = "main", changes: Mapping[str, int] | None = None) -> None:
        self._changes = changes or {}
        # Edges that come without a "pdt" event follow the paper.
        self.task = Task("running", "paper", phase, PROTOCOLS["paper"].scoring.changed(self._changes))
        self.started = False
        self.lit = False
        self.light_failed = False
        self.button = Button()
        self.parked = Spells()
        self._driver = driver
        self._open: deque[_Open] = deque()
        self._standing_since: int | None = None  # while the car may prove to be parked
        self._held: deque[Prompt] = deque()  # judged, and waiting for that to be known
        self._quiet_from = 0
        self._upsets: deque[tuple[int, int, str]] = deque(maxlen=64)  # from, to, and why it voids a prompt
        self._takers: dict[str, Callable[[Event], None]] = {
            "pdt": self._take_task,
            "light": self._take_light,
            "button": lambda event: self.button.take(event.data, self.task.scoring),
            "pdt_fault": lambda event: self._upset(event.data["at"], str(event.data["cause"])),
            "standing": self._take_standing,
            "driver": self._take_driver,
            "recording_gap": lambda event: self._upsets.append((event.t, index(event.data["last_tick"]), event.kind)),
        }

    def take(self, event: Event) -> None:
        if event.kind in self._takers:
            self._takers[event.kind](event)

    def advance(self, t: int) -> list[Prompt]:
        """The prompts that can now be judged."""
        judged, held = [], self._held
        while self._open and self._open[0].end + GRACE <= t:
            held.append(self._judge(self._open.popleft()))
        if held and self._standing_since is not None and t - self._standing_since >= LONG_STOP:
            self._void_held("parked")
        while held and not self._is_in_doubt(held[0]):
            judged.append(held.popleft())
        return judged

    def finish(self) -> list[Prompt]:
        self._void_open("trip_ended")
        self._void_held("parked")  # the drive has ended at this stop
        return self.advance(self._open[-1].end + GRACE if self._open else 0)

    def pending(self) -> Prompt | None:
        """The latest prompt as it stands, until it is judged."""
        return self._judge(self._open[-1]) if self._open else self._held[-1] if self._held else None

    def _take_task(self, event: Event) -> None:
        at, data = index(event.data["at"]), event.data
        if data["status"] not in STATUSES or data["phase"] not in PHASES:
            raise ValueError("unknown status or phase")
        recorded = {name: value for name, value in data.get("scoring", {}).items() if name in SCORING_LIMITS}
        scoring = PROTOCOLS[data["protocol"]].scoring.changed({**recorded, **self._changes})
        task = Task(data["status"], data["protocol"], data["phase"], scoring)
        if task != self.task or not self.started:
            if self.started and self.task.status == "running":
                self._upset(at, "paused" if task.status == "paused" else "stopped")
            self._quiet_from = at
        self.task, self.started = task, True

    def _take_light(self, event: Event) -> None:
        at, on = index(event.data["at"]), bool(event.data["on"])
        self.light_failed = bool(event.data.get("failed"))
        self.lit = on and not self.light_failed
        if self.light_failed:
            self._upset(at, "light_failed")
        if on and "purpose" in event.data:
            self._upset(at, "flash")
        elif on:
            self._begin(at, event.t)

    def _begin(self, onset: int, tick: int) -> None:
        task, self.started = self.task, True
        if self._open:  # a press answers only the latest prompt
            self._open[-1].end = min(self._open[-1].end, onset - 1)
        end = onset + task.scoring.latest_ms * MS
        void = task.status if task.status != "running" else "stalled" if tick > end else None
        self._open.append(_Open(onset, end, self._quiet_from, task, self._driver, void))
        self._quiet_from = end + 1

    def _take_standing(self, event: Event) -> None:
        at, since = index(event.data["at"]), self._standing_since
        if since is not None and at - since >= LONG_STOP:
            self._upsets.append((since, at, "parked"))
        self._standing_since = at if event.data["standing"] else None

    def _is_in_doubt(self, prompt: Prompt) -> bool:
        return prompt.label is not None and self._standing_since is not None and prompt.label.end > self._standing_since

    def _void_held(self, cause: str) -> None:
        for position, prompt in enumerate(list(self._held)):
            if self._is_in_doubt(prompt):
                self._held[position] = prompt._replace(void=cause, label=None)

    def _take_driver(self, event: Event) -> None:
        self._void_held("driver_changed")
        # Even one whose window has just ended: its answer would be counted for the next driver.
        self._void_open("driver_changed")
        self._upset(event.t, "driver_changed")
        self._driver = event.data["name"]

    def _upset(self, at: int, cause: str) -> None:
        self._upsets.append((index(at), at, cause))

    def _void_open(self, cause: str) -> None:
        for prompt in self._open:
            prompt.void = prompt.void or self._upset_of(prompt) or cause

    def _upset_of(self, prompt: _Open) -> str | None:
        return next(
            (cause for since, until, cause in self._upsets if until >= prompt.onset and since <= prompt.end), None
        )

    def _void(self, prompt: _Open) -> str | None:
        """An early hit does not save a prompt that is then cut short: that would tilt the labels towards low."""
        onset, end = prompt.onset, prompt.end
        labelled_until = prompt_label(onset, False).end
        return (
            prompt.void
            or self._upset_of(prompt)
            or next(("parked" for _ in self.parked.overlapping(onset, labelled_until - 1, end)), None)
            or self.button.fault(onset, end, prompt.task.scoring)
            or ("practice" if prompt.task.phase == "practice" else None)
        )

    def _judge(self, prompt: _Open) -> Prompt:
        onset, task = prompt.onset, prompt.task
        delays = [at - onset for at in self.button.presses(onset, prompt.end)]
        valid = [delay for delay in delays if delay >= task.scoring.earliest_ms * MS]
        outcome: Outcome = "hit" if valid else "premature" if delays else "miss"
        void = self._void(prompt) or ("premature" if outcome == "premature" else None)
        return Prompt(
            onset=onset,
            protocol=task.protocol,
            phase=task.phase,
            driver=prompt.driver,
            outcome=outcome,
            response_time=valid[0] if valid else None,
            premature=len(delays) - len(valid),
            repeated=len(valid[1:]),
            unrequested=len(self.button.presses(prompt.quiet_from, onset - 1)),
            void=void,
            label=None if void else prompt_label(onset, high=not valid),
        )


def prompts_of(
    events: Iterable[Event],
    parked: Iterable[tuple[int, int]] | None = None,
    *,
    end: int | None = None,
    driver: str | None = None,
    phase: str = "main",
    **changes: Any,
) -> list[Prompt]:
    """Scores a trip's events, with the recorded settings except for `changes`, such as `latest_ms=3000`.

    `parked` gives spells, from and to, in place of the recorded "parked" events. `end` is the trip's last tick
    (by default, the last event's). `driver` and `phase` are the header's, which hold until an event says otherwise.
    """
    events = list(events)
    last = max((event.t for event in events), default=0) if end is None else end
    if parked is not None:
        events = [event for event in events if event.kind != "parked"]
        for spell in sorted(parked):
            events += [
                Event(at, "parked", {"at": at, "parked": on}) for at, on in zip(spell, (True, False), strict=True)
            ]
    scorer, prompts = Scorer(driver, phase, changes), []
    for t, of_tick in groupby(sorted(events, key=attrgetter("t")), attrgetter("t")):
        prompts += scorer.advance(min(t - TICK, last))
        for event in of_tick:
            try:
                if event.kind == "parked":
                    scorer.parked.set(index(event.data["at"]), bool(event.data["parked"]))
                scorer.take(event)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise UserError(f"the '{event.kind}' event at {t / SECOND} s cannot be scored: {error}") from None
    return prompts + scorer.advance(last) + scorer.finish()
