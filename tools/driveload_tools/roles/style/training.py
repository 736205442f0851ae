"""Fits the two-step forest of style preference, after a search for each modality's window and the best features.

The search tries thousands of sets of features, too many for forests. So a set is scored by a linear classifier of the
features' ranks, in inner folds by driver. The forests are then fitted with what was chosen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier

from driveload.bundle.model import Model
from driveload.core.records import MISSING, Floats
from driveload.estimators.style.estimator import (
    PREFERENCES,
    ROLE,
    SAME,
    TRUST_STEPS,
    Rows,
    TwoSteps,
    inputs_of,
    part_names,
)
from driveload.estimators.style.features import MODALITIES, PAPER_WINDOWS, WINDOWS, Windows, columns
from driveload_tools.evaluation.metrics import FEWEST_TO_STEER, beats_guess
from driveload_tools.families.quantising import quantise
from driveload_tools.families.trees import of_classifier, with_nan
from driveload_tools.roles.style.events import UNANSWERED, Events, Indexes, gather, in_modalities
from driveload_tools.study.study import Study, UnfitError

BEST = 10
PENALTY = 1.0

FEWEST_EVENTS = 20
TRIAL_TREES = 20  # of the forests that are tried against the guess
ROWS_FOR_TREE, ROWS_IN_LEAF, DEPTH = 800, 8, 8
# The answers at which the second and the third class of each step begin.
TRUST_EDGES = {"trust_change": (0, 1), "trust": (4, 6)}


class FeatureScorer:
    """Ridge regression onto the classes, each of which weighs the same. Any set of columns takes one small solve."""

    def __init__(self, rows: Rows, events: Events, seed: int) -> None:
        values = with_nan(rows)
        ranks = (rankdata(values, axis=0, nan_policy="omit") - 0.5) / np.isfinite(values).sum(axis=0).clip(min=1)
        x = np.column_stack([np.nan_to_num((ranks - 0.5) * np.sqrt(12)), np.ones(len(rows))])
        y = np.eye(len(PREFERENCES))[events.preference]
        weight = 1 / np.bincount(events.preference)[events.preference]
        weighted = x * (weight / weight.sum())[:, None]
        fold = events.inner_folds(np.random.default_rng(seed))
        parts = [fold == each for each in np.unique(fold)]
        self._xx, self._xy = (np.array([weighted[part].T @ right[part] for part in parts]) for right in (x, y))
        self.varied: list[int] = np.flatnonzero(np.ptp(x, axis=0)).tolist()

    def explained(self, chosen: Sequence[int]) -> float:
        """The fall in the Brier score of held-out drivers that these columns bring."""
        return self._fit([*chosen, -1]) - self._fit([-1])

    def _fit(self, chosen: list[int]) -> float:
        xx, xy = self._xx[:, chosen][:, :, chosen], self._xy[:, chosen]
        penalty = np.diag([PENALTY] * (len(chosen) - 1) + [1e-9])
        slopes: Floats = np.linalg.solve(xx.sum(axis=0) - xx + penalty, xy.sum(axis=0) - xy)
        return float((slopes * (2 * xy - xx @ slopes)).sum())


def window_merits(events: Events, seed: int) -> dict[str, dict[int, float]]:
    """What each modality explains alone, over each window. It takes two drivers."""
    if len(events.drivers) < 2:
        return {}
    scorers = {seconds: FeatureScorer(events.by_window[seconds], events, seed) for seconds in WINDOWS}
    own = {modality: np.flatnonzero(in_modalities([modality])).tolist() for modality in events.modalities}
    return {name: {seconds: scorer.explained(own[name]) for seconds, scorer in scorers.items()} for name in own}


def best_features(rows: Rows, events: Events, seed: int) -> list[str]:
    """One after another, each the one that adds most."""
    if len(events.drivers) < 2:
        return []
    scorer, names = FeatureScorer(rows, events, seed), list(columns())
    chosen: list[int] = []
    for _ in range(min(BEST, len(scorer.varied))):
        left = [column for column in scorer.varied if column not in chosen]
        chosen.append(max(left, key=lambda column: scorer.explained([*chosen, column])))
    return [names[column] for column in chosen]


@dataclass(frozen=True, slots=True)
class Recipe:
    windows: Windows = field(default_factory=dict)  # the others are searched for
    trees: int = 60


@dataclass(frozen=True, slots=True)
class Fitted:
    forests: dict[str, Any]  # by step
    windows: Windows

    def models(self) -> list[Model]:
        parts = sorted(self._parts(), key=lambda model: model.name)
        settings = {"windows": dict(self.windows)}
        return [replace(parts[0], settings=settings), *parts[1:]]

    def exported(self) -> TwoSteps:
        return TwoSteps([quantise(model) for model in self.models()])

    def _parts(self) -> Iterator[Model]:
        for step, forest in self.forests.items():
            for label, name in enumerate(part_names(step)):
                arrays = of_classifier(forest, label)
                yield Model(ROLE, f"default{name}", "trees", (), arrays, inputs=inputs_of(step))


def train(study: Study, seed: int, recipe: Recipe) -> list[Model]:
    events = gather(study, [*WINDOWS, *recipe.windows.values()])
    check_enough(study, events)
    trained_on = {
        **study.provenance,
        "drivers": len(events.drivers),
        "events": events.counts,
        "modalities": events.modalities,
        "seed": seed,
    }
    first, *rest = (replace(model, trained_on=trained_on) for model in fit(events, seed, recipe).models())
    return [replace(first, scores={"beats_guess": beats_staying(events, seed, recipe)}), *rest]


def beats_staying(events: Events, seed: int, recipe: Recipe) -> bool:
    """Whether its steps are nearer to unseen drivers' wishes than no step is. Each fold searches its own windows."""
    if len(events.drivers) < FEWEST_TO_STEER:
        return False
    trial = replace(recipe, trees=min(recipe.trees, TRIAL_TREES))
    fold, predicted = events.inner_folds(np.random.default_rng(seed)), np.empty(len(events.driver))
    for held_out in (fold == each for each in np.unique(fold)):
        model = fit(events.of(events.driver[~held_out].tolist()), seed, trial).exported()
        predicted[held_out] = model(events.rows(model.windows)[held_out]).argmax(axis=1)
    wishes = events.preference.astype(float)
    return beats_guess(np.square(predicted - wishes), np.square(SAME - wishes), events.driver)


def check_enough(study: Study, events: Events) -> None:
    kinds = sum(map(bool, events.counts.values()))
    if len(events.driver) < FEWEST_EVENTS or kinds < 2:
        raise UnfitError(
            f"{study.folder}: a style model takes at least {FEWEST_EVENTS} answers about preference, of two kinds or "
            f"more, and there are {len(events.driver)}, of {kinds}"
        )


def fit(events: Events, seed: int, recipe: Recipe) -> Fitted:
    """The second step learns from what the first says of drivers whom it has not seen, as it will in the car."""
    windows = windows_for(events, seed, recipe)
    rows, random = events.rows(windows), np.random.default_rng(seed)
    picked, shown = upsampled(rows, events.preference, random)
    fold = events.inner_folds(random)
    forests, trust = {}, np.full((len(picked), len(TRUST_STEPS)), MISSING, np.int32)
    for column, step in zip(trust.T, TRUST_STEPS, strict=True):
        classes = trust_classes(step, events.trust[step])
        answered = classes != UNANSWERED
        if len({*fold[answered].tolist()}) < 2:
            continue
        for inner in np.unique(fold[picked]):
            others, held_out = answered & (fold != inner), fold[picked] == inner
            forest = one_step(rows[others], classes[others], random, recipe.trees)
            column[held_out] = forest.predict(with_nan(shown[held_out]))
        forests[step] = one_step(rows[answered], classes[answered], random, recipe.trees)
    forests["preference"] = _forest(np.hstack([shown, trust]), events.preference[picked], random, recipe.trees)
    return Fitted(forests, windows)


def windows_for(events: Events, seed: int, recipe: Recipe) -> Windows:
    """Those that are given, or else the best, or the paper's where there is nothing to search with."""
    searched = {modality: max(own, key=own.__getitem__) for modality, own in window_merits(events, seed).items()}
    return {**PAPER_WINDOWS, **searched, **recipe.windows}


def one_step(rows: Rows, classes: Indexes, random: np.random.Generator, trees: int) -> Any:
    picked, shown = upsampled(rows, classes, random)
    return _forest(shown, classes[picked], random, trees)


def upsampled(rows: Rows, classes: Indexes, random: np.random.Generator) -> tuple[Indexes, Rows]:
    """Which rows are taken, so that each class has as many as the largest, and those rows.

    All are taken twice, the second time with modalities hidden at random, so that a forest learns to do without any.
    """
    members = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    most = max(map(len, members))
    picked = np.concatenate([np.resize(random.permutation(own), most) for own in members])
    hidden = random.random((len(picked), len(MODALITIES))) < random.random((len(picked), 1))
    modality = [list(MODALITIES).index(name) for name in columns().values()]
    again = np.where(hidden[:, modality], np.int32(MISSING), rows[picked])
    return np.tile(picked, 2), np.vstack([rows[picked], again])


def trust_classes(step: str, answers: Floats) -> Indexes:
    return np.where(np.isnan(answers), UNANSWERED, np.digitize(answers, TRUST_EDGES[step]))


def _forest(rows: Rows, classes: Sequence[int] | Indexes, random: np.random.Generator, trees: int) -> Any:
    forest = RandomForestClassifier(
        trees,
        max_depth=DEPTH,
        min_samples_leaf=min(ROWS_IN_LEAF, 1 + len(rows) // 50),
        max_samples=min(ROWS_FOR_TREE, len(rows)),
        random_state=int(random.integers(2**31)),
    )
    return forest.fit(with_nan(rows), classes)
