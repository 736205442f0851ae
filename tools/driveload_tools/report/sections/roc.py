"""How well the estimate tells high from low, scored as `evaluate` scores it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from driveload_tools.evaluation.bootstrap import FEWEST_DRIVERS, estimates, weightings
from driveload_tools.evaluation.cases import cases_of
from driveload_tools.evaluation.metrics import Cases, base_rate, classification
from driveload_tools.report.blocks import Block, Section, Text, absent
from driveload_tools.report.drawing import HIGH, INK, picture, roc_frame
from driveload_tools.report.material import ReportData
from driveload_tools.study.wording import count

TITLE = "ROC"
FEWEST_CASES = 5  # of each kind


def section(material: ReportData) -> Section:
    drivers = [[drive.estimate for drive in drives] for drives in material.by_driver.values()]
    drivers = [[trip for trip in own if trip.source.held_out == material.held_out] for own in drivers]
    drivers = [own for own in drivers if own and len(cases_of([trip.default for trip in own]).truth)]
    default = [cases_of([trip.default for trip in own]) for own in drivers]
    high, low = sum(int(cases.truth.sum()) for cases in default), sum(int((~cases.truth).sum()) for cases in default)
    if min(high, low) < FEWEST_CASES:
        return Section(TITLE, [absent(f"There are {high:,} high and {low:,} low cases, too few for a curve.")])
    if not any(np.isfinite(cases.chance).any() for cases in default):
        return Section(TITLE, [absent("Workload is unknown wherever there is a label.")])

    figure = Figure((3.5, 3.6))
    axes = figure.subplots()
    published = any(trip.paper is None for own in drivers for trip in own)
    _curve(axes, default, "Estimate" if published else "Default filter", HIGH, "solid")
    if not published:
        paper = [cases_of([trip.paper for trip in own if trip.paper]) for own in drivers]
        _curve(axes, paper, "The paper's filter", INK, "dashed")
    title, standing = _standing(material)
    roc_frame(axes, title if material.simulated == "none" else f"{title} (simulated)", "Chance, AUC 0.50")
    caption = (
        f"{high:,} high and {low:,} low cases (a prompt, or a second of any other label) from "
        f"{count(len(drivers), 'driver')}. A circle is where a filter works with its own thresholds. "
        + "Brackets hold 95 % intervals from resampling drivers. " * (len(drivers) >= FEWEST_DRIVERS)
        + (f"Workload is estimated by {drivers[0][0].source.text}." if material.held_out else material.sources)
    )
    blocks: list[Block] = [standing, picture(figure, "Receiver operating characteristic", caption)]
    if material.why_not_held_out and len(material.drives) > 1 and not material.shared:
        blocks.append(absent(f"No drivers could be held out: {material.why_not_held_out}."))
    return Section(TITLE, blocks)


def _standing(material: ReportData) -> tuple[str, Text]:
    """A bundle does not name its drivers, so only data of another origin are sure to be new to it."""
    if material.held_out:
        how = (
            "They are trained as by 'driveload evaluate', which has the other figures."
            if material.full
            else "For speed, each has only half of the drivers and the simplest evidence: add --full to publish it."
        )
        return "Held-out drivers", Text(f"Each driver is scored by models that have not seen them. {how}")
    if material.simulated == "none" and all(drive.estimate.source.simulated for drive in material.drives):
        return "A simulator's model on real drivers", Text("The model cannot have been trained on these drivers.")
    return "Not held out: fit, not accuracy", Text(
        "The model may have been trained on these very drivers. Unless you know that it was not, this curve shows how "
        "it fits, and must not be quoted as accuracy.",
        "warning",
    )


def _curve(axes: Axes, drivers: Sequence[Cases], name: str, colour: str, dashes: str) -> None:
    truth, chance = np.concatenate([own.truth for own in drivers]), np.concatenate([own.chance for own in drivers])
    false, true, _ = roc_curve(truth, np.nan_to_num(chance, nan=base_rate(drivers)))
    scores = classification(drivers, weightings(len(drivers), seed=0))
    auc = estimates(scores)["auc"]
    interval = "" if auc.low is None else f" [{auc.low:.2f}, {auc.high:.2f}]"
    axes.plot(
        false, true, color=colour, linestyle=dashes, label=f"{name}, AUC {auc.value:.2f}{interval}", clip_on=False
    )
    axes.plot(1 - scores["specificity"][0], scores["recall"][0], "o", color=colour, mfc="white", ms=4.5, clip_on=False)
