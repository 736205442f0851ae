"""Quantises a training run into a bundle, and refuses one that does not agree with the float model."""

import argparse
import logging
import re
from pathlib import Path

from driveload.bundle.container import MAGIC
from driveload.bundle.loading import Bundle, load_bundle
from driveload.core.errors import UserError, suggest
from driveload.estimators.table import ROLES
from driveload.storage.outputs import Kind, begins, check_output, write_output
from driveload_tools.bundling import make_bundle
from driveload_tools.training_run import dropped_from, load_run

log = logging.getLogger(__name__)

BUNDLE = Kind("a bundle", begins(re.escape(MAGIC)), private=False, editable=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder that `train` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the .dlm file to write")
    parser.add_argument(
        "--drop",
        type=str.lower,
        action="append",
        default=[],
        metavar="ROLE",
        help="leave this role out; otherwise one that RUN lacks is kept from BUNDLE, or else from the starter",
    )


def run(args: argparse.Namespace) -> None:
    check_output(args.out, BUNDLE)
    models, earlier = load_run(args.run), [*_replaced(args.out), load_bundle()]
    roles = {"workload", *ROLES, *(model.role for model in models)}
    for role in args.drop:
        if role not in roles:
            raise UserError(f"--drop {role}: no such role; {suggest(role, sorted(roles))}")
    content = make_bundle(models, str(args.run), earlier, {*args.drop, *dropped_from(args.run)})
    write_output(args.out, BUNDLE, content)
    log.info("wrote %s, %d kB", args.out, len(content) // 1000)


def _replaced(path: Path) -> list[Bundle]:
    if not (path.exists() and path.stat().st_size):
        return []
    try:
        return [load_bundle(path)]
    except UserError as error:
        log.warning("%s; none of its models can be kept", error)
        return []
