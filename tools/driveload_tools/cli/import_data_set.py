"""Adds a public data set to a study. For other files, see `import table` and `import questionnaires`."""

import argparse
from pathlib import Path

from driveload.core.errors import suggest
from driveload_tools.cli.import_table import add_to_study
from driveload_tools.importers.tables.data_sets import DATA_SETS, DataSet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_set", type=data_set, metavar="NAME", help=", ".join(DATA_SETS))
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of its tables")
    parser.add_argument("--out", type=Path, required=True, metavar="STUDY", help="the study to make, or to add to")


def data_set(name: str) -> DataSet:
    if name.lower() not in DATA_SETS:
        raise argparse.ArgumentTypeError(
            f"unknown name '{name}'; {suggest(name, [*DATA_SETS, 'table', 'questionnaires'])}"
        )
    return DATA_SETS[name.lower()]


def run(args: argparse.Namespace) -> None:
    add_to_study(args.data_set.importer(args.out), args.data_set.files_in(args.folder), args.out)
