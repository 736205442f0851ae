"""The five models that are compared, trained on some seconds and asked about others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from driveload.core.features import Feature
from driveload.core.records import MISSING, Floats
from driveload_tools.families import bayes, svm
from driveload_tools.families.bayes_export import Posteriors, as_model, posteriors
from driveload_tools.families.quantising import quantise
from driveload_tools.families.sequences import Sequences
from driveload_tools.study.folds import group_folds

MODELS = ("svm", "sbn", "dbn", "voted", "chained")
SVM_VOTERS, DBN_VOTERS = 3, 2
MARGIN_ONE = 1 << 16
# The chained model has an SVM for the channels that begin with each of these, and one for the rest of the eyes'.
_PATTERNS = (("gaze_x", "gaze_y", "off_road", "glance"), ("steering", "lane"))


class Split(NamedTuple):
    features: Sequence[Feature]
    window_s: int
    training: Sequences
    test: Sequences


def chances(split: Split, seed: int) -> dict[str, Floats]:
    """For each second of the test: above a half for distraction, and NaN for no estimate."""
    machine, networks = svm.fit(split.training), _networks(split)
    random = np.random.default_rng(seed)
    found = (
        expit(machine.margins(split.test.values)),
        networks.static,
        networks.dynamic,
        _voted(split, machine.powers, random),
        _chained(split, random),
    )
    return dict(zip(MODELS, found, strict=True))


def _networks(split: Split) -> Posteriors:
    return posteriors(quantise(as_model(bayes.fit(split.training, split.window_s), split.features)), split.test)


def _voted(split: Split, powers: svm.Powers, random: np.random.Generator) -> Floats:
    """The share of the votes cast. Each voter learns from its own random two thirds of the groups."""
    groups = np.unique(split.training.group)

    def drawn() -> Sequences:
        sampled = random.choice(groups, -(-2 * len(groups) // 3), replace=False)
        return split.training.where(np.isin(split.training.group, sampled))

    leanings = np.array(
        [svm.fit(drawn(), powers).margins(split.test.values) for _ in range(SVM_VOTERS)]
        + [_networks(split._replace(training=drawn())).dynamic - 0.5 for _ in range(DBN_VOTERS)]
    )
    cast = np.isfinite(leanings).sum(axis=0)
    return np.asarray((leanings > 0).sum(axis=0) / np.where(cast, cast, np.nan))


def _chained(split: Split, random: np.random.Generator) -> Floats:
    """Each SVM sums up some of the measures, and its margin is a measure of the dynamic network."""
    kinds = np.array([_pattern(feature) for feature in split.features])
    # With unequal classes, an SVM of weak measures always gives the commoner, and its margin says nothing.
    task = split.training.task
    kept_share = np.where(task == 1, (task == 0).sum() / (task == 1).sum(), (task == 1).sum() / (task == 0).sum())
    balanced = split._replace(training=split.training.labelled_only_at(random.random(len(task)) < kept_share))
    training, test = zip(*(_margins(balanced, kinds == kind) for kind in np.unique(kinds)), strict=True)
    stand_ins = [split.features[first] for first in np.unique(kinds, return_index=True)[1]]
    summed_up = replace(split.training, values=_as_measures(training)), replace(split.test, values=_as_measures(test))
    return _networks(Split(stand_ins, split.window_s, *summed_up)).dynamic


def _pattern(feature: Feature) -> int:
    return next((i for i, starts in enumerate(_PATTERNS) if feature.channel.startswith(starts)), len(_PATTERNS))


def _margins(split: Split, columns: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Those for training come from machines that have not seen their rows, or the network would trust them too far."""
    data = replace(split.training, values=split.training.values[:, columns])
    machine, folds, unseen = svm.fit(data), group_folds(data.group, svm.FOLDS), np.empty(len(data.task))
    for fold in np.unique(folds):
        unseen[folds == fold] = svm.fit(data.where(folds != fold), machine.powers).margins(data.values[folds == fold])
    return unseen, machine.margins(split.test.values[:, columns])


def _as_measures(margins: Sequence[Floats]) -> NDArray[np.int32]:
    return np.nan_to_num(np.rint(np.transpose(margins) * MARGIN_ONE), nan=MISSING).astype(np.int32)
