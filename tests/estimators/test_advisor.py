from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from driveload.core.errors import UserError
from driveload.core.records import SECOND, Event
from driveload.engine.engine import Engine
from driveload.estimators.base import Options
from driveload.estimators.distraction.estimator import DistractionEstimator
from driveload.service.replay import steps_of
from driveload.sources.recording import open_recording
from driveload.vehicles.profile import load_vehicle
from support.advisor import FINE_DAY, MOTORWAY, Journey, answering, given
from support.bundles import write_bundle
from support.driving import FAULT, STARTER


@pytest.fixture
def journey(monkeypatch):
    return Journey(monkeypatch).on(**MOTORWAY)


def test_speeding_is_mentioned_once_however_long_it_lasts_and_again_only_after_a_rest(journey):
    journey.drive(320, 150)
    assert journey.given == [(5, "slow_down")]
    assert sum(state["advice"] is not None for state in journey.states) == 50
    for _ in range(2):
        journey.drive(40, 130)
        journey.drive(20, 150)
    assert [advice for _, advice in journey.given] == ["slow_down"] * 2
    assert 360 < journey.given[1][0] < 380


def test_overtaking_and_slowing_for_a_lower_limit_get_none(journey):
    journey.drive(10, 135)
    journey.drive(4, 145)
    journey.drive(10, 135)
    journey.on(speed_limit=80).drive(20, np.linspace(135, 80, 200))
    assert journey.given == []


def test_it_waits_for_the_gate_and_is_dropped_once_it_is_untrue(journey):
    journey.drive(0.1, 150)
    journey.set_loaded(True)
    held = journey.drive(15, 150)
    assert (held[-1]["gate"], held[-1]["advisor"]["due"]) == ("hold", "slow_down")
    journey.drive(2, 130)
    journey.set_loaded(False)
    assert journey.drive(40, 130)[-1]["gate"] == "open"
    assert journey.given == []


def test_it_takes_turns_with_clients_messages_and_a_critical_one_cuts_it_off(journey):
    journey.command("submit", number=1, duration=10).command("submit", number=2)
    while not journey.given and journey.t < 60 * SECOND:
        journey.drive(1, 150)
    first, second = (state["t"] for state in journey.states if state["messages"]["deliver"])
    ((began, _),) = journey.given
    assert first + 12 <= second <= began - 5
    assert journey.states[-1]["advice"]
    assert not journey.command("submit", number=3).drive(0.5, 150)[-1]["messages"]["deliver"]
    cut = journey.command("submit", number=4, priority="critical").drive(0.5, 150)[0]
    assert (cut["messages"]["deliver"], cut["advice"]) == ([4], None)


def test_two_hazards_do_not_wait_for_the_gate_and_graver_advice_follows(journey):
    journey.distraction, journey.trust = "distracted", {"level": 2, "steers": True}
    journey.drive(25, 150, **FINE_DAY)
    journey.on(road_condition="slippery").drive(20, 150, **FINE_DAY)
    assert {state["gate"] for state in journey.states} == {"hold"}
    assert [advice for _, advice in journey.given] == ["slow_down", "brake", "stop"]


@pytest.mark.parametrize("lost", ["speed", "limit"])
def test_it_is_withdrawn_at_the_tick_at_which_an_input_goes(journey, lost):
    assert journey.drive(6.3, 150)[-1]["advice"] == "slow_down"
    states = journey.drive(2, FAULT) if lost == "speed" else journey.on(speed_limit=None).drive(2, 150)
    assert {state["advice"] for state in states} == {None}


def test_dawdling_on_a_clear_road_is_mentioned_until_the_very_tick_that_workload_rises(journey):
    assert journey.drive(35.3, 85, **FINE_DAY)[-1]["advice"] == "speed_up"
    journey.set_loaded(True)
    assert {(state["advice"], state["advisor"]["due"]) for state in journey.drive(9, 85, **FINE_DAY)} == {(None, None)}


def test_whoever_stays_slow_is_not_hurried_again(journey):
    for _ in range(2):
        journey.drive(40, 85, **FINE_DAY)
        due = journey.states[-1]["advisor"]["due"]
        journey.drive(300, 100, **FINE_DAY)
    assert (due, [advice for _, advice in journey.given]) == ("speed_up", ["speed_up"])


@pytest.mark.parametrize(
    ("context", "changes", "distraction"),
    [
        ({}, {}, "distracted"),
        ({}, {}, "unknown"),
        ({}, {}, None),
        ({}, {"wipers": 1}, "attentive"),
        ({}, {"wipers": FAULT}, "attentive"),
        ({}, {"speed": 100}, "attentive"),
        ({}, {"speed": 50}, "attentive"),
        ({}, {"speed": 80 + 5 * np.sin(np.arange(450) / 40)}, "attentive"),
        ({}, {"automation": 1}, "attentive"),
        ({"speed_limit": None}, {}, "attentive"),
        ({"road": "urban"}, {}, "attentive"),
        ({"junction_m": 1200}, {}, "attentive"),
    ],
)
def test_a_model_that_always_hurries_is_overruled(monkeypatch, tmp_path, context, changes, distraction):
    bundle = write_bundle(tmp_path / "hasty.dlm", [*STARTER.models, answering("hasty", [0])])
    journey = Journey(monkeypatch, bundle, options=Options({"advice": "hasty"})).on(**MOTORWAY | context)
    journey.distraction = distraction
    journey.drive(45, **{"speed": 85} | FINE_DAY | changes)
    assert journey.given == []


def test_a_slip_between_two_updates_counts_for_a_while(journey):
    journey.drive(5, 120, traction_control=np.arange(50) // 2 == 17, **FINE_DAY)
    assert journey.levels["road"] == 2
    journey.drive(32, 120, traction_control=0, **FINE_DAY)
    assert journey.levels["road"] == 1


def test_a_supplied_road_condition_expires_and_outlives_a_change_of_drive(journey):
    journey.on(road_condition="wet", lasts=5).drive(3, 120)
    assert journey.levels["road"] == 2
    assert ("context", {"road_condition": "wet", "lasts": 2}) in journey.engine.handover(journey.t, True)
    journey.drive(3, 120)
    assert journey.levels["road"] is None


def test_trust_that_may_not_steer_is_unknown(journey):
    journey.trust = {"level": 1, "steers": False}
    journey.drive(2, 120)
    assert journey.levels["trust"] is None


def test_a_distraction_model_of_simulated_people_moves_it_only_in_the_demo(monkeypatch, tmp_path):
    watcher = replace(answering("default", [0]), role="distraction", trained_on={"origins": ["simulated"]})
    others = [model for model in STARTER.models if model.role != "distraction"]
    bundle = write_bundle(tmp_path / "simulated.dlm", [*others, watcher])
    monkeypatch.setattr(DistractionEstimator, "load", lambda *_: None)
    for in_demo, level in (False, None), (True, 1):
        journey = Journey(monkeypatch, bundle, options=Options(trust_simulated=in_demo)).on(**MOTORWAY)
        journey.drive(2, 120)
        assert journey.levels["distraction"] == level


def test_a_model_that_is_absent_or_of_another_shape_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no advice model 'forest'.*train --only advice"):
        Engine(STARTER, options=Options({"advice": "forest"}))
    other = replace(STARTER.model("workload", "default"), role="advice", name="odd")
    with pytest.raises(UserError, match="does not answer the 81 cases"):
        Engine(write_bundle(tmp_path / "odd.dlm", [*STARTER.models, other]), options=Options({"advice": "odd"}))


@pytest.mark.parametrize(("car", "limit"), [*product(("subaru", "rav4"), (None, 130))])
def test_real_ordinary_driving_gets_none(data, car, limit):
    log = data / "cars" / car / "drive.log"
    context = Event(0, "context", {"road": "motorway", "speed_limit": limit, "road_condition": "dry"})
    with open_recording(log, load_vehicle(car)) as recording:
        engine = Engine(STARTER, recording.vehicle)
        states = [
            engine.step(t, each if t else each._replace(events=(context,))) for t, each in steps_of(recording.spans)
        ]
    assert len(states) > 500
    assert list(given(states)) == []
