"""Trains the profile role: a classifier from windows of driving to the profile that the driver's prompts give."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.channels import DRIVING
from driveload.core.driver import Answers
from driveload.core.features import Feature
from driveload.core.labels import PROFILES, Profile
from driveload.estimators.profile.estimator import ENOUGH_PROMPTS, from_prompts
from driveload.estimators.profile.filter import FORMS
from driveload.estimators.profile.windows import USUAL_S, Windows, features_for
from driveload_tools.study.labels import answers_in
from driveload_tools.study.rows import evenly_spaced
from driveload_tools.study.study import Study, UnfitError
from driveload_tools.study.windows import DriverWindows, driver_windows, fast_signals

CLASSIFIERS = ("minirocket", "inception")
CARS_ASKED = 7  # which signals they have


@dataclass(frozen=True, slots=True)
class Recipe:
    classifier: str | Path = CLASSIFIERS[0]  # or a TFLite file
    window: int = USUAL_S
    sequence_filter: str = FORMS[0]
    cost: float = 1.0
    signals: tuple[str, ...] = ()  # none: those that most of the drivers' cars have
    epochs: int = 100  # InceptionTime's
    leaky: bool = False  # tuned on left-out windows, as in the paper, rather than on left-out drivers
    most_windows: int = 1200  # to learn from. More add time, and little else: it is drivers that are scarce


class Example(NamedTuple):
    """One driver."""

    profile: Profile
    windows: NDArray[np.float32]


def train(study: Study, seed: int = 0, recipe: Recipe = Recipe()) -> list[Model]:
    if isinstance(recipe.classifier, Path):
        return [own_model(recipe.classifier, recipe)]
    known = with_profiles(study, profiles_of(study))
    require_profiles(study, list(known.values()))
    labelled = study.only(known)
    features = features_of(labelled, recipe)
    by_driver = windows_of(labelled, features, -(-recipe.most_windows // len(known)))
    examples = [Example(profile, own.windows) for profile, own in zip(known.values(), by_driver, strict=True)]
    examples = [example for example in examples if len(example.windows)]
    require_windows(study, [example.profile for example in examples], features)
    hours = round(sum(own.found for own in by_driver) * recipe.window / 3600, 2)
    return [fit(examples, features, seed, recipe, labelled.provenance | {"hours": hours})]


def prompts_of(trips: Sequence[Path]) -> list[bool]:
    """Whether each was labelled high, in order."""
    return [label.high for label in answers_in(trips)]


def profile_by(highs: Sequence[bool]) -> Profile | None:
    published = from_prompts(Answers(len(highs) - sum(highs), sum(highs)))
    return published["class"] if published else None


def profile_from(trips: Sequence[Path]) -> Profile | None:
    """By the labels alone."""
    return profile_by(prompts_of(trips))


def profiles_of(study: Study) -> list[Profile | None]:
    return [profile_from(trips) for trips in study.drivers]


def with_profiles(study: Study, profiles: Sequence[Profile | None]) -> dict[int, Profile]:
    """By position in the study."""
    if not any(profiles):
        raise UnfitError(f"{study.folder}: no driver has the {ENOUGH_PROMPTS} labelled prompts that a profile takes")
    return {position: profile for position, profile in enumerate(profiles) if profile}


def require_profiles(study: Study, profiles: Sequence[Profile]) -> None:
    if not _can_learn(profiles):
        raise UnfitError(
            f"{study.folder}: it takes two profiles with two drivers each, and those with {ENOUGH_PROMPTS} "
            f"labelled prompts are {tally(profiles)}"
        )


def require_windows(study: Study, profiles: Sequence[Profile], features: Sequence[Feature]) -> None:
    """`profiles` are of the drivers who have any."""
    if not _can_learn(profiles):
        raise no_windows(study, features)


def no_windows(study: Study, features: Sequence[Feature]) -> UnfitError:
    return UnfitError(
        f"{study.folder}: too few drivers have {features[0].window} s of driving by hand with "
        f"{', '.join(feature.channel for feature in features)} at 4 Hz or more"
    )


def tally(profiles: Sequence[Profile]) -> str:
    return ", ".join(f"{profiles.count(profile)} {profile}" for profile in PROFILES)


def features_of(study: Study, recipe: Recipe) -> tuple[Feature, ...]:
    if recipe.signals or isinstance(recipe.classifier, Path):
        return features_for(recipe.signals or DRIVING, recipe.window)
    asked = study.only(evenly_spaced(len(study.drivers), CARS_ASKED)).drivers
    cars = Counter(name for trips in asked for name in fast_signals(trips))
    return features_for([name for name in DRIVING if 2 * cars[name] > len(asked)], recipe.window)


def windows_of(study: Study, features: Sequence[Feature], most_each: int) -> list[DriverWindows]:
    return list(study.for_each_driver("windows", driver_windows, features, most_each))


def fit(
    examples: Sequence[Example], features: tuple[Feature, ...], seed: int, recipe: Recipe, about: dict[str, Any]
) -> Model:
    """Each profile weighs the same, however many drivers have it."""
    from driveload_tools.families import inception, rocket_classifier

    each = -(-recipe.most_windows // len(examples))
    parts = [example.windows[evenly_spaced(len(example.windows), each)] for example in examples]
    profiles = [example.profile for example in examples]
    names = [profile for profile in PROFILES if profile in profiles]
    drivers = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    classes = np.array([names.index(profile) for profile in profiles])[drivers]
    windows, weights = np.concatenate(parts), (1 / np.bincount(classes)).tolist()
    if recipe.classifier == "inception":
        family, arrays = "tflite", inception.fit(windows, classes, seed, class_weights=weights, epochs=recipe.epochs)
    else:
        family = "minirocket"
        groups = None if recipe.leaky else drivers
        arrays = rocket_classifier.fit(windows, classes, seed, class_weights=weights, groups=groups)
    counts = {"drivers": len(examples), "profiles": tally(profiles), "windows": len(windows), "seed": seed}
    return Model("profile", "default", family, features, arrays, _settings(recipe, names), about | counts)


def own_model(path: Path, recipe: Recipe) -> Model:
    from driveload_tools.families.networks import arrays_of

    features = features_for(recipe.signals or DRIVING, recipe.window)
    arrays = arrays_of(path, Windows(features).shape, len(PROFILES))
    return Model("profile", "default", "tflite", features, arrays, _settings(recipe, PROFILES), {"file": path.name})


def _settings(recipe: Recipe, classes: Sequence[Profile]) -> dict[str, Any]:
    classifier = "own" if isinstance(recipe.classifier, Path) else recipe.classifier
    deciding = {"sequence_filter": recipe.sequence_filter, "cost": recipe.cost}
    return {"classifier": classifier, "classes": list(classes), **deciding}


def _can_learn(profiles: Sequence[Profile]) -> bool:
    """With one driver of a profile, a classifier learns only that person."""
    return sum(count > 1 for count in Counter(profiles).values()) > 1
