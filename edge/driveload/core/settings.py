"""The one way in which users' settings are checked: in TOML files, in requests and in the bench's scenarios.

A table is declared as a dataclass, or as a function's keyword-only parameters, and `Section.read` does the rest:

    @dataclass(frozen=True)
    class GpsSettings:
        port: str
        baud: Annotated[int, within(300, 4_000_000)] = 9600

A key without a default is required, and `from_` declares the key `from`. A key's type may be:

- `str`, `int`, `float`, `bool`, `list`, `dict`, a `Literal` (in any letter case), `Any`, or a union of them;
- `Path`, which counts from the file's folder;
- `tuple[X, ...]` for one value or a list, and `dict[str, X]` for a table whose keys the user chooses;
- another dataclass, or a `Section` to be read later, for a table within the table;
- `Annotated[X, check, ...]`. A check returns the value to use, or raises ValueError with what follows the key's name.
  Text among the checks says what the value must be, where the type's own words would not do.

A rule between keys raises ValueError in `__post_init__`, or in the function. A class whose fields are not its keys has
a `from_section` of its own. Every mistake is reported with its file, its table, its key and what to do.
"""

import re
import sys
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from inspect import signature
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from driveload.core.errors import UserError, suggest

MAX_BYTES = 1 << 20
_DEEP_KEY = r"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){100}"""  # tomllib's memory grows as its square
T = TypeVar("T")
Check = Callable[[Any], Any]


class SettingError(UserError):
    """Its text already says where the mistake is."""


class Option(NamedTuple):
    """One of the things that a key's type allows."""

    kind: Any  # a type, or a literal value
    item: Any = Any  # the type of a tuple's or a table's values
    checks: tuple[Check, ...] = ()
    wording: str | None = None

    @property
    def written_as(self) -> Any:
        if self.kind is Path:
            return str
        return dict if self.kind is Section or is_dataclass(self.kind) else self.kind


class Section:
    """One table of settings. `origin` is what messages call its file, and `name` is its heading."""

    KINDS: ClassVar[dict[type, str]] = {
        str: "text in quotes",
        int: "a whole number",
        float: "a number",
        bool: "true or false",
        list: "a list in [ ]",
        dict: "a table",
    }

    def __init__(self, values: Mapping[str, Any], origin: str, name: str = "", parent: "Section | None" = None) -> None:
        self.values = values
        self.origin = origin
        self.name = name
        self.parent = parent

    @classmethod
    def parse(cls, text: str, origin: str) -> "Section":
        try:
            if re.search(_DEEP_KEY, text):
                raise RecursionError
            return cls(tomllib.loads(text), origin)
        except ValueError as error:
            raise UserError(f"{origin}: not valid TOML: {error}{_unseen_cause(text, str(error))}") from None
        except RecursionError:
            raise UserError(f"{origin}: nested too deeply for a settings file") from None

    @property
    def folder(self) -> Path:
        return self.parent.folder if self.parent else Path(self.origin).parent

    # A whole table, by its declaration.

    def read(self, declaration: Callable[..., T], *leading: Any) -> T:
        """`leading` are for a function's positional parameters, which are not keys."""
        with self.locating_errors():
            if own_reader := getattr(declaration, "from_section", None):
                settings: T = own_reader(self)
                return settings
            return declaration(*leading, **self.arguments(declaration))

    def arguments(
        self, declaration: Callable[..., Any], other_keys: Iterable[str] = (), without: Collection[str] = ()
    ) -> dict[str, Any]:
        """The checked values that are given. The caller sees to `other_keys`, and to the fields named in `without`."""
        keys = {key: declared for key, declared in _keys_of(declaration).items() if key not in without}
        self.allow([*keys, *other_keys])
        arguments = {}
        for key, (name, options, required) in keys.items():
            if self._is_given(key, options):
                arguments[name] = self._checked(key, self.values[key], options)
            elif required:
                raise self._missing(key, options)
        return arguments

    # One key at a time, for a table whose keys depend on one another.

    def allow(self, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                raise self._unknown(key, keys)

    def value(self, key: str, annotation: Any) -> Any:
        """None if it is not given."""
        given = self.values.get(key)
        return None if given is None else self._checked(key, given, _options(annotation))

    def optional(self, key: str, kind: type[T]) -> T | None:
        value: T | None = self.value(key, kind)
        return value

    def get(self, key: str, default: T) -> T:
        value = self.optional(key, type(default))
        return default if value is None else value

    def require(self, key: str, kind: type[T]) -> T:
        value = self.optional(key, kind)
        if value is None:
            raise self._missing(key, _options(kind))
        return value

    def choice(self, key: str, choices: Iterable[str], default: str) -> str:
        name: str = self._checked(key, self.get(key, default), [Option(choice) for choice in choices])
        return name

    def listed(self, key: str) -> list[Any]:
        """One value may stand for a list of one."""
        return _as_list(self.values.get(key, []))

    def section(self, key: str) -> "Section":
        """The table under `key`, empty if there is none."""
        return self.child(key, self.get(key, {}))

    def sections(self, key: str, most: int) -> list["Section"]:
        """One [table], or several [[tables]], which are then numbered in messages."""
        tables = self.listed(key)
        if len(tables) > most or not all(isinstance(table, dict) for table in tables):
            raise self.error(f"'{key}' must be a table headed [{key}], or up to {most} headed [[{key}]]")
        return [self.child(f"{key} {n}" if len(tables) > 1 else key, table) for n, table in enumerate(tables, 1)]

    def child(self, name: str, values: Mapping[str, Any]) -> "Section":
        return type(self)(values, self.origin, f"{self.name}.{name}" if self.name else name, self)

    # The wording of mistakes, which differs a little for JSON.

    def error(self, problem: str) -> UserError:
        place = f" [{self.name}]" if self.name else ""
        return SettingError(f"{self.origin}{place}: {problem}")

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except SettingError:
            raise
        except (UserError, ValueError) as error:
            raise self.error(str(error)) from None

    def _unknown(self, key: str, keys: Collection[str]) -> UserError:
        return self.error(f"unknown key '{key}'; {suggest(key, keys)}")

    def _missing(self, key: str, options: list[Option]) -> UserError:
        return self.error(f"'{key}' is missing; add it as {self._described(options)}")

    def _misfit(self, key: str, value: Any, options: list[Option]) -> UserError:
        names = [option.kind for option in options if isinstance(option.kind, str)]
        if names and isinstance(value, str):
            return self.error(f"'{key}' cannot be '{value}'; {suggest(value, names)}")
        return self.error(f"'{key}' must be {self._described(options)}, not {value!r}")

    def _described(self, options: list[Option]) -> str:
        words = []
        for option in options:
            if option.wording:
                return option.wording
            if option.kind is tuple:
                words.append(f"{self._described(_options(option.item))}, or a list of them")
            elif not isinstance(option.kind, type):
                words.append(f'"{option.kind}"' if isinstance(option.kind, str) else str(option.kind))
            elif option.written_as in self.KINDS:
                words.append(self.KINDS[option.written_as])
        return " or ".join(words) or "a value"

    # The checking itself.

    def _is_given(self, key: str, options: list[Option]) -> bool:
        return self.values.get(key) is not None

    def _checked(self, key: str, given: Any, options: list[Option]) -> Any:
        option = next((option for option in options if _fits(given, option)), None)
        if option is None:
            raise self._misfit(key, given, options)
        value = self._converted(key, given, option)
        for check in option.checks if value is not None else ():
            try:
                value = check(value)
            except ValueError as error:
                raise self.error(f"'{key}' {error}") from None
        return value

    def _converted(self, key: str, value: Any, option: Option) -> Any:
        kind = option.kind
        if kind is float:
            return self._number(value)
        if kind is Path:
            return self._path(key, value)
        if kind is tuple:
            return tuple(self._checked(key, each, _options(option.item)) for each in _as_list(value))
        if kind is dict and option.item is not Any:
            table = self.child(key, value)
            return {name: table._checked(name, each, _options(option.item)) for name, each in value.items()}
        if not isinstance(kind, type):
            return kind
        if kind is Section:
            return self.child(key, value)
        return self.child(key, value).read(kind) if is_dataclass(kind) else value

    def _number(self, value: float) -> float:
        return float(value)

    def _path(self, key: str, name: str) -> Path:
        try:
            return self.folder / Path(name).expanduser()
        except RuntimeError:
            problem = f"'{key}' is '{name}', but there is no such user; for your own home, begin with ~/"
            raise self.error(problem) from None


def within(lowest: float, highest: float, unit: str = "") -> Check:
    def check(value: float) -> float:
        if not lowest <= value <= highest:
            raise ValueError(f"must be from {lowest} to {highest}{unit and ' '}{unit}, not {value:.12g}")
        return value

    return check


def rule(holds: Callable[[Any], object], otherwise: str) -> Check:
    """The message does not show the value, so this suits a secret too."""

    def check(value: T) -> T:
        if not holds(value):
            raise ValueError(otherwise)
        return value

    return check


def one_of(names: Iterable[str]) -> Check:
    """As a `Literal`, for names that are listed elsewhere."""

    def check(value: str) -> str:
        if value.lower() not in names:
            raise ValueError(f"cannot be '{value}'; {suggest(value, names)}")
        return value.lower()

    return check


def is_number(value: Any) -> bool:
    """One that a float can hold. Neither true nor false is a number."""
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


@cache
def _keys_of(declaration: Callable[..., Any]) -> dict[str, tuple[str, list[Option], bool]]:
    """For each key: its parameter's name, what it allows, and whether it is required."""
    return {
        name.removesuffix("_"): (name, _options(parameter.annotation), parameter.default is parameter.empty)
        for name, parameter in signature(declaration).parameters.items()
        if isinstance(declaration, type) or parameter.kind is parameter.KEYWORD_ONLY
    }


def _options(annotation: Any) -> list[Option]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        checks = tuple(part for part in parts[1:] if callable(part))
        wording = next((part for part in parts[1:] if isinstance(part, str)), None)
        return [option._replace(checks=option.checks + checks, wording=wording) for option in _options(parts[0])]
    if origin in (Union, UnionType, Literal):
        return [option for part in parts for option in _options(part)]
    if origin in (tuple, dict):
        return [Option(origin, parts[0 if origin is tuple else 1])]
    return [Option(origin or annotation)]


def _fits(value: Any, option: Option) -> bool:
    if option.kind is Any:
        return True
    if option.kind is tuple:
        items = _options(option.item)
        return all(any(_fits(each, item) for item in items) for each in _as_list(value))
    if option.kind is float:
        return is_number(value)
    if isinstance(option.kind, type):
        return type(value) is option.written_as
    word = value.lower() if isinstance(value, str) else value
    return type(word) is type(option.kind) and word == option.kind


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: larger than {MAX_BYTES >> 20} MB, so not a settings file")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None


def _unseen_cause(text: str, complaint: str) -> str:
    """Editors and web pages put in curly quotes and spaces that look like plain ones."""
    place = re.search(r"at line (\d+), column (\d+)", complaint)
    letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if letter == "\r" and "\n" not in text:
        return "; save it with Unix or Windows line ends"
    return "" if letter.isascii() else f"; retype the {unicodedata.name(letter, 'character').lower()} there in ASCII"
