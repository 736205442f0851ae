"""Writes one self-contained HTML file about a trip or a study, and beside it a list of moments to tag."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from driveload.bundle.loading import load_bundle
from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload.service.mentions import is_report
from driveload.storage.files import write_atomically
from driveload.storage.outputs import Kind, begins, check_output, check_place, write_output
from driveload_tools.cli.options import add_study_options
from driveload_tools.report.data import ReportData, for_sharing
from driveload_tools.report.moments import as_csv, mismatches, read_tags
from driveload_tools.report.page import render
from driveload_tools.study.study import Study

log = logging.getLogger(__name__)

FOR_SHARING = Kind("a report", is_report)
# One for sharing may be on its way to others, so one with names must not take its place.
WITH_NAMES = Kind("a report made without --share", begins(rb"<!doctype html>\n(<.*\n){0,8}<title>Workload report:"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="TRIP|STUDY", help="a trip, or a folder of trips")
    add("--out", type=Path, required=True, metavar="FILE.html", help="the file to write")
    whose = parser.add_mutually_exclusive_group().add_argument
    whose("--model", type=Path, metavar="BUNDLE", help="show this model (default: a study's own, on held-out drivers)")
    whose("--full", action="store_true", help="train as `evaluate` does, which is slower: for the ROC that you publish")
    add("--tags", type=Path, metavar="FILE", help="the CSV of causes, made if it is missing (default: FILE.tags.csv)")
    add("--share", action="store_true", help="leave out names, positions, reasons and all other text that users typed")
    add_study_options(parser)


def run(args: argparse.Namespace) -> None:
    tags_path = _check_paths(args.out, FOR_SHARING if args.share else WITH_NAMES, args.tags)
    tags, model = read_tags(tags_path), load_bundle(args.model) if args.model else None
    study = Study.open(args.study, args.jobs, args.cluster) if args.study.is_dir() else Study.of_trip(args.study)
    study = study.with_map(args.map)
    if model and args.share:
        model = replace(model, origin="that was given")
    data = ReportData.gather(args.study.resolve().name, study, model, args.full, tags)
    if args.share:
        write_output(args.out, FOR_SHARING, render(for_sharing(data)))
    else:
        write_output(args.out, WITH_NAMES, render(data), args.study)
    log.info("wrote %s", args.out)
    for problem in mismatches(data.moments, tags):
        log.warning("%s", for_terminal(problem))
    if data.moments and not (args.share or tags_path.exists()):
        write_atomically(tags_path, as_csv(data.moments, tags), private=True)
        log.info("wrote %s; fill in its column 'cause' and run this again for a tally", tags_path)


def _check_paths(out: Path, kind: Kind, tags: Path | None) -> Path:
    """Before the work, and so that a slip cannot replace a trip or the tags. Returns the tags' path."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out}: --out must be a file that ends in .html")
    tags = tags or out.with_suffix(".tags.csv")
    if tags.resolve() == out.resolve():
        raise UserError(f"{tags}: is both --out and --tags; give the tags a .csv file of their own")
    check_output(out, kind)
    if not tags.is_file():
        check_place(tags)
    return tags
