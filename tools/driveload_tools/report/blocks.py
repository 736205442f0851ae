"""What a section is made of. All text in these is plain: the template escapes it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from driveload.core.errors import UserError
from driveload_tools.study.study import Study

MOST_UNFOLDED = 15
MOST_LISTED = 3000

MOST_NAMED = 6


class Text(NamedTuple):
    text: str
    style: str = ""  # "warning", or "absent" for the line that says what is lacking


class Facts(NamedTuple):
    values: dict[str, str]  # by what each is


class Picture(NamedTuple):
    svg: bytes
    width: float  # in inches
    title: str
    caption: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align on the right
    folded: str = ""  # the line to click, if it starts closed


class Download(NamedTuple):
    text: str
    name: str
    csv: bytes


Block: TypeAlias = Text | Facts | Picture | Table | Download


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def listing(what: str, headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> Table:
    """Without its empty columns. A long one starts closed, and a very long one is cut."""
    used = [at for at in range(len(headings)) if any(row[at] for row in rows)]
    which = f"first {MOST_LISTED:,} of {len(rows):,}" if len(rows) > MOST_LISTED else f"{len(rows):,}"
    return Table(
        [headings[at] for at in used],
        [[row[at] for at in used] for row in rows[:MOST_LISTED]],
        [used.index(at) for at in numeric if at in used],
        f"The {which} {what}" if len(rows) > MOST_UNFOLDED else "",
    )


def absent(why: str) -> Text:
    return Text(why, "absent")


def clock(seconds: float) -> str:
    """With the hours always there, so that a spreadsheet cannot take minutes for them."""
    minutes, second = divmod(int(abs(seconds)), 60)
    return f"{'-' if seconds <= -1 else ''}{minutes // 60}:{minutes % 60:02}:{second:02}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"


def percent(share: float) -> str:
    return f"{100 * share:.1f}\N{NO-BREAK SPACE}%"


def some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - MOST_NAMED:,} more" if len(distinct) > MOST_NAMED else ""
    return ", ".join(distinct[:MOST_NAMED]) + more


def reason(error: UserError, study: Study) -> str:
    """Without the study's folder, which the reader of its report knows."""
    return str(error).removeprefix(f"{study.folder}: ")
