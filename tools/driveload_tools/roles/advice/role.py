"""The advice on which assistance to offer: the options, and the ways in from `train` and `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joblib import delayed

from driveload.bundle.model import Model
from driveload.core.errors import UserError
from driveload_tools.evaluation.tables import Results
from driveload_tools.families.regressors import KINDS
from driveload_tools.roles.advice import evaluation, training
from driveload_tools.roles.options import (
    SHUFFLE,
    Option,
    each_of,
    whole,
)
from driveload_tools.roles.table import EvaluationRequest, Role
from driveload_tools.study.study import Study
from driveload_tools.study.workers import parallel

FEWEST_ROWS, MOST_ROWS = 10, 10_000


def _sizes(value: object) -> list[int]:
    return sorted(set(each_of(whole(FEWEST_ROWS, MOST_ROWS))(value)))


@dataclass(frozen=True)
class TrainOptions:
    """It has none."""


@dataclass(frozen=True)
class EvaluateOptions:
    shuffle: bool = SHUFFLE._replace(for_training=True).field(False)
    generated: Sequence[int] = Option(
        _sizes,
        f"how many rows to learn from (default: {','.join(map(str, evaluation.SIZES))})",
        "N,...",
        for_training=True,
    ).field(evaluation.SIZES)


def train(study: Study, options: TrainOptions, seed: int, earlier: Sequence[Model]) -> list[Model]:
    return [training.as_model(kind, training.for_the_car(kind, seed), seed) for kind in KINDS]


def describe(models: Sequence[Model]) -> str:
    agreeing = ", ".join(f"{model.name} in {model.scores['cases_as_the_score']}" for model in models)
    return (
        "learnt from generated levels, not from the study\n"
        f"  of the 81 cases, they advise as the score does: {agreeing}; choose one with --use advice=NAME"
    )


def evaluate(request: EvaluationRequest, options: EvaluateOptions) -> Results:
    if request.predictions:
        raise UserError("the advice is scored on generated levels, so no trip has predictions; drop --predictions")
    cases, agreements = evaluation.of_the_scores(), []
    if request.bundle:
        cases |= evaluation.of_bundle(request.bundle)
    else:
        cases |= {} if options.shuffle else evaluation.of_fresh_models(request.seed)
        experiments = evaluation.experiments(options.generated, request.seed, options.shuffle)
        with parallel(request.jobs, request.cluster, Path()) as run:
            agreements = list(run(map(delayed(evaluation.score), experiments)))
    return evaluation.results_of(evaluation.AdviceScores(cases, agreements, options.shuffle))


ROLE = Role(
    TrainOptions,
    train,
    describe,
    EvaluateOptions,
    evaluate,
    why_only_by_name="its score needs no model; --only advice fits the learnt ones",
)
