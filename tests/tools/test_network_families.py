"""Networks from their floats to the car, against references that share no code with them."""

import logging
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

from driveload.bundle.loading import load_bundle, read_bundle
from driveload.bundle.networks import network
from driveload.cli.main import main
from driveload.core.errors import UserError
from driveload_tools.bundling import make_bundle
from driveload_tools.families import dense, inception, networks, rocket_classifier
from driveload_tools.families.deep import require_keras
from driveload_tools.families.networks import in_floats
from driveload_tools.families.quantising import quantise
from driveload_tools.families.training_set import training_set
from driveload_tools.training_run import save_run
from support.bundles import STARTER
from support.networks import (
    aborting,
    as_model,
    dense_layers,
    dense_model,
    inception_model,
    linear_file,
    read_series,
    rocket_model,
    waves,
)

# aeon 1.6's MiniRocketClassifier, in floats: the mean of seeds 0 to 9.
FLOAT_ACCURACY = {
    "ArrowHead": 0.8571,
    "BasicMotions": 1.0,
    "GunPoint": 0.9933,
    "ItalyPowerDemand": 0.9656,
    "OSULeaf": 0.9545,
}


def in_the_car(model, inputs):
    return np.array(list(map(network(quantise(model)), inputs)))


@pytest.fixture
def keras():
    try:
        require_keras("InceptionTime")
    except UserError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_dense_net_gives_its_floats_whatever_the_units(probabilities):
    layers, rows = dense_layers()
    if probabilities:
        layers[-1] = layers[-1][0] / np.geomspace(1, 100, 3), layers[-1][1]
    expected = rows
    for weights, biases in layers[:-1]:
        expected = np.maximum(expected @ weights + biases, 0)
    expected = expected @ layers[-1][0] + layers[-1][1]
    expected = softmax(expected, axis=1) if probabilities else expected
    found = in_the_car(as_model("net", "tflite", dense.arrays_of(layers, rows, softmax=probabilities)), rows)
    assert (np.abs(found - expected).max(axis=0) < 0.03 * np.ptp(expected, axis=0)).all()


def test_a_dense_net_survives_a_constant_input_a_dead_layer_and_a_constant_output():
    rows = np.column_stack([np.linspace(0, 1, 50), np.full(50, 7)])
    layers = [(np.ones((2, 4)), np.full(4, -100)), (np.ones((4, 1)), [0.25])]
    found = in_the_car(as_model("dead", "tflite", dense.arrays_of(layers, rows)), rows)
    np.testing.assert_allclose(found, 0.25, atol=1e-4)


def test_ridge_and_its_scores_on_left_out_groups_are_scikit_learns(monkeypatch):
    random, classes = np.random.default_rng(0), np.arange(40) % 3
    rows, groups = random.uniform(-1, 1, (40, 64)).astype("f4"), random.integers(0, 7, 40)
    given = training_set(rows[:, None], classes, None, [1, 2, 5])
    monkeypatch.setattr(rocket_classifier, "PENALTIES", np.array([0.5]))
    weights, biases, unseen = rocket_classifier._ridge(rows, given, groups)

    def fitted(kept):
        return Ridge(0.5 * 64 / 16).fit(rows[kept], 2 * np.eye(3)[classes[kept]] - 1, given.weights[kept])

    np.testing.assert_allclose(rows @ weights + biases, fitted(groups >= 0).predict(rows), atol=1e-3)
    for group in range(7):
        expected = fitted(groups != group).predict(rows[groups == group])
        np.testing.assert_allclose(unseen[groups == group], expected, atol=1e-3)


def test_the_rocket_classifier_is_as_sure_as_it_is_right():
    windows, classes = waves(600, 1)
    found = in_the_car(rocket_model(), windows)
    accuracy = np.mean(found.argmax(axis=1) == classes)
    assert accuracy > 0.75
    assert found.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_leaving_out_whole_drivers_keeps_it_unsure_of_profiles_that_mean_nothing():
    random, drivers = np.random.default_rng(0), np.arange(36).repeat(8)
    windows = random.normal(size=(288, 6, 40)) * random.lognormal(0, 1, (36, 6, 1))[drivers]
    known, classes = drivers < 24, drivers % 3

    def confidence(groups):
        arrays = rocket_classifier.fit(windows[known], classes[known], 0, groups=groups, features=840)
        return in_the_car(as_model("rocket", "minirocket", arrays), windows[~known]).max(axis=1).mean()

    assert confidence(drivers[known]) < 0.45 < 0.6 < confidence(None)


def test_a_heavier_class_is_named_more_often_and_an_absent_one_never():
    def named(weights):
        arrays = rocket_classifier.fit(*waves(90, 0), 0, class_count=4, class_weights=weights, features=840)
        return np.bincount(in_the_car(as_model("rocket", "minirocket", arrays), waves(300, 1)[0]).argmax(axis=1))

    even, tilted = named(None), named([1, 1, 20, 1])
    assert (len(even), len(tilted)) == (3, 3)
    assert tilted[2] > even[2]


def test_a_run_without_workload_models_is_exported_with_the_starters(tmp_path, caplog):
    save_run(tmp_path / "run", [dense_model(), rocket_model()])
    with caplog.at_level(logging.INFO):
        assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "car.dlm")]) == 0
    assert "gets the starter's" in caplog.text
    bundle = load_bundle(tmp_path / "car.dlm")
    assert bundle.model("workload", "default").features == STARTER.model("workload", "default").features
    windows, rocket = waves(9, 1)[0], bundle.model("trial", "rocket")
    np.testing.assert_array_equal(list(map(network(rocket), windows)), in_the_car(rocket_model(), windows))
    assert not np.isin(rocket.arrays["test_inputs"], waves(90, 0)[0]).all(axis=2).any()


def test_export_refuses_a_net_that_int8_cannot_hold():
    rows = np.random.default_rng(0).uniform(0, 1, (200, 2))
    layers = [(np.diag([1e4, 1]), np.zeros(2)), (np.array([[0], [1]]), [0])]  # one hidden unit swamps the other
    with pytest.raises(UserError, match=r"trial model 'swamped' is 0\.\d+ from the float one"):
        make_bundle([as_model("swamped", "tflite", dense.arrays_of(layers, rows))], "run")


@pytest.mark.parametrize(("kind", "transposed"), [("int8", False), ("uint8", True), ("float32", True)])
def test_a_users_file_runs_in_any_type_and_either_way_round(tmp_path, kind, transposed):
    random, path = np.random.default_rng(0), tmp_path / "own.tflite"
    weights, windows = random.integers(-32, 32, (3, 2, 10)) / 64, random.normal(size=(20, 2, 10))
    path.write_bytes(linear_file(weights.swapaxes(1, 2) if transposed else weights, kind))
    content = make_bundle([as_model("own", "tflite", networks.arrays_of(path, (2, 10), 3))], "run")
    classify = network(read_bundle(memoryview(content), "own").model("trial", "own"))
    expected = softmax(np.einsum("wcs,kcs->wk", windows, weights), axis=1)
    np.testing.assert_allclose(list(map(classify, windows)), expected, atol=0.03)


def test_a_users_probabilities_stay_as_they_are(tmp_path):
    (path := tmp_path / "own.tflite").write_bytes(quantise(rocket_model()).arrays["tflite"].tobytes())
    assert networks.arrays_of(path, (1, 840), 3)["gives_logits"].tolist() == [0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "does not start as a TFLite file"),
        (lambda: bytes(33 << 20), "larger than 32 MB"),
        (lambda: linear_file(np.zeros((3, 2, 9)), "int8"), "input is 1 × 2 × 9, and it would be given 1 × 1 × 840"),
        (lambda: linear_file(np.zeros((2, 840)), "int8"), "output is 1 × 2, not a score for each of 3 classes"),
        (lambda: linear_file(np.full((3, 840), np.nan), "float32"), "not finite"),
        (lambda: aborting(quantise(rocket_model()).arrays["tflite"]), "crashes the TFLite interpreter"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "own.tflite").write_bytes(content())
    with pytest.raises(UserError, match=rf"own\.tflite: .*{cause}"):
        networks.arrays_of(path, (1, 840), 3)


@pytest.mark.slow
@pytest.mark.parametrize("name", FLOAT_ACCURACY)
def test_through_int8_minirocket_is_within_one_and_a_half_points_of_floats(data, name):
    (windows, labels), (unseen, truth) = (read_series(data / f"time-series/{name}_{s}.ts") for s in ("TRAIN", "TEST"))
    names, classes = np.unique(labels, return_inverse=True)
    models = (as_model(name, "minirocket", rocket_classifier.fit(windows, classes, seed)) for seed in range(10))
    accuracy = np.mean([names[in_the_car(model, unseen).argmax(axis=1)] == truth for model in models])
    assert accuracy >= FLOAT_ACCURACY[name] - 0.015


@pytest.mark.slow
@pytest.mark.usefixtures("keras")
@pytest.mark.parametrize("channels", [1, 3])
def test_the_exported_ensemble_is_the_mean_of_its_keras_members(channels):
    import keras

    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    windows = random.uniform(-1, 1, (16, channels, 30)).astype("f4") * np.linspace(0.1, 1, 16)[:, None, None]
    arrays = {"input_scaling": dense.as_they_are(channels), "output_scaling": dense.as_they_are(3)}
    votes = []
    for member in range(2):
        net = inception.build_member((30, channels), 3, modules=6, filters=4, taps=12)
        for layer in net.layers:
            if layer.name.endswith("norm"):
                layer.set_weights(random.uniform(0.5, 1.5, (4, *layer.gamma.shape)) - [[0], [1], [1], [0]])
        votes.append(softmax(net(windows.swapaxes(1, 2)), axis=1))
        arrays |= {f"{member}/{name}": array for name, array in inception.folded(net)}
    model = as_model("inception", "tflite", arrays | {"calibration": windows.astype("f4")})
    np.testing.assert_allclose(in_floats(model)[1], np.mean(votes, axis=0), atol=1e-5)
    np.testing.assert_allclose(in_the_car(model, windows), np.mean(votes, axis=0), atol=0.02)


@pytest.mark.slow
@pytest.mark.usefixtures("keras")
def test_inceptiontime_learns_and_its_members_differ():
    windows, classes = waves(150, 1)
    assert np.mean(in_the_car(inception_model(), windows).argmax(axis=1) == classes) > 0.7
    assert not np.allclose(*(inception_model().arrays[f"{member}/head/weights"] for member in range(2)), atol=0.1)


@pytest.mark.slow
@pytest.mark.usefixtures("keras")
@pytest.mark.skipif((sys.platform, sys.version_info[:2]) != ("linux", (3, 11)), reason="tflite-runtime has no wheel")
def test_tflite_runtime_gives_the_same_answers_as_ai_edge_litert(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path / "old"]
    subprocess.run([*pip, "tflite-runtime==2.14.0", "numpy<2"], check=True)
    (tmp_path / "car.dlm").write_bytes(make_bundle([dense_model(), rocket_model(), inception_model()], "run"))
    inputs = {"dense": dense_layers()[1], "rocket": waves(300, 1)[0], "inception": waves(300, 1)[0]}
    np.savez(tmp_path / "inputs.npz", **inputs)
    code = """if True:
        import pathlib, sys, numpy
        sys.modules['ai_edge_litert'] = None
        from driveload.bundle.loading import load_bundle
        from driveload.bundle.networks import network
        bundle, inputs = load_bundle(pathlib.Path("car.dlm")), numpy.load("inputs.npz")
        numpy.savez("found", **{name: list(map(network(bundle.model("trial", name)), inputs[name])) for name in inputs})
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env={"PYTHONPATH": "old"}, check=True)
    bundle = load_bundle(tmp_path / "car.dlm")
    for name, found in np.load(tmp_path / "found.npz").items():
        expected = np.array(list(map(network(bundle.model("trial", name)), inputs[name])))
        np.testing.assert_array_equal(found, expected, name)
