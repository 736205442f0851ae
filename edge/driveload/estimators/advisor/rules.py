"""The second stage: from four levels to advice, by a score or a model, within rules that nothing can change."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import Linear
from driveload.bundle.model import Model
from driveload.core.advice import GROUPS, LEVELS, Advice, Levels
from driveload.core.records import Floats
from driveload.core.state import Level

Proposals = Mapping[Levels, Advice | None]  # a model's advice in each of the 81 cases

CASES = tuple(Levels(*case) for case in product(LEVELS, repeat=len(Levels._fields)))
CASE_ROWS = np.array(CASES, float)


def permitted(proposals: Proposals, levels: Levels, workload: Level, way_is_clear: bool) -> Advice | None:
    """Advice must hold whatever the unknown levels are, so none of it rests on one."""
    if hazards(levels) == 0:
        at_ease = levels[:3] == (1, 1, 1) and workload == "low" and way_is_clear
        return "speed_up" if at_ease and _possible(proposals, levels) == {"speed_up"} else None
    least: Advice | None = "slow_down" if levels.speed == 3 else None
    most: Advice = "stop" if is_urgent(levels) else "slow_down"
    mildest = min(map(GROUPS.index, _possible(proposals, levels)))
    return GROUPS[min(max(mildest, GROUPS.index(least)), GROUPS.index(most))]


def hazards(levels: Levels) -> int:
    """How many of speed, distraction and the road are known to be at their worst. With none, driving is ordinary."""
    return levels[:3].count(3)


def is_urgent(levels: Levels) -> bool:
    return hazards(levels) >= 2


def _possible(proposals: Proposals, levels: Levels) -> set[Advice | None]:
    cases = product(*(LEVELS if level is None else (level,) for level in levels))
    return {proposals[Levels(*case)] for case in cases}


class Score(NamedTuple):
    trust_weight: float
    cuts: tuple[float, float, float, float]

    def values(self, rows: Floats) -> Floats:
        """Of rows of four levels. Trust counts inversely."""
        speed, distraction, road, trust = rows.T
        return np.asarray(speed + distraction + road + self.trust_weight * (4 - trust))

    def groups(self, rows: Floats) -> NDArray[np.intp]:
        """Positions in GROUPS."""
        return np.digitize(self.values(rows), self.cuts)


DEFAULT = "score"
# The second's nine sums are joined into five groups of nearly one size.
SCORES = {DEFAULT: Score(0.5, (4.9, 6.35, 7.7, 9.1)), "sum": Score(1, (6.5, 7.5, 8.5, 9.5))}


def learnt_groups(model: Model) -> NDArray[np.intp]:
    """A learnt model has an input for each case, and answers with that case's group. Raises ValueError."""
    linear = Linear(model) if model.family == "linear" else None
    if linear is None or (linear.shape, linear.outputs) != ((len(CASES),), 1):
        raise ValueError(f"its advice model '{model.name}' does not answer the {len(CASES)} cases")
    return nearest_groups(linear(np.eye(len(CASES)))[:, 0])


def nearest_groups(answers: NDArray[Any]) -> NDArray[np.intp]:
    return np.asarray(np.rint(answers).clip(0, len(GROUPS) - 1), np.intp)


def proposals_of(groups: NDArray[np.intp]) -> Proposals:
    return {case: GROUPS[group] for case, group in zip(CASES, groups.tolist(), strict=True)}
