"""Folds for cross-validation: the outer ones that scores are held out by, and the inner ones that choose settings.

A group, which is a driver wherever there are several, is never on both sides.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.errors import UserError
from driveload_tools.study.study import Study

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]


class Fold(NamedTuple):
    training: Study
    held_out: Study


def study_folds(study: Study, labelled: Sequence[bool], folds: int, seed: int) -> list[Fold]:
    """The folds of `held_out_drivers`, each as two studies."""
    everyone = set(range(len(labelled)))
    return [
        Fold(study.only(sorted(everyone.difference(held_out))), study.only(held_out))
        for held_out in held_out_drivers(study, labelled, folds, seed)
    ]


def held_out_drivers(study: Study, labelled: Sequence[bool], folds: int, seed: int) -> list[list[int]]:
    """Each fold's, by position. Each has its share of the `labelled`."""
    if study.for_holding_out() != study:
        raise UserError(
            f"{study.folder}: a trip that names no driver, or two, could put one person on both sides of a fold; "
            "name it with `driveload trip set`, or exclude it"
        )
    count = sum(labelled)
    held_out = stratified_folds([not has_labels for has_labels in labelled], min(folds, max(count, 2)), seed)
    if count < 2:
        raise UserError(
            f"{study.folder}: holding a driver out takes at least two drivers with labels, and it has {count}; "
            "add drivers, or score another study's bundle with --model"
        )
    if count < folds:
        log.warning("%s: only %d drivers have labels, so each is a fold", study.folder, len(held_out))
    return held_out


def stratified_folds(strata: Sequence[str] | Sequence[bool], folds: int, seed: int) -> list[list[int]]:
    """Each fold's drivers, by their position in `strata`. Each fold has its share of each stratum."""
    if folds < 2:
        raise UserError(f"--folds must be at least 2, not {folds}")
    order = sorted(np.random.default_rng(seed).permutation(len(strata)).tolist(), key=strata.__getitem__)
    return [sorted(order[fold::folds]) for fold in range(min(folds, len(order)))]


def group_folds(groups: NDArray[Any], folds: int, random: np.random.Generator | None = None) -> NDArray[np.intp]:
    """Each row's fold. The groups go to the folds in turn: in their own order, or else at `random`."""
    names, positions = np.unique(groups, return_inverse=True)
    return np.asarray((random.permutation(len(names))[positions] if random else positions) % folds)


def seeded_group_folds(groups: NDArray[Any], folds: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold, as scikit-learn's `GroupKFold` shuffles them. With few groups, each is a fold."""
    from sklearn.model_selection import GroupKFold  # slow to import, and most callers of this module do without

    splitter = GroupKFold(min(folds, len(np.unique(groups))), shuffle=True, random_state=seed)
    fold_of_row = np.empty(len(groups), np.intp)
    for fold, (_, held_out) in enumerate(splitter.split(groups, groups=groups)):
        fold_of_row[held_out] = fold
    return fold_of_row


def splits_of(fold_of_row: NDArray[np.intp]) -> list[tuple[Mask, Mask]]:
    """For each fold that has rows: those to train on, and those that are held out."""
    return [(fold_of_row != fold, fold_of_row == fold) for fold in np.unique(fold_of_row)]


def blocked_splits(
    trips: NDArray[Any], seconds: NDArray[Any], blocks: int, gap_s: float
) -> Iterator[tuple[Mask, Mask]]:
    """As `splits_of`, but by blocks of each trip's time, for a score on drivers whom the model has met.

    Nothing within `gap_s` of a held-out block is trained on. Trips are staggered, so that every fold has all stages.
    """
    rows_of_trips = [np.flatnonzero(trips == trip) for trip in np.unique(trips)]
    for fold in range(blocks):
        training, held_out = np.ones(len(trips), bool), np.zeros(len(trips), bool)
        for offset, rows in enumerate(rows_of_trips):
            block = np.array_split(rows, blocks)[(fold + offset) % blocks]
            if len(block):
                first, last = seconds[block[0]], seconds[block[-1]]
                training[rows] = (seconds[rows] < first - gap_s) | (seconds[rows] > last + gap_s)
                held_out[block] = True
        yield training, held_out


def shuffler(seed: int) -> np.random.Generator:
    """For a permutation test of the labels: a stream of its own, so that it has nothing in common with the folds."""
    return np.random.default_rng([seed, 1])
