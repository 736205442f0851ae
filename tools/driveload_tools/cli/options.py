"""The options that the desktop's commands share, and the kinds of value that they take."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from driveload.core.errors import suggest
from driveload.roads.table import RoadTable
from driveload_tools.study.playback import is_on_map
from driveload_tools.study.study import Study

MOST_JOBS = 256

log = logging.getLogger(__name__)


def whole(least: int, most: int, unit: str = "") -> Callable[[str], int]:
    """The `unit` may follow the number."""

    def number(text: str) -> int:
        digits = text.lower().removesuffix(unit).strip()
        if not (digits.isdecimal() and least <= int(digits) <= most):
            raise ArgumentTypeError(f"give a whole number from {least} to {most} {unit}".rstrip())
        return int(digits)

    return number


def listed(text: str) -> tuple[str, ...]:
    """Words apart by commas or spaces, each once."""
    if not (words := text.replace(",", " ").split()):
        raise ArgumentTypeError("give one or more, with commas between")
    return tuple(dict.fromkeys(words))


def some_of(known: Collection[str], what: str) -> Callable[[str], tuple[str, ...]]:
    def names(text: str) -> tuple[str, ...]:
        given = listed(text.lower())
        for name in given:
            if name not in known:
                raise ArgumentTypeError(f"'{name}' is not {what}; {suggest(name, known)}")
        return given

    return names


def jobs(text: str) -> int:
    if not (int(text) == -1 or 1 <= int(text) <= MOST_JOBS):
        raise ArgumentTypeError(f"give 1 to {MOST_JOBS}, or -1 for one on each core")
    return int(text)


seed = whole(0, 2**32 - 1)


def add_study_options(parser: ArgumentParser) -> None:
    """`--map`, `--jobs` and `--cluster`. The command adds its own positional argument, `study`."""
    parser.add_argument("--map", type=Path, metavar="FILE", help="a road table, in which to look up the trips' GPS")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=jobs, default=1, metavar="N", help="processes to use; -1 for one on each core")
    where.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, whose workers see the same paths")


def study_from(args: Namespace) -> Study:
    return with_map(Study.open(Path(args.study), args.jobs, args.cluster), args)


def with_map(study: Study, args: Namespace) -> Study:
    if args.map is None:
        return study
    RoadTable.verified(args.map).close()
    if not any(is_on_map(trip, args.map) for trips in study.drivers for trip in trips):
        log.warning("%s gives no road, since no trip has a latitude and longitude on it", args.map)
    return replace(study, road_table=args.map.absolute())
