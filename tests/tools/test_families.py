"""The car's evaluators against references that share no code with them."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.records import MISSING
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_tools.families import tables
from driveload_tools.families.quantising import quantise


def in_the_car(family, arrays, inputs):
    model = Model("workload", "default", family, (Feature("speed"),) * inputs.shape[1], arrays)
    return evaluator(quantise(model)).sums(np.ascontiguousarray(inputs, np.int32)) / EVIDENCE_PER_BIT


def test_pair_tables_interpolate_stay_level_past_their_ends_and_need_both_inputs():
    random = np.random.default_rng(0)
    entries, grids = random.uniform(-6, 6, (2, 8, 8)), np.array([[-50, 4], [3, 0], [1000, 20], [-9, 2]], np.int32)
    axes = [origin + (np.arange(8) << shift) for origin, shift in grids.tolist()]
    inputs = np.transpose([random.integers(2 * axis[0] - axis[2], 2 * axis[-1] - axis[-3], 3000) for axis in axes])
    inputs[:2] = [[MISSING + 1], [-MISSING - 1]]
    inputs[2:][random.random((2998, 4)) < 0.1] = MISSING

    expected = np.zeros(len(inputs))
    for table, (down, across), pair in zip(entries, (axes[:2], axes[2:]), np.hsplit(inputs, 2), strict=True):
        found = RegularGridInterpolator((down, across), table)(pair.clip((down[0], across[0]), (down[-1], across[-1])))
        expected += np.where((pair == MISSING).any(axis=1), 0, found)
    np.testing.assert_allclose(tables.look_up(entries, grids, inputs).sum(axis=1), expected, atol=1e-9)
    found = in_the_car("pair_table", {"entries": entries, "grids": grids}, inputs)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_table_recovers_the_likelihood_ratio_of_two_normal_densities():
    random, high = np.random.default_rng(0), np.arange(40_000) % 4 == 0
    values = np.rint(random.normal(1000 * high, 1000)).astype(np.int32)[:, None]
    table, grids = tables.fit_table(values, high, np.ones(len(high)), 128, len(high))
    x = np.arange(-500, 1501, 250)
    found = tables.look_up(table[None], np.array(grids), x[:, None])[:, 0]
    np.testing.assert_allclose(found, (x / 1000 - 0.5) / np.log(2), atol=0.2)
