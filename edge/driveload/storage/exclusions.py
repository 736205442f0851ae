"""Drives and spans that a study leaves out, each with a reason, in a file that a person can edit.

A file speaks for its folder and all below it, so a trip is excluded however it is reached. An entry is about a drive,
so it covers every copy. With the drive's id it outlasts the name that it gives.
"""

import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import SECOND
from driveload.core.settings import Section, read_text
from driveload.storage.copies import Copy, readable
from driveload.storage.files import write_atomically
from driveload.storage.names import absolute, trip_name
from driveload.storage.schema import ID_PATTERN, SUFFIX

log = logging.getLogger(__name__)

FILE = "exclusions.toml"
# Where an entry begins, with the comments just above it.
_ENTRY = re.compile(r"""^(?:[ \t]*#.*\n)*[ \t]*\[\[[ \t]*["']?exclude["']?[ \t]*\]\]""", re.MULTILINE)
_FOREVER = 1e9  # seconds


class Exclusion(NamedTuple):
    """`trip` is its path from the file's folder, without the suffix. With neither time, all of it is meant."""

    trip: str
    start: float | None  # in seconds
    end: float | None
    reason: str
    drive: str | None = None  # its id
    driver: str | None = None  # so that `forget` finds the entry once the trip has been deleted

    @property
    def whole(self) -> bool:
        return self.start is None and self.end is None

    def touches(self, start: float, end: float) -> bool:
        return (self.start or 0) <= end and start <= (self.end or _FOREVER)

    def to_json(self) -> dict[str, Any]:
        values = {"trip": self.trip, "from": self.start, "to": self.end, "reason": self.reason, "drive": self.drive}
        return {key: value for key, value in (values | {"driver": self.driver}).items() if value is not None}


def exclusions_of(trip: Path) -> list[Exclusion]:
    """Each under the name that the trip has now."""
    path = absolute(trip)
    found: list[Exclusion] = []
    for folder in path.parents:
        if listed := listed_in(folder):
            name, ids = trip_name(path, folder), set(_ids(path))
            found += [
                each._replace(trip=name, drive=None, driver=None)
                for each in listed
                # A file that cannot be read has only its name to go by.
                if (not ids.isdisjoint(ids_meant(each, folder)) if ids else each.trip == name)
            ]
    return list(dict.fromkeys(found))


def ids_meant(exclusion: Exclusion, folder: Path) -> tuple[str, ...]:
    """Of the drive that an entry in this folder's file is about."""
    return (exclusion.drive,) if exclusion.drive else _ids(folder / f"{exclusion.trip}{SUFFIX}")


def is_excluded(trip: Path) -> bool:
    return any(each.whole for each in exclusions_of(trip))


def without_excluded(labels: Sequence[Label], trip: Path) -> list[Label]:
    """A prompt asks about one moment, so it goes if a span touches it. Other labels are cut short."""
    remaining = list(labels)
    for each in exclusions_of(trip):
        start = round((each.start or -_FOREVER) * SECOND)
        end = round((each.end or _FOREVER) * SECOND)
        remaining = [piece for label in remaining for piece in _outside(label, start, end)]
    return remaining


def check_exclusions(study: Path, trips: Sequence[Path], strict: bool = True) -> None:
    """Refuses an entry that may be a slip, in any file that speaks for these trips."""
    top = absolute(study)
    for folder in sorted({folder for trip in trips for folder in absolute(trip).parents}):
        within = "" if folder.is_relative_to(top) else f"{top.relative_to(folder).as_posix()}/"
        if listed := [each for each in listed_in(folder) if each.trip.startswith(within)]:
            named = _by_name(trips, folder)
            for each in listed:
                if strict or each.drive or each.trip in named or any(_may_be(each, path) for path in named.values()):
                    _check(each, named, folder / FILE)
                else:
                    log.warning(
                        "%s: there is no trip '%s' to exclude, so it is taken as deleted", folder / FILE, each.trip
                    )


def add_exclusion(study: Path, trips: Sequence[Path], exclusion: Exclusion) -> Exclusion:
    """The trip may be given by its name alone, or by any path. What the file holds stays as it was typed."""
    file, named, typed = study / FILE, _by_name(trips, study), exclusion.trip.removesuffix(SUFFIX)
    names = [name for name, path in named.items() if typed == path.stem or path == absolute(typed + SUFFIX)]
    if typed in named or not names:
        names = [typed]
    if len({_ids(named[name])[:1] or name for name in names if name in named}) > 1:
        raise UserError(f"{study}: {len(names)} trips are called '{typed}'; say which, as in {names[0]}")
    exclusion = Section(exclusion._replace(trip=names[0]).to_json(), str(study)).read(_exclusion)
    _check(exclusion, named, study)
    add_ids(study)
    exclusion = exclusion._replace(drive=next(iter(ids_meant(exclusion, study)), None))
    if exclusion._replace(drive=None) not in exclusions_of(named[exclusion.trip]):
        driver = next((name for copy in readable([named[exclusion.trip]]) for name in copy.drivers), None)
        entry = _as_toml(exclusion._replace(driver=driver if driver and driver.isprintable() else None))
        text = (read_text(file).rstrip() + "\n\n" if file.exists() else "") + entry
        _parse(text, str(file))
        write_atomically(file, text.encode(), private=True)
    return exclusion


def add_ids(folder: Path, known: Mapping[str, str] | None = None) -> None:
    """Gives each entry that has only a name its drive's id. `known` has the ids of names that no file bears now."""

    def with_id(each: Exclusion) -> Exclusion:
        return each._replace(drive=next(iter(ids_meant(each, folder)), (known or {}).get(each.trip)))

    if any(with_id(each) != each for each in listed_in(folder)):
        write_atomically(folder / FILE, edited(folder, with_id), private=True)


def edited(folder: Path, change: Callable[[Exclusion], Exclusion | None]) -> bytes:
    """The file as it would be, where `change` gives an entry an id, or None to drop it. The rest stays as typed."""
    text, listed = read_text(folder / FILE), listed_in(folder)
    wanted = list(map(change, listed))
    starts = [match.start() for match in _ENTRY.finditer(text)]
    if len(starts) == len(listed):
        parts = [text[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]
        for position, (old, new) in enumerate(zip(listed, wanted, strict=True), 1):
            if new is None:
                parts[position] = ""
            elif new != old:
                body, ending = parts[position].rstrip(), "\r\n" if "\r\n" in text else "\n"
                parts[position] = f'{body}{ending}drive = "{new.drive}"{parts[position][len(body) :] or ending}'
        return "".join(parts).encode()
    return "\n".join(map(_as_toml, filter(None, wanted))).encode()  # its entries were inline tables


def listed_in(folder: Path) -> tuple[Exclusion, ...]:
    file = folder / FILE
    return _parse(read_text(file), str(file)) if file.is_file() else ()


def _ids(trip: Path) -> tuple[str, ...]:
    return next((copy.ids for copy in readable([trip])), ())


def _may_be(exclusion: Exclusion, trip: Path) -> bool:
    """Whether the trip that an entry names may have become this one. One that has its first name was not renamed."""
    stem = Path(exclusion.trip).name
    if trip.stem.casefold() == stem.casefold() or not (copies := readable([trip])):
        return True
    header = copies[0].header
    if header.origin in ("car", "replay"):
        # A replay into another data folder gives the same drive a new name.
        is_beside = header.origin == "car" or trip.stem[:9] == stem[:9]
        return not (is_beside and re.fullmatch(r"[0-9a-f]{8}-\d{6}", trip.stem))
    driver = header.driver.name or ""
    if header.origin == "simulated":
        return not re.fullmatch(rf"{re.escape(driver)}(-\d+)?", trip.stem)
    # An import's name is made of some of these, and tells its drives apart by the first.
    file = Path(str(header.notes.get("file")).removesuffix(".gz")).stem
    own, *others = (set(_words(each)) for each in (header.notes.get("drive", file), file, driver, header.condition))
    return not own <= set(_words(trip.stem)) <= own.union(*others)


def _words(text: object) -> list[str]:
    return re.findall(r"[^\W_]+", str(text))


def _as_toml(exclusion: Exclusion) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in exclusion.to_json().items())
    return "[[exclude]]\n" + "".join(lines)


def _outside(label: Label, start: int, end: int) -> list[Label]:
    if label.end <= start or end <= label.start:
        return [label]
    pieces = [] if label.source == "prompt" else [label._replace(end=start), label._replace(start=end)]
    return [piece for piece in pieces if piece.start < piece.end]


def _check(exclusion: Exclusion, named: Mapping[str, Path], origin: Path) -> None:
    path = named.get(exclusion.trip)
    if exclusion.drive and (path is None or exclusion.drive not in _ids(path)):
        if path and _ids(path):
            log.warning(
                "%s: '%s' is now another drive than its entry's, and the entry stays with its own; "
                "to exclude the trip that has this name, remove the entry's line 'drive'",
                origin,
                exclusion.trip,
            )
        path = next((copy.path for copy in readable(named.values()) if exclusion.drive in copy.ids), None)
    elif path is None:
        [nearest] = get_close_matches(exclusion.trip, named, n=1, cutoff=0)
        gone = ". If it was renamed or deleted, mend or remove its entry" if origin.name == FILE else ""
        raise UserError(
            f"{origin}: there is no trip '{exclusion.trip}' to exclude; the nearest name is '{nearest}'{gone}"
        )
    if path and exclusion.start and exclusion.start > (duration := Copy.of(path).duration):
        raise UserError(
            f"{origin}: '{exclusion.trip}' ends at {duration:g} s, before {exclusion.start:g} s; "
            "give seconds from the start of the trip"
        )


@lru_cache(maxsize=16)
def _parse(text: str, origin: str) -> tuple[Exclusion, ...]:
    top = Section.parse(text, origin)
    top.allow(["exclude"])
    entries = top.values.get("exclude", [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise top.error("head each entry with [[exclude]], in double brackets")
    return tuple(
        Section(entry, f"{origin}, entry {number}").read(_exclusion) for number, entry in enumerate(entries, 1)
    )


def _exclusion(
    *,
    trip: str,
    from_: float | None = None,
    to: float | None = None,
    reason: str,
    drive: str | None = None,
    driver: str | None = None,
) -> Exclusion:
    """The keys of an entry."""
    if not 0 <= (from_ or 0) < (_FOREVER if to is None else to) <= _FOREVER:
        raise ValueError("'from' and 'to' are seconds from the start of the trip, and 'to' is the later")
    reason = " ".join(reason.split())
    if not (reason and reason.isprintable()):
        raise ValueError("give a 'reason' in plain text, for whoever reads the results")
    if drive is not None and not re.fullmatch(ID_PATTERN, drive):
        raise ValueError("'drive' is the id that `driveload exclude` writes; remove that line to go by 'trip'")
    return Exclusion(trip.strip().replace("\\", "/").removesuffix(SUFFIX), from_, to, reason, drive, driver)


def _by_name(trips: Sequence[Path], folder: Path) -> dict[str, Path]:
    folder = absolute(folder)
    return {trip_name(path, folder): path for path in map(absolute, trips) if path.is_relative_to(folder)}
