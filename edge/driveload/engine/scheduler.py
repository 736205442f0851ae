"""Runs the table of estimators, each when it is due, and holds what they last published."""

from collections.abc import Mapping, Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.core.channels import Channels
from driveload.core.features import Feature
from driveload.core.records import Event
from driveload.engine.kernel import Kernel
from driveload.estimators.base import JOB_ANSWER, OFF, Estimator, Job, Options, Snapshot
from driveload.estimators.components.inputs import NormKeeper
from driveload.estimators.table import ESTIMATORS, ROLES


class Jobs:
    """Runs the estimators' slow work at once, as for a recording, which can wait."""

    def __init__(self) -> None:
        self.answers: SimpleQueue[Mapping[str, Any]] = SimpleQueue()

    def start(self, job: Job) -> None:
        if (answer := job()) is not None:
            self.answers.put(answer)

    def take_answers(self) -> list[tuple[str, Mapping[str, Any]]]:
        """Those that have come, as commands for the next tick."""
        return [(JOB_ANSWER, self.answers.get()) for _ in range(self.answers.qsize())]


class Scheduler:
    def __init__(self, options: Options, estimators: Sequence[Estimator] | None = None) -> None:
        """Runs those of the table that are not switched off, unless it is given others."""
        if estimators is None:
            estimators = [kind(options) for kind in ESTIMATORS if options.use.get(kind.role) != OFF]
        self._estimators = estimators
        self._keeping_norms = [each for each in estimators if isinstance(each, NormKeeper)]
        self._due = {estimator.role: 0 for estimator in self._estimators}
        self.due = 0  # when the first of them is
        self.published: dict[str, Any] = dict.fromkeys(ROLES)
        self.objection: str | None = None
        self.eyes_in_demand = False

    def load(self, bundle: Bundle, channels: Channels) -> list[Feature]:
        """Returns the features that they want."""
        for estimator in self._estimators:
            estimator.load(bundle)
        return [feature for estimator in self._estimators for feature in estimator.features_in(channels)]

    def attach(self, kernel: Kernel) -> None:
        for estimator in self._estimators:
            estimator.positions = np.array(kernel.positions(estimator.features), np.intp)

    @property
    def saved(self) -> dict[str, Any]:
        return {estimator.role: estimator.saved for estimator in self._estimators if estimator.saved is not None}

    def norm_maturity(self) -> float:
        return max([0.0] + [estimator.norm_maturity() for estimator in self._keeping_norms])

    def begin_driver(self, saved: Mapping[str, Any]) -> None:
        """Nothing that was published of one driver is left standing for the next."""
        for estimator in self._estimators:
            estimator.begin_driver(saved.get(estimator.role))
            self.wake(estimator.role)
        self.published = dict.fromkeys(ROLES)

    def wake(self, role: str) -> None:
        """Makes it due at this tick."""
        if role in self._due:
            self.due = self._due[role] = 0

    def take(self, event: Event) -> None:
        for estimator in self._estimators:
            if event.kind in estimator.event_kinds:
                estimator.take(event)

    def run(self, snapshot: Snapshot) -> None:
        t, due, objection, self.eyes_in_demand = snapshot.t, self._due, None, False
        for estimator in self._estimators:
            role = estimator.role
            if t >= due[role]:
                due[role] = t - t % estimator.every + estimator.every
                self.published[role] = estimator.update(snapshot)
            objection = objection or estimator.objection
            self.eyes_in_demand |= estimator.eyes_in_demand
        self.due, self.objection = min(due.values()) if due else 2**63, objection
