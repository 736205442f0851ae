"""Scores a role's models on held-out drivers, as the car would run them."""

import argparse
import json
import logging
from functools import cache, partial
from pathlib import Path
from typing import Any

from driveload.bundle.loading import load_bundle
from driveload.core.errors import UserError
from driveload.storage.outputs import check_output
from driveload_tools.cli.options import add_study_options, seed, study_from
from driveload_tools.evaluation.prediction_file import PREDICTIONS
from driveload_tools.evaluation.text import SIMULATED
from driveload_tools.roles.forecast.series import can_have_filter, has_ratings
from driveload_tools.roles.table import ROLES
from driveload_tools.study.study import Study

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, nargs="?", metavar="STUDY", help="a folder of trips; --role advice needs none")
    add("--role", type=str.lower, choices=ROLES, help="default: workload, or forecast where there are only ratings")
    add("--folds", type=int, default=5, metavar="N", help="folds by driver (default: %(default)s)")
    add("--seed", type=seed, default=0, help="for the folds, training, messages and intervals")
    add("--model", type=Path, metavar="BUNDLE", help="score this bundle instead of training")
    add("--predictions", type=Path, metavar="FILE", help="write each score as CSV")
    shuffling = ", ".join(name for name, role in ROLES.items() if "shuffle" in role.ALSO_READS)
    add("--shuffle", action="store_true", help=f"permute the labels at random, to show chance ({shuffling})")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add_study_options(parser)
    for name, role in ROLES.items():
        role.add_evaluate_arguments(parser.add_argument_group(f"with --role {name}"))


def run(args: argparse.Namespace) -> None:
    if args.predictions:
        check_output(args.predictions, PREDICTIONS)
    study = cache(partial(_opened, args))
    role = args.role or _usual_role(study())
    _refuse_unread_options(role, args)
    args.bundle = load_bundle(args.model) if args.model else None
    results, text = ROLES[role].evaluate(study, args)
    print(json.dumps(results, allow_nan=False) if args.json else text)


def _opened(args: argparse.Namespace) -> Study:
    if not args.study:
        raise UserError("give a STUDY, which is a folder of trips; only --role advice needs none")
    study = study_from(args) if args.model else study_from(args).for_holding_out()
    if args.model:
        log.warning("%s: the scores mean something only if it was not trained on any of these drivers", args.model)
    if args.json and study.simulated:
        log.warning(SIMULATED)
    return study


def _usual_role(study: Study) -> str:
    if can_have_filter(study) or not has_ratings(study):
        return "workload"
    log.info("%s has ratings but no signals of driving, so it is the forecast that is scored", study.folder)
    return "forecast"


def _refuse_unread_options(chosen: str, args: argparse.Namespace) -> None:
    """Or `--shuffle`, say, would print scores that look shuffled and are not."""
    defaults: dict[str, Any] = {"shuffle": False}
    reads = {}
    for name, role in ROLES.items():
        parser = argparse.ArgumentParser()
        role.add_evaluate_arguments(parser.add_argument_group())
        own = vars(parser.parse_args([]))
        defaults, reads[name] = defaults | own, {*own, *role.ALSO_READS}
    for option in (option for option, default in defaults.items() if getattr(args, option) != default):
        flag = f"--{option.replace('_', '-')}"
        if option not in reads[chosen]:
            roles = " or ".join(name for name in ROLES if option in reads[name])
            raise UserError(f"{flag} is not for {chosen}; drop it, or give --role {roles}")
        if args.model and option in ROLES[chosen].FOR_TRAINING:
            raise UserError(f"{flag} is for training, and --model is trained already; drop one")
