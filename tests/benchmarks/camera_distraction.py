"""What a camera adds to distraction: models that learnt from SIM1's tracker, on held-out drivers with coarser gaze."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from driveload_tools import Study
from driveload_tools.roles.distraction.evaluation import ALL, classify, fold_bundles, score

sys.path.append(str(Path(__file__).parents[1]))

from support.forecasts import command
from support.sim1_by_camera import WHILE_LOST, study_by_camera

SIM1 = Path(os.environ.get("DRIVELOAD_TEST_DATA", "../shared/data")) / "sim1"
FOLDS = 5
SHOWN = "auc_against_drives_without", "hits_of_visual_tasks", "false_alarms_an_hour"


def show(title, parts, sensors):
    scores = score({ALL: classify(parts, [sensors])[sensors]}, FOLDS, False, 0).sensors[ALL]
    print(f"  {title}:", "; ".join(f"{name} {scores[name].value:.3f}" for name in SHOWN), flush=True)


def figures():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command("import", "sim1", SIM1, "--out", folder / "tracker")
        parts = fold_bundles(Study(folder / "tracker"), FOLDS, 0)
        show("the vehicle alone", parts, "vehicle")
        show("a tracker", parts, "eyes")
        for seen in WHILE_LOST:
            study = Study(study_by_camera(sorted(SIM1.glob("T*.csv")), folder / seen, seen))
            held_out = [(study.only([*map(study.names.index, own.names)]), bundle) for own, bundle in parts]
            show(f"a camera that sees {seen} where the tracker lost the eyes", held_out, "eyes")
    return ()
