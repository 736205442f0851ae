"""The profile in `train` and `evaluate`."""

from argparse import ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from driveload.bundle.model import Model
from driveload.core.channels import DRIVING
from driveload.estimators.profile.filter import FORMS, MOST_COST
from driveload.estimators.profile.windows import LONGEST_S, SHORTEST_S, USUAL_S
from driveload_tools.cli.options import listed, some_of, whole
from driveload_tools.families.deep import require_keras
from driveload_tools.roles.profile import evaluation
from driveload_tools.roles.profile import training as profile
from driveload_tools.roles.profile.report import as_text
from driveload_tools.roles.profile.training import CLASSIFIERS, Recipe
from driveload_tools.study.study import Study

MOST_EPOCHS = 100_000
PAPER_WINDOWS = (5, 10, 20, 30, 60, 90)
_SETTINGS = ("sequence_filter", "cost", "signals", "epochs")
_window, _signals = whole(SHORTEST_S, LONGEST_S, "s"), some_of(DRIVING, "one of the seven signals")
_CLASSIFIER = f"{', '.join(CLASSIFIERS)} or FILE.tflite"
ALSO_READS = ("shuffle",)
FOR_TRAINING = ("classifier", "window", *_SETTINGS)


def add_train_arguments(group: _ArgumentGroup) -> None:
    group.add_argument("--classifier", type=_classifier, metavar="NAME", help=f"{_CLASSIFIER} (default: the first)")
    group.add_argument("--window", type=_window, metavar="S", help=f"{SHORTEST_S} to {LONGEST_S} (default: {USUAL_S})")
    _add_settings(group)


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    return profile.train(study, args.seed, Recipe(**_given(args, *FOR_TRAINING)))


def account(models: Sequence[Model]) -> str:
    model = models[0]
    learnt = "windows {windows}, drivers {profiles}" if "windows" in model.trained_on else "from {file}"
    return (
        f"{model.settings['classifier']} on {model.features[0].window} s of "
        f"{', '.join(feature.channel for feature in model.features)}\n"
        f"  {learnt.format_map(model.trained_on)}; `driveload evaluate --role profile` says whether it beats chance"
    )


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--classifier", type=_classifier, action="append", metavar="NAME", help=f"{_CLASSIFIER}; repeat for several")
    add("--window", type=_windows, action="extend", metavar="S,...", help="default: the paper's 5,10,20,30,60,90")
    _add_settings(group)


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    study = opened()
    if "inception" in (args.classifier or ()):
        require_keras("InceptionTime")
    usual = Recipe(**_given(args, *_SETTINGS))
    recipes = [
        replace(usual, classifier=classifier, window=window)
        for classifier in dict.fromkeys(args.classifier or CLASSIFIERS[:1])
        for window in sorted({*(args.window or ([USUAL_S] if isinstance(classifier, Path) else PAPER_WINDOWS))})
    ]
    results, trials = evaluation.evaluate(study, args.bundle or recipes, args.folds, args.seed, args.shuffle)
    if args.predictions:
        evaluation.write_predictions(args.predictions, trials)
    return asdict(results), as_text(results)


def _add_settings(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--sequence-filter", type=str.lower, choices=FORMS, help="over the windows' scores (default: the first)")
    add("--cost", type=_cost, metavar="X", help="of too low a profile, where too high a one costs 1 (default: 1)")
    add("--signals", type=_signals, metavar="NAMES", help="to use beside speed (default: those that most cars have)")
    add("--epochs", type=whole(1, MOST_EPOCHS), metavar="N", help=f"for InceptionTime (default: {Recipe().epochs})")


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _classifier(text: str) -> str | Path:
    if text.lower().endswith(".tflite"):
        return Path(text)
    name = text.lower().removesuffix("time")
    if name not in CLASSIFIERS:
        raise ArgumentTypeError(f"give {_CLASSIFIER}")
    return name


def _windows(text: str) -> list[int]:
    return [*map(_window, listed(text))]


def _cost(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and 1 <= float(text) <= MOST_COST):
        raise ArgumentTypeError(f"give a number from 1 to {MOST_COST}, such as 1.5")
    return float(text)
