"""What a step can do. An action's keyword-only parameters are its keys in a scenario."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

from driveload.bundle.container import SPARE_BYTE
from driveload_tools.hil import comparisons
from driveload_tools.hil.rigs import Need
from driveload_tools.hil.session import FailedError, Session, View
from driveload_tools.hil.traffic import Traffic, requests_of, traffic_of

UNREAD_FRAMES = 200  # the least queue that a kernel gives holds more
FLOODS_S = (2, 4, 8, 16, 32, 64)
REACTION_S = 0.3
PRESS_S = 0.15
LIT_S = 2.5  # a little longer than any prompt's light


def start(session: Session) -> None:
    session.rig.board.runtime.start()
    session.started()
    session.current()


def stop(session: Session) -> None:
    session.look()
    session.running = False
    if not session.rig.board.runtime.stop():
        raise FailedError("the runtime did not end well when told to")
    comparisons.fetch(session)


def wait(session: Session, *, seconds: float) -> None:
    """By the runtime's own ticks, so that what is seen next was made afterwards."""
    end = session.current()["state"]["t"] + seconds
    session.deadline += seconds
    session.until(lambda view: None if (view.get("state") or {"t": 0})["t"] >= end else "its ticks have stopped")


def request(session: Session, *, name: str, fields: dict[str, Any] | None = None) -> None:
    """TOML has no null, so "null" stands for it."""
    session.current()
    given = {key: None if value == "null" else value for key, value in (fields or {}).items()}
    answer = session.rig.board.runtime.ask([{**given, "request": name}], session.rig.patience)
    if answer is None or answer[1][0].get("type") == "error":
        raise FailedError(answer[1][0]["error"] if answer else "the runtime does not answer")


def play(session: Session, *, start: float = 0, end: float | None = None) -> None:
    traffic, setting = _traffic(session, start, end), session.setting
    if "client" in setting.devices:
        assert setting.vehicle
        session.rig.board.supplier.play(*requests_of(setting.recording, setting.vehicle, start, end))
    session.rig.car.play(traffic.times, traffic.packets)


def silence(session: Session) -> None:
    session.rig.car.silence()
    session.rig.board.supplier.silence()


def send(session: Session, *, start: float = 0, end: float | None = None) -> None:
    """Once, and as fast as the runtime takes it, so that no stall can lose a frame."""
    traffic, car = _traffic(session, start, end), session.rig.car
    car.silence()
    packets, wanted = traffic.packets, traffic.wanted.nonzero()[0].tolist()
    edges = [0, *wanted[UNREAD_FRAMES::UNREAD_FRAMES], len(packets)]
    before, allowed = _counted(_listening(session)), session.deadline - time.monotonic()
    for number, (first, last) in enumerate(pairwise(edges), 1):
        if car.send(packets[first:last]) < last - first:
            session.check_bus()
            raise FailedError("the bus does not take the rig's frames")
        session.deadline = time.monotonic() + allowed
        _await_count(session, before + min(number * UNREAD_FRAMES, len(wanted)))
    session.given.append(traffic)


def flood(session: Session) -> None:
    """Sends flat out while the runtime is suspended, until frames are lost. Each must then be read or counted."""
    traffic, car, runtime = _traffic(session, 0, None), session.rig.car, session.rig.board.runtime
    packet = traffic.packets[traffic.wanted.argmax()]
    car.silence()
    wait(session, seconds=1)
    view = _listening(session)
    before, lost_before = _counted(view) - car.sent(), view["buses"]["main"]["dropped"]

    def uncounted(view: View) -> str | None:
        missing = before + car.sent() - _counted(view)
        if missing > 0:
            car.send([packet])  # the kernel tells of a loss with the next frame
            time.sleep(1)
        return f"frames neither read nor counted as lost: {missing}" if missing else None

    with ExitStack() as stack:
        runtime.set_watchdog(False)  # a slow rig needs longer to fill the queue than the watchdog allows
        stack.callback(runtime.set_watchdog, True)
        stack.callback(runtime.suspend, False)
        for seconds in FLOODS_S:
            runtime.suspend(True)
            car.flood(packet, seconds)
            runtime.suspend(False)
            session.deadline += seconds
            if session.until(uncounted)["buses"]["main"]["dropped"] > lost_before:
                wait(session, seconds=1)  # in which it feeds the watchdog
                return
    raise FailedError("the rig cannot send fast enough for a frame to be lost")


def link(session: Session, *, up: bool) -> None:
    session.rig.board.faults.set_link(up)


def interface(session: Session, *, present: bool) -> None:
    session.rig.board.faults.set_interface(present)


def clock(session: Session, *, seconds: float) -> None:
    session.rig.board.faults.step_clock(seconds)


def disk(session: Session, *, full: bool) -> None:
    faults = session.rig.board.faults
    (faults.fill_disk if full else faults.free_disk)()


def hang(session: Session) -> None:
    session.current()
    session.hangs += 1
    session.rig.board.runtime.suspend(True)


def push(session: Session, *, bundle: Path | None = None, damage: Literal["byte", "cut"] | None = None) -> None:
    """A damaged bundle must be refused, and any other taken."""
    content = bytearray(bundle.read_bytes() if bundle else session.bundle.content)
    if damage == "cut":
        del content[len(content) // 2 :]
    elif damage:
        content[SPARE_BYTE] ^= 1  # which only the checksum guards, whatever the bundle holds
    taken, output = session.rig.board.runtime.install(bytes(content))
    if taken == bool(damage) or "Traceback" in output:
        raise FailedError(f"the board {'took' if taken else 'refused'} the bundle: {output}")


def gps(session: Session, *, speed: float = 0, plugged: bool = True) -> None:
    if plugged:
        session.rig.board.gps.serve(speed)
    else:
        session.rig.board.gps.unplug()


def imu(session: Session, *, yaw_rate: float = 0, lateral_accel: float = 0) -> None:
    session.rig.board.imu.serve(yaw_rate, lateral_accel)


def button(session: Session, *, state: Literal["released", "held", "unplugged"]) -> None:
    session.driver.close_contacts(state == "held", state == "released")


def prompt(session: Session, *, press: bool) -> None:
    """Sees the light come and go, and presses or not. A prompt that a stall has spoilt is followed by another."""
    outcome, last = "hit" if press else "miss", None
    while not last or last["void"] or last["outcome"] != outcome:
        try:
            last = _meet_prompt(session, press)
        except FailedError as error:
            if last is None:
                raise
            raise FailedError(f"the prompt was not judged a {outcome} with a label: {last}; then {error}") from None


def _meet_prompt(session: Session, press: bool) -> View:
    _await_light(session, False)
    seen = _await_light(session, True)
    if press:
        time.sleep(REACTION_S)
        button(session, state="held")
        time.sleep(PRESS_S)
        button(session, state="released")
    _await_light(session, False)
    return _await_judgement(session, seen["state"]["t"] - LIT_S)


def _await_judgement(session: Session, after: float) -> View:
    def judged(view: View) -> View:
        return ((view.get("state") or {}).get("pdt") or {}).get("last") or {"onset": after}

    return judged(session.until(lambda view: None if judged(view)["onset"] > after else "the prompt was not judged"))


def _await_light(session: Session, lit: bool) -> View:
    problem = f"the light stays {'off' if lit else 'on'}"
    return session.until(lambda view: None if view["rig"]["light"] == lit and view.get("state") else problem)


def _traffic(session: Session, start: float, end: float | None) -> Traffic:
    assert session.setting.vehicle
    return traffic_of(session.setting.recording, session.setting.vehicle, start, end)


def _listening(session: Session) -> View:
    def deaf(view: View) -> str | None:
        bus = view.get("buses", {}).get("main", {})
        return None if bus.get("state") in ("up", "silent") else f"it is not listening: {bus.get('problem')}"

    return session.until(deaf)


def _counted(view: View) -> int:
    bus = view.get("buses", {}).get("main", {})
    return int(bus.get("frames", 0) + bus.get("dropped", 0))


def _await_count(session: Session, count: int) -> None:
    session.until(lambda view: None if _counted(view) >= count else f"it has {_counted(view)} of {count} frames")


class Action(NamedTuple):
    do: Callable[..., None]
    needs: Need | None = None  # of the rig
    uses: str | None = None  # of the scenario: a device, or "vehicle"
    running: bool | None = None  # whether the runtime must be running, or must not


ACTIONS = {
    action.do.__name__: action
    for action in (
        Action(start, running=False),
        Action(stop, running=True),
        Action(wait, running=True),
        Action(request, running=True),
        Action(play, uses="vehicle"),
        Action(silence, uses="vehicle"),
        Action(send, uses="vehicle", running=True),
        Action(flood, "queue", "vehicle", running=True),
        Action(link, "link", "vehicle"),
        Action(interface, "interface", "vehicle"),
        Action(clock, "clock"),
        Action(disk, "disk"),
        Action(hang, "watchdog", running=True),
        Action(push),
        Action(gps, uses="gps"),
        Action(imu, uses="imu"),
        Action(button, uses="task", running=True),
        Action(prompt, uses="task", running=True),
        Action(comparisons.same_samples, uses="vehicle", running=False),
        Action(comparisons.same_states, running=False),
        Action(comparisons.same_posteriors, "board", "vehicle"),
    )
}
