"""Takes participants through a study's plan. It records only their drives, and adds their answers to the trips."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from driveload.api.protocol import Json, NotYetError, RefusedError, unknown
from driveload.core.driver import Assignment
from driveload.core.errors import UserError
from driveload.core.plan import Plan
from driveload.core.questionnaires import FILLED_IN, TLX_PAIRS, Question, Questionnaire
from driveload.core.records import SECOND, Event
from driveload.core.text import one_line
from driveload.pdt.settings import SCREEN, PdtSettings
from driveload.service.runtime import Runtime
from driveload.service.studies import KnownDrivers, StudyControl
from driveload.storage.drivers import identity
from driveload.storage.participants import Participant, save_participant
from driveload.storage.writer import amend, append_events

log = logging.getLogger(__name__)

SAVE_EVERY_S = 5


def task_settings(plan: Plan, configured: PdtSettings | None) -> PdtSettings | None:
    if isinstance(plan.detection_task, str):
        return replace(configured or PdtSettings(protocol="iso"), board=SCREEN, stimulus=plan.detection_task)
    if plan.detection_task and configured is None:
        raise UserError('the plan has detection_task = true, but no light is wired; write "light" or "tone" instead')
    return configured


def check_orders(plan: Plan, participants: Sequence[Participant]) -> None:
    """Against a plan that has been edited since. It names nobody, as `forget` cannot reach the system's log."""

    def lacking(conditions: Iterable[str | None]) -> str:
        return ", ".join(sorted({f"'{each}'" for each in conditions if each and each not in plan.conditions}))

    if names := lacking(each for who in participants for each in who.order[who.position + (who.stage == "ended") :]):
        raise UserError(
            f"a participant has yet to drive {names}, which the plan no longer has; put that back in the plan, "
            "or begin a new study in another folder with --data"
        )
    if names := lacking(each for who in participants for each in who.order):
        log.warning("participants who drove %s, which the plan no longer has, do not count in balancing orders", names)


def is_being_driven(assignment: Assignment, who: Participant) -> bool:
    """Whether it is that of a drive which they have begun and not ended."""
    is_theirs = identity(assignment.driver or "") == identity(who.name)
    return who.stage == "driving" and is_theirs and assignment._replace(driver=who.name) == _assignment(who)


class PlanSteps:
    def __init__(
        self,
        plan: Plan,
        participants: Sequence[Participant],
        runtime: Runtime,
        drivers: KnownDrivers,
        drives: StudyControl,
    ) -> None:
        assert runtime.store
        self._plan, self._runtime, self._drivers, self._drives = plan, runtime, drivers, drives
        self._folder, self._recorder = runtime.store.folder, runtime.store.recorder
        self._all = {identity(each.name): each for each in participants}
        self._present = max(self._all.values(), key=lambda each: each.step, default=None)
        self._step = self._present.step if self._present else 0
        self._answering: tuple[Participant, Future[None]] | None = None
        self._problem: str | None = None
        if self._present:  # whose drive may resume by itself
            self._note_place(self._present)

    def check_step(self, step: int | None) -> None:
        """So that a tap in a window that is behind cannot skip a drive, or answer about another."""
        if step not in (None, self._step):
            raise RefusedError("the plan has moved on meanwhile, so nothing was done")

    def choose(self, name: str) -> None:
        """One who has been here before goes on where they stopped."""
        name = one_line("participant", name)
        self._await_answer()
        if self._present and self._present.stage == "driving":
            raise RefusedError(f"{self._present.name} is still driving; end that drive first")
        order = self._plan.order_for(name, (each.order for each in self._all.values()))
        self._move(self._all.get(identity(name)) or Participant(name, order))

    def advance(self) -> None:
        """Starts the next drive, resumes one that was interrupted, or ends the one that is under way."""
        who = self._await_answer()
        if who is None or _has_finished(who):
            raise RefusedError("say who the next participant is")
        if self._is_under_way(who):
            self._end(who)
        elif who.stage == "ended":
            self._start(Participant(who.name, who.order, position=who.position + 1))
        else:
            self._start(who)

    def resume(self, **wanted: Any) -> None:
        """Any of the driver, condition and phase may be given, and must be those of the drive that has begun."""
        who = self._await_answer()
        if who is None or not is_being_driven(_assignment(who)._replace(**wanted), who):
            raise RefusedError("the plan sets the driver, condition and phase; step through it on the page")
        if not self._is_under_way(who):
            self._start(who)

    def check_driving(self) -> None:
        """For whatever needs a trip, and would otherwise begin one outside the plan."""
        if not (self._present and self._is_under_way(self._present)):
            raise RefusedError("only the plan's drives are recorded, and none is under way; start one first")

    def repeat(self) -> None:
        """What was recorded of the latest drive is kept, as practice, so that no measure counts it."""
        who = self._await_answer()
        if who is None or who.stage == "ready":
            raise RefusedError("there is no drive to repeat")
        if who.condition not in (None, *self._plan.conditions):
            raise RefusedError(f"the plan no longer has '{who.condition}', so that drive cannot be repeated")
        trips = [self._folder.trips / name for name in self._with_trip(who).trips]
        self._drives.stand_by()
        self._move(Participant(who.name, who.order, position=who.position))
        self._write(lambda: [amend(trip, {"phase": "practice"}) for trip in trips])

    def fill_in(self, name: str, value: int | None) -> None:
        who = self._await_answer()
        asked = {question.name: (form, question) for form in self._asked() for question in form.questions}
        if who is None or not asked:
            raise RefusedError("no questionnaire is open; they come after a drive of the plan")
        if name not in asked:
            raise unknown("question", name, list(asked))
        form, question = asked[name]
        if value is not None and value not in question.values:
            raise RefusedError(f"'value' must be one of {', '.join(map(str, question.values))}, or null to skip it")
        if who.answers.get(name, ...) == value:
            return
        if not who.trips:
            raise RefusedError("that drive is not on the disk, so its answers cannot be kept")
        who = who._replace(answers={**who.answers, name: value})
        self._answering = who, self._recorder.run(lambda: self._save_answers(who, form))
        raise NotYetError("the disk is busy, and the answer may not be kept yet; give it again")

    def forget(self, name: str) -> None:
        if (who := self._present) and identity(who.name) == identity(name):
            if who.stage == "driving":
                self._drives.stand_by()
            self._present = self._answering = None
        self._all.pop(identity(name), None)

    def each_second(self) -> None:
        who = self._present
        if who is None or not self._is_under_way(who):
            return
        self._drives.attend()  # no stop is long while the experimenter has a drive running
        is_due = False  # to be saved
        if not self._drives.simulator_is_paused:
            self._keep(who := who._replace(driven_s=who.driven_s + 1))
            is_due = who.driven_s % SAVE_EVERY_S == 0
        minutes = self._plan.drive(who.condition).minutes
        with suppress(NotYetError):
            if minutes and who.driven_s >= round(60 * minutes):
                self._end(who)
            elif (noted := self._with_trip(who)) != who or is_due:
                self._save(noted)

    def status(self) -> Json:
        who = self._present
        shown = {"step": self._step, "suggested": self._next_name(), "problem": self._problem, "participant": None}
        if who is None:
            return shown
        is_interrupted = who.stage == "driving" and not self._is_under_way(who)
        return shown | {
            "participant": who.name,
            "drives": [self._shown_drive(condition) for condition in who.order],
            "position": who.position,
            "stage": "interrupted" if is_interrupted else who.stage,
            "driven_s": who.driven_s,
            "questionnaires": [_shown_form(form, who) for form in self._asked()],
        }

    def _start(self, who: Participant) -> None:
        successor = self._drivers.successor(who.name)
        name = successor.name if successor else self._runtime.assignment.driver
        self._note_place(who)
        self._drives.change(_assignment(who)._replace(driver=name), successor, named=True)
        if self._plan.drive(who.condition).detection_task:
            self._drives.start_prompts(None)
        else:
            self._drives.stop_prompts()
        self._move(who._replace(stage="driving"))

    def _note_place(self, who: Participant) -> None:
        self._drives.open_trips_with("plan", {"order": who.order, "position": who.position})

    def _end(self, who: Participant) -> None:
        who = self._with_trip(who)
        self._drives.stand_by()
        self._move(who._replace(stage="ended"))

    def _is_under_way(self, who: Participant) -> bool:
        return is_being_driven(self._runtime.assignment, who)

    def _with_trip(self, who: Participant) -> Participant:
        if not self._is_under_way(who):
            return who
        health = self._recorder.health()
        if health["trip"] is None and health["state"] in ("recording", "slow"):
            raise NotYetError("the disk has yet to take this drive; try again")
        return who if health["trip"] in (None, *who.trips) else who._replace(trips=(*who.trips, health["trip"]))

    def _asked(self) -> list[Questionnaire]:
        who = self._present
        return self._plan.asked_after(who.condition) if who and who.stage == "ended" else []

    def _next_name(self) -> str:
        """P08 after P07."""
        latest = max(self._all.values(), key=lambda each: each.step, default=None)
        numbered = latest and re.fullmatch(r"(.*?)(\d{1,9})", latest.name)
        stem, digits = numbered.groups() if numbered else ("P", "00")
        names = (f"{stem}{int(digits) + more:0{len(digits)}}" for more in range(1, len(self._all) + 2))
        return next(name for name in names if identity(name) not in self._all)

    def _shown_drive(self, condition: str | None) -> Json:
        drive = self._plan.drive(condition)
        return {
            "condition": condition,
            "instructions": drive.instructions,
            "minutes": drive.minutes,
            "detection_task": drive.detection_task,
        }

    def _await_answer(self) -> Participant | None:
        """Gives the present participant, once their last answer is on the disk."""
        if self._answering:
            who, job = self._answering
            if not job.done():
                raise NotYetError("the disk is busy with an answer; try again")
            self._answering = None
            if error := job.exception():
                raise RefusedError(f"the last answer is not saved: {error}")
            self._keep(who)
        return self._present

    def _move(self, who: Participant) -> None:
        self._step += 1
        self._problem = None
        self._save(who._replace(step=self._step))

    def _keep(self, who: Participant) -> None:
        self._present = self._all[identity(who.name)] = who

    def _save(self, who: Participant) -> None:
        self._keep(who)
        self._write(lambda: save_participant(self._folder.path, who))

    def _write(self, job: Callable[[], object]) -> None:
        def tell(done: "Future[object]") -> None:
            if (error := done.exception()) and not self._problem:
                self._problem = f"the plan's last step is not saved: {error}"
                log.warning("%s", self._problem)

        self._recorder.run(job).add_done_callback(tell)

    def _save_answers(self, who: Participant, form: Questionnaire) -> None:
        """On the recorder's thread."""
        answers = {each.name: who.answers[each.name] for each in form.questions if each.name in who.answers}
        data = {"name": form.name, "answers": answers, "scores": form.scores(answers)}
        trip = self._folder.trips / who.trips[-1]
        append_events(trip, [Event(who.driven_s * SECOND, FILLED_IN, data)])
        save_participant(self._folder.path, who)


def _assignment(who: Participant) -> Assignment:
    return Assignment(who.name, who.condition, "main" if who.condition else "practice")


def _has_finished(who: Participant) -> bool:
    return who.stage == "ended" and who.position == len(who.order) - 1


def _shown_form(form: Questionnaire, who: Participant) -> Json:
    """NASA-TLX's pairs come in an order, and on sides, that differ from drive to drive."""
    chance = Random(f"{who.name} {who.position}")
    pairs = [question for question in form.questions if question.name in TLX_PAIRS]

    def shown(question: Question) -> Json:
        names_all = len(question.labels) == len(question.values)
        options = list(zip(question.values, question.labels if names_all else map(str, question.values), strict=True))
        if question in pairs:
            chance.shuffle(options)
        ends = None if names_all else question.labels or None
        return {"name": question.name, "wording": question.wording, "options": options, "ends": ends}

    return {
        "name": form.name,
        "title": form.title,
        "instructions": form.instructions,
        "questions": list(map(shown, [*form.ratings, *chance.sample(pairs, len(pairs))])),
        "answers": {each.name: who.answers[each.name] for each in form.questions if each.name in who.answers},
    }
