"""The default distraction model as exported, on drivers whom it has not seen: by set of sensors, and at the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle import container
from driveload.bundle.loading import read_bundle
from driveload.bundle.model import flatten
from driveload.core.gate import GateSettings
from driveload.core.records import MISSING, Floats
from driveload.estimators.distraction.estimator import ROLE, DistractionClassifier, level_of
from driveload.estimators.distraction.inputs import VEHICLE, sensor_of
from driveload.estimators.distraction.model import KINDS
from driveload_tools.evaluation.folds import split
from driveload_tools.evaluation.predictions import prediction_of
from driveload_tools.export.bundling import starter_workload
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.distraction import training as distraction
from driveload_tools.roles.distraction.measures import Seconds, drivers_with_tasks, seconds_of
from driveload_tools.roles.workload.driving import Setup, drives
from driveload_tools.study.study import Study

ALL = "all"
# The sensors of each set. None stands for whatever there is.
SETS: dict[str, tuple[str, ...] | None] = {
    "vehicle": VEHICLE,
    "lane": (*VEHICLE, "lane"),
    "eyes": (*VEHICLE, "gaze", "pupil"),
    "body": (*VEHICLE, "heart", "breathing", "skin"),
    ALL: None,
}


@dataclass(frozen=True, slots=True)
class Judged:
    """One trip. Each array has a row for each whole second."""

    driver: str
    seconds: Seconds
    p: Floats  # NaN where the state has null
    level: NDArray[np.str_]  # empty there
    kind: NDArray[np.int8]  # a position in KINDS, or -1
    gate_open: NDArray[np.bool_] | None = None


def fold_bundles(study: Study, folds: int, seed: int) -> list[tuple[Study, bytes]]:
    """Each fold's held-out drivers, and a bundle of the starter's workload filters and a model of the others."""
    dealt = split(study, drivers_with_tasks(study), folds, seed)
    gathered = dict(zip(study.drivers, distraction.gather(study), strict=True))
    tasks = [(fold.training, [gathered[trips] for trips in fold.training.drivers], seed) for fold in dealt]
    workload = starter_workload()
    return [
        (fold.held_out, container.pack(*flatten([*workload, *map(quantise, models)])))
        for fold, models in zip(dealt, study.map("training", distraction.fit, tasks), strict=True)
    ]


def judge(
    parts: Sequence[tuple[Study, bytes]], sets: Sequence[str], gate: GateSettings | None = None
) -> dict[str, list[list[Judged]]]:
    """For each set of sensors and each driver, each trip. With a `gate`, those of ALL have its state too."""
    found = [
        study.map("judging", _judge_driver, [(*each, bundle, sets, gate, study.road_table) for each in named])
        for study, bundle in parts
        for named in [zip(study.names, study.drivers, strict=True)]
    ]
    drivers = sorted(chain(*found), key=lambda own: own[sets[0]][0].seconds.trip)
    return {name: [own[name] for own in drivers] for name in sets}


def _judge_driver(
    driver: str,
    trips: Sequence[Path],
    bundle: bytes,
    sets: Sequence[str],
    gate: GateSettings | None,
    road_table: Path | None,
) -> dict[str, list[Judged]]:
    model = DistractionClassifier(read_bundle(memoryview(bundle), "the bundle").parts(ROLE, "default"))
    seconds = seconds_of(trips, model.features)
    found = {name: _judge_trips(driver, seconds, model, SETS[name]) for name in sets}
    if gate:
        driven = zip(found[ALL], drives(trips, Setup(bundle, road_table, gate=gate, roles=[ROLE])), strict=True)
        found[ALL] = [replace(own, gate_open=prediction_of(driver, drive).gate) for own, drive in driven]
    return found


def _judge_trips(
    driver: str, trips: Sequence[Seconds], model: DistractionClassifier, sensors: Sequence[str] | None
) -> list[Judged]:
    hidden = np.array([bool(sensors and each.window and sensor_of(each) not in sensors) for each in model.features])
    known: dict[str, Mapping[str, Any]] = {}
    found = []
    for trip in trips:
        model.begin({**known.get(trip.vehicle, {})})
        values = np.ascontiguousarray(np.where(hidden, np.int32(MISSING), trip.values))
        verdicts = [model.step(row, moving, 1) for row, moving in zip(values, trip.moving.tolist(), strict=True)]
        if trip.remembered:
            known[trip.vehicle] = model.known
        p = np.array([round(verdict.p, 4) if verdict else np.nan for verdict in verdicts])
        level = np.array([level_of(verdict) if verdict else "" for verdict in verdicts], str)
        kind = np.array([KINDS.index(each.kind) if each and each.kind else -1 for each in verdicts], np.int8)
        found.append(Judged(driver, trip, p, level, kind))
    return found
