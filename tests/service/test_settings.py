"""The one checker of settings, on a table that uses each kind of declaration."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import pytest

from driveload.core.errors import UserError
from driveload.core.settings import Section, within


@dataclass(frozen=True)
class Limits:
    from_: float = 0.0
    to: float = 1.0

    def __post_init__(self):
        if self.from_ >= self.to:
            raise ValueError("'to' must be the larger")


@dataclass(frozen=True)
class Table:
    file: Path
    mode: Literal["fast", "slow"] = "slow"
    rate: Annotated[int | None, within(1, 10, "Hz")] = None
    names: tuple[str, ...] = ()
    codes: dict[str, int] = field(default_factory=dict)
    pin: Annotated[str | int, "a pin's name or number"] = 0
    limits: Limits | None = None


def read(text):
    return Section.parse(f"[own]\n{text}", "/etc/car.toml").section("own").read(Table)


def test_values_come_as_they_are_declared():
    table = read("file = 'a'\nmode = 'FAST'\nnames = 'one'\ncodes.x = 1\npin = 3\nlimits = { from = 1, to = 2 }")
    assert table == Table(Path("/etc/a"), "fast", None, ("one",), {"x": 1}, 3, Limits(1, 2))
    assert type(table.limits.to) is float


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mode = 'fsat'", "[own]: 'mode' cannot be 'fsat'; did you mean 'fast'?"),
        ("rate = 11", "[own]: 'rate' must be from 1 to 10 Hz, not 11"),
        ("rate = true", "[own]: 'rate' must be a whole number, not True"),
        ("names = ['a', 1]", "[own]: 'names' must be text in quotes, or a list of them, not ['a', 1]"),
        ("codes.x = 'a'", "[own.codes]: 'x' must be a whole number, not 'a'"),
        ("pin = 1.5", "[own]: 'pin' must be a pin's name or number, not 1.5"),
        ("limits = 1", "[own]: 'limits' must be a table, not 1"),
        ("limits.form = 1", "[own.limits]: unknown key 'form'; did you mean 'from'?"),
        ("limits.to = inf", "[own.limits]: 'to' must be a number, not inf"),
        ("limits.to = 0", "[own.limits]: 'to' must be the larger"),
    ],
)
def test_a_mistake_is_named_once_with_its_place(text, message):
    with pytest.raises(UserError) as caught:
        read(f"file = 'a'\n{text}")
    assert str(caught.value) == f"/etc/car.toml {message}"
