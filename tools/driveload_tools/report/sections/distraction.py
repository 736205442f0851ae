"""How well imposed tasks are told from plain driving, on drivers whom the model has not seen."""

from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.estimators.distraction.estimator import DISTRACTED
from driveload_tools.evaluation.distraction.default import ALL, Judged, fold_bundles, judge
from driveload_tools.evaluation.distraction.results import score
from driveload_tools.evaluation.distraction.text import TITLES
from driveload_tools.evaluation.text import score_rows
from driveload_tools.report.blocks import Picture, Section, Table, Text, absent
from driveload_tools.report.drawing import HIGH, INK, WIDTH, label, picture
from driveload_tools.report.material import ReportData

TITLE = "Distraction"
FOLDS = 3


def section(material: ReportData) -> Section:
    study = material.study
    tasked = {drive.driver for drive in material.drives if any(each.source == "task" for each in drive.labels)}
    if len(tasked) < 2:
        return Section(TITLE, [absent("Distraction is scored on held-out drivers, and under two have imposed tasks.")])
    try:
        parts = fold_bundles(study.for_holding_out(), min(FOLDS, len(tasked)), seed=0)
    except UserError as error:
        return Section(TITLE, [absent(f"There is no model: {material.why(error)}.")])
    sets = judge(parts, ["vehicle", ALL])
    results = score(sets, len(parts), material.simulated != "none", seed=0)
    headings, *rows = score_rows("", {TITLES[name]: scores for name, scores in results.sensors.items()})
    text = (
        "Seconds with an imposed task against those without, by a model that has not seen the driver. Brackets hold "
        "95 % intervals over drivers. 'driveload evaluate --role distraction' has more sets of sensors, the gate and "
        "the paper's models."
    )
    busiest = max(chain(*sets[ALL]), key=lambda trip: int((trip.seconds.task == 1).sum()))
    shown = _picture(busiest, material.shown(busiest.driver))
    return Section(TITLE, [Text(text), shown, Table(headings, rows, range(1, len(headings)))])


def _picture(trip: Judged, driver: str) -> Picture:
    minutes = trip.seconds.ticks / SECOND / 60
    figure = Figure((WIDTH, 2.2))
    axes = figure.subplots()
    axes.fill_between(minutes, trip.seconds.task == 1, step="post", color=HIGH, alpha=0.15, linewidth=0, label="Task")
    axes.plot(minutes, trip.p, color=INK, linewidth=0.7, label="Estimate")
    axes.plot(minutes, np.where(trip.level == DISTRACTED, trip.p, np.nan), color=HIGH, label="Says distracted")
    axes.set(xlabel="Minutes", ylabel="Chance of distraction", ylim=(0, 1), title=label(driver))
    figure.legend(loc="outside upper right", ncols=3)
    return picture(figure, "Distraction beside the tasks", "The trip with the most seconds of tasks.")
