"""A spreadsheet's cells as numbers and as times, a column at once."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import SECOND, Floats, Int64s
from driveload_native.table_cells import Texts

Cells: TypeAlias = Texts | Floats  # a data frame's may be numbers already

_BLANK_WORDS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_DIGITS_AND_MARKS = re.compile(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
# At most three digits of degrees, since NMEA's 00107.038E is degrees and minutes.
_COORDINATE = re.compile(r"([nsew]?)\s*([+-]?)(\d{1,3}(?:[.,]\d+)?)\s*°?\s*([nsew]?)", re.ASCII)
_CLOCK = re.compile(
    r"(?:(.*?)[\sT]+)??(?:(\d+):)?(\d+):(\d\d)(\.\d+)?\s*(?:([ap])\.?m\.?)?\s*(?:utc|gmt|z)?", re.IGNORECASE
)
_BEFORE_FRACTION = re.compile(r"(?<=:\d\d),|(?<=:\d\d:\d\d):(?=\d{3}\b)")
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGE_S = 2**22
HOUR = 3600
DAY = 24 * HOUR


class CellError(ValueError):
    """What is wrong with the cell at `index`."""

    def __init__(self, cells: Cells | Sequence[str], index: int, problem: str) -> None:
        super().__init__(f"{str(cells[index])[:40]!r} {problem}")
        self.index = index


def refuse_where(wrong: NDArray[np.bool_], cells: Cells | Sequence[str], problem: str) -> None:
    if wrong.any():
        raise CellError(cells, int(wrong.argmax()), problem)


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in _BLANK_WORDS


def is_numeric(cell: str) -> bool:
    return _DIGITS_AND_MARKS.fullmatch(cell.strip()[:100]) is not None


class Numbers:
    """Reads the numbers of one file, which has one decimal mark. A blank cell is NaN."""

    def __init__(self, separator: str) -> None:
        self._usual_mark = "," if separator == ";" else "."
        self._mark: str | None = None

    def learn(self, columns: Iterable[Cells | Sequence[str]], others: Iterable[Cells] = ()) -> None:
        """Takes the decimal mark from the first number that can be read in only one way, unlike 1,234.

        The `others` are columns that are not read, and are asked only if such a number is left.
        """
        for group in columns, others:
            if self._mark is not None:
                return
            marks = [_texts(column).decimal_mark() for column in group if not isinstance(column, np.ndarray)]
            self._mark = next((mark for mark in marks if mark in (".", ",")), None)
            if "?" not in marks:
                return

    def read(
        self, cells: Cells | Sequence[str], words: Mapping[str, float] | None = None, hemispheres: str = ""
    ) -> Floats:
        """`words` are names that stand for numbers, in lower case. `hemispheres` are the letters for + and -."""
        if isinstance(cells, np.ndarray):
            return np.where(cells == np.inf, words["inf"], cells) if words and "inf" in words else cells
        texts = _texts(cells)
        values, others = texts.numbers(ord(self._mark or self._usual_mark))
        if len(others):
            different, which = texts.take(others).distinct()
            meanings = np.empty(len(different))
            for position, text in enumerate(different):
                try:
                    meanings[position] = self._number(text, words or {}, hemispheres)
                except ValueError as error:
                    raise CellError(cells, int(others[np.argmax(which == position)]), str(error)) from None
            values[others] = meanings[which]
        return values

    def _number(self, cell: str, words: Mapping[str, float], hemispheres: str) -> float:
        text = normalize("NFKC", cell).strip().casefold().replace("\N{MINUS SIGN}", "-")
        if text in _BLANK_WORDS and words.get(text) != 0:  # "none" may be the name of a state
            return np.nan
        if len(text) > 100:
            raise ValueError("is too long for a number; mend or empty the cell")
        if text in words:
            return words[text]
        if hemispheres and not is_numeric(text) and (coordinate := _COORDINATE.fullmatch(text)):
            before, sign, digits, after = coordinate.groups()
            letter, degrees = before + after, float(sign + digits.replace(",", "."))
            if letter and sign:
                raise ValueError("has both a sign and a hemisphere; keep one of them")
            if letter not in ("", *hemispheres):
                raise ValueError(f"should have {' or '.join(hemispheres.upper())} for its hemisphere")
            return -degrees if letter == hemispheres[1] else degrees
        mark = self._mark or self._usual_mark
        if _EITHER_WAY.fullmatch(text) and mark not in text:
            whole, decimal = re.sub("[.,]", "", text), re.sub("[.,]", mark, text)
            raise ValueError(f"could be {whole} or {decimal}; write it as one of those")
        if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != mark:
            text = text.replace(grouped[1], "")
        if _NUMBER.fullmatch(text := text.replace(",", ".")):
            return float(text)
        raise ValueError(f"is not a number{' or one of ' + ', '.join(words) if words else ''}; mend or empty the cell")


def _texts(cells: Texts | Sequence[str]) -> Texts:
    return cells if isinstance(cells, Texts) else Texts(cells)


def distinct(cells: Cells) -> tuple[list[str], Int64s]:
    """The different cells as text, and each row's position among them."""
    if isinstance(cells, Texts):
        return cells.distinct()
    values, which = np.unique(cells, return_inverse=True)
    return ["" if math.isnan(value) else f"{value:.15g}" for value in values.tolist()], which


class ClockTimes:
    """Reads ISO stamps and times of day, in the file's order, as seconds. Only their differences mean anything."""

    def __init__(self) -> None:
        self._iso: bool | None = None
        self._date: str | None = None
        self._previous: float | None = None
        self._turns = 0

    def read(self, cells: Texts) -> Floats:
        starts, since = cells.minutes()
        seconds = np.empty(len(starts))
        for position, row in enumerate(starts):
            try:
                seconds[position] = self._seconds(cells[row].strip()[:100])
            except ValueError as error:
                raise CellError(cells, row, str(error)) from None
        return seconds.repeat(np.diff(starts, append=len(cells))) + since

    def _seconds(self, text: str) -> float:
        if self._iso is not False:
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                if self._iso:
                    raise ValueError("is not an ISO stamp, as the times above it are") from None
                self._iso = False
            else:
                self._iso = True
                return (moment - (_EPOCH if moment.tzinfo else _EPOCH.replace(tzinfo=None))).total_seconds()
        return self._time_of_day(text)

    def _time_of_day(self, text: str) -> float:
        match = _CLOCK.fullmatch(_BEFORE_FRACTION.sub(".", text))
        if match is None:
            raise ValueError("is not a time; write seconds, 14:05:09.25 or 2024-03-01T14:05:09.25")
        date, hours, minutes, seconds, fraction, half = match.groups()
        if hours is None and (fraction is None or date or half):
            raise ValueError("could be hours and minutes, or minutes and seconds; write all three")
        hour = int(hours or 0) % 12 + 12 * (half in "pP") if half else int(hours or 0)
        now = hour * HOUR + int(minutes) * 60 + int(seconds) + float(fraction or 0)
        period = DAY if hours else HOUR  # a spreadsheet's mm:ss.0 hides the hour
        if self._previous is not None:
            if date != self._date and (days := _days_between(self._date or "", date or "")) is not None:
                self._turns += days * DAY
            elif now < self._previous - period / 2:
                self._turns += period
            elif date != self._date:
                raise ValueError("has a new date, which could be day or month first; write dates as 2024-03-01")
        self._previous, self._date = now, date
        return now + self._turns


def _days_between(earlier: str, later: str) -> int | None:
    """None unless the year comes first or the month is a word."""
    first, second = (re.findall(r"\w+", date) for date in (earlier, later))
    for form in _PLAIN_DATES:
        with suppress(ValueError):
            return (datetime.strptime(" ".join(second), form) - datetime.strptime(" ".join(first), form)).days
    is_one_month = len(first) == 3 and first[1:] == second[1:] and not first[1].isdecimal()  # in any language
    return int(second[0]) - int(first[0]) if is_one_month and (first[0] + second[0]).isdecimal() else None


def nanoseconds(seconds: Floats) -> Int64s:
    """A float holds a time since 1970 only to a fraction of a microsecond, so such times are rounded to whole ones."""
    if len(seconds) and seconds.min() > -_LARGE_S and seconds.max() < _LARGE_S:
        whole = np.floor(seconds)
        return np.asarray((whole * SECOND + np.rint((seconds - whole) * SECOND)).astype(np.int64))
    whole = np.floor(seconds)
    step = np.where(np.abs(whole) < _LARGE_S, 1, 1000)
    fraction = np.rint((seconds - whole) * (SECOND // step)).astype(np.int64) * step
    return np.asarray(whole.astype(np.int64) * SECOND + fraction)


def to_nanoseconds(seconds: float) -> int:
    """`nanoseconds` of one time, without the cost of an array."""
    whole = math.floor(seconds)
    step = 1 if abs(whole) < _LARGE_S else 1000
    return whole * SECOND + round((seconds - whole) * (SECOND // step)) * step
