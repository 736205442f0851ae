"""The candidates for a filter's evidence, and the choice among them. Each gives a log2 likelihood ratio."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.channels import DRIVING, PATH_SOURCES, Channels
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import MISSING, Floats
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_tools.evaluation.metrics import auc
from driveload_tools.families import tables, trees
from driveload_tools.families.boosting import Boosting, boosted, edges_of, only_read
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.workload.features import FOR_PATH, SYMMETRIC, calmest
from driveload_tools.study.folds import group_folds
from driveload_tools.study.rows import Rows
from driveload_tools.study.study import Study

FEWEST_SECONDS = 20  # of each class, for a feature to be used
TABLE_BINS = 128
PAIR_BINS = 32
RIDGE = 0.01
# Without any, a car that has only that signal would have no evidence at all.
LEAST_WEIGHT = 0.03
BOOSTING = Boosting(trees=150, learning_rate=0.06, columns_share=0.3, fewest_rows=5, penalty=10)
TREE_BINS = 63
WITH_CHANNELS_HIDDEN = 0.2  # of the rows, added again, so that trees learn what to do without a signal
# Besides a map, a car may lack anything that tells its turns, or even its speed. These are shares of the added rows.
LACKING = {"": 0.6, "yaw_rate": 0.3, "speed": 0.1}
# What recorded roads do not teach is set, not fitted: the bits of evidence over each value, and without the signal.
PRIORS: dict[Feature, tuple[dict[float, float], float]] = {
    # Slow recordings are nearly all traffic and junctions, so trees alone take any slow, empty road for those.
    Feature("steady_time"): ({15: -0.5, 25: -1.5, 40: -2.5}, 0),
    # Cruise control that slows for the car ahead looks like a driver who slows for a junction.
    Feature("automation"): ({0: -2.5}, 0),
    # A car that tells nothing of its turns leaves every moment in some doubt, which would keep the gate shut.
    Feature("path_turn_rate", "mean", 1, 5): ({}, -1.1),
}

FOLDS = 3
CLEARLY = 2.0  # standard errors, over drivers


@dataclass(frozen=True, slots=True)
class Group:
    """Channels whose evidence is fitted together, as the features that each kind of model gets."""

    name: str  # of its first model
    for_tables: tuple[Feature, ...]
    pairs: tuple[tuple[Feature, Feature], ...]
    for_trees: tuple[Feature, ...]


def usable(rows: Rows, features: Sequence[Feature]) -> bool:
    """Whether these vary, and are there together for long enough in both classes."""
    values = rows.of(features)
    there = (values != MISSING).all(axis=1)
    enough = min(rows.seconds[there & rows.high].sum(), rows.seconds[there & ~rows.high].sum()) >= FEWEST_SECONDS
    return bool(enough and np.ptp(values[there], axis=0).all())


def kde(rows: Rows, name: str, inputs: Sequence[Sequence[Feature]], bins: int) -> Model:
    """A plain table for each feature, or each pair of features, in `inputs`."""
    entries, grids = [], []
    for features in inputs:
        own = replace(rows, features=tuple(features), values=rows.of(features))
        there = own.where((own.values != MISSING).all(axis=1))
        values, high, weights = there.values, there.high, there.weights
        first, single = features[0], len(features) == 1
        if single and first.statistic == "mean" and first.channel in SYMMETRIC:
            values, high, weights = np.concatenate([values, -values]), np.tile(high, 2), np.tile(weights, 2)
        table, axes = tables.fit_table(
            values, high, weights, bins, there.independent, calmest(first) if single else None
        )
        entries.append(table)
        grids += axes
    features = tuple(feature for each in inputs for feature in each)
    model = Model(
        "workload", name, "pair_table", features, {"entries": np.array(entries), "grids": np.array(grids, np.int32)}
    )
    if len(features) > len(inputs):
        return model
    arrays = {**model.arrays, "strengths": np.zeros(len(features)), "compensation": np.zeros(1)}
    return Model("workload", name, "table", features, arrays)


def fit_tables(rows: Rows, group: Group, seed: int, with_pairs: bool = False) -> list[Model]:
    parts = [kde(rows, group.name, [[f] for f in group.for_tables if usable(rows, [f])], TABLE_BINS)]
    if with_pairs and (pairs := [pair for pair in group.pairs if usable(rows, pair)]):
        parts.append(kde(rows, f"{group.name}+pairs", pairs, PAIR_BINS))
    evidence = [tables.look_up(part.arrays["entries"], part.arrays["grids"], rows.of(part.features)) for part in parts]
    weights = np.split(_fit_weights(np.hstack(evidence), rows), [evidence[0].shape[1]])
    parts = [
        part.with_arrays(entries=(part.arrays["entries"].T * w).T) for part, w in zip(parts, weights, strict=False)
    ]
    weighted = evidence[0] * weights[0]
    compensation = _fit_compensation(weighted, _hidden(parts[0].features, len(weighted), seed), rows)
    return [parts[0].with_arrays(strengths=weighted.std(axis=0), compensation=np.array([compensation])), *parts[1:]]


def fit_trees(rows: Rows, group: Group, seed: int) -> list[Model]:
    features = [feature for feature in group.for_trees if usable(rows, [feature])]
    again = np.flatnonzero(np.random.default_rng(seed).random(len(rows.high)) < WITH_CHANNELS_HIDDEN)
    directions = {f: int(f.statistic == "magnitude" and not f.window and f.channel in DRIVING) for f in features}
    return [_boosted(rows, group.name, directions, again, _hidden(features, len(again), seed), seed)]


def fit_path(rows: Rows, group: Group, seed: int) -> list[Model]:
    """Trees of the car's path. They meet each row twice more, as a car with fewer signals would give it."""
    directions = {feature: direction for feature, direction in FOR_PATH.items() if usable(rows, [feature])}
    sources = np.array([PATH_SOURCES.get(feature.channel, [feature.channel])[0] for feature in directions])
    again = np.tile(np.arange(len(rows.high)), 2)
    lacking = np.random.default_rng(seed).choice(list(LACKING), len(again), p=list(LACKING.values()))
    hidden = (sources == "junction_m") | (sources == lacking[:, None])
    return [_with_priors(_boosted(rows, group.name, directions, again, hidden, seed))]


def _with_priors(model: Model) -> Model:
    features, forests = tuple(dict.fromkeys([*model.features, *PRIORS])), [model.arrays]
    for feature, (over, without) in PRIORS.items():
        # No value is as low as the first edge, so the step under it is left for a missing one.
        edges = [MISSING + 1, *map(Channels()[feature.channel].to_steps, over)]
        steps = trees.staircases(edges, np.array([[without, 0, *over.values()]]), if_missing=0)
        steps["nodes"][steps["nodes"][:, 0] != trees.LEAF, 0] = features.index(feature)
        forests.append(steps)
    return replace(model, features=features, arrays=trees.joined(forests))


def _boosted(
    rows: Rows,
    name: str,
    directions: Mapping[Feature, int],
    again: NDArray[np.intp],
    hidden: NDArray[np.bool_],
    seed: int,
) -> Model:
    """The rows at `again` are added once more, without their `hidden` features."""
    features = list(directions)
    values = rows.of(features)
    values = np.concatenate([values, np.where(hidden, MISSING, values[again])])
    high, weights = np.append(rows.high, rows.high[again]), np.append(rows.weights, rows.weights[again])
    settings = BOOSTING._replace(fewest_rows=max(len(high) // 200, BOOSTING.fewest_rows))
    values = np.asfortranarray(values)  # for the work column by column
    edges = [edges_of(column, weights, TREE_BINS) for column in values.T]
    columns, arrays = only_read(boosted(values, edges, high, settings, seed, weights, list(directions.values()))[0])
    model = Model("workload", name, "trees", tuple(features[column] for column in columns), arrays)
    return model.with_arrays(values=arrays["values"] / np.log(2))


# From the simplest: a later one is chosen only if it is clearly better.
CANDIDATES: dict[str, Callable[[Rows, Group, int], list[Model]]] = {
    "tables": fit_tables,
    "pairs": lambda rows, group, seed: fit_tables(rows, group, seed, with_pairs=True),
    "trees": fit_trees,
    "path": fit_path,  # only by name, since it has features of its own
}


def rescaled(parts: Sequence[Model], gain: float, bias: float) -> list[Model]:
    """Models whose sum is `gain` times these, plus `bias`.

    Tables share the bias by strength, so that a signal takes its part with it when it goes.
    """
    first, *rest = parts
    if first.family == "trees":
        return [first.with_arrays(values=first.arrays["values"] * gain + bias / len(first.arrays["roots"]))]
    strengths = first.arrays["strengths"] + 1e-9
    first = first.with_arrays(entries=first.arrays["entries"] * gain + bias * (strengths / strengths.sum())[:, None])
    return [first, *(part.with_arrays(entries=part.arrays["entries"] * gain) for part in rest)]


def losses(bits: Floats, rows: Rows) -> Floats:
    """Each row's share of the log loss, when this evidence is added to the odds of high in general."""
    log_odds = _prior(rows) + bits * np.log(2)
    return np.asarray((np.logaddexp(0, log_odds) - rows.high * log_odds) * rows.weights / rows.weights.sum())


def _prior(rows: Rows) -> float:
    return float(logit(np.average(rows.high, weights=rows.weights)))


def _fit_weights(evidence: Floats, rows: Rows) -> Floats:
    """How much of each table's evidence to believe, given that the tables repeat each other.

    All are positive, so that no table's evidence rests on another's being there to cancel it.
    """

    def loss(weights: Floats) -> tuple[float, Floats]:
        bits = evidence @ weights
        errors = (expit(_prior(rows) + bits * np.log(2)) - rows.high) * rows.weights / rows.weights.sum()
        slope = errors @ evidence * np.log(2) + 2 * RIDGE * weights
        return float(losses(bits, rows).sum() + RIDGE * weights @ weights), slope

    count = evidence.shape[1]
    return np.asarray(minimize(loss, np.full(count, 0.1), jac=True, bounds=[(LEAST_WEIGHT, None)] * count).x)


def _fit_compensation(weighted: Floats, hidden: NDArray[np.bool_], rows: Rows) -> float:
    """How much more the remaining tables should count when some are missing."""
    strengths = weighted.std(axis=0)
    shortfall = strengths.sum() / np.maximum((strengths * ~hidden).sum(axis=1), 1e-9)
    bits = (weighted * ~hidden).sum(axis=1)
    return float(minimize_scalar(lambda power: losses(bits * shortfall**power, rows).sum(), bounds=(0, 1)).x)


def _hidden(features: Sequence[Feature], rows: int, seed: int) -> NDArray[np.bool_]:
    """For each row, the features of a random subset of the channels."""
    names, channel_of = np.unique([feature.channel for feature in features], return_inverse=True)
    random = np.random.default_rng(seed)
    return (random.random((rows, len(names))) > random.random((rows, 1)))[:, channel_of]


@dataclass(frozen=True, slots=True)
class ChosenEvidence:
    parts: list[Model]
    unseen: Mapping[int, list[Model]]  # by each labelled driver's position: quantised, and fitted without them
    scores: dict[str, Any]


def evidence_of(parts: Sequence[Model], features: Sequence[Feature], values: NDArray[np.int32]) -> Floats:
    """In bits, through the car's evaluators. `values` has a column for each of `features`."""
    total = np.zeros(len(values))
    for part in parts:
        total += evaluator(part).sums(np.ascontiguousarray(values[:, [features.index(f) for f in part.features]]))
    return total / EVIDENCE_PER_BIT


def choose(study: Study, rows: Rows, group: Group, wanted: str, seed: int) -> ChosenEvidence:
    """`wanted` is a candidate's name, or "auto"."""
    positions, ranks = np.unique(rows.drivers, return_inverse=True)  # a driver without labels takes no place in a fold
    fold_of_row = group_folds(rows.drivers, FOLDS)
    folds = [fold_of_row == fold for fold in range(FOLDS)]
    if not all(fold.any() and any(usable(rows.where(~fold), [f]) for f in group.for_tables) for fold in folds):
        if wanted == "trees":
            raise UserError(f"{study.folder}: trees need at least {FOLDS} drivers with both kinds of label; use tables")
        name = "tables" if wanted == "auto" else wanted
        parts = CANDIDATES[name](rows, group, seed)
        quantised = list(map(quantise, parts))
        return ChosenEvidence(parts, dict.fromkeys(positions.tolist(), quantised), {"evidence": name})

    names = (
        [name for name in ("tables", "pairs", "trees") if name != "pairs" or group.pairs]
        if wanted == "auto"
        else [wanted]
    )
    tasks = [(name, rows.where(~fold), group, seed) for name in names for fold in folds]
    fitted = iter(list(study.map("candidates", _fit_quantised, tasks)))
    unseen = {name: [next(fitted) for _ in folds] for name in names}
    by_driver, scores = {}, {}
    for name in names:
        bits = np.zeros(len(rows.high))
        for fold, parts in zip(folds, unseen[name], strict=True):
            bits[fold] = evidence_of(parts, rows.features, rows.values[fold])
        by_driver[name] = np.bincount(ranks, losses(bits, rows))
        scores[name] = {
            "log_loss": round(float(by_driver[name].sum()), 4),
            "auc": round(auc(rows.high, bits), 3),
        }
    best = names[0]
    for name in names[1:]:
        gains = by_driver[best] - by_driver[name]
        if gains.sum() > CLEARLY * gains.std(ddof=1) * np.sqrt(len(gains)):
            best = name
    without = {position: unseen[best][fold_of_row[rows.drivers == position][0]] for position in positions.tolist()}
    return ChosenEvidence(CANDIDATES[best](rows, group, seed), without, {"evidence": best, "inner_folds": scores})


def _fit_quantised(name: str, rows: Rows, group: Group, seed: int) -> list[Model]:
    return [quantise(part) for part in CANDIDATES[name](rows, group, seed)]
