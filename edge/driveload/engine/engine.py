"""`step(t, inputs) -> state`: the same in the car, in a replay and on the bench."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle
from driveload.bundle.model import own_channels
from driveload.core.channels import OCCASIONAL, Channels
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.gate import OPEN_REASONS, GateSettings
from driveload.core.labels import Label, Profile
from driveload.core.played import Played
from driveload.core.records import CONTRADICTION, SECOND, TICK, Event, Inputs
from driveload.core.route import Route
from driveload.core.span import Span
from driveload.core.state import PdtSummary, Road, SignalHealth, State, VisualGate, Why, Workload
from driveload.engine.context import Context
from driveload.engine.driver import CurrentDriver
from driveload.engine.kernel import Kernel, for_kernel, signal_health
from driveload.engine.scheduler import Scheduler
from driveload.estimators.advisor.announcer import Announcer
from driveload.estimators.base import Estimator, Job, Options, Snapshot
from driveload.estimators.gate import gate_with, shortest_headway
from driveload.estimators.messages import KINDS as MESSAGE_KINDS
from driveload.estimators.messages import MessageQueue, has_room
from driveload.estimators.pdt.estimator import PdtEstimator
from driveload.estimators.pdt.scoring import KINDS as PDT_KINDS
from driveload.estimators.workload import NoWorkload, WorkloadEstimator, profile_and_weight
from driveload.vehicles.model import Vehicle
from driveload_native.gate import Gate
from driveload_native.gatekeeper import Gatekeeper, TickColumns
from driveload_native.pipeline import MOTIONS

FILTERS = ("default", "paper")
_EYES = ("off_road", "gaze_lost")  # the channels that tell the gate that the driver looks away
_NEVER = 2**63 - 1
Command = tuple[str, Mapping[str, Any]]  # an event's kind and data


class Stretch(NamedTuple):
    """Ticks that `Engine.run` gave to the kernel in one call."""

    readings: NDArray[np.void]  # a READING for each
    road: Road | None  # the filter's context in all of them
    snapshot: Snapshot  # after the last


@cache
def _visual_gate(reason: str) -> VisualGate:
    return {"gate": "open" if reason in OPEN_REASONS else "hold", "reason": reason}


class Engine:
    def __init__(
        self,
        bundle: Bundle,
        vehicle: Vehicle | None = None,
        channels: Channels | None = None,
        driver: Driver | None = None,
        filter_name: str | None = "default",
        phase: str = "main",
        options: Options | None = None,
        *,
        features: Sequence[Feature] = (),
        timed: Sequence[Feature] = (),
        estimators: Sequence[Estimator] | None = None,
        other_gates: Sequence[GateSettings] = (),
        explains: bool = True,
    ) -> None:
        """`phase` is the trip's, and holds until a "pdt" event gives one.

        For training, the kernel can measure more `features`, or `timed` ones only at whole seconds. Other `estimators`
        can take the place of the table's, and a `filter_name` of None leaves the workload unknown. The `other_gates`
        are told all that the gate is, and nothing heeds them. Unless it `explains`, states say nothing of the signals
        behind a reason, the driver's norm or an unfamiliar speed.
        """
        self._filter_name, self._more_features, self._more_timed = filter_name, features, timed
        self._options = options = options or Options()
        self._explains = explains
        self._scheduler = Scheduler(options, estimators)
        self._derived = _EYES if estimators is None else ()
        self._filter_context: tuple[Road | None, Profile | None, float] = None, None, 1.0
        self.new_jobs: list[Job] = []  # for the caller to take away and run
        given = channels or (vehicle.channels if vehicle else Channels())
        self.kernel, self._workload = self._build(bundle, vehicle, given)
        self.channels = self.kernel.channels
        self._pipeline = self.kernel.pipeline
        self._pipeline.manoeuvres.shortest_headway = shortest_headway(options.gate)
        self.gates = [gate_with(settings) for settings in (options.gate, *other_gates)]
        self._gate, self._gatekeeper = self.gates[0], Gatekeeper(self._pipeline, *self.gates)
        self._connect_workload()
        self._is_passing = False  # whether the latest state holds something that the next will not
        self._next_t = 0
        signals = vehicle.signals if vehicle else ()
        expected = {signal.channel.name for signal in signals if not signal.optional}.difference(OCCASIONAL)
        self._expected = sum(1 << self.channels.index(name) for name in expected)
        self._lacking = 0, 0  # the channels that are stale, and those that are frozen
        self._stale: list[str] = []
        self._frozen: list[str] = []
        self._messages = MessageQueue()
        self._announcer = Announcer(self._messages)
        self._route = self._pipeline.route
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

    @property
    def is_speaking(self) -> bool:
        """Whether a spoken message or advice is being given."""
        return self._next_t <= self._messages.voice_until

    def step(self, t: int, inputs: Inputs) -> State:
        self._begin_tick(t, inputs.events)
        self._pipeline.step(t, inputs.frames, inputs.samples)
        workload = self._end_tick(t)
        self._brief_gatekeeper()
        self._gatekeeper.update()
        return self._publish(t, workload)

    def play(
        self,
        span: Span,
        step: Callable[[int, Inputs], State],
        needs_step: Callable[[], object],
        channels: Sequence[int] = (),
        asked: Sequence[tuple[Gate, str]] = (),
    ) -> Played:
        """The states that `step` would give, but the kernel and the gate run alone while only `p_high` changes.

        `step` is the caller's way into this engine's, and `needs_step` says whether it must have the next tick.
        `channels` are positions, for the result's `signals`. `asked` are gates and priorities, for its `has_room`.
        """
        ticks: list[int] = span.ticks.tolist()
        inputs, columns = for_kernel(span), TickColumns(len(ticks), channels, asked)
        commands = sorted([*span.events, _NEVER])
        states, starts, row = [], [], 0
        while row < len(ticks):
            states.append(step(ticks[row], span.inputs_at(row)))
            starts.append(row)
            columns.note(row, self._pipeline)
            row, changed, next_command = row + 1, True, commands[bisect_right(commands, ticks[row])]
            while changed and self._is_idle() and not needs_step():
                self._brief_gatekeeper()
                row, changed = self._gatekeeper.coast(inputs, row, min(next_command, self._next_work()), columns)
                t = ticks[row - 1]
                if changed:
                    states.append(self._publish(t, self._end_tick(t)))
                    starts.append(row - 1)
                elif t >= self._next_t:  # it has run some ticks, and the latest state stands for them too
                    self._next_t = t + TICK
                    self._announcer.stay_silent(t, self._scheduler.published["advice"])
        lengths = [end - start for start, end in pairwise([*starts, row])]
        return Played(states, lengths, span.ticks, columns.p_high, columns.signals, columns.has_room)

    def run(
        self, span: Span, every: int = SECOND, features_out: NDArray[np.int32] | None = None, pause: bool = False
    ) -> Iterator[Stretch]:
        """Faster still than `play`, where the gate, the messages and the prompts are not wanted.

        The kernel runs alone until a command, the context or an estimator is due. At each multiple of `every` its
        features go into a row of `features_out`, and with `pause` a stretch ends.
        """
        ticks: list[int] = span.ticks.tolist()
        multiples = np.flatnonzero(span.ticks % every == 0).tolist()
        after_gaps = np.flatnonzero(np.diff(span.ticks) > TICK) + 1
        ends = {*after_gaps.tolist(), *(bisect_left(ticks, t) for t in span.events), len(ticks)}
        known_ends = sorted(ends.union(position + 1 for position in multiples) if pause else ends)
        inputs, start = for_kernel(span), 0
        while start < len(ticks):
            self._begin_tick(ticks[start], span.events.get(ticks[start], ()))
            end = min(
                known_ends[bisect_right(known_ends, start)],
                bisect_left(ticks, self._context.next_expiry, start + 1),
                bisect_left(ticks, self._scheduler.due, start) + 1,
            )
            rows = slice(bisect_left(multiples, start), bisect_left(multiples, end))
            out, road = None if features_out is None else features_out[rows], self._context.road
            readings = self._pipeline.run(inputs, start, end, out, every, until_new_road=True)
            end = start + len(readings)
            t = ticks[end - 1]
            yield Stretch(readings, road, self._snapshot(t, self._end_tick(t)))
            start = end

    def swap(self, bundle: Bundle) -> None:
        """Takes another bundle from the next tick on. Only the workload filter starts afresh."""
        fresh, self._workload = self._build(bundle, None, self.channels)
        self.kernel.take_features(fresh)
        self._connect_workload()
        self._workload.set_context(*self._filter_context)

    def reading(self, name: str) -> float | None:
        return self.kernel.reading(name)

    def has_room(self, priority: str, seconds: float, modality: str = "speech") -> bool:
        """Whether the gate, as of the latest step, would let such a message begin."""
        return has_room(self._gate, priority, seconds, modality)

    def level_thresholds(self) -> tuple[float, float] | None:
        """The `p_high` under which high workload ends, and that from which it begins."""
        return self._workload.thresholds(1.0)

    def gate_thresholds(self) -> tuple[float, float] | None:
        """Likewise for the gate, whose own follow its caution and rise in a long wait."""
        return self._workload.thresholds(self._gate.accepted) if self.heeds_workload else None

    def handover(self, t: int, same_driver: bool) -> list[Command]:
        """The commands with which a fresh engine, whose time 0 is `t`, takes over the messages and the context."""
        commands = self._messages.handover(t, same_driver)
        commands += [(CONTRADICTION, self._contradiction)] if self.kernel.disbelieved else []
        return commands + [("context", data) for data in self._context.remaining(t, same_driver)]

    def signal_health(self, state: State) -> list[SignalHealth]:
        return list(signal_health(self.kernel, state))

    def _build(
        self, bundle: Bundle, vehicle: Vehicle | None, given: Channels
    ) -> tuple[Kernel, WorkloadEstimator | NoWorkload]:
        parts = [] if self._filter_name is None else bundle.parts("workload", self._filter_name)
        only_simulated = bool(parts) and parts[0].only_simulated
        self.heeds_workload = self._options.workload_chosen or self._options.trust_simulated or not only_simulated
        try:
            channels = given.extended(own_channels(bundle.models))
            features = [*self._more_features, *(feature for part in parts for feature in part.features)]
            timed = [*self._more_timed, *self._scheduler.load(bundle, channels)]
            kernel = Kernel(vehicle, channels, features, timed, self._derived)
            self._scheduler.attach(kernel)
            return kernel, WorkloadEstimator(parts, channels, kernel.features) if parts else NoWorkload()
        except ValueError as error:
            raise UserError(f"{bundle.origin}: not a usable bundle: {error}") from None

    def _connect_workload(self) -> None:
        self._pipeline.filter, self._pipeline.level = self._workload.filter, self._workload.level
        self._gatekeeper.heeds_workload = self.heeds_workload

    def _begin_tick(self, t: int, events: Sequence[Event]) -> None:
        """What comes before the kernel."""
        for event in events:
            self._obey(event)
        if t > self._next_t:  # the kernel runs skipped ticks empty, and the gate must see that too
            self._gatekeeper.skip_to(t)
        if t >= self._context.next_expiry:
            self._context.expire(t)
            self._update_context()

    def _end_tick(self, t: int) -> Workload:
        """What comes after the kernel, and before the gate."""
        self._next_t, workload = t + TICK, self._workload.published()
        if self._route.changed and self._context.follow():
            self._update_context()
        if t >= self._scheduler.due:
            self._scheduler.run(self._snapshot(t, workload))
            if t % SECOND:  # they were woken, as by a change of driver
                self._current.summarise()
            self._update_context()
        return workload

    def _brief_gatekeeper(self) -> None:
        found = self._scheduler
        self._gatekeeper.hear(found.objection, found.eyes_in_demand, self._context.give_way, self._messages.voice_until)

    def _publish(self, t: int, workload: Workload) -> State:
        """What comes after the gate."""
        _, motion_code, seen, fresh, frozen = self._pipeline.latest
        motion, gate, published = MOTIONS[motion_code], self._gate, self._scheduler.published
        if (lacking := ((seen | self._expected) & ~fresh, frozen)) != self._lacking:
            self._lacking = lacking
            self._stale, self._frozen = map(self._names, lacking)
        pdt = self._update_pdt(self._pdt, t, motion == "parked") if self._pdt else None
        new_speed = False
        if self._explains and t % SECOND == 0:
            self._current.summarise()
            new_speed = self._workload.note_speed(self.kernel.reading("speed") if motion == "moving" else None)
            self._explain(gate.reason, fresh)
        elif gate.reason != self._why["reason"]:
            self._explain(gate.reason, fresh)
        messages = self._messages.update(t, gate)
        if advice := self._announcer.update(t, published["advice"], gate, bool(messages["deliver"])):
            self._scheduler.wake("advice")  # so that it is withdrawn at the tick at which it stops being true
        self._is_passing = new_speed or messages is not self._messages.idle
        state: State = {
            "t": t / SECOND,
            "workload": workload,
            "gate": "open" if gate.reason in OPEN_REASONS else "hold",
            "why": self._why,
            "visual": _visual_gate(gate.visual_reason),
            "messages": messages,
            "motion": motion,
            "stale": self._stale,
            "frozen": self._frozen,
            "driver": self._current.summary,
            "pdt": pdt,
            "road": self._context.road,
            "route": self._context.summary,
            **published,  # type: ignore[typeddict-item]  # a call of `cast` is too dear here
        }
        # The role's own word is only what is due.
        state["advisor"], state["advice"] = published["advice"], advice
        return state

    def _is_idle(self) -> bool:
        """Whether the latest state holds until the kernel or the gate has news, or there is `_next_work`."""
        return not (self._is_passing or self._pdt or self._announcer.saying)

    def _next_work(self) -> int:
        whole_second = self._next_t + -self._next_t % SECOND if self._explains else _NEVER
        return min(whole_second, self._scheduler.due, self._context.next_expiry)

    def _snapshot(self, t: int, workload: Workload) -> Snapshot:
        context, motion = self._context, MOTIONS[self._pipeline.latest[1]]
        return Snapshot(
            t,
            self.kernel,
            motion,
            workload,
            context.route,
            context.profile,
            self._current.answers,
            self._scheduler.published,
            self.new_jobs,
            context.road_condition(t),
        )

    def _update_context(self) -> None:
        road, supplied, profile = self._context.road, self._context.profile, self._scheduler.published["profile"]
        estimated = profile if profile and profile["source"] != "supplied" else None
        filter_context = (road, supplied, 1.0) if supplied else (road, *profile_and_weight(estimated))
        if filter_context != self._filter_context:
            self._filter_context = filter_context
            self._workload.set_context(*filter_context)

    def _explain(self, reason: str, fresh: int) -> None:
        by_workload = self._explains and reason in ("high_workload", "long_wait", "low_workload")
        signals = self._workload.weightiest(reason != "low_workload", fresh) if by_workload else []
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
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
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
