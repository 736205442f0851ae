"""How well driving alone tells a held-out driver's profile, scored as `evaluate` scores it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driveload.core.labels import PROFILES
from driveload.core.records import Int64s
from driveload_tools.evaluation.profile.results import evaluate
from driveload_tools.evaluation.profile.scores import Row
from driveload_tools.evaluation.profile.text import verdict
from driveload_tools.evaluation.text import cell
from driveload_tools.report.blocks import Picture, Section, Table, Text, absent
from driveload_tools.report.drawing import WIDTH, class_curve, picture, roc_frame
from driveload_tools.report.material import ReportData
from driveload_tools.roles.profile.training import Recipe
from driveload_tools.study.unfit import UnfitError

TITLE = "Profile from driving"
FULL_FOLDS, QUICK_FOLDS, QUICK_WINDOWS = 5, 2, 400


def section(material: ReportData) -> Section:
    if not material.held_out:
        return Section(TITLE, [absent("No drivers are held out here; see 'driveload evaluate --role profile'.")])
    full = material.full
    recipe, folds = (Recipe(), FULL_FOLDS) if full else (Recipe(most_windows=QUICK_WINDOWS), QUICK_FOLDS)
    try:
        results, _ = evaluate(material.study.for_holding_out(), [recipe], folds, seed=0, leaky=full)
    except UnfitError as error:
        return Section(TITLE, [absent(f"Not scored: {material.why(error)}.")])
    [row] = results.rows
    splits = {"Held-out drivers": row.held_out, "The paper's leaky split, not to be quoted": row.leaky}
    cells = [
        [name, *(cell(own.scores[metric]) for own in (split.windows, split.drivers) for metric in ("f1", "accuracy"))]
        for name, split in splits.items()
        if split
    ]
    headings = ["Split", "F1, a window", "Accuracy, a window", "F1, filtered", "Accuracy, filtered"]
    how = "" if full else " For speed, each classifier has only half of the drivers: add --full to publish it."
    more = " 'driveload evaluate --role profile' has the other window lengths and InceptionTime."
    return Section(TITLE, [Text(f"On held-out drivers, {verdict(row)}{how}{more}"), Table(headings, cells), _both(row)])


def _both(row: Row) -> Picture:
    figure = Figure((WIDTH, 3.2))
    left, right = figure.subplots(1, 2)
    _confusion(left, np.array(row.held_out.drivers.confusion))
    _curves(right, row)
    caption = (
        f"MINIROCKET on windows of {row.window} s, for {len(row.said)} held-out drivers. A driver's profile comes "
        "from their prompts, which the classifier never sees. Brackets hold 95 % intervals from resampling drivers."
    )
    return picture(figure, "The profile's confusion matrix and ROC", caption)


def _confusion(axes: Axes, counts: Int64s) -> None:
    places = np.arange(len(PROFILES))
    axes.pcolormesh(places, places, counts, cmap="Greys", vmin=0, vmax=2 * counts.max())
    for (truth, said), count in np.ndenumerate(counts):
        axes.text(said, truth, str(count), ha="center", va="center")
    axes.set_xticks(places, PROFILES)
    axes.set_yticks(places, PROFILES)
    axes.invert_yaxis()
    axes.set(aspect="equal", xlabel="By driving", ylabel="By prompts", title="Drivers, with the sequence filter")


def _curves(axes: Axes, row: Row) -> None:
    for position, profile in enumerate(PROFILES):
        if roc := row.roc.get(profile):
            class_curve(axes, position, f"{profile}, AUC {cell(roc.auc)}", roc.true_positive_rates)
    roc_frame(axes, "Windows, each profile against the others")
