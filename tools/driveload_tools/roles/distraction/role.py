"""Distraction in `train` and `evaluate`."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from driveload.bundle.model import Model
from driveload.core.errors import UserError, suggest
from driveload.core.gate import GateSettings, gate_settings
from driveload.estimators.distraction.estimator import DISTRACTED, ROLE
from driveload.estimators.distraction.inputs import sensor_of
from driveload.storage.drivers import identity
from driveload_tools.evaluation.prediction_file import write_predictions
from driveload_tools.roles.distraction import evaluation, report
from driveload_tools.roles.distraction import training as distraction
from driveload_tools.roles.distraction.comparison import PROTOCOLS, USUAL, compare
from driveload_tools.roles.distraction.evaluation import ALL, SETS, fold_bundles, judge
from driveload_tools.roles.distraction.measures import WINDOWS_S, drivers_with_tasks, train_network
from driveload_tools.roles.distraction.report import as_text
from driveload_tools.study.study import Study

ALSO_READS = ("gate",)
FOR_TRAINING = ("windows", "splits")


def add_train_arguments(group: _ArgumentGroup) -> None:
    group.add_argument("--personal", metavar="DRIVER", help="also a model for this driver of the study")


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    drivers_with_tasks(study)
    people = [None, *([_position(study, args.personal)] if args.personal else [])]
    drivers = distraction.gather(study)
    models = [*chain(*(distraction.fit(study, drivers, args.seed, person) for person in people)), train_network(study)]
    trained_on = distraction.trained_on(study, [each.trip for each in chain(*drivers)], args.seed)
    return [replace(model, trained_on=trained_on) for model in models]


def account(models: Sequence[Model]) -> str:
    default = models[0]
    kinds = dict.fromkeys(model.settings["kind"] for model in models if "kind" in model.settings)
    names = dict.fromkeys(model.name.partition("+")[0] for model in models)
    return (
        f"{' and '.join(kinds)}, from {', '.join(dict.fromkeys(map(sensor_of, default.features)))}\n"
        f"  for --use {ROLE}=NAME: {', '.join(names)}; `driveload evaluate --role {ROLE}` gives figures to quote\n"
        + "  drivers {drivers}, hours {hours:g}, of which with a task {task_hours:g}".format_map(default.trained_on)
    )


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--no-comparison", action="store_true", help="only the default model, without the paper's")
    add("--windows", type=int, nargs="+", choices=WINDOWS_S, default=WINDOWS_S, help="of the paper's models, in s")
    add("--splits", type=str.lower, nargs="+", choices=PROTOCOLS, default=USUAL, help="how those are trained")


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    gate = GateSettings(**gate_settings(*args.gate or ()))
    study = opened()
    if args.bundle:
        args.bundle.model(ROLE, "default")
        drivers_with_tasks(study)
    parts = [(study, bytes(args.bundle.content))] if args.bundle else fold_bundles(study, args.folds, args.seed)
    sets = judge(parts, list(SETS), gate)
    if args.predictions:
        said = {name: [evaluation.as_prediction(t, t.level) for t in chain(*own)] for name, own in sets.items()}
        write_predictions(args.predictions, said, ALL)
    folds = None if args.bundle else len(parts)
    results = evaluation.score(sets, folds, study.simulated, args.seed)
    found, text = asdict(results), as_text(results)
    if folds is None or args.no_comparison:
        return found, text
    default = {trip.seconds.trip: (trip.p, trip.level == DISTRACTED) for trip in chain(*sets[ALL])}
    comparison = compare(study, folds, args.seed, default, args.windows, args.splits)
    return {**found, "comparison": asdict(comparison)}, f"{text}\n\n{report.comparison_as_text(comparison)}"


def _position(study: Study, name: str) -> int:
    known = [identity(each) for each in study.names]
    if identity(name) not in known:
        raise UserError(f"--personal: {study.folder} has no driver '{name}'; {suggest(name, study.names)}")
    return known.index(identity(name))
