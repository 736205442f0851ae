"""Checks a request's fields against its handler's signature, so that a handler is only a typed function."""

import difflib  # noqa: F401 (`suggest` would read it from the disk in mid-drive)
import json
import sys
from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from driveload.api.protocol import Json, RefusedError
from driveload.core.errors import suggest

_KINDS: dict[Any, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "an object",
    list: "a list",
    NoneType: "null",
}
_SHOWN = 40


def unknown(what: str, word: str, choices: list[str]) -> RefusedError:
    word = word[:_SHOWN]
    return RefusedError(f"unknown {what} {word!r}; {suggest(word, choices) if choices else 'it takes none'}")


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def checked_fields(handler: Callable[..., Json], given: Json) -> Json:
    """The fields are the handler's keyword-only parameters. Null stands for the default, unless it is allowed."""
    wanted = _fields_of(handler)
    for name in given:
        if name not in wanted:
            raise unknown("field", name, list(wanted))
    fields = {}
    for name, (options, required) in wanted.items():
        if given.get(name) is not None or (name in given and NoneType in options):
            fields[name] = _checked(name, given[name], options)
        elif required:
            raise RefusedError(f"'{name}' is missing; give {_described(options)}")
    return fields


@cache
def _fields_of(handler: Callable[..., Json]) -> dict[str, tuple[list[Any], bool]]:
    return {
        name: (_options(parameter.annotation), parameter.default is Parameter.empty)
        for name, parameter in signature(handler).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY
    }


def _options(annotation: Any) -> list[Any]:
    """The types and the literal values that it allows."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType, Literal):
        return [option for part in get_args(annotation) for option in _options(part)]
    return [origin or annotation]


def _checked(name: str, value: Any, options: list[Any]) -> Any:
    if is_number(value) if float in options and type(value) in (int, float) else type(value) in options:
        return value
    word = value.lower() if isinstance(value, str) else value
    if type(word) in (str, int) and word in options:
        return word
    raise RefusedError(f"'{name}' must be {_described(options)}, not {json.dumps(value):.{_SHOWN}}")


def _described(options: list[Any]) -> str:
    words = [_KINDS.get(option) if isinstance(option, type) else json.dumps(option) for option in options]
    return " or ".join(filter(None, words))
