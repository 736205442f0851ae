"""What a study has of the drives that a board offers, whatever its files are called."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from driveload.core.errors import UserError
from driveload.storage import exclusions
from driveload.storage.copies import Copy, by_drive, readable
from driveload.storage.editions import Edition, made
from driveload.storage.forgotten import forgotten_in
from driveload.storage.names import absolute, files_in
from driveload.storage.reader import Trip
from driveload.storage.schema import SUFFIX
from driveload_tools.export.fleet.board_trips import Listed


class Holdings:
    def __init__(self, study: Path) -> None:
        files = files_in(study)
        self._study, self._forgotten = study, forgotten_in(study, files)
        self._trips = [path for path in files if path.name.endswith(SUFFIX)]
        self._paths: dict[str, list[Path]] = defaultdict(list)  # by drive's id
        for path in self._trips:
            self.add(path)
        self._excluding = [file.parent for file in files if file.name == exclusions.FILE]
        self._editing = threading.Lock()
        self.learn_names([])

    def add(self, path: Path) -> None:
        for each in (each for copy in readable([path]) for each in copy.ids):
            self._paths[each].append(path)

    def learn_names(self, trips: Iterable[Listed]) -> None:
        """An exclusion that gives only a name gets its drive's id: the board knows it, if the file was renamed."""
        known = {trip.name.removesuffix(SUFFIX): trip.drive_ids[0] for trip in trips if trip.drive_ids}
        with self._editing:
            for folder in self._excluding:
                exclusions.add_ids(folder, known)

    def has_forgotten(self, trip: Listed) -> bool:
        return not self._forgotten.isdisjoint(trip.drive_ids)

    def excludes(self, trip: Listed) -> bool:
        folders = (*self._excluding, *absolute(self._study).parents)
        return any(
            each.whole and each.drive in trip.drive_ids for folder in folders for each in exclusions.listed_in(folder)
        )

    def file_of(self, trip: Listed) -> Path | None:
        """A replay's copy is another trip of the same drive, and does not stand for this one."""
        paths = dict.fromkeys(path for each in trip.drive_ids for path in self._paths.get(each, ()))
        if copies := [copy for copy in readable(paths) if made(copy) == trip.made]:
            return by_drive(copies)[0][0].path
        # An earlier release's trip has no lasting id until its first input.
        empty = (copy for copy in readable([self._study / trip.name]) if not copy.header.drive_ids)
        return next((copy.path for copy in empty if made(copy) == trip.made and _has_no_inputs(copy)), None)

    def recorded_as(self, edition: Edition) -> Copy | None:
        return self._by_recording.get(edition.recorded)

    def place_for(self, trip: Listed) -> Path:
        """Another drive may have its name, as a cloned card's do."""
        stem = trip.name.removesuffix(SUFFIX)
        for name in stem, f"{stem}-{trip.drive_ids[0][:6]}", f"{stem}-{os.urandom(3).hex()}":
            if not os.path.lexists(path := self._study / f"{name}{SUFFIX}"):
                break
            if not readable([path]):
                raise UserError(f"{path} is in the way, and cannot be read as a trip; move it out and pull again")
        return path

    @cached_property
    def _by_recording(self) -> dict[str, Copy]:
        return {Edition.of(copy.path).recorded: copy for copy in readable(self._trips) if copy.header.started}


def _has_no_inputs(copy: Copy) -> bool:
    with Trip(copy.path) as trip:
        return not any(len(span.frames) or len(span.samples) for span in trip.inputs())
