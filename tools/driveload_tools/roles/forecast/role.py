"""The forecast in `train` and `evaluate`."""

from argparse import ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from driveload.bundle import container
from driveload.bundle.model import Model, flatten
from driveload.estimators.forecast import HORIZONS_S, KINDS, LAGS_S, WITH_ROAD, WORKLOAD
from driveload_tools.cli.options import listed
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.forecast import evaluation
from driveload_tools.roles.forecast import training as forecast
from driveload_tools.roles.forecast.report import as_text
from driveload_tools.roles.forecast.series import MOST_SERIES, can_have_filter, gather, require_length, series_of
from driveload_tools.roles.workload.training import default_filter
from driveload_tools.study.study import Study

ALSO_READS = ("evidence",)
FOR_TRAINING = ("series", "forecaster", "evidence")


def add_train_arguments(group: _ArgumentGroup) -> None:
    _add_shared(group)
    group.add_argument(
        "--lag", type=int, choices=LAGS_S, default=max(LAGS_S), help="seconds of the past (default: %(default)s)"
    )


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    parts = default_filter(earlier)
    names = series_of(study, args.series, bool(parts))
    require_length(study, args.lag)
    trips = gather(study, names, container.pack(*flatten(map(quantise, parts))))
    return forecast.train(study, names, trips, args.lag, args.forecaster or "auto", args.seed)


def account(models: Sequence[Model]) -> str:
    default = models[0]
    first, *others = default.settings["series"]
    past = f"{default.settings['lag_s']} s of its past" + f" and of {', '.join(others)}" * bool(others)
    lines = [f"{KINDS[default.family]}, of {first} from {past}"]
    for model in models:
        name = KINDS[model.family] + " with the road" * model.name.endswith(WITH_ROAD)
        errors = zip(model.scores["inner_rmse"], HORIZONS_S, strict=True)
        lines.append(f"  {name:22}RMSE " + "   ".join(f"{error:.3f} at {ahead} s" for error, ahead in errors))
    lines.append("  (for choosing; `driveload evaluate --role forecast` gives figures to quote)")
    if first != WORKLOAD or others:
        needed = ", ".join(name for name in (first, *others) if name != WORKLOAD)
        lines.append(f"  in the car it is null without the channels: {needed}")
    return "\n".join(lines)


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    _add_shared(group)


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    study = opened()
    if args.bundle:
        results, tried = evaluation.evaluate_bundle(study, args.bundle, args.seed)
    else:
        names, net = series_of(study, args.series, can_have_filter(study)), args.forecaster != "linear"
        results, tried = evaluation.evaluate(study, names, args.folds, args.seed, net, args.evidence or "auto")
    if args.predictions:
        evaluation.write_predictions(args.predictions, tried)
    return asdict(results), as_text(results)


def _add_shared(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--series",
        type=_series,
        default=(),
        metavar="NAME,...",
        help="what to forecast, then what else from: workload, rating or channels",
    )
    group.add_argument(
        "--forecaster", type=str.lower, choices=forecast.FORECASTERS, help="linear leaves out the net, and is quicker"
    )


def _series(text: str) -> tuple[str, ...]:
    names = listed(text.lower())
    if len(names) > MOST_SERIES:
        raise ArgumentTypeError(f"give 1 to {MOST_SERIES} names, as in rating,cognitive,visual")
    return names
