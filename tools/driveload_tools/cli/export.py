"""Quantises a training run into a bundle, and refuses one that does not agree with the float model."""

import argparse
from pathlib import Path

from driveload_tools.bundling import export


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
    export(args.run, args.out, drop=args.drop)
