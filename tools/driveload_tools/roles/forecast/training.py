"""Trains the forecast role: the linear model and the paper's net, each also for a known road where there is one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driveload.bundle.model import Model
from driveload.core.channels import Channels
from driveload.estimators.forecast import HORIZONS_S, KINDS, ROLE, STEP_S, WITH_ROAD
from driveload_tools.roles.forecast.examples import Examples, Series, channels_of, examples_of
from driveload_tools.roles.forecast.fitting import Fitted, Shape, fit_linear, fit_net, rmse
from driveload_tools.study.rows import latest
from driveload_tools.study.study import Study
from driveload_tools.study.unfit import UnfitError

FORECASTERS = ("auto", *KINDS.values())
FEWEST_EXAMPLES = 120  # ten minutes' worth, at the longest horizon
MOST_EXAMPLES = 20_000  # so that memory does not follow the study's size. Neighbours say much the same
FEWEST_FOR_NET = 1000  # unless it is asked for
FEWEST_TO_COMPARE = 3  # drivers who were set aside
BOTH = "both"  # as "auto", however few the examples
CLEARLY = 0.97  # the net is the default if its RMSE is under this share of the linear model's


def train(
    study: Study, names: Sequence[str], trips: Sequence[Series], lag_s: int, forecaster: str = "auto", seed: int = 0
) -> list[Model]:
    """The default comes first."""
    known = sum(np.isfinite(trip.values).all(axis=1).sum() for trip in trips)
    examples = examples_of(trips, lag_s, stride=int(known) // MOST_EXAMPLES + 1)
    require_examples(study, examples, names)
    trained_on = {
        **study.provenance,
        "drivers": len(np.unique(examples.driver)),
        "hours": round(sum(len(trip.ticks) for trip in trips) * STEP_S / 3600, 2),
        "seed": seed,
    }
    models = fit(study, examples, names, Shape(len(names), lag_s, False), forecaster, seed)
    if forecaster == "net" and len(models) == 1:
        raise UnfitError(f"{study.folder}: has too little driving for the net; leave out --forecaster")
    default = models[0].name
    if enough(on_road := examples.only(examples.on_road)):
        wanted = BOTH if len(models) > 1 else "linear"
        models += fit(study, on_road, names, Shape(len(names), lag_s, True), wanted, seed)
    models = [replace(model, name=model.name.replace(default, "default"), trained_on=trained_on) for model in models]
    return sorted(models, key=lambda model: model.name)


def enough(examples: Examples) -> bool:
    return bool(np.isfinite(examples.later).sum(axis=0).min() >= FEWEST_EXAMPLES)


def require_examples(study: Study, examples: Examples, names: Sequence[str]) -> None:
    if not enough(examples):
        raise UnfitError(
            f"{study.folder}: too little of {', '.join(names)} without gaps; a forecast takes "
            f"{FEWEST_EXAMPLES * STEP_S} s in all, besides each trip's lag and {max(HORIZONS_S)} s of horizon"
        )
    if np.nanmin(examples.later) == np.nanmax(examples.later):
        raise UnfitError(f"{study.folder}: '{names[0]}' never changes, so there is nothing to forecast")


def fit(
    study: Study, examples: Examples, names: Sequence[str], shape: Shape, forecaster: str, seed: int
) -> list[Model]:
    """The linear model and, unless only that is wanted or the examples are few, the net. The one to use is first."""
    names = names[: shape.series]
    channels = channels_of(study, names)
    least, most = np.nanmin(examples.later), np.nanmax(examples.later)
    ends = (0, 1) if least >= 0 and most <= 1 else (least, most)
    means = np.nanmean(examples.later, axis=0).round(4).tolist()

    def model(family: str, fitted: Fitted) -> Model:
        settings = {
            "series": list(names),
            "lag_s": shape.lag_s,
            "range": list(map(float, ends)),
            "interval": fitted.interval.round(6).tolist(),
        }
        features = tuple(map(latest, channels))
        name = KINDS[family] + WITH_ROAD * shape.road
        errors = fitted.errors[np.isfinite((net or simpler).errors).all(axis=1)]
        scores = {"inner_rmse": rmse(errors).round(4).tolist(), "training_mean": means}
        return Model(ROLE, name, family, features, fitted.arrays, settings, {}, scores, Channels(channels).own)

    simpler = fit_linear(examples, shape)
    wanted = forecaster in ("net", BOTH) or (forecaster == "auto" and len(examples.later) >= FEWEST_FOR_NET)
    net = fit_net(examples, shape, simpler, seed) if wanted else None
    if net is None:
        return [model("linear", simpler)]
    models = [model("linear", simpler), model("tflite", net)]
    return models[::-1] if forecaster == "net" or _clearly_better(examples, net, simpler) else models


def _clearly_better(examples: Examples, net: Fitted, simpler: Fitted) -> bool:
    """The drivers that they are compared on also stopped the net's training, which flatters it: hence the margin."""
    rows = np.isfinite(net.errors).all(axis=1)
    drivers = np.unique(examples.driver[rows])
    each = [rows & (examples.driver == driver) for driver in drivers]
    ours, theirs = (np.array([rmse(one.errors[own]).mean() for own in each]) for one in (net, simpler))
    many = len(drivers) >= FEWEST_TO_COMPARE
    return bool(many and ours.mean() < CLEARLY * theirs.mean() and (ours < theirs).mean() > 2 / 3)
