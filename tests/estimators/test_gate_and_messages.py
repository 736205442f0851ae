"""The gate's rules through the whole engine."""

from itertools import groupby

from support.driving import Drive, cruising, only, parked

AT_REST = {"busy": 0, "speed": 0, "accelerator": 0}


def reasons(states):
    return [reason for reason, _ in groupby(state["why"]["reason"] for state in states)]


def test_being_parked_is_a_good_moment_and_waiting_at_a_junction_is_not():
    drive = Drive()
    assert reasons(drive.play(parked(5))) == ["no_evidence", "settling", "parked"]
    waiting = drive.play(cruising(30, **AT_REST, gear=1, parking_brake=0))
    assert {(state["gate"], state["why"]["reason"]) for state in waiting} == {("hold", "standing")}
    assert reasons(drive.play(cruising(5, **AT_REST, gear=1, parking_brake=1))) == ["standing"]


def test_without_gear_or_parking_brake_a_standstill_is_never_parked():
    assert reasons(Drive().play(cruising(30, **AT_REST))) == ["no_evidence", "standing"]


def test_losing_the_speed_at_a_junction_does_not_open_the_gate_nor_shut_it_for_good():
    drive = Drive()
    drive.play(cruising(10, **AT_REST))
    blind = drive.play(only(cruising(130, **AT_REST), "steering_angle", "accelerator", "brake"))
    assert blind[50]["motion"] is None
    assert reasons(blind[:1200]) == ["standing"]
    assert blind[-1]["gate"] == "open"


def test_the_gate_closes_when_evidence_stops():
    drive = Drive()
    assert drive.play(cruising(30))[-1]["gate"] == "open"
    assert reasons(drive.silence(5)[11:]) == ["no_evidence"]
