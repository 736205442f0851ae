"""The default distraction model: for each kind of task, the mean of boosted trees and a linear model, as one forest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from driveload.bundle.container import Arrays
from driveload.bundle.model import Model
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import MISSING, Floats
from driveload.estimators.distraction.estimator import ROLE
from driveload.estimators.distraction.inputs import CRUISING_KMH, SITUATION, VEHICLE, Cruising, Deviations, sensor_of
from driveload.estimators.distraction.model import KINDS
from driveload_native.spread_norms import DEVIATION
from driveload_tools.families import trees
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.distraction.measures import Seconds, study_seconds
from driveload_tools.study.labels import UNLABELLED
from driveload_tools.study.rows import BETWEEN_TASKS
from driveload_tools.study.study import Study, UnfitError

NO_TASK = -1
FLOOR = 0.3  # of the usual spread of a feature within a trip: no driver's counts as less
# Of the rows, the share that lose sensors, each with its own chance; and the share whose windows have not all filled.
DROPPING, DROP_CHANCE, FILLING = 0.35, 0.3, 0.1

MOST_ROWS, MOST_TREES = 24_000, 150
FEWEST_ROWS = 60  # of a kind, and of no task
PRIOR = 0.2  # of distraction. How much of a study has tasks says nothing of the road
PERSONAL = "personal"
PERSONAL_SHARE = 0.3  # of the rows
# The log2 odds from which a kind is announced: with more sensors than the vehicle's, and with those alone.
THRESHOLD_BITS = {"visual": (-2.0, 0.25), "cognitive": (0.5, 1.25)}

_STEP, _STEPS = 3 * DEVIATION // 4, 4  # of the linear model's staircase, each way
_LOOSENESS = 14  # of its penalty
_ROWS_A_TREE = 80
_GRAIN = DEVIATION // 8  # of the trees' thresholds


def _of(channel: str, floor: float, **windows: Sequence[int]) -> list[Feature]:
    return [Feature(channel, statistic, window, 1, floor) for statistic, each in windows.items() for window in each]


FEATURES = (
    *_of("steering_angle", 0.05, spread=(4, 10, 30), unrest=(10, 30, 60), roughness=(4, 10, 30, 60)),
    *_of("steering_angle", 0.01, unrest=(60,), roughness=(30,)),
    *_of("steering_angle", 0.3, unrest=(30,), activity=(30,)),
    *_of("steering_angle", 0.1, reversals=(20, 60)),
    *_of("steering_angle", 0.5, reversals=(20, 60)),
    *_of("steering_angle", 1.5, reversals=(20,)),
    *_of("accelerator", 0.05, mean=(4, 30), spread=(10, 30), unrest=(10, 30, 60), roughness=(10, 30, 60)),
    *_of("accelerator", 0.1, reversals=(60,)),
    *_of("accelerator", 0.005, unrest=(30, 60)),
    *_of("accelerator", 0.5, unrest=(30,), activity=(60,), reversals=(30,)),
    *_of("accelerator", 2.0, reversals=(60,)),
    *_of("brake", 1, magnitude=(30,)),
    *_of("speed", 0.02, mean=(4, 30), spread=(10, 30, 60), unrest=(10, 30, 60), roughness=(10, 60), trend=(16, 60)),
    *_of("speed", 0.1, reversals=(30,)),
    *_of("lane_offset", 0.005, spread=(10, 30, 60), unrest=(10, 30), roughness=(4, 10, 30, 60)),
    *_of("lane_offset", 0.01, reversals=(20, 60)),
    *_of("gaze_lost", 1, mean=(3, 10, 30)),
    *_of("off_road", 1, mean=(3, 10, 30)),
    *_of("gaze_offset_x", 0.1, spread=(10, 30)),
    *_of("gaze_offset_y", 0.1, mean=(10,), spread=(10, 30)),
    *_of("pupil", 0.01, mean=(1, 4, 10, 30), spread=(10, 30), unrest=(10, 30), trend=(30,)),
    *_of("heart_rate", 0.1, mean=(2, 10, 60), spread=(10, 30, 60), unrest=(10, 30, 60), roughness=(30,)),
    *_of("breathing_rate", 0.05, mean=(2, 10, 60), spread=(10, 30, 60), unrest=(10, 30, 60), roughness=(30, 60)),
    *_of("eda", 0.005, mean=(4,), unrest=(10, 60), roughness=(10, 30)),
    *_of("eda", 0.02, reversals=(30,)),
)


class UsableWindows(NamedTuple):
    """One trip's features, without the windows that do not show the driver."""

    trip: Seconds
    values: NDArray[np.int32]
    settled: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Rows:
    features: tuple[Feature, ...]
    inputs: NDArray[np.int32]  # each feature twice, as `Deviations` gives them
    kinds: NDArray[np.intp]  # a position in KINDS, or NO_TASK
    weights: Floats
    drivers: NDArray[np.intp]

    def where(self, chosen: NDArray[Any]) -> "Rows":
        return Rows(self.features, self.inputs[chosen], self.kinds[chosen], self.weights[chosen], self.drivers[chosen])

    def of(self, sensors: Sequence[str]) -> "Rows":
        wanted = [sensor_of(feature) in sensors for feature in self.features]
        features = tuple(feature for feature, chosen in zip(self.features, wanted, strict=True) if chosen)
        return Rows(features, self.inputs[:, wanted * 2], self.kinds, self.weights, self.drivers)

    def drawn(self, most: int) -> "Rows":
        """Evenly by weight, after which all weigh the same."""
        reached, count = np.cumsum(self.weights), min(most, len(self.weights))
        return self.where(np.searchsorted(reached, (np.arange(count) + 0.5) * reached[-1] / count))

    def damaged(self, random: np.random.Generator) -> NDArray[np.int32]:
        """The inputs with sensors dropped and windows unfilled, whatever the label, so that neither means anything."""
        names, sensors = np.unique([sensor_of(feature) for feature in self.features], return_inverse=True)
        count = len(self.inputs)
        dropped = (random.random((count, len(names))) < DROP_CHANCE) & (random.random((count, 1)) < DROPPING)
        windows = np.array([feature.window for feature in self.features])
        filled = np.where(random.random(count) < FILLING, random.choice(windows, count), windows.max())
        of_controls = np.isin(names, [*VEHICLE, "lane"])[sensors] | (random.random((count, 1)) < 0.5)
        hidden = dropped[:, sensors] | ((windows > filled[:, None]) & of_controls)
        return np.where(np.tile(hidden, 2), np.int32(MISSING), self.inputs)


def usable(trip: Seconds, features: Sequence[Feature]) -> UsableWindows:
    """The trip's values are those of SITUATION, and then of the features."""
    cruising = Cruising(features)
    values, settled = np.empty((len(trip.ticks), len(features)), np.int32), np.empty(len(trip.ticks), bool)
    for second, moving in enumerate(trip.moving.tolist()):
        values[second], settled[second] = cruising.step(trip.values[second], moving), cruising.settled
    return UsableWindows(trip, values, settled)


def floors_of(drivers: Sequence[Sequence[UsableWindows]]) -> NDArray[np.int32]:
    trips = (np.ma.masked_invalid(with_nan(each.values[::4])) for trips in drivers for each in trips)
    spreads = np.ma.vstack([values.std(axis=0) for values in trips if len(values)])
    usual = [np.median(own.compressed()) if own.count() else 0 for own in spreads.T]
    return np.array([max(FLOOR * spread, 1) for spread in usual], np.int32)


def rows_of(drivers: Sequence[Sequence[UsableWindows]], features: Sequence[Feature], floors: Sequence[int]) -> Rows:
    """Only seconds whose windows have all filled: a drive's first have no tasks, and would give away the time."""
    parts = []
    for driver, trips in enumerate(drivers):
        for (trip, _, settled), inputs in zip(trips, _deviations(trips, features, floors), strict=True):
            chosen = settled & (trip.task != UNLABELLED)
            busy = trip.task[chosen] == 1
            kinds = np.where(busy, KINDS.index("visual" if trip.visual else "cognitive"), NO_TASK)
            weights = np.where(busy, 1.0, BETWEEN_TASKS if trip.has_tasks else 1.3)
            parts.append((inputs[chosen], kinds, weights, np.full(len(busy), driver)))
    columns: list[Any] = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return Rows(tuple(features), *columns)


def _deviations(
    trips: Sequence[UsableWindows], features: Sequence[Feature], floors: Sequence[int]
) -> Iterator[NDArray[np.int32]]:
    known: dict[str, dict[str, Any]] = {}
    for trip, values, _ in trips:
        deviations = Deviations(features, floors, known.get(trip.vehicle, {}))
        yield np.array([*map(deviations.step, values)], np.int32).reshape(-1, 2 * len(features))
        if trip.remembered:
            known[trip.vehicle] = deviations.known


def gather(study: Study) -> list[list[UsableWindows]]:
    """For each driver, each of their trips."""
    drivers = study_seconds(study, [*SITUATION, *FEATURES])
    return [[usable(trip, FEATURES) for trip in trips] for trips in drivers]


def fit(study: Study, drivers: Sequence[Sequence[UsableWindows]], seed: int, person: int | None = None) -> list[Model]:
    """The general model; or one that leans on the driver at position `person`, with the others to steady it."""
    floors = floors_of(drivers)
    rows = rows_of(drivers, FEATURES, floors.tolist())
    if person is not None:
        rows = _leaning(rows, person, study)
    counts = np.bincount(rows.kinds - NO_TASK, minlength=1 + len(KINDS))
    kinds = [kind for kind, count in zip(KINDS, counts[1:], strict=True) if min(count, counts[0]) >= FEWEST_ROWS]
    there = (rows.inputs[:, : len(FEATURES)] != MISSING).sum(axis=0) >= FEWEST_ROWS
    sensors = list(dict.fromkeys(sensor_of(each) for each, seen in zip(FEATURES, there, strict=True) if seen))
    if not (kinds and sensors):
        raise UnfitError(
            f"{study.folder}: distraction is learnt from {FEWEST_ROWS} s or more with a task, and as many without, "
            f"each after a minute of driving by hand at over {CRUISING_KMH} km/h"
        )
    weighed = np.bincount(rows.kinds - NO_TASK, rows.weights, len(counts))
    shift = math.log(PRIOR / (1 - PRIOR) * weighed[0] / weighed[1:].sum())
    rows, random = rows.drawn(MOST_ROWS), np.random.default_rng(seed)
    models = []
    for chosen in dict.fromkeys([tuple(sensors), tuple(name for name in sensors if name in VEHICLE)]):
        own, alone = rows.of(chosen), {*chosen} <= {*VEHICLE}
        inputs = own.damaged(random) if chosen else own.inputs
        for kind in kinds if chosen else ():
            busy = own.kinds == KINDS.index(kind)
            used = busy | (own.kinds == NO_TASK)
            settings = {"kind": kind, "threshold_bits": THRESHOLD_BITS[kind][alone]}
            arrays = _forest(inputs[used], busy[used], shift, seed)
            models.append(Model(ROLE, kind + "_by_vehicle" * alone, "trees", own.features * 2, arrays, settings))
    name, (first, *others) = "default" if person is None else PERSONAL, models
    first = first.with_arrays(floors=floors[[sensor_of(feature) in sensors for feature in FEATURES]])
    return [replace(first, name=name), *(replace(other, name=f"{name}+{other.name}") for other in others)]


def trained_on(study: Study, trips: Sequence[Seconds], seed: int) -> dict[str, Any]:
    tasks = np.concatenate([trip.task for trip in trips])
    return {
        **study.provenance,
        "drivers": len(study.drivers),
        "hours": round(len(tasks) / 3600, 2),
        "task_hours": round(int((tasks == 1).sum()) / 3600, 2),
        "seed": seed,
    }


def _leaning(rows: Rows, person: int, study: Study) -> Rows:
    own = rows.drivers == person
    if len({*(rows.kinds[own] == NO_TASK).tolist()}) < 2:
        raise UserError(f"{study.folder}: '{study.names[person]}' needs seconds of cruising with a task and without")
    gain = max(PERSONAL_SHARE / (1 - PERSONAL_SHARE) * rows.weights[~own].sum() / rows.weights[own].sum(), 1)
    return replace(rows, weights=np.where(own, gain, 1) * rows.weights)


def _forest(inputs: NDArray[np.int32], busy: NDArray[np.bool_], shift: float, seed: int) -> Arrays:
    """Its values sum to log2 odds. The trees find what matters together, and the line keeps them from overfitting.

    The line has a slope on each side of the norm, since both too little and too much can tell.
    """
    missing = inputs == MISSING
    steps = np.where(missing, 0, (inputs // (_STEP // 2) + 1 >> 1).clip(-_STEPS, _STEPS)).astype(np.float32)
    line = LogisticRegression(C=_LOOSENESS / len(busy), max_iter=300).fit(np.hstack([steps, np.abs(steps)]), busy)
    levels = np.arange(-_STEPS, _STEPS + 1)
    edges = (levels[:-1] * _STEP + _STEP // 2 - 1).tolist()
    stairs = trees.staircases(edges, line.coef_.reshape(2, -1).T @ [levels, np.abs(levels)], _STEPS)

    coarse = np.where(missing, np.nan, (inputs // _GRAIN).clip(-40, 40) * float(_GRAIN) + (_GRAIN - 1) / 2)
    coarse[:, missing.all(axis=0)] = 0  # scikit-learn cannot bin a column without values
    count = min(MOST_TREES, len(busy) // _ROWS_A_TREE + 1)
    booster = HistGradientBoostingClassifier(
        max_iter=count,
        learning_rate=min(0.1 * (MOST_TREES / count), 0.4),
        max_depth=4,
        max_features=0.08,
        min_samples_leaf=max(len(busy) // 200, 10),
        l2_regularization=30,
        early_stopping=False,
        random_state=seed,
    ).fit(coarse, busy)
    both = trees.joined([trees.whole_booster(booster), stairs, trees.constant(line.intercept_.item() + 2 * shift)])
    return {**both, "values": both["values"] / (2 * math.log(2))}
