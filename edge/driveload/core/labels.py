"""What is known of the driver's workload, apart from any estimate."""

from typing import Literal, NamedTuple, get_args

from driveload.core.records import SECOND

Profile = Literal["low", "medium", "high"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
Outcome = Literal["hit", "miss", "premature"]  # of a prompt
Source = Literal["prompt", "task", "rating", "demand"]  # of a label. A demand is the road's, such as a turn

# A prompt asks about the moment: its label covers this long before and after the light comes on.
PROMPT_BEFORE_S = 2.0
PROMPT_AFTER_S = 2.0


class Label(NamedTuple):
    """An interval in nanoseconds. `value` is 1 for high workload and 0 for low; a rating may lie between."""

    start: int
    end: int
    value: float
    source: Source

    @property
    def high(self) -> bool:
        return self.value >= 0.5


def prompt_label(onset: int, high: bool) -> Label:
    return Label(onset - round(PROMPT_BEFORE_S * SECOND), onset + round(PROMPT_AFTER_S * SECOND), float(high), "prompt")


def profile_of(low_ratio: float) -> Profile:
    """The average workload profile (AWP) of a driver who answers this share of prompts."""
    if low_ratio <= 0.55:
        return "high"
    return "medium" if low_ratio <= 0.85 else "low"
