"""The workload filter and the gate in `train` and `evaluate`."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from driveload.bundle.model import Model
from driveload.cli.engine_options import add_gate_option
from driveload.core.gate import GateSettings, gate_settings
from driveload.estimators.workload import PROFILE_COLUMNS, ROAD_ROWS
from driveload_tools.cli.options import some_of
from driveload_tools.evaluation.prediction_file import write_predictions
from driveload_tools.evaluation.workload import results
from driveload_tools.evaluation.workload.results import RIVALS
from driveload_tools.roles.workload import training as workload
from driveload_tools.roles.workload.evidence import CANDIDATES, FOLDS
from driveload_tools.roles.workload.report import as_text
from driveload_tools.study.study import Study

ALSO_READS = ()
FOR_TRAINING = ("evidence",)


def add_train_arguments(group: _ArgumentGroup) -> None:
    group.add_argument("--evidence", type=str.lower, choices=("auto", *CANDIDATES), help="auto: what measures best")


def train(study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
    return workload.train(study, args.seed, args.evidence or "auto")


def account(models: Sequence[Model]) -> str:
    model = models[0]
    chosen, candidates = model.scores["evidence"], model.scores.get("inner_folds", {})
    if len(candidates) > 1:
        why = "the simplest that no other clearly beats on unseen drivers"
    else:
        why = "as asked" if candidates else f"with no comparison, which takes {FOLDS} drivers who have both labels"
    lines = [f"{chosen}, {why}"]
    lines += [f"  {name:8}log loss {of['log_loss']:.4f}   AUC {of['auc']:.3f}" for name, of in candidates.items()]
    if candidates:
        lines.append("  (of the evidence alone, for choosing; `driveload evaluate` gives figures to quote)")
    lines += _steered_by(model)
    lines.append("  labels {labels}, drivers {drivers}, hours {hours:g}".format_map(model.trained_on))
    return "\n".join(lines)


def _steered_by(model: Model) -> list[str]:
    """A group's model has no chain."""
    if (transitions := model.arrays.get("transitions")) is None:
        return []
    rests = transitions[..., 0] / transitions.sum(axis=-1)
    contexts = [*zip(ROAD_ROWS, rests[:, 0], strict=True), *zip(PROFILE_COLUMNS, rests[0], strict=True)]
    moved = ", ".join(f"{name} {rest:.2f}" for name, rest in contexts if rest != rests[0, 0])
    return [f"  rests at {rests[0, 0]:.2f}; by road and profile: {moved}"] if moved else []


def add_evaluate_arguments(group: _ArgumentGroup) -> None:
    add_train_arguments(group)
    group.add_argument("--rivals", type=_rivals, default=(), metavar="NAMES", help=f"of {','.join(RIVALS)}; or all")
    group.add_argument("--contexts", action="store_true", help="also with no context, the profile, the road and both")
    add_gate_option(group, "the gate to score, also with --role distraction")  # type: ignore[arg-type]


def evaluate(opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
    gate = GateSettings(**gate_settings(*args.gate or ()))
    options = args.folds, args.seed, args.evidence or "auto", args.rivals, args.bundle, args.contexts
    scores, predictions = results.evaluate(opened(), *options, gate, labelled_only=not args.predictions)
    if args.predictions:
        write_predictions(args.predictions, predictions, "default")
    return asdict(scores), as_text(scores)


def _rivals(text: str) -> tuple[str, ...]:
    names = some_of((*RIVALS, "all"), "a rival")(text)
    return RIVALS if "all" in names else names
