from dataclasses import replace

import numpy as np
import pytest

from driveload.core.labels import Label
from driveload.core.messages import Message
from driveload.core.records import TICK
from driveload.estimators.messages import MessageQueue
from driveload_tools.roles.workload.deliveries import NAMED_GATES, GateAnswer, GateTimeline, deliver, score_gate

COUNT = 12_000


def timeline(gate_open, high, streams):
    speed = 50 + 40 * np.sin(np.arange(COUNT) / 70)
    unknown = np.full(COUNT, -1)
    parked = np.zeros(COUNT, bool)
    return GateTimeline(
        np.arange(COUNT) * TICK,
        speed,
        parked,
        parked,
        [Label(row * TICK, (row + 1) * TICK, 1.0, "task") for row in np.flatnonzero(high).tolist()],
        high,
        unknown,
        np.where(gate_open, "low_workload", "high_workload").tolist(),
        dict.fromkeys(NAMED_GATES.values(), gate_open),
        streams,
    )


@pytest.mark.parametrize("seed", range(4))
def test_skipping_ticks_changes_no_delivery(seed):
    random = np.random.default_rng(seed)
    gate_open = np.repeat(random.random(COUNT // 200) < 0.2, 200)
    submitted = np.flatnonzero(random.random(COUNT) < 0.005).tolist()
    queue, expected = MessageQueue(), [-1] * len(submitted)
    for row in range(COUNT):
        if row in submitted:
            queue.submit(Message(submitted.index(row)))
        for number in queue.update(row * TICK, GateAnswer(gate_open[row]))["deliver"]:
            expected[number] = row
    assert min(expected) == -1 < max(expected)
    assert deliver(timeline(gate_open, ~gate_open, []), gate_open, submitted) == expected


def test_a_perfect_gate_beats_speed_rules_that_delay_as_much():
    high = np.arange(COUNT) % 1000 < 300
    streams = [[*range(start, COUNT - 1200, 500)] for start in range(0, 500, 20)]
    scores = score_gate([[timeline(~high, high, streams)]], NAMED_GATES["balanced"], seed=0)
    gate, at_once, *rules = (
        {name: estimate.value for name, estimate in policy.scores.items()} for policy in scores.policies
    )
    assert (gate["into_high"], gate["expired"], gate["into_high_truth"]) == (0, 0, None)
    assert gate["mean_delay_s"] == pytest.approx(0.3 * 15, rel=0.1)
    assert (at_once["into_high"], at_once["p90_delay_s"]) == (pytest.approx(0.3, abs=0.02), 0)
    assert [rule["mean_delay_s"] for rule in rules] == pytest.approx([gate["mean_delay_s"]] * 2, rel=0.02)
    assert all(rule["into_high"] > 0.2 for rule in rules)


def test_a_gate_that_never_opens_lets_all_expire_and_no_speed_means_no_speed_rule():
    shut = timeline(np.zeros(COUNT, bool), np.ones(COUNT), [[10, 5000]])
    gate, _ = score_gate([[replace(shut, speed=np.full(COUNT, np.nan))]], NAMED_GATES["balanced"], seed=0).policies
    assert [gate.scores[name].value for name in ("expired", "median_delay_s", "into_high")] == [1, 120, None]
