from typing import Self, final

OPEN_REASONS: tuple[str, ...]
MESSAGE_S: int  # the length of a message that gives none

@final
class Moment:
    """What a gate is told of one tick. A new one has no level and nothing else to tell."""

    t: int
    has_level: bool
    over_lower: float  # the odds of high workload, over those of the model's lower threshold
    over_upper: float
    calm_spell: int  # the model's
    motion: str | None
    manoeuvre: str | None
    objection: str | None  # an estimator's reason to hold
    standing_ticks: int  # 0 while the car moves or its speed is missing
    creeping: bool  # whether it only crept between its last two stops
    sees_controls: bool  # whether the wheel, a pedal or the indicator has been heard from
    junction_s: float  # to the next junction, or infinite
    junction_m: float
    give_way: bool | None
    talking: bool
    eyes_busy: bool

@final
class Gate:
    def __new__(
        cls, *, odds: float, calm: int, settling: int, standing: int, blind: int, patience: int, conversation: int
    ) -> Self:
        """`driveload.estimators.gate` makes these from the settings. All but `odds` are nanoseconds."""

    @property
    def reason(self) -> str:
        """For speech."""

    @property
    def visual_reason(self) -> str:
        """For a normal message on a screen."""

    @property
    def manoeuvre(self) -> str | None: ...
    @property
    def accepted(self) -> float:
        """The odds of high workload, over the model's threshold, from which it holds. They grow in a long wait."""

    def update(self, now: Moment) -> None: ...
    def room_for(self, priority: str, modality: str = "speech") -> float | None:
        """The seconds within which such a message must end; None if none may begin."""
