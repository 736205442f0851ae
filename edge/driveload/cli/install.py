"""Checks a bundle and makes it this board's model, at once if the runtime is running. The previous one is kept."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from driveload.bundle.changes import changes
from driveload.bundle.loading import bundle_from, load_bundle
from driveload.bundle.networks import run_self_tests
from driveload.cli.board import Board, add_board_options

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a .dlm file, or - for standard input")
    add_board_options(parser)


def run(args: Namespace) -> None:
    board = Board(args)
    bundle = bundle_from(sys.stdin.buffer, "standard input") if args.bundle == "-" else load_bundle(Path(args.bundle))
    if not run_self_tests(bundle.models, bundle.origin):
        log.warning("no TFLite interpreter is installed, so this bundle's networks are untested and will not run")
    before = board.installed.choose().bundle
    if board.install(bundle):
        board.announce(bundle, f"installed {bundle.checksum}", changes(before.models, bundle.models))
    else:
        board.announce(bundle, f"{bundle.checksum} was installed already", changes(bundle.models, bundle.models))
