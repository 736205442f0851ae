"""The commands on stored trips."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from driveload.cli.install import Board, add_board_options
from driveload.cli.options import add_study_options, wanted_study
from driveload.core.errors import UserError
from driveload.storage.folder import DataFolder
from driveload.storage.schema import AMENDED
from driveload.storage.sending import Sender
from driveload.storage.trip import Trip, prompts_in
from driveload.storage.writer import change_header


def amend(path: Path, wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    """Sets any of "driver", "condition" and "phase". Returns the old values of those that changed."""
    with Trip(path) as trip:
        header = trip.header
        # Practice gives no labels, so another phase changes them. The raw edges stay, so that can be undone.
        prompts = prompts_in(trip, wanted["phase"]) if wanted.get("phase", header.phase) != header.phase else []
    present = {"driver": header.driver.name, "condition": header.condition, "phase": header.phase}
    was = {key: present[key] for key in wanted if wanted[key] != present[key]}
    if was:
        values: dict[str, Any] = {key: wanted[key] for key in was}
        if "driver" in was:  # the norms stay, since the states rest on them
            values["driver"] = header.driver.to_json() | {"name": wanted["driver"]}
        note = {"at": datetime.now(UTC).isoformat(timespec="seconds"), "was": was}
        values["notes"] = {**header.notes, AMENDED: [*header.notes.get(AMENDED, []), note]}
        change_header(path, values, [prompt.label for prompt in prompts if prompt.label] if prompts else None)
    return was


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
