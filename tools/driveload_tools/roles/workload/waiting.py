"""The thresholds of a model of the path: as strict as they can be while messages wait only so long."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.special import expit

from driveload.bundle.container import pack
from driveload.bundle.model import Model, flatten
from driveload.core.gate_summary import MESSAGE, Tally, summarise, tally
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.workload.driving import Setup, drives
from driveload_tools.roles.workload.dynamics import highest_threshold
from driveload_tools.study.study import Study
from driveload_tools.study.windows import spread

MEAN_WAIT_S = 4.5
HYSTERESIS = 0.7  # wider than other models have, in place of a long calm spell
CALM_S = 0.3  # it looks ahead, so a calm that it sees is soon over
REACH = 3.0  # in log odds, below the highest threshold that is allowed
HALVINGS = 7
MOST_DRIVERS = 60


def with_thresholds(study: Study, model: Model) -> Model:
    """By running the car's engine, with the default gate, on the study's drives."""
    drivers = [study.drivers[position] for position in spread(len(study.drivers), MOST_DRIVERS)]
    lenient = highest_threshold(model.arrays["transitions"][0, 0]).item()
    strict = lenient - REACH
    for _ in range(HALVINGS):
        middle = (lenient + strict) / 2
        setup = Setup(pack(*flatten([quantise(_at(model, middle))])), study.road_table)
        tallies = list(chain(*study.map("waiting", _tallies, [(trips, setup) for trips in drivers])))
        waits = summarise(tallies)["waits"][MESSAGE.priority]
        lenient, strict = (middle, strict) if waits and waits["mean_s"] <= MEAN_WAIT_S else (lenient, middle)
    return _at(model, lenient)


def _at(model: Model, log_odds: float) -> Model:
    return model.with_arrays(thresholds=expit(log_odds - np.array([0, np.log(HYSTERESIS)])))


def _tallies(trips: Sequence[Path], setup: Setup) -> list[Tally]:
    return [tally(drive.trip.name, drive.ticks, drive.reason) for drive in drives(trips, setup)]
