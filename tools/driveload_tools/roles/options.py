"""How a role declares its options. Each is a keyword of `train` or `evaluate`, and an option of the command.

A parser takes the text that a user typed or the value that a program gave, and returns the value to use.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field, fields
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeVar

from driveload.core.errors import UserError, suggest
from driveload.core.gate import CAUTIONS, GateSettings, gate_of, gate_settings

T = TypeVar("T")
MOST_JOBS = 256


class BadValueError(UserError):
    """From a parser. It says what to give, and whoever catches it adds the option's name."""


class Option(NamedTuple):
    parse: Callable[[Any], Any]
    help: str
    metavar: str = ""
    # On the command line: --name VALUE, --name alone, --name A --name B, or --name A B. The last two give a list.
    form: Literal["single", "flag", "repeated", "several"] = "single"
    for_training: bool = False  # whether `evaluate` must refuse it beside a model that is trained already

    def field(self, default: Any = None) -> Any:
        """For a role's dataclass of options."""
        return field(default=default, metadata={"option": self})


def options_of(declared: type) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(declared)}


def read_options(declared: type[T], given: Mapping[str, object]) -> T:
    """The dataclass, with those of `given` that it has."""
    own = {name: option for name, option in options_of(declared).items() if name in given}
    return declared(**{name: checked(name, option.parse, given[name]) for name, option in own.items()})


def checked(name: str, parse: Callable[[Any], T], value: object) -> T:
    try:
        return parse(value)
    except BadValueError as error:
        raise UserError(f"{flag_of(name)}: {error}") from None


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def flag(help: str) -> Option:
    def parse(value: object) -> bool:
        if value not in (True, False):
            raise BadValueError("give True or False")
        return bool(value)

    return Option(parse, help, form="flag")


def choice(known: Collection[T], help: str, for_training: bool = False) -> Option:
    return Option(one_of(known), help, f"{{{','.join(map(str, known))}}}", for_training=for_training)


def one_of(known: Collection[T]) -> Callable[[object], T]:
    by_text = {str(each): each for each in known}

    def parse(value: object) -> T:
        if (text := str(value).strip().lower()) not in by_text:
            raise BadValueError(f"invalid choice '{value}'; choose from {', '.join(by_text)}")
        return by_text[text]

    return parse


def whole(least: int, most: int, unit: str = "") -> Callable[[object], int]:
    """The `unit` may follow the number."""

    def parse(value: object) -> int:
        digits = str(value).lower().removesuffix(unit).strip()
        if not (digits.isdecimal() and least <= int(digits) <= most):
            raise BadValueError(f"give a whole number from {least} to {most} {unit}".rstrip())
        return int(digits)

    return parse


def as_list(value: object) -> list[Any]:
    """One value, or several."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | PathLike) else [value]


def words(value: object) -> tuple[str, ...]:
    """From a list, or from text with commas or spaces between them. Each comes once, in lower case."""
    found = " ".join(map(str, as_list(value))).replace(",", " ").lower().split()
    if not found:
        raise BadValueError("give one or more, with commas between")
    return tuple(dict.fromkeys(found))


def each_of(parse: Callable[[object], T]) -> Callable[[object], tuple[T, ...]]:
    return lambda value: tuple(map(parse, words(value)))


def some_of(known: Collection[str], what: str) -> Callable[[object], tuple[str, ...]]:
    def parse(name: object) -> str:
        if str(name) not in known:
            raise BadValueError(f"'{name}' is not {what}; {suggest(str(name), known)}")
        return str(name)

    return each_of(parse)


def read_jobs(value: object) -> int:
    text = str(value).strip()
    if not (text == "-1" or (text.isdecimal() and 1 <= int(text) <= MOST_JOBS)):
        raise BadValueError(f"give 1 to {MOST_JOBS}, or -1 for one on each core")
    return int(text)


def _read_gate(value: Any) -> GateSettings:
    return GateSettings(**(gate_settings(*map(str, value)) if isinstance(value, list | tuple) else gate_of(value)))


read_seed = whole(0, 2**32 - 1)

# Options of `evaluate` that several roles have.
SHUFFLE = flag("shuffle the labels, to show what chance looks like")
GATE = Option(
    _read_gate,
    f"the gate to score: {', '.join(CAUTIONS)}, a number from 0 to 1, KEY=VALUE, or a FILE.toml with a [gate] table",
    "SETTING",
    "repeated",
)
