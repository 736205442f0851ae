"""The gate's reasons, and the settings of its policy. docs/reference/gate.md describes both."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np

from driveload.core.errors import UserError, suggest
from driveload.core.settings import Section, read_text, within
from driveload_native.gate import OPEN_REASONS as OPEN_REASONS
from driveload_native.manoeuvres import MANOEUVRES as MANOEUVRES

HOLD_REASONS = (
    "no_evidence",
    *MANOEUVRES,
    "standing",
    "waiting_for_gap",
    "looking_away",
    "distracted",
    "high_workload",
    "settling",
    "junction_ahead",
    "conversation",
)
REASONS = (*HOLD_REASONS, *OPEN_REASONS)
MEANINGS = {
    "no_evidence": "there are too few fresh signals to judge by",
    "stability_control": "ABS or stability control is acting",
    "hard_braking": "the car is braking hard",
    "swerve": "the car is swerving",
    "cornering": "the car is turning, or in a sharp bend",
    "lane_change": "the car is changing lane or overtaking",
    "pulling_away": "the car is moving off from a stop",
    "strong_acceleration": "the car is accelerating hard",
    "indicator": "the indicator is on",
    "short_headway": "the car in front is close",
    "reversing": "the car is reversing",
    "standing": "the car has only just stopped",
    "waiting_for_gap": "the car stands, and the driver seems about to pull out",
    "looking_away": "the camera has not seen the driver's eyes on the road for a while",
    "distracted": "the driver seems distracted",
    "high_workload": "the driving demands much of the driver",
    "settling": "the gate opens if it stays calm",
    "junction_ahead": "a message would run into the next junction",
    "conversation": "someone is talking",
    "low_workload": "the driving demands little of the driver",
    "parked": "the car is parked",
    "stopped": "the car has stood for a few seconds, as at a red light",
    "long_wait": "the gate has been shut for so long that it accepts more workload",
}

CAUTIONS = {"relaxed": 0.0, "balanced": 0.5, "cautious": 1.0}
GateChoice: TypeAlias = str | float | PathLike[str] | Mapping[str, str | float | None]


_Wait = Annotated[float | None, within(0, 3600)]


@dataclass(frozen=True, slots=True)
class GateSettings:
    """`caution` is the main setting. Each time that is None follows from it."""

    caution: Annotated[float, within(0, 1)] = CAUTIONS["balanced"]
    settling_s: _Wait = None  # without a reason to hold, before the gate opens
    standing_s: _Wait = None  # at a standstill, before the gate opens
    patience_s: _Wait = None  # of being shut, before the gate begins to accept more workload
    headway_s: Annotated[float | None, within(0, 10)] = None  # a shorter time to the car in front holds
    conversation_s: _Wait = None  # for which speech waits for a pause in talk


def read_gate(section: Section) -> dict[str, float]:
    """The settings that a `[gate]` table, an option or a trip gives, by their names in `GateSettings`."""
    caution = section.values.get("caution")
    if not isinstance(caution, str):
        return section.arguments(GateSettings)
    name = caution.strip().lower()
    if name not in CAUTIONS:
        raise section.error(f"'caution' is a name or a number from 0 to 1, not {caution!r}; {suggest(name, CAUTIONS)}")
    return {"caution": CAUTIONS[name], **section.arguments(GateSettings, ["caution"], without=["caution"])}


def gate_settings(*options: str) -> dict[str, Any]:
    """Of `--gate` options. Of two values for one key, the later holds."""
    settings: dict[str, Any] = {}
    for option in options:
        if _names_a_file(option) and Path(option).is_file():  # whose name may have a comma
            settings |= _from_file(Path(option))
            continue
        if re.search(r"\d,\d", option):
            raise UserError(f"--gate {option}: write a decimal point, not a comma; or give each setting its own --gate")
        for part in map(str.strip, option.split(",")):
            settings |= _from_file(Path(part)) if _names_a_file(part) else _from_words(part, f"--gate {option}")
    return settings


def _names_a_file(text: str) -> bool:
    return text.lower().endswith(".toml")


def _from_file(path: Path) -> dict[str, Any]:
    """Every key, so that the gate is just as it would be in a car with this file, whatever a trip has stored."""
    top = Section.parse(read_text(path), str(path))
    if "gate" not in top.values:
        raise top.error("it has no [gate] table")
    return asdict(GateSettings(**read_gate(top.section("gate"))))


def _from_words(text: str, origin: str) -> dict[str, float]:
    key, _, word = text.partition("=") if "=" in text else ("caution", "", text)
    value: float | str
    try:
        value = float(word)
    except ValueError:
        value = word.strip()
    return read_gate(Section({key.strip().lower(): value}, origin))


def gate_of(choice: GateChoice | None) -> dict[str, Any]:
    """The settings that a `gate=` keyword gives: what `--gate` takes, a number, or the keys of a `[gate]` table."""
    if choice is None:
        return {}
    if isinstance(choice, str | PathLike):
        return gate_settings(expanduser(choice))  # noqa: PTH111 (it need not be a path)
    given = choice if isinstance(choice, Mapping) else {"caution": choice}
    plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}
    return read_gate(Section(plain, "gate"))


def gate_in_words(settings: Mapping[str, float | None]) -> str:
    """As `--gate` takes it."""
    caution = next((name for name, value in CAUTIONS.items() if value == settings["caution"]), None)
    given = (f"{key}={value:g}" for key, value in settings.items() if key != "caution" and value is not None)
    return ",".join([caution or f"{settings['caution']:g}", *given])
