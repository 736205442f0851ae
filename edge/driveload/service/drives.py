"""The car's ticks, cut into drives: a new one for each driver or condition, and after each long stop."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from driveload.api.protocol import Json, NotYetError, RefusedError
from driveload.core.assisted import ANSWER, MARK
from driveload.core.driver import Assignment, Driver
from driveload.core.errors import UserError
from driveload.core.records import SECOND, Event
from driveload.core.state import Motion, State
from driveload.engine.engine import Command
from driveload.service.devices import Devices
from driveload.service.model_choice import ModelChoice
from driveload.service.resuming import Interruption, Progress, Resumer
from driveload.service.runtime import Runtime
from driveload.service.studies import KnownDrivers, StudyControl
from driveload.storage.drivers import identity
from driveload.storage.resume import is_under_way
from driveload.vehicles.model import Vehicle

if TYPE_CHECKING:
    from driveload.pdt.task import Pdt

DRIVING_FROM = 5.0  # km/h; a GPS at rest wanders below this
STANDING_TIMES = 6  # a car that stands, and is not known to be parked, may be in a queue: it gets this many long stops
UNDRIVEN_TIMES = 12  # and an assignment that was set during the stop waits this many for the car to move off
_SILENCE = 10 * SECOND

log = logging.getLogger(__name__)


class StopDetector:
    """Tells a long stop, after which somebody else may be driving, from a wait in traffic."""

    def __init__(self, long: int) -> None:
        self._long = long
        self.driven = self._driven_before = False
        self._since = 0  # when the car was last driven
        self._idle_since = 0  # when it was last heard out of park
        self._heard_at = 0
        self.has_heard = False
        self._knows_speed = self._parked = False

    def count_driving_from(self, driven: bool) -> None:
        """`driven` is as given, until the car is next driven."""
        self.driven = self._driven_before = driven

    def restart(self, now: int) -> None:
        self._since = self._idle_since = now

    def is_long(self, now: int) -> bool:
        return now - self._idle_since >= self._long or now - self._since >= STANDING_TIMES * self._long

    def outlasts_an_assignment(self, now: int) -> bool:
        """Asked once a second, it is true once in a stop."""
        return 0 <= now - self._since - UNDRIVEN_TIMES * self._long < SECOND

    def breaks_silence(self, now: int) -> bool:
        """Whether hearing the car now means that it has been switched on."""
        return not self.has_heard or now - self._heard_at >= min(_SILENCE, self._long)

    def update(self, now: int, heard: bool, motion: Motion | None, speed: float | None) -> bool:
        """Says whether the car is being driven, or has just left park."""
        unparked = self._parked and motion not in ("parked", None)
        if motion is not None:
            self._parked = motion == "parked"
        if heard:
            self._heard_at, self.has_heard = now, True
            if motion != "parked":
                self._idle_since = now
        if speed is not None and not self._knows_speed:
            self._knows_speed, self.driven = True, self._driven_before
        # With no speed to go by, whatever is heard may be a drive.
        driving = abs(speed or 0) >= DRIVING_FROM if self._knows_speed else heard and not self._parked
        if driving:
            self.driven = True
            self.restart(now)
        return driving or unparked


class Drives(StudyControl):
    def __init__(
        self,
        runtime: Runtime,
        drivers: KnownDrivers,
        devices: Devices,
        models: ModelChoice,
        resumer: Resumer,
        stop: StopDetector,
        usual: Assignment,
        planned: bool = False,
    ) -> None:
        """`usual` is what a drive is for when nobody has said. In a `planned` study, no trip begins by itself."""
        super().__init__(runtime)
        self._drivers = drivers
        self._devices = devices
        self._models = models
        self._resumer = resumer
        self._stop = stop
        self._usual = usual
        self._pdt = devices.pdt
        self._planned = planned
        self.each_second: Callable[[], None] = lambda: None  # between ticks, where a drive may be begun
        # As between drives: states go on, and nothing is recorded.
        self._resting = planned or devices.unknown_car is not None
        self._health: dict[str, Command] = {}  # the latest of each source
        self._opening: list[Command] = []
        self._under_way: bool | None = None
        self._first_under_way: bool | None = None
        self._interruption: Interruption | None = None
        self._note_interruption("restart", resumer.lost_s)

    @property
    def previous(self) -> Assignment | None:
        offer = self._resumer.offer
        return offer.assignment if offer and offer.assignment != self._runtime.assignment else None

    @property
    def interruption(self) -> Json | None:
        return self._interruption and self._interruption.to_json()

    def dismiss(self) -> None:
        self._interruption = None

    def study_of(self, driver: str | None) -> Assignment:
        """One whose study was interrupted goes on in its condition and phase, unless others have been set since."""
        wanted, offer = super().study_of(driver), self._resumer.offer
        if driver and offer and offer.assignment.driver == driver and wanted == Assignment(driver):
            return offer.assignment
        return wanted

    @property
    def recognised(self) -> Vehicle | None:
        return self._devices.unknown_car.vehicle if self._devices.unknown_car else None

    @property
    def simulator_is_paused(self) -> bool:
        return self._devices.simulator_is_paused()

    def tick(self, now: int) -> None:
        runtime, stop = self._runtime, self._stop
        inputs = self._devices.poll(now)
        if events := self._models.poll(runtime, now):
            inputs = inputs._replace(events=inputs.events + events)
        heard = len(inputs.frames) > 0 if runtime.setup.vehicle else len(inputs.samples) > 0 or runtime.has_samples
        if self._resting and not self._planned and heard and stop.breaks_silence(now):
            self.attend()
        for event in inputs.events:
            self._note(event)
        state = runtime.tick(now, inputs)
        speed = runtime.engine.reading("speed")
        for observe in self._devices.observers:
            observe(now, state, speed)
        self._devices.note_own_voice(runtime.engine.is_speaking)
        if self._pdt:
            self._tell_task(self._pdt, now, state)
        if stop.update(now, heard, state["motion"], speed) and self._resting and not self._planned:
            self.attend()
        elif now % SECOND == 0:
            self._review(now, state)
            self.each_second()
        elif inputs.events:
            self.save()

    def _tell_task(self, task: "Pdt", now: int, state: State) -> None:
        runtime = self._runtime
        switched_off = runtime.setup.vehicle and state["motion"] is None and self._stop.breaks_silence(now)
        if self._resting or switched_off:
            task.wait()
        elif self.simulator_is_paused:
            task.wait_for_simulator()
        else:
            task.observe(state, in_gear=(runtime.engine.reading("gear") or 0) > 0)

    def change(self, assignment: Assignment, driver: Driver | None, named: bool) -> None:
        """Asking for the assignment on offer resumes its prompts too. It stays on offer until a driver is `named`."""
        changes = driver is not None or assignment != self._runtime.assignment
        if changes:
            self._await_notes()
        offer = self._resumer.withdraw()
        if not named and offer and offer.assignment.driver not in (None, assignment.driver):
            self._resumer.offer = offer
        else:
            self.dismiss()
        self._stop.count_driving_from(False)
        if changes:
            self._begin(assignment, driver)
        self.attend()
        if offer and offer.assignment == assignment:
            self._resume_prompts(offer)
        elif offer and offer.task and assignment.driver and offer.assignment.driver == assignment.driver:
            self._keep_task_settings(offer)
        self.save()

    def attend(self) -> None:
        self._stop.restart(self._runtime.now)
        if self._resting:
            self._begin(self._runtime.assignment)

    def open_trips_with(self, kind: str, data: Json) -> None:
        self._opening = [(kind, data)]

    def stand_by(self) -> None:
        self._await_notes()
        self.stop_prompts()
        self._resumer.withdraw()
        self.dismiss()
        self._stop.count_driving_from(False)
        self._begin(Assignment(), Driver(), record=False)
        self.save()

    def stop_prompts(self) -> None:
        if self._pdt:
            self._pdt.stop()

    def start_prompts(self, protocol: str | None) -> None:
        task, previous, driver = self.task(), self.previous, self._runtime.assignment.driver
        if previous and previous.driver not in (None, driver):
            raise RefusedError(
                f"the driver was '{previous.driver}' before the stop; resume that study, or say who drives now"
            )
        if driver and self._interruption:
            self.change(self.study_of(driver), None, named=True)
        self.dismiss()
        self.attend()
        task.start(protocol)

    def set_brightness(self, brightness: float) -> None:
        """It holds for a study that is resumed afterwards, too."""
        super().set_brightness(brightness)
        if (offer := self._resumer.offer) and offer.task:
            self._resumer.offer = offer._replace(task={**offer.task, "brightness": brightness})

    def task(self) -> "Pdt":
        return self._pdt or super().task()

    def release(self, name: str) -> None:
        def is_theirs(assignment: Assignment) -> bool:
            return assignment.driver is not None and identity(assignment.driver) == identity(name)

        if is_theirs(self._runtime.assignment):
            self._await_notes()
            self._begin(self._runtime.assignment._replace(driver=None), Driver(), record=not self._resting)
        if self._resumer.offer and is_theirs(self._resumer.offer.assignment):
            self._resumer.withdraw()
        if self._interruption and is_theirs(self._interruption.progress.assignment):
            self.dismiss()
        self.save()

    def resume(self, progress: Progress) -> None:
        """As if there had been no restart."""
        if progress.assignment != self._runtime.assignment:
            self._begin(progress.assignment, self._drivers.latest(progress.assignment.driver))
        self._stop.count_driving_from(progress.driven or self._stop.driven)
        self._resume_prompts(progress)
        self._interruption = Interruption("restart", progress, True, self._resumer.lost_s)

    def save(self) -> None:
        """For after a restart."""
        runtime, progress = self._runtime, self._progress()
        if runtime.store:
            usual = progress.assignment == self._usual and (not progress.prompting or self._resting)
            self._resumer.save(
                runtime.store.recorder, runtime.now, progress, usual, self._under_way, self._devices.gps_time()
            )

    def _await_notes(self) -> None:
        """Markers and answers about this trip must not fall into the next."""
        if any(map(self._runtime.waiting, ("marker", MARK, ANSWER))):
            raise NotYetError("markers keep coming for the present trip, so the study is unchanged; try again")

    def _resume_prompts(self, progress: Progress) -> None:
        if self._pdt and progress.task:
            try:
                self._pdt.resume({**progress.task, "phase": progress.assignment.phase})
            except UserError as error:
                log.warning("the prompts are not resumed: %s", error)

    def _keep_task_settings(self, offer: Progress) -> None:
        """The same driver goes on in another condition, with the light and the protocol that they know."""
        present = self._progress()
        if offer.task and not present.prompting:
            self._resume_prompts(present._replace(task={**offer.task, "status": "stopped"}))

    def _note_interruption(self, cause: Literal["restart", "long_stop"], lost_s: float | None = None) -> None:
        """If the study on offer has something that the present one lacks."""
        offer, previous = self._resumer.offer, self.previous
        if offer and (previous not in (None, Assignment()) or (offer.prompting and not self._progress().prompting)):
            self._interruption = Interruption(cause, offer, lost_s=lost_s)
            log.warning("an interrupted study has not been resumed; to resume it, run: driveload study set --previous")

    def _note(self, event: Event) -> None:
        if event.kind == "health":
            verb = "has" if event.data["state"] == "failed" else "is"
            log.info("%s %s %s (%s)", event.data["source"], verb, event.data["state"], event.data["detail"])
            if event.data["state"] != "dropped":
                self._health[event.data["source"]] = event.kind, event.data

    def _review(self, now: int, state: State) -> None:
        engine, heard_before = self._runtime.engine, self._under_way is not None
        motion = state["motion"]
        self._under_way = is_under_way(motion, engine.reading("gear"), engine.reading("parking_brake"))
        # A car that stands gets another second, in which a slow gear signal can come.
        if self._first_under_way is None and (heard_before or motion != "standing"):
            self._first_under_way = self._under_way
        if progress := self._resumer.resumed(self._first_under_way, self._devices.gps_time()):
            self.resume(progress)
        elif self._stop.is_long(now):
            self._rest(now)
        self.save()

    def _rest(self, now: int) -> None:
        """Whoever drives off after a long stop may be somebody else, unless they were named during it."""
        stop, progress = self._stop, self._progress()
        if not self._resting:
            log.info("a long stop has ended the trip; the next begins when the car is used again")
        if stop.driven or stop.outlasts_an_assignment(now):
            stop.count_driving_from(False)
            if self._pdt:
                self._pdt.reset()
            self._begin(self._usual, self._drivers.latest(self._usual.driver), record=False)
            if progress.assignment != self._usual or (progress.prompting and not self._progress().prompting):
                self._resumer.withdraw()
                self._resumer.offer = progress
                self.dismiss()
                self._note_interruption("long_stop")
        elif not self._resting:
            self._begin(progress.assignment, record=False)

    def _begin(self, assignment: Assignment, driver: Driver | None = None, record: bool = True) -> None:
        runtime = self._runtime
        opening = [*self._health.values(), *self._opening]
        if self._pdt:
            opening += self._pdt.begin_trip(runtime.now, assignment.phase, afresh=assignment != runtime.assignment)
        setup = replace(
            runtime.setup,
            driver=driver or runtime.engine.driver,
            condition=assignment.condition,
            phase=assignment.phase,
        )
        record &= self._devices.unknown_car is None or self._stop.has_heard
        self._resting = not record
        if record:
            self._stop.restart(runtime.now)
        runtime.begin(setup, opening, record)

    def _progress(self) -> Progress:
        return Progress(self._runtime.assignment, self._pdt.progress() if self._pdt else None, self._stop.driven)
