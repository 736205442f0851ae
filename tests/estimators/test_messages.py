"""The queue, under a scripted gate."""

import math
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driveload.core.messages import PRIORITIES, Message
from driveload.core.records import SECOND, TICK
from driveload.estimators.messages import MessageQueue
from support.gates import OPEN, SHUT, SWERVING, ScriptedGate


def outcomes(submissions, gate_open=lambda seconds: True, seconds=40):
    """`submissions` are (seconds, message). Gives (number, outcome, seconds) in the order of happening."""
    queue, happened = MessageQueue(), []
    for tick in range(10 * seconds):
        for at, message in submissions:
            if round(10 * at) == tick:
                queue.submit(message)
        news = queue.update(tick * TICK, OPEN if gate_open(tick / 10) else SHUT)
        happened += [(number, outcome, tick / 10) for outcome in ("deliver", "expired") for number in news[outcome]]
    return happened


def test_held_messages_go_one_by_one_by_priority_and_then_as_they_came():
    waiting = [(0, Message(1, "low")), (1, Message(2, duration=1)), (2, Message(3, "high", 4)), (3, Message(4))]
    assert outcomes(waiting, lambda t: t >= 10) == [
        (3, "deliver", 10),
        (2, "deliver", 16),
        (4, "deliver", 19),
        (1, "deliver", 24),
    ]


def test_the_rest_wait_when_the_gate_closes_again():
    waiting = [(0, Message(1)), (0, Message(2))]
    assert outcomes(waiting, lambda t: not 4 <= t < 20) == [(1, "deliver", 0), (2, "deliver", 20)]


def test_a_critical_message_is_never_held_and_is_not_talked_over():
    submissions = [(0, Message(1)), (1, Message(2, "critical", 5)), (1, Message(3, "critical", 1))]
    assert outcomes(submissions, lambda t: t >= 2) == [(2, "deliver", 1), (3, "deliver", 1), (1, "deliver", 8)]


@pytest.mark.parametrize(
    ("deadline", "opens", "expected"),
    [(5, 5, ("deliver", 5)), (5, 5.1, ("expired", 5)), (0, 0, ("deliver", 0)), (0, 1, ("expired", 0))],
)
def test_a_message_must_begin_by_its_deadline(deadline, opens, expected):
    assert outcomes([(0, Message(1, deadline=deadline))], lambda t: t >= opens) == [(1, *expected)]


def test_a_deadline_that_passes_in_a_gap_of_the_recording_is_missed():
    queue = MessageQueue()
    queue.submit(Message(1, deadline=5))
    queue.update(0, SHUT)
    assert queue.update(1000 * TICK, OPEN) == {"held": 0, "deliver": [], "expired": [1], "speech": None}


def test_a_cancelled_message_has_no_outcome_and_takes_no_turn():
    queue = MessageQueue()
    queue.submit(Message(1))
    assert queue.update(0, SHUT)["held"] == 1
    queue.submit(Message(2))
    queue.submit(Message(3))
    queue.cancel(TICK, 1)
    queue.cancel(TICK, 2)
    assert queue.update(TICK, OPEN) == {"held": 0, "deliver": [3], "expired": [], "speech": None}


@given(
    st.lists(st.tuples(st.integers(0, 15), st.sampled_from(PRIORITIES), st.integers(0, 5), st.integers(0, 20))),
    st.sets(st.integers(0, 39)),
)
def test_every_message_has_one_outcome_and_none_is_given_at_a_bad_moment(plans, open_seconds):
    submissions = [(at, Message(number, *fields)) for number, (at, *fields) in enumerate(plans)]
    happened = outcomes(submissions, lambda t: int(t) in open_seconds)
    assert sorted(number for number, _, _ in happened) == list(range(len(plans)))
    given_at = [(t, *submissions[number]) for number, outcome, t in happened if outcome == "deliver"]
    for t, submitted, message in given_at:
        assert t <= submitted + message.deadline
        assert t == submitted if message.priority == "critical" else int(t) in open_seconds
    for (before, _, earlier), (t, _, message) in pairwise(given_at):
        assert message.priority == "critical" or t >= before + earlier.duration + 2


def story(script, seconds=60):
    """`script` has, by second, a list of the gate from then on, messages, and numbers to cancel.

    Gives (seconds, number, what happened).
    """
    queue, gate, told, status = MessageQueue(), OPEN, [], {}
    for tick in range(10 * seconds):
        for step in script.get(tick / 10, ()):
            if isinstance(step, Message):
                queue.submit(step)
            elif isinstance(step, int):
                queue.cancel(tick * TICK, step)
            else:
                gate = step
        news = queue.update(tick * TICK, gate)
        told += [(tick / 10, number, outcome) for outcome in ("deliver", "expired") for number in news[outcome]]
        if (speech := news["speech"]) and speech["status"] != status.get(speech["message"], "speaking"):
            status[speech["message"]] = speech["status"]
            told.append((tick / 10, speech["message"], speech["status"]))
    return told


NEWS = Message(1, duration=5, pausable=True)


def test_each_priority_has_its_own_room():
    script = {
        0: [SHUT, Message(1, "low"), Message(2), Message(3, "high", 9), Message(4, "high")],
        10: [ScriptedGate(high=5)],
        20: [ScriptedGate(high=8, normal=8)],
        30: [ScriptedGate(high=9, normal=9, low=2)],
        50: [OPEN],
    }
    assert story(script) == [(10, 4, "deliver"), (20, 2, "deliver"), (30, 3, "deliver"), (50, 1, "deliver")]


def test_a_paused_message_keeps_its_time_and_its_turn_and_resumes_when_a_high_one_would_fit():
    script = {
        0: [NEWS],
        2: [SWERVING],
        4: [ScriptedGate(high=2.9), Message(2, "high", 1)],
        9: [ScriptedGate(high=3)],
    }
    assert story(script) == [
        (0, 1, "deliver"),
        (2, 1, "paused"),
        (9, 1, "speaking"),
        (12, 1, "finished"),
        (14, 2, "deliver"),
    ]


@pytest.mark.parametrize(
    ("message", "at", "gate", "more"),
    [
        (Message(1, duration=5), 1, SWERVING, []),
        (Message(1, "critical", 5, pausable=True), 1, SWERVING, []),
        (NEWS, 4.5, SWERVING, [(5, 1, "finished")]),
        (NEWS, 1, SHUT, [(5, 1, "finished")]),
    ],
    ids=["did not ask", "critical", "at its last word", "no manoeuvre"],
)
def test_what_is_not_paused(message, at, gate, more):
    assert story({0: [message], at: [gate]}) == [(0, 1, "deliver"), *more]


def test_a_critical_message_pauses_it_and_is_not_talked_over():
    assert story({0: [NEWS], 1: [Message(2, "critical")], 3: [Message(3, "critical")]}) == [
        (0, 1, "deliver"),
        (1, 2, "deliver"),
        (1, 1, "paused"),
        (3, 3, "deliver"),
        (8, 1, "speaking"),
        (12, 1, "finished"),
    ]


def test_it_is_dropped_after_too_long_a_pause_while_others_still_expire_on_time():
    script = {0: [NEWS, Message(2, deadline=10), Message(3)], 1: [SWERVING], 31: [OPEN]}
    assert story(script)[1:] == [(1, 1, "paused"), (10, 2, "expired"), (31, 1, "dropped"), (33, 3, "deliver")]


@pytest.mark.parametrize("gate", [OPEN, SWERVING], ids=["speaking", "paused"])
def test_cancelling_it_frees_the_queue(gate):
    assert story({0: [NEWS, Message(2)], 1: [gate], 2: [1, OPEN]})[-1] == (4, 2, "deliver")


def test_one_of_no_length_finishes_at_once():
    assert story({0: [Message(1, duration=0, pausable=True)]}) == [(0, 1, "deliver"), (0, 1, "finished")]


ROOMS = st.sampled_from([None, 0, 1, 2.5, 4, math.inf])


@given(
    st.lists(st.tuples(st.integers(0, 20), st.sampled_from(PRIORITIES[1:]), st.integers(0, 5), st.integers(0, 30))),
    st.lists(st.builds(ScriptedGate, ROOMS, ROOMS, ROOMS), min_size=1),
)
def test_it_releases_what_a_scan_of_all_messages_would(plans, gates):
    queue, held, free_at = MessageQueue(), [], 0
    for second in range(52):
        for number, (at, *fields) in enumerate(plans):
            if at == second:
                held.append((at + fields[-1], Message(number, *fields)))
                queue.submit(held[-1][1])
        gate = gates[second % len(gates)]
        fitting = [one for _, one in held if (room := gate.room_for(one.priority)) is not None and one.duration <= room]
        first = sorted(fitting, key=lambda one: PRIORITIES.index(one.priority))[: second >= free_at]
        free_at = second + first[0].duration + 2 if first else free_at
        expired = [one.number for expires, one in held if expires == second and one not in first]
        held = [(expires, one) for expires, one in held if expires > second and one not in first]
        news = queue.update(second * SECOND, gate)
        assert (news["deliver"], news["expired"], news["held"]) == ([one.number for one in first], expired, len(held))


def test_the_work_of_a_tick_does_not_grow_with_the_messages_that_are_held():
    def lines_run(count):
        queue, lines = MessageQueue(), []
        for number in range(count):
            queue.submit(Message(number, duration=10 + number / count, deadline=9999))
        queue.update(0, SHUT)
        queue.submit(Message(-1, duration=1))
        queue.cancel(TICK, count // 2)

        def trace(frame, event, _):
            lines.append(event)
            return trace

        usual = sys.gettrace()
        sys.settrace(trace)
        try:
            news = [queue.update(tick * TICK, ScriptedGate(5, 5, 5)) for tick in range(1, 60)]
        finally:
            sys.settrace(usual)
        assert (news[0]["deliver"], news[-1]["held"]) == ([-1], count - 1)
        return len(lines)

    assert lines_run(5000) < 1.2 * lines_run(10)
