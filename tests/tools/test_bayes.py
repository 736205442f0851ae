from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import product

import numpy as np
import pytest

from driveload.bundle.loading import read_bundle
from driveload.core.records import MISSING
from driveload.estimators.distraction.model import SEQUENCE_S, DynamicNetwork
from driveload_tools.bundling import make_bundle
from driveload_tools.families import bayes
from driveload_tools.families.bayes import MOST_PARENTS, TARGET, learn_arrows
from driveload_tools.families.bayes_export import as_model, posteriors
from driveload_tools.families.quantising import quantise
from support.bayes import FEATURES, planted


def noisy_copy(random, levels):
    return np.where(random.random(len(levels)) < 0.7, levels, random.integers(3, size=len(levels)))


def test_a_planted_static_network_is_recovered():
    random = np.random.default_rng(0)
    target = random.integers(2, size=5000)
    first, alone, noise = noisy_copy(random, 2 * target), noisy_copy(random, target), random.integers(3, size=5000)
    data = np.array(
        [target, first, noisy_copy(random, first), alone, noisy_copy(random, np.minimum(first, alone)), noise]
    )
    nodes = [1, 2, 3, 4, 5]
    assert learn_arrows(data, [2, *[3] * 5], nodes, nodes) == {1: {0}, 2: {1}, 3: {0}, 4: {1, 3}, 5: set()}


def test_a_planted_dynamic_network_is_recovered_despite_gaps():
    network = bayes.fit(planted(40, missing=0.1), 1)
    assert {child: node.parents for child, node in network.later.items()} == {1: (0,), 2: (0,), 3: (5,), 4: ()}
    assert network.chain == pytest.approx((0.5, 0.04, 0.96), abs=0.03)


def test_the_constraints_hold_where_the_data_would_break_them():
    data = planted(30)
    alike = data.values[:, :1] + data.values // 3  # each measure is best told by the others of its own step
    network = bayes.fit(replace(data, values=alike), 1)
    first = {child: set(node.parents) for child, node in network.first.items()}
    assert TARGET not in first
    assert any(own - {TARGET} for own in first.values())
    assert all(own <= {0, 1, 2, 3, 4} and len(own - {TARGET}) <= MOST_PARENTS for own in first.values())
    TopologicalSorter(first).prepare()  # raises at a cycle
    assert all(set(node.parents) <= {TARGET, 5, 6, 7, 8} for node in network.later.values())


def by_enumeration(network, rows):
    """The float network's posterior at the last of these steps, summed over every course of the target."""
    levels = np.transpose([bayes.levels_of(column, edges) for column, edges in zip(rows.T, network.edges, strict=True)])

    def likelihood(nodes, state):
        present = (child for child in nodes if state[child] <= len(network.edges[child - 1]))
        return np.prod([nodes[c].table[*(state[node] for node in (*nodes[c].parents, c))] for c in present])

    prior, *moves = network.chain
    joint = [0, 0]
    for course in product((0, 1), repeat=len(rows)):
        chance = (prior if course[0] else 1 - prior) * likelihood(network.first, [course[0], *levels[0]])
        for step in range(1, len(rows)):
            before = course[step - 1]
            chance *= moves[before] if course[step] else 1 - moves[before]
            chance *= likelihood(network.later, [before, *levels[step], *levels[step - 1]])
        joint[course[-1]] += chance
    return joint[1] / sum(joint)


@pytest.fixture(scope="module")
def trained():
    """Its measures depend on the target and on each other at once, in both kinds of step."""
    data = planted(400, 600, step_s=30)
    values = data.values.copy()
    values[:, 1] += values[:, 0] + np.roll(values[:, 1], 30)
    network = bayes.fit(replace(data, values=values), 30)
    for nodes in network.first, network.later:
        assert any(TARGET in node.parents and len(node.parents) > 1 for node in nodes.values())
    bundle = read_bundle(memoryview(make_bundle([as_model(network, FEATURES)], "run")), "bundle")
    return network, bundle.model("distraction", "dbn")


def test_the_cars_posterior_is_the_float_networks_and_is_what_evaluate_scores(trained):
    network, exported = trained
    data, car, found, expected = planted(2, 200, seed=1, missing=0.25), DynamicNetwork(exported), [], []
    for second, (values, age) in enumerate(zip(data.values, data.age, strict=True)):
        if age == 0:
            car.reset()
        found.append(car.step(values))
        reach = min(age, SEQUENCE_S - 1) // 30 * 30
        expected.append(by_enumeration(network, data.values[second - reach : second + 1 : 30]))
    found = np.array(found, float)
    known = np.isfinite(found)
    assert known.mean() > 0.9
    assert found[known] == pytest.approx(np.array(expected)[known], abs=1e-5)
    np.testing.assert_allclose(posteriors(exported, data).dynamic, found, atol=1e-12)


def test_without_a_measure_that_bears_on_it_there_is_no_estimate(trained):
    car = DynamicNetwork(trained[1])
    assert car.step(np.array([900, MISSING, MISSING, MISSING], np.int32)) is not None
    assert car.step(np.array([MISSING, MISSING, MISSING, 5], np.int32)) is None


def test_a_sensor_that_was_lost_only_during_tasks_is_not_learnt_as_a_sign_of_them():
    data = planted(20)
    data.values[(data.task == 1) & (data.group % 2 == 0), 3] = MISSING
    exported = quantise(as_model(bayes.fit(data, 1), FEATURES))
    lost = replace(data, values=np.where([False, False, False, True], np.int32(MISSING), data.values))
    np.testing.assert_array_equal(posteriors(exported, lost).dynamic, posteriors(exported, data).dynamic)


@pytest.mark.parametrize(
    "settings", [{"step_s": 0}, {"step_s": "5"}, {"chain": [0.5, 0.1]}, {"chain": [0.5, 0, 1]}, {"chain": None}]
)
def test_unsound_settings_are_refused(trained, settings):
    with pytest.raises(ValueError, match="distraction model 'dbn'"):
        DynamicNetwork(replace(trained[1], settings=trained[1].settings | settings))
