"""How each signal is, for the status and the page."""

from collections.abc import Iterator
from typing import Literal

from driveload.core.records import MISSING, SECOND
from driveload.core.state import SignalHealth, State
from driveload.engine.kernel import Kernel


def signal_health(kernel: Kernel, state: State) -> Iterator[SignalHealth]:
    """Of each channel that the profile names or a source has given. `state` is the latest."""
    latest = kernel.signals.latest()
    for position, channel in enumerate(kernel.channels):
        name, stale = channel.name, channel.name in state["stale"]
        if position in latest:
            t, period, value = latest[position]
            yield {
                "channel": name,
                "state": _condition(name, kernel, state),
                "value": None if stale or value == MISSING else round(value * channel.step, channel.decimals),
                "unit": channel.unit,
                "rate_hz": round(SECOND / period, 1) if period else None,
                "age_s": round(max(state["t"] - t / SECOND, 0), 2),
            }
        elif stale:
            yield SignalHealth(channel=name, state="absent", value=None, unit=channel.unit, rate_hz=None, age_s=None)


def _condition(name: str, kernel: Kernel, state: State) -> Literal["ok", "stale", "frozen", "contradicted"]:
    if name in kernel.disbelieved:
        return "contradicted"
    return "frozen" if name in state["frozen"] else "stale" if name in state["stale"] else "ok"
