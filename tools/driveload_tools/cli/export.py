"""Quantises a training run into a bundle, and refuses one that does not agree with the float model."""

import argparse
import logging
import re
from pathlib import Path

from driveload.bundle.container import MAGIC
from driveload.bundle.loading import load_bundle
from driveload.storage.outputs import Kind, begins, check_output, write_output
from driveload_tools.export.bundling import make_bundle
from driveload_tools.export.run import load_run

log = logging.getLogger(__name__)

BUNDLE = Kind("a bundle", begins(re.escape(MAGIC)), private=False, editable=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder that `train` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the .dlm file to write")


def run(args: argparse.Namespace) -> None:
    check_output(args.out, BUNDLE)
    models = load_run(args.run)
    content = make_bundle(models, str(args.run))
    write_output(args.out, BUNDLE, content)
    log.info("wrote %s, %d kB", args.out, len(content) // 1000)
    given = {"workload", *(model.role for model in models)}
    if lacking := dict.fromkeys(model.role for model in load_bundle().models if model.role not in given):
        log.info("unlike the starter, it has no model for: %s", ", ".join(lacking))
