"""One assisted drive as it truly was: leg by leg, since each answer may change the style of the next."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driveload.core.assisted import ANSWER, CONTROLLERS, MARK, STYLE, Adapter, Style
from driveload.core.records import TICK, Event, Floats
from driveload_tools.simulator import pedals as car
from driveload_tools.simulator.assisted.mind import PLANTED, Mind, Signs
from driveload_tools.simulator.assisted.town import LIMIT, Leg, Town
from driveload_tools.simulator.drive import SimulatedDrive, experience, parked_steps
from driveload_tools.simulator.pedals import Progress, safe_speed
from driveload_tools.simulator.people import Habits, Person
from driveload_tools.simulator.route import Route
from driveload_tools.simulator.signals import DT, GRAVITY, KMH, RATE, plateau
from driveload_tools.simulator.steering import steer
from driveload_tools.simulator.traffic import PARKED_S, Traffic

HEADWAY_S = 1.0
SHORT_OF_THE_LINE = 1.0  # m
EASING = 1.5  # m/s², the most that it slows by with nothing in the way
RESUMES_AFTER = 2 * RATE  # steps with both pedals up
DROPS_OUT_AFTER = 2  # steps with a pedal down

TAKES_OVER_ABOVE = 1.3  # of the sign
SPEEDING = 1.4  # times the limit


class Obstacle(NamedTuple):
    """A line to stop at, or a car ahead."""

    at: float
    heeded_m: float  # the least distance at which slowing for it begins
    kept_m: float = SHORT_OF_THE_LINE
    speed: float = 0.0


class Automation:
    def __init__(self, route: Route, habits: Habits, style: Style) -> None:
        self.style = style
        self.distance = self._speed = self._acceleration = 0.0
        self._rows: list[tuple[float, ...]] = []
        self._climbs = (GRAVITY * np.gradient(route.altitude)).tolist()
        self._safe = safe_speed(route, np.full(len(route.limit), 40.0), replace(habits, braking=EASING)).tolist()
        self._pressing = 0  # steps for which the driver will yet hold a pedal
        self._push = self._up_to = 0.0
        self._manual = 0  # steps until the automation resumes
        self._overridden = 0  # steps since the driver took over

    @property
    def step(self) -> int:
        return len(self._rows)

    def progress(self) -> Progress:
        distance, speed, accelerator, brake, engaged = np.array(self._rows).T
        return Progress(distance, speed, accelerator, brake, engaged > 0, np.zeros(self.step, bool))

    def take_over(self, acceleration: float, seconds: float, up_to: float = 16.0) -> None:
        """The driver brakes, or speeds up toward `up_to` m/s."""
        self._push, self._pressing, self._up_to = acceleration, round(seconds * RATE), up_to

    def drive(self, to: float, pace: float = 1.0, ahead: Obstacle | None = None) -> None:
        """`pace` is the set speed, as a part of the style's."""
        while self.distance < to:
            self._advance(pace, ahead)
            if ahead:
                ahead = ahead._replace(at=ahead.at + ahead.speed * DT)

    def stop(self, line: Obstacle, seconds: float) -> None:
        style = CONTROLLERS[self.style]
        while line.at - self.distance > max(
            line.heeded_m, self._speed * (1 + self._speed / style.max_deceleration / 2)
        ):
            self._advance(1.0, None)
        while self._speed > 0.5 or line.at - self.distance > line.kept_m + 2:
            self._advance(1.0, line)
        for _ in range(round(seconds * RATE)):
            self._move(-1.0, urgent=True)

    def park(self, seconds: float) -> None:
        self._speed = 0.0
        self._rows += [(self.distance, 0.0, 0.0, 0.0, False)] * round(seconds * RATE)

    def _advance(self, pace: float, ahead: Obstacle | None) -> None:
        style, speed = CONTROLLERS[self.style], self._speed
        safe = min(self._safe[int(self.distance)], self._safe[min(int(self.distance + speed), len(self._safe) - 1)])
        wanted = max(style.max_acceleration * (1 - (speed / min(pace * style.speed, safe)) ** 4), -EASING)
        if ahead:
            closing = speed * (speed - ahead.speed) / (2 * math.sqrt(style.max_acceleration * style.max_deceleration))
            wanted_gap = ahead.kept_m + max(speed * HEADWAY_S + closing, 0.0)
            wanted -= style.max_acceleration * (wanted_gap / max(ahead.at - self.distance, 0.1)) ** 2
        self._move(max(wanted, -style.max_deceleration), urgent=ahead is not None or speed > safe)

    def _move(self, wanted: float, urgent: bool) -> None:
        """A driver who has taken over slows as the automation would have, where that is `urgent`."""
        losses = car.resistance(self._speed) + self._climbs[int(self.distance)]
        push = 0.0
        if self._pressing:
            self._pressing -= 1
            push = min(self._push, (self._up_to - self._speed) / 2) + losses
            push = max(push, 0.25) if self._push > 0 else min(push, -0.8)
        if (push or self._manual) and urgent and wanted < 0:
            push = min(push, wanted + losses)
        self._manual = RESUMES_AFTER if push else max(self._manual - 1, 0)
        self._overridden = self._overridden + 1 if self._manual else 0
        self._acceleration += 0.4 * ((push - losses if self._manual else wanted) - self._acceleration)
        self._speed = max(self._speed + self._acceleration * DT, 0.0)
        self.distance += self._speed * DT
        pedals = max(push, 0) / car.accelerator_gain(self._speed), max(-push, 0) / car.BRAKE_GAIN
        self._rows.append((self.distance, self._speed, *pedals, self._overridden <= DROPS_OUT_AFTER))


class AssistedDrive(NamedTuple):
    drive: SimulatedDrive
    signs: dict[str, Floats]  # one value a step
    events: list[Event]


def simulate_assisted_drive(
    rng: np.random.Generator, town: Town, person: Person, mind: Mind, adapter: Adapter, speeding: bool
) -> AssistedDrive:
    habits = replace(person.habits, steering_activity=0.3, steering_interval=0.3, cornering=2.3)
    journey = _Journey(rng, town, Automation(town.route, habits, adapter.style), mind, adapter)
    for number, leg in enumerate(town.legs, 1):
        journey.stretch(leg)
        journey.event(leg, number)
    journey.finish(speeding)

    progress = journey.car.progress()
    count = len(progress.speed)
    parked = parked_steps(count)
    traffic = Traffic(rng, town.route)
    traffic.offset = journey.offset
    course = steer(rng, town.route, traffic, habits, progress, strain=np.zeros(count))
    drive = SimulatedDrive(town.route, progress, course, experience(rng, person, traffic, progress, parked), parked)
    lengths = np.diff([*journey.shown, count])
    signs = {name: np.repeat([shown[name] for shown in journey.shown.values()], lengths) for name in PLANTED}
    return AssistedDrive(drive, signs, journey.events)


class _Journey:
    def __init__(self, rng: np.random.Generator, town: Town, car: Automation, mind: Mind, adapter: Adapter) -> None:
        self.rng = rng
        self.car = car
        self.mind = mind
        self.adapter = adapter
        self.metres = len(town.route.limit)
        self.offset = np.zeros(self.metres)  # m left of the lane's centre
        self.shown: dict[int, Signs] = {}  # by the step from which they hold
        self.events: list[Event] = []
        self._show()
        self._tell(MARK, {"type": None})  # says that this drive marks its events
        self._tell(STYLE, {"style": car.style})
        car.park(PARKED_S)

    def stretch(self, leg: Leg) -> None:
        car, signs, third = self.car, self._show(), (leg.event_start - leg.start) / 3
        pace = 1.0
        if leg.stretch == "downhill":
            pace = min(0.84 + 0.07 * signs["downhill_speed"], 1.03)
        car.drive(leg.start + third, pace)
        if leg.stretch == "curve":
            pace = min(0.78 - 0.08 * signs["curve_slowing"], 1.0)
        if leg.stretch != "straight":
            self._maybe_brake(signs)
        car.drive(leg.start + 2 * third, pace)
        car.drive(leg.event_start, pace if leg.stretch == "downhill" else 1.0)

    def event(self, leg: Leg, number: int) -> None:
        car, wish = self.car, self.mind.wish(self.car.style)
        signs = self._show(wish)
        self._tell(MARK, {"type": leg.encounter.type})
        car.drive(leg.event_start + 10)
        self._maybe_brake(signs)
        self._negotiate(leg)
        if leg.encounter.turn:
            self._weave(leg.line - 10, leg.exit + 10, signs)
        if signs["accelerator_takeover"] > TAKES_OVER_ABOVE:
            car.take_over(self.rng.uniform(1.2, 2.2), self.rng.uniform(1.5, 2.5))
        car.drive(leg.event_end)
        self._tell(MARK, {"type": None})

        self._show()
        for seconds, (question, value) in enumerate(self.mind.reflect(wish).items(), 1):
            self._tell(ANSWER, {"question": question, "value": value, "event": number}, after=seconds * RATE)
            self.adapter.answer(question, value)
        car.drive(leg.end)
        if self.adapter.style != car.style:
            car.style = self.adapter.style
            self._tell(STYLE, {"style": car.style})

    def finish(self, speeding: bool) -> None:
        if speeding:
            self.car.take_over(1.8, 18, up_to=SPEEDING * LIMIT / KMH)
        self.car.stop(Obstacle(self.metres - 10, heeded_m=40), 1.0)
        self._tell(ANSWER, {"question": "trust", "value": self.mind.rate_trust(), "event": None}, after=3 * RATE)
        self.car.park(PARKED_S)

    def _negotiate(self, leg: Leg) -> None:
        car, encounter, style = self.car, leg.encounter, CONTROLLERS[self.car.style]
        heeded_m = style.pedestrian_m if encounter.type == "pedestrian" else style.junction_m
        if encounter.stops:
            car.stop(Obstacle(leg.line, heeded_m), style.stop_s + encounter.wait_s * self.rng.uniform(0.5, 1.5))
            car.drive(leg.exit)
        elif encounter.type == "pedestrian":
            car.drive(leg.line - heeded_m)
            car.drive(leg.exit, pace=0.6)
        else:
            car.drive(leg.exit, ahead=Obstacle(car.distance + 35, 0, style.car_m, speed=self.rng.uniform(4, 7)))

    def _maybe_brake(self, signs: Signs) -> None:
        if signs["brake_takeover"] > TAKES_OVER_ABOVE:
            self.car.take_over(-self.rng.uniform(0.8, 1.6), self.rng.uniform(1.0, 2.5))

    def _weave(self, start: int, end: int, signs: Signs) -> None:
        """A wary driver's hands tug at the wheel, and hold the car away from the oncoming lane."""
        weaving = 0.13 * np.exp(0.4 * signs["turn_weaving"])
        wave = np.sin(np.arange(end - start) / 3.5 + self.rng.uniform(0, 2 * np.pi))
        self.offset[start:end] = (0.08 * signs["turn_offset"] + weaving * wave) * plateau(end - start, 0.25)

    def _show(self, wish: float | None = None) -> Signs:
        signs = self.shown[self.car.step] = self.mind.signs(wish)
        return signs

    def _tell(self, kind: str, data: dict[str, Any], after: int = 0) -> None:
        self.events.append(Event((self.car.step + after) * TICK, kind, data))
