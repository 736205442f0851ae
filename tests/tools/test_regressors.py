from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from driveload.bundle.families import Regressor
from driveload.bundle.model import Model
from driveload.core.records import MISSING
from driveload_tools.families import regressors
from driveload_tools.families import trees as forests
from driveload_tools.families.quantising import check_parity, quantise
from driveload_tools.families.trees import with_nan

INPUTS = ("a", "b", "c")


def rows_and_targets(count, seed, scale=1000, missing=0.1):
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, 3))
    targets = 4 + values[:, 0] - np.abs(values[:, 1]) + random.normal(0, 0.1, count)
    return np.where(random.random(values.shape) < missing, MISSING, values * scale).astype(np.int32), targets


def exported(model):
    integers = quantise(model)
    check_parity(model, integers)
    return Regressor(integers)


def at_the_thresholds(arrays, rows):
    column, threshold = arrays["nodes"][arrays["nodes"][:, 0] >= 0].T[:2]
    probes = np.resize(rows, (2, len(column), 3))
    probes[:, np.arange(len(column)), column] = (threshold + np.array([[0], [1]])).clip(max=2**31 - 1)
    return np.vstack([rows, *probes])


@pytest.mark.parametrize("scale", [2, 1000, 3e8])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_forest_in_the_car_answers_as_scikit_learn_does(scale, missing):
    rows, targets = rows_and_targets(150, 0, scale, missing)
    forest = RandomForestRegressor(10, random_state=0).fit(with_nan(rows), targets)
    arrays = forests.of_regressor(forest)
    probes = at_the_thresholds(arrays, rows_and_targets(200, 1, scale)[0])
    found = exported(Model("trust", "forest", "trees", (), arrays, inputs=INPUTS))(probes)
    assert found == pytest.approx(forest.predict(with_nan(probes)), abs=1e-5)


def test_a_classifier_gives_each_class_its_probability():
    rows, targets = rows_and_targets(150, 0)
    forest = RandomForestClassifier(10, class_weight="balanced", max_depth=4, random_state=0)
    forest.fit(with_nan(rows), np.digitize(targets, [2.5, 4]) - 1)
    probes = rows_and_targets(200, 1)[0]
    models = [
        Model("style", "one", "trees", (), forests.of_classifier(forest, label), inputs=INPUTS)
        for label in (-1, 0, 1, 2)
    ]
    found = np.column_stack([exported(model)(probes) for model in models])
    assert found[:, :3] == pytest.approx(forest.predict_proba(with_nan(probes)), abs=1e-5)
    assert not found[:, 3].any()


@pytest.mark.parametrize("kind", regressors.KINDS)
def test_each_kind_learns_a_bent_function_and_those_in_the_car_agree(kind):
    rows, targets = rows_and_targets(150, 0, missing=0.03)
    fitted = regressors.fit(kind, rows, targets, 0, regressors.search(kind, rows, targets, 0))
    probes, truth = rows_and_targets(200, 1, missing=0.03)
    assert np.std(fitted.predict(probes) - truth) < 0.5 * truth.std()
    if kind in regressors.IN_THE_CAR:
        found = exported(fitted.model("trust", kind, INPUTS, {}))(probes)
        assert np.abs(found - fitted.predict(probes)).mean() < {"net": 0.05, "forest": 1e-5}[kind]


@pytest.mark.parametrize("means", [None, [1.0], ["a", "b", "c"], [1.0, float("nan"), 1.0]])
def test_a_net_without_a_value_for_each_missing_input_is_refused(means):
    fitted = regressors.fit("net", *rows_and_targets(30, 0), 0, {"alpha": 1}, quick=True)
    model = quantise(fitted.model("trust", "net", INPUTS, {}))
    with pytest.raises(ValueError, match="does not fit"):
        Regressor(replace(model, settings={"if_missing": means}))
