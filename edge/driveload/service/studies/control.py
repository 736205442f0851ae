"""What the experimenter's requests ask of a runtime, and what a replay can do of it. `Drives` is the car's."""

from typing import TYPE_CHECKING

from driveload.api.protocol import RefusedError
from driveload.core.driver import Driver
from driveload.core.study import Study
from driveload.service.runtime.runtime import Runtime

if TYPE_CHECKING:
    from driveload.pdt.task import Pdt


class StudyControl:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def previous(self) -> Study | None:
        """The study before a stop, where it has not been assumed to go on."""
        return None

    def change(self, study: Study, driver: Driver | None, named: bool) -> None:
        """`driver` is given when another takes over. A recording is one drive, so they do so in the midst of it.

        `named` is whether the request said who drives, even if that is no change.
        """
        if study[1:] != self._runtime.study[1:]:
            raise RefusedError("a replay keeps its condition and phase; `driveload trip set` changes a trip's")
        if driver:
            self._runtime.command("driver", driver.to_json())

    def attend(self) -> None:
        """The experimenter is about to do something that a trip must keep."""

    def start_prompts(self, protocol: str | None) -> None:
        self.task().start(protocol)

    def task(self) -> "Pdt":
        raise RefusedError("there is no light and button; they need `driveload run` with [pdt] in its configuration")

    def release(self, name: str) -> None:
        """Makes sure that nothing more is recorded of this driver."""
