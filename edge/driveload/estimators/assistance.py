"""Assisted driving: the situation on the road, the automation, takeovers, and the events to ask the driver about."""

import math
from collections import deque
from typing import Any

from driveload.core.assisted import (
    AFTER_EVENT,
    ANSWER,
    EVENT_TYPES,
    MARK,
    SITUATIONS,
    STYLE,
    STYLES,
    AssistedEvent,
    EventType,
    Given,
    Situation,
    Style,
    answers_in,
)
from driveload.core.features import Feature
from driveload.core.records import MISSING, SECOND, Event
from driveload.estimators.base import Estimator, Options, Snapshot

# Seconds since the last event ended, before one that nobody marked is worth a question.
TAKEOVER_AFTER_S, SITUATION_AFTER_S = 30, 180

SLOWEST_KMH = 5
# A turn or a curve begins at this radius in m, or less, and this yaw rate in deg/s, or more.
TURN, CURVE = (50, 6.0), (800, 1.5)
EASED = 0.7  # of what begins a situation: it goes on down to this
# Seconds for which each must be seen. A change of lane swings one way and back sooner than a curve is believed.
PATIENCE: dict[Situation | None, int] = {"turn": 1, "curve": 3, "downhill": 3, "straight": 2, None: 2}

# An ordinary car's, for when only the steering angle is known.
STEERING_RATIO, WHEELBASE_M, UNDERSTEER_MS = 15, 2.7, 22

# GPS heights wander by metres, so a slope needs both a long stretch and a real drop.
GRADE, LEAST_DROP_M = 0.03, 6
STRETCH_M, LONGEST_S, FEWEST_HEIGHTS = 180, 60, 8

TAKEOVER_LASTS_S = 2  # after the pedals are let go
PRESSED = 3_000  # 3 %, in the pedals' steps
# The pedals are watched in twentieths of a second, so that a tap between two updates counts.
BRAKE = Feature("brake", "maximum", TAKEOVER_LASTS_S, 20)
FEATURES = (
    BRAKE,
    Feature("accelerator", "maximum", TAKEOVER_LASTS_S, 20),
    Feature("automation"),
    Feature("speed"),
    Feature("yaw_rate", "mean", 1, 5),
    Feature("heading"),
    Feature("steering_angle", "mean", 1, 5),
    Feature("altitude"),
)
_UNASSISTED: dict[Situation | None, dict[str, Any]] = {
    situation: {"situation": situation}
    | dict.fromkeys(("automation", "takeover", "style", "event", "ended", "question"))
    for situation in SITUATIONS
}


class AssistedEvents:
    """Numbers the events as they begin: by a mark, a takeover, or a situation that the car drove alone."""

    def __init__(self) -> None:
        self.style: Style | None = None
        self.marked = False
        self.present: AssistedEvent | None = None
        self.finished: deque[AssistedEvent] = deque()  # for the caller to take away
        self._count = 0
        self._last_end: float | None = None
        self._situation: Situation | None = None
        self._automated_since: float | None = None  # the situation's start, if the car alone has driven since
        self._taken_over = False

    def mark(self, t: float, kind: EventType | None) -> None:
        self.marked = True
        self._end(t)
        if kind:
            self._begin(t, "mark", kind)

    def update(self, t: float, situation: Situation | None, automation: bool | None, pedals: tuple[str, ...]) -> None:
        """`pedals` are those of the takeover that is under way."""
        rested = self._last_end is None or t - self._last_end >= TAKEOVER_AFTER_S
        if pedals and rested and not (self._taken_over or self.marked):
            self._begin(t, "takeover")
        self._taken_over = bool(pedals)
        if pedals:
            self._note(pedals)
        elif self.present and self.present["source"] == "takeover":
            self._end(t)
        if pedals or not automation:
            self._automated_since = None
        if situation != self._situation:
            since = self._automated_since
            due = not self.marked and t - (self._last_end or 0) >= SITUATION_AFTER_S
            if due and since is not None and self._situation not in (None, "straight"):
                self._begin(since, "situation")
                self._end(t)
            self._situation, self._automated_since = situation, t if automation and not pedals else None

    def drop(self) -> None:
        """What began with one driver is not put to the next."""
        self.present = self._automated_since = None
        self.finished.clear()

    def _note(self, pedals: tuple[str, ...]) -> None:
        """An event that was ended within the past second shares in that second's takeover."""
        used: Any = dict.fromkeys(pedals, True)
        if self.present:
            self.present = self.present | used
        elif self.finished:
            self.finished[-1] = self.finished[-1] | used

    def _begin(self, t: float, source: Any, kind: EventType | None = None) -> None:
        self._count += 1
        self.present = AssistedEvent(
            number=self._count,
            source=source,
            type=kind,
            situation=self._situation,
            style=self.style,
            start=t,
            end=None,
            brake=False,
            accelerator=False,
        )

    def _end(self, t: float) -> None:
        if self.present:
            self.finished.append({**self.present, "end": t})
            self.present, self._last_end = None, t


class Situations:
    """Tells a straight from a curve, a turn or a descent. It is updated each second."""

    def __init__(self) -> None:
        self.present: Situation | None = None
        self._candidate: tuple[Situation | None, bool] = None, False
        self._seen = 0
        self._heading: float | None = None
        self._distance = 0.0
        self._heights: deque[tuple[float, float]] = deque(maxlen=LONGEST_S)

    def update(
        self, kmh: float | None, yaw: float | None, heading: float | None, steering: float | None, height: float | None
    ) -> Situation | None:
        before, self._heading = self._heading, heading
        found: Situation | None = None
        if kmh is None or kmh < SLOWEST_KMH or height is None:
            self._heights.clear()
        if kmh is not None and kmh >= SLOWEST_KMH:
            speed = kmh / 3.6
            if height is not None:
                self._add_height(speed, height)
            if yaw is None and heading is not None and before is not None:
                yaw = (before - heading + 180) % 360 - 180
            elif yaw is None and steering is not None:
                yaw = steering / STEERING_RATIO * speed / WHEELBASE_M / (1 + (speed / UNDERSTEER_MS) ** 2)
            if yaw is not None:
                found = self._classify(speed, abs(yaw))
        candidate = found, found == "curve" and (yaw or 0) > 0
        self._seen = self._seen + 1 if candidate == self._candidate else 1
        self._candidate = candidate
        if self._seen >= PATIENCE[found]:
            self.present = found
        return self.present

    def _classify(self, speed: float, yaw: float) -> Situation:
        if yaw >= EASED * CURVE[1]:
            radius = speed / math.radians(yaw)
            bends: tuple[tuple[Situation, tuple[int, float]], ...] = ("turn", TURN), ("curve", CURVE)
            for name, (widest, least) in bends:
                ease = EASED if self.present == name else 1
                if radius * ease <= widest and yaw >= least * ease:
                    return name
        return "downhill" if self._descends() else "straight"

    def _add_height(self, speed: float, height: float) -> None:
        self._distance += speed
        heights = self._heights
        heights.append((self._distance, height))
        while len(heights) > FEWEST_HEIGHTS and self._distance - heights[1][0] >= STRETCH_M:
            heights.popleft()

    def _descends(self) -> bool:
        heights = self._heights
        if len(heights) < FEWEST_HEIGHTS or heights[0][1] <= heights[-1][1]:
            return False
        ease = EASED if self.present == "downhill" else 1
        stretch = list(heights)
        grade = _grade(stretch)
        steep = grade >= GRADE * ease and grade * (self._distance - stretch[0][0]) >= LEAST_DROP_M * ease
        return steep and _grade(stretch[len(stretch) // 2 :]) >= GRADE * ease / 2  # or the hill is behind already


def _grade(heights: list[tuple[float, float]]) -> float:
    """The drop for each metre, by least squares."""
    middle = sum(distance for distance, _ in heights) / len(heights)
    return sum((middle - x) * height for x, height in heights) / sum((x - middle) ** 2 for x, _ in heights)


class AssistanceEstimator(Estimator):
    role = "assistance"
    event_kinds = (MARK, STYLE, ANSWER)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.features = FEATURES
        self._situations, self._events = Situations(), AssistedEvents()
        self._assisted = False  # whether anything has told of automation
        self._automation: bool | None = None
        self._pressed = False, False
        self._pedals: tuple[str, ...] = ()  # of the takeover that is under way, in the order of their use
        self._ended: AssistedEvent | None = None
        self._question: dict[str, Any] | None = None
        self._answers: dict[int | None, Given] = {}

    def begin_driver(self, saved: Any) -> None:
        self._events.drop()
        self._ended = self._question = None

    def take(self, event: Event) -> None:
        data = event.data
        if event.kind == MARK:
            self._events.mark(event.t / SECOND, _one_of(data["type"], EVENT_TYPES))
        elif event.kind == STYLE:
            self._events.style = _one_of(data["style"], STYLES)
        else:
            for number, given in answers_in([event]).items():
                self._answers[number] = self._answers.get(number, {}) | given
            self._ask()

    def update(self, snapshot: Snapshot) -> dict[str, Any] | None:
        brake, accelerator, switch, speed, yaw, heading, steering, height = snapshot.kernel.values(
            self.positions
        ).tolist()
        situation = self._situations.update(
            speed / 1000 if snapshot.motion == "moving" else None,
            None if yaw == MISSING else yaw / 1000,
            None if heading == MISSING else heading / 1000,
            None if steering == MISSING else steering / 1000,
            None if height == MISSING else height / 1000,
        )
        events = self._events
        if switch == MISSING and not (self._assisted or events.marked or events.style):
            return _UNASSISTED.get(situation)
        self._assisted = True
        self._watch_pedals((brake >= PRESSED, accelerator >= PRESSED))
        self._automation = automation = None if switch == MISSING else switch == 1
        events.update(snapshot.t / SECOND, situation, automation, self._pedals)
        if events.finished:
            self._ended = events.finished.popleft()
            self._ask()
        return {
            "situation": situation,
            "automation": automation,
            "takeover": self._pedals[0] if self._pedals else None,
            "style": events.style,
            "event": events.present,
            "ended": self._ended,
            "question": self._question,
        }

    def _watch_pedals(self, pressed: tuple[bool, bool]) -> None:
        """Braking switches most assistants off at once, so what counts is that one was on a second ago.

        A foot that was already on a pedal when the assistant came on is handing over, not taking over.
        """
        before, self._pressed = self._pressed, pressed
        if not any(pressed):
            self._pedals = ()
        elif self._automation or self._pedals:
            for name, now, then in zip(("brake", "accelerator"), pressed, before, strict=True):
                if now and not then and name not in self._pedals:
                    self._pedals += (name,)

    def _ask(self) -> None:
        if self._ended:
            number = self._ended["number"]
            given = self._answers.get(number, {})
            unanswered = [question for question in AFTER_EVENT if question not in given]
            self._question = {"event": number, "open": unanswered, "answers": given}


def _one_of(value: Any, known: tuple[str, ...]) -> Any:
    if value is not None and value not in known:
        raise ValueError(f"{value!r:.40} is none of {', '.join(known)}")
    return value
