"""Runs the car's engine on recordings, and says how often the gate was open, how long messages waited, and why."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from driveload.cli.engine_options import add_estimate_options, overridden, recording_opener
from driveload.cli.gate_option import add_gate_option, gate_settings
from driveload.cli.gate_tables import each_recording, side_by_side
from driveload.cli.options import add_recording_options
from driveload.core.errors import UserError
from driveload.core.gate import CAUTIONS, GateSettings
from driveload.core.gate_summary import MESSAGE, Tally, summarise
from driveload.core.messages import PRIORITIES
from driveload.core.text import for_terminal
from driveload.service.config import Config
from driveload.service.playback.gate_trials import try_gates
from driveload.storage.counting import counted_in
from driveload.storage.names import files_in
from driveload.storage.schema import SUFFIX

log = logging.getLogger(__name__)

RECORDED = "recorded"
SUFFIXES = (".trip", ".csv", ".tsv", ".txt", ".log", ".asc", ".blf", ".trc", ".mf4")  # of what a folder is searched for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="CAN logs, tables, trips, or folders")
    add_gate_option(parser, f"or {RECORDED}, for each trip's own. Each --gate is a column (default: the three names)")
    parser.add_argument(
        "--priority",
        type=str.lower,
        choices=[priority for priority in PRIORITIES if priority != "critical"],
        action="append",
        default=[],
        help="give the waits of this priority too",
    )
    parser.add_argument("--each", action="store_true", help="add a row for each recording")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_recording_options(parser)
    add_estimate_options(parser)


def run(args: Namespace) -> None:
    gates = {
        option: None if option.lower() == RECORDED else GateSettings(**gate_settings(option))
        for option in args.gate or CAUTIONS
    }
    tallies, left_out = _try_all(args, list(gates.values()))
    totals = {option: summarise([row[column] for row in tallies.values()]) for column, option in enumerate(gates)}
    each = {
        option: {name: summarise([row[column]]) for name, row in tallies.items()}
        for column, option in enumerate(gates if args.each else ())
    }
    if args.json:
        columns = [
            {"name": option, "settings": gate and asdict(gate), **totals[option]}
            | ({"each": each[option]} if args.each else {})
            for option, gate in gates.items()
        ]
        print(json.dumps({"recordings": list(tallies), "left_out": left_out, "gates": columns}))
    else:
        lines = [*side_by_side(totals, len(tallies), left_out), *each_recording(each)]
        print(*map(for_terminal, lines), sep="\n")


def _try_all(args: Namespace, gates: list[GateSettings | None]) -> tuple[dict[str, list[Tally]], list[str]]:
    """By recording; and the files in folders that could not be opened, such as a list of labels."""
    config = overridden(Config(), Namespace(**vars(args) | {"gate": None}))
    priorities = [priority for priority in args.priority if priority != MESSAGE.priority]
    opened = recording_opener(args)
    paths = {path.resolve(): path for given in args.inputs for path in _files_of(given)}
    tallies, left_out = {}, []
    for path in paths.values():
        try:
            recording = opened(path)
        except UserError as error:
            if path in args.inputs:
                raise
            log.warning("leaving out %s", error)
            left_out.append(str(path))
            continue
        with recording:
            tallies[str(path)] = try_gates(str(path), recording, config, gates, priorities)
    if not tallies:
        raise UserError("none of the files could be read as a recording")
    return tallies, left_out


def _files_of(given: Path) -> Iterator[Path]:
    """Of a folder's trips, those that count in a study."""
    if not given.is_dir():
        yield given
        return
    found = [path for path in files_in(given) if path.name.lower().removesuffix(".gz").endswith(SUFFIXES)]
    if not found:
        raise UserError(f"{given}: has no file that ends in {', '.join(SUFFIXES)}; give any other by its name")
    counted = counted_in(given)
    if counted.excluded:
        log.info("%s: left out the trips that the study excludes (%d)", given, len(counted.excluded))
    if not (found := [path for path in found if path in counted.trips or not path.name.endswith(SUFFIX)]):
        raise UserError(f"{given}: all of its trips are excluded or forgotten")
    yield from found
