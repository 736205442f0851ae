"""`Engine.play` and `Engine.run` give what `Engine.step` does."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from driveload.bundle.loading import STARTER as STARTER_FILE
from driveload.core.features import Feature
from driveload.core.messages import MESSAGE, PRIORITIES, Message
from driveload.core.records import MISSING, SECOND, TICK, Event
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.estimators.base import Options
from driveload.storage.trip import Trip
from driveload_native.chain import levels
from driveload_native.json_lines import JsonLines
from driveload_tools.study.playback import vehicle_of
from support.driving import FAULT, SIMULATED, STARTER, cruising, span_of

MORE = [Feature("junction_m"), Feature("speed", "spread", 4, relative=True)]


def eventful() -> Span:
    """With a road that is sampled, supplied and expires, a short loss of signals, and a gap that ends off a second."""
    first = cruising(40, busy=np.repeat([1, 8, 1, 8], 100), road=np.repeat([1, 2, 3, 1], [55, 100, 123, 122]))
    for values in first.values():
        values[152:171] = FAULT
    span = Span.of([*span_of(first), *span_of(cruising(20), start=473 * TICK)])
    commands = {
        33 * TICK: {"road": "junction", "junction_m": 200, "lasts": 4.25},
        20 * SECOND: {"profile": "high"},
        38 * SECOND: {"road": "urban", "lasts": 5},
    }
    return replace(span, events={t: (Event(t, "context", data),) for t, data in commands.items()})


@pytest.mark.parametrize(("bundle", "name"), [(STARTER, "default"), (SIMULATED, "default"), (SIMULATED, "paper")])
@pytest.mark.parametrize("pause", [False, True])
def test_a_span_in_bulk_ends_each_stretch_as_stepping_does(bundle, name, pause):
    span = eventful()
    stepped, bulk = (Engine(bundle, filter_name=name, features=MORE) for _ in range(2))
    states, rows = {}, []
    for t, inputs in span:
        states[t] = stepped.step(t, inputs)
        if t % (7 * TICK) == 0:
            rows.append(stepped.kernel.values(np.arange(len(MORE))))

    features, ends = np.zeros((len(rows), len(bulk.kernel.features)), np.int32), []
    for stretch in bulk.run(span, 7 * TICK, features, pause):
        snapshot, state = stretch.snapshot, states[stretch.snapshot.t]
        assert (snapshot.motion, snapshot.route.road) == (state["motion"], state["road"])
        assert (snapshot.workload["p_high"], snapshot.workload["level"]) == tuple(state["workload"].values())[:2]
        assert all(snapshot.published[role] == state[role] for role in ("profile", "forecast", "assistance"))
        ends.append(snapshot.t)
    assert np.array_equal(features[:, : len(MORE)], rows)
    assert bulk.driver == stepped.driver
    assert {t for t in states if t % (7 * TICK if pause else SECOND) == 0} <= set(ends)
    assert len(ends) < len(states) / 3
    assert len({state["road"] for state in states.values()}) == 5


def with_messages(span):
    submitted = {
        21 * TICK: Message(1, duration=2.5, pausable=True),
        254 * TICK: Message(2, "low", deadline=3.35),
        555 * TICK: Message(3, "critical"),
    }
    return replace(span, events=span.events | {t: (Event(t, "submit", asdict(one)),) for t, one in submitted.items()})


def with_senses():
    """Talk, and glances away from the road, which begin and end between the seconds."""
    ticks = np.arange(900)
    away = np.where(ticks % 170 > 143, 35, 1) + np.sin(ticks)
    told = {"speaking": ticks % 230 > 166, "gaze_offset_x": away, "gaze_lost": ticks * 0, "head_yaw": away}
    return span_of(cruising(90, **told, off_road=away > 20))


def recorded(path):
    with Trip(path) as trip:
        return Span.of([step for span in trip.spans() for step in span]), vehicle_of(trip)


@pytest.mark.parametrize(
    ("drive", "reasons"),
    [
        (lambda: (with_messages(eventful()), None), {"no_evidence", "settling", "low_workload"}),
        (lambda: (with_senses(), None), {"conversation", "looking_away"}),
        (lambda: recorded(STARTER_FILE.with_name("demo.trip")), {"cornering", "hard_braking", "stopped"}),
    ],
    ids=["commands and gaps", "senses", "the demo"],
)
def test_playing_a_span_gives_every_state_that_stepping_does(drive, reasons):
    span, vehicle = drive()
    stepped, played = (Engine(SIMULATED, vehicle, options=Options(trust_simulated=True)) for _ in range(2))
    expected, speeds, rooms = [], [], []
    for t, inputs in span:
        expected.append(stepped.step(t, inputs))
        speeds.append(stepped.kernel.signals.value(0))
        rooms.append([stepped.has_room(priority, MESSAGE.duration) for priority in PRIORITIES[1:]])

    asked, cut = [(played.gates[0], priority) for priority in PRIORITIES[1:]], len(span.ticks) // 3
    parts = [played.play(span.part(*ends), played.step, bool, [0], asked) for ends in ((0, cut), (cut, len(expected)))]
    assert [state for part in parts for state in part.each_state()] == expected
    assert [None if each == MISSING else each for part in parts for each in part.signals[:, 0]] == speeds
    assert np.vstack([part.has_room for part in parts]).tolist() == rooms
    assert played.driver == stepped.driver
    assert reasons <= {state["why"]["reason"] for state in expected}
    assert sum(len(part.states) for part in parts) < len(expected) * (1 if vehicle else 0.7)

    lines = JsonLines()
    written = (lines.lines_of(part.states, part.lengths, part.ticks, part.p_high, TICK, b"}\n") for part in parts)
    assert b"".join(written).decode().splitlines() == list(map(json.dumps, expected))


def test_an_engine_without_a_filter_holds_the_gate():
    engine = Engine(STARTER, filter_name=None, estimators=())
    states = [engine.step(t, inputs) for t, inputs in span_of(cruising(10))]
    assert {(state["workload"]["level"], state["gate"]) for state in states} == {("unknown", "hold")}


def test_levels_in_bulk_have_hysteresis_from_the_first_step():
    p_high = np.array([0.1, 0.5, 0.9, 0.5, 0.1, 0.1, 0.1, 0.5])
    expected = [False, False, True, True, True, True, False, False]
    assert levels(p_high, np.full(8, 0.4), np.full(8, 0.6), 2).tolist() == expected
