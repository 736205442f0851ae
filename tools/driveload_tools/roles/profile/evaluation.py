"""The paper's measures of the exported profile classifier: on held-out drivers, and on the paper's own split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.core.features import Feature
from driveload.core.labels import PROFILES, Profile
from driveload.core.records import SECOND, Floats
from driveload.estimators.profile.estimator import ENOUGH_PROMPTS, Parts
from driveload.estimators.profile.filter import MEMORY_S, WHOLE, Scores, SequenceFilter
from driveload.sinks.tables import Part
from driveload_tools.evaluation.bootstrap import Estimate, estimate, estimates, ratio, weightings
from driveload_tools.evaluation.metrics import Cases, aucs, roc_rates
from driveload_tools.evaluation.prediction_file import write_rows
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.profile import training as role
from driveload_tools.roles.profile.training import Example, Recipe
from driveload_tools.roles.table import refusing
from driveload_tools.study.folds import shuffler, stratified_folds
from driveload_tools.study.study import Study
from driveload_tools.study.windows import DriverWindows

LEAKY_TEST_SHARE = 0.2

_COLUMNS = {"classifier": str, "window": int, "driver": str, "drive": str, "time": float, "profile": str}


class DriverScores(NamedTuple):
    """One driver."""

    truth: int  # a position in PROFILES
    scores: Scores  # of each window, oldest first


@dataclass(frozen=True, slots=True)
class Cohort:
    """The drivers who have a profile and windows."""

    study: Study
    features: tuple[Feature, ...]
    profiles: list[Profile]
    by_driver: list[DriverWindows]

    @classmethod
    def gather(cls, study: Study, profiles: Sequence[Profile], features: tuple[Feature, ...]) -> "Cohort":
        """As many windows of each as the sequence filter remembers."""
        by_driver = role.windows_of(study, features, MEMORY_S // features[0].window)
        have = [position for position, own in enumerate(by_driver) if own.found]
        if not have:
            raise role.no_windows(study, features)
        return cls(study.only(have), features, [profiles[i] for i in have], [by_driver[i] for i in have])

    @property
    def examples(self) -> list[Example]:
        return [Example(profile, own.windows) for profile, own in zip(self.profiles, self.by_driver, strict=True)]


@dataclass(frozen=True, slots=True)
class Classified:
    classifier: str
    filter: SequenceFilter
    cohort: Cohort
    held_out: list[DriverScores]  # as the cohort's drivers
    leaky: list[DriverScores] | None = None


def classify_with(cohort: Cohort, model: Model) -> Classified:
    """Of a model that is exported already."""
    name = str(model.settings.get("classifier", model.family))
    return Classified(name, Parts(model).filter, cohort, _score(model, cohort.examples))


def classify_in_folds(cohort: Cohort, recipe: Recipe, folds: int, seed: int, leaky: bool = True) -> Classified:
    role.require_windows(cohort.study, cohort.profiles, cohort.features)
    examples, fold_drivers = cohort.examples, stratified_folds(cohort.profiles, folds, seed)
    splits = [
        ([own for i, own in enumerate(examples) if i not in positions], [examples[i] for i in positions])
        for positions in fold_drivers
    ]
    tasks = [(*split, cohort.features, seed, recipe) for split in splits]
    if leaky:
        tasks.append((*_leaky_split(examples, seed), cohort.features, seed, replace(recipe, leaky=True)))
    results = list(cohort.study.map(f"{recipe.classifier}, {recipe.window} s", _fit_and_score, tasks))
    placed = {
        i: own
        for positions, part in zip(fold_drivers, results, strict=False)
        for i, own in zip(positions, part, strict=True)
    }
    return Classified(
        str(recipe.classifier),
        SequenceFilter(recipe.window, recipe.sequence_filter, recipe.cost),
        cohort,
        [placed[position] for position in range(len(examples))],
        results[-1] if leaky else None,
    )


def _leaky_split(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """The paper's: windows at random, so that each driver is on both sides."""
    random = np.random.default_rng(seed)
    tested: list[NDArray[np.bool_]] = [
        random.permutation(len(own.windows)) < round(LEAKY_TEST_SHARE * len(own.windows)) for own in examples
    ]
    pairs = list(zip(examples, tested, strict=True))
    return (
        [Example(own.profile, own.windows[~chosen]) for own, chosen in pairs],
        [Example(own.profile, own.windows[chosen]) for own, chosen in pairs if chosen.any()],
    )


def _fit_and_score(
    training: Sequence[Example], tested: Sequence[Example], features: tuple[Feature, ...], seed: int, recipe: Recipe
) -> list[DriverScores]:
    return _score(quantise(role.fit(training, features, seed, recipe, {})), tested)


def _score(model: Model, examples: Sequence[Example]) -> list[DriverScores]:
    classify = Parts(model).classifier.scores
    return [
        DriverScores(PROFILES.index(own.profile), np.array([*map(classify, own.windows)]) / WHOLE) for own in examples
    ]


@dataclass(frozen=True, slots=True)
class Decisions:
    """Accuracy, F1 (the mean of the profiles'), the share that are too low, and accuracy over the largest class's."""

    scores: dict[str, Estimate]
    confusion: list[list[int]]  # by truth, and then by what was predicted


@dataclass(frozen=True, slots=True)
class Roc:
    """Of windows, for one profile against the others."""

    auc: Estimate
    true_positive_rates: list[float]  # at false-positive rates evenly from 0 to 1


@dataclass(frozen=True, slots=True)
class Split:
    windows: Decisions  # without the sequence filter
    drivers: Decisions  # with it


@dataclass(frozen=True, slots=True)
class ClassifierScores:
    classifier: str
    window: int
    sequence_filter: str
    cost: float
    held_out: Split
    leaky: Split | None
    roc: dict[str, Roc]
    said: dict[str, str]  # the profile that was predicted, by driver; `--json` has it under this name


def classifier_scores(classified: Classified, seed: int) -> ClassifierScores:
    filter_, names = classified.filter, classified.cohort.study.names
    predicted = (PROFILES[filter_.decide(filter_.combine(own.scores))] for own in classified.held_out)
    return ClassifierScores(
        classified.classifier,
        filter_.seconds,
        filter_.form,
        filter_.cost,
        _split(classified.held_out, filter_, seed),
        _split(classified.leaky, filter_, seed) if classified.leaky else None,
        _rocs(classified.held_out, seed),
        dict(zip(names, predicted, strict=True)),
    )


def decisions(truths: Sequence[int], predicted: Sequence[Sequence[int] | NDArray[np.intp]], seed: int) -> Decisions:
    """From each driver's profile, and all that was predicted of them."""
    size = len(PROFILES)
    own = np.zeros((len(truths), size, size))
    for position, (truth, answers) in enumerate(zip(truths, predicted, strict=True)):
        own[position, truth] = np.bincount(answers, minlength=size)
    counts = np.tensordot(weightings(len(truths), seed), own, 1)
    right, true, named = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=1)
    total, largest = true.sum(axis=1), true[:, true[0].argmax()]
    scores: dict[str, Floats] = {
        "accuracy": right.sum(axis=1) / total,
        "f1": np.nanmean(ratio(2 * right, true + named), axis=1),
        "too_low": np.tril(counts, -1).sum(axis=(1, 2)) / total,
        "largest_class": largest / total,
        "over_largest_class": (right.sum(axis=1) - largest) / total,
    }
    return Decisions(estimates(scores), counts[0].astype(int).tolist())


def _split(drivers: Sequence[DriverScores], filter_: SequenceFilter, seed: int) -> Split:
    truths = [own.truth for own in drivers]
    filtered: list[Scores] = [filter_.combine(own.scores)[None] for own in drivers]
    return Split(
        decisions(truths, [filter_.decide(own.scores) for own in drivers], seed),
        decisions(truths, [*map(filter_.decide, filtered)], seed),
    )


def _rocs(drivers: Sequence[DriverScores], seed: int) -> dict[str, Roc]:
    present = sorted({own.truth for own in drivers})
    return {PROFILES[position]: _roc(drivers, position, seed) for position in present if len(present) > 1}


def _roc(drivers: Sequence[DriverScores], position: int, seed: int) -> Roc:
    cases = [
        Cases(np.full(len(scores), truth == position), scores[:, position], scores.argmax(axis=1) == position)
        for truth, scores in drivers
    ]
    truth, chance, _ = map(np.concatenate, zip(*cases, strict=True))
    return Roc(estimate(aucs(cases, weightings(len(cases), seed))["auc"]), roc_rates(truth, chance))


@dataclass(frozen=True, slots=True)
class ProfileScores:
    study: str
    simulated: bool
    model: str | None
    folds: int
    seed: int
    shuffled: bool
    signals: list[str]
    profiles: dict[str, Profile]  # by driver: what is to be found
    left_out: list[str]  # with too few prompts
    rows: list[ClassifierScores]
    oracle: dict[str, Decisions]  # these see the driver's own presses, which the classifiers never do


def evaluate(
    study: Study,
    recipes: Sequence[Recipe] | Bundle,
    folds: int,
    seed: int,
    shuffle: bool = False,
    leaky: bool = True,
) -> tuple[ProfileScores, list[Classified]]:
    prompts = [role.prompts_of(trips) for trips in study.drivers]
    known = role.with_profiles(study, [*map(role.profile_by, prompts)])
    labelled, profiles = study.only(known), list(known.values())
    if shuffle:
        profiles = [profiles[i] for i in shuffler(seed).permutation(len(profiles))]
    if isinstance(recipes, Bundle):
        model = recipes.model("profile", "default")
        with refusing(recipes):
            Parts(model)
        classifications = [classify_with(Cohort.gather(labelled, profiles, model.features), model)]
    else:
        classifications, cohorts = [], {}
        for recipe in recipes:
            own = quantise(role.own_model(recipe.classifier, recipe)) if isinstance(recipe.classifier, Path) else None
            if own is None:
                role.require_profiles(study, profiles)
            features = role.features_of(labelled, recipe)
            if features not in cohorts:
                cohorts[features] = Cohort.gather(labelled, profiles, features)
            cohort = cohorts[features]
            classifications.append(
                classify_with(cohort, own) if own else classify_in_folds(cohort, recipe, folds, seed, leaky)
            )

    def by_prompts(most: int | None) -> Decisions:
        predicted = [[PROFILES.index(role.profile_by(prompts[position][:most]))] for position in known]
        return decisions([*map(PROFILES.index, profiles)], predicted, seed)

    return ProfileScores(
        str(study.folder),
        study.simulated,
        recipes.origin if isinstance(recipes, Bundle) else None,
        min(folds, len(known)),
        seed,
        shuffle,
        [feature.channel for feature in classifications[0].cohort.features],
        dict(zip(labelled.names, profiles, strict=True)),
        [name for position, name in enumerate(study.names) if position not in known],
        [classifier_scores(classified, seed) for classified in classifications],
        {f"first {ENOUGH_PROMPTS} prompts": by_prompts(ENOUGH_PROMPTS), "all prompts": by_prompts(None)},
    ), classifications


def write_predictions(path: Path, classifications: Sequence[Classified]) -> None:
    """Each held-out window's scores, at the time of its end."""
    parts: list[Part] = [
        {
            "classifier": classified.classifier,
            "window": [classified.filter.seconds] * len(windows.ends),
            "driver": name,
            "drive": [trip.stem for trip, _ in windows.ends],
            "time": np.array([end / SECOND for _, end in windows.ends]),
            "profile": PROFILES[own.truth],
            **dict(zip(PROFILES, own.scores.T, strict=True)),
        }
        for classified in classifications
        for name, windows, own in zip(
            classified.cohort.study.names, classified.cohort.by_driver, classified.held_out, strict=True
        )
    ]
    write_rows(path, _COLUMNS | dict.fromkeys(PROFILES, float), parts)
