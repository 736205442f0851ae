"""Judges the relations, and looks for the fewest changes to the profile that would satisfy them all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from driveload.vehicles.check.fit import Fit
from driveload.vehicles.check.relations import STEERING_LENGTH, Relation
from driveload.vehicles.check.verdict import TOO_LITTLE, Outcome, Verdict
from driveload.vehicles.model import Signal
from driveload.vehicles.units import factor

Evidence: TypeAlias = Sequence[tuple[Relation, Fit]]

_USUAL_UNITS = ("km/h", "m/s", "mph", "deg", "rad", "deg/s", "rad/s", "m/s^2", "g")
_USUAL_SLIPS = (0.01, 0.1, 0.25, 0.5, 2, 4, 10, 100)
# Costs are in squared standard deviations: a wrong unit is likelier than a wrong scale, and either than two.
_UNIT_COST, _SLIP_COST, _CLOSE_SECOND = 3.0, 7.0, 1.5
_ALONG = "longitudinal_accel"
_LOOSE = math.log(1.4)


class _Rescaling(NamedTuple):
    channel: str
    by: float
    cost: float
    advice: str


def judge(relation: Relation, fit: Fit) -> Verdict:
    def verdict(outcome: Outcome, text: str) -> Verdict:
        return Verdict(relation.subject, outcome, text)

    correlation = f"correlation {fit.correlation:.2f}"
    if relation.is_broken(fit):
        return verdict(Outcome.WRONG, f"one moves and the other does not follow ({correlation})")
    if not fit.is_clear:
        return verdict(Outcome.UNTOLD, TOO_LITTLE)
    if relation.sign_only:
        if fit.correlation < 0:
            return verdict(Outcome.WRONG, f"opposite signs ({correlation})")
        return verdict(Outcome.OK, f"the signs agree ({correlation}); without [speed] the scale cannot be tested")
    size = f"{fit.gain:.3g} times the expected size"
    if relation.seen == "yaw_rate":
        size = f"steering ratio x wheelbase {STEERING_LENGTH / fit.gain:.3g} m (a car has about {STEERING_LENGTH:g})"
    if fit.correlation < 0:
        return verdict(Outcome.WRONG, f"opposite signs ({correlation}), {size}")
    if not relation.allows(fit):
        return verdict(Outcome.WRONG, f"{size}, {correlation}")
    if fit.doubt(relation.disturbance) > _LOOSE:
        return verdict(Outcome.UNTOLD, f"the signs agree ({correlation}); {TOO_LITTLE} the scale")
    return verdict(Outcome.OK, f"{size}, {correlation}")


def mends(evidence: Evidence, signals: Mapping[str, Signal], speed: float) -> Iterator[str]:
    clear = [(relation, fit) for relation, fit in evidence if fit.is_clear and not relation.is_broken(fit)]
    if broken := [relation for relation, fit in evidence if relation.is_broken(fit)]:
        sound = [relation for relation, fit in clear if fit.correlation > 0 and relation.allows(fit)]
        yield _misplacement(broken, sound)
        return  # the sign and size of a wrong field mean nothing
    turning = [(relation, fit) for relation, fit in clear if relation.seen != _ALONG]
    if any(fit.correlation < 0 for _, fit in turning):
        yield from _negations(turning, signals)
    if any(relation.seen == _ALONG and fit.correlation < 0 for relation, fit in clear):
        yield f"{negation(signals[_ALONG])} (speeding up must read positive)"
    if not all(relation.allows(fit) for relation, fit in clear):
        yield _rescalings([each for each in clear if not each[0].sign_only], signals, speed)


def negation(signal: Signal) -> str:
    keys = {"`scale`": True, "`offset`": signal.offset, "the `scale` of `plus`": signal.plus, "`range`": signal.range}
    return f"negate {' and '.join(key for key, used in keys.items() if used)} in [{signal.channel.name}]"


def _misplacement(broken: Sequence[Relation], sound: Sequence[Relation]) -> str:
    involved = {name for relation in broken for name in relation.witnesses}
    unvouched = involved.difference(*(relation.witnesses for relation in sound)) or involved
    suspects = unvouched.intersection(*(relation.witnesses for relation in broken)) or unvouched
    tables = " or ".join(f"[{name}]" for name in sorted(suspects))
    return f"{tables} is not the signal that it is named for; check its `id`, `bits` and `sign_bit`"


def _negations(clear: Evidence, signals: Mapping[str, Signal]) -> Iterator[str]:
    names = sorted({name for relation, _ in clear for name in relation.witnesses})
    ways = [
        way
        for count in range(1, len(names))
        for way in combinations(names, count)
        if all(len(relation.witnesses.intersection(way)) % 2 == (fit.correlation < 0) for relation, fit in clear)
    ]
    if ways:
        # Physics cannot tell a car from its mirror image, so negating all the others would do as well.
        fewest = [way for way in ways if len(way) == len(ways[0])]
        advice = "; or ".join(", and ".join(negation(signals[name]) for name in way) for way in fewest)
        yield f"{advice} (a left turn must read positive)"


def _rescalings(clear: Evidence, signals: Mapping[str, Signal], speed: float) -> str:
    names = sorted({name for relation, _ in clear for name in relation.powers})
    options = [option for name in names for option in _options(signals[name])]
    ways = [
        (cost, way)
        for count in (1, 2)
        for way in combinations(options, count)
        if len({option.channel for option in way}) == count and math.isfinite(cost := _cost(way, clear, speed))
    ]
    if not ways:
        return f"no usual mistake explains the sizes; check `scale` and `unit` of {', '.join(names)}"
    ways.sort()
    least, best = ways[0]
    likely = [way for cost, way in ways[:3] if cost <= least + _CLOSE_SECOND and len(way) <= len(best)]
    return "; or ".join(", and ".join(option.advice for option in way) for way in likely)


def _options(signal: Signal) -> Iterator[_Rescaling]:
    name, declared = signal.channel.name, factor(signal.unit, signal.channel)
    for unit in _USUAL_UNITS:
        size = factor(unit, signal.channel)
        if size and declared and size != declared:
            yield _Rescaling(
                name, float(size / declared), _UNIT_COST, f'[{name}] looks like {unit}: set unit = "{unit}"'
            )
    for by in _USUAL_SLIPS:
        yield _Rescaling(name, by, _SLIP_COST, f"[{name}] looks wrongly scaled: multiply it by about {by:g}")


def _cost(way: Sequence[_Rescaling], clear: Evidence, speed: float) -> float:
    cost = sum(option.cost for option in way)
    for relation, fit in clear:
        correction = relation.correction({option.channel: option.by for option in way}, speed)
        if not relation.allows(fit, correction):
            return math.inf
        low, high = relation.gains
        deviation = math.hypot(math.log(high / low) / 4, fit.doubt(relation.disturbance) / 2)
        cost += (math.log(fit.gain * correction) / deviation) ** 2
    return cost
