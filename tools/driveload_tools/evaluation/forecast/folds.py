"""Forecasts of examples that the model has not seen, made by the exported model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import Floats
from driveload.estimators.forecast import HORIZONS_S, KINDS, LAGS_S, Forecaster
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.forecast.examples import Examples
from driveload_tools.roles.forecast.fitting import Shape
from driveload_tools.roles.forecast.training import BOTH, enough, fit
from driveload_tools.study.study import Study

BLOCKS = 5
GAP_S = max(LAGS_S) + max(HORIZONS_S)  # two examples further apart share no step, of a window or a target
ONE, SEVERAL, ROAD = "one series", "several series", "with the road"
LAST, MEAN = "last value", "training mean"
DEFAULT = "default"  # in each fold, the model that `train` would choose


class Split(NamedTuple):
    training: Examples
    unseen: Examples


class Method(NamedTuple):
    model: str
    inputs: str | None = None  # None for a baseline
    lag_s: int | None = None


# By method: examples × (value, low, high) × horizons. A baseline's interval is NaN.
Forecasts = dict[Method, Floats]


def by_driver(examples: Examples, held_out: Sequence[str]) -> Split:
    unseen = np.isin(examples.driver, held_out)
    return Split(examples.only(~unseen), examples.only(unseen))


def blocked(examples: Examples) -> Iterator[Split]:
    """Each trip is cut into blocks of time. Trips take their turns staggered, so that every fold has all stages."""
    trips = [np.flatnonzero(examples.trip == trip) for trip in np.unique(examples.trip)]
    for fold in range(BLOCKS):
        training, unseen = np.ones(len(examples.trip), bool), np.zeros(len(examples.trip), bool)
        for turn, rows in enumerate(trips):
            if len(block := np.array_split(rows, BLOCKS)[(fold + turn) % BLOCKS]):
                seconds, (first, last) = examples.seconds[rows], examples.seconds[block[[0, -1]]]
                training[rows] = (seconds < first - GAP_S) | (seconds > last + GAP_S)
                unseen[block] = True
        yield Split(examples.only(training), examples.only(unseen))


def joined(splits: Sequence[Split]) -> Examples:
    return Examples._make(map(np.concatenate, zip(*(split.unseen for split in splits), strict=True)))


def baselines(split: Split) -> Forecasts:
    last, mean = np.full((2, len(split.unseen.later), 3, len(HORIZONS_S)), np.nan)
    last[:, 0] = split.unseen.window[:, 0, -1:]
    mean[:, 0] = np.nanmean(split.training.later, axis=0)
    return {Method(LAST): last, Method(MEAN): mean}


def at_lag(study: Study, split: Split, names: Sequence[str], lag_s: int, net: bool, road: bool, seed: int) -> Forecasts:
    """Where the road is unknown, or a fold has too little of it, the model without it answers, as in the car."""
    forecasts: Forecasts = {}
    latest: dict[str, Floats] = {}
    stages = {ONE: Shape(1, lag_s, False)}
    stages |= {SEVERAL: Shape(len(names), lag_s, False)} if len(names) > 1 else {}
    stages |= {ROAD: Shape(len(names), lag_s, True)} if road else {}
    for inputs, shape in stages.items():
        training = split.training.only(split.training.on_road) if shape.road else split.training
        models = fit(study, training, names, shape, BOTH if net else "linear", seed) if enough(training) else []
        for model in models:
            forecaster = Forecaster(quantise(model))
            latest[forecaster.kind] = run(forecaster, split.unseen, latest.get(forecaster.kind))
        if not shape.road:
            default = KINDS[models[0].family]
        forecasts |= {Method(kind, inputs, lag_s): latest[kind] for kind in sorted(latest)}
        forecasts[Method(DEFAULT, inputs, lag_s)] = latest[default]
    return forecasts


def run(forecaster: Forecaster, examples: Examples, otherwise: Floats | None) -> Floats:
    """A model for the road replaces what is `otherwise` forecast only where the road is known."""
    found = np.full((len(examples.later), 3, len(HORIZONS_S)), np.nan) if otherwise is None else otherwise.copy()
    inputs = examples.inputs(len(forecaster.series), forecaster.lag_s, forecaster.road)
    rows: NDArray[np.intp] = np.flatnonzero(np.isfinite(inputs).all(axis=1))
    for row in rows:
        found[row] = forecaster(inputs[row])
    return found
