import numpy as np
import pytest

from driveload.core.records import TICK
from driveload.engine.kernel import Kernel
from driveload.estimators.workload import PROFILE_COLUMNS, WorkloadEstimator, profile_and_weight
from driveload_native.chain import CERTAIN
from support.driving import CHANNELS, SIMULATED, STARTER, cruising, span_of

# The paper's Table V: the chances that low stays low, and that high stays high.
STANDARD, H, HA, LA, L = (0.8, 0.92), (0.4, 0.98), (0.7, 0.92), (0.75, 0.8), (0.9, 0.8)
HIGH = PROFILE_COLUMNS.index("high")


def silent(model):
    """With no evidence, the posterior shows where the chain rests."""
    return model.with_arrays(entries=0 * model.arrays["entries"])


def posteriors(model, *context):
    kernel = Kernel(None, CHANNELS, model.features)
    estimator = WorkloadEstimator([model], kernel.channels, kernel.features)
    kernel.pipeline.filter = estimator.filter
    estimator.set_context(*context)
    return kernel.run(span_of(cruising(30)))["p_high"] / CERTAIN


@pytest.fixture
def steerable():
    """It rests at 0.25, and at 0.75 for a driver of high profile, whose thresholds are higher."""
    transitions, thresholds = np.tile([0.05, 0.15], (5, 4, 1)), np.tile([0.2, 0.22], (5, 4, 1))
    transitions[:, HIGH], thresholds[:, HIGH] = [0.03, 0.01], [0.6, 0.62]
    arrays = {"transitions": transitions, "thresholds": thresholds}
    model = silent(SIMULATED.model("workload", "default"))
    return model.with_arrays(**{name: (array * CERTAIN).astype(np.int32) for name, array in arrays.items()})


@pytest.mark.parametrize(
    ("context", "stays"),
    [
        ((None, None), STANDARD),
        (("junction", None), H),
        (("urban", None), HA),
        (("country", None), LA),
        (("motorway", None), L),
        ((None, "low"), L),
        ((None, "medium"), STANDARD),
        ((None, "high"), H),
        ((None, "high", 0.1), H),
        (("motorway", "high"), L),
        (("junction", "low"), H),
    ],
)
def test_the_papers_filter_takes_its_matrices_and_the_road_outranks_the_profile(context, stays):
    rise, fall = 1 - np.array(stays)
    rest, start = rise / (rise + fall), 0.2 / 0.28
    found = posteriors(silent(STARTER.model("workload", "paper")), *context)
    np.testing.assert_allclose(found, rest + (start - rest) * (1 - rise - fall) ** np.arange(1, 301), atol=1e-4)


@pytest.mark.parametrize(("weight", "rest", "level"), [(0, 0.25, "high"), (0.2, 0.35, "high"), (0.5, 0.5, "low")])
def test_an_estimated_profile_moves_the_chain_and_the_thresholds_by_its_weight(steerable, weight, rest, level):
    assert posteriors(steerable, None, "high", weight)[-1] == pytest.approx(rest, abs=1e-3)
    estimator = WorkloadEstimator([steerable], CHANNELS, steerable.features)
    estimator.set_context(None, "high", weight)
    for tick in range(20):
        estimator.level.update(tick * TICK, CERTAIN // 3, 0b11, 0b11, 0b11, False)
    assert estimator.published()["level"] == level


@pytest.mark.parametrize(
    ("source", "confidence", "steers", "expected"),
    [
        ("supplied", None, True, ("high", 1)),
        ("prompts", 0.6, True, ("high", 1)),
        ("classifier", 0.33, True, ("high", 0)),
        ("classifier", 0.5, True, ("high", 0.25)),
        ("classifier", 1.0, True, ("high", 0.5)),
        ("classifier", 1.0, False, (None, 1)),
    ],
)
def test_a_classifier_counts_only_by_its_confidence_beyond_chance(source, confidence, steers, expected):
    assert (
        profile_and_weight({"class": "high", "source": source, "confidence": confidence, "steers": steers}) == expected
    )
