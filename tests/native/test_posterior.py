"""The integer filters against float64."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter

from driveload.bundle import container
from driveload.bundle.loading import read_bundle
from driveload.bundle.model import flatten
from driveload.core.channels import DRIVING
from driveload.core.features import Feature
from driveload.core.records import SAMPLE, TICK, Event
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.engine.kernel import Kernel
from driveload_native.chain import forward
from driveload_native.filter import Filter
from driveload_native.tables import Tables
from support import reference
from support.driving import CHANNELS, FAULT, SIMULATED, STARTER, span_of
from support.reference import BIT, CERTAIN

MILLION = 1_000_000
INT32 = np.iinfo(np.int32)

# The paper's Table V (low stays low, high stays high), and where its results use each matrix.
STANDARD, H, HA, LA, L = (0.8, 0.92), (0.4, 0.98), (0.7, 0.92), (0.75, 0.8), (0.9, 0.8)
CONTEXTS = [
    ({}, STANDARD),
    ({"profile": "low"}, L),
    ({"profile": "medium"}, STANDARD),
    ({"profile": "high"}, H),
    ({"profile": None, "road": "urban"}, HA),
    ({"road": "junction"}, H),
    ({"road": "country"}, LA),
    ({"road": "motorway"}, L),
    ({"profile": "high"}, L),  # the road decides
    ({"profile": None, "road": None}, STANDARD),
]


def test_the_paper_filter_follows_its_equation_for_a_million_arrivals():
    random, model, per_tick = np.random.default_rng(0), STARTER.model("workload", "paper"), 25
    samples = np.zeros((MILLION, len(model.features)), SAMPLE)
    samples["t"] = np.arange(1, MILLION + 1)[:, None] * (TICK // per_tick)
    present = random.random(samples.shape) < 0.2
    present[np.arange(MILLION), np.arange(MILLION) % len(model.features)] = True
    bits = np.zeros(MILLION)
    for table, feature in enumerate(model.features):
        (origin, shift), channel = model.arrays["grids"][table].tolist(), CHANNELS[feature.channel]
        values = origin + random.uniform(-0.05, 1.05, MILLION) * (model.arrays["entries"].shape[1] << shift)
        lowest, highest = map(channel.to_steps, channel.limits)
        values = np.where((lowest <= values) & (values <= highest), values, random.uniform(0, 999, MILLION)).round()
        samples["channel"][:, table], samples["value"][:, table] = CHANNELS.index(channel.name), values
        bits += present[:, table] * reference.table_bits(model, table, values)

    expected = [[None]]
    for part, (_, matrix) in zip(np.split(bits, len(CONTEXTS)), CONTEXTS, strict=True):
        expected.append(reference.recursion(part, *matrix, p_high=expected[-1][-1]))
    expected = np.concatenate(expected[1:])[per_tick - 1 :: per_tick]

    ticks = np.arange(1, len(expected) + 1) * TICK
    changes = dict(zip(ticks[:: len(ticks) // len(CONTEXTS)].tolist(), CONTEXTS, strict=True))
    engine, found = Engine(STARTER, filter_name="paper"), []
    for t, inputs in Span.by_stamp(ticks, samples=samples[present]):
        events = (Event(t, "context", changes[t][0]),) if t in changes else ()
        found.append(engine.step(t, inputs._replace(events=events))["workload"]["p_high"])
    warm = slice(20, None)
    assert np.abs(np.array(found, float) - expected)[warm].max() < 0.001
    assert np.ptp(expected) > 0.9


def restless_drive(count):
    """At 5 Hz: calm and busy spells, in which signals fail and return, and the car is sometimes parked."""
    random = np.random.default_rng(1)

    def spells(length):
        return np.repeat(random.random(count // length + 1), length)[:count]

    busy, failing = 30 ** spells(311) / 8, {name: spells(173 + 10 * i) < 0.3 for i, name in enumerate(DRIVING)}
    failing["steering_angle"] |= failing["steering_rate"]  # or the rate would be derived from it
    middles = {"speed": 15 + 110 * spells(401), "accelerator": 40, "brake": 10 * spells(97) ** 8}
    series = {}
    for name, size in zip(DRIVING, (0.3, 2, 4, 1.5, 0.5, 0.1, 0.5), strict=True):
        wander = lfilter([1], [1, -0.9], random.uniform(-1, 1, count))
        series[name] = (middles.get(name, 0) + size * busy * wander).clip(*CHANNELS[name].limits).round(3)
    parked = spells(257) < 0.03
    series["speed"][parked] = random.uniform(0, 0.9, parked.sum()).round(3)
    series = {name: np.where(failing[name], FAULT, values) for name, values in series.items()}
    # With an assistant on, the norm stays the population's.
    return series | {"gear": np.where(parked, -2.0, 1.0), "automation": np.ones(count)}, parked


@pytest.mark.slow
def test_the_default_filter_follows_floats_from_samples_to_posterior_for_a_million_ticks():
    model = SIMULATED.model("workload", "default")
    series, parked = restless_drive(MILLION // 2 + 1)
    tables_alone = read_bundle(memoryview(container.pack(*flatten([model]))), "tables")
    found = Engine(tables_alone).kernel.run(span_of(series, rate=5))["p_high"] / CERTAIN
    columns = (reference.feature_at_ticks(f, np.rint(series[f.channel] * 1000), 5) for f in model.features)
    expected = reference.default_filter(model, columns, np.repeat(parked, 2)[:-1])
    assert np.abs(found - expected).max() < 0.001
    assert np.ptp(np.quantile(expected, (0.01, 0.99))) > 0.4


@pytest.mark.parametrize(("rise", "fall"), [*product([1, CERTAIN // 2], repeat=2), (CERTAIN - 1, CERTAIN - 1)])
def test_the_chain_comes_back_from_any_certainty(rise, fall):
    strongest = np.iinfo(np.int64).max
    evidence = np.repeat([strongest, -strongest, strongest, -strongest], 1000)
    p_high = forward(evidence, rise, fall).reshape(4, -1) / CERTAIN
    assert 0 < p_high.min() <= p_high.max() < 1
    # A chain that must change state at every step can follow the evidence only at every other.
    assert (p_high[0::2, 2:4].max(axis=1) > 0.99).all()
    assert (p_high[1::2, 2:4].min(axis=1) < 0.01).all()


@pytest.mark.parametrize("transitions", [(0, 1), (1, 0), (CERTAIN, 1), (1, -1)])
def test_a_chain_that_could_stick_is_refused(transitions):
    with pytest.raises(ValueError, match="between 0 and 1"):
        forward(np.zeros(1, np.int64), *transitions)


@pytest.mark.parametrize("per_arrival", [False, True])
def test_the_largest_tables_and_gain_do_not_overflow(per_arrival):
    """256 tables of the strongest evidence there is, half of them missing and holding all of the strength."""
    kernel = Kernel(None, CHANNELS, [Feature("speed"), Feature("brake")])
    entries, grids = np.tile(np.int32([INT32.min, INT32.max]), (256, 1)), np.tile(np.int32([0, 16]), (256, 1))
    tables = Tables(entries, grids, [0, INT32.max] * 128, compensation=INT32.max)
    inputs = [(0, CHANNELS.index("speed")), (1, CHANNELS.index("brake"))] * 128
    kernel.pipeline.filter = Filter(
        [(tables, inputs, 1)], per_arrival=per_arrival, parked_evidence=0, rise=BIT, fall=BIT
    )
    speed = np.repeat([400.0, -100, 400, -100], 50)
    p_high = kernel.run(span_of({"speed": speed}))["p_high"] / CERTAIN
    assert np.abs(p_high - (speed > 0)).max() < 0.001
    assert 0 < p_high.min() <= p_high.max() < 1


@pytest.mark.parametrize("shift", [0, 4, 28])
def test_a_table_is_linear_between_its_entries_and_level_beyond_them(shift):
    entries, origin = np.int32([[INT32.max, INT32.min, 0, BIT]]), -1000
    grid = origin + np.arange(4) * 2**shift
    inputs = np.int32([INT32.min + 1, INT32.max, *grid, *(grid - 1), *(grid + 2**shift // 3)])
    found = Tables(entries, np.int32([[origin, shift]])).sums(inputs[:, None])
    np.testing.assert_allclose(found, np.interp(inputs, grid, entries[0]), rtol=0, atol=1)
