"""Whether a replay has estimated anything, and if not, why."""

from driveload.core.channels import DRIVING
from driveload.core.records import SECOND
from driveload.core.state import State
from driveload.estimators.workload import WARM_UP
from driveload.service.runtime.runtime import Runtime


class Evidence:
    """A sink that leaves at the first estimate, so that later ticks cost nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._found = False
        runtime.sinks.append(self)

    def __call__(self, t: int, state: State, line: bytes) -> None:
        distraction = state["distraction"]
        others = (distraction and distraction["level"] != "unknown") or state["forecast"] or state["trust"]
        # A recording of the eyes, the body or ratings alone is made for those other estimates.
        if state["workload"]["level"] != "unknown" or ((others or state["style"]) and not self._heard()):
            self._found = True
            self._runtime.sinks = [sink for sink in self._runtime.sinks if sink is not self]

    def lack(self) -> str | None:
        if self._found:
            return None
        heard, disbelieved = self._heard(), self._runtime.engine.kernel.disbelieved
        if disbelieved:
            return f"too little is left without {', '.join(disbelieved)}; mend what physics contradicts, as said above"
        if not heard:
            return f"it has none of the driving signals: {', '.join(DRIVING)}"
        if (seconds := self._runtime.now / SECOND) <= WARM_UP / SECOND:
            return f"it lasts {seconds:g} s, and an estimate takes over a second; check the unit of its time"
        if set(heard) <= {"accelerator", "brake"}:
            return f"{' and '.join(heard)} alone cannot say that all is calm; add the speed"
        return (
            f"of the driving signals it has {', '.join(heard)}, but the model never had enough of them valid and "
            "fresh for a second; see `stale` in the states, or run: driveload vehicle check"
        )

    def _heard(self) -> list[str]:
        latest = self._runtime.engine.kernel.signals.latest()
        return [name for position, name in enumerate(DRIVING) if position in latest]
