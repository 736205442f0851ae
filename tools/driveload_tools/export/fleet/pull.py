"""Bringing boards' trips into a study. A file there is replaced only by one that has all that it had."""

import logging
import re
import shutil
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload.storage.copies import Copy
from driveload.storage.editions import Edition, made, supersedes
from driveload.storage.files import sync_folder
from driveload.storage.schema import SUFFIX, side_files
from driveload_tools.export.fleet.board_trips import BoardTrips, Listed
from driveload_tools.export.fleet.holdings import Holdings
from driveload_tools.export.fleet.link import BrokenLinkError
from driveload_tools.export.fleet.ssh import Ssh

log = logging.getLogger(__name__)

_PLAIN_NAME = re.compile(rf"\w[\w.-]{{0,120}}{re.escape(SUFFIX)}", re.ASCII)
_MOVE_IT = "move it out of the study and pull again"


class Puller:
    """Several boards may be pulled at once, each on a thread."""

    def __init__(self, study: Path, ssh: Ssh, progress: Callable[[int], object]) -> None:
        self._study, self._ssh, self._progress = study, ssh, progress
        self._holdings = Holdings(study)
        self._locks: dict[str, threading.Lock] = {}

    def pull(self, host: str) -> str:
        """A summary, which is raised as a UserError if any trip could not be had."""
        tally: Counter[str] = Counter()
        received, failures = 0, []
        try:
            with self._ssh.run(host, "trip", "send") as link:
                board = BoardTrips(link, self._progress)
                listed = board.listed()
                self._holdings.learn_names(listed)
                for trip in listed:
                    try:
                        # One board may be given under two names, and a cloned card gives two boards the same trips.
                        with self._locks.setdefault(trip.name.lower(), threading.Lock()):
                            outcome, size = self._take(board, trip, host)
                    except BrokenLinkError:
                        raise
                    except (UserError, OSError) as error:
                        outcome, size = "failed", 0
                        failures.append(f"{trip.name:.130}: {error}")
                    tally[outcome] += 1
                    received += size
                link.finish()
        except BrokenLinkError as error:
            if not tally:
                raise
            failures.insert(0, str(error))
        summary = ", ".join(f"{count} {outcome}" for outcome, count in tally.items()) or "no trips"
        summary += f" ({received / 1e6:.1f} MB)" if received else ""
        for failure in failures[1:]:
            log.warning("%s: %s", host, for_terminal(failure))
        if failures:
            raise UserError(f"{summary}; {failures[0]}")
        return summary

    def _take(self, board: BoardTrips, trip: Listed, host: str) -> tuple[str, int]:
        """The outcome, and the bytes that it took."""
        if not _PLAIN_NAME.fullmatch(trip.name):
            raise UserError("not a plain name for a trip; rename it on the board")
        if trip.edition is None:
            raise UserError(trip.problem)
        if trip.drive_ids:
            return self._take_drive(board, trip, trip.edition, host)
        if known := self._holdings.recorded_as(trip.edition):
            return self._take_drive(board, self._seen_as(trip, known), trip.edition, host)
        # The board does not say which drive it is, so the trip has to be looked at.
        part = _part_for(self._study / trip.name)
        size = board.fetch(trip.name, part)
        try:
            outcome, more = self._take_drive(board, self._seen_as(trip, Copy.of(part)), Edition.of(part), host, part)
        finally:
            part.unlink(missing_ok=True)
        return outcome, size + more

    def _seen_as(self, trip: Listed, copy: Copy) -> Listed:
        trip = trip._replace(drive_ids=copy.ids, made=made(copy))
        self._holdings.learn_names([trip])
        return trip

    def _take_drive(
        self, board: BoardTrips, trip: Listed, edition: Edition, host: str, part: Path | None = None
    ) -> tuple[str, int]:
        """`part` has the trip, if it has been fetched."""
        if self._holdings.has_forgotten(trip):
            board.mark(trip.name, edition.fingerprint)
            log.warning("%s: still has %s, a drive that the study has forgotten; delete it there too", host, trip.name)
            return "forgotten", 0
        with self._locks.setdefault(trip.drive_ids[0], threading.Lock()):  # two boards may call one drive differently
            path = self._holdings.file_of(trip)
            if path is None and self._holdings.excludes(trip):
                return "excluded", 0
            ours = Edition.of(path) if path else None
            if ours == edition and trip.pulled:
                return "had already", 0
            if ours and not edition.follows(ours):
                if ours.recorded == edition.recorded:
                    return "kept as amended here", 0
                raise UserError(f"{path} was amended here, and the board's differs; {_MOVE_IT}, then repeat `trip set`")
            path = path or self._holdings.place_for(trip)
            part = part or _part_for(path)
            size = board.fetch(trip.name, part)
            fetched = _put_in_place(part, path)
            self._holdings.add(path)
        if _mark(board, trip.name, fetched):
            return "still open on the board", size
        return "new" if ours is None else "updated" if size or ours != fetched else "had already", size


def _mark(board: BoardTrips, name: str, fetched: Edition) -> bool:
    """Says whether the trip is still open."""
    try:
        return board.mark(name, fetched.fingerprint)
    except BrokenLinkError:
        raise
    except UserError as error:
        raise UserError(f"copied, but not marked as pulled, so the quota will keep it; {error}") from None


def _put_in_place(part: Path, path: Path) -> Edition:
    try:
        fetched = Edition.of(part)
        if path.exists() and (side_files(path) or not supersedes(part, path)):
            raise UserError(f"{path} has what the board's lacks, so it is kept as it is")
    except UserError:
        part.unlink()
        raise
    real = path.resolve()  # a link stays a link
    part.replace(real)
    sync_folder(real.parent)
    return fetched


def _part_for(path: Path) -> Path:
    """Where a trip arrives. It starts as what a cut transfer left, or else as the copy that is here."""
    part = path.resolve().with_name(f"{path.name}.part")
    if not part.exists():
        part.touch(0o600, exist_ok=False)
        if path.exists():
            shutil.copyfile(path, part)
    return part
