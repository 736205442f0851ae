from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np
import pytest

from driveload.core.channels import Channel, Channels
from driveload.core.driver import Driver, Norm
from driveload.core.features import Feature
from driveload.core.records import TICK
from driveload.engine.engine import Engine
from driveload.engine.kernel import Kernel
from support.detection import event, light, press, task
from support.driving import SIMULATED, STARTER, cruising, measure, parked, span_of

FEATURES = SIMULATED.model("workload", "default").features


def swapped(old, new, ticks):
    """The new features' values in the 70 s after a swap, and as they are for a kernel that always had them."""
    before, after = span_of(cruising(ticks / 10, busy=3)), span_of(cruising(70), start=ticks * TICK)
    more = Channels().extended([Channel("grip", "N")])
    kernel, always = Kernel(None, Channels(), old), Kernel(None, more, new)
    kernel.run(before)
    always.run(before)
    kernel.take_features(Kernel(None, more, new))
    return measure(kernel, after), measure(always, after)


@pytest.mark.parametrize("ticks", [1, 400, 407])
def test_features_that_stay_go_on_exactly_from_their_next_point(ticks):
    found, expected = swapped(FEATURES, FEATURES[::-1], ticks)
    np.testing.assert_array_equal(found[10:], expected[10:])


@pytest.mark.parametrize("ticks", [400, 403])
def test_a_window_with_no_history_or_too_little_is_missing_until_it_has_filled(ticks):
    new = [Feature("speed", "spread", 30), Feature("steering_angle", "activity", 20, 5), Feature("grip", "mean")]
    found, expected = swapped([Feature("speed", "mean", 2)], new, ticks)
    assert np.isnan(found[:90]).all()
    assert not np.isnan(found[-1, :2]).any()
    np.testing.assert_array_equal(found[320:], expected[320:])


def test_a_norm_outlasts_a_bundle_that_lacks_its_feature():
    first, second = (Feature(channel, "spread", 5, relative=True) for channel in ("speed", "yaw_rate"))
    kernel = Kernel(None, Channels(), [first])
    kernel.driver = Driver("P01", {second.norm_keys[0]: Norm(7, 900)})
    kernel.run(span_of(cruising(30)))
    learnt = kernel.driver
    assert len(learnt.norms) == 2
    for feature, maturity in (second, 0.75), (first, kernel.norm_maturity()):
        kernel.take_features(Kernel(None, Channels(), [feature]))
        assert (kernel.driver, kernel.norm_maturity()) == (learnt, maturity)


def test_a_prompt_in_progress_and_the_road_outlast_a_swap_and_the_gate_holds_until_there_is_evidence():
    tick = attrgetter("t")
    events = [*task(0), event("context", 0, road="urban"), *light(10), *press(10.8)]
    span = replace(span_of(parked(20)), events={t: tuple(same) for t, same in groupby(sorted(events, key=tick), tick)})
    engine, states = Engine(STARTER), []
    for t, inputs in span:
        if t == 105 * TICK:
            engine.swap(STARTER)
        states.append(engine.step(t, inputs))
    assert [state["gate"] for state in states[104:127]] == ["open", *["hold"] * 20, "open", "open"]
    assert (states[-1]["pdt"]["last"]["response_ms"], states[-1]["road"]) == (800, "urban")
