"""The gate's rules through the whole engine."""

from itertools import groupby

import pytest

from driveload.core.gate import GateSettings
from driveload.core.records import TICK, Event, Inputs
from driveload.estimators.base import Options
from support.driving import Drive, cruising, only, parked

AT_REST = {"busy": 0, "speed": 0, "accelerator": 0}


def reasons(states):
    return [reason for reason, _ in groupby(state["why"]["reason"] for state in states)]


def tell(drive, *commands):
    events = tuple(Event(drive.t, kind, data) for kind, data in commands)
    drive.engine.step(drive.t, Inputs(events=events))
    drive.t += TICK


def delivered(states):
    return [number for state in states for number in state["messages"]["deliver"]]


def test_being_parked_is_a_good_moment_and_so_is_a_red_light():
    drive = Drive()
    assert reasons(drive.play(parked(5))) == ["no_evidence", "settling", "parked"]
    assert reasons(drive.play(cruising(30, **AT_REST, gear=1, parking_brake=0)))[-1] == "stopped"
    assert reasons(drive.play(cruising(5, **AT_REST, gear=1, parking_brake=1))) == ["stopped"]


def test_without_gear_or_parking_brake_a_standstill_is_never_parked():
    assert reasons(Drive().play(cruising(30, **AT_REST))) == ["no_evidence", "standing", "stopped"]


def test_the_user_sets_how_long_the_car_must_stand():
    states = Drive(options=Options(gate=GateSettings(standing_s=20))).play(cruising(30, **AT_REST))
    assert next(state["t"] for state in states if state["gate"] == "open") == pytest.approx(20, abs=0.5)


def test_the_indicator_keeps_a_stop_shut():
    drive = Drive()
    assert reasons(drive.play(cruising(60, **AT_REST, turn_signal=1))) == ["no_evidence", "indicator"]
    assert reasons(drive.play(cruising(10, **AT_REST, turn_signal=0))) == ["indicator", "settling", "stopped"]


@pytest.mark.parametrize(("give_way", "reason", "messages"), [(True, "waiting_for_gap", []), (False, "stopped", [1])])
def test_the_route_tells_a_give_way_from_a_red_light(give_way, reason, messages):
    drive = Drive()
    tell(drive, ("context", {"junction_m": 5, "give_way": give_way}), ("submit", {"number": 1, "priority": "high"}))
    states = drive.play(cruising(60, **AT_REST))
    assert (reasons(states)[-1], delivered(states)) == (reason, messages)


def test_creeping_up_to_the_line_is_a_wait_for_a_gap():
    drive = Drive()
    drive.play(cruising(20, **AT_REST))
    drive.play(cruising(3, **AT_REST | {"speed": 3}))
    assert reasons(drive.play(cruising(30, **AT_REST)))[-3:] == ["waiting_for_gap", "settling", "stopped"]


def test_at_a_stop_a_high_message_goes_before_the_gate_opens_and_a_low_one_after():
    def wait(priority):
        drive = Drive()
        tell(drive, ("submit", {"number": 1, "priority": priority}))
        states = drive.play(cruising(30, **AT_REST))
        opened = next(state["t"] for state in states if state["gate"] == "open")
        return next(state["t"] for state in states if state["messages"]["deliver"]) - opened

    assert wait("high") < wait("normal") == 0 < wait("low")


def test_losing_the_speed_at_a_junction_does_not_open_the_gate_nor_shut_it_for_good():
    drive, longest = Drive(), 180
    drive.play(cruising(3, **AT_REST))
    blind = drive.play(only(cruising(longest + 60, **AT_REST), "steering_angle", "accelerator", "brake"))
    assert blind[50]["motion"] is None
    assert {state["gate"] for state in blind[: 10 * longest]} == {"hold"}
    assert "open" in {state["gate"] for state in blind[10 * longest :]}


def test_the_gate_closes_when_evidence_stops():
    drive = Drive()
    assert drive.play(cruising(30))[-1]["gate"] == "open"
    assert reasons(drive.silence(5)[11:]) == ["no_evidence"]
