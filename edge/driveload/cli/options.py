"""The options that several commands share."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from driveload.sources.recording import Recording, open_recording
from driveload.vehicles.catalog import load_vehicle

log = logging.getLogger(__name__)


def add_recording_options(parser: ArgumentParser) -> None:
    parser.add_argument("--vehicle", metavar="V", help="a built-in profile's name, or a profile's file")
    parser.add_argument(
        "--interface",
        action="append",
        default=[],
        metavar="NAME",
        help="the log's interface or channel for each of the profile's buses, in order (default: found by its ids)",
    )


def recording_from(args: Namespace) -> Recording:
    """Opens `args.input` as the options of `add_recording_options` say."""
    vehicle = load_vehicle(args.vehicle) if args.vehicle else None
    return open_recording(Path(args.input), vehicle, args.interface)


def report_counts(what: str, counts: Mapping[str, int]) -> None:
    if listed := ", ".join(f"{name} {count}" for name, count in counts.items() if count):
        log.warning("%s: %s", what, listed)
