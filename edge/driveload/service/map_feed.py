"""Follows the car on the map. What it finds reaches the engine as commands, so a trip replays without the map."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from driveload.core.errors import UserError
from driveload.core.route import Route
from driveload.engine.engine import Engine
from driveload.roads.fixes import CHANNELS, Fix, Fixes, context_changes
from driveload.roads.table import RoadTable

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1.0  # for a new table, while no fix comes


class MapFeed:
    """For a recording, which can wait for the disk, and which a bad map ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._table: RoadTable | None = None
        self._problem: str | None = None
        self._fixes = Fixes()
        self._found: SimpleQueue[Route] = SimpleQueue()
        self.unmatched: str | None = "has no latitude and longitude"  # why no road has been found so far
        self._begin()

    def update(self, t: int, engine: Engine) -> dict[str, Any] | None:
        """After each tick: the data of a `context` command, if the engine needs one."""
        if t == 0:  # a new drive's engine knows nothing yet
            self._fixes = Fixes()
        if fix := self._fixes.take(t, *map(engine.reading, CHANNELS)):
            self._ask(fix)
        found = None
        while not self._found.empty():
            found = self._found.get()
            self.unmatched = None if found.road or not self.unmatched else "is on none of the map's roads"
        return None if found is None else context_changes(found, engine.mapped_route)

    def status(self) -> dict[str, Any]:
        state = "failed" if self._problem else "ok" if self._table else "checking"
        return {"path": str(self._path), "state": state, "problem": self._problem}

    def close(self) -> None:
        if self._table:
            self._table.close()

    def _begin(self) -> None:
        self._table = RoadTable.verified(self._path)

    def _ask(self, fix: Fix) -> None:
        if self._table:
            self._found.put(self._table.route(fix))


class LiveMapFeed(MapFeed):
    """For the car: the file is touched only by a thread of its own, which takes up a new one once it is whole.

    Without a good one the drive goes on.
    """

    def close(self) -> None:
        self._asked.put(None)

    def _begin(self) -> None:
        self._asked: SimpleQueue[Fix | None] = SimpleQueue()
        threading.Thread(target=self._work, name="map", daemon=True).start()

    def _ask(self, fix: Fix) -> None:
        self._asked.put(fix)

    def _work(self) -> None:
        tried: object = ()
        fix, answered = None, True
        while True:
            if (present := _version_of(self._path)) != tried:
                tried, answered = present, False  # a car that stands would not ask again
                self._attempt(self._open_again)
            if fix and not answered and self._asked.empty():  # else the car has moved on
                self._attempt(partial(super()._ask, fix))
                answered = True
            with suppress(Empty):
                fix, answered = self._asked.get(timeout=_LOOK_EVERY_S), False
                if fix is None:
                    break
        self._drop()

    def _open_again(self) -> None:
        self._drop()
        super()._begin()
        if self._problem:
            log.info("%s: the map is in use again", self._path)
        self._problem = None

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except UserError as error:
            if not self._problem:
                log.warning("driving without a map: %s", error)
            self._problem = str(error)
            self._drop()
            self._found.put(Route())

    def _drop(self) -> None:
        super().close()
        self._table = None


def _version_of(path: Path) -> tuple[int, int, int] | None:
    """It changes when the file is written to or replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
