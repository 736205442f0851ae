"""The advice in `train` and `evaluate`."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from joblib import delayed

from driveload.bundle.model import Model
from driveload.core.errors import UserError
from driveload_tools.cli.options import listed, whole
from driveload_tools.families.regressors import KINDS
from driveload_tools.roles.advice import evaluation, training
from driveload_tools.roles.advice.evaluation import as_text
from driveload_tools.study.study import Study, UnfitError
from driveload_tools.study.workers import parallel

FEWEST_ROWS, MOST_ROWS = 10, 10_000
ALSO_READS = ("shuffle",)
FOR_TRAINING = ("shuffle", "generated")


def add_train_arguments(group: _ArgumentGroup) -> None:
    """It has none."""


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    if not args.only:
        raise UnfitError("its score needs no model; --only advice fits the learnt ones")
    return [training.as_model(kind, training.for_the_car(kind, args.seed), args.seed) for kind in KINDS]


def account(models: Sequence[Model]) -> str:
    agreeing = ", ".join(f"{model.name} in {model.scores['cases_as_the_score']}" for model in models)
    return (
        "learnt from generated levels, not from the study\n"
        f"  of the 81 cases, they advise as the score does: {agreeing}; choose one with --use advice=NAME"
    )


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--generated",
        type=_sizes,
        default=evaluation.SIZES,
        metavar="N,...",
        help=f"how many rows to learn from (default: {','.join(map(str, evaluation.SIZES))})",
    )


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    if args.predictions:
        raise UserError("the advice is scored on generated levels, so no trip has predictions; drop --predictions")
    cases = evaluation.of_the_scores()
    if args.bundle:
        results = evaluation.Results(cases | evaluation.of_bundle(args.bundle), [], False)
    else:
        cases |= {} if args.shuffle else evaluation.of_fresh_models(args.seed)
        trials = evaluation.trials(args.generated, args.seed, args.shuffle)
        with parallel(args.jobs, args.cluster, Path()) as run:
            results = evaluation.Results(cases, list(run(map(delayed(evaluation.score), trials))), args.shuffle)
    return asdict(results), as_text(results)


def _sizes(text: str) -> list[int]:
    return sorted({*map(whole(FEWEST_ROWS, MOST_ROWS), listed(text))})
