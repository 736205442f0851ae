"""The one table of requests. A handler's keyword-only parameters are its fields, and it returns its reply.

A handler runs between ticks and must not wait. It changes an engine only by `runtime.command` or `runtime.supply`.
"""

import difflib  # noqa: F401 (`suggest` would read it from the disk in mid-drive)
from collections.abc import Callable
from http import HTTPStatus
from types import EllipsisType
from typing import TYPE_CHECKING, Annotated, Any, Literal

from driveload.api.connection import Connection
from driveload.api.protocol import MAX_TEXT, Json, RefusedError, checked_message
from driveload.core.advice import RoadCondition
from driveload.core.assisted import EventType, Style
from driveload.core.labels import Profile
from driveload.core.messages import MESSAGE
from driveload.core.records import SECOND
from driveload.core.route import checked
from driveload.core.settings import is_number, rule, within
from driveload.core.state import Road
from driveload.core.text import one_line
from driveload.estimators.pdt.protocols import WindowTrouble
from driveload.service.samples import supply
from driveload.service.session import Session

if TYPE_CHECKING:
    from driveload.service.plan_steps import PlanSteps


LONGEST_CONTEXT_S = 24 * 3600
_LASTING = rule(lambda s: 0 < s <= LONGEST_CONTEXT_S, f"must be more than 0 and at most {LONGEST_CONTEXT_S} seconds")
MOST_EDGES = 200
_LATEST_MS = 10**13


def subscribe(session: Session, client: Connection, *, rate: Literal[10, 5, 2, 1] = 10, tell_end: bool = False) -> Json:
    client.subscribe(SECOND // rate, tell_end)
    return {}


def ask(
    session: Session,
    client: Connection,
    *,
    priority: str = MESSAGE.priority,
    duration: float = MESSAGE.duration,
    modality: str = MESSAGE.modality,
) -> Json:
    message = checked_message(0, priority, duration, modality=modality)
    state, has_room = session.state, session.runtime.engine.has_room
    critical = message.priority == "critical"
    if session.is_behind():
        return {"gate": "open" if critical else "hold", "why": {"reason": "runtime_late", "signals": []}, "state": None}
    passes = critical or has_room(message.priority, duration, message.modality)
    gate, why = state["gate"], state["why"]
    if message.modality == "visual":
        gate, why = state["visual"]["gate"], {"reason": state["visual"]["reason"], "signals": []}
    if message == MESSAGE or passes == (gate == "open"):
        return {"gate": gate, "why": why, "state": state}
    reason = "duration" if passes == has_room(MESSAGE.priority, duration, message.modality) else "priority"
    return {"gate": "open" if passes else "hold", "why": {"reason": reason, "signals": []}, "state": state}


def submit(
    session: Session,
    client: Connection,
    *,
    text: str = "",
    priority: str = MESSAGE.priority,
    duration: float = MESSAGE.duration,
    deadline: float = MESSAGE.deadline,
    pausable: bool = False,
    modality: str = MESSAGE.modality,
    detached: bool = False,
) -> Json:
    owner = None if detached else client
    return {"message": session.messages.submit(owner, text, priority, duration, deadline, pausable, modality)}


def cancel(session: Session, client: Connection, *, message: int) -> Json:
    session.messages.cancel(message)
    return {}


def set_driver(session: Session, client: Connection, *, driver: str | None) -> Json:
    return {"driver": set_study(session, client, driver=driver)["driver"]}


def set_study(
    session: Session,
    client: Connection,
    *,
    driver: str | EllipsisType | None = ...,
    condition: str | EllipsisType | None = ...,
    phase: Literal["main", "practice"] | EllipsisType = ...,
) -> Json:
    if session.plan:
        wanted = {"driver": driver, "condition": condition or None, "phase": phase}
        session.plan.resume(**{field: value for field, value in wanted.items() if value is not ...})
        return session.runtime.assignment._asdict()
    assignment = session.runtime.assignment
    if condition is not ...:
        assignment = assignment._replace(condition=one_line("condition", condition) if condition else None)
    if phase is not ...:
        assignment = assignment._replace(phase=phase)
    successor = None if driver is ... else session.drivers.successor(driver)
    if successor:
        assignment = assignment._replace(driver=successor.name)
    if driver is not ... and condition is ... and phase is ...:
        assignment = session.control.study_of(assignment.driver)
    session.control.change(assignment, successor, driver is not ...)
    return session.runtime.assignment._asdict()


def dismiss(session: Session, client: Connection) -> Json:
    session.control.dismiss()
    return {}


def pdt(
    session: Session,
    client: Connection,
    *,
    action: Literal["start", "pause", "stop"] | EllipsisType = ...,
    protocol: Literal["paper", "iso"] | None = None,
    brightness: float | None = None,
) -> Json:
    task = session.control.task()
    if action is ... and brightness is None:
        raise RefusedError("'action' is missing; give start, pause or stop")
    if protocol and action != "start":
        raise RefusedError("'protocol' goes only with the action start")
    if action == "start" and session.plan:
        session.plan.check_driving()
    if brightness is not None:
        session.control.set_brightness(brightness)
    if action == "start":
        session.control.start_prompts(protocol)
    elif action == "pause":
        task.pause()
    elif action == "stop":
        task.stop()
    return task.health()


def _are_edges(edges: list[Any]) -> bool:
    return len(edges) <= MOST_EDGES and all(
        isinstance(edge, list)
        and len(edge) == 3
        and edge[0] in ("on", "off", "down", "up")
        and is_number(edge[1])
        and abs(edge[1]) <= _LATEST_MS
        and type(edge[2]) is int
        for edge in edges
    )


def screen(
    session: Session,
    client: Connection,
    *,
    window: str,
    number: int,
    now: Annotated[float, within(0, _LATEST_MS)],
    edges: Annotated[list[Any], rule(_are_edges, f"must be up to {MOST_EDGES} of [on|off|down|up, time, cue]")],
    answer: Literal["key", "touch", "wheel"],
    trouble: WindowTrouble | None = None,
) -> Json:
    task = session.control.task()
    from driveload.pdt.screen import Report  # which only a runtime with a task has loaded

    return task.take_report(Report(window, number, now, edges, answer, trouble))


def _plan_at(session: Session, step: int | None) -> "PlanSteps":
    if session.plan is None:
        raise RefusedError("there is no plan; give its file to `driveload lab`, or as `plan` in the configuration")
    session.plan.check_step(step)
    return session.plan


def plan(
    session: Session,
    client: Connection,
    *,
    action: Literal["choose", "next", "repeat"] = "next",
    participant: str | None = None,
    step: int | None = None,
) -> Json:
    steps = _plan_at(session, step)
    if (action == "choose") != (participant is not None):
        raise RefusedError("'participant' and the action choose go together")
    if participant is not None:
        steps.choose(participant)
    elif action == "next":
        steps.advance()
    else:
        steps.repeat()
    return steps.status()


def fill_in(session: Session, client: Connection, *, question: str, value: int | None, step: int | None = None) -> Json:
    _plan_at(session, step).fill_in(question.lower(), value)
    return {}


def flash(session: Session, client: Connection, *, purpose: Literal["sync", "test"] = "sync") -> Json:
    task = session.control.task()
    if not session.plan:  # between a plan's drives, the light is only being tried out
        session.control.attend()
    task.flash(purpose)
    return {}


def _need_trip(session: Session) -> None:
    if session.plan:
        session.plan.check_driving()
    session.control.attend()


def marker(session: Session, client: Connection, *, text: str) -> Json:
    text = one_line("text", text, MAX_TEXT)
    _need_trip(session)
    session.runtime.command("marker", {"text": text})
    marked, recording = session.runtime.markers()[-1], session.status["recording"]()
    if recording and recording["state"] == "failing":
        raise RefusedError(
            f"the marker at {marked['t']} s is not saved, and waits in memory for the disk: {recording['problem']}",
            HTTPStatus.INSUFFICIENT_STORAGE,
        )
    return marked


def forget(session: Session, client: Connection, *, driver: str, remove: bool = True) -> Json:
    name = one_line("driver", driver)
    if remove and session.plan:
        session.plan.forget(name)
    reply = session.forgetter.forget(name, remove, session.control)
    if remove:
        session.questions.forget(name)
    return reply


def mark_event(session: Session, client: Connection, *, type: EventType | None) -> Json:
    _need_trip(session)
    return session.questions.mark(type)


def set_style(session: Session, client: Connection, *, style: Style | None) -> Json:
    session.questions.set_style(style)
    return {}


def give_answer(
    session: Session,
    client: Connection,
    *,
    question: str,
    value: int | None,
    event: int | None = None,
    drive: str | None = None,
) -> Json:
    session.questions.answer(drive, event, question.lower(), value)
    return {}


def set_context(
    session: Session,
    client: Connection,
    *,
    road: Road | EllipsisType | None = ...,
    profile: Profile | EllipsisType | None = ...,
    speed_limit: float | EllipsisType | None = ...,
    junction_m: float | EllipsisType | None = ...,
    give_way: bool | EllipsisType | None = ...,
    ahead: list[Any] | EllipsisType | None = ...,
    road_condition: RoadCondition | EllipsisType | None = ...,
    lasts: Annotated[float, _LASTING] = 30,
) -> Json:
    route = {"road": road, "speed_limit": speed_limit, "junction_m": junction_m, "give_way": give_way, "ahead": ahead}
    try:
        context = {field: checked(field, value) for field, value in route.items() if value is not ...}
    except ValueError as error:
        raise RefusedError(str(error)) from None
    others = {"profile": profile, "road_condition": road_condition, "lasts": lasts}
    session.runtime.command("context", context | {field: value for field, value in others.items() if value is not ...})
    return {}


def samples(
    session: Session,
    client: Connection,
    *,
    values: dict[str, Any],
    rate: float | None = None,
    t: float | list[Any] | None = None,
) -> Json:
    supply(session, values, rate, t)
    return {}


def reload_model(session: Session, client: Connection) -> Json:
    if session.models is None:
        raise RefusedError("a replay keeps its model; only `driveload run` uses installed ones")
    session.models.reload()
    return {}


def status(session: Session, client: Connection) -> Json:
    reply = {name: part() for name, part in session.status.items()}
    # These two outputs are also where the page and other clients look for them.
    if voice := reply["outputs"].get("voice"):
        reply["voice"] = voice
    if can_out := reply["outputs"].get("can_out"):
        reply["buses"] = [*reply["buses"], {"name": "can_out", "interface": can_out["target"], **can_out}]
    return reply


def history(session: Session, client: Connection, *, after: float | None = None) -> Json:
    seconds = [second for second in session.history if after is None or second.t > after]
    return {
        "seconds": [(second.t, second.p_high, second.level, second.gate) for second in seconds],
        "details": [(second.reason, *second.thresholds) for second in seconds],
    }


REQUESTS: dict[str, Callable[..., Json]] = {
    "subscribe": subscribe,
    "ask": ask,
    "submit": submit,
    "cancel": cancel,
    "set_driver": set_driver,
    "set_study": set_study,
    "dismiss": dismiss,
    "pdt": pdt,
    "screen": screen,
    "plan": plan,
    "fill_in": fill_in,
    "flash": flash,
    "marker": marker,
    "forget": forget,
    "event": mark_event,
    "set_style": set_style,
    "answer": give_answer,
    "set_context": set_context,
    "samples": samples,
    "reload_model": reload_model,
    "status": status,
    "history": history,
}
