"""`Engine.run` gives what `Engine.step` does."""

from dataclasses import replace

import numpy as np
import pytest

from driveload.core.features import Feature
from driveload.core.records import SECOND, TICK, Event
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload_native.chain import Hysteresis, levels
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


def test_an_engine_without_a_filter_holds_the_gate():
    engine = Engine(STARTER, filter_name=None, estimators=())
    states = [engine.step(t, inputs) for t, inputs in span_of(cruising(10))]
    assert {(state["workload"]["level"], state["gate"]) for state in states} == {("unknown", "hold")}


def test_levels_in_bulk_are_those_of_the_hysteresis_from_the_first_step():
    p_high = np.array([0.1, 0.5, 0.9, 0.5, 0.1, 0.1, 0.1, 0.5])
    expected = [False, False, True, True, True, True, False, False]
    hysteresis = Hysteresis()
    assert [hysteresis.update(t, p < 0.4, p >= 0.6, 2) for t, p in enumerate(p_high)] == expected
    assert levels(p_high, np.full(8, 0.4), np.full(8, 0.6), 2).tolist() == expected
