"""Removes all of a driver's data from a data folder or a study: their trips, learnt habits, table rows and reports."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from driveload.api import Client, LostError
from driveload.cli.engine_options import add_config_option, config_of
from driveload.cli.status import configured_socket
from driveload.core.errors import UserError
from driveload.core.paths import user_path
from driveload.core.text import for_terminal
from driveload.service.mentions import add_mentions
from driveload.storage.folder import FolderInUseError, default_data_folder
from driveload.storage.forgetting import DriverData, find_driver_data, hold_back_later_drives, holding
from driveload.storage.forgotten import Forgotten

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("driver", metavar="DRIVER", help="the driver's name")
    add_config_option(parser)
    parser.add_argument("--data", type=Path, metavar="DIR", help="a data folder or a study (default: that of `run`)")
    parser.add_argument("--socket", metavar="PATH", help="of a runtime that is using DIR (default: that of `run`)")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    parser.add_argument(
        "--reuse-name", action="store_true", help="remove nothing, but let a study take drives of this name again"
    )


def run(args: Namespace) -> None:
    folder = user_path(args.data or config_of(args).data or default_data_folder())
    if args.reuse_name:
        Forgotten(folder).free(args.driver)
        log.info("drives of this name can be pulled and imported again; those that were forgotten stay gone")
        return
    try:
        with holding(folder):
            found = _confirmed(folder, args)
            found.remove()
    except FolderInUseError:
        if (listed := _through_its_runtime(folder, args)) is None:
            raise
        found = listed
    log.info(
        "removed%s; copies elsewhere (on boards, in other studies, in backups) and trained models are not reached",
        ", except as noted above" if found.doubts else "",
    )


def _through_its_runtime(folder: Path, args: Namespace) -> DriverData | None:
    """None if the runtime that answers, if any, is not this folder's."""
    with Client(args.socket or configured_socket(args)) as car:
        try:
            storage = car.status()["storage"]
        except LostError:
            return None
        if not storage or folder.resolve() not in (held := Path(storage["folder"]).resolve(), held / "trips"):
            return None
        if folder.resolve() != held:
            folder = held  # since the runtime clears all of it
        found = _confirmed(folder, args)
        # The runtime removes what it may still be writing. The rest is too much work for it, and is done here.
        try:
            its_own = set(find_driver_data(args.driver, folder).files)
        except UserError:  # only tables and reports have the name
            its_own = set()
        replace(found, files=[file for file in found.files if file not in its_own]).remove()
        if its_own:
            car.forget(args.driver)
    return found


def _confirmed(folder: Path, args: Namespace) -> DriverData:
    found = find_driver_data(args.driver, folder, add_mentions)
    hold_back_later_drives(found, args.driver, folder)
    _confirm(found, args.yes)
    return found


def _confirm(found: DriverData, yes: bool) -> None:
    for file in found.files:
        print(for_terminal(str(file)), flush=True)
    for change in found.changes:
        print(for_terminal(f"{change.file}: {change.what}"), flush=True)
    for doubt in found.doubts:
        log.warning("%s", for_terminal(doubt))
    if yes:
        return
    if not sys.stdin.isatty():
        raise UserError("nothing was removed; add --yes to do this for good")
    print("Remove all this for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was removed")
