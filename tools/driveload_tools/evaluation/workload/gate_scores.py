"""The gate, beside delivering at once and a speed rule that delays as much."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.core.gate import CAUTIONS, GateSettings
from driveload.core.gate_summary import Tally, tally
from driveload.core.records import SECOND, Floats
from driveload_tools.evaluation.bootstrap import Estimate, estimates, ratio, weightings
from driveload_tools.evaluation.workload.deliveries import (
    Course,
    Policy,
    at_once,
    delivery,
    gate,
    limit_for_delay,
    outcomes,
    speed_rule,
)

NAMED_GATES = {name: GateSettings(caution) for name, caution in CAUTIONS.items()}
HARMS = ("into_high", "into_high_truth")
_EVERY_HARM = (*HARMS, "overlap")
EACH_SECOND = ("mean_wait_s", "within_half_a_minute", "overlap", "overlap_ratio")  # the rest are of the streams
GATE, AT_ONCE = "gate", "at once"


@dataclass(frozen=True, slots=True)
class PolicyScores:
    name: str
    setting: float | None  # the gate's caution, or a speed rule's limit in km/h
    scores: dict[str, Estimate]
    gate_minus_this: dict[str, Estimate]


@dataclass(frozen=True, slots=True)
class GateScores:
    settings: GateSettings  # of the gate that is scored
    messages: int
    policies: list[PolicyScores]  # the gate first
    trade_off: list[PolicyScores]  # the gate at each of its named settings


def score_gate(drivers: Sequence[Sequence[Course]], settings: GateSettings, seed: int) -> GateScores | None:
    """None if no labelled trip outlasts a message's deadline."""
    drivers = [trips for trips in drivers if any(any(course.streams) for course in trips)]
    if not drivers:
        return None
    weights, every_trip = weightings(len(drivers), seed), list(chain(*drivers))

    def measure(policy: Policy) -> dict[str, Floats]:
        return delivery([outcomes(trips, policy) for trips in drivers], weights)

    policies = {GATE: (settings.caution, gate(settings)), AT_ONCE: (None, at_once)}
    mean_delay = outcomes(every_trip, gate(settings)).delay.mean()
    for name, hold_above in ("hold when slow", False), ("hold when fast", True):
        if (limit := limit_for_delay(every_trip, hold_above, mean_delay)) is not None:
            policies[name] = round(limit, 3), partial(speed_rule, limit, hold_above)
    named = {name: (each.caution, gate(each)) for name, each in NAMED_GATES.items()}
    rules = {name: policy for name, (_, policy) in (policies | named).items()}
    tallies = [[_tally(course, rules) for course in trips] for trips in drivers]
    measured = {name: measure(policy) | _each_second(tallies, name, weights) for name, policy in rules.items()}

    def scored(name: str, setting: float | None) -> PolicyScores:
        own = measured[name]
        against = {f"{harm}_ratio": ratio(own[harm], measured[AT_ONCE][harm]) for harm in _EVERY_HARM}
        is_scored = name == GATE or NAMED_GATES.get(name) == settings
        differences = {} if is_scored else {harm: measured[GATE][harm] - own[harm] for harm in _EVERY_HARM}
        return PolicyScores(name, setting, estimates(own | against), estimates(differences))

    messages = sum(len(stream) for course in every_trip for stream in course.streams)
    tables = ([scored(name, setting) for name, (setting, _) in table.items()] for table in (policies, named))
    return GateScores(settings, messages, *tables)


def _tally(course: Course, policies: Mapping[str, Policy]) -> Tally:
    may_begin = {name: policy(course) for name, policy in policies.items()}
    return tally("", course.ticks, course.reason, course.parked, may_begin, course.labels)


def _each_second(drivers: Sequence[Sequence[Tally]], policy: str, weights: Floats) -> dict[str, Floats]:
    """Of a message that is ready at every second, each alone, as `driveload gate` counts them."""

    def pooled(by_driver: Iterable[NDArray[Any]]) -> Floats:
        return ratio(*(weights @ [(own.sum(), len(own)) for own in by_driver]).T)

    waits = [np.concatenate([trip.messages[policy].waits for trip in trips]) / SECOND for trips in drivers]
    return {
        "mean_wait_s": pooled(waits),
        "within_half_a_minute": pooled(own <= 30 for own in waits),
        "overlap": pooled(np.concatenate([trip.messages[policy].gated for trip in trips]) for trips in drivers),
    }
