"""--gate, which gives the keys of the `[gate]` table on a command line."""

import re
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from driveload.core.errors import UserError
from driveload.core.gate import CAUTIONS, GateSettings, read_gate
from driveload.core.settings import Section, read_text


def add_gate_option(parser: ArgumentParser, more: str = "repeat it, or join several with commas") -> None:
    forms = f"{', '.join(CAUTIONS)}, a number from 0 to 1, KEY=VALUE, or a FILE.toml with a [gate] table"
    parser.add_argument("--gate", action="append", metavar="SETTING", help=f"{forms}; {more}")


def gate_settings(*options: str) -> dict[str, Any]:
    """Of two values for one key, the later holds."""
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
