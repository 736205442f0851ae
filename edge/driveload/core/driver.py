"""Who drives: what the engine knows of them, which only `storage` saves, and what their drive is for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Norm(NamedTuple):
    """A driver's own mean of one feature, in 2^-16 of the feature's unit, and the seconds that it rests on."""

    mean: int
    seconds: int


class Answers(NamedTuple):
    """How many of a driver's `paper` prompts were labelled low and high, in all their trips and vehicles."""

    low: int = 0
    high: int = 0

    @property
    def low_ratio(self) -> float | None:
        """The low-workload ratio (LWR)."""
        return self.low / sum(self) if any(self) else None

    def or_later(self, other: "Answers") -> "Answers":
        """Counts are totals and only grow, so of two states of one driver the larger is the later."""
        return max(other, self, key=sum)


@dataclass(frozen=True, slots=True)
class Driver:
    name: str | None = None
    norms: Mapping[str, Norm] = field(default_factory=dict)  # by Feature.key
    answers: Answers = field(default_factory=Answers)
    saved: Mapping[str, Any] = field(default_factory=dict)  # by role: what its estimator remembers, in all vehicles

    def updated(self, later: "Driver") -> "Driver":
        """Under this spelling of the name, and keeping the norms that `later` lacks."""
        answers = self.answers.or_later(later.answers)
        return Driver(self.name, {**self.norms, **later.norms}, answers, {**self.saved, **later.saved})

    def to_json(self) -> dict[str, Any]:
        norms = {key: list(norm) for key, norm in self.norms.items()}
        return {"name": self.name, "norms": norms, "answers": list(self.answers), "kept": dict(self.saved)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Driver":
        norms = {key: Norm(int(mean), int(seconds)) for key, (mean, seconds) in data["norms"].items()}
        return cls(data["name"], norms, Answers(*map(int, data.get("answers", ()))), {**data.get("kept", {})})


class Assignment(NamedTuple):
    """Who drives, and in which condition and phase of a study."""

    driver: str | None = None
    condition: str | None = None
    phase: str = "main"
