import numpy as np
import pytest
from scipy.special import expit

from driveload.core.records import TICK
from driveload.estimators.workload import PROFILE_COLUMNS, ROAD_ROWS, WorkloadEstimator
from driveload_native.chain import CERTAIN, forward, forward_steered
from driveload_tools.roles.workload.dynamics import (
    COLUMNS,
    Contexts,
    Seconds,
    fit_context_thresholds,
    fit_dynamics,
    fit_transitions,
    is_high,
    posterior,
)
from support.driving import CHANNELS, SIMULATED

URBAN, COUNTRY, MOTORWAY = map(ROAD_ROWS.index, ("urban", "country", "motorway"))
LOW, HIGH = map(PROFILE_COLUMNS.index, ("low", "high"))
SPELL, STRETCH, DRIVE = 10, 300, 1800  # seconds


def drives(seed, effect=1.0, drivers=40):
    """Town and motorway by turns, and drivers of low and high profile, each of which moves the log odds by `effect`."""
    random, second = np.random.default_rng(seed), np.arange(drivers * DRIVE)
    town, loaded = second // STRETCH % 2 == 0, second // DRIVE % 2 == 0
    chance = expit(-1 + 2 * effect * (town[::SPELL] - 1.0 + loaded[::SPELL]))
    high = np.repeat(random.random(len(chance)) < chance, SPELL)
    evidence = high - 0.5 + np.repeat(random.normal(size=len(chance)), SPELL)
    contexts = Contexts(np.where(town, URBAN, MOTORWAY), np.where(loaded, HIGH, LOW))
    return Seconds(evidence, np.zeros(len(high)), high.astype(np.int8)), contexts


def fitted(seconds, contexts):
    dynamics = fit_dynamics(seconds)
    return dynamics, fit_transitions(seconds, contexts, dynamics)


def briers(dynamics, transitions, seconds, *rows):
    steps = seconds.steps(dynamics)
    return [np.mean((posterior(steps, own, transitions) - seconds.high) ** 2) for own in rows]


@pytest.fixture(scope="module")
def model():
    return fitted(*drives(0))


def test_with_one_row_the_steered_chain_is_the_plain_one():
    evidence, transitions = np.random.default_rng(0).integers(-(2**19), 2**19, 50), np.array([[2**24, 2**26]])
    steered = forward_steered(evidence, np.zeros(50, np.int64), transitions, 10)
    np.testing.assert_array_equal(steered, forward(evidence.repeat(10), *transitions[0].tolist())[::10])
    with pytest.raises(ValueError, match="no row 1"):
        forward_steered(evidence, np.ones(50, np.int64), transitions, 10)


def test_new_drivers_are_calibrated_in_every_context_whatever_is_known_of_it(model):
    (dynamics, transitions), (seconds, (roads, profiles)) = model, drives(1)
    for rows in 0 * roads, roads * COLUMNS, profiles, roads * COLUMNS + profiles:
        errors = posterior(seconds.steps(dynamics), rows, transitions) - seconds.high
        assert max(abs(errors[rows == row].mean()) for row in np.unique(rows)) < 0.05
    none, road, profile, both = briers(
        *model, seconds, 0 * roads, roads * COLUMNS, profiles, roads * COLUMNS + profiles
    )
    assert both + 0.01 < min(road, profile) <= max(road, profile) < none - 0.01


def test_effects_add_on_the_log_rates_and_a_context_that_was_never_met_has_none(model):
    dynamics, transitions = model
    effects = np.log(transitions / dynamics.transitions)
    np.testing.assert_allclose(effects, effects[:, :1] + effects[:1], atol=1e-9)
    assert not effects[[0, COUNTRY]][:, [0, PROFILE_COLUMNS.index("medium")]].any()


def test_a_study_without_context_gives_one_filter_for_all():
    seconds, (roads, _) = drives(0, drivers=2)
    dynamics, transitions = fitted(seconds, Contexts(0 * roads, 0 * roads))
    thresholds = fit_context_thresholds(seconds.steps(dynamics), 0 * roads, transitions)
    assert (transitions == dynamics.transitions).all()
    assert (thresholds == thresholds[0, 0]).all()


def test_a_rare_road_is_shrunk():
    def effect(length):
        seconds, (roads, profiles) = drives(0, effect=0, drivers=4)
        roads[:length], seconds.high[:length] = COUNTRY, np.arange(length) % 10 > 0
        transitions = fitted(seconds, Contexts(roads, 0 * profiles))[1]
        rise, fall = np.log(transitions[COUNTRY, 0] / transitions[0, 0])
        return rise - fall

    assert 0 < 3 * effect(20) < effect(900)


def test_profiles_that_are_shuffled_among_drivers_give_no_gain():
    def shuffled(seed):
        seconds, (roads, profiles) = drives(seed, drivers=24)
        return seconds, Contexts(0 * roads, np.random.default_rng(seed).permutation(profiles[::DRIVE]).repeat(DRIVE))

    seconds, contexts = shuffled(1)
    none, profile = briers(*fitted(*shuffled(0)), seconds, *contexts)
    assert profile > none - 0.002


def test_no_context_shuts_the_gate_for_good_or_opens_it_without_evidence(model):
    (dynamics, transitions), (seconds, (roads, profiles)) = model, drives(1)
    thresholds = fit_context_thresholds(drives(0)[0].steps(dynamics), roads, transitions)
    assert (thresholds[..., 0] < transitions[..., 0] / transitions.sum(axis=-1)).all()

    def low(rows):
        return ~is_high(posterior(seconds.steps(dynamics), rows, transitions), *thresholds.reshape(-1, 2)[rows].T)

    rows = roads * COLUMNS + profiles
    plain, steered = low(0 * rows), low(rows)
    for row in np.unique(rows):
        assert steered[rows == row].mean() > 0.4 * plain[rows == row].mean()
    assert seconds.high[steered].mean() <= seconds.high[plain].mean()


def test_the_level_that_thresholds_are_fitted_to_is_the_cars():
    model = SIMULATED.model("workload", "default")
    pair = model.arrays["thresholds"].reshape(-1, 2)[0]
    random = np.random.default_rng(0)
    p_high = random.choice([pair[0] - 1, pair[0], pair[1]], 600, p=[0.7, 0.2, 0.1])
    p_high[:2] = pair[1]  # through the estimator's warm-up
    estimator = WorkloadEstimator([model], CHANNELS, model.features)
    levels = []
    for tick, p in enumerate(p_high.repeat(10).tolist()):
        estimator.level.update(tick * TICK, p, 0b11, 0b11, 0b11, False)
        levels.append(estimator.published()["level"])
    assert is_high(p_high / CERTAIN, *pair / CERTAIN)[1:].tolist() == [level == "high" for level in levels[10::10]]
    assert len(set(levels[10:])) == 2
