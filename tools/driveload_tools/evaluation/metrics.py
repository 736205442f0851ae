"""How well an estimator does under each weighting of the drivers, and whether it beats the trivial guess."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from driveload.core.records import Floats
from driveload_tools.evaluation.bootstrap import mean, ratio

BINS = 10
ROC_POINTS = 51

FEWEST_TO_STEER = 6  # drivers
SIGNIFICANCE = 0.025  # one-sided
NOT_SHOWN = "it is not shown to beat the trivial guess on unseen drivers"


class Cases(NamedTuple):
    """One driver's labelled cases."""

    truth: NDArray[np.bool_]
    chance: Floats  # NaN where there was no estimate
    predicted: NDArray[np.bool_]


def base_rate(drivers: Sequence[Cases]) -> float:
    return float(np.concatenate([cases.truth for cases in drivers]).mean())


def classification(drivers: Sequence[Cases], weights: Floats) -> dict[str, Floats]:
    """A case without an estimate gets the base rate, so that abstaining gains nothing."""
    covered = weights @ [np.isfinite(cases.chance).sum() for cases in drivers]
    guess = base_rate(drivers)
    drivers = [cases._replace(chance=np.nan_to_num(cases.chance, nan=guess)) for cases in drivers]
    tallies = [np.bincount(2 * cases.truth + cases.predicted, minlength=4) for cases in drivers]
    rejections, false_alarms, misses, hits = (weights @ tallies).T
    count = rejections + false_alarms + misses + hits
    return {
        "accuracy": ratio(hits + rejections, count),
        "precision": ratio(hits, hits + false_alarms),
        "recall": ratio(hits, hits + misses),
        "specificity": ratio(rejections, rejections + false_alarms),
        "f1": np.where(hits + misses > 0, ratio(2 * hits, 2 * hits + false_alarms + misses), np.nan),
        **aucs(drivers, weights),
        "calibration_error": ratio(np.abs(weights @ [_excess_by_bin(cases) for cases in drivers]).sum(axis=1), count),
        "brier": ratio(weights @ [np.square(cases.chance - cases.truth).sum() for cases in drivers], count),
        "coverage": ratio(covered, count),
    }


def auc(truth: NDArray[np.bool_], chance: Floats) -> float:
    return float(aucs([Cases(truth, chance, truth)], np.ones((1, 1)))["auc"].item())


def roc_rates(truth: NDArray[np.bool_], chance: Floats) -> list[float]:
    """True-positive rates, at false-positive rates evenly from 0 to 1."""
    from sklearn.metrics import roc_curve  # which would add a second to the start of every worker

    false, true, _ = roc_curve(truth, chance)
    return list(map(float, np.interp(np.linspace(0, 1, ROC_POINTS), false, true).round(3)))


def middling(chance: Floats) -> float:
    """What ranks a case without an estimate neither high nor low."""
    given = chance[np.isfinite(chance)]
    return float(np.median(given)) if len(given) else 0


def _excess_by_bin(cases: Cases) -> Floats:
    bins = np.minimum((cases.chance * BINS).astype(int), BINS - 1)
    return np.asarray(np.bincount(bins, cases.chance - cases.truth, BINS), float)


def aucs(drivers: Sequence[Cases], weights: Floats) -> dict[str, Floats]:
    """Pairs are counted once for each two drivers, after which any weighting is a product of matrices.

    A tie counts as half.
    """
    values, ranks = np.unique(np.concatenate([cases.chance for cases in drivers]), return_inverse=True)
    truth = np.concatenate([cases.truth for cases in drivers]).astype(bool)
    driver = np.repeat(np.arange(len(drivers)), [len(cases.truth) for cases in drivers])
    highs, lows = (np.bincount(driver[side], minlength=len(drivers)) for side in (truth, ~truth))
    right, high_ranks, high_driver = np.empty((len(drivers), len(drivers))), ranks[truth], driver[truth]
    for column, low_ranks in enumerate(np.split(ranks[~truth], lows.cumsum()[:-1])):
        tied = np.bincount(low_ranks, minlength=len(values))
        right[:, column] = np.bincount(high_driver, (tied.cumsum() - tied / 2)[high_ranks], len(drivers))
    own = ratio(right.diagonal(), highs * lows)
    return {
        "auc": ratio((weights @ right * weights).sum(axis=1), (weights @ highs) * (weights @ lows)),
        "mean_driver_auc": mean(weights, own),
    }


def beats_guess(errors: Floats, trivial: Floats, driver: NDArray[np.intp]) -> bool:
    """From squared errors on unseen drivers: overall, and by a paired t test of each driver's RMSE."""
    rows = [driver == each for each in np.unique(driver)]
    gains = np.array([trivial[own].mean() ** 0.5 - errors[own].mean() ** 0.5 for own in rows])
    if len(gains) < FEWEST_TO_STEER or errors.mean() >= trivial.mean():
        return False
    standard_error = gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > stdtrit(len(gains) - 1, 1 - SIGNIFICANCE) * standard_error + 1e-9)
