"""Advice and manoeuvres, under a scripted gate."""

from itertools import groupby

import pytest

from driveload.core.gate import MANOEUVRES
from driveload.core.messages import Message
from driveload.core.records import TICK
from driveload.estimators.advisor.announcer import Announcer
from driveload.estimators.messages import MessageQueue
from support.gates import OPEN, SHUT, SWERVING, ScriptedGate


def spells(gates, due=lambda seconds: "slow_down", urgent=False, message=None):
    """`gates` has the gate from each of its seconds on. Gives (advice, from, until)."""
    queue, gate, said = MessageQueue(), OPEN, []
    announcer = Announcer(queue)
    if message:
        queue.submit(message)
    for tick in range(1200):
        gate = gates.get(tick / 10, gate)
        interrupted = bool(queue.update(tick * TICK, gate)["deliver"])
        advice = due(tick / 10)
        said.append(
            announcer.update(tick * TICK, {"due": advice, "urgent": urgent and bool(advice)}, gate, interrupted)
        )
    runs = [(advice, [*ticks]) for advice, ticks in groupby(range(len(said)), said.__getitem__) if advice]
    return [(advice, ticks[0] / 10, (ticks[-1] + 1) / 10) for advice, ticks in runs]


def test_ordinary_advice_needs_the_room_of_a_normal_message():
    gates = {0: ScriptedGate(high=99), 10: ScriptedGate(99, 4.9), 20: ScriptedGate(99, 5)}
    assert spells(gates) == [("slow_down", 20, 25)]


@pytest.mark.parametrize("advice", ["speed_up", "slow_down"])
def test_it_stops_at_the_tick_of_a_manoeuvre_and_is_said_again(advice):
    assert spells({0.7: SWERVING, 3.5: OPEN}, lambda _: advice) == [(advice, 0, 0.7), (advice, 4, 9)]


def test_advice_that_was_heard_is_not_said_again():
    assert spells({2: SWERVING, 6: OPEN}) == [("slow_down", 0, 2)]


@pytest.mark.parametrize(
    ("afterwards", "said"),
    [
        (lambda t: None, []),
        (lambda t: "slow_down" if t >= 12 else None, [("slow_down", 12, 17)]),
        (lambda t: "brake" if t >= 40 else None, []),
        (lambda t: "speed_up", []),
    ],
    ids=["untrue", "milder", "another episode", "opposite"],
)
def test_only_what_is_still_true_is_said_again(afterwards, said):
    assert spells({1: SWERVING, 4: OPEN}, lambda t: "brake" if t < 1 else afterwards(t)) == [("brake", 0, 1), *said]


def test_broken_sentences_do_not_go_on_for_ever():
    gates = {second: OPEN if second % 10 == 0 else SWERVING for second in range(120)}
    assert spells(gates) == [("slow_down", start, start + 1) for start in (0, 10, 20)]


@pytest.mark.parametrize("manoeuvre", MANOEUVRES)
def test_urgent_advice_gives_way_only_while_the_driver_has_their_hands_full(manoeuvre):
    hands_full = manoeuvre in ("stability_control", "hard_braking", "swerve", "reversing", "cornering", "lane_change")
    said = spells({0: SHUT, 1: ScriptedGate(manoeuvre=manoeuvre), 10: SHUT}, lambda _: "brake", urgent=True)
    assert said == ([("brake", 0, 1), ("brake", 10, 15)] if hands_full else [("brake", 0, 5)])


@pytest.mark.parametrize(("urgent", "begins"), [(True, 4), (False, 16)])
def test_only_urgent_advice_is_given_while_a_message_is_paused(urgent, begins):
    gates = {1: SWERVING, 4: ScriptedGate(high=1, normal=9), 10: OPEN}
    assert spells(gates, urgent=urgent, message=Message(1, duration=5, pausable=True)) == [
        ("slow_down", begins, begins + 5)
    ]
