"""DR(eye)VE's labels, which are a list of each run's turns, lane changes and give-ways, apart from its tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from driveload.core.errors import UserError
from driveload.core.records import SECOND, Floats, Int64s

LABELS = "labels.csv"
# High, but worth less in training: these recordings have no indicator, so nothing in them announces one.
LANE_CHANGE = 0.5


def demands(run: Path, stamps: Int64s) -> Floats:
    listed = _listed(run.with_name(LABELS))
    number, seconds = run.name.partition(".")[0], stamps / SECOND
    if not number.isdecimal():
        raise UserError(f"{run}: a run is named by its number in {LABELS}, as in 01.csv")
    values = np.zeros(len(stamps))
    for start, end, what in listed.loc[listed["run"] == int(number), ["start", "end", "what"]].to_numpy():
        during = (start <= seconds) & (seconds < end)
        values[during] = values[during].clip(min=LANE_CHANGE if what.startswith("lane_change") else 1)
    return values


def _listed(path: Path) -> pd.DataFrame:
    kinds = {"run": int, "start": float, "end": float, "what": str}
    try:
        return pd.read_csv(path, usecols=list(kinds), dtype=kinds, keep_default_na=False)
    except ValueError as error:
        raise UserError(f"{path}: not the data set's list of {', '.join(kinds)}: {error}") from None
