"""InceptionTime's rows of the workload paper's Table III, on simulated drivers, at a size that one core can train."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from measure import require

from driveload.cli.main import main
from driveload_tools import Study
from driveload_tools.families import inception
from driveload_tools.roles.profile.evaluation import evaluate
from driveload_tools.roles.profile.report import results_of
from driveload_tools.roles.profile.role import PAPER_WINDOWS
from driveload_tools.roles.profile.training import Recipe

MEMBERS, FILTERS, EPOCHS, BATCH, FOLDS = 1, 8, 6, 12, 2
TRAINING_S = 8640


def figures():
    recipes = [Recipe("inception", s, epochs=EPOCHS, most_windows=TRAINING_S // s) for s in PAPER_WINDOWS]
    smaller = partial(inception.fit, members=MEMBERS, filters=FILTERS)
    with TemporaryDirectory() as scratch, patch.multiple(inception, fit=smaller, BATCH=BATCH):
        study = Path(scratch) / "study"
        require(main(["simulate", "--out", str(study)]) == 0, "the study was not simulated")
        scores, _ = evaluate(Study(study), recipes, FOLDS, seed=0)
    print(results_of(scores))
    return ()
