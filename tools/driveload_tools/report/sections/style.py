"""How well the preferred driving style is told for held-out drivers, analysed as `evaluate` does it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driveload.estimators.style.estimator import PREFERENCES
from driveload_tools.evaluation.style.results import TWO_STEPS, Results, evaluate
from driveload_tools.evaluation.style.text import analyses, verdict
from driveload_tools.evaluation.text import cell
from driveload_tools.report.blocks import MOST_LISTED, Block, Picture, Section, Text, absent, listing
from driveload_tools.report.drawing import GREY, INK, PALE, WIDTH, class_curve, picture, roc_frame
from driveload_tools.report.material import ReportData
from driveload_tools.roles.style.training import Recipe
from driveload_tools.study.unfit import UnfitError
from driveload_tools.study.wording import spoken

TITLE = "Preferred driving style"
FULL_FOLDS, QUICK_FOLDS, QUICK_TREES = 5, 2, 20


def section(material: ReportData) -> Section:
    full = material.full
    recipe, folds = (Recipe(), FULL_FOLDS) if full else (Recipe(trees=QUICK_TREES), QUICK_FOLDS)
    try:
        results = evaluate(material.study.for_holding_out(), recipe, folds, seed=0)
    except UnfitError as error:
        return Section(TITLE, [absent(f"Not scored: {material.why(error)}.")])
    how = " For speed, the forests are small and have half of the drivers: publish 'driveload evaluate --role style'."
    blocks: list[Block] = [Text(verdict(results) + how * (not full)), _both(results)]
    for note, (headings, *rows) in analyses(results, MOST_LISTED):
        blocks += [Text(note), listing("rows", headings, rows)]
    return Section(TITLE, blocks)


def _both(results: Results) -> Picture:
    figure = Figure((WIDTH, 3.2))
    left, right = figure.subplots(1, 2)
    _curves(left, results)
    _losses(right, results)
    caption = (
        f"{sum(results.counts.values()):,} events of {results.drivers} held-out drivers. Brackets and whiskers are "
        "95 % intervals from resampling drivers."
    )
    return picture(figure, "The preference's ROC, and leaving one modality out", caption)


def _curves(axes: Axes, results: Results) -> None:
    for position, name in enumerate(PREFERENCES):
        if rates := results.roc.get(name):
            class_curve(axes, position, f"{spoken(name)}, AUC {cell(results.scores[TWO_STEPS][f'auc_{name}'])}", rates)
    roc_frame(axes, "Two steps, each answer against the others")


def _losses(axes: Axes, results: Results) -> None:
    losses = [scores["balanced_accuracy"] for scores in results.loss_if_left_out.values()]
    value, low, high = np.array([(each.value, each.low, each.high) for each in losses], float).T
    axes.barh(list(results.loss_if_left_out), value, color=PALE)
    axes.hlines(range(len(losses)), low, high, color=INK)
    axes.axvline(0, color=GREY, linewidth=0.7)
    axes.invert_yaxis()
    axes.set(xlabel="Loss of balanced accuracy", title="One step, trained without a modality")
