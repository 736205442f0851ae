"""A study's questionnaire scores. Each driver has a file, so that `forget` can remove theirs."""

import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from driveload.core.errors import UserError
from driveload.storage.copies import readable
from driveload.storage.drivers import file_of, identity
from driveload.storage.files import MAX_BYTES, make_private, write_atomically
from driveload.storage.forgetting import QUESTIONNAIRES
from driveload.storage.names import trip_name
from driveload.storage.schema import ID_PATTERN, SUFFIX
from driveload_tools.study.study import Study

log = logging.getLogger(__name__)


class Scale(NamedTuple):
    """Its score is the mean of its items."""

    lowest: int
    highest: int
    items: tuple[str, ...]


def _mdmt(*words: str) -> Scale:
    return Scale(0, 7, tuple(f"mdmt_item_{word}" for word in words))


def _toast(*numbers: int) -> Scale:
    return Scale(1, 7, tuple(f"toast_{number}" for number in numbers))


# Forms of the DSQ differ in order, so its items are numbered within their dimension. These are their counts.
_DSQ = {"speed": 3, "calmness": 3, "social_resistance": 2, "focus": 3, "planning": 2, "deviance": 2}
SCALES = {
    "mdmt_reliable": _mdmt("reliable", "predictable", "count_on", "consistent"),
    "mdmt_capable": _mdmt("capable", "skilled", "competent", "meticulous"),
    "mdmt_ethical": _mdmt("ethical", "respectable", "principled", "integrity"),
    "mdmt_sincere": _mdmt("sincere", "genuine", "candid", "authentic"),
    "toast_understanding": _toast(1, 3, 4, 8),
    "toast_performance": _toast(2, 5, 6, 7, 9),
    **{
        f"dsq_{name}": Scale(1, 6, tuple(f"dsq_{name}_{number + 1}" for number in range(count)))
        for name, count in _DSQ.items()
    },
}
ITEMS = {item: scale for scale in SCALES.values() for item in scale.items}

OVERALL = ""  # in place of a trip's name
# By a trip's path from the study's folder, without the suffix; then by scale or item.
Record = dict[str, dict[str, float]]


@dataclass(frozen=True, slots=True)
class Scores:
    by_driver: Mapping[str, Mapping[Path | None, Mapping[str, float]]]

    def get(self, driver: str, scale: str, trip: Path | None = None) -> float | None:
        """That drive's, or else the one that was given without a drive. `scale` may be an item."""
        own = self.by_driver.get(identity(driver), {})
        return own.get(trip and trip.absolute(), {}).get(scale, own.get(None, {}).get(scale))

    def overall(self, driver: str, scale: str) -> float | None:
        """The one that was given without a drive, or else the mean of the drives'."""
        each = [values[scale] for values in self.by_driver.get(identity(driver), {}).values() if scale in values]
        return self.get(driver, scale) if self.get(driver, scale) is not None or not each else sum(each) / len(each)


def scores_of(study: Study) -> Scores:
    """From the nearest folder above each driver's trips that has any of theirs."""
    found = {}
    for name, trips in zip(study.names, study.drivers, strict=True):
        for folder in dict.fromkeys(folder for trip in trips for folder in trip.absolute().parents):
            inside = [trip for trip in trips if _is_in(trip, folder)]
            if record := load(folder, name, inside):
                paths = {trip_name(trip, folder): trip.absolute() for trip in inside}
                known = {OVERALL: None, **paths}
                found[identity(name)] = {known[key]: values for key, values in record.items() if key in known}
                break
    return Scores(found)


def load(folder: Path, driver: str, trips: Sequence[Path] = ()) -> Record:
    """The scores of any of these `trips` are under the names that they have now."""
    file = file_of(folder / QUESTIONNAIRES, driver)
    if not file.is_file():
        return {}
    if file.stat().st_size > MAX_BYTES:
        raise _unusable(file, f"larger than {MAX_BYTES >> 20} MB")
    try:
        document = json.loads(file.read_bytes())
        scores, drives = document["scores"], {trip: str(each) for trip, each in document.get("drive_ids", {}).items()}
        record = {trip: {key: float(value) for key, value in values.items()} for trip, values in scores.items()}
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise _unusable(file, "damaged") from None
    if not all(math.isfinite(value) for values in record.values() for value in values.values()):
        raise _unusable(file, "damaged")
    names = {each: trip_name(copy.path, folder) for copy in readable(trips) for each in copy.ids}
    renamed: Record = {}
    for trip, values in record.items():
        drive = drives.get(trip) or _id_of(folder, trip)
        if trip != OVERALL and drive is None:
            log.warning("%s: there is no trip '%s' for its scores; import the questionnaires again", file, trip)
        # Those of a drive that is not among them wait under its id, since another may have taken its name.
        key = trip if drive is None or not trips else names.get(drive, drive)
        renamed[key] = renamed.get(key, {}) | values
    return renamed


def save(folder: Path, driver: str, record: Record) -> None:
    (folder / QUESTIONNAIRES).mkdir(exist_ok=True)
    make_private(folder / QUESTIONNAIRES)  # its files are named after people
    drives = {trip: each for trip in record if (each := _id_of(folder, trip))}
    content = json.dumps({"driver": driver, "scores": record, "drive_ids": drives}, indent=1).encode()
    write_atomically(file_of(folder / QUESTIONNAIRES, driver), content, private=True)


def _id_of(folder: Path, key: str) -> str | None:
    named = readable([folder / f"{key}{SUFFIX}"])
    return named[0].ids[0] if named else key if re.fullmatch(ID_PATTERN, key) else None


def _unusable(file: Path, problem: str) -> UserError:
    return UserError(f"{file}: is {problem}; remove it, and import the questionnaires again")


def _is_in(trip: Path, folder: Path) -> bool:
    return trip.absolute().is_relative_to(folder)
