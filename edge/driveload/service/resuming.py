"""Carries a study over a restart, and keeps on offer one that cannot be assumed."""

import json
import logging
import os
import time
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from driveload.core.driver import Assignment, one_line
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.estimators.pdt.protocols import PHASES
from driveload.storage.recorder import Recorder
from driveload.storage.resume import RESUME_FILE, SAVE_EVERY_S, Moment, Resume, moment_now, should_resume

log = logging.getLogger(__name__)

SYNCHRONISED = "/run/systemd/timesync/synchronized"  # systemd-timesyncd makes it once it has set the clock
_NO_EVIDENCE = Moment(None, 0.0, None, False)


class Progress(NamedTuple):
    study: Assignment
    task: Mapping[str, Any] | None  # None unless it is running or paused
    driven: bool  # since the study was set


class Resumer:
    def __init__(self, saved: Resume | None, settings: Assignment) -> None:
        """`settings` is the study that the configuration and the options give. If they have changed, they win."""
        self.gps_time: Callable[[], float | None] = lambda: None
        self.offer = _progress_in(saved.study) if saved else None
        # A checksum, so that the file names no driver but its own.
        self._settings = zlib.crc32(json.dumps(settings).encode())
        unchanged = saved and self.offer and saved.study.get("settings") == self._settings
        self._then = saved.moment if saved and unchanged else None
        self._saved: tuple[Progress, bool | None, bool] | None = None
        self._due = 0

    @property
    def undecided(self) -> bool:
        return self._then is not None

    def resumed(self, under_way: bool | None) -> Progress | None:
        """Gives the offer, once, if the stop is now known to have been short."""
        verdict = self._then and should_resume(self._then, self._moment(under_way))
        if verdict is False:
            self._then = None
        if not verdict:
            return None
        log.info("the stop was short, so the study goes on")
        return self.withdraw()

    def withdraw(self) -> Progress | None:
        offer, self.offer, self._then = self.offer, None, None
        return offer

    def save(self, recorder: Recorder, now: int, progress: Progress, usual: bool, under_way: bool | None) -> None:
        """What is `usual` would come back by itself, so it needs no evidence, and leaves the file to the offer."""
        if usual and self.undecided:
            return
        if usual:
            progress, under_way = self.offer or progress, None
        if (progress, under_way, usual) != self._saved or (now >= self._due and not usual):
            self._saved, self._due = (progress, under_way, usual), now + SAVE_EVERY_S * SECOND
            rest = {"task": progress.task, "driven": progress.driven, "settings": self._settings}
            recorder.save_resume(progress.study._asdict() | rest, _NO_EVIDENCE if usual else self._moment(under_way))

    def _moment(self, under_way: bool | None) -> Moment:
        return moment_now(time.time() if os.access(SYNCHRONISED, os.F_OK) else self.gps_time(), under_way)


def _progress_in(saved: Mapping[str, Any]) -> Progress | None:
    try:
        driver, condition = (
            None if saved[key] is None else one_line(key, saved[key]) for key in Assignment._fields[:2]
        )
        if saved["phase"] in PHASES and isinstance(saved.get("task"), dict | None):
            return Progress(
                Assignment(driver, condition, saved["phase"]), saved.get("task"), saved.get("driven") is not False
            )
    except (KeyError, AttributeError, UserError):
        pass
    log.warning("%s holds no study that can be resumed", RESUME_FILE)
    return None
