"""The repeated-measures analysis of variance of model by window, with Tukey's pairs."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import helmert
from scipy.stats import f, studentized_range

from driveload.core.records import Floats

FEWEST_DRIVERS = 3
_NO_VARIANCE = 1e-18


@dataclass(frozen=True, slots=True)
class Effect:
    f: float
    df: tuple[int, int]
    p: float
    p_corrected: float  # by Greenhouse and Geisser, for unequal variances of the differences


@dataclass(frozen=True, slots=True)
class Pair:
    first: str
    second: str
    difference: float  # the first less the second
    t: float
    p: float  # Tukey's


@dataclass(frozen=True, slots=True)
class Factorial:
    """An effect is None where it has one level, or does not vary among drivers."""

    model: Effect | None
    window: Effect | None
    interaction: Effect | None
    model_pairs: list[Pair]
    window_pairs: list[Pair]


def factorial(values: Floats, models: list[str], windows: list[str]) -> Factorial:
    """Of drivers × models × windows, with both factors repeated within drivers.

    No cell is empty, so the F tests are those of a mixed model with compound symmetry, and Tukey-Kramer is Tukey.
    """
    by_model, by_window = values.mean(axis=2), values.mean(axis=1)
    across_models, across_windows = helmert(len(models)), helmert(len(windows))
    return Factorial(
        _effect(by_model @ across_models.T),
        _effect(by_window @ across_windows.T),
        _effect(values.reshape(len(values), -1) @ np.kron(across_models, across_windows).T),
        _pairs(by_model, models),
        _pairs(by_window, windows),
    )


def _error(contrasts: Floats) -> float:
    """The mean square of drivers by the effect, from each driver's orthonormal contrasts."""
    return float(contrasts.var(axis=0, ddof=1).mean()) if contrasts.size else 0.0


def _effect(contrasts: Floats) -> Effect | None:
    drivers, df = contrasts.shape
    if (error := _error(contrasts)) < _NO_VARIANCE:
        return None
    ratio, df_error = float(drivers * np.square(contrasts.mean(axis=0)).mean() / error), df * (drivers - 1)
    epsilon = df * error**2 / np.square(np.cov(contrasts.T)).sum()
    p, corrected = (float(f.sf(ratio, share * df, share * df_error)) for share in (1, epsilon))
    return Effect(ratio, (df, df_error), p, corrected)


def _pairs(values: Floats, names: list[str]) -> list[Pair]:
    drivers, levels = values.shape
    if (error := _error(values @ helmert(levels).T)) < _NO_VARIANCE:
        return []
    pairs = []
    for (first, one), (second, other) in combinations(zip(names, values.mean(axis=0).tolist(), strict=True), 2):
        t = (one - other) / (2 * error / drivers) ** 0.5
        p = studentized_range.sf(abs(t) * 2**0.5, levels, (levels - 1) * (drivers - 1))
        pairs.append(Pair(first, second, one - other, t, float(p)))
    return pairs
