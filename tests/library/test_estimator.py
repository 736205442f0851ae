import can
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from driveload import Estimator, UserError, estimate
from support.driven_tables import drive, scaled


def _cruise(estimator, start, end, **more):
    """The texts that were delivered."""
    texts = []
    for t in np.arange(start * 20, end * 20) / 20:
        estimator.step(t, **{"speed": 95 + np.sin(t) / 5, "steering_angle": np.sin(t) / 2, "accelerator": 18} | more)
        texts += [message.text for message in estimator.delivered]
    return texts


@pytest.mark.parametrize(
    ("hz", "share", "origin"), [(100, 0.3, 0), (60, 1, 1_700_000_000.25), (10, 1, -3.7), (1, 1, 5)]
)
def test_samples_at_any_times_give_the_states_of_estimate(hz, share, origin):
    frame = pd.DataFrame(drive(70, hz)).sample(frac=share, random_state=0).sort_index()
    frame = frame[~frame.t.between(20, 45)].assign(t=lambda f: f.t + origin, gear="Drive")
    frame.loc[frame.index % 3 == 1, "yaw_rate"] = np.nan
    frame["speed (m/s)"] = frame.pop("speed") / 3.6
    states = []
    with Estimator(gate="relaxed", road="country", history=True) as estimator:
        for row in frame.to_dict("records"):
            estimator.step(row["t"], gear=row.pop("gear"))
            states += estimator.new_states
            assert estimator.step(**row) is estimator.state
            assert not estimator.new_states
    assert_frame_equal(estimator.states(), estimate(frame, gate="relaxed", road="country"))
    assert [state["t"] for state in states + estimator.new_states] == estimator.states().t.tolist()


def test_can_frames_give_the_states_of_the_log(demo_log):
    with Estimator("simulator", history=True) as estimator, can.LogReader(demo_log) as log:
        estimator.step_can(can.Message(timestamp=-5, arbitration_id=0x7FF, is_extended_id=False))
        for message in log:
            estimator.step_can(message)
    assert_frame_equal(estimator.states(), estimate(demo_log, "simulator"))


def test_it_holds_until_there_is_evidence_and_when_that_ends():
    estimator = Estimator()
    assert estimator.step(0, speed=95)["why"]["reason"] == "no_evidence"
    assert (estimator.gate, estimator.may_speak("high"), estimator.may_speak("critical")) == ("hold", False, True)
    _cruise(estimator, 0, 20)
    assert (estimator.gate, estimator.may_speak()) == ("open", True)
    assert estimator.step(25)["why"]["reason"] == "no_evidence"
    assert not estimator.may_speak()


def test_messages_are_delivered_expire_and_are_cancelled():
    estimator = Estimator()
    normal, brief, withdrawn = (
        estimator.submit("normal"),
        estimator.submit("brief", deadline=0.5),
        estimator.submit("x"),
    )
    estimator.submit("critical", "critical")
    assert _cruise(estimator, 0, 1) == ["critical"]
    assert (normal.outcome, brief.outcome) == (None, "expired")
    estimator.cancel(withdrawn)
    assert _cruise(estimator, 1, 30) == ["normal"]
    assert (normal.outcome, withdrawn.outcome) == ("delivered", "cancelled")
    assert 3 < normal.at < 30


def test_a_pausable_message_pauses_for_a_manoeuvre():
    estimator = Estimator()
    _cruise(estimator, 0, 20)
    message = estimator.submit("long", duration=6, pausable=True)
    assert (_cruise(estimator, 20, 21), message.speech) == (["long"], "speaking")
    assert (_cruise(estimator, 21, 22, abs=True), message.speech) == ([], "paused")
    assert (_cruise(estimator, 22, 45, abs=False), message.speech) == ([], "finished")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.step(9, speed=0, sped=1), "unknown channel 'sped'; did you mean 'speed'"),
        (lambda e: e.step(9, {"speed (kg)": 1}), "not a known unit"),
        (lambda e: e.step(9, speed=0, gear="top"), "one of park, reverse"),
        (lambda e: e.step(9, gear=1.5), "a whole number"),
        (lambda e: e.step(9, speed=True), "'speed' must be None or a number"),
        (lambda e: e.step(9, speed=np.inf), "'speed' must be None or a number"),
        (lambda e: e.step(2.9, speed=0), "time goes back from 2.95 s to 2.9 s"),
        (lambda e: e.step(np.nan, speed=0), "must be a number of seconds"),
        (lambda e: e.step(None, speed=0), "must be a number of seconds"),
        (lambda e: e.step_can(can.Message()), "need a profile"),
        (lambda e: e.submit("x", "urgent"), "'priority' must be one of"),
        (lambda e: e.may_speak(duration=-1), "'duration' must be 0 to 600"),
    ],
)
def test_a_refused_call_names_the_cause_and_changes_nothing(call, message):
    refused, other = Estimator(history=True), Estimator(history=True)
    _cruise(refused, 0, 3)
    with pytest.raises(UserError, match=message):
        call(refused)
    _cruise(refused, 3, 6)
    _cruise(other, 0, 6)
    assert_frame_equal(refused.states(), other.states())


def test_a_closed_estimator_takes_nothing_more():
    with Estimator() as estimator:
        estimator.step(0, speed=1)
    with pytest.raises(UserError, match="closed"):
        estimator.step(1, speed=1)


def test_a_wrong_unit_is_found_as_in_a_car(caplog):
    estimator = Estimator()
    for row in pd.DataFrame(scaled(drive(), steering_angle=np.pi / 180)).to_dict("records"):
        state = estimator.step(**row)
    assert "steering_angle" in state["stale"]
    assert "physics contradicts" in caplog.text


def test_the_missing_value_of_pandas_is_no_sample():
    frame = pd.DataFrame(drive(5, 20)).astype("Float64")
    frame.loc[30:70, "speed"] = pd.NA
    with Estimator(history=True) as estimator:
        for row in frame.itertuples(index=False):
            estimator.step(**row._asdict())
    assert_frame_equal(estimator.states(), estimate(frame))
