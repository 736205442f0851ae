"""The search for each modality's window, and for the best ten features, among the drivers that it is given.

They try thousands of sets of features, too many for forests. So a set is judged by a linear classifier of the features'
ranks, in inner folds by driver. The forests are then fitted with what was chosen.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from driveload.core.records import Floats
from driveload.estimators.style.estimator import PREFERENCES, Rows
from driveload.estimators.style.features import WINDOWS, columns
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.style.events import Events, in_modalities

BEST = 10
PENALTY = 1.0


class Judge:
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
    judges = {seconds: Judge(events.by_window[seconds], events, seed) for seconds in WINDOWS}
    own = {modality: np.flatnonzero(in_modalities([modality])).tolist() for modality in events.modalities}
    return {name: {seconds: judge.explained(own[name]) for seconds, judge in judges.items()} for name in own}


def best_features(rows: Rows, events: Events, seed: int) -> list[str]:
    """One after another, each the one that adds most."""
    if len(events.drivers) < 2:
        return []
    judge, names = Judge(rows, events, seed), list(columns())
    chosen: list[int] = []
    for _ in range(min(BEST, len(judge.varied))):
        left = [column for column in judge.varied if column not in chosen]
        chosen.append(max(left, key=lambda column: judge.explained([*chosen, column])))
    return [names[column] for column in chosen]
