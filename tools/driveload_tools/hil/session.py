"""One scenario on one rig: what can be seen of the runtime, and waiting for it to change."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driveload.bundle.loading import Bundle
from driveload.core.channels import Channel
from driveload.vehicles.model import Vehicle
from driveload_tools.hil.assisted import assisted_drive
from driveload_tools.hil.onboard.devices import Driver
from driveload_tools.hil.rigs import Rig
from driveload_tools.hil.traffic import Traffic, own_channels

View = dict[str, Any]
LOOK_EVERY_S = 0.1
ANSWER_S = 10.0


class FailedError(Exception):
    """The runtime did not do what the scenario expects."""


@dataclass(frozen=True, slots=True)
class Setting:
    """What a scenario's steps work with."""

    vehicle: Vehicle | None
    file: Path | None  # of the recording; none for the assisted drive, which is simulated when first needed
    devices: tuple[str, ...]
    options: dict[str, str]  # of the runtime's configuration, by dotted key

    @property
    def recording(self) -> Path:
        return self.file or assisted_drive()

    def channels(self) -> list[Channel]:
        """Those that the configuration declares for the client."""
        return own_channels(self.recording, self.vehicle) if "client" in self.devices else []


@dataclass(slots=True)
class Session:
    rig: Rig
    setting: Setting
    bundle: Bundle
    folder: Path  # for the board's trips
    deadline: float = 0.0  # of the step
    running: bool = False
    hangs: int = 0  # each excuses one restart
    given: list[Traffic] = field(default_factory=list)  # by `send`
    trips: list[Path] = field(default_factory=list)
    trip: View | None = None
    _pid: int | None = None
    _restarts: int = 0
    _origin: float | None = None  # the rig's time at the runtime's zero

    @property
    def driver(self) -> Driver:
        assert self.rig.driver
        return self.rig.driver

    def started(self) -> None:
        self.running, self._pid, self.trip = True, None, None

    def look(self) -> View:
        """It fails at what no scenario allows: a frame from the board, or an end that was not asked for."""
        board, has_task = self.rig.board, "task" in self.setting.devices
        view: View = {"trip": self.trip}
        answer = board.runtime.ask([{"request": "status"}, {"request": "ask"}], ANSWER_S) if self.running else None
        if answer:
            pid, (status, asked) = answer
            if pid != self._pid:
                self._meet(pid)
            view |= {name: _by_name(part) for name, part in status.items()} | {"state": asked.get("state")}
        elif self.running and board.runtime.failed():
            raise FailedError("the runtime has ended")
        self.check_bus()
        if "client" in self.setting.devices and (refusal := board.supplier.refusal()):
            raise FailedError(f"the client's samples were refused: {refusal}")
        view["rig"] = {
            "answers": answer is not None,
            "restarts": self._restarts,
            "light": self.driver.sees_light() if has_task else None,
            "sent": self.rig.car.sent(),
            "drift_s": self._drift(view.get("state")),
            "peak_mb": board.runtime.peak_mb() if answer else None,
        }
        return view

    def check_bus(self) -> None:
        if heard := self.rig.car.heard():
            raise FailedError(f"a frame that the rig did not send was on the vehicle's bus: {heard[0]}")

    def until(self, unmet: Callable[[View], str | None]) -> View:
        """Looks until nothing is wrong, or the step's time is up."""
        earlier = ""  # what was wrong when there last was a state, which a stall at the end must not hide
        while problem := unmet(view := self.look()):
            if self.running and not view["rig"]["answers"]:
                problem = f"the runtime does not answer, so {problem}"
            if not self.running or time.monotonic() > self.deadline:
                raise FailedError(problem if view.get("state") else problem + earlier)
            if view.get("state"):
                earlier = f"; before that, {problem}"
            time.sleep(LOOK_EVERY_S)
        return view

    def current(self) -> View:
        return self.until(lambda view: None if view.get("state") else "there is no state of the present")

    def _meet(self, pid: int) -> None:
        self._restarts += self._pid is not None
        self._pid, self._origin = pid, None
        if self._restarts > self.hangs:
            raise FailedError("the runtime has restarted")
        if "task" in self.setting.devices:  # claiming a simulated line resets its pull
            self.driver.leave()
            self.driver.close_contacts(False, True)

    def _drift(self, state: View | None) -> float | None:
        if state is None:
            return None
        origin = time.monotonic() - float(state["t"])
        self._origin = self._origin or origin
        return round(self._origin - origin, 1)


def _by_name(part: Any) -> Any:
    if isinstance(part, list) and all(isinstance(each, dict) for each in part):
        return {each.get("name") or each.get("channel"): each for each in part}
    return part
