"""Returns to the model that this board had before, at once if the runtime is running. A second rollback undoes it."""

from argparse import ArgumentParser, Namespace

from driveload.bundle.changes import changes
from driveload.bundle.loading import STARTER
from driveload.cli.board import Board, add_board_options


def add_arguments(parser: ArgumentParser) -> None:
    add_board_options(parser)


def run(args: Namespace) -> None:
    board = Board(args)
    before = board.installed.choose().bundle
    bundle = board.installed.roll_back()
    done = f"rolled back to {'the starter, ' * (bundle.origin == str(STARTER))}{bundle.checksum}"
    board.announce(bundle, done, changes(before.models, bundle.models))
