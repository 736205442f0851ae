"""What the workload filters say, each second, of drivers whom they have not seen."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from driveload.bundle.loading import read_bundle
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload_tools.bundling import make_bundle
from driveload_tools.evaluation.cases import Prediction, prediction_of
from driveload_tools.roles.workload import training as workload
from driveload_tools.study.folds import Fold, study_folds
from driveload_tools.study.labels import kinds_of_label, labels_of
from driveload_tools.study.notices import each_notice_once
from driveload_tools.study.playback import playbacks
from driveload_tools.study.rows import OwnNorms, own_norms
from driveload_tools.study.states import Setup, trip_states
from driveload_tools.study.study import Study


def held_out(study: Study, folds: int = 5, seed: int = 0, evidence: str = "auto") -> list[Prediction]:
    """Every trip, through a bundle that was trained without its driver. The first release's manual names this."""
    driver_folds = workload_folds(study, folds, seed)
    bundles = fold_bundles(driver_folds, seed, evidence)
    predictions = chain(*(predict(fold.held_out, bundle) for fold, bundle in zip(driver_folds, bundles, strict=True)))
    return sorted(predictions, key=lambda prediction: prediction.trip)


def labelled_drivers(study: Study) -> list[bool]:
    """Which drivers have labels. Refuses a study that lacks either kind."""
    kinds = [kinds_of_label(trips) for trips in study.drivers]
    found = set().union(*kinds)
    if len(found) < 2:
        problem = f"every label says {found.pop()}" if found else "it has no labels outside practice and exclusions"
        raise UserError(f"{study.folder}: {problem}; scoring needs both low and high workload")
    return list(map(bool, kinds))


def workload_folds(study: Study, folds: int, seed: int) -> list[Fold]:
    study = study.for_holding_out()
    return study_folds(study, labelled_drivers(study), folds, seed)


def fold_bundles(folds: Sequence[Fold], seed: int, evidence: str) -> list[bytes]:
    """For each fold, what `train` and `export` make of its training drivers."""
    norms = own_norms([fold.training for fold in folds], workload.driving_group(evidence).for_trees)
    tasks = [(fold, seed, evidence, norms) for fold in folds]
    with each_notice_once(workload.log):
        return folds[0].training.map_long("folds", _fold_bundle, tasks)


def _fold_bundle(fold: Fold, seed: int, evidence: str, norms: OwnNorms) -> bytes:
    try:
        return make_bundle(workload.train(fold.training, seed, evidence, norms), str(fold.training.folder))
    except UserError as error:
        raise UserError(f"{error}\n(with {', '.join(fold.held_out.names)} held out)") from None


def predict_without_gate(study: Study, bundle: bytes, filter_name: str) -> list[Prediction]:
    """Faster than `predict`. Its gate always holds."""
    drivers = zip(study.names, study.drivers, strict=True)
    tasks = [(name, trips, bundle, filter_name, study.road_table) for name, trips in drivers]
    return list(chain(*study.map("filtering", _filter_driver, tasks)))


def _filter_driver(
    name: str, trips: Sequence[Path], bundle: bytes, filter_name: str, road_table: Path | None
) -> list[Prediction]:
    parts, predictions = read_bundle(memoryview(bundle), "the model").parts("workload", filter_name), []
    for playback in playbacks(trips, workload=parts, road_table=road_table, every=SECOND):
        trip, each = playback.trip, playback.measure()
        shut = np.zeros(len(each.ticks), np.bool_)
        predictions.append(Prediction(name, trip.path, each.ticks, each.p_high, each.level, shut, labels_of(trip)))
    return predictions


def predict(study: Study, bundle: bytes, filter_name: str = "default") -> list[Prediction]:
    drivers = zip(study.names, study.drivers, strict=True)
    tasks = [(name, trips, Setup(bundle, study.road_table, filter_name)) for name, trips in drivers]
    return list(chain(*study.map("predicting", _predict_driver, tasks)))


def _predict_driver(name: str, trips: Sequence[Path], setup: Setup) -> list[Prediction]:
    return [prediction_of(name, drive) for drive in trip_states(trips, setup)]
