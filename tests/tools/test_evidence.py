"""Each candidate's evidence, from a study with a planted interaction to the engine."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from driveload.bundle.loading import load_bundle
from driveload.core.driver import Driver
from driveload.core.labels import Label
from driveload.core.records import SECOND
from driveload.engine.engine import Engine
from driveload.estimators.workload import TREES_EVERY
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from driveload_tools.roles.workload.evidence import BOOSTING
from driveload_tools.training_run import load_run
from support.driving import only, p_highs, span_of
from support.tables import command

SPELL = 10  # seconds


def drive(seed, rule=np.equal, spells=24):
    """At 1 Hz. By default workload is high in braking at speed and in crawling without it: neither says it alone."""
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.arange(spells) % 4)
    fast, braking = (np.repeat(each, SPELL) for each in divmod(kinds, 2))
    noise = random.random((3, len(fast)))
    series = {"speed": 30 + 60 * fast + noise[0], "brake": 30 * braking + noise[1], "accelerator": 10 + noise[2]}
    return series, rule(fast, braking)


def write_study(folder, labelled, rule=np.equal):
    """`labelled` has, for each driver, the kinds of label that they keep."""
    for number, kinds in enumerate(labelled):
        series, high = drive(number, rule)
        with TripWriter(folder / f"{number}.trip", TripHeader(driver=Driver(f"P{number}"))) as trip:
            trip.write(span_of(series, rate=1))
            spells = [(t, float(high[t])) for t in range(0, len(high), SPELL) if high[t] in kinds]
            trip.add_labels([Label(t * SECOND, (t + SPELL) * SECOND, value, "rating") for t, value in spells])
    return folder


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    few = BOOSTING._replace(trees=30, learning_rate=0.3)
    monkeypatch.setattr("driveload_tools.roles.workload.evidence.BOOSTING", few)


def trained(study, evidence):
    assert command("train", study, "--out", study / evidence, "--evidence", evidence) == 0
    assert command("export", study / evidence, "--out", study / f"{evidence}.dlm") == 0
    return load_bundle(study / f"{evidence}.dlm")


def play(engine, series, start=0):
    return [engine.step(t, inputs) for t, inputs in span_of(series, rate=1, start=start * SECOND)]


def test_auto_finds_an_interaction_that_single_tables_cannot(tmp_path):
    study, (series, high) = write_study(tmp_path, [(0, 1)] * 3), drive(seed=99)
    auto, tables = (
        roc_auc_score(high[2:-1], p_highs(play(Engine(trained(study, evidence)), series))[29::10])
        for evidence in ("auto", "tables")
    )
    assert auto > 0.9
    assert tables < 0.7


@pytest.mark.parametrize(("evidence", "family"), [("pairs", "pair_table"), ("trees", "trees")])
def test_why_names_the_signals_that_matter_and_a_stale_one_stops_counting_at_once(evidence, family, tmp_path):
    bundle = trained(write_study(tmp_path, [(0, 1)] * 3, np.logical_and), evidence)
    assert bundle.parts("workload", "default")[-1].family == family
    noise, engine = np.random.default_rng(0).random((3, 12)), Engine(bundle)
    series = {"speed": 90 + noise[0], "brake": 30 + noise[1], "accelerator": 10 + noise[2]}
    state = play(engine, series)[-1]
    assert (state["workload"]["level"], state["gate"]) == ("high", "hold")
    assert set(state["why"]["signals"][:2]) == {"speed", "brake"}

    after = play(engine, only(series, "speed", "accelerator"), start=12)
    first = [state["stale"] for state in after].index(["brake"])
    assert round(after[first]["t"] * 10) % TREES_EVERY, "the trees are asked on this tick anyway"
    falls = -np.diff(logit(p_highs(after[first - 2 : first + 1])))
    assert falls[1] > max(falls[0], 0) + 0.05  # under unchanged evidence the fall would slow
    assert "brake" not in after[-1]["why"]["signals"]


def test_drivers_without_labels_take_no_place_in_the_inner_folds(tmp_path):
    study = write_study(tmp_path, [(0, 1), (), (0, 1), (0, 1)])
    assert command("train", study, "--out", tmp_path / "run", "--evidence", "pairs") == 0
    assert load_run(tmp_path / "run")[0].scores["inner_folds"]["pairs"]["auc"] > 0.85


@pytest.mark.parametrize(("labelled", "noticed"), [([(0,), (1,)], True), ([(0,), (0, 1)], False)])
def test_labels_that_only_tell_drivers_apart_are_noticed(labelled, noticed, tmp_path, caplog):
    assert command("train", write_study(tmp_path, labelled), "--out", tmp_path / "run") == 0
    assert ("no driver has both kinds of label" in caplog.text) == noticed
