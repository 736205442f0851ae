"""How good forecasts are, whether the lags differ, and the shortest lag that is as good as any."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from driveload.core.records import Floats
from driveload.estimators.forecast import HORIZONS_S
from driveload_tools.evaluation.bootstrap import FEWEST_DRIVERS, Estimate, estimate, mean, ratio, weightings
from driveload_tools.roles.forecast.series import Examples

AS_GOOD = 1.02  # times the least RMSE
SIGNIFICANT = 0.05
ONE, SEVERAL, ROAD = "one series", "several series", "with the road"
LAST, MEAN = "last value", "training mean"
DEFAULT = "default"  # in each fold, the model that `train` would choose


class Method(NamedTuple):
    model: str
    inputs: str | None = None  # None for a baseline
    lag_s: int | None = None


# By method: examples × (value, low, high) × horizons. A baseline's interval is NaN.
Forecasts = dict[Method, Floats]


@dataclass(frozen=True, slots=True)
class Cell:
    """A method at a horizon. All but Spearman's correlation, which is within each driver, are pooled over drivers."""

    model: str
    inputs: str | None
    lag_s: int | None
    horizon_s: int
    rmse: Estimate
    under_last_value: Estimate  # the share by which the RMSE is
    under_training_mean: Estimate
    under_no_road: Estimate
    coverage: Estimate
    width: float | None  # of the interval, on average
    spearman: Estimate
    spearman_sd: float | None


@dataclass(frozen=True, slots=True)
class Pair:
    """Wilcoxon's signed-rank test of the drivers' correlations, and Cohen's d of their differences."""

    shorter_s: int
    longer_s: int
    p: float | None
    d: float | None


@dataclass(frozen=True, slots=True)
class Lags:
    """Friedman's test of the drivers' correlations over the lags, with Kendall's W."""

    model: str
    inputs: str | None
    horizon_s: int
    drivers: int
    chi_squared: float | None
    p: float | None
    w: float | None
    pairs: list[Pair]
    shortest_as_good_s: int


@dataclass(frozen=True, slots=True)
class Scores:
    drivers: int
    examples: int
    cells: list[Cell]
    lags: list[Lags]


def score(examples: Examples, forecasts: Forecasts, seed: int) -> Scores:
    names, numbers = np.unique(examples.driver, return_inverse=True)
    weights, cells, lags = weightings(len(names), seed), [], []
    for horizon, horizon_s in enumerate(HORIZONS_S):
        known = np.isfinite(examples.later[:, horizon])
        truth, driver = examples.later[known, horizon], numbers[known]

        def pooled(values: Floats, driver: NDArray[np.intp] = driver) -> Floats:
            sums, counts = (weights @ np.bincount(driver, each, len(names)) for each in (values, None))
            return ratio(sums, counts)

        found = {method: own[known, :, horizon].T for method, own in forecasts.items()}
        errors = {method: np.sqrt(pooled(np.square(own[0] - truth))) for method, own in found.items()}
        ranks = {
            method: np.array([_spearman(own[0, driver == each], truth[driver == each]) for each in range(len(names))])
            for method, own in found.items()
        }
        for method, (_, low, high) in found.items():
            rho = ranks[method] if method.model != MEAN else np.full(len(names), np.nan)
            plain = [other for other in found if other[::2] == method[::2] and other.inputs != ROAD]
            rivals = Method(LAST), Method(MEAN), plain[-1] if method.inputs == ROAD else None
            last, mean_gain, road = [
                estimate(1 - ratio(errors[method], errors[rival])) if rival in errors else Estimate(None)
                for rival in rivals
            ]
            covered = estimate(pooled(np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))))
            correlation = estimate(mean(weights, rho))
            spread = float(np.nanstd(rho, ddof=1)) if np.isfinite(rho).sum() > 1 else None
            error, width = estimate(errors[method]), estimate(pooled(high - low)).value
            cells.append(Cell(*method, horizon_s, error, last, mean_gain, road, covered, width, correlation, spread))
        for group in dict.fromkeys(method[:2] for method in found if method.lag_s):
            own = {method.lag_s: method for method in found if method[:2] == group and method.lag_s}
            if len(own) > 1:
                by_lag = {lag_s: (errors[method][0], ranks[method]) for lag_s, method in sorted(own.items())}
                lags.append(compare_lags(*group, horizon_s, by_lag))
    return Scores(len(names), len(numbers), cells, lags)


def compare_lags(model: str, inputs: str | None, horizon_s: int, by_lag: Mapping[int, tuple[float, Floats]]) -> Lags:
    """For each rising lag: the RMSE, and each driver's correlation.

    A lag is as good if its RMSE is near the least, and its correlations are not significantly under that lag's.
    """
    table = np.array([rho for _, rho in by_lag.values()])
    table = table[:, np.isfinite(table).all(axis=0)]
    ranks, drivers = dict(zip(by_lag, table, strict=True)), table.shape[1]
    friedman: tuple[float | None, float | None, float | None] = None, None, None
    if drivers >= FEWEST_DRIVERS and len(table) > 2 and np.ptp(table, axis=0).any():
        chi_squared, p = map(float, stats.friedmanchisquare(*table))
        friedman = chi_squared, p, chi_squared / (drivers * (len(table) - 1))
    best = min(by_lag, key=lambda lag_s: by_lag[lag_s][0])

    def as_good(lag_s: int) -> bool:
        p, d = _paired(ranks[best] - ranks[lag_s])
        return by_lag[lag_s][0] <= AS_GOOD * by_lag[best][0] and not (p and d and p < SIGNIFICANT and d > 0)

    pairs = [Pair(shorter, longer, *_paired(ranks[longer] - ranks[shorter])) for shorter, longer in pairwise(ranks)]
    return Lags(model, inputs, horizon_s, drivers, *friedman, pairs, next(filter(as_good, by_lag), best))


def _paired(differences: Floats) -> tuple[float | None, float | None]:
    if len(differences) < FEWEST_DRIVERS or not np.ptp(differences):
        return None, None
    return float(stats.wilcoxon(differences).pvalue), float(differences.mean() / differences.std(ddof=1))


def _spearman(forecast: Floats, truth: Floats) -> float:
    if not (len(truth) > 2 and np.ptp(forecast) > 0 and np.ptp(truth) > 0):
        return np.nan
    return float(stats.spearmanr(truth, forecast).statistic)
