"""Builds the arm64 wheel, for a Pi 5, a Jetson or a system in use, with its libraries and a script to install them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from shutil import copy

from driveload.storage.files import scratch_folder
from driveload_tools.image.host import COMPILING, check_new, checkout, require
from driveload_tools.image.wheel import driveload_wheel, library_wheels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, to copy to the board")


def run(args: Namespace) -> None:
    out = args.out.expanduser()
    check_new(out)
    require(COMPILING)
    with scratch_folder(out.parent) as folder:
        draft = folder / "wheels"
        draft.mkdir()
        for path in driveload_wheel(), *library_wheels().iterdir(), checkout() / "board" / "install":
            copy(path, draft)
        check_new(out)
        draft.rename(out)
    print(f"copy {out} to the board, and there run: sudo sh {out.name}/install --vehicle V")
