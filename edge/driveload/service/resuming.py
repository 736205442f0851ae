"""Carries the driver, the condition and the prompts over a restart, or offers them where they cannot be assumed."""

import json
import logging
import math
import os
import time
import zlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from driveload.core.driver import Assignment
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.text import one_line
from driveload.estimators.pdt.protocols import PHASES
from driveload.service.config import Config
from driveload.storage.drivers import identity
from driveload.storage.recorder import Recorder
from driveload.storage.resume import RESUME_FILE, SAVE_EVERY_S, Moment, Resume, moment_now, should_resume

log = logging.getLogger(__name__)

SYNCHRONISED = "/run/systemd/timesync/synchronized"  # systemd-timesyncd makes it once it has set the clock
_NO_EVIDENCE = Moment(None, 0.0, None, False)


class Progress(NamedTuple):
    assignment: Assignment
    task: Mapping[str, Any] | None  # with its protocol and brightness
    driven: bool  # since the assignment was set

    @property
    def prompting(self) -> bool:
        """Whether the task is running or paused."""
        return self.task is not None and self.task.get("status") != "stopped"


class Interruption(NamedTuple):
    """A break in a study, which the experimenter must hear of."""

    cause: Literal["restart", "long_stop"]
    progress: Progress
    resumed: bool = False  # by itself
    lost_s: float | None = None  # the most that went unrecorded, where that can be known

    def to_json(self) -> dict[str, Any]:
        study = self.progress.assignment._asdict() | {"prompts": self.progress.prompting}
        return {"cause": self.cause, **study, "resumed": self.resumed, "lost_s": self.lost_s}


class Resumer:
    def __init__(self, saved: Resume | None, config: Config) -> None:
        """If the assignment that the configuration and the options give has changed, it wins."""
        self.offer = _progress_in(saved.study) if saved else None
        self._config = config
        # A checksum, so that the file names no driver but its own.
        self._settings = zlib.crc32(json.dumps(config.assignment).encode())
        unchanged = saved and self.offer and saved.study.get("settings") == self._settings
        self._stopped_at = saved.moment if saved and unchanged else None
        self.lost_s = saved and _seconds_since(saved.moment)
        self._saved: tuple[Progress, bool | None, bool] | None = None
        self._due = 0

    @property
    def undecided(self) -> bool:
        return self._stopped_at is not None

    def resumed(self, under_way: bool | None, gps_time: float | None) -> Progress | None:
        """Gives the offer, once, if the stop is now known to have been short."""
        verdict = self._stopped_at and should_resume(self._stopped_at, _moment(under_way, gps_time))
        if verdict is False:
            self._stopped_at = None
        if not verdict:
            return None
        log.info("the stop was short, so the study goes on")
        if self.offer and (kept := _overruled(self._config, self.offer.assignment)):
            log.warning(
                "it keeps its %s from before the stop, whatever the options and the configuration say; "
                "check with 'driveload status', and change with 'driveload study set'",
                " and ".join(kept),
            )
        return self.withdraw()

    def withdraw(self) -> Progress | None:
        offer, self.offer, self._stopped_at = self.offer, None, None
        return offer

    def save(
        self,
        recorder: Recorder,
        now: int,
        progress: Progress,
        usual: bool,
        under_way: bool | None,
        gps_time: float | None,
    ) -> None:
        """What is `usual` would come back by itself, so it needs no evidence, and leaves the file to the offer."""
        if usual and self.undecided:
            return
        if usual:  # and a stopped task is as the configuration says
            progress, under_way = self.offer or (progress if progress.prompting else progress._replace(task=None)), None
        if (progress, under_way, usual) != self._saved or (now >= self._due and not usual):
            self._saved, self._due = (progress, under_way, usual), now + SAVE_EVERY_S * SECOND
            rest = {"task": progress.task, "driven": progress.driven, "settings": self._settings}
            moment = _NO_EVIDENCE if usual else _moment(under_way, gps_time)
            recorder.save_resume(progress.assignment._asdict() | rest, moment)


def _overruled(config: Config, kept: Assignment) -> list[str]:
    """The fields that it sets otherwise. Not their values, since `forget` cannot take a name out of a log."""
    if identity(config.driver or "") == identity(kept.driver or ""):
        kept = kept._replace(driver=config.driver)
    return [field for field, value in kept._asdict().items() if getattr(config, field) not in (None, value)]


def _moment(under_way: bool | None, gps_time: float | None) -> Moment:
    return moment_now(time.time() if os.access(SYNCHRONISED, os.F_OK) else gps_time, under_way)


def _seconds_since(then: Moment) -> int | None:
    now = _moment(None, None)
    if then.boot is not None and then.boot == now.boot:
        return math.ceil(now.uptime - then.uptime)
    return math.ceil(now.utc - then.utc) if now.utc and then.utc and now.utc > then.utc else None


def _progress_in(saved: Mapping[str, Any]) -> Progress | None:
    try:
        driver, condition = (
            None if saved[key] is None else one_line(key, saved[key]) for key in ("driver", "condition")
        )
        if saved["phase"] in PHASES and isinstance(saved.get("task"), dict | None):
            return Progress(
                Assignment(driver, condition, saved["phase"]), saved.get("task"), saved.get("driven") is not False
            )
    except (KeyError, AttributeError, UserError):
        pass
    log.warning("%s holds no study that can be resumed", RESUME_FILE)
    return None
