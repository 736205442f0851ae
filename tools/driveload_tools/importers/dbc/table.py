"""Writes one DBC signal as a channel's table, with the doubts that its user should settle."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from decimal import Decimal

from driveload.core.channels import GEARS, INTERVENTION, TURN_SIGNAL, Channel
from driveload.core.errors import UserError
from driveload.core.records import EXTENDED_ID, ID_MASK
from driveload.vehicles.model import Bits
from driveload.vehicles.units import factor
from driveload_tools.importers.dbc.reading import Dbc, DbcSignal
from driveload_tools.importers.dbc.words import FRACTION, LEFT, NO_READING, RIGHT, SIGN, is_one_side, states_of, words

_LEFT_POSITIVE = ("steering_angle", "steering_rate", "lateral_accel", "yaw_rate")
_HARD_BRAKING = {"bar": 100, "unit bar": 100, "k pa": 10_000, "kpa": 10_000, "m pa": 10, "mpa": 10, "psi": 1450}
_MOST_PERCENT = 130
_RESERVED_SHARE = Decimal("0.05")  # the most of a field's codes that can be believed to mean "fault"


@dataclass(slots=True)
class Table:
    channel: Channel
    signal: DbcSignal
    lines: list[str] = field(default_factory=list)
    companions: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def is_half_an_indicator(self) -> bool:
        return self.channel.states is TURN_SIGNAL and is_one_side(self.signal) and not self.companions

    @property
    def source(self) -> str:
        return printable(", ".join([self.signal.path, *self.companions]))

    @property
    def text(self) -> str:
        described = f": {self.signal.comment[:80]}" if self.signal.comment else ""
        comments = [self.source + described, *(f"CHECK: {doubt}" for doubt in self.doubts)]
        if self.channel.name in _LEFT_POSITIVE:
            comments.append("Left must be positive, and a DBC does not say; `vehicle check` compares the signs.")
        elif self.channel.name == "longitudinal_accel":
            comments.append(
                "Forwards must be positive, and a DBC does not say; `vehicle check` compares it with the speed."
            )
        return "\n".join([*(f"# {printable(comment)}" for comment in comments), f"[{self.channel.name}]", *self.lines])


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)


def full_scale_of(unit: str, channel: Channel) -> int | None:
    return _HARD_BRAKING.get(words(unit)) if channel.name == "brake" else None


def table_for(dbc: Dbc, signal: DbcSignal, channel: Channel, negate: bool = False, own: bool = False) -> Table:
    table = Table(channel, signal, ["own = true"] if own else [])
    table.lines.append(f"id = 0x{signal.id & ID_MASK:03X}")
    if signal.id & EXTENDED_ID:
        table.lines.append("extended = true")
    other = _other_side(signal, dbc.beside(signal)) if channel.states is TURN_SIGNAL and not negate else None
    if other:
        left, right = (signal, other) if re.search(LEFT, words(signal.name)) else (other, signal)
        table.lines += [f"left = {_bits(left.bits)}", f"right = {_bits(right.bits)}"]
        table.companions.append(f"with {other.name}")
    else:
        table.lines.append(f"bits = {_bits(signal.bits)}")
    if signal.bits.kind == "float":
        table.lines.append("float = true")
    if selectors := [f"{{ bits = {_bits(each.bits)}, values = {list(each.values)} }}" for each in signal.multiplexers]:
        table.lines.append(f"multiplexer = {selectors[0] if len(selectors) == 1 else '[' + ', '.join(selectors) + ']'}")
    if not channel.states:
        _add_scaling(table, dbc.beside(signal), -1 if negate else 1)
    elif not other:
        _add_states(table, negate)
    if channel.name == "speed_limit":
        table.doubts.append("many cars send the number on the sign; where signs are in mph, correct 'unit'")
    return table


def _other_side(signal: DbcSignal, others: list[DbcSignal]) -> DbcSignal | None:
    """The half of an indicator whose name differs only in its side."""

    def unsided(half: DbcSignal) -> str:
        return re.sub(f"{LEFT}|{RIGHT}", "", words(half.name))

    halves = (other for other in others if other.name != signal.name and is_one_side(other))
    return next((half for half in halves if unsided(half) == unsided(signal)), None) if is_one_side(signal) else None


def _add_states(table: Table, negate: bool) -> None:
    signal, is_gear = table.signal, table.channel.states is GEARS
    states = states_of(signal, table.channel)
    if negate and (is_gear or "left" in states.values()):
        raise UserError(f"a {table.channel.name.replace('_', ' ')} cannot be negated; remove the minus sign")
    if table.is_half_an_indicator:
        table.doubts.append("this looks like one side alone; if so, give 'left' and 'right' in place of 'bits'")
    if not states:
        guessed = signal.bits.raw_values[:9] if signal.bits.kind == "unsigned" else range(2)
        states = {raw: (raw or "neutral") if is_gear else ("on" if raw else "off") for raw in guessed}
        table.doubts.append("the DBC does not say what the values mean, so 'states' is a guess; correct it")
    if negate:
        states = {raw: "off" if state == "on" else "on" for raw, state in states.items()}
    if table.channel.states is INTERVENTION:
        states = {raw: "active" if state == "on" else "idle" for raw, state in states.items()}
    listed = ", ".join(f"{raw} = {json.dumps(state)}" for raw, state in states.items())
    table.lines.append(f"states = {{ {listed} }}")


def _add_scaling(table: Table, others: list[DbcSignal], sign: int) -> None:
    signal = table.signal
    written = replace(signal, scale=sign * signal.scale, offset=sign * signal.offset)
    table.lines.append(f"scale = {_number(written.scale)}")
    if written.offset:
        table.lines.append(f"offset = {_number(written.offset)}")
    _add_unit(table)
    if fraction := _fraction(signal, others):
        table.lines.append(f"plus = {{ bits = {_bits(fraction.bits)}, scale = {_number(sign * fraction.scale)} }}")
        table.companions.append(f"plus {fraction.name}")
    elif valid := _valid_codes(signal):
        low, high = sorted(map(written.physical, valid))
        table.lines.append(f"range = [{_number(low)}, {_number(high)}]")
    if signal.bits.kind == "unsigned" and not signal.offset:
        needs_sign = table.channel.name in (*_LEFT_POSITIVE, "longitudinal_accel")
        if sign_bit := _sign_bit(signal, others, needs_sign):
            table.lines.append(f"sign_bit = {sign_bit.bits.start}")
            table.companions.append(f"sign {sign_bit.name}")
        elif needs_sign:
            mend = "add its 'sign_bit', or delete this table if it has none"
            table.doubts.append(f"the field has no sign, so it cannot tell one direction from the other; {mend}")


def _add_unit(table: Table) -> None:
    signal, channel, unit = table.signal, table.channel, table.signal.unit
    cause = f"the DBC's unit '{unit}' does not convert to {channel.unit}" if unit else "the DBC gives no unit"
    if factor(unit, channel) is not None:
        table.lines.append(f"unit = {quoted(unit)}")
        if not unit:
            table.doubts.append(cause)
        elif channel.unit == "%" and signal.declared_range[1] > _MOST_PERCENT:
            table.doubts.append("the DBC's range goes far past 100 %; if a full pedal does, add 'full_scale'")
    elif usual := full_scale_of(unit, channel):
        table.lines += [f"unit = {quoted(unit)}", f"full_scale = {usual}  # hard braking in most cars"]
    elif channel.unit == "%":
        top = max(map(signal.physical, _ends(signal.bits)))
        declared = signal.declared_range[1]
        full_scale = declared if top / 2 <= declared <= top or signal.bits.kind == "float" else top
        table.lines += [f"unit = {quoted(unit or 'counts')}", f"full_scale = {_number(full_scale)}"]
        table.doubts.append(f"{cause}, so 'full_scale' is a guess; set it to the reading at full pedal")
    else:
        table.lines.append(f"unit = {quoted(channel.unit)}")
        table.doubts.append(f"{cause}, so {channel.unit} is a guess; correct 'unit' if it is wrong")


def _valid_codes(signal: DbcSignal) -> tuple[int, int] | None:
    """The lowest and highest raw readings, where codes beyond them mean "not ready" or "fault".

    A declared range is often a placeholder or a nominal span, so it counts only where it trims the field's ends.
    """
    if signal.bits.kind == "float":
        return None
    low, high = lowest, highest = _ends(signal.bits)
    first, last = sorted((edge - signal.offset) / signal.scale for edge in signal.declared_range)
    reserved = (highest - lowest) * _RESERVED_SHARE
    if highest - reserved <= last < highest:
        high = math.floor(last + Decimal("0.5"))
    if lowest < first <= lowest + reserved and signal.bits.kind == "signed":
        low = math.ceil(first - Decimal("0.5"))
    named = {raw for raw, label in signal.values.items() if re.search(NO_READING, words(label))}
    high = min([high, *(raw - 1 for raw in named if raw >= highest - reserved)])
    if low in named and signal.physical(low):  # zero is a reading, even where it is also the initial value
        low += 1
    return (low, high) if (low, high) != (lowest, highest) else None


def _fraction(signal: DbcSignal, others: list[DbcSignal]) -> DbcSignal | None:
    """A field that fills in between this one's steps."""
    for other in others:
        name = words(other.name)
        is_named = re.search(FRACTION, name) and name.split()[0] in words(signal.name)
        low, high = _ends(other.bits)
        is_fine = abs((high - low) * other.scale) <= 2 * abs(signal.scale)
        if is_named and is_fine and other.unit == signal.unit and not other.offset:
            return other
    return None


def _sign_bit(signal: DbcSignal, others: list[DbcSignal], by_place: bool) -> DbcSignal | None:
    """The sign bit that is named after the signal or else, with `by_place`, the one just above it."""
    signs = [other for other in others if other.bits.length == 1 and re.search(SIGN, words(other.name))]
    named = [sign for sign in signs if re.sub(SIGN, "", words(sign.name)).split() == words(signal.name).split()]
    if named or not by_place:
        return next(iter(named), None)
    top = signal.bits.start + signal.bits.length - 1 if signal.bits.little_endian else signal.bits.start
    # A status bit may lie between.
    return min((sign for sign in signs if 0 < sign.bits.start - top <= 2), key=lambda s: s.bits.start, default=None)


def _ends(bits: Bits) -> tuple[int, int]:
    return bits.raw_values[0], bits.raw_values[-1]


def _bits(bits: Bits) -> str:
    return f'"{bits.start}|{bits.length}@{int(bits.little_endian)}{"+" if bits.kind == "unsigned" else "-"}"'


def _number(value: Decimal) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
