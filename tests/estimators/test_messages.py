"""The queue, under a scripted gate."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driveload.core.messages import PRIORITIES, Message
from driveload.core.records import TICK
from driveload.estimators.messages import MessageQueue
from support.gates import OPEN, SHUT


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
