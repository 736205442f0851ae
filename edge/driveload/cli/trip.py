"""The commands on stored trips."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from driveload.cli.install import Board, add_board_options
from driveload.cli.options import add_study_options, wanted_study
from driveload.core.errors import UserError
from driveload.storage.folder import DataFolder
from driveload.storage.sending import Sender
from driveload.storage.writer import amend


def add_correct_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trip", type=Path, metavar="FILE", help="a trip that has ended")
    add_study_options(parser)


def correct(args: Namespace) -> None:
    """Puts right a trip's driver, condition or phase. The old values are kept in the notes of its header."""
    wanted = wanted_study(args, {})
    was = amend(args.trip, wanted)
    for key, value in wanted.items():
        print(f"{key}: {_shown(value)} ({f'was {_shown(was[key])}' if key in was else 'unchanged'})")


def _shown(value: str | None) -> str:
    return "none" if value is None else repr(value)


def add_send_arguments(parser: ArgumentParser) -> None:
    add_board_options(parser, socket=False)


def send(args: Namespace) -> None:
    """The board's end of `pull`, which runs it over ssh. It talks on standard input and output."""
    folder = DataFolder(Board(args).data, visitor=True)
    if not folder.trips.is_dir():
        raise UserError(f"{folder.path}: no runtime has recorded here; log in as its user, or give --config or --data")
    next(folder.trips.iterdir(), None)  # another user's folder must be an error, and not seem empty
    Sender(folder, sys.stdin.buffer, sys.stdout.buffer).serve()
