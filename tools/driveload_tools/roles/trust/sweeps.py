"""The paper's sweeps, each scored on held-out drivers. They use smaller fits, in floats, with each fold's settings.

For more data, the paper fits a distribution to each measure, checks it by Lilliefors's test, and draws from it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from driveload.core.records import MISSING, Floats
from driveload.estimators.trust import LEAST, MOST
from driveload_tools.families import regressors
from driveload_tools.families.regressors import KINDS, Rows
from driveload_tools.families.trees import with_nan
from driveload_tools.roles.trust.examples import GUESS, Examples, Scores, accuracy, score
from driveload_tools.roles.trust.training import Trained, best, estimates
from driveload_tools.study.study import Study

NULL_SAMPLES = 2000
FEWEST_VALUES = 4
_TAIL = 1e-3  # no draw is rarer, since a Pareto's tail soon overflows

COUNTS = (1, 2, 3, 4, 5, 6, 7)
NOISES = (0, 5, 10, 15)  # per cent
SIZES = (25, 125, 250, 500, 1000)
FRESH_ROWS = 500


def _by_moments(standard: Any) -> Callable[[Floats], tuple[Floats, Floats]]:
    def fit(values: Floats) -> tuple[Floats, Floats]:
        scale = values.std(axis=-1, ddof=1) / standard.std()
        return values.mean(axis=-1) - scale * standard.mean(), scale

    return fit


def _from_least(values: Floats) -> tuple[Floats, Floats]:
    return values.min(axis=-1), values.mean(axis=-1) - values.min(axis=-1)


class Family(NamedTuple):
    standard: Any  # scipy's, at place 0 and scale 1
    fit: Callable[[Floats], tuple[Floats, Floats]]  # the place and scale of each row
    of_logarithms: bool = False


# Those that the paper names. The first wins a tie.
FAMILIES = {
    "normal": Family(stats.norm, _by_moments(stats.norm)),
    "lognormal": Family(stats.norm, _by_moments(stats.norm), True),
    "extreme value": Family(stats.gumbel_r, _by_moments(stats.gumbel_r)),
    "least extreme value": Family(stats.gumbel_l, _by_moments(stats.gumbel_l)),
    "exponential": Family(stats.expon, _from_least),
    "Pareto": Family(stats.expon, _from_least, True),
    "uniform": Family(stats.uniform, lambda values: (values.min(axis=-1), np.ptp(values, axis=-1))),
}


@dataclass(frozen=True, slots=True)
class Distribution:
    family: str
    place: float  # this and the scale are of the logarithm, for the lognormal and Pareto's
    scale: float
    p: float | None  # of Lilliefors's test; None for too few values, or a constant

    def quantiles(self, shares: Floats) -> Floats:
        family = FAMILIES[self.family]
        values = self.place + self.scale * family.standard.ppf(shares)
        return np.asarray(np.exp(values) if family.of_logarithms else values)


def lilliefors(values: Floats, name: str) -> Distribution:
    """Kolmogorov and Smirnov's distance, against its own distribution where the parameters come from the sample."""
    family = FAMILIES[name]
    values = np.log(values) if family.of_logarithms else values
    p = (1 + (_null(name, len(values)) >= _distance(values, family)).sum()) / (1 + NULL_SAMPLES)
    place, scale = family.fit(values)
    return Distribution(name, float(place), float(scale), float(p))


def fitted(values: Floats) -> Distribution:
    """The family that the test objects to least."""
    if len(values) < FEWEST_VALUES or not np.ptp(values):
        return Distribution("normal", float(values.mean()) if len(values) else 0.0, 0.0, None)
    possible = [name for name, family in FAMILIES.items() if values.min() > 0 or not family.of_logarithms]
    return max((lilliefors(values, name) for name in possible), key=lambda each: each.p or 0)


class Sampler:
    """Draws measures and trust like those that it was given."""

    def __init__(self, inputs: Rows, trust: Floats) -> None:
        table = np.column_stack([with_nan(inputs), trust])
        self._distributions = [fitted(column[np.isfinite(column)]) for column in table.T]
        ranks = stats.rankdata(table, axis=0, nan_policy="omit")
        normal = np.nan_to_num(stats.norm.ppf(ranks / (np.isfinite(table).sum(axis=0) + 1)))
        lengths = np.linalg.norm(normal, axis=0).clip(min=1e-9)
        self._correlations = normal.T @ normal / np.outer(lengths, lengths)

    def draw(self, count: int, joined: bool, random: np.random.Generator) -> tuple[Rows, Floats]:
        """`joined` keeps the columns' rank correlations, by a Gaussian copula. Otherwise each is drawn alone."""
        size = len(self._distributions)
        normal = random.multivariate_normal(np.zeros(size), self._correlations if joined else np.eye(size), count)
        shares = stats.norm.cdf(normal).clip(_TAIL, 1 - _TAIL)
        *inputs, trust = (each.quantiles(own) for each, own in zip(self._distributions, shares.T, strict=True))
        return in_steps(np.column_stack(inputs)), trust.clip(LEAST, MOST)


def in_steps(values: Floats) -> Rows:
    return np.rint(values).clip(MISSING + 1, -MISSING - 1).astype(np.int32)


def _distance(values: Floats, family: Family) -> Floats:
    place, scale = (np.expand_dims(each, -1) for each in family.fit(values))
    count = values.shape[-1]
    below = family.standard.cdf((np.sort(values) - place) / scale) - np.arange(count) / count
    return np.asarray(np.maximum(below, 1 / count - below).max(axis=-1))


@cache
def _null(name: str, count: int) -> Floats:
    """The fits move and stretch with their sample, so one simulation serves every place and scale."""
    family = FAMILIES[name]
    return _distance(family.standard.rvs(size=(NULL_SAMPLES, count), random_state=np.random.default_rng(0)), family)


class Fold(NamedTuple):
    out: NDArray[np.bool_]  # the held-out rows
    trained: Trained


class SweepData(NamedTuple):
    inputs: Rows
    trust: Floats
    held_out: Rows
    fresh: tuple[Rows, Floats] | None = None  # more of what was generated


@dataclass(frozen=True, slots=True)
class Point:
    sweep: str
    at: int
    scores: Scores
    generated_accuracy: dict[str, float] | None  # says nothing of any driver


Maker = Callable[[Examples, Rows, list[int], np.random.Generator, int], SweepData]


def sweep(study: Study, examples: Examples, folds: Sequence[Fold], seed: int) -> list[Point]:
    tasks = [(name, at, examples, folds, seed) for name, (_, places) in SWEEPS.items() for at in places]
    return list(study.map("sweeping", _point, tasks))


def _counted(training: Examples, held_out: Rows, _: list[int], __: np.random.Generator, count: int) -> SweepData:
    columns = best(training, count)
    return SweepData(training.measures[:, columns], training.trust, held_out[:, columns])


def _noisy(
    training: Examples, held_out: Rows, columns: list[int], random: np.random.Generator, noise: int, *, alike: bool
) -> SweepData:
    """The paper multiplies every value `alike`, which no standardised model can notice."""

    def spoilt(rows: Rows) -> Rows:
        factors = 1 + noise / 100 * (1 if alike else random.normal(size=rows.shape))
        return np.where(rows == MISSING, rows, in_steps(rows.astype(np.float64) * factors))

    return SweepData(spoilt(training.measures[:, columns]), training.trust, spoilt(held_out[:, columns]))


def _generated(
    training: Examples, held_out: Rows, columns: list[int], random: np.random.Generator, size: int, *, joined: bool
) -> SweepData:
    sampler = Sampler(training.measures[:, columns], training.trust)
    return SweepData(
        *sampler.draw(size, joined, random), held_out[:, columns], sampler.draw(FRESH_ROWS, joined, random)
    )


SWEEPS: dict[str, tuple[Maker, Sequence[int]]] = {
    "measures": (_counted, COUNTS),
    "scaled": (partial(_noisy, alike=True), NOISES),
    "noise": (partial(_noisy, alike=False), NOISES[1:]),
    "generated": (partial(_generated, joined=True), SIZES),
    "generated_apart": (partial(_generated, joined=False), SIZES[1:2]),
}


def _point(name: str, at: int, examples: Examples, folds: Sequence[Fold], seed: int) -> Point:
    predicted = {model: np.empty(len(examples.trust)) for model in (*KINDS, GUESS)}
    generated: dict[str, list[float]] = {model: [] for model in predicted}
    random = np.random.default_rng(seed)
    for out, trained in folds:
        data = SWEEPS[name][0](examples.only(~out), examples.measures[out], trained.columns, random, at)
        predicted[GUESS][out] = examples.trust[~out].mean()
        for kind in KINDS:
            fitted = regressors.fit(kind, data.inputs, data.trust, seed, trained.choices[kind].settings, quick=True)
            predicted[kind][out] = estimates(fitted, data.held_out)
            if data.fresh:
                generated[kind].append(accuracy(estimates(fitted, data.fresh[0]), data.fresh[1]).mean())
        if data.fresh:
            generated[GUESS].append(accuracy(np.asarray(data.trust.mean()), data.fresh[1]).mean())
    means = {model: float(np.mean(each)) for model, each in generated.items() if each}
    return Point(name, at, score(examples, predicted, seed), means or None)
