"""The terms of assisted driving: its events, its questions and the four driving styles.

The styles, and the ways of moving among them, are those of "Identification of Adaptive Driving Style Preference through
Implicit Inputs in SAE L2 Vehicles".
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypedDict, get_args

from driveload.core.records import Event

Situation = Literal["straight", "downhill", "curve", "turn"]
SITUATIONS: tuple[Situation, ...] = get_args(Situation)
Style = Literal["highly_defensive", "less_defensive", "less_aggressive", "highly_aggressive"]
STYLES: tuple[Style, ...] = get_args(Style)
EventType = Literal["pedestrian", "traffic"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)

# The answers that each question takes. All follow an event, and the last two also a drive.
QUESTIONS = {
    "trust_change": range(-2, 3),  # from greatly decreased to greatly increased
    "preference": range(-1, 2),  # more defensively, the same, more aggressively
    "trust": range(1, 8),  # from not at all to completely
}
AFTER_EVENT = tuple(QUESTIONS)
AFTER_DRIVE = ("trust", "preference")

# Kinds of event, and their data.
MARK = "event"  # {"type": EventType} as one begins, and {"type": None} as it ends
STYLE = "style"  # {"style": Style}: what the car now drives with
ANSWER = "answer"  # {"question", "value", "event": the number of the event in this drive, from 1; None for the drive}

# By question. None is one that was skipped.
Given = dict[str, int | None]

Adaptation = Literal["fixed", "trust", "preference", "implicit"]
ADAPTATIONS: tuple[Adaptation, ...] = get_args(Adaptation)
TRUST_FOR_A_STEP = 2


class AssistedEvent(TypedDict):
    """An event that is asked about. Times are in seconds."""

    number: int
    source: Literal["mark", "takeover", "situation"]
    type: EventType | None
    situation: Situation | None
    style: Style | None
    start: float
    end: float | None
    brake: bool  # whether the driver took over with it
    accelerator: bool


def answers_in(events: Iterable[Event]) -> dict[int | None, Given]:
    """By event, and under None for the drive. A later answer mends an earlier one."""
    answers: dict[int | None, Given] = {}
    for event in events:
        number, question, value = (event.data.get(key) for key in ("event", "question", "value"))
        known = isinstance(question, str) and question in QUESTIONS and isinstance(number, int | None)
        if event.kind == ANSWER and known and (value is None or value in QUESTIONS[str(question)]):
            answers.setdefault(number, {})[str(question)] = value
    return answers


class Controller(NamedTuple):
    """The parameters of the intelligent driver model (IDM). The distances are the least at which slowing begins."""

    speed: float  # m/s
    max_acceleration: float  # m/s²
    max_deceleration: float  # m/s²
    junction_m: float
    pedestrian_m: float
    car_m: float
    stop_s: float  # at a stop sign


# As its Table 1 prints them, although junction_m and pedestrian_m grow with aggressiveness, which looks reversed.
CONTROLLERS: dict[Style, Controller] = {
    "highly_defensive": Controller(11, 1, 1.5, 5, 12.5, 12, 3),
    "less_defensive": Controller(12, 3, 2, 8, 15, 11, 2),
    "less_aggressive": Controller(13, 4, 5, 15, 22, 9, 2),
    "highly_aggressive": Controller(14, 5, 6, 20, 28, 8, 1.8),
}


class Adapter:
    """Follows one drive's answers, a style at a time, and stays at either end of the four."""

    def __init__(self, adaptation: Adaptation, style: Style) -> None:
        self.adaptation = adaptation
        self.style = style
        self._trust = 0  # the changes since the last step

    def answer(self, question: str, value: int) -> None:
        if (self.adaptation, question) == ("preference", "preference"):
            self._step(value)
        elif (self.adaptation, question) == ("trust", "trust_change"):
            self._trust += value
            if abs(self._trust) >= TRUST_FOR_A_STEP:
                self._step(1 if self._trust > 0 else -1)
                self._trust = 0

    def estimate(self, preference: int) -> None:
        """Takes a model's guess at the `preference` answer."""
        if self.adaptation == "implicit":
            self._step(preference)

    def _step(self, direction: int) -> None:
        self.style = STYLES[min(max(STYLES.index(self.style) + direction, 0), len(STYLES) - 1)]
