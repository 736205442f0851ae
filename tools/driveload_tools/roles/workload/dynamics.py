"""What turns evidence into a calibrated posterior and a level: gain, bias, rates and thresholds.

The road and the driver's profile move the default filter's rates and thresholds, so both are given for each road and
profile. The first row and column, for the unknown, are the filter without context.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from driveload.core.records import TICKS_PER_SECOND, Floats, Int64s
from driveload.estimators.workload import CALM_S, PROFILE_COLUMNS, ROAD_ROWS
from driveload_native.chain import CERTAIN, EVIDENCE_PER_BIT, forward_steered, levels
from driveload_tools.study.labels import UNLABELLED
from driveload_tools.study.rows import SECONDS_PER_SPELL

# The odds that end a high level, against those that begin one.
HYSTERESIS = 0.85
BELOW_REST = 0.95
STRICTEST, THRESHOLD_STEP = 2, 0.05  # of the thresholds that are tried, in log odds below the highest
LONG_WAITS = 0.08  # a tenth is the aim, and messages also wait for each other
LOW_SPELL_S = 2  # a shorter one is of no use to a message
# How fast the chain may forget, per second. The features of the car's path have a memory of their own.
SLOWEST_RATE, FASTEST_RATE, FASTEST_RATE_OF_PATH = 0.05, 1.5, 6.0

ROWS, COLUMNS = len(ROAD_ROWS), len(PROFILE_COLUMNS)
EFFECT_SD = 1.0  # of the prior on an effect, which is what shrinks that of a rare context
FASTEST = 0.5  # the chance of a transition in one tick
KEPT_LOW = 0.5  # of the moments on a road that are low without context, at least this share stay so
_NUDGE, _SETTLED, _MOST_ROUNDS = 0.05, 0.02, 12


class Dynamics(NamedTuple):
    """A tick's evidence is `gain` times a model's, plus `bias`, in bits."""

    gain: float
    bias: float
    rise: float
    fall: float

    @property
    def transitions(self) -> Floats:
        return np.array([self.rise, self.fall])


@dataclass(frozen=True, slots=True)
class Seconds:
    """Whole drives, end to end. `settled` is a tick's evidence from groups that are not being fitted."""

    evidence: Floats
    settled: Floats
    high: NDArray[np.int8]

    def steps(self, dynamics: Dynamics) -> Int64s:
        """The evidence of each second's ticks, as the chain takes it."""
        bits = self.settled + np.where(self.evidence == 0, 0, self.evidence * dynamics.gain + dynamics.bias)
        return np.asarray(bits * EVIDENCE_PER_BIT).astype(np.int64)

    def posterior(self, dynamics: Dynamics) -> Floats:
        return posterior(self.steps(dynamics), np.zeros(len(self.high), np.int64), dynamics.transitions)


def posterior(steps: Int64s, rows: Int64s, transitions: Floats) -> Floats:
    """Through the car's own chain, each second with its row of `transitions`."""
    chances = np.rint(transitions.reshape(-1, 2) * CERTAIN).astype(np.int64)
    return np.asarray(forward_steered(steps, rows, chances, TICKS_PER_SECOND) / CERTAIN)


def fit_dynamics(
    seconds: Seconds, transitions: tuple[float, float] | None = None, fastest: float = FASTEST_RATE
) -> Dynamics:
    """Those under which the posterior has the least log loss, and so is calibrated.

    Unless `transitions` are given, they are of a chain in continuous time that rests at the share of high labels.
    """
    labelled = seconds.high != UNLABELLED
    labels = seconds.high[labelled] == 1
    base_rate = float(labels.mean())

    def dynamics(guess: Floats) -> Dynamics:
        gain, bias, rate = guess.tolist()
        forgotten = sum(transitions) if transitions else -np.expm1(-rate / TICKS_PER_SECOND)
        rise, fall = transitions or (base_rate * forgotten, (1 - base_rate) * forgotten)
        return Dynamics(gain * forgotten, bias * forgotten, rise, fall)

    def loss(guess: Floats) -> float:
        p_high = seconds.posterior(dynamics(guess))[labelled]
        return -float(np.log(np.where(labels, p_high, 1 - p_high)).mean())

    bounds = [(0.01, 10), (-4, 4), (SLOWEST_RATE, fastest)]
    start = [[1, 0, 0.5], [1.5, 0, 0.5], [1, -0.4, 0.5], [1, 0, 1]]
    options = {"initial_simplex": start, "xatol": 0.02, "fatol": 1e-5}
    return dynamics(minimize(loss, start[0], method="Nelder-Mead", bounds=bounds, options=options).x)


def fit_thresholds(p_high: Floats, transitions: Floats) -> Floats:
    """The pair for a filter without context."""
    highest = highest_threshold(transitions[None])
    return np.asarray(strictest(p_high, np.zeros(len(p_high), np.int64), np.array([-np.inf]), highest)[0])


def highest_threshold(transitions: Floats) -> Floats:
    """In log odds. Low lies below where the chain rests, so that it takes evidence, even if messages wait longer."""
    return np.asarray(logit(transitions[..., 0] / transitions.sum(axis=-1)) + np.log(BELOW_REST))


def strictest(p_high: Floats, rows: Int64s, lowest: Floats, highest: Floats) -> Floats:
    """A pair for each row: from the strictest threshold under which few messages would wait long.

    It is the same in all rows, but for each one's own bounds, in log odds.
    """
    reach = STRICTEST + np.ptp(highest)
    for common in highest.max() - np.linspace(reach, 0, round(reach / THRESHOLD_STEP) + 1):
        pairs = expit(np.clip(common, lowest, highest)[:, None] - [0, np.log(HYSTERESIS)])
        if _long_waits(is_high(p_high, pairs[:, 0][rows], pairs[:, 1][rows])) <= LONG_WAITS:
            break
    return np.asarray(pairs)


def _long_waits(high: NDArray[np.bool_]) -> float:
    """The share of seconds at which the level has had no low spell for a minute."""
    second = np.arange(len(high))
    settled = second - _latest(high) > LOW_SPELL_S
    return float((second - _latest(settled) >= 60).mean())


def is_high(p_high: Floats, low_below: Floats, high_from: Floats) -> NDArray[np.bool_]:
    """The estimator's level, to the second."""
    return levels(p_high, np.broadcast_to(low_below, p_high.shape), np.broadcast_to(high_from, p_high.shape), CALM_S)


def _latest(happened: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each second, the last one at which it happened."""
    return np.maximum.accumulate(np.where(happened, np.arange(len(happened)), 0))


class Contexts(NamedTuple):
    """Each second's row and column."""

    roads: Int64s
    profiles: Int64s


def fit_transitions(seconds: Seconds, contexts: Contexts, dynamics: Dynamics) -> Floats:
    """By the labels' likelihood through the chain: with the road alone, the profile alone, and both, as a car may."""
    labelled, steps = seconds.high != UNLABELLED, seconds.steps(dynamics)
    roads, profiles = contexts
    known = [roads * COLUMNS, profiles, roads * COLUMNS + profiles]
    labels = np.tile(seconds.high[labelled], len(known))
    # A context that no label has met keeps an effect of nothing.
    free = np.append(_met(roads[labelled], ROWS), _met(profiles[labelled], COLUMNS))

    def transitions(fitted: Floats) -> Floats:
        effects = np.zeros((ROWS + COLUMNS, 2))
        effects[free] = fitted.reshape(-1, 2)
        return np.asarray(np.minimum(dynamics.transitions * np.exp(effects[:ROWS, None] + effects[ROWS:]), FASTEST))

    def log_odds(fitted: Floats) -> Floats:
        return np.concatenate([logit(posterior(steps, rows, transitions(fitted))[labelled]) for rows in known])

    # Fisher scoring. An effect meets each label twice, and only one second in a spell is news.
    fitted, worth = np.zeros(2 * free.sum()), EFFECT_SD**2 / (2 * SECONDS_PER_SPELL)
    unit = np.eye(len(fitted))
    for _ in range(_MOST_ROUNDS if free.any() else 0):
        now = log_odds(fitted)
        slopes, p_high = np.array([(log_odds(fitted + _NUDGE * one) - now) / _NUDGE for one in unit]), expit(now)
        # einsum, since sums that are taken over threads depend on their number.
        information = worth * np.einsum("ik,jk->ij", slopes * p_high * (1 - p_high), slopes) + unit
        step = np.linalg.solve(information, worth * np.einsum("ik,k->i", slopes, labels - p_high) - fitted)
        fitted += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < _SETTLED:
            break
    return transitions(fitted)


def fit_context_thresholds(steps: Int64s, roads: Int64s, transitions: Floats) -> Floats:
    """Under each profile few messages wait long, whoever is given it. Roads share a threshold as far as they can.

    One threshold for all would shut the gate for good on a driver of high profile, and hardly close it on one of low.
    """
    nowhere, thresholds = np.zeros_like(roads), np.zeros_like(transitions)
    highest = highest_threshold(transitions)
    steered = np.flatnonzero((transitions[:, 0] != transitions[0, 0]).any(axis=1))
    for column in range(COLUMNS):
        p_high = posterior(steps, nowhere, transitions[:, column])
        thresholds[:, column] = strictest(p_high, nowhere, np.array([-np.inf]), highest[:1, column])
        if not len(steered):
            continue
        low = p_high < thresholds[0, column, 0]
        p_high = posterior(steps, roads, transitions[:, column])
        least, most = logit(thresholds[:, column, 0]), logit(thresholds[:, column, 0])
        for row in steered:
            least[row] = logit(np.quantile(p_high[roads == row], KEPT_LOW * low[roads == row].mean()))
            most[row] = highest[row, column]
        thresholds[steered, column] = strictest(p_high, roads, least, most)[steered]
    return thresholds


def _met(positions: Int64s, size: int) -> NDArray[np.bool_]:
    return np.isin(np.arange(size), positions[positions > 0])
