"""Gives a table's rows to a study's drivers and drives. Nothing is written unless every row is sound."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from driveload.core.errors import UserError
from driveload.storage.copies import Copy, by_drive
from driveload.storage.drivers import identity
from driveload.storage.names import trip_name
from driveload.storage.trip import SUFFIX
from driveload_tools.importers.questionnaires.reading import Row, listed, read_table
from driveload_tools.importers.tables.mapping import key_of
from driveload_tools.study.questionnaires import OVERALL, Record, load, save
from driveload_tools.study.study import trips_in

log = logging.getLogger(__name__)


class _Drive(NamedTuple):
    driver: str
    name: str
    aliases: set[str]
    practice: bool
    path: Path


def add_questionnaires(table: Path, study: Path) -> dict[str, Record]:
    """Returns what was added, by driver. It replaces what earlier imports said of the same drives and columns."""
    rows, columns = read_table(table)
    drives, rows_of = _drives_in(study), defaultdict(list)
    for row in rows:
        rows_of[identity(row.driver)].append(row)
    strangers = listed(f"{own[0].driver!r:.40}" for key, own in rows_of.items() if key not in drives)
    added = {drives[key][0].driver: _record(table, own, drives[key]) for key, own in rows_of.items() if key in drives}
    if not added:
        theirs = listed(own[0].driver for own in drives.values()) or "not named"
        raise UserError(f"{table}: no row is of a driver in {study}, whose drivers are {theirs}")
    merged = {driver: load(study, driver, [drive.path for drive in drives[identity(driver)]]) for driver in added}
    for driver, record in added.items():
        for trip, values in record.items():
            kept = {name: value for name, value in merged[driver].get(trip, {}).items() if name not in columns}
            merged[driver][trip] = kept | values
        save(study, driver, merged[driver])
    if strangers:
        log.warning("%s: left out %s, who drove no trip of the study; check the spelling", table, strangers)
    return added


def _drives_in(study: Path) -> dict[str, list[_Drive]]:
    drives = defaultdict(list)
    copies_of = {copies[0].path: copies for copies in by_drive(list(map(Copy.of, trips_in(study))))}
    for path in filter(copies_of.__contains__, trips_in(study)):
        copies = copies_of[path]
        header, names = copies[0].header, [trip_name(copy.path, study) for copy in copies]
        aliases = (*names, *(copy.path.stem for copy in copies), header.condition, header.notes.get("drive"))
        for driver in copies[0].drivers[:1]:
            keys = {_key(str(alias)) for alias in aliases if alias is not None}
            drives[identity(driver)].append(_Drive(driver, names[0], keys, header.phase == "practice", path))
    return drives


def _key(drive: str) -> str:
    return key_of(identity(drive).replace("\\", "/").removesuffix(SUFFIX))


def _record(table: Path, rows: Sequence[Row], drives: Sequence[_Drive]) -> Record:
    record: Record = {}
    last = max((int(key) for row in rows if (key := _key(row.drive)).isdecimal() and len(key) < 9), default=0)
    for row in rows:
        place = f"{table}, line {row.line}"
        values = record.setdefault(_trip_of(row, drives, last, place) if row.drive else OVERALL, {})
        if any(values.get(name, value) != value for name, value in row.values.items()):
            mend = "remove one" if row.drive else "remove one, or tell them apart in a column named drive"
            raise UserError(f"{place}: an earlier row gives {row.driver!r} other scores; {mend}")
        values |= row.values
    return record


def _trip_of(row: Row, drives: Sequence[_Drive], last: int, place: str) -> str:
    """Numbers count a driver's main trips, but only if they end at the last, since a stray trip would shift them."""
    key, main = _key(row.drive), [drive for drive in drives if not drive.practice]
    found = [drive for drive in drives if key in drive.aliases]
    found = [drive for drive in found if not drive.practice] or found
    if not found and last == len(main):
        found = [drive for number, drive in enumerate(main, 1) if key == str(number)]
    if len(found) != 1:
        names = listed(drive.name for drive in found or drives)
        raise UserError(f"{place}: cannot tell which trip of {row.driver!r} is {row.drive!r:.40}; write one of {names}")
    return found[0].name
