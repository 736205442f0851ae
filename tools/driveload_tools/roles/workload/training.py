"""Trains the workload role: the default filter, the paper's, and further groups of channels for the default."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.model import Model
from driveload.core.channels import Channel, Channels
from driveload.core.errors import UserError
from driveload.core.features import MAX_STEPS, Feature
from driveload.core.records import MISSING, TICKS_PER_SECOND, Floats
from driveload.estimators.workload import PROFILE_COLUMNS, ROAD_ROWS
from driveload_native.chain import CERTAIN
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.profile.training import profile_from
from driveload_tools.roles.workload import waiting
from driveload_tools.roles.workload.context import Contexts, fit_context_thresholds, fit_transitions
from driveload_tools.roles.workload.dynamics import (
    FASTEST_RATE,
    FASTEST_RATE_OF_PATH,
    Seconds,
    fit_dynamics,
    fit_thresholds,
)
from driveload_tools.roles.workload.evidence import FEWEST_SECONDS, PRIORS, Group, rescaled, usable
from driveload_tools.roles.workload.features import FOR_PATH, FOR_TABLES, FOR_TREES, PAIRS, PAPER, of_any_channel
from driveload_tools.roles.workload.paper import fit_paper
from driveload_tools.roles.workload.selection import Chosen, choose, evidence_of
from driveload_tools.study.guides import RoadContext
from driveload_tools.study.rows import Rows, labelled_rows, traces, with_population_norms
from driveload_tools.study.study import Study
from driveload_tools.study.unfit import UnfitError

log = logging.getLogger(__name__)

PARKED_BITS_PER_SECOND = -10.0
MOST_SECONDS = 100_000  # that the dynamics are fitted to


def train(study: Study, seed: int = 0, evidence: str = "auto") -> list[Model]:
    """The default filter's models, and then the paper's."""
    driving = Group("default", FOR_TABLES, PAIRS, FOR_TREES if evidence in ("auto", "trees") else FOR_TABLES)
    if evidence == "path":
        driving = Group("default", tuple(FOR_PATH), (), tuple(FOR_PATH | PRIORS))
    group, rows, trained_on = _gather(study, driving, PAPER, seed)
    trained_on |= _speeds(rows)
    chosen, paper = choose(study, rows, group, evidence, seed), fit_paper(rows)
    seconds, contexts, paper_p = _drive_through(study, rows, chosen, settled=[], beside=[quantise(paper)])

    dynamics = fit_dynamics(seconds, fastest=FASTEST_RATE_OF_PATH if evidence == "path" else FASTEST_RATE)
    transitions = fit_transitions(seconds, contexts, dynamics)
    default, *more = rescaled(chosen.parts, dynamics.gain, dynamics.bias)
    default = replace(default, settings={"steps": "tick"}, scores=chosen.scores).with_arrays(
        transitions=transitions,
        parked_evidence=np.array([PARKED_BITS_PER_SECOND / TICKS_PER_SECOND]),
    )
    if evidence == "path":
        default = waiting.with_thresholds(study, replace(default, settings={"steps": "tick", "calm_s": waiting.CALM_S}))
    else:
        thresholds = fit_context_thresholds(seconds.steps(dynamics), contexts.roads, transitions)
        default = default.with_arrays(thresholds=thresholds)
    paper = paper.with_arrays(thresholds=fit_thresholds(paper_p, paper.arrays["transitions"][0, 0]))
    return [replace(model, trained_on=trained_on) for model in (default, *more, paper)]


def train_group(
    study: Study, others: Sequence[Model], name: str, channels: Sequence[Channel], seed: int = 0, evidence: str = "auto"
) -> list[Model]:
    """Evidence from more channels, scaled to what it adds to `others`: the default filter's models, which stay."""
    features = tuple(chain(*map(of_any_channel, channels)))
    levels = list(dict.fromkeys(Feature(feature.channel) for feature in features))
    group, rows, trained_on = _gather(study, Group(f"default+{name}", features, (), features), (), seed, levels)
    chosen = choose(study, rows, group, "trees" if evidence == "path" else evidence, seed)
    seconds, _, _ = _drive_through(study, rows, chosen, settled=list(map(quantise, others)), beside=[])
    rise, fall = others[0].arrays["transitions"][0, 0].tolist()
    dynamics = fit_dynamics(seconds, (rise, fall))
    parts = rescaled(chosen.parts, dynamics.gain, dynamics.bias)
    return [replace(part, trained_on=trained_on, scores=chosen.scores) for part in parts]


def default_filter(models: Sequence[Model]) -> list[Model]:
    """Its parts, among a run's models."""
    return [model for model in models if model.role == "workload" and model.name.partition("+")[0] == "default"]


def _gather(
    study: Study, group: Group, more: Sequence[Feature], seed: int, levels: Sequence[Feature] = ()
) -> tuple[Group, Rows, dict[str, Any]]:
    """The group with the population's norms in its features, its rows, and what they came from.

    `levels` are the latest values of channels that may be too large for a window to hold.
    """
    normed = with_population_norms(study, [*group.for_trees, *more])
    rows, trained_on = labelled_rows(study, [*normed.values(), *levels])
    for level in levels:
        values = rows.of([level])
        if (abs(values[values != MISSING]) > MAX_STEPS).any():
            raise UserError(
                f"{study.folder}: '{level.channel}' has values of over {MAX_STEPS:,} of its steps, which a model "
                "would take for equal; declare it with fewer `decimals`, and import or decode the trips again"
            )
    high, low = round(rows.seconds[rows.high].sum()), round(rows.seconds[~rows.high].sum())
    if min(high, low) < FEWEST_SECONDS:
        raise UnfitError(
            f"{study.folder}: {high} s are labelled high and {low} s low; "
            f"training needs at least {FEWEST_SECONDS} s of each, which is five prompts"
        )
    if not np.intersect1d(rows.drivers[rows.high], rows.drivers[~rows.high]).size:
        log.warning(
            "%s: no driver has both kinds of label, so the model may learn who drives rather than their workload",
            study.folder,
        )
    channels = list(dict.fromkeys(feature.channel for feature in group.for_tables))
    alive = {feature.channel for feature in group.for_tables if usable(rows, [normed[feature]])}
    if not alive or (more and not any(usable(rows, [feature]) for feature in more)):
        raise UnfitError(
            f"{study.folder}: none of {', '.join(channels)} varies where there are labels; "
            "if the trips have them, check the vehicle's profile"
        )
    if unused := [f"'{channel}'" for channel in channels if channel not in alive]:
        log.warning(
            "%s: absent or constant where there are labels, and so not used: %s", study.folder, ", ".join(unused)
        )
    group = replace(
        group,
        for_tables=tuple(map(normed.__getitem__, group.for_tables)),
        pairs=tuple((normed[first], normed[second]) for first, second in group.pairs),
        for_trees=tuple(map(normed.__getitem__, group.for_trees)),
    )
    return group, rows, trained_on | {"seed": seed}


def _speeds(rows: Rows) -> dict[str, list[int]]:
    """The range that all but the rarest of the labelled seconds were driven in."""
    speeds = rows.of([Feature("speed")])
    speeds = speeds[speeds != MISSING] * Channels()["speed"].step
    return {"speeds_kmh": np.rint(np.quantile(speeds, (0.005, 0.995))).astype(int).tolist()} if len(speeds) else {}


def _drive_through(
    study: Study, rows: Rows, chosen: Chosen, settled: Sequence[Model], beside: Sequence[Model]
) -> tuple[Seconds, Contexts, Floats]:
    """Drives with evidence that has not seen their driver, their contexts, and the posterior of the filter `beside`."""
    labelled = np.bincount(rows.drivers, rows.seconds, len(study.drivers))
    stride = -(-round(labelled.sum()) // MOST_SECONDS)
    # The drivers with the most of the rarer label come first, so that thinning cannot leave only one kind.
    rarer = np.bincount(rows.drivers, rows.high == (rows.high.mean() < 0.5), len(study.drivers))
    positions = [position for position in np.argsort(-rarer, kind="stable") if labelled[position]][::stride]
    tasks = [(study.drivers[at], study.road_table, chosen.unseen[at], settled, beside) for at in positions]
    columns = zip(*chain(*study.map("filtering", _drives, tasks)), strict=True)
    evidence, settled_evidence, high, roads, profiles, p_high = (np.concatenate(column) for column in columns)
    return Seconds(evidence, settled_evidence, high), Contexts(roads, profiles), p_high


def _drives(
    trips: Sequence[Path],
    road_table: Path | None,
    parts: Sequence[Model],
    settled: Sequence[Model],
    beside: Sequence[Model],
) -> list[tuple[NDArray[Any], ...]]:
    features = [feature for part in (*parts, *settled) for feature in part.features]
    column = PROFILE_COLUMNS.index(profile_from(trips))
    return [
        (
            evidence_of(parts, features, trace.features),
            evidence_of(settled, features, trace.features),
            trace.high,
            np.fromiter(map(ROAD_ROWS.index, RoadContext.of(trace.trip, road_table).roads(trace.ticks)), np.int64),
            np.full(len(trace.ticks), column, np.int64),
            trace.readings["p_high"] / CERTAIN,
        )
        for trace in traces(trips, features, beside, road_table)
        if trace.labels
    ]
