"""The states and the gate that a bundle gives along a driver's trips, tick by tick."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle, read_bundle
from driveload.bundle.model import Model
from driveload.core.channels import ROUTE
from driveload.core.gate import GateSettings
from driveload.core.labels import Label, Profile
from driveload.core.messages import MESSAGE
from driveload.core.played import Played
from driveload.core.records import MISSING, SECOND, Event, Floats, Int64s
from driveload.core.span import Span
from driveload.estimators.base import OFF, Options
from driveload.estimators.table import ROLES
from driveload.storage.trip import Trip
from driveload_tools.study.labels import labels_of
from driveload_tools.study.playback import DriverHistory, Playback, road_commands

DEFAULT_GATE = GateSettings()


@dataclass(frozen=True, slots=True)
class Setup:
    """What runs in the engine, and what it is told. It can be sent to a worker."""

    bundle: bytes
    road_table: Path | None = None
    filter_name: str = "default"
    gate: GateSettings = DEFAULT_GATE
    other_gates: Collection[GateSettings] = ()  # to try too, on the trips that have labels
    roles: Collection[str] = ()  # that run beside the filter and the gate. The others are off
    added: Sequence[Model] = ()  # in place of the bundle's models of their roles
    knows_road: bool = True
    labelled_only: bool = False  # if so, the other trips give no states, but the driver is still learnt from them
    profile: Profile | None = None  # to tell the engine at the start


@dataclass(frozen=True, slots=True)
class TripStates:
    """Each array has a row for each tick."""

    trip: Path
    ticks: Int64s
    labels: Sequence[Label]
    truth: Sequence[Event]  # the simulator's
    p_high: Floats  # NaN while the level is unknown
    level: NDArray[np.str_]
    reason: Sequence[str]  # the gate's
    speed: NDArray[np.float32]  # km/h, or NaN
    parked: NDArray[np.bool_]
    profiled: NDArray[np.bool_]  # whether the filter has a profile as context
    has_room: dict[GateSettings, NDArray[np.bool_]]  # whether each gate would let an ordinary message begin


def trip_states(trips: Sequence[Path], setup: Setup) -> Iterator[TripStates]:
    """For one driver's trips."""
    bundle, history = _bundle_of(setup), DriverHistory()
    for path in trips:
        with Trip(path, kinds=["truth", "context"]) as trip:
            labels = labels_of(trip)
            if labels or not setup.labelled_only:
                yield _states_of(trip, labels, bundle, setup, history)
            elif setup.roles:
                _states_of(trip, labels, bundle, setup, history)
            else:
                _learn_norm(trip, bundle, setup, history)


def _bundle_of(setup: Setup) -> Bundle:
    bundle = read_bundle(memoryview(setup.bundle), "the model")
    replaced = {model.role for model in setup.added}
    return replace(bundle, models=(*(model for model in bundle.models if model.role not in replaced), *setup.added))


def _states_of(trip: Trip, labels: Sequence[Label], bundle: Bundle, setup: Setup, history: DriverHistory) -> TripStates:
    others = [gate for gate in dict.fromkeys(setup.other_gates) if labels and gate != setup.gate]
    states, playback = _play(trip, labels, bundle, setup, history, others)
    # A gate's settings reach the rest of the engine only through the headway, or through an estimator.
    if setup.roles or playback.engine.channels.index("headway") in playback.engine.kernel.signals.latest():
        for gate in others:
            states.has_room.update(_play(trip, labels, bundle, replace(setup, gate=gate), history, [])[0].has_room)
    history.add(playback)
    return states


def _play(
    trip: Trip,
    labels: Sequence[Label],
    bundle: Bundle,
    setup: Setup,
    history: DriverHistory,
    others: Sequence[GateSettings],
) -> tuple[TripStates, Playback]:
    options = Options({role: OFF for role in ROLES if role not in setup.roles}, trust_simulated=True, gate=setup.gate)
    playback = Playback(trip, history, bundle, setup.filter_name, options, estimators=None, other_gates=others)
    playback.commands = _commands(trip, setup)
    channels, asked = playback.engine.channels, [(gate, MESSAGE.priority) for gate in playback.engine.gates]
    spans = playback.spans() if setup.knows_road else (_without_route(span, trip) for span in playback.spans())
    parts = [playback.play(span, [channels.index("speed")], asked) for span in spans]
    played = Played.joined(parts, channels=1, asked=len(asked))
    [speed] = played.signals.T
    states = TripStates(
        trip=trip.path,
        ticks=played.ticks,
        labels=labels,
        truth=trip.events("truth") if trip.header.origin == "simulated" else [],
        p_high=played.p_high,
        level=played.at_each_tick(lambda state: state["workload"]["level"], str),
        reason=played.at_each_tick(lambda state: state["why"]["reason"]).tolist(),
        speed=np.where(speed == MISSING, np.nan, speed * channels["speed"].step).astype(np.float32),
        parked=played.at_each_tick(lambda state: state["motion"] == "parked", bool),
        profiled=played.at_each_tick(lambda state: bool(state["profile"] and state["profile"]["steers"]), bool),
        has_room=dict(zip([setup.gate, *others], np.ascontiguousarray(played.has_room.T), strict=True)),
    )
    return states, playback


def _learn_norm(trip: Trip, bundle: Bundle, setup: Setup, history: DriverHistory) -> None:
    """Without estimators only the norm outlasts a trip, and that is learnt many times faster in bulk."""
    features = [feature for part in bundle.parts("workload", setup.filter_name) for feature in part.features]
    playback = Playback(trip, history, bundle, features=features, every=SECOND)
    playback.commands = _commands(trip, setup)
    playback.measure()
    history.add(playback)


def _commands(trip: Trip, setup: Setup) -> list[Event]:
    profile = [Event(0, "context", {"profile": setup.profile})] if setup.profile else []
    return profile + (road_commands(trip, setup.road_table) if setup.knows_road else [])


def _without_route(span: Span, trip: Trip) -> Span:
    others = ~np.isin(span.samples["channel"], [trip.header.channels.index(name) for name in ROUTE])
    return replace(span, samples=span.samples[others], sample_ends=np.append(0, others.cumsum())[span.sample_ends])
