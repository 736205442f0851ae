"""The default distraction model's scores as tables for a terminal."""

from collections.abc import Iterator, Mapping
from itertools import chain
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.text import for_terminal
from driveload.estimators.distraction.estimator import DISTRACTED
from driveload.estimators.distraction.model import SEQUENCE_S
from driveload_tools.evaluation.bootstrap import CONFIDENCE
from driveload_tools.evaluation.text import (
    LINE_WIDTH,
    SIMULATED,
    about_intervals,
    cell,
    p_value,
    score_rows,
    score_table,
    table,
)
from driveload_tools.report.blocks import HIGH, INK, WIDTH, Picture, Section, Table, Text, absent, label, picture
from driveload_tools.report.data import ReportData
from driveload_tools.roles.distraction.anova import FEWEST_DRIVERS, Effect, Factorial
from driveload_tools.roles.distraction.comparison import BLOCKED, HELD_OUT, PAPER, Cell, Comparison
from driveload_tools.roles.distraction.evaluation import ALL, Judged, Results, fold_bundles, judge, score

TITLES = {"vehicle": "vehicle alone", "lane": "with lane", "eyes": "with eyes", "body": "with body", ALL: "all sensors"}

# Heading, scale and decimals.
_COLUMNS = {
    "accuracy": ("accuracy, %", 100, 0),
    "d_prime": ("d'", 1, 2),
    "bias": ("bias, ln beta", 1, 2),
    "hits": ("hits, %", 100, 0),
    "false_alarms": ("false al., %", 100, 0),
    "false_alarms_an_hour": ("an hour", 1, 0),
}
_TITLES = {
    HELD_OUT: "GENERAL MODELS, on held-out drivers",
    BLOCKED: f"PER-DRIVER MODELS, on a third of each driver's {SEQUENCE_S} s blocks, with no window shared",
    PAPER: "PER-DRIVER MODELS, THE PAPER'S RANDOM SPLIT, WHICH LEAKS: test windows overlap those of training",
}

TITLE = "Distraction"
FOLDS = 3


def as_text(results: Results) -> str:
    how = f"held out in {results.folds} folds" if results.folds else "through the given bundle"
    heading = (
        f"Distraction, the default model as exported: {results.drivers} drivers, {how}.\n"
        f"Each second is a case. {about_intervals(results.drivers)} A guess has an AUC of 0.5."
    )
    by_sensors = score_table("sensors", {TITLES[name]: scores for name, scores in results.sensors.items()})
    gate = score_table("the gate", {"open, with all sensors": results.gate_open})
    return "\n\n".join([*[SIMULATED] * results.simulated, heading, by_sensors, gate])


def comparison_as_text(comparison: Comparison) -> str:
    return "\n\n".join(_sections(comparison))


def _sections(comparison: Comparison) -> Iterator[str]:
    yield fill(
        f"Model by window: means over drivers, with {CONFIDENCE:.0%} intervals, of every labelled second on the move. "
        "`an hour` counts false alarms that begin, in an hour without a task. The default is always the general one, "
        "at its own threshold; the guess is the commoner class in training. "
        f"The study has {len(comparison.measures)} of the 19 measures: {', '.join(comparison.measures) or 'none'}.",
        LINE_WIDTH,
    )
    for protocol, own in comparison.protocols.items():
        yield f"{_TITLES[protocol]}: {own.drivers} drivers"
        if own.left_out:
            names = for_terminal(", ".join(own.left_out))
            yield fill(f"Left out, for want of seconds both with a task and without on each side: {names}", LINE_WIDTH)
        if own.cells:
            headings = ["Model", "window", *(heading for heading, _, _ in _COLUMNS.values()), "AUC", "covered"]
            yield table([headings, *map(_row, own.cells)])
            yield from _tests(own.tests)


def _row(own: Cell) -> list[str]:
    shown = (cell(own.scores[name], decimals, scale) for name, (_, scale, decimals) in _COLUMNS.items())
    window = f"{own.window_s} s" if own.window_s else "-"
    return [own.model, window, *shown, f"{own.scores['auc'].value:.2f}", f"{own.scores['coverage'].value:.0%}"]


def _tests(tests: Mapping[str, Factorial]) -> Iterator[str]:
    if not tests:
        yield f"The analysis of variance takes at least {FEWEST_DRIVERS} drivers."
        return
    rows = [["Repeated measures, p corrected", "model", "window", "model by window"]]
    rows += [
        [_COLUMNS[name][0], *map(_effect, (own.model, own.window, own.interaction))] for name, own in tests.items()
    ]
    yield table(rows)
    pairs: dict[str, dict[str, str]] = {}
    for name, own in tests.items():
        _, scale, decimals = _COLUMNS[name]
        for pair in (*own.model_pairs, *own.window_pairs):
            shown = f"{scale * pair.difference:+z.{decimals or 1}f}, {p_value(pair.p)}"
            pairs.setdefault(f"{pair.first} - {pair.second}", {})[name] = shown
    if pairs:
        headings = ["Tukey: difference, p", *(_COLUMNS[name][0] for name in tests)]
        yield table([headings, *([title, *(own.get(name, "-") for name in tests)] for title, own in pairs.items())])


def _effect(effect: Effect | None) -> str:
    return "-" if effect is None else f"F{effect.df} = {effect.f:.1f}, p {p_value(effect.p_corrected)}"


def section(data: ReportData) -> Section:
    study = data.study
    tasked = {drive.driver for drive in data.drives if any(each.source == "task" for each in drive.labels)}
    if len(tasked) < 2:
        return Section(TITLE, [absent("Distraction is scored on held-out drivers, and under two have imposed tasks.")])
    try:
        parts = fold_bundles(study.for_holding_out(), min(FOLDS, len(tasked)), seed=0)
    except UserError as error:
        return Section(TITLE, [absent(f"There is no model: {data.why(error)}.")])
    sets = judge(parts, ["vehicle", ALL])
    results = score(sets, len(parts), data.simulated != "none", seed=0)
    headings, *rows = score_rows("", {TITLES[name]: scores for name, scores in results.sensors.items()})
    text = (
        "Seconds with an imposed task against those without, by a model that has not seen the driver. Brackets hold "
        "95 % intervals over drivers. 'driveload evaluate --role distraction' has more sets of sensors, the gate and "
        "the paper's models."
    )
    busiest = max(chain(*sets[ALL]), key=lambda trip: int((trip.seconds.task == 1).sum()))
    shown = _picture(busiest, data.shown(busiest.driver))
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
