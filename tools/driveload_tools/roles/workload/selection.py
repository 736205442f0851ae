"""Which candidate's evidence is best, judged on drivers whom it was not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.records import Floats
from driveload_native.chain import EVIDENCE_PER_BIT
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.workload.evidence import CANDIDATES, Group, losses, usable
from driveload_tools.study.folds import group_folds
from driveload_tools.study.rows import Rows
from driveload_tools.study.study import Study

FOLDS = 3
CLEARLY = 2.0  # standard errors, over drivers


@dataclass(frozen=True, slots=True)
class Chosen:
    parts: list[Model]
    unseen: Mapping[int, list[Model]]  # by each labelled driver's position: quantised, and fitted without them
    scores: dict[str, Any]


def evidence_of(parts: Sequence[Model], features: Sequence[Feature], values: NDArray[np.int32]) -> Floats:
    """In bits, through the car's evaluators. `values` has a column for each of `features`."""
    total = np.zeros(len(values))
    for part in parts:
        total += evaluator(part).sums(np.ascontiguousarray(values[:, [features.index(f) for f in part.features]]))
    return total / EVIDENCE_PER_BIT


def choose(study: Study, rows: Rows, group: Group, wanted: str, seed: int) -> Chosen:
    """`wanted` is a candidate's name, or "auto"."""
    positions, ranks = np.unique(rows.drivers, return_inverse=True)  # a driver without labels takes no place in a fold
    fold_of_row = group_folds(rows.drivers, FOLDS)
    folds = [fold_of_row == fold for fold in range(FOLDS)]
    if not all(fold.any() and any(usable(rows.where(~fold), [f]) for f in group.for_tables) for fold in folds):
        if wanted == "trees":
            raise UserError(f"{study.folder}: trees need at least {FOLDS} drivers with both kinds of label; use tables")
        name = "tables" if wanted == "auto" else wanted
        parts = CANDIDATES[name](rows, group, seed)
        quantised = list(map(quantise, parts))
        return Chosen(parts, dict.fromkeys(positions.tolist(), quantised), {"evidence": name})

    names = (
        [name for name in ("tables", "pairs", "trees") if name != "pairs" or group.pairs]
        if wanted == "auto"
        else [wanted]
    )
    tasks = [(name, rows.where(~fold), group, seed) for name in names for fold in folds]
    fitted = iter(list(study.map("candidates", _fit_quantised, tasks)))
    unseen = {name: [next(fitted) for _ in folds] for name in names}
    by_driver, scores = {}, {}
    for name in names:
        bits = np.zeros(len(rows.high))
        for fold, parts in zip(folds, unseen[name], strict=True):
            bits[fold] = evidence_of(parts, rows.features, rows.values[fold])
        by_driver[name] = np.bincount(ranks, losses(bits, rows))
        scores[name] = {
            "log_loss": round(float(by_driver[name].sum()), 4),
            "auc": round(roc_auc_score(rows.high, bits), 3),
        }
    best = names[0]
    for name in names[1:]:
        gains = by_driver[best] - by_driver[name]
        if gains.sum() > CLEARLY * gains.std(ddof=1) * np.sqrt(len(gains)):
            best = name
    without = {position: unseen[best][fold_of_row[rows.drivers == position][0]] for position in positions.tolist()}
    return Chosen(CANDIDATES[best](rows, group, seed), without, {"evidence": best, "inner_folds": scores})


def _fit_quantised(name: str, rows: Rows, group: Group, seed: int) -> list[Model]:
    return [quantise(part) for part in CANDIDATES[name](rows, group, seed)]
