"""Where the estimators' slow jobs run. Each answer comes back as a command, so the trip has it."""

import logging
import threading
from collections.abc import Mapping
from queue import SimpleQueue
from typing import Any

from driveload.estimators.base import Job

log = logging.getLogger(__name__)


class Jobs:
    """At once, for a recording, which can wait."""

    def __init__(self) -> None:
        self.answers: SimpleQueue[Mapping[str, Any]] = SimpleQueue()

    def start(self, job: Job) -> None:
        if (answer := job()) is not None:
            self.answers.put(answer)


class JobsOnThreads(Jobs):
    """For the car and for clients, which cannot. Jobs take turns, since a network is for one thread at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._turn = threading.Lock()

    def start(self, job: Job) -> None:
        threading.Thread(target=self._run, args=[job], name="aside", daemon=True).start()

    def _run(self, job: Job) -> None:
        try:
            with self._turn:
                super().start(job)
        except Exception:  # the drive goes on without that estimate
            log.exception("an estimator's job failed")


class RecordedJobs(Jobs):
    """For a trip that is replayed with its own models, and so has the answers among its inputs."""

    def start(self, job: Job) -> None:
        pass
