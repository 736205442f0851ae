"""Judges the relations, and looks for the fewest changes to the channels that would satisfy them all."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from driveload.core.channels import Channels
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.fit import Fit
from driveload.vehicles.check.grid import POSITION
from driveload.vehicles.check.relations import STEERING_LENGTH, STUCK, Relation
from driveload.vehicles.check.verdict import TOO_LITTLE, Outcome, Verdict
from driveload.vehicles.units import factor

Evidence: TypeAlias = Sequence[tuple[Relation, Fit]]

_USUAL_UNITS = ("km/h", "m/s", "mph", "knots", "deg", "rad", "deg/s", "rad/s", "m/s^2", "g")
_SI = ("m/s", "rad", "rad/s", "m/s^2")
_USUAL_SLIPS = (0.01, 0.1, 0.25, 0.5, 2, 4, 10, 100)
# Costs are in squared standard deviations: a wrong unit is likelier than a wrong scale, and either than two.
_UNIT_COST, _SLIP_COST, _CLOSE_SECOND = 3.0, 7.0, 1.5
_ALONG = "longitudinal_accel"
_LOOSE = math.log(1.4)


class Mend(NamedTuple):
    advice: str
    channels: set[str]  # that may be to blame


class _Rescaling(NamedTuple):
    channel: str
    by: float
    cost: float
    advice: str
    is_si: bool = False


def judge(relation: Relation, fit: Fit) -> Verdict:
    def verdict(outcome: Outcome, text: str) -> Verdict:
        return Verdict(relation.subject, outcome, text, tuple(relation.powers))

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
    if relation.seen == "yaw_rate" and "steering_angle" in relation.given:
        size = f"steering ratio x wheelbase {STEERING_LENGTH / fit.gain:.3g} m (a car has about {STEERING_LENGTH:g})"
    if fit.correlation < 0:
        return verdict(Outcome.WRONG, f"opposite signs ({correlation}), {size}")
    if not relation.allows(fit):
        return verdict(Outcome.WRONG, f"{size}, {correlation}")
    if fit.doubt(relation.disturbance) > _LOOSE:
        return verdict(Outcome.UNTOLD, f"the signs agree ({correlation}); {TOO_LITTLE} the scale")
    return verdict(Outcome.OK, f"{size}, {correlation}")


def mends(evidence: Evidence, declared: Declarations, speed: float) -> Iterator[Mend]:
    clear = [(relation, fit) for relation, fit in evidence if fit.is_clear and not relation.is_broken(fit)]
    if broken := [(relation, fit) for relation, fit in evidence if relation.is_broken(fit)]:
        yield _misplacement(broken, [relation for relation, fit in clear if relation.is_met(fit)], declared)
        return  # the sign and size of a wrong field mean nothing
    turning = [(relation, fit) for relation, fit in clear if relation.seen not in (_ALONG, "speed")]
    if any(fit.correlation < 0 for _, fit in turning):
        yield _negations(turning, declared)
    if any(relation.seen == _ALONG and fit.correlation < 0 for relation, fit in clear):
        yield Mend(f"{declared.negation(_ALONG)} (speeding up must read positive)", {_ALONG})
    if not all(relation.allows(fit) for relation, fit in clear):
        yield _rescalings([each for each in clear if not each[0].sign_only], declared, speed)


def _misplacement(broken: Evidence, sound: Sequence[Relation], declared: Declarations) -> Mend:
    involved = {name for relation, _ in broken for name in relation.witnesses}
    unvouched = involved.difference(*(relation.witnesses for relation in sound)) or involved
    suspects = unvouched.intersection(*(relation.witnesses for relation, _ in broken)) or unvouched
    stuck = {relation.seen for relation, fit in broken if fit.seen_spread < STUCK}
    stuck.update(*(relation.given for relation, fit in broken if fit.expected_spread < STUCK))
    suspects = suspects & stuck or suspects
    names = " or ".join(map(declared.name, sorted(suspects)))
    mend = declared.check("`id`, `bits` and `sign_bit`", *suspects)
    return Mend(f"{names} is not the signal that it is named for, or is stuck; {mend}", suspects)


def _negations(clear: Evidence, declared: Declarations) -> Mend:
    names = sorted({name for relation, _ in clear for name in relation.witnesses} - {POSITION})
    ways = [
        way
        for count in range(1, len(names) + 1)
        for way in combinations(names, count)
        if all(len(relation.witnesses.intersection(way)) % 2 == (fit.correlation < 0) for relation, fit in clear)
    ]
    if not ways:
        return Mend(f"no change of sign explains it; check {', '.join(map(declared.name, names))}", set(names))
    # Physics cannot tell a car from its mirror image, so negating all the others would do as well.
    fewest = [way for way in ways if len(way) == len(ways[0])]
    advice = "; or ".join(", and ".join(map(declared.negation, way)) for way in fewest)
    suspects = {name for way in fewest for name in way}
    rules = ["a left turn must read positive"] if suspects != {"heading"} else []
    if "heading" in suspects:
        rules.append("a heading runs clockwise, so it must rise in a right turn")
    return Mend(f"{advice} ({'; '.join(rules)})", suspects)


def _rescalings(clear: Evidence, declared: Declarations, speed: float) -> Mend:
    names = sorted({name for relation, _ in clear for name in relation.powers} - {POSITION})
    options = [option for name in names for option in _options(name, declared)]
    ways = [
        (cost, way)
        for count in (1, 2)
        for way in combinations(options, count)
        if len({option.channel for option in way}) == count and math.isfinite(cost := _cost(way, clear, speed))
    ]
    ways = sorted([*ways, *_all_in_si(options, clear, speed)])
    if not ways:
        suspects = {name for relation, fit in clear if not relation.allows(fit) for name in relation.powers}
        suspects.discard(POSITION)
        listed = ", ".join(map(declared.name, sorted(suspects)))
        return Mend(f"no usual mistake explains the sizes; check the scale and the unit of {listed}", suspects)
    least, best = ways[0]
    likely = [way for cost, way in ways[:3] if cost <= least + _CLOSE_SECOND and len(way) <= len(best)]
    advice = "; or ".join(", and ".join(option.advice for option in way) for way in likely)
    return Mend(advice, {option.channel for way in likely for option in way})


def _options(name: str, declared: Declarations) -> Iterator[_Rescaling]:
    channel, given = Channels()[name], declared.size(name)
    for unit in _USUAL_UNITS:
        size = factor(unit, channel)
        if size and given and not math.isclose(size, given):
            cost = _SLIP_COST if unit == "knots" else _UNIT_COST
            yield _Rescaling(name, float(size) / given, cost, declared.unit(name, unit), unit in _SI)
    for by in _USUAL_SLIPS:
        advice = f"{declared.name(name)} looks wrongly scaled: multiply it by about {by:g}"
        yield _Rescaling(name, by, _SLIP_COST, advice)


def _all_in_si(
    options: Sequence[_Rescaling], clear: Evidence, speed: float
) -> Iterator[tuple[float, tuple[_Rescaling, ...]]]:
    """A simulator writes everything in metres and radians, which is one mistake however many channels it spoils."""
    way = tuple(option._replace(cost=0) for option in options if option.is_si)
    if len(way) > 2 and math.isfinite(cost := _cost(way, clear, speed)):
        yield cost + _UNIT_COST, way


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
