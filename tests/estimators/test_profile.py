import json
import sys
import threading
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from driveload.core.driver import Answers, Driver
from driveload.core.errors import UserError
from driveload.core.labels import PROFILES
from driveload.core.records import TICK
from driveload.engine.scheduler import Jobs
from driveload.estimators.base import Options, notice_once
from driveload.estimators.profile import estimator as profile_classifier
from driveload.estimators.profile.estimator import from_prompts
from driveload.estimators.profile.filter import SequenceFilter
from driveload.estimators.profile.windows import features_for
from driveload.service.config import DriveSetup
from driveload.service.runtime import JobsOnThreads, Runtime
from driveload.storage import drivers
from driveload_tools.study.states import Setup, trip_states
from support.driving import CHANNELS, FAULT, cruising, only, parked, span_of, write_table
from support.profile import bundle_with, driving, last_window, small_model, write_drive

SIMULATED = {"origins": ["simulated"]}


class Held(Jobs):
    """Its jobs wait until they are told to run."""

    def __init__(self):
        super().__init__()
        self.jobs = []

    def start(self, job):
        self.jobs.append(job)

    def finish(self):
        while self.jobs:
            super().start(self.jobs.pop(0))


class Car:
    def __init__(self, bundle=None, aside=None, **start):
        self.runtime = Runtime(DriveSetup(bundle or bundle_with(), None, CHANNELS, "default", "replay", **start))
        self.runtime.jobs, self.t = aside or Jobs(), 0

    def states(self, series):
        states = [self.runtime.tick(t, inputs) for t, inputs in span_of(series, start=self.t)]
        self.t += len(states) * TICK
        return states

    def play(self, series):
        return self.states(series)[-1]["profile"]

    @property
    def saved(self):
        return self.runtime.engine.driver.saved.get("profile")


def test_a_window_has_the_signals_in_their_units_and_the_rates_of_five():
    t = np.arange(121) / 20
    series = dict.fromkeys(cruising(1), 1 + t) | {"speed": 50 + 2 * t, "yaw_rate": -3 * t}
    window = last_window(series, rate=20)
    assert window.shape == (12, 100)
    assert window[0] == pytest.approx(50 + 2 * t[-100:])
    assert window[7:, 1:].mean(axis=1) == pytest.approx([2, 1, 1, 1, -3], abs=1e-3)


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    series = cruising(5.1, brake=10)
    series["brake"][20] = FAULT
    assert last_window(series)[4] == pytest.approx(10)
    series["brake"][20:25] = FAULT
    assert last_window(series) is None
    assert last_window({name: own[::10] for name, own in cruising(6).items()}, rate=1) is None


@pytest.mark.parametrize("held", [{"speed": 0}, {"speed": -6}, {"gear": -1}, {"automation": 1}, {"lane_keeping": 1}])
def test_rest_reversing_and_assistants_say_nothing_of_the_driver(held):
    assert Car().play(driving("high", 17, **held)) is None


def test_an_assistant_that_falls_silent_counts_as_on_until_it_says_otherwise():
    car = Car()
    car.play(driving("high", 3, automation=1))
    assert car.play(driving("high", 30)) is None
    assert car.play(driving("high", 15, automation=0))["class"] == "high"


def test_a_car_that_lacks_a_signal_of_the_model_has_no_profile():
    series = driving("high", 17)
    assert Car().play(only(series, *series.keys() - {"brake"})) is None
    assert Car().play(only(series, *series.keys() - {"steering_rate"}))["class"] == "high"  # which is derived


@pytest.mark.parametrize("profile", PROFILES)
def test_the_class_is_published_after_a_window_and_steers_after_three_minutes(profile):
    states = Car().states(driving(profile, 182, seed=99))
    assert states[59]["profile"] is None
    first, last = states[60]["profile"], states[-1]["profile"]
    assert (first["class"], first["source"], first["steers"]) == (profile, "classifier", False)
    assert (last["class"], last["steers"], last["simulated"]) == (profile, True, False)
    assert last["confidence"] > 0.6


def kept_of(scores):
    car = Car()
    car.play(driving("low", 6))
    return Driver("P01", saved={"profile": {**car.saved, "scores": scores}})


def test_a_model_of_simulated_people_moves_the_filter_only_where_trusted():
    def drive(**start):
        car = Car(bundle_with(trained_on=SIMULATED), **start)
        car.runtime = Runtime(replace(car.runtime.setup, filter="paper"))
        return car.states(driving("medium", 4))[-1]

    driver = kept_of([[0, 0, 1000]] * 40)
    unknown, shown, trusted = drive(), drive(driver=driver), drive(driver=driver, options=Options({}, True))
    assert (shown["profile"]["simulated"], shown["profile"]["steers"], trusted["profile"]["steers"]) == (1, 0, 1)
    assert unknown["workload"] == shown["workload"] != trusted["workload"]


def test_scores_that_hardly_differ_never_steer():
    assert not Car(driver=kept_of([[330, 330, 340]] * 400)).play(parked(1))["steers"]


def test_supplied_outranks_enough_prompts_which_outrank_the_classifier():
    assert Car(driver=Driver(answers=Answers(39, 0))).play(driving("high", 7))["source"] == "classifier"
    car = Car(driver=Driver(answers=Answers(40, 0)))
    said = car.play(driving("high", 7))
    assert (said["class"], said["source"], said["steers"]) == ("low", "prompts", True)
    car.runtime.command("context", {"profile": "medium"})
    assert car.play(driving("high", 0.1)).items() >= {"class": "medium", "source": "supplied"}.items()


def test_confidence_in_prompts_grows_with_their_number_and_falls_at_a_boundary():
    few, many, between = (from_prompts(Answers(*own))["confidence"] for own in [(28, 12), (700, 300), (850, 150)])
    assert few < many == 1
    assert between == pytest.approx(0.5, abs=0.05)


def test_scores_follow_their_driver_and_are_not_mixed_with_another_models(tmp_path):
    car = Car(driver=Driver("P01"))
    car.play(driving("high", 21))
    drivers.save(tmp_path, "P01", "rav4", car.runtime.engine.driver)
    back = drivers.load(tmp_path, "P01", "subaru")
    assert Car(driver=back).play(parked(0.1))["class"] == "high"

    other = Car(bundle_with(small_model(seed=1)), driver=back)
    assert (other.play(parked(10)), other.saved) == (None, car.saved)
    assert other.play(driving("low", 7))["class"] == "low"
    assert len(other.saved["scores"]) == 1


@pytest.mark.parametrize("scores", [None, "x", [[1, 2]], [[0, 0, 0]], [[1, 2, "3"]], [[-1, 1, 1000]], [{}]])
def test_damaged_scores_are_dropped(scores):
    car = Car(driver=kept_of(scores))
    assert car.play(parked(1)) is None
    assert car.play(driving("low", 11))["class"] == "low"


@pytest.mark.parametrize("change", [None, "driver", "drive", "bundle"])
def test_an_answer_that_comes_after_a_change_is_not_applied(change):
    car = Car(aside=(aside := Held()))
    assert car.play(driving("high", 7)) is None
    runtime, late = car.runtime, aside.jobs.pop()
    if change == "driver":
        runtime.command("driver", Driver("P02").to_json())
    elif change == "drive":  # whose own window of the same time is still awaited
        runtime.begin(runtime.setup, [], record=False)
        car.play(driving("low", 6, seed=1))
    elif change == "bundle":
        runtime.engine.swap(bundle_with(small_model(seed=1)))
    aside.jobs = [late]
    aside.finish()
    assert (car.play(driving("high", 1.5)) is None) == bool(change)


def test_a_window_that_two_people_drove_counts_for_neither():
    car = Car()
    car.play(driving("high", 7))
    car.runtime.command("driver", Driver("P02").to_json())
    assert car.play(driving("low", 8)) is None
    assert car.play(driving("low", 2))["class"] == "low"


def test_a_slow_network_holds_up_no_tick_and_skips_to_the_newest_window(monkeypatch):
    entered, release, windows = threading.Event(), threading.Event(), []

    def slowly(_, window):
        windows.append(window)
        entered.set()
        release.wait(60)
        return [0, 0, 1000]

    monkeypatch.setattr(profile_classifier.Classifier, "scores", slowly)
    car, others = Car(aside=JobsOnThreads()), {*threading.enumerate()}
    car.play(driving("high", 6))
    assert entered.wait(60)
    assert (car.play(driving("high", 20, seed=1)), len(windows)) == (None, 1)
    release.set()
    for thread in {*threading.enumerate()} - others:
        thread.join()
    assert car.play(driving("high", 2))["class"] == "high"
    assert len(car.saved["scores"]) == len(windows) == 2


def test_without_an_interpreter_there_is_one_notice_and_the_rest_runs(monkeypatch, caplog):
    bundle = bundle_with()
    for name in "ai_edge_litert.interpreter", "tflite_runtime.interpreter":
        monkeypatch.setitem(sys.modules, name, None)
    notice_once.cache_clear()
    for _ in range(2):
        last = Car(bundle).states(driving("high", 17))[-1]
        assert (last["profile"], last["workload"]["level"] != "unknown") == (None, True)
    assert caplog.text.count("no TFLite interpreter") == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"features": ()},
        {"features": features_for(["brake"], 5)},
        {"features": features_for(cruising(1), 10)},
        *({"settings": own} for own in ({"cost": "2"}, {"sequence_filter": []}, {"classes": ["low", "high"]})),
    ],
)
def test_an_unsound_model_is_refused(changes):
    settings = {**small_model().settings, **changes.get("settings", {})}
    with pytest.raises(UserError, match="not a usable bundle"):
        Car(bundle_with(**changes | {"settings": settings}))


def test_the_three_forms_of_the_sequence_filter():
    scores = np.array([[0.9, 0.1, 0]] * 10 + [[0.3, 0.4, 0.3]] * 11 + [[0.1, 0, 0.9]] * 5)
    filters = [SequenceFilter(90, form) for form in ("average", "vote", "exponential")]
    assert [PROFILES[own.decide(own.combine(scores))] for own in filters] == ["low", "medium", "high"]
    assert filters[0].combine(np.vstack([[[0, 0, 1]] * 99, scores])) == pytest.approx(scores.mean(axis=0))


def test_a_cost_moves_decisions_only_upwards():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 500)
    plain, careful = (SequenceFilter(20, cost=cost).decide(scores) for cost in (1, 2))
    assert (plain == scores.argmax(axis=1)).all()
    assert (careful >= plain).all()
    assert (careful > plain).any()


def test_a_profile_steers_an_evaluation_when_it_does_a_drive_and_carries_to_the_next_trip(tmp_path):
    first, second = driving("low", 190), driving("high", 260)
    trips = [write_drive(tmp_path / f"{i}.trip", own, "P01") for i, own in enumerate([first, second])]
    driver = Driver("P01")
    found = list(trip_states(trips, Setup(bytes(bundle_with().content), roles=["profile"])))
    for series, own in zip([first, second], found, strict=True):
        car = Car(driver=driver)
        states = car.states(series)
        driver = car.runtime.engine.driver
        assert own.profiled.tolist() == [bool(state["profile"] and state["profile"]["steers"]) for state in states]
        np.testing.assert_array_equal(own.p_high, np.array([state["workload"]["p_high"] for state in states], float))
    assert [steers for steers, _ in groupby(found[1].profiled)] == [True, False, True]


def test_a_trip_replays_as_it_was_recorded(driveload, tmp_path):
    (model := tmp_path / "own.dlm").write_bytes(bundle_with().content)
    table = write_table(tmp_path / "drive.csv", driving("high", 30))
    live = driveload("replay", table, "--model", model, "--data", tmp_path / "data", "--out", "-").stdout
    [trip] = (tmp_path / "data").rglob("*.trip")
    assert json.loads(live.splitlines()[-1])["profile"]["class"] == "high"
    assert driveload("replay", trip, "--out", "-").stdout == live
