"""Trains components of workload: for each, the mean of boosted trees and a linear model, as one forest."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from driveload.bundle.container import Arrays
from driveload.bundle.model import Model
from driveload.core.channels import Channels
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import MISSING, Floats, Int64s
from driveload.core.state import COMPONENTS, Component
from driveload.estimators.components.estimator import ROLE
from driveload.estimators.components.inputs import CRUISING_KMH, SITUATION, VEHICLE, Deviations, cruising_for, sensor_of
from driveload.estimators.components.model import OWN_SENSORS
from driveload.estimators.distraction.estimator import ROLE as DISTRACTION
from driveload.estimators.distraction.model import KINDS, RESTING_BITS
from driveload_native.spread_norms import DEVIATION
from driveload_tools.families import trees
from driveload_tools.families.boosting import Boosting, boosted
from driveload_tools.families.quantising import quantise
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.components.features import features_of
from driveload_tools.study.demands import TABLE, Demands, demands_of
from driveload_tools.study.folds import Fold
from driveload_tools.study.labels import kinds_of_label
from driveload_tools.study.rows import BETWEEN_TASKS
from driveload_tools.study.seconds import Seconds, seconds_of
from driveload_tools.study.study import Study, UnfitError

# Which role's model has each component. Distraction's two kinds are two of them, and are stored only there.
HELD_BY = {DISTRACTION: KINDS, ROLE: tuple(name for name in COMPONENTS if name not in KINDS)}

FLOOR = 0.3  # of the usual spread of a feature within a trip: no driver's counts as less
# Of the rows, the share that lose sensors, each with its own chance; and the share whose windows have not all filled.
DROPPING, DROP_CHANCE, FILLING = 0.35, 0.3, 0.1
WITHOUT_NORM = 0.15  # of the rows, where the population stands in for a norm

MOST_ROWS, MOST_TREES = 24_000, 150
FEWEST_ROWS = 60  # in each half of a component's scale
PRIOR = 0.2  # of distraction. How much of a study has tasks says nothing of the road
PERSONAL = "personal"
PERSONAL_SHARE = 0.3  # of the rows
# The log2 odds from which a kind is announced: with more sensors than the vehicle's, and with those alone.
THRESHOLD_BITS = {"visual": (-2.0, 0.25), "cognitive": (0.5, 1.25)}
CAMERA_THRESHOLD_BITS = -1.0
AT_REST = 0.02  # of its scale: a demand that is any higher without a task needs a threshold of its own

_LOOKING_AWAY = ("gaze_lost", "off_road")  # all that a camera measures well. They have the same windows
_STEP, _STEPS = 3 * DEVIATION // 4, 4  # of the linear model's staircase, each way
_LOOSENESS = 14  # of its penalty
_ROWS_A_TREE = 80
_GRAIN, _GRAINS = DEVIATION // 8, 40  # of the trees' thresholds, each way


class UsableWindows(NamedTuple):
    """One trip's features, without the windows that do not show the driver."""

    trip: Seconds
    features: tuple[Feature, ...]
    values: NDArray[np.int32]
    settled: NDArray[np.bool_]


Drivers = Sequence[Sequence[UsableWindows]]


@dataclass(frozen=True, slots=True)
class Rows:
    features: tuple[Feature, ...]
    inputs: NDArray[np.int32]  # each feature twice, as `Deviations` gives them
    demands: Floats  # a column for each of COMPONENTS, NaN where it is not known
    task: NDArray[np.int8]
    weights: Floats
    drivers: NDArray[np.intp]

    def where(self, chosen: NDArray[Any]) -> "Rows":
        columns: list[Any] = [self.inputs, self.demands, self.task, self.weights, self.drivers]
        return Rows(self.features, *(column[chosen] for column in columns))

    def of(self, features: Collection[Feature]) -> "Rows":
        wanted = [feature in features for feature in self.features]
        return replace(self, features=tuple(compress(self.features, wanted)), inputs=self.inputs[:, wanted * 2])

    def drawn(self, most: int) -> "Rows":
        """Evenly by weight, after which all weigh the same."""
        reached, count = np.cumsum(self.weights), min(most, len(self.weights))
        return self.where(np.searchsorted(reached, (np.arange(count) + 0.5) * reached[-1] / count))

    def damaged(self, random: np.random.Generator, without_norm: float) -> "Rows":
        """With sensors dropped and windows unfilled, whatever the label, so that neither means anything."""
        names, sensors = np.unique([sensor_of(feature) for feature in self.features], return_inverse=True)
        count = len(self.inputs)
        dropped = (random.random((count, len(names))) < DROP_CHANCE) & (random.random((count, 1)) < DROPPING)
        windows = np.array([feature.window for feature in self.features])
        filled = np.where(random.random(count) < FILLING, random.choice(windows, count), windows.max())
        of_controls = np.isin(names, [*VEHICLE, "lane"])[sensors] | (random.random((count, 1)) < 0.5)
        hidden = dropped[:, sensors] | ((windows > filled[:, None]) & of_controls)
        both = np.hstack([hidden | (random.random((count, 1)) < without_norm), hidden])
        return replace(self, inputs=np.where(both, np.int32(MISSING), self.inputs))

    def as_from_camera(self, random: np.random.Generator) -> "Rows":
        """Where a tracker loses the eyes, a camera often still sees the head turned away. In half of these, it does."""
        inputs, columns = self.inputs.copy(), self.features * 2
        lost, off_road = ([at for at, each in enumerate(columns) if each.channel == name] for name in _LOOKING_AWAY)
        followed = np.flatnonzero(random.random(len(inputs)) < 0.5)[:, None]
        inputs[followed, off_road] = losses = inputs[followed, lost]
        inputs[followed, lost] = np.where(losses == MISSING, MISSING, 0)
        return replace(self, inputs=inputs)


def gather(study: Study, role: str) -> list[list[UsableWindows]]:
    """For each driver, each of their trips."""
    channels = study.channels()
    features = tuple(dict.fromkeys(each for name in HELD_BY[role] for each in features_of(name, channels)))
    # A study that gives its demands is made for the body's sensors, which tell in town and at a standstill too.
    demands = demands_of(study)
    anywhere = any(map(demands.gives, HELD_BY[role]))
    return list(study.for_each_driver("seconds", _gather_driver, features, demands, role, anywhere))


def _gather_driver(
    trips: Sequence[Path], features: tuple[Feature, ...], demands: Demands, role: str, anywhere: bool
) -> list[UsableWindows]:
    return [_usable(trip, features, role, anywhere) for trip in seconds_of(trips, [*SITUATION, *features], demands)]


def _usable(trip: Seconds, features: tuple[Feature, ...], role: str, anywhere: bool) -> UsableWindows:
    """The trip's values are those of SITUATION, and then of the features."""
    filled = np.arange(len(trip.ticks)) > max(feature.window for feature in features)
    bare = replace(trip, values=np.zeros((len(trip.ticks), 0), np.int32))  # which halves what goes to each worker
    if role != DISTRACTION:  # which alone reads the controls
        return UsableWindows(bare, features, np.ascontiguousarray(trip.values[:, len(SITUATION) :]), filled)
    cruising = cruising_for(features)
    values, settled = np.empty((len(trip.ticks), len(features)), np.int32), np.empty(len(trip.ticks), bool)
    for second, moving in enumerate(trip.moving.tolist()):
        values[second], settled[second] = cruising.step(trip.values[second], moving), cruising.settled
    return UsableWindows(bare, features, values, filled if anywhere else settled)


def floors_of(drivers: Drivers) -> NDArray[np.int32]:
    trips = (np.ma.masked_invalid(with_nan(each.values[::4])) for trips in drivers for each in trips)
    spreads = np.ma.vstack([values.std(axis=0) for values in trips if len(values)])
    usual = [np.median(own.compressed()) if own.count() else 0 for own in spreads.T]
    return np.array([max(FLOOR * spread, 1) for spread in usual], np.int32)


def population_of(drivers: Drivers) -> NDArray[np.int32]:
    """Each feature's mean and spread."""
    values = np.ma.masked_invalid(with_nan(np.vstack([each.values[::4] for trips in drivers for each in trips])))
    return np.column_stack([values.mean(axis=0).filled(0), values.std(axis=0).filled(1).clip(1)]).astype(np.int32)


def rows_of(drivers: Drivers, role: str, norms: Arrays) -> Rows:
    """Only seconds whose windows have all filled: a drive's first have no tasks, and would give away the time."""
    parts, columns, features = [], [COMPONENTS.index(name) for name in HELD_BY[role]], drivers[0][0].features
    # Filled in place, since it is most of training's memory.
    inputs = np.empty((sum(each.settled.sum() for trips in drivers for each in trips), 2 * len(features)), np.int32)
    count = 0
    for driver, trips in enumerate(drivers):
        for (trip, _, _, settled), own in zip(trips, _deviations(trips, norms), strict=True):
            chosen = settled & np.isfinite(trip.demands[:, columns]).any(axis=1)
            task = trip.task[chosen]
            weights = np.where(task == 0, BETWEEN_TASKS if trip.has_tasks else 1.3, 1.0)
            parts.append((trip.demands[chosen], task, weights, np.full(len(task), driver)))
            inputs[count : count + len(task)] = own[chosen]
            count += len(task)
    joined: list[Any] = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return Rows(features, inputs[:count], *joined)


def _deviations(trips: Sequence[UsableWindows], norms: Arrays) -> Iterator[NDArray[np.int32]]:
    known: dict[str, dict[str, Any]] = {}
    for trip, features, values, _ in trips:
        deviations = Deviations(
            features, norms["floors"].tolist(), known.get(trip.vehicle, {}), norms.get("population")
        )
        yield deviations.steps(values, trip.moving.tolist())
        if trip.remembered:
            known[trip.vehicle] = deviations.known


def fit(study: Study, drivers: Drivers, role: str, seed: int, person: int | None = None) -> list[Model]:
    """The general model; or one that leans on the driver at position `person`, with the others to steady it."""
    norms = {"floors": floors_of(drivers)} | ({} if role == DISTRACTION else {"population": population_of(drivers)})
    rows, channels = rows_of(drivers, role, norms), study.channels()
    if person is not None:
        rows = _leaning(rows, person, study)
    seen = {*compress(rows.features, (rows.inputs[:, len(rows.features) :] != MISSING).sum(axis=0) >= FEWEST_ROWS)}
    scales = _scales(study, rows, HELD_BY[role])
    by_vehicle = {feature for feature in seen if sensor_of(feature) in VEHICLE}
    random, models, forests = np.random.default_rng(seed), [], []
    drawn = rows.drawn(MOST_ROWS) if scales else rows

    def learn(name: Component, part: str, its: Rows, more: Mapping[str, float]) -> Model:
        """As yet without its forest, since those are grown side by side."""
        shares = _shares(its, name, scales[name])
        known = np.isfinite(shares)
        forests.append((its.inputs[known], _dithered(shares[known]), more.get("prior_bits", 0), seed))
        places = [rows.features.index(feature) for feature in its.features]
        arrays = {key: array[places] for key, array in norms.items()}
        settings = {"kind": name, "scale": list(scales[name]), **more}
        declared = Channels(channels[feature.channel] for feature in its.features).own
        return Model(role, name + part, "trees", its.features * 2, arrays, settings, channels=declared)

    for features in (seen, *[by_vehicle] * (by_vehicle != seen)):
        if not (features and scales):
            continue
        own = drawn.of(features).damaged(random, WITHOUT_NORM * (role != DISTRACTION))
        for name in scales:
            its = own.of({*features_of(name, channels)})
            sensors = {*map(sensor_of, its.features)}
            if not (sensors if role == DISTRACTION else sensors.intersection(OWN_SENSORS[name])):
                continue
            alone = sensors <= {*VEHICLE}
            verdict = _for_verdict(rows, name, scales, THRESHOLD_BITS[name][alone]) if role == DISTRACTION else {}
            models.append(learn(name, "_by_vehicle" * alone, its, verdict))
    if "visual" in scales and (by_camera := _within_cameras_reach(seen, channels)):
        its = drawn.as_from_camera(random).of(by_camera).damaged(random, 0)
        verdict = _for_verdict(rows, "visual", scales, CAMERA_THRESHOLD_BITS)
        models.append(learn("visual", "_by_camera", its, verdict | {"for_camera": True}))
    if not models:
        raise UnfitError(f"{study.folder}: {what_it_takes(role)}")
    grown = zip(models, study.map("forests", _forest, forests), strict=True)
    models = [replace(model, arrays={**forest, **model.arrays}) for model, forest in grown]
    whole, (first, *others) = "default" if person is None else PERSONAL, {each.name: each for each in models}.values()
    return [replace(first, name=whole), *(replace(other, name=f"{whole}+{other.name}") for other in others)]


def _within_cameras_reach(seen: set[Feature], channels: Channels) -> set[Feature]:
    """Empty unless the study had a tracker: without pupils, its own gaze may be a camera's already."""
    if not {"pupil", *_LOOKING_AWAY} <= {feature.channel for feature in seen}:
        return set()
    visual = seen.intersection(features_of("visual", channels))
    return {each for each in visual if each.channel in _LOOKING_AWAY or sensor_of(each) not in OWN_SENSORS["visual"]}


def teach_folds(study: Study, folds: Sequence[Fold], seed: int) -> list[list[Model]]:
    """For each fold, the quantised models of as many components as its training drivers can teach."""
    taught: list[list[Model]] = [[] for _ in folds]
    for role in filter(partial(may_teach, study), HELD_BY):
        gathered = dict(zip(study.drivers, gather(study, role), strict=True))
        tasks = [(fold.training, [gathered[trips] for trips in fold.training.drivers], role, seed) for fold in folds]
        for models, more in zip(taught, study.map("training", _fit_if_able, tasks), strict=True):
            models += more
    return taught


def _fit_if_able(study: Study, drivers: Drivers, role: str, seed: int) -> list[Model]:
    try:
        return list(map(quantise, fit(study, drivers, role, seed)))
    except UnfitError:
        return []


def may_teach(study: Study, role: str) -> bool:
    """Without any long work."""
    if any(map(demands_of(study).gives, HELD_BY[role])):
        return True
    return role == DISTRACTION and len(kinds_of_label([*chain(*study.drivers)], "task")) > 1


def what_it_takes(role: str) -> str:
    if role == DISTRACTION:
        return (
            f"distraction is learnt from {FEWEST_ROWS} s or more with a task, and as many without, "
            f"with body sensors and given demands, or after a minute of driving by hand at over {CRUISING_KMH} km/h"
        )
    return (
        f"the {', '.join(HELD_BY[role][:-1])} and {HELD_BY[role][-1]} components each need their sensors, and "
        f"{FEWEST_ROWS} s labelled high and as many low, in {TABLE} or in a channel named after the component"
    )


def _scales(study: Study, rows: Rows, components: Sequence[Component]) -> dict[Component, tuple[float, float]]:
    """Of those that have enough rows in each half. A few stray ratings do not stretch a scale."""
    scales, demands = {}, demands_of(study)
    for name in components:
        column = rows.demands[:, COMPONENTS.index(name)]
        if np.isfinite(column).any():
            least, most = np.nanquantile(column, [0.005, 0.995]).round(6).tolist() if demands.gives(name) else (0, 1)
            if min((column > (least + most) / 2).sum(), (column < (least + most) / 2).sum()) >= FEWEST_ROWS:
                scales[name] = least, most
    return scales


def _shares(rows: Rows, name: Component, scale: tuple[float, float]) -> Floats:
    least, most = scale
    return np.asarray((rows.demands[:, COMPONENTS.index(name)] - least) / (most - least)).clip(0, 1)


def _dithered(shares: Floats) -> NDArray[np.bool_]:
    """True as often as the shares say, so that a classifier's probability is the share itself."""
    return np.asarray(np.diff(np.floor(np.cumsum(shares) + 1e-6), prepend=0) > 0)


def _for_verdict(
    rows: Rows, name: Component, scales: Mapping[Component, tuple[float, float]], threshold_bits: float
) -> dict[str, float]:
    """What moves its odds from the study's share of tasks to the road's, and the odds from which it is announced."""
    shares = {each: _shares(rows, each, scale) for each, scale in scales.items()}
    idle = (rows.task == 0) & np.isfinite(shares[name])
    idle = idle if idle.sum() >= FEWEST_ROWS else shares[name] < 0.5
    if (rest := min(float(shares[name][idle].mean()), 0.9)) > AT_REST:
        # Driving itself has a demand here, so it takes half of the way from that to the most.
        prior = RESTING_BITS - math.log2(rest / (1 - rest))
        return {"prior_bits": prior, "threshold_bits": prior + math.log2((1 + rest) / (1 - rest))}
    odds = rows.weights[idle].sum() / rows.weights[~idle].sum().clip(1)
    return {"prior_bits": math.log2(PRIOR / (1 - PRIOR) * odds), "threshold_bits": threshold_bits}


def trained_on(study: Study, drivers: Drivers, seed: int) -> dict[str, Any]:
    tasks = np.concatenate([each.trip.task for trips in drivers for each in trips])
    return {
        **study.provenance,
        "drivers": len(study.drivers),
        "hours": round(len(tasks) / 3600, 2),
        "task_hours": round(int((tasks == 1).sum()) / 3600, 2),
        "seed": seed,
    }


def _leaning(rows: Rows, person: int, study: Study) -> Rows:
    own = rows.drivers == person
    if len({*(rows.task[own] == 1).tolist()}) < 2:
        raise UserError(f"{study.folder}: '{study.names[person]}' needs seconds of cruising with a task and without")
    gain = max(PERSONAL_SHARE / (1 - PERSONAL_SHARE) * rows.weights[~own].sum() / rows.weights[own].sum(), 1)
    return replace(rows, weights=np.where(own, gain, 1) * rows.weights)


def _forest(inputs: NDArray[np.int32], busy: NDArray[np.bool_], shift_bits: float, seed: int) -> Arrays:
    """Its values sum to log2 odds. The trees find what matters together, and the line keeps them from overfitting.

    The line has a slope on each side of the norm, since both too little and too much can tell.
    """
    steps = (inputs // (_STEP // 2) + 1 >> 1).clip(-_STEPS, _STEPS).astype(np.int8) * (inputs != MISSING)
    both_sides = np.hstack([steps, np.abs(steps)]).astype(np.float32)
    line = LogisticRegression(C=_LOOSENESS / len(busy), max_iter=300).fit(both_sides, busy)
    levels = np.arange(-_STEPS, _STEPS + 1)
    edges = (levels[:-1] * _STEP + _STEP // 2 - 1).tolist()
    stairs = trees.staircases(edges, line.coef_.reshape(2, -1).T @ [levels, np.abs(levels)], _STEPS)

    count = min(MOST_TREES, len(busy) // _ROWS_A_TREE + 1)
    rate, fewest = min(0.1 * (MOST_TREES / count), 0.4), max(len(busy) // 200, 10)
    settings = Boosting(count, rate, columns_share=0.08, fewest_rows=fewest, penalty=30)
    inputs = np.asfortranarray(inputs)  # for the work column by column
    forest, baseline = boosted(inputs, [*map(_grains_between, inputs.T)], busy, settings, seed)
    constant = trees.constant(baseline + line.intercept_.item() + 2 * math.log(2) * shift_bits)
    both = trees.joined([forest, stairs, constant])
    return {**both, "values": both["values"] / (2 * math.log(2))}


def _grains_between(column: NDArray[np.int32]) -> Int64s:
    """Edges half way between the neighbouring grains that have a value."""
    grains = (column[column != MISSING] // _GRAIN).clip(-_GRAINS, _GRAINS)
    there = np.flatnonzero(np.bincount(grains + _GRAINS)) - _GRAINS
    return np.asarray(((there[:-1] + there[1:] + 1) * _GRAIN - 1) // 2)
