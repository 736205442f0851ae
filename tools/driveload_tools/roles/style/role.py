"""The style in `train` and `evaluate`."""

from argparse import ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from driveload.bundle.model import Model
from driveload.core.errors import suggest
from driveload.estimators.style.estimator import TRUST_STEPS, part_names
from driveload.estimators.style.features import MODALITIES, PAPER_WINDOWS, WHOLE
from driveload.estimators.style.signals import HISTORY_S
from driveload_tools.cli.options import whole
from driveload_tools.evaluation.metrics import NOT_SHOWN
from driveload_tools.roles.style import training as style
from driveload_tools.roles.style.evaluation import evaluate as analyse
from driveload_tools.roles.style.report import as_text, window_in_words
from driveload_tools.study.study import Study
from driveload_tools.study.wording import spoken

ALSO_READS = ("shuffle",)
FOR_TRAINING = ("style_window",)


def add_train_arguments(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--style-window",
        type=_windows,
        action="extend",
        metavar="MODALITY=S",
        help="seconds or 'event', in place of a search; repeat it, or give 'paper' for all of the paper's",
    )


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    return style.train(study, args.seed, _recipe(args))


def account(models: Sequence[Model]) -> str:
    first, names = models[0], {model.name.removeprefix(models[0].name) for model in models}
    trained_on, windows = first.trained_on, first.settings["windows"]
    steps = [spoken(step) for step in TRUST_STEPS if names.issuperset(part_names(step))]
    standing = "" if first.beats_guess else f"\n  {NOT_SHOWN}, so only `--use style=implicit` lets it move the style"
    return (
        f"forests for {', '.join([*steps, 'preference'])}, from {sum(trained_on['events'].values())} events of "
        f"{trained_on['drivers']} driver(s); `driveload evaluate --role style` gives figures to quote\n  "
        + ", ".join(f"{name} ({window_in_words(windows[name])})" for name in trained_on["modalities"])
        + standing
    )


add_evaluate_arguments = add_train_arguments


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    study = opened()
    results = analyse(study, args.bundle or _recipe(args), args.folds, args.seed, args.shuffle, args.predictions)
    return asdict(results), as_text(results)


def _recipe(args: Namespace) -> style.Recipe:
    return style.Recipe(dict(args.style_window or ()))


def _windows(text: str) -> list[tuple[str, int]]:
    if text.lower() == "paper":
        return list(PAPER_WINDOWS.items())
    modality, _, length = (part.strip() for part in text.lower().partition("="))
    if modality not in MODALITIES:
        raise ArgumentTypeError(f"no modality '{modality}'; {suggest(modality, MODALITIES)}")
    if length == window_in_words(WHOLE):
        return [(modality, WHOLE)]
    return [(modality, whole(1, HISTORY_S, "s")(length))]
