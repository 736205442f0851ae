"""What context adds: both filters with none, with the profile, with the road and with both, on held-out drivers."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.core.gate import GateSettings
from driveload.core.records import Floats
from driveload.engine.engine import FILTERS
from driveload_tools.evaluation.bootstrap import Estimate, estimates, ratio, weightings
from driveload_tools.evaluation.cases import cases_of
from driveload_tools.evaluation.metrics import Cases, classification
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.profile import training as profile
from driveload_tools.roles.workload import deliveries
from driveload_tools.roles.workload.deliveries import HARMS, Outcomes, at_once, delivery, drive_through, outcomes
from driveload_tools.study.folds import Fold
from driveload_tools.study.playback import has_road
from driveload_tools.study.states import Setup
from driveload_tools.study.study import Study, UnfitError

log = logging.getLogger(__name__)

Sources = frozenset[str]  # of context
_NONE: Sources = frozenset()
_ROAD, _CLASSIFIER, _LABELS = (frozenset([source]) for source in ("road", "classifier", "labels"))
NO_CONTEXT = "no context"
CONTEXTS = {NO_CONTEXT: _NONE, "profile": _CLASSIFIER, "road": _ROAD, "both": _CLASSIFIER | _ROAD}
ORACLES = {"oracle profile": _LABELS, "oracle profile and road": _LABELS | _ROAD}
_OF_CASES = ("auc", "mean_driver_auc", "f1", "brier", "calibration_error")
_OF_MESSAGES = ("within_a_minute", "expired")


@dataclass(frozen=True, slots=True)
class ContextScores:
    scores: dict[str, Estimate]
    gain: dict[str, Estimate]  # these less those with no context


class FoldModels(NamedTuple):
    """Drivers, and what is to be run on them."""

    drivers: Study
    bundle: bytes
    classifier: Model | None


class Run(NamedTuple):
    """One driver through one filter with one context."""

    cases: Cases
    gated: Outcomes
    ungated: Outcomes
    ticks: int  # of labelled trips
    profiled: int  # those at which a profile steered


def fold_classifiers(folds: Sequence[Fold], seed: int) -> list[Model | None]:
    """Each from its fold's training drivers; or none at all, if a fold cannot have one."""
    try:
        return [quantise(profile.train(fold.training, seed)[0]) for fold in folds]
    except UnfitError as error:
        log.warning("no profile is classified: %s", error)
        return [None] * len(folds)


def classifier_in(bundle: Bundle) -> Model | None:
    """As a copy, which a worker can be sent."""
    found = next((model for model in bundle.models if (model.role, model.name) == ("profile", "default")), None)
    return found and found.with_arrays(**{name: array.copy() for name, array in found.arrays.items()})


def score_contexts(
    study: Study, names: Collection[str], parts: Sequence[FoldModels], gate: GateSettings, seed: int
) -> dict[str, dict[str, ContextScores]]:
    """Of the drivers with these `names`, by filter and context. One that no driver has is left out."""
    part_of = {trips: part for part in parts for trips in part.drivers.drivers}
    tasks = [
        (trips, Setup(part.bundle, study.road_table, gate=gate, labelled_only=True), part.classifier, (seed, position))
        for position, trips in enumerate(study.drivers)
        if study.names[position] in names
        for part in [part_of[trips]]
    ]
    drivers = list(study.map("contexts", _runs_of, tasks))
    weights, tables = weightings(len(drivers), seed), {}
    had = {source for runs in drivers for sources in runs for source in sources}
    for name in FILTERS:
        statistics = {
            # A driver who lacks one source has the rest.
            context: _statistics([runs[sources & frozenset().union(*runs)][name] for runs in drivers], weights)
            for context, sources in (CONTEXTS | ORACLES).items()
            if sources <= had
        }
        tables[name] = {context: _against(own, statistics[NO_CONTEXT]) for context, own in statistics.items()}
    return tables


def setups_of(trips: Sequence[Path], setup: Setup, classifier: Model | None) -> dict[Sources, Setup]:
    """For each context that this driver has. Only the oracles' depend on labels, and none on presses."""
    roads = {_NONE: setup}
    if any(has_road(path, setup.road_table) for path in trips):
        roads = {_NONE: replace(setup, knows_road=False), _ROAD: setup}
    setups = dict(roads)
    if classifier:
        setups |= {
            road | _CLASSIFIER: replace(own, roles=[classifier.role], added=[classifier]) for road, own in roads.items()
        }
    if true := profile.profile_from(trips):
        setups |= {road | _LABELS: replace(own, roles=["profile"], profile=true) for road, own in roads.items()}
    return setups


def _runs_of(
    trips: Sequence[Path], setup: Setup, classifier: Model | None, seed: Sequence[int]
) -> dict[Sources, dict[str, Run]]:
    return {
        sources: {name: _run(trips, replace(own, filter_name=name), seed) for name in FILTERS}
        for sources, own in setups_of(trips, setup, classifier).items()
    }


def _run(trips: Sequence[Path], setup: Setup, seed: Sequence[int]) -> Run:
    predictions, timelines = drive_through("", trips, setup, seed)
    gated, ungated = outcomes(timelines, deliveries.gate(setup.gate)), outcomes(timelines, at_once)
    profiled = np.concatenate([timeline.profiled for timeline in timelines])
    return Run(cases_of(predictions), gated, ungated, len(profiled), int(profiled.sum()))


def _statistics(runs: Sequence[Run], weights: Floats) -> dict[str, Floats]:
    by_case = classification([run.cases for run in runs], weights)
    gated = delivery([run.gated for run in runs], weights)
    ungated = delivery([run.ungated for run in runs], weights)
    return {
        **{metric: by_case[metric] for metric in _OF_CASES},
        **{f"{harm}_ratio": ratio(gated[harm], ungated[harm]) for harm in HARMS},
        **{metric: gated[metric] for metric in _OF_MESSAGES},
        "time_with_a_profile": ratio(weights @ [run.profiled for run in runs], weights @ [run.ticks for run in runs]),
    }


def _against(own: Mapping[str, Floats], plain: Mapping[str, Floats]) -> ContextScores:
    gain = {} if own is plain else {metric: own[metric] - plain[metric] for metric in own}
    return ContextScores(estimates(own), estimates(gain))
