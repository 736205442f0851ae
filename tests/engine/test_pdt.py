import json
from dataclasses import replace

import pytest

from driveload.core.driver import Answers, Driver
from driveload.core.errors import UserError
from driveload.core.records import TICK, Event, Inputs
from driveload.engine.engine import Engine
from driveload.estimators.pdt.scoring import prompts_of
from driveload.storage import drivers
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload.vehicles.profile import load_vehicle
from driveload_tools.simulator.study import simulate_study
from driveload_tools.study.labels import answers_in
from support.detection import event, light, ns, press, task
from support.driving import STARTER, parked, span_of


def play(engine, events, seconds, start=0):
    states, labels = [], []
    for t in range(ns(start), ns(seconds), TICK):
        states.append(engine.step(t, Inputs(events=tuple(each for each in events if each.t == t))))
        labels += engine.new_labels
    return states, labels


def test_the_field_is_null_until_a_task_starts():
    states, _ = play(Engine(STARTER), light(1, 0.2, purpose="test") + press(2) + task(3), 4)
    assert [state["pdt"] is not None for state in states] == [False] * 30 + [True] * 10
    assert states[-1]["driver"]["low_ratio"] is states[-1]["pdt"]["hit_rate"] is None


def test_the_state_follows_a_prompt():
    states, labels = play(Engine(STARTER), task(0) + light(1) + press(1.42) + light(8), 14)
    assert [states[tick]["pdt"]["lit"] for tick in (9, 10, 29, 30)] == [False, True, True, False]
    assert states[15]["pdt"]["pending"] == {"onset": 1, "response_ms": 420}
    assert states[70]["pdt"]["last"] == {"onset": 1, "outcome": "hit", "response_ms": 420, "void": None, "label": "low"}
    final = states[-1]["pdt"]
    assert (final["hit_rate"], final["mean_response_ms"], final["counts"]["presses"]) == (0.5, 420, 1)
    assert [label.value for label in labels] == [0, 1]
    assert states[-1]["driver"]["low_ratio"] == 0.5


def test_a_long_run_of_misses_alerts_but_stays_labels():
    events = [edge for n in range(9) for edge in light(6 * n)] + press(48.5)
    states, labels = play(Engine(STARTER), events, 54)
    assert [states[tick]["pdt"]["alert"] for tick in (460, 470, -1)] == [None, "many_misses", None]
    assert [label.value for label in labels] == [1] * 8 + [0]


def test_a_held_or_unplugged_button_is_flagged_while_it_lasts():
    plug = [event("button", 7, pressed=False, rest=False), event("button", 8, pressed=False, rest=True)]
    states, _ = play(Engine(STARTER), task(0) + press(1, 5) + plug, 9)
    alerts = [states[tick]["pdt"]["alert"] for tick in (30, 50, 65, 75, 85)]
    assert alerts == [None, "button_held", None, "button_unplugged", None]


def test_practice_shows_a_hit_rate_but_counts_for_nothing():
    engine = Engine(STARTER)
    states, labels = play(engine, task(0, phase="practice") + light(1) + press(2) + task(8), 9)
    assert (states[70]["pdt"]["hit_rate"], states[-1]["pdt"]["hit_rate"]) == (1, None)
    assert (labels, engine.driver.answers) == ([], (0, 0))


def test_the_engine_knows_by_itself_that_the_car_is_parked():
    engine = Engine(STARTER)
    span = replace(span_of(parked(10)), events={edge.t: (edge,) for edge in light(3)})
    assert [engine.step(t, inputs) for t, inputs in span][-1]["pdt"]["last"]["void"] == "parked"


def test_answers_stay_with_their_driver_through_switches_trips_and_cars(tmp_path):
    engine = Engine(STARTER, driver=Driver("P01", answers=Answers(2, 1)))
    for start, following in (0, "P02"), (10, "P01"), (20, "P02"):
        play(engine, light(start + 1) + press(start + 2) + light(start + 7), start + 9, start)
        leaving = engine.driver
        for _ in range(2):
            drivers.save(tmp_path, leaving.name, "rav4", leaving)
        switch = Event(ns(start + 9), "driver", drivers.load(tmp_path, following, "rav4").to_json())
        play(engine, [switch], start + 10, start + 9)
    drivers.save(tmp_path, "P01", "rav4", Driver(answers=Answers(2, 1)))
    assert [drivers.load(tmp_path, name, "subaru").answers for name in ("P01", "P02")] == [(4, 1), (1, 0)]


@pytest.mark.parametrize("answers", [[-1, 0], [1, 2, 3], None, ["many", 1]])
def test_damaged_counts_are_set_aside(tmp_path, answers):
    drivers.save(tmp_path, "P01", "rav4", Driver(answers=Answers(1, 1)))
    (path,) = tmp_path.iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"answers": answers}))
    assert drivers.load(tmp_path, "P01", "rav4") == Driver("P01")


def test_a_damaged_event_is_named():
    with pytest.raises(UserError, match="'pdt' command"):
        play(Engine(STARTER), task(0, protocol="other"), 1)


def test_scoring_a_simulated_trip_gives_its_labels(tmp_path):
    for path in simulate_study(tmp_path, drivers=2, minutes=5, seed=3, jobs=1):
        engine, live = Engine(STARTER, load_vehicle("simulator")), []
        with Trip(path) as trip:
            for t, inputs in (step for span in trip.spans() for step in span):
                engine.step(t, inputs)
                live += engine.new_labels
            assert len(live) > 20
            assert live == trip.labels() == [prompt.label for prompt in prompts_of(trip.events(), end=t)]


def test_iso_prompts_give_labels_and_leave_the_drivers_ratio_alone(tmp_path):
    events = task(0) + light(1) + press(2) + light(7) + task(13, protocol="iso") + light(15, 1) + press(15.5)
    engine = Engine(STARTER, driver=Driver("P01"))
    states, labels = play(engine, events, 20)
    assert ([label.value for label in labels], engine.driver.answers) == ([0, 1, 0], (1, 1))
    assert states[-1]["driver"]["low_ratio"] == 0.5
    with TripWriter(tmp_path / "both.trip", TripHeader()) as writer:
        writer.write(span_of(parked(20)))
        writer.add_events(events)
        writer.add_labels(labels)
    assert list(answers_in([writer.path])) == labels[:2]
