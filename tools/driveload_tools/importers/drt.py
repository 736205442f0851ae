"""Logs of a detection-response task (DRT), as trips with the edges of a light and a button, like those of the car."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from driveload.core.driver import Driver
from driveload.core.errors import UserError, suggest
from driveload.core.records import SECOND, TICK, Event, Floats
from driveload.core.span import Span
from driveload.core.text import one_line
from driveload.estimators.pdt.protocols import GRACE, MS, PROTOCOLS
from driveload.estimators.pdt.scoring import Prompt, prompts_of
from driveload.service.mentions import DRIVER_HEADINGS
from driveload.sources.formats import why_unreadable
from driveload.sources.stream import open_stream
from driveload.sources.tables.cells import Numbers, is_blank, is_numeric, refuse_where
from driveload.sources.tables.spreadsheet import MAX_TITLE_LINES, Sheet, find_header, plain
from driveload.sources.timeline import tick_of
from driveload.storage.drivers import identity
from driveload.storage.forgotten import Forgotten
from driveload.storage.schema import SUFFIX, TripHeader
from driveload.storage.writer import write_whole_trip
from driveload_tools.study.adding import adding_to, refuse_if_taken
from driveload_tools.study.wording import count

log = logging.getLogger(__name__)

ISO = PROTOCOLS["iso"]
MAX_ROWS = 200_000
LONGEST_S = 24 * 3600
# The headings that are known unasked, the surest first, without their units.
HEADINGS = {
    "response": ("reaction_time", "response_time", "rt", "reaction", "latency", "response"),
    "onset": ("onset", "stimulus_onset", "onset_time", "device_time", "block", "time", "timestamp", "t"),
    "driver": DRIVER_HEADINGS[:-2],
    "condition": ("condition", "label"),
    "device": ("device", "device_id"),
}
# Red Scientific's wireless devices write no header.
_WIRELESS = ["received", "label", "device", "trial", "onset", "response", "presses"]
_MISSES = dict.fromkeys(("miss", "missed", "timeout"), -1.0)

Rows: TypeAlias = list[tuple[int, list[str]]]  # each after its line's number


class Block(NamedTuple):
    """One person's prompts in one condition."""

    keys: Mapping[str, str]  # any of its driver, condition and device
    onsets: Floats  # seconds from the first
    responses: Floats  # seconds from each onset, or NaN


class Added(NamedTuple):
    name: str
    header: TripHeader
    prompts: list[Prompt]


def add_logs(
    files: Mapping[Path, Mapping[str, str]], study: Path, columns: Mapping[str, str], device: str | None
) -> list[Added]:
    """`files` gives each log's driver and condition, where they are known. All of them are added, or none."""
    added, forgotten = [], Forgotten(study)
    with adding_to(study) as scratch:
        for file, keys in files.items():
            for block in _of_each_person(file, read_log(file, columns), keys, device):
                if why := forgotten.withdrawn(filter(None, [block.keys.get("driver")])):
                    log.warning("%s: left out, since %s", file, why)
                    continue
                parts = "drt", file.name.partition(".txt")[0].removesuffix(".csv")[:40], *block.keys.values()
                name = re.sub(r"[^\w.-]+", "_", "-".join(dict.fromkeys(parts)))
                name = os.fsdecode(name.encode()[:200].decode(errors="ignore").encode()) + SUFFIX
                refuse_if_taken(study / name)
                if (scratch / name).exists():
                    raise UserError(f"{file}: would make {name} again; say how the logs' drivers or conditions differ")
                added.append(_write(scratch / name, file, block))
        if not added:
            raise UserError(f"{study}: there is nothing to add")
    return added


def _of_each_person(file: Path, blocks: list[Block], given: Mapping[str, str], device: str | None) -> Iterator[Block]:
    """Two devices at once are two people, such as a driver and a passenger, and are never pooled."""
    devices = list(dict.fromkeys(block.keys.get("device", "") for block in blocks))
    if device is not None:
        wanted = [name for name in devices if identity(device) in (identity(name), name.rpartition(">")[2])]
        if not wanted:
            hint = suggest(device, devices) if any(devices) else "it names none"
            raise UserError(f"{file}: has no device '{device}'; {hint}")
        blocks, devices = [block for block in blocks if block.keys.get("device", "") in wanted], wanted
    for block in blocks:
        keys = {**block.keys, **given}
        if len(devices) > 1 and "driver" not in block.keys:
            if "driver" in given:
                listed = ", ".join(repr(name) for name in devices if name)
                raise UserError(f"{file}: has several devices ({listed}); say which was the driver's with --device")
            keys["driver"] = f"{file.stem[:40]} {keys.get('device', '')}".strip()
            log.warning("%s: has several devices, so one counts as %r; --device picks one", file, keys["driver"])
        yield block._replace(keys=keys)


def read_log(path: Path, columns: Mapping[str, str]) -> list[Block]:
    """`columns` has the heading of any of HEADINGS that the user has named."""
    with open_stream(path) as stream:
        text = stream.lines()
        if (sheet := _sheet(list(islice(text, MAX_TITLE_LINES)), text, stream.name, columns)) is None:
            mend = "name its columns with --onset-column and --response-column"
            reason = why_unreadable(stream, f"found no header with the prompts' onsets and response times; {mend}")
            raise UserError(f"{path}: {reason}")
        rows = list(islice(sheet.rows(), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UserError(f"{path}: has over {MAX_ROWS:,} rows; give one row for each prompt")
    places = _places(sheet.header, columns)
    rows = [(line, row) for line, row in rows if row != sheet.header]
    whole = (
        _received(rows)
        if sheet.header is _WIRELESS
        else [each for each in rows if not is_blank(each[1][places["onset"]])]
    )
    if not whole:
        raise UserError(f"{path}: has no prompts")
    if unused := sorted(dict(rows).keys() - dict(whole).keys()):
        log.warning("%s: left out %s, cut short or repeated, as at line %d", path, count(len(unused), "row"), unused[0])
    onsets, responses = _numbers(sheet, whole, places["onset"], places["response"])
    lines = np.array([line for line, _ in whole])
    return [_block(sheet, keys, lines[own], onsets[own], responses[own]) for keys, own in _groups(sheet, whole, places)]


def _groups(sheet: Sheet, rows: Rows, places: Mapping[str, int]) -> list[tuple[dict[str, str], list[int]]]:
    """The positions of the rows of each driver, condition and device."""
    groups: dict[tuple[str, ...], tuple[dict[str, str], list[int]]] = {}
    for position, (line, row) in enumerate(rows):
        cells = {key: row[places[key]] for key in ("driver", "condition", "device") if key in places}
        try:
            keys = {key: one_line(key, " ".join(text.split())) for key, text in cells.items() if text.strip()}
        except UserError as error:
            raise sheet.error(line, str(error)) from None
        groups.setdefault(tuple(map(identity, cells.values())), (keys, []))[1].append(position)
    for keys, own in groups.values():
        if len(own) == 1:
            log.warning("%s: left out the lone row of %s, as a total or a slip", sheet.origin, keys or "the file")
    return [(keys, own) for keys, own in groups.values() if len(own) > 1]


def _received(rows: Rows) -> Rows:
    """The radio may cut a line short, which is no miss, or repeat one device's line under another's name."""
    first: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    for line, row in rows:
        if not is_blank(row[-1]):
            first.setdefault(tuple(row[_WIRELESS.index("trial") :]), (line, row))
    return list(first.values())


def _sheet(top: list[str], rest: Iterator[str], origin: str, columns: Mapping[str, str]) -> Sheet | None:
    if found := find_header(top, lambda cells: {"onset", "response"} <= _places(cells, columns).keys()):
        return Sheet.below(origin, *found, top, rest)
    if found := find_header(top, _is_wireless, fewest=len(_WIRELESS)):
        _, line, separator = found
        return replace(Sheet.below(origin, _WIRELESS, line - 1, separator, top, rest), is_ragged=True)
    return None


def _is_wireless(cells: list[str]) -> bool:
    return ">" in cells[2] and all(map(is_numeric, cells[3 : len(_WIRELESS)]))


def _places(header: Sequence[str], columns: Mapping[str, str]) -> dict[str, int]:
    names = [re.sub(r"_?[(\[]?(?<![a-z])(ms|msec|s|sec)[)\]]?$", "", plain(heading)) for heading in header]
    whole = list(map(plain, header))
    places = {key: whole.index(plain(heading)) for key, heading in columns.items() if plain(heading) in whole}
    for key, known in HEADINGS.items():
        if key not in columns and (name := next((name for name in known if name in names), None)):
            places[key] = names.index(name)
    return places


def _numbers(sheet: Sheet, rows: Rows, onset: int, response: int) -> tuple[Floats, Floats]:
    """The responses are in seconds. Nobody answers in 20 ms or in 20 s, so their size tells their unit."""
    numbers, texts = Numbers(sheet.separator), {at: [row[at] for _, row in rows] for at in (onset, response)}
    numbers.learn(texts.values())
    read = {}
    for at, cells in texts.items():
        with sheet.locating_errors(at, [line for line, _ in rows]):
            read[at] = numbers.read(cells, _MISSES if at == response else None)
            refuse_where(np.isinf(read[at]), cells, "is too large")
    times = np.where(read[response] > 0, read[response], np.nan)
    if (times == 1).sum() == (times > 0).sum() > 1:
        mend = "name the column of response times with --response-column"
        raise sheet.error(sheet.header_line, f"{sheet.header[response]!r} only says whether there was a press; {mend}")
    return read[onset], times / 1000 if (times > 0).any() and np.nanmedian(times) >= 20 else times


def _block(sheet: Sheet, keys: dict[str, str], lines: Floats, onsets: Floats, responses: Floats) -> Block:
    """Prompts come seconds apart, which tells the onsets' unit. A line that was sent twice counts once."""
    steps = np.diff(onsets, prepend=-np.inf)
    again = (steps == 0) & (np.diff(np.nan_to_num(responses), prepend=0) == 0)
    if (wrong := (steps <= 0) & ~again).any():
        problem = "its onset is not after the one before; give each block its own file or condition"
        raise sheet.error(int(lines[wrong.argmax()]), problem)
    onsets = onsets[~again] - onsets[0]
    usual = np.median(np.diff(onsets)) if len(onsets) > 1 else 0
    per_second = next((each for each in (1, 1e3, 1e6) if 1.5 <= usual / each <= 120), None)
    if per_second is None or onsets[-1] > LONGEST_S * per_second:
        problem = "the onsets are not those of prompts that come some seconds apart, within one day"
        raise sheet.error(int(lines[0]), f"{problem}; name their column with --onset-column")
    return Block(keys, onsets / per_second, responses[~again])


def _write(path: Path, file: Path, block: Block) -> Added:
    """It has no labels, since it has no signals for them to be labels of."""
    notes = {"file": file.name, "device": block.keys.get("device"), "independent": True}
    header = TripHeader(
        driver=Driver(block.keys.get("driver")), origin="imported", condition=block.keys.get("condition"), notes=notes
    )
    events = sorted(_edges(block), key=lambda event: event.data["at"])
    end = events[-1].t + ISO.scoring.latest_ms * MS + GRACE + TICK
    by_tick: dict[int, tuple[Event, ...]] = {}
    for event in events:
        by_tick[event.t] = (*by_tick.get(event.t, ()), event)
    write_whole_trip(path, header, [replace(Span.by_stamp(np.arange(0, end + 1, TICK)), events=by_tick)], [])
    return Added(path.name, header, prompts_of(events, end=end))


def _edges(block: Block) -> Iterator[Event]:
    def event(kind: str, at: int, **data: object) -> Event:
        return Event(tick_of(at), kind, {"at": at, **data})

    yield event("pdt", 0, status="running", protocol="iso", phase="main")
    onsets = [round(onset * SECOND) for onset in block.onsets.tolist()]
    spans = pairwise([*onsets, onsets[-1] + ISO.longest_interval])
    for (onset, following), response in zip(spans, block.responses.tolist(), strict=True):
        # A press that late would be taken for an answer to the next prompt.
        press = onset + round(response * SECOND) if response * SECOND < following - onset - MS else None
        yield event("light", onset, on=True)
        yield event("light", min(onset + ISO.lit, press or following), on=False)
        if press:
            yield event("button", press, pressed=True)
            yield event("button", press + MS, pressed=False)
