"""The profile's results as tables for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driveload.core.labels import PROFILES
from driveload.core.records import Int64s
from driveload.core.text import for_terminal
from driveload.estimators.profile.estimator import ENOUGH_PROMPTS
from driveload.estimators.profile.windows import USUAL_S
from driveload_tools.evaluation.text import LINE_WIDTH, SIMULATED, about_intervals, cell, scored_with, table
from driveload_tools.report.blocks import WIDTH, Picture, Section, Table, Text, absent, class_curve, picture, roc_frame
from driveload_tools.report.data import ReportData
from driveload_tools.roles.profile.evaluation import Decisions, Results, Row, evaluate
from driveload_tools.roles.profile.training import Recipe, tally
from driveload_tools.study.study import UnfitError
from driveload_tools.study.wording import count

SHUFFLED = "SHUFFLED: the profiles were permuted among the drivers at random, so an honest score is chance."

TITLE = "Profile from driving"
FULL_FOLDS, QUICK_FOLDS, QUICK_WINDOWS = 5, 2, 400


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def verdict(row: Row) -> str:
    scores = row.held_out.drivers.scores
    beats = (scores["over_largest_class"].low or 0) > 0
    return (
        f"{row.classifier} at {row.window} s names the profile of {scores['accuracy'].value:.0%} of the drivers, and "
        f"the largest class holds {scores['largest_class'].value:.0%}: "
        + ("it is clearly better than chance." if beats else "it is not shown to be better than chance.")
    )


def _sections(results: Results) -> Iterator[str]:
    rows = results.rows
    yield _heading(results)
    yield _table_three("Held-out drivers", [(row, row.held_out.windows, row.held_out.drivers) for row in rows])
    if leaky := [(row, row.leaky.windows, row.leaky.drivers) for row in rows if row.leaky]:
        yield _table_three("The paper's LEAKY split", leaky)
        yield "That split has windows of each driver on both sides, so it rewards knowing the person. Do not quote it."
    for classifier in dict.fromkeys(row.classifier for row in rows):
        # The paper's length, not the best: that would be chosen with the held-out drivers.
        own = [row for row in rows if row.classifier == classifier]
        yield from _details(min(own, key=lambda row: abs(row.window - USUAL_S)))
    oracle = [[name, cell(own.scores["f1"]), cell(own.scores["accuracy"])] for name, own in results.oracle.items()]
    yield table([["ORACLE: the driver's own presses", "F1", "accuracy"], *oracle])


def _heading(results: Results) -> str:
    first, drivers = results.rows[0], len(results.profiles)
    lines = [
        f"{results.study}: {count(drivers, 'driver')} with a profile: {tally([*results.profiles.values()])}.",
        scored_with(
            results.model,
            f"What is trained here is scored on drivers it has not seen ({results.folds} folds, seed {results.seed}).",
        ),
        f"Signals: {', '.join(results.signals)}.",
        f"Sequence filter: {first.sequence_filter}. Too low a profile costs {first.cost:g}, and too high a one 1.",
        about_intervals(drivers),
        *[f"Left out, with under {ENOUGH_PROMPTS} prompts: {', '.join(results.left_out)}."] * bool(results.left_out),
        *[SHUFFLED] * results.shuffled,
        *[SIMULATED] * results.simulated,
    ]
    if lacking := [name for name in results.profiles if any(name not in row.said for row in results.rows)]:
        lines.append(f"Left out of a row, with no whole window driven by hand: {', '.join(lacking)}.")
    return "\n".join(fill(for_terminal(line), LINE_WIDTH, break_long_words=False) for line in lines)


def _table_three(title: str, rows: Sequence[tuple[Row, Decisions, Decisions]]) -> str:
    lines = [
        [title, "", "each window", "", "with the filter", "", "largest"],
        ["", "window", "F1", "accuracy", "F1", "accuracy", "class"],
    ]
    for row, windows, drivers in rows:
        cells = [cell(own.scores[metric]) for own in (windows, drivers) for metric in ("f1", "accuracy")]
        largest = f"{drivers.scores['largest_class'].value:.2f}"
        lines.append([for_terminal(row.classifier), f"{row.window} s", *cells, largest])
    return table(lines)


def _details(row: Row) -> Iterator[str]:
    drivers = row.held_out.drivers
    lines = [[for_terminal(f"{row.classifier}, {row.window} s"), *(f"said {p}" for p in PROFILES), "AUC of windows"]]
    for profile, counts in zip(PROFILES, drivers.confusion, strict=True):
        lines.append(
            [f"{profile} drivers", *map(str, counts), cell(row.roc[profile].auc) if profile in row.roc else "-"]
        )
    yield table(lines)
    over, too_low = (cell(drivers.scores[name]) for name in ("over_largest_class", "too_low"))
    yield fill(
        for_terminal(f"{verdict(row)} The difference is {over}, and the share placed too low {too_low}."), LINE_WIDTH
    )


def section(data: ReportData) -> Section:
    if not data.held_out:
        return Section(TITLE, [absent("No drivers are held out here; see 'driveload evaluate --role profile'.")])
    full = data.full
    recipe, folds = (Recipe(), FULL_FOLDS) if full else (Recipe(most_windows=QUICK_WINDOWS), QUICK_FOLDS)
    try:
        results, _ = evaluate(data.study.for_holding_out(), [recipe], folds, seed=0, leaky=full)
    except UnfitError as error:
        return Section(TITLE, [absent(f"Not scored: {data.why(error)}.")])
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
    for (truth, said), drivers in np.ndenumerate(counts):
        axes.text(said, truth, str(drivers), ha="center", va="center")
    axes.set_xticks(places, PROFILES)
    axes.set_yticks(places, PROFILES)
    axes.invert_yaxis()
    axes.set(aspect="equal", xlabel="By driving", ylabel="By prompts", title="Drivers, with the sequence filter")


def _curves(axes: Axes, row: Row) -> None:
    for position, profile in enumerate(PROFILES):
        if roc := row.roc.get(profile):
            class_curve(axes, position, f"{profile}, AUC {cell(roc.auc)}", roc.true_positive_rates)
    roc_frame(axes, "Windows, each profile against the others")
