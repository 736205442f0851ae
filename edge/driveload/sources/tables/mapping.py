"""What the columns of a table mean. docs/reference/tables.md describes the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, TypeAlias

from driveload.core.channels import Channel
from driveload.core.settings import Section, within
from driveload.sources.tables.headings import TIME_UNITS
from driveload.storage.drivers import identity
from driveload.vehicles.profile import channel_of

MAX_FILES = 64
# For `import table` and for CAN logs, which share the file.
_OTHERS_KEYS = ("driver", "drive", "condition", "file_name", "credit", "setting", "label", "drives", "log")
_LAYOUT = ("separator", "headings", "time", "time_unit", "rate", "start", "long", "where")
_FILE_KEYS = (*_LAYOUT, "missing", "channels", "recognise", "note")
_NUMBER_KEYS = ("unit", "scale", "offset", "reciprocal", "sine", "full_scale")
_QUALITY_KEYS = ("valid", "valid_range", "valid_values")
_ANY = (float("-inf"), float("inf"))

Codes: TypeAlias = tuple[float | str, ...]  # text is in lower case


class Quality(NamedTuple):
    """A column that says in which rows a reading is good."""

    column: str
    good: Codes  # or else `range`
    range: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Source:
    """A channel's column. A cell times `scale` (or `scale` over it), plus `offset`, is in `unit`."""

    channel: Channel
    column: str
    missing: Codes = ()
    unit: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    reciprocal: bool = False
    sine: bool = False  # whether the cell is the sine of an angle, which is then taken in degrees
    full_scale: float | None = None
    limits: tuple[float, float] = _ANY  # as in the file
    as_empty: bool = False  # whether a code or an invalid reading is no sample at all
    quality: Quality | None = None
    where: Mapping[str, Codes] = field(default_factory=dict)
    is_lenient: bool = False  # as in a built-in mapping: the column may be absent, and its heading's unit comes first


@dataclass(frozen=True, slots=True)
class Long:
    """The columns of a table that has a row for each reading."""

    name: str
    value: str
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Sign:
    """By which an app's file is recognised."""

    headings: tuple[str, ...] = ()
    text: str = ""  # a regular expression

    def __post_init__(self) -> None:
        if not (self.headings or self.text):
            raise ValueError("give 'headings' or 'text'")
        try:
            re.compile(self.text)
        except re.error as error:
            raise ValueError(f"'text' is not a regular expression: {error}") from None

    def found_in(self, top: str) -> re.Match[str] | None:
        return re.search(self.text, top, re.MULTILINE | re.IGNORECASE)


class Line(NamedTuple):
    """A number that stands in the file, as the first cell of this line."""

    number: int


@dataclass(frozen=True, slots=True)
class TableMapping:
    sources: tuple[Source, ...] = ()  # for each channel, the best first. With none, the headings name the channels
    never: frozenset[str] = frozenset()  # channels that are not read
    missing: Codes = ()
    separator: str | None = None
    headings: tuple[str, ...] = ()
    time: tuple[str, ...] = ()  # the first that is there
    time_unit: tuple[str, ...] = ()  # the first at which the rows come fast enough
    rate: float | Line | None = None
    start: float | Line | None = None
    long: Long | None = None
    where: Mapping[str, Codes] = field(default_factory=dict)
    files: tuple["TableMapping", ...] = ()
    name: str | None = None  # a pattern, for one of `files`
    prefer: str | None = None  # the one that counts, of several that fit
    based_on: str | None = None  # a built-in mapping's name, or "none"
    app: str | None = None
    note: str | None = None  # for whoever uses it
    signs: tuple[Sign, ...] = ()
    base: "TableMapping | None" = None  # the built-in mapping under this one

    @property
    def parts(self) -> tuple["TableMapping", ...]:
        return self.files or (self,)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return tuple(dict.fromkeys(source.channel for part in self.parts for source in part.sources))

    @property
    def is_of_app(self) -> bool:
        """Whether it is a built-in mapping, or lies over one."""
        return bool(self.signs or self.base)

    @property
    def reads_named_columns(self) -> bool:
        """Besides its sources."""
        return bool(self.based_on not in (None, "none") or all(source.is_lenient for source in self.sources))

    def over(self, base: "TableMapping") -> "TableMapping":
        """With a built-in mapping for all that this one leaves unsaid."""
        unsaid = {key: getattr(base, key) for key in _LAYOUT if key != "time_unit" and not getattr(self, key)}
        if self.time or self.rate:
            unsaid = {key: value for key, value in unsaid.items() if key not in ("time", "rate")}
        given = {source.channel.name for source in self.sources} | self.never
        others = [source for source in base.sources if source.channel.name not in given and self.reads_named_columns]
        return replace(
            self,
            **unsaid,
            sources=(*self.sources, *others),
            never=self.never | (base.never - given),
            missing=self.missing + base.missing,
            base=base,
        )


def parse_mapping(top: Section) -> TableMapping:
    top.allow((*_FILE_KEYS, "files", "based_on", "app", *_OTHERS_KEYS))
    whole = TableMapping(based_on=top.optional("based_on", str), app=top.optional("app", str))
    shared = _with_keys(whole, top)
    files = []
    for section in top.sections("files", MAX_FILES):
        section.allow(("name", "prefer", *_FILE_KEYS))
        named = replace(shared, name=section.optional("name", str), prefer=section.optional("prefer", str))
        files.append(_with_keys(named, section))
        if not (files[-1].name or files[-1].signs):
            raise section.error("'name' is missing; add the file's name, in which * stands for any text")
    return replace(shared, files=tuple(files))


def _with_keys(mapping: TableMapping, section: Section) -> TableMapping:
    """What `section` does not say stays as it is in `mapping`."""
    said: dict[str, Any] = {
        "separator": section.value("separator", Annotated[str, _separator]),
        "headings": section.value("headings", tuple[str, ...]),
        "time": section.value("time", tuple[str, ...]),
        "rate": section.value("rate", Annotated[float, within(0.001, 100_000)] | Annotated[str, _line]),
        "start": section.value("start", float | Annotated[str, _line]),
        "long": section.value("long", Long),
        "note": section.optional("note", str),
        "where": _where(section) or None,
        "signs": section.value("recognise", tuple[Sign, ...]),
    }
    if "time_unit" in section.values:
        said["time_unit"] = tuple(
            Section({"time_unit": unit}, section.origin).choice("time_unit", filter(None, TIME_UNITS), "s")
            for unit in section.listed("time_unit")
        )
    if said["time"] and said["rate"]:
        raise section.error("give either a column of 'time' or a fixed 'rate'")
    if said["time"] or said["rate"]:
        mapping = replace(mapping, time=(), rate=None)
    mapping = replace(mapping, **{key: value for key, value in said.items() if value is not None})
    listed = section.section("channels")
    never = {name for name, given in listed.values.items() if given is False}
    own = [source for name in listed.values if name not in never for source in _sources(listed, name)]
    sources = [*own, *mapping.sources] if mapping.signs else [*mapping.sources, *own]
    return replace(
        mapping,
        sources=tuple(replace(source, is_lenient=bool(mapping.signs)) for source in sources),
        never=mapping.never | never,
        missing=mapping.missing + codes_in(section, "missing"),
    )


def _separator(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if not text or re.search(r'["\0\r\n]', text):
        raise ValueError("must be the text between two cells, with no quotation mark or line break")
    return text if text == "\t" else text.strip() or " "


def _line(text: str) -> Line:
    if not (match := re.fullmatch(r"line ([1-9]\d?)", text.strip().lower())):
        raise ValueError('must be a number, or the line on which it stands, as in "line 2"')
    return Line(int(match[1]))


def _where(section: Section) -> dict[str, Codes]:
    wanted = section.section("where")
    return {column: codes_in(wanted, column) for column in wanted.values}


def _sources(listed: Section, name: str) -> list[Source]:
    sources = []
    for given in listed.listed(name):
        values = {"column": given} if isinstance(given, str) else given
        if not isinstance(values, dict):
            raise listed.error(f"'{name}' must be a column's name in quotes, a table, or a list of them")
        section = Section(values, listed.origin, name)
        source = _source(section)
        sources += [replace(source, column=each) for each in section.value("column", tuple[str, ...]) or [name]]
    return sources


def _source(section: Section) -> Source:
    others = ("missing", "min", "max", "as_empty", *_QUALITY_KEYS, "where", "own", "decimals")
    section.allow(("column", *_NUMBER_KEYS, *others))
    channel = channel_of(section)
    if channel.states and (misfits := [key for key in _NUMBER_KEYS if key in section.values]):
        raise section.error(f"'{misfits[0]}' does not apply to a state")
    scale, full_scale = section.get("scale", 1.0), section.optional("full_scale", float)
    if not scale:
        raise section.error("'scale' cannot be 0")
    if full_scale is not None and not (channel.unit == "%" and full_scale > 0):
        raise section.error("'full_scale' is the reading, above 0, that counts as 100 % of a channel in %")
    limits = section.get("min", _ANY[0]), section.get("max", _ANY[1])
    if limits[0] >= limits[1]:
        raise section.error("'min' must be less than 'max'")
    return Source(
        channel,
        section.name,
        codes_in(section, "missing"),
        section.optional("unit", str),
        scale,
        section.get("offset", 0.0),
        section.get("reciprocal", False),
        section.get("sine", False),
        full_scale,
        limits,
        section.get("as_empty", False),
        _quality(section),
        _where(section),
    )


def _quality(section: Section) -> Quality | None:
    if not section.values.keys() & _QUALITY_KEYS:
        return None
    good, ends = codes_in(section, "valid_values"), section.value("valid_range", tuple[float, ...])
    if ends is not None and (good or len(ends) != 2 or ends[0] > ends[1]):
        raise section.error("'valid_range' is the lowest and highest good value of the 'valid' column, as in [0.6, 1]")
    return Quality(section.require("valid", str), good, ends or (0.5, _ANY[1]))


def codes_in(section: Section, key: str) -> Codes:
    codes: list[float | str] = []
    for code in section.listed(key):
        if not isinstance(code, str | int | float):
            raise section.error(f"'{key}' must be a list of numbers, or of text in quotes")
        codes.append(code_of(str(code)))
    return tuple(codes)


def code_of(cell: str) -> float | str:
    text = identity(cell)
    return float(text) if re.fullmatch(r"[+-]?\d*\.?\d+(e[+-]?\d+)?", text[:100]) else text
