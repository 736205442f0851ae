"""`step(t, inputs) -> state`: the same in the car, in a replay and on the bench."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from driveload.bundle.loading import Bundle
from driveload.bundle.model import own_channels
from driveload.core.channels import OCCASIONAL, Channels
from driveload.core.driver import Answers, Driver
from driveload.core.errors import UserError
from driveload.core.gate import OPEN_REASONS
from driveload.core.labels import Label, Profile
from driveload.core.records import CONTRADICTION, SECOND, TICK, Event, Inputs
from driveload.core.route import Route
from driveload.core.state import DriverSummary, Estimates, Motion, PdtSummary, Road, SignalHealth, State, Why, Workload
from driveload.engine.context import Context
from driveload.engine.kernel import Kernel, signal_health
from driveload.engine.scheduler import Scheduler
from driveload.estimators.advisor.announcer import Announcer
from driveload.estimators.base import Job, Options, Snapshot
from driveload.estimators.gate import Gate
from driveload.estimators.messages import KINDS as MESSAGE_KINDS
from driveload.estimators.messages import MessageQueue, has_room
from driveload.estimators.pdt.estimator import PdtEstimator
from driveload.estimators.pdt.scoring import KINDS as PDT_KINDS
from driveload.estimators.workload import WorkloadEstimator, profile_and_weight
from driveload.vehicles.model import Vehicle
from driveload_native.pipeline import MOTIONS

FILTERS = ("default", "paper")
Command = tuple[str, Mapping[str, Any]]  # an event's kind and data


class CurrentDriver:
    def __init__(self, kernel: Kernel, scheduler: Scheduler, driver: Driver) -> None:
        self._kernel, self._scheduler = kernel, scheduler
        kernel.driver = driver
        scheduler.begin_driver(driver.saved)
        self.name, self.answers = driver.name, driver.answers
        self._saved = driver.saved  # also of the roles that are off
        self.summarise()

    @property
    def driver(self) -> Driver:
        return replace(self._kernel.driver, answers=self.answers, saved={**self._saved, **self._scheduler.saved})

    def count(self, labels: Sequence[Label]) -> None:
        high = sum(label.value == 1 for label in labels)
        self.answers = Answers(self.answers.low + len(labels) - high, self.answers.high + high)
        self.summarise()

    def summarise(self) -> None:
        low_ratio = self.answers.low_ratio
        self.summary: DriverSummary = {
            "name": self.name,
            "norm_maturity": round((self._kernel if self._kernel.has_norm else self._scheduler).norm_maturity(), 2),
            "low_ratio": None if low_ratio is None else round(low_ratio, 3),
        }


class Engine:
    def __init__(
        self,
        bundle: Bundle,
        vehicle: Vehicle | None = None,
        channels: Channels | None = None,
        driver: Driver | None = None,
        filter_name: str = "default",
        phase: str = "main",
        options: Options | None = None,
    ) -> None:
        """`phase` is the trip's, and holds until a "pdt" event gives one."""
        self._filter_name = filter_name
        self._options = options = options or Options()
        self._scheduler = Scheduler(options)
        self._filter_context: tuple[Road | None, Profile | None, float] = None, None, 1.0
        self.new_jobs: list[Job] = []  # for the caller to take away and run
        given = channels or (vehicle.channels if vehicle else Channels())
        self.kernel, self._workload = self._build(bundle, vehicle, given)
        self.channels = self.kernel.channels
        self.kernel.pipeline.filter = self._workload.filter
        self._gate = Gate(self.kernel.pipeline.manoeuvres, options.gate)
        self._next_t = 0
        signals = vehicle.signals if vehicle else ()
        expected = {signal.channel.name for signal in signals}.difference(OCCASIONAL)
        self._expected = sum(1 << self.channels.index(name) for name in expected)
        self._lacking = 0, 0  # the channels that are stale, and those that are frozen
        self._stale: list[str] = []
        self._frozen: list[str] = []
        self._messages = MessageQueue()
        self._announcer = Announcer(self._messages)
        self._route = self.kernel.pipeline.route
        self._context = Context(self._route)
        self._contradiction: Mapping[str, Any] = {}
        self._phase = phase
        self._pdt: PdtEstimator | None = None
        self.new_labels: tuple[Label, ...] = ()  # those that the latest step settled
        self._why: Why = {"reason": "", "signals": []}
        self._current = CurrentDriver(self.kernel, self._scheduler, driver or Driver())

    @property
    def driver(self) -> Driver:
        """The driver as now known, for storage to keep."""
        return self._current.driver

    @property
    def driver_name(self) -> str | None:
        return self._current.name

    @property
    def mapped_route(self) -> Route:
        """What it now believes of all that the map has told it."""
        return self._context.mapped_route

    def step(self, t: int, inputs: Inputs) -> State:
        for event in inputs.events:
            self._obey(event)
        if t > self._next_t:  # the kernel runs skipped ticks empty, and the level and the gate must see that too
            self._workload.update(t, 0, 0, 0, 0, None)
            self._gate.update(t, None, None)
        self._next_t = t + TICK
        context = self._context
        if t >= context.next_expiry:
            context.expire(t)
            self._update_context()
        p_high, motion_code, seen, fresh, frozen, informing = self.kernel.pipeline.step(
            t, inputs.frames, inputs.samples
        )
        motion = MOTIONS[motion_code]
        if (lacking := ((seen | self._expected) & ~fresh, frozen)) != self._lacking:
            self._lacking = lacking
            self._stale, self._frozen = map(self._names, lacking)
        workload = self._workload.update(t, p_high, seen, fresh, informing, motion)
        if self._route.changed and context.follow():
            self._update_context()
        if t >= self._scheduler.due:
            self._run_estimators(t, motion, workload)
        odds = self._workload.odds if self.heeds_workload else self._workload.odds and (0.0, 0.0, 0)
        reason = self._gate.update(t, odds, motion, self._scheduler.objection, self._route.junction_s, context.summary)
        pdt = self._update_pdt(self._pdt, t, motion == "parked") if self._pdt else None
        if t % SECOND == 0:
            self._current.summarise()
            self._workload.note_speed(self.kernel.reading("speed") if motion == "moving" else None)
            self._explain(reason)
        elif reason != self._why["reason"]:
            self._explain(reason)
        published = self._scheduler.published
        messages = self._messages.update(t, self._gate)
        if advice := self._announcer.update(t, published["advice"], self._gate, bool(messages["deliver"])):
            self._scheduler.wake("advice")  # so that it is withdrawn at the tick at which it stops being true
        return {
            "t": t / SECOND,
            "workload": workload,
            "gate": "open" if reason in OPEN_REASONS else "hold",
            "why": self._why,
            "messages": messages,
            "motion": motion,
            "stale": self._stale,
            "frozen": self._frozen,
            "driver": self._current.summary,
            "pdt": pdt,
            "road": context.road,
            "route": context.summary,
            **cast(Estimates, published),
            "advisor": published["advice"],
            "advice": advice,  # in place of the role's own word, which is only what is due
        }

    def swap(self, bundle: Bundle) -> None:
        """Takes another bundle from the next tick on. Only the workload filter starts afresh."""
        fresh, self._workload = self._build(bundle, None, self.channels)
        self.kernel.take_features(fresh)
        self.kernel.pipeline.filter = self._workload.filter
        self._workload.set_context(*self._filter_context)

    def reading(self, name: str) -> float | None:
        return self.kernel.reading(name)

    def has_room(self, priority: str, seconds: float) -> bool:
        """Whether the gate, as of the latest step, would let such a message begin."""
        return has_room(self._gate, priority, seconds)

    def handover(self, t: int, same_driver: bool) -> list[Command]:
        """The commands with which a fresh engine, whose time 0 is `t`, takes over the messages and the context."""
        commands = self._messages.handover(t, same_driver)
        commands += [(CONTRADICTION, self._contradiction)] if self.kernel.disbelieved else []
        return commands + [("context", data) for data in self._context.remaining(t, same_driver)]

    def signal_health(self, state: State) -> list[SignalHealth]:
        return list(signal_health(self.kernel, state))

    def _build(self, bundle: Bundle, vehicle: Vehicle | None, given: Channels) -> tuple[Kernel, WorkloadEstimator]:
        parts = bundle.parts("workload", self._filter_name)
        self.heeds_workload = (
            self._options.workload_chosen or self._options.trust_simulated or not parts[0].only_simulated
        )
        try:
            channels = given.extended(own_channels(bundle.models))
            features = [feature for part in parts for feature in part.features]
            kernel = Kernel(vehicle, channels, features, self._scheduler.load(bundle, channels))
            self._scheduler.attach(kernel)
            return kernel, WorkloadEstimator(parts, channels, kernel.features)
        except ValueError as error:
            raise UserError(f"{bundle.origin}: not a usable bundle: {error}") from None

    def _run_estimators(self, t: int, motion: Motion | None, workload: Workload) -> None:
        context, scheduler = self._context, self._scheduler
        seen = self.kernel, motion, workload, context.route, context.profile, self._current.answers
        scheduler.run(Snapshot(t, *seen, scheduler.published, self.new_jobs, context.road_condition(t)))
        if t % SECOND:  # they were woken, as by a change of driver
            self._current.summarise()
        self._update_context()

    def _update_context(self) -> None:
        road, supplied, profile = self._context.road, self._context.profile, self._scheduler.published["profile"]
        estimated = profile if profile and profile["source"] != "supplied" else None
        filter_context = (road, supplied, 1.0) if supplied else (road, *profile_and_weight(estimated))
        if filter_context != self._filter_context:
            self._filter_context = filter_context
            self._workload.set_context(*filter_context)

    def _explain(self, reason: str) -> None:
        by_workload = reason in ("high_workload", "long_wait", "low_workload")
        signals = self._workload.weightiest(high=reason != "low_workload") if by_workload else []
        self._why = {"reason": reason, "signals": signals}

    def _obey(self, event: Event) -> None:
        """Commands are checked where they are made, so a bad one can only come from a damaged trip."""
        try:
            # Not a table of bound methods: that cycle would keep each ended drive's models until a full collection.
            match event.kind:
                case "driver":
                    self._switch_driver(event)
                case "context":
                    self._supply_context(event)
                case kind if kind == CONTRADICTION:
                    self.kernel.disbelieve(event.data["channels"])
                    self._contradiction = event.data
                case kind if kind in MESSAGE_KINDS:
                    self._messages.take(event)
                case kind if kind in PDT_KINDS:
                    self._score(event)
            self._scheduler.take(event)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"the '{event.kind}' command at {event.t / SECOND} s is damaged: {error}") from None

    def _score(self, event: Event) -> None:
        self._pdt = self._pdt or PdtEstimator(self._current.name, self._phase)
        self._pdt.take(event)

    def _update_pdt(self, pdt: PdtEstimator, t: int, parked: bool) -> PdtSummary | None:
        self.new_labels = pdt.update(t, parked)
        if self.new_labels:
            self._current.count(pdt.answers)
        return pdt.summary

    def _switch_driver(self, event: Event) -> None:
        self._current = CurrentDriver(self.kernel, self._scheduler, Driver.from_json(event.data))
        self._messages.change_driver(event.t)
        self._announcer = Announcer(self._messages)
        if self._pdt:
            self._pdt.take(event)
        self._supply_context(event._replace(data={"profile": None}))

    def _supply_context(self, event: Event) -> None:
        self._context.supply(event.t, event.data)
        if "profile" in event.data:
            self._scheduler.wake("profile")
        self._update_context()

    def _names(self, mask: int) -> list[str]:
        return [name for position, name in enumerate(self.channels.names) if mask >> position & 1]
