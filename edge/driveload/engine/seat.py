"""Who is driving. It deals a Driver out to the kernel and the estimators, and gathers what they have learnt."""

from collections.abc import Sequence
from dataclasses import replace

from driveload.core.driver import Answers, Driver
from driveload.core.labels import Label
from driveload.core.state import DriverSummary
from driveload.engine.kernel import Kernel
from driveload.engine.timers import Timers


class Seat:
    def __init__(self, kernel: Kernel, timers: Timers, driver: Driver) -> None:
        self._kernel, self._timers = kernel, timers
        kernel.driver = driver
        timers.meet(driver.kept)
        self.name, self.answers = driver.name, driver.answers
        self._kept = driver.kept  # also of the roles that are off
        self.summarise()

    @property
    def driver(self) -> Driver:
        return replace(self._kernel.driver, answers=self.answers, kept={**self._kept, **self._timers.kept})

    def count(self, labels: Sequence[Label]) -> None:
        high = sum(label.value == 1 for label in labels)
        self.answers = Answers(self.answers.low + len(labels) - high, self.answers.high + high)
        self.summarise()

    def summarise(self) -> None:
        low_ratio = self.answers.low_ratio
        self.summary: DriverSummary = {
            "name": self.name,
            "norm_maturity": round((self._kernel if self._kernel.has_norm else self._timers).norm_maturity(), 2),
            "low_ratio": None if low_ratio is None else round(low_ratio, 3),
        }
