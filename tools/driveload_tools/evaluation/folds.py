"""Folds by driver: nobody is on both sides."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driveload.core.errors import UserError
from driveload_tools.study.study import Study

log = logging.getLogger(__name__)


class Fold(NamedTuple):
    training: Study
    held_out: Study


def deal(kinds: Sequence[str] | Sequence[bool], folds: int, seed: int) -> list[list[int]]:
    """Each fold's drivers, by position. One kind is dealt out after another, so that each fold has its share of it."""
    if folds < 2:
        raise UserError(f"--folds must be at least 2, not {folds}")
    order = sorted(np.random.default_rng(seed).permutation(len(kinds)).tolist(), key=kinds.__getitem__)
    return [sorted(order[fold::folds]) for fold in range(min(folds, len(order)))]


def split(study: Study, labelled: Sequence[bool], folds: int, seed: int) -> list[Fold]:
    everyone = {*range(len(labelled))}
    return [
        Fold(study.only(sorted(everyone - {*hand})), study.only(hand))
        for hand in hands_of(study, labelled, folds, seed)
    ]


def hands_of(study: Study, labelled: Sequence[bool], folds: int, seed: int) -> list[list[int]]:
    """Each fold's held-out drivers, by position. Each has its share of the `labelled`."""
    if study.for_holding_out() != study:
        raise UserError(
            f"{study.folder}: a trip that names no driver, or two, could put one person on both sides of a fold; "
            "name it with `driveload trip set`, or exclude it"
        )
    hands = deal([not has_labels for has_labels in labelled], min(folds, max(sum(labelled), 2)), seed)
    if sum(labelled) < 2:
        raise UserError(
            f"{study.folder}: holding a driver out takes at least two drivers with labels, and it has {sum(labelled)}; "
            "add drivers, or score another study's bundle with --model"
        )
    if sum(labelled) < folds:
        log.warning("%s: only %d drivers have labels, so each is a fold", study.folder, len(hands))
    return hands
