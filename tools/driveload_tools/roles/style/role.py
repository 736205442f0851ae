"""The preferred driving style: the options, and the ways in from `train` and `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driveload.bundle.model import Model
from driveload.core.errors import suggest
from driveload.estimators.style.estimator import TRUST_STEPS, part_names
from driveload.estimators.style.features import MODALITIES, PAPER_WINDOWS, WHOLE
from driveload.estimators.style.signals import HISTORY_S
from driveload_tools.evaluation.metrics import NOT_SHOWN
from driveload_tools.evaluation.tables import Results
from driveload_tools.roles.options import (
    SHUFFLE,
    BadValueError,
    Option,
    as_list,
    whole,
)
from driveload_tools.roles.style import evaluation, report
from driveload_tools.roles.style import training as style
from driveload_tools.roles.style.report import window_in_words
from driveload_tools.roles.table import EvaluationRequest, Role
from driveload_tools.study.study import Study
from driveload_tools.study.wording import spoken


def _windows(value: object) -> tuple[tuple[str, int], ...]:
    """From 'paper', MODALITY=S, a list of those, or a dict. Of two lengths for a modality, the later holds."""
    texts = [f"{key}={length}" for key, length in value.items()] if isinstance(value, Mapping) else as_list(value)
    return tuple(window for text in texts for window in _windows_in(str(text).lower()))


def _windows_in(text: str) -> list[tuple[str, int]]:
    if text == "paper":
        return list(PAPER_WINDOWS.items())
    modality, _, length = (part.strip() for part in text.partition("="))
    if modality not in MODALITIES:
        raise BadValueError(f"no modality '{modality}'; {suggest(modality, MODALITIES)}")
    return [(modality, WHOLE if length == window_in_words(WHOLE) else whole(1, HISTORY_S, "s")(length))]


@dataclass(frozen=True)
class TrainOptions:
    style_window: Sequence[tuple[str, int]] = Option(
        _windows,
        "seconds or 'event', in place of a search; repeat it, or give 'paper' for all of the paper's",
        "MODALITY=S",
        "repeated",
        for_training=True,
    ).field(())


@dataclass(frozen=True)
class EvaluateOptions(TrainOptions):
    shuffle: bool = SHUFFLE.field(False)


def train(study: Study, options: TrainOptions, seed: int, earlier: Sequence[Model]) -> list[Model]:
    return style.train(study, seed, style.Recipe(dict(options.style_window)))


def describe(models: Sequence[Model]) -> str:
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


def evaluate(request: EvaluationRequest, options: EvaluateOptions) -> Results:
    source = request.bundle or style.Recipe(dict(options.style_window))
    scores = evaluation.evaluate(
        request.study, source, request.folds, request.seed, options.shuffle, request.predictions
    )
    return report.results_of(scores)


ROLE = Role(TrainOptions, train, describe, EvaluateOptions, evaluate, report.section)
