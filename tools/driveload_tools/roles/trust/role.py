"""Trust in `train` and `evaluate`."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from driveload.bundle.model import Model
from driveload.estimators.trust import MEASURES, ROLE
from driveload_tools.cli.options import whole
from driveload_tools.evaluation.metrics import NOT_SHOWN
from driveload_tools.roles.trust import evaluation
from driveload_tools.roles.trust import training as trust
from driveload_tools.roles.trust.examples import TARGETS, gather
from driveload_tools.roles.trust.report import as_text
from driveload_tools.study.study import Study

ALSO_READS = ("shuffle",)
FOR_TRAINING = ("measures",)


def add_train_arguments(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--trust-target", type=str.lower, choices=TARGETS, help="default: the MDMT, where the study has it")
    add(
        "--measures",
        type=whole(1, len(MEASURES)),
        metavar="N",
        help="how many of the best to use (default: 3 or 7, whichever is better)",
    )


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    examples, target = gather(study, args.trust_target, trust.FEWEST_DRIVERS)
    counts = {"drivers": examples.drivers, "drives": len(examples.trust), "seed": args.seed}
    trained_on = study.provenance | counts | {"target": target, "mean": round(float(examples.trust.mean()), 3)}
    return trust.train(examples, _counts(args), args.seed).models(trained_on)


def account(models: Sequence[Model]) -> str:
    default = models[0]
    kind = next(model.name for model in models[1:] if model.family == default.family)
    ranked = zip(default.inputs, default.settings["correlations"], strict=True)
    errors = "   ".join(f"{name} {error:.2f}" for name, error in default.scores["inner_rmse"].items())
    lines = [
        f"{kind}, of {TARGETS[default.trained_on['target']]}",
        *(f"  {name:24}r {r:+.2f}" for name, r in ranked),
        "  drives {drives}, drivers {drivers}".format_map(default.trained_on),
        f"  RMSE {errors} (for choosing; `driveload evaluate --role trust` gives figures to quote)",
    ]
    if not default.beats_guess:
        lines.append(f"  {NOT_SHOWN}, so it will never steer")
    return "\n".join(lines)


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    add_train_arguments(group)
    group.add_argument("--no-sweeps", action="store_true", help="leave out the paper's sweeps, and be quicker")


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    study = opened()
    if args.bundle:
        args.bundle.model(ROLE, "default")  # before the trips are played
    examples, target = gather(study, args.trust_target, 1 if args.bundle else evaluation.FEWEST_DRIVERS)
    if args.shuffle:
        examples = examples.shuffled(args.seed)
    if args.bundle:
        results, said = evaluation.evaluate_bundle(study, examples, target, args.bundle, args.seed)
    else:
        counts = _counts(args)
        results, said = evaluation.evaluate(study, examples, target, counts, args.folds, args.seed, not args.no_sweeps)
    if args.predictions:
        evaluation.write_predictions(args.predictions, study, examples, said)
    results = replace(results, shuffled=args.shuffle)
    return asdict(results), as_text(results)


def _counts(args: Namespace) -> Sequence[int]:
    return [args.measures] if args.measures else trust.USUAL_COUNTS
