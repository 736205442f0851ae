"""How well three classes are told apart, under each weighting of the drivers."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix

from driveload.core.records import Floats
from driveload.estimators.style.estimator import PREFERENCES
from driveload_tools.evaluation.bootstrap import Estimate, estimates, ratio
from driveload_tools.evaluation.metrics import Cases, classification, roc_rates
from driveload_tools.roles.style.events import Indexes

METRICS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "auc": "mean AUC"}


@dataclass(frozen=True, slots=True)
class Scorer:
    driver: Indexes
    truth: Indexes  # negative where there is none
    weights: Floats

    def statistics(self, scores: Floats) -> dict[str, Floats]:
        """Means are over the classes that occur. Each AUC is of one class against the others."""
        said, known = scores.argmax(axis=1), self.truth >= 0
        owns = [known & (self.driver == each) for each in np.unique(self.driver)]
        by_class = {
            label: classification(
                [Cases(self.truth[own] == label, scores[own, label], said[own] == label) for own in owns], self.weights
            )
            for label in np.unique(self.truth[known]).tolist()
        }
        right, count = (self.weights @ [(own & case).sum() for own in owns] for case in (said == self.truth, known))
        return {
            "accuracy": ratio(right, count),
            "balanced_accuracy": np.mean([each["recall"] for each in by_class.values()], axis=0),
            "auc": np.mean([each["auc"] for each in by_class.values()], axis=0),
            **{f"auc_{PREFERENCES[label]}": each["auc"] for label, each in by_class.items()},
        }

    def always(self, label: int) -> Floats:
        return np.tile(np.eye(len(PREFERENCES))[label], (len(self.truth), 1))

    def confusion(self, scores: Floats) -> list[list[int]]:
        """By truth, and then by what was said."""
        counts = confusion_matrix(self.truth, scores.argmax(axis=1), labels=range(len(PREFERENCES)))
        return [row.tolist() for row in counts]

    def curves(self, scores: Floats) -> dict[str, list[float]]:
        labels = np.unique(self.truth)
        return {PREFERENCES[at]: roc_rates(self.truth == at, scores[:, at]) for at in labels if len(labels) > 1}


def minus(one: dict[str, Floats], other: dict[str, Floats]) -> dict[str, Estimate]:
    return estimates({metric: one[metric] - other[metric] for metric in METRICS})
