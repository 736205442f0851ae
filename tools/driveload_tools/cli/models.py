"""The commands `train` and `evaluate`. Each option is a keyword of the function of that name."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driveload.core.errors import UserError
from driveload_tools.cli.options import add_study_options, argument_type, seed
from driveload_tools.evaluation.tables import SIMULATED
from driveload_tools.library import evaluating, training
from driveload_tools.roles.options import Option, flag_of, options_of
from driveload_tools.roles.table import NAMES, all_roles

log = logging.getLogger(__name__)


def add_train_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="a folder of trips")
    add("--out", type=Path, required=True, metavar="RUN", help="a new folder, or a run to train again")
    add("--seed", type=seed, default=0, metavar="N", help="default: 0")
    add(
        "--group",
        type=argument_type(_group),
        action="append",
        default=[],
        metavar="NAME=CHANNEL,...",
        help="more channels, with what is derived from them, as evidence for the default filter; repeat for each group",
    )
    add(
        "--only",
        type=str.lower,
        action="append",
        metavar="ROLE",
        help=f"train this role ({', '.join(NAMES)}) or group, and keep the rest of RUN as it is",
    )
    add(
        "--drop",
        type=str.lower,
        action="append",
        default=[],
        metavar="ROLE",
        help="take this role or group out of RUN and its bundle; otherwise one that STUDY cannot teach is kept",
    )
    add_study_options(parser)
    _add_role_options(parser, "", {name: options_of(role.train_options) for name, role in all_roles().items()})


def train(args: Namespace) -> None:
    """Fits models to a study's labels, and writes a training run."""
    names = [name for name, _ in args.group]
    for name in names:
        if names.count(name) > 1:
            raise UserError(f"--group {name} is given twice; list all of its channels at once")
    keywords: dict[str, Any] = {**vars(args), "group": dict(args.group)}
    print(training.train(**keywords))


def add_evaluate_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, nargs="?", metavar="STUDY", help="a folder of trips; --role advice needs none")
    add("--role", type=str.lower, choices=NAMES, help="default: workload, or forecast where there are only ratings")
    add("--folds", type=int, default=5, metavar="N", help="folds by driver (default: %(default)s)")
    add("--seed", type=seed, default=0, help="for the folds, training, messages and intervals")
    add("--model", type=Path, metavar="BUNDLE", help="score this bundle instead of training")
    add("--predictions", type=Path, metavar="FILE", help="write each score as CSV")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add_study_options(parser)
    _add_role_options(parser, "with --role ", evaluating.OPTIONS)


def evaluate(args: Namespace) -> None:
    """Scores a role's models on held-out drivers, as the car would run them."""
    results = evaluating.evaluate(**{name: value for name, value in vars(args).items() if name != "json"})
    if args.json and results.details.get("simulated"):
        log.warning(SIMULATED)
    print(json.dumps(results.details, allow_nan=False) if args.json else results)


def _group(text: str) -> tuple[str, list[str]]:
    name, _, channels = text.partition("=")
    [group] = training.read_groups({name: channels}).items()
    return group


def _add_role_options(parser: ArgumentParser, prefix: str, by_role: Mapping[str, Mapping[str, Option]]) -> None:
    """In `--help`, each option stands under the roles that have it."""
    by_heading: dict[str, dict[str, Option]] = defaultdict(dict)
    for options in by_role.values():
        for name, option in options.items():
            heading = " or ".join(role for role in by_role if name in by_role[role])
            by_heading[heading].setdefault(name, option)
    for heading, options in by_heading.items():
        group = parser.add_argument_group(prefix + heading)
        for name, option in options.items():
            group.add_argument(flag_of(name), help=option.help, **_argparse_keywords(option))


def _argparse_keywords(option: Option) -> dict[str, Any]:
    def as_typed(text: str) -> str:
        option.parse(text)  # so that a mistake is a usage error; the function reads the text again
        return text

    if option.form == "flag":
        return {"action": "store_true"}
    forms: dict[str, dict[str, str]] = {"single": {}, "repeated": {"action": "append"}, "several": {"nargs": "+"}}
    return {"type": argument_type(as_typed), "metavar": option.metavar, **forms[option.form]}
