"""The workload filter's rivals that no bundle holds, on the raw driving signals once a second.

"Driver Profiling and Bayesian Workload Estimation Using Naturalistic Peripheral Detection Study Data" says of
its rule-based rival only that it has prescribed membership functions and a cruising state. The rules here are ours.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from driveload.core.channels import BUILT_IN, DRIVING
from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import Floats, Int64s
from driveload_tools.evaluation.cases import Prediction
from driveload_tools.families.deep import require_keras
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.workload.features import PAPER
from driveload_tools.study.folds import Fold
from driveload_tools.study.labels import UNLABELLED, marks
from driveload_tools.study.rows import traces
from driveload_tools.study.study import Study

Scorer = Callable[[Floats], Floats]  # higher for the positive class
Learner = Callable[[Floats, NDArray[np.bool_], int], Scorer]

SVM_CASES = 3000  # its cost grows with their square
LSTM_CASES = 20_000
LSTM_UNITS = 32
LSTM_EPOCHS = 15
LSTM_LEARNING_RATE = 0.005  # the usual 0.001 leaves it half trained on a small study
_BATCH = 128

# The sizes, in each channel's unit, at which a demand begins and at which it is full.
DEMANDS = {
    "steering_angle": (2, 90),
    "steering_rate": (2, 100),
    "brake": (2, 40),
    "lateral_accel": (0.3, 3),
    "yaw_rate": (1, 20),
}
SPEED_CHANGE = (0.5, 8)  # km/h in a second
CRUISING_SPEED = (40, 80)
SPEED_RANGE = (2, 10)  # km/h over the window, past which it is no longer steady
CRUISING_RELIEF = 0.5


def stratified(truth: NDArray[np.bool_], most: int, seed: int) -> NDArray[np.intp]:
    """The positions of equally many cases of each class."""
    random, classes = np.random.default_rng(seed), (np.flatnonzero(truth), np.flatnonzero(~truth))
    each = min(most // 2, *map(len, classes))
    return random.permutation(np.concatenate([random.choice(own, each, replace=False) for own in classes]))


def fit_svm(windows: Floats, truth: NDArray[np.bool_], seed: int) -> Scorer:
    """It sees only a window's last step."""
    chosen, scale = stratified(truth, SVM_CASES, seed), _scaler(windows)
    machine = SVC(kernel="rbf").fit(scale(windows[chosen, -1]), truth[chosen])
    return lambda new: np.asarray(machine.decision_function(scale(new[:, -1])))


def fit_lstm(windows: Floats, truth: NDArray[np.bool_], seed: int) -> Scorer:
    require_keras("the LSTM")
    import keras

    keras.utils.set_random_seed(seed % 2**32)
    chosen, scale = stratified(truth, LSTM_CASES, seed), _scaler(windows)
    net = keras.Sequential([keras.Input(windows.shape[1:]), keras.layers.LSTM(LSTM_UNITS), keras.layers.Dense(1)])
    net.compile(keras.optimizers.Adam(LSTM_LEARNING_RATE), keras.losses.BinaryCrossentropy(from_logits=True))
    net.fit(scale(windows[chosen]), truth[chosen].astype(float), batch_size=_BATCH, epochs=LSTM_EPOCHS, verbose=0)

    def score(new: Floats) -> Floats:
        padded = np.resize(scale(new), (-(-len(new) // _BATCH) * _BATCH, *new.shape[1:]))  # a new size compiles anew
        return np.asarray(net.predict(padded, batch_size=_BATCH, verbose=0)[: len(new), 0], float)

    return score


def _scaler(windows: Floats) -> Callable[[Floats], Floats]:
    """Standardises each input, and gives a missing one its mean."""
    steps = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()).fit(windows[:, -1])
    return lambda new: np.asarray(steps.transform(new.reshape(-1, new.shape[-1]))).reshape(new.shape)


def demand(windows: Floats) -> Floats:
    """Any demand raises it, and cruising lowers it. `windows` has the driving channels, a step for each second."""
    speed = windows[:, :, DRIVING.index("speed")]
    demands = [_membership(windows[:, -1, DRIVING.index(name)], *ramp) for name, ramp in DEMANDS.items()]
    demands.append(_membership(speed[:, -1] - speed[:, -2], *SPEED_CHANGE))
    steady = 1 - _membership(np.fmax.reduce(speed, axis=1) - np.fmin.reduce(speed, axis=1), *SPEED_RANGE)
    cruising = np.minimum(_membership(speed[:, -1], *CRUISING_SPEED), steady)
    return np.asarray(1 - np.prod(1 - np.array(demands), axis=0) - CRUISING_RELIEF * cruising)


def _membership(values: Floats, none: float, full: float) -> Floats:
    """A rule whose signal is missing does not fire."""
    return np.nan_to_num(np.interp(np.abs(values), (none, full), (0, 1)))


LEARNERS: dict[str, Learner] = {"svm": fit_svm, "rules": lambda *_: demand, "lstm": fit_lstm}
STEPS = 10
CALIBRATION_CASES = 10_000


class _Signals(NamedTuple):
    """One trip, by the second."""

    trip: Path
    ticks: Int64s
    values: Floats
    labels: Sequence[Label]

    @property
    def windows(self) -> Floats:
        """Each second, with those before it."""
        padded = np.pad(self.values, ((STEPS, 0), (0, 0)), constant_values=np.nan)
        return sliding_window_view(padded, STEPS, axis=0)[1:].transpose(0, 2, 1)


def rival_predictions(study: Study, folds: Sequence[Fold], names: Sequence[str], seed: int) -> list[list[Prediction]]:
    """For each of `names`, every trip that has labels."""
    signals = dict(zip(study.drivers, study.for_each_driver("signals", _signals), strict=True))
    tasks = [
        (
            name,
            [trip for driver in fold.training.drivers for trip in signals[driver]],
            [(who, signals[driver]) for who, driver in zip(fold.held_out.names, fold.held_out.drivers, strict=True)],
            seed,
        )
        for name in names
        for fold in folds
    ]
    results = list(study.map("rivals", _fit_and_predict, tasks))
    return [list(chain(*results[start : start + len(folds)])) for start in range(0, len(results), len(folds))]


def _signals(trips: Sequence[Path]) -> list[_Signals]:
    steps = [channel.step for channel in BUILT_IN[: len(DRIVING)]]
    return [
        _Signals(trace.trip, trace.ticks, with_nan(trace.features) * steps, trace.labels)
        for trace in traces(trips, PAPER)
        if trace.labels
    ]


def _fit_and_predict(
    name: str, training: Sequence[_Signals], held_out: Sequence[tuple[str, Sequence[_Signals]]], seed: int
) -> list[Prediction]:
    """Scores become probabilities, and get a threshold, on the training drivers."""
    windows, truth = _labelled(training)
    if truth.all() or not truth.any():
        drivers = ", ".join(driver for driver, _ in held_out)
        raise UserError(f"the rival '{name}' cannot be fitted: without {drivers}, the labels are all of one kind")
    score = LEARNERS[name](windows, truth, seed)
    # Evenly through the cases in the order of their class, which keeps both classes and their shares.
    some = np.argsort(truth, kind="stable")[
        np.linspace(0, len(truth) - 1, min(len(truth), CALIBRATION_CASES), dtype=int)
    ]
    scores = score(windows[some])[:, None]
    calibration = LogisticRegression().fit(scores, truth[some])
    false_alarms, hits, candidates = roc_curve(truth[some], calibration.predict_proba(scores)[:, 1])
    high_from = candidates[(hits - false_alarms).argmax()]

    predictions = []
    for driver, trips in held_out:
        for trip in trips:
            known, p_high = np.isfinite(trip.values).any(axis=1), np.full(len(trip.ticks), np.nan)
            if known.any():
                p_high[known] = calibration.predict_proba(score(trip.windows[known])[:, None])[:, 1]
            level = np.select([~known, p_high >= high_from], ["unknown", "high"], "low")
            predictions.append(Prediction(driver, trip.trip, trip.ticks, p_high, level, level == "low", trip.labels))
    return predictions


def _labelled(trips: Sequence[_Signals]) -> tuple[Floats, NDArray[np.bool_]]:
    marked = [(trip, marks(trip.ticks, trip.labels)) for trip in trips]
    windows = np.concatenate([trip.windows[high != UNLABELLED] for trip, high in marked])
    return windows, np.concatenate([high[high != UNLABELLED] == 1 for _, high in marked])
