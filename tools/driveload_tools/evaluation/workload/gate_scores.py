"""The gate, beside delivering at once and a speed rule that delays as much."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from driveload.core.gate import CAUTIONS, GateSettings
from driveload.core.records import Floats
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

    gates = {each: measure(gate(each)) for each in {settings, *NAMED_GATES.values()}}
    ungated, gated = measure(at_once), gates[settings]

    def scored(name: str, setting: float | None, own: dict[str, Floats]) -> PolicyScores:
        against = {f"{harm}_ratio": ratio(own[harm], ungated[harm]) for harm in HARMS}
        differences = {} if own is gated else {harm: gated[harm] - own[harm] for harm in HARMS}
        return PolicyScores(name, setting, estimates(own | against), estimates(differences))

    policies = [scored("gate", settings.caution, gated), scored("at once", None, ungated)]
    for name, hold_above in ("hold when slow", False), ("hold when fast", True):
        limit = limit_for_delay(every_trip, hold_above, gated["mean_delay_s"][0])
        if limit is not None:
            policies.append(scored(name, round(limit, 3), measure(partial(speed_rule, limit, hold_above))))
    messages = sum(len(stream) for course in every_trip for stream in course.streams)
    trade_off = [scored(name, each.caution, gates[each]) for name, each in NAMED_GATES.items()]
    return GateScores(settings, messages, policies, trade_off)
