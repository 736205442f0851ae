from itertools import groupby

import pytest

from driveload.core.gate import OPEN_REASONS
from driveload.core.records import TICK
from driveload.estimators.gate import Gate
from driveload.estimators.workload import WorkloadEstimator
from support.driving import CHANNELS, STARTER

MODEL = STARTER.model("workload", "default")
LOW_BELOW, HIGH_FROM = MODEL.arrays["thresholds"].reshape(-1, 2)[0].tolist()
LOW, BETWEEN, HIGH = LOW_BELOW - 1, (LOW_BELOW + HIGH_FROM) // 2, HIGH_FROM


def spells(values):
    return [(value, len(list(ticks))) for value, ticks in groupby(values)]


def workloads(posteriors):
    estimator = WorkloadEstimator([MODEL], CHANNELS, MODEL.features)
    return [estimator.update(i * TICK, p_high, 0b11, 0b11, "moving") for i, p_high in enumerate(posteriors)]


@pytest.mark.parametrize(
    ("posteriors", "expected"),
    [
        ([LOW] * 20 + [BETWEEN, LOW] * 20, [("low", 50)]),
        ([LOW] * 20 + [HIGH] + [BETWEEN] * 39, [("low", 10), ("high", 40)]),
        ([HIGH] * 20 + ([LOW] * 19 + [BETWEEN]) * 2, [("high", 50)]),
        ([HIGH] * 20 + [LOW] * 40, [("high", 30), ("low", 20)]),
        ([BETWEEN] * 60, [("high", 50)]),
    ],
    ids=["low holds", "high comes at once", "brief calm", "lasting calm", "doubt starts high"],
)
def test_the_level_has_hysteresis(posteriors, expected):
    assert spells(workload["level"] for workload in workloads(posteriors)) == [("unknown", 10), *expected]


def test_p_high_is_never_published_as_certain():
    assert [workload["p_high"] for workload in workloads([1] * 11 + [2**30 - 1])[-2:]] == [0.0001, 0.9999]


@pytest.mark.parametrize(
    ("level", "motion", "reason"),
    [
        ("high", "moving", "high_workload"),
        ("unknown", "parked", "no_evidence"),
        ("low", "standing", "standing"),
        ("low", "reversing", "reversing"),
    ],
)
def test_the_gate_closes_at_once_and_opens_only_after_settling(level, motion, reason):
    gate, calm = Gate(), [("low", "moving")] * 30
    reasons = [gate.update(i * TICK, *now) for i, now in enumerate([*calm, (level, motion), *calm])]
    opening = [("settling", 20), ("low_workload", 10)]
    assert spells(reasons) == [*opening, (reason, 1), *opening]
    assert reason not in OPEN_REASONS
