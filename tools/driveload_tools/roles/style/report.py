"""The analyses of style preference as tables of text, for a terminal and for the report."""

from collections.abc import Iterator, Mapping
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driveload.estimators.style.estimator import PREFERENCES
from driveload.estimators.style.features import WINDOWS, columns
from driveload_tools.evaluation.bootstrap import Estimate
from driveload_tools.evaluation.text import LINE_WIDTH, about_intervals, cell, heading, scored_with, table
from driveload_tools.report.blocks import (
    GREY,
    INK,
    MOST_LISTED,
    PALE,
    WIDTH,
    Block,
    Picture,
    Section,
    Text,
    absent,
    class_curve,
    listing,
    picture,
    roc_frame,
)
from driveload_tools.report.data import ReportData
from driveload_tools.roles.style.evaluation import ALWAYS_SAME, TWO_STEPS, Results, Scores, evaluate
from driveload_tools.roles.style.scores import LEVEL, METRICS
from driveload_tools.roles.style.training import Recipe
from driveload_tools.study.study import UnfitError
from driveload_tools.study.wording import spoken

MOST_TESTS = 15

TITLE = "Preferred driving style"
FULL_FOLDS, QUICK_FOLDS, QUICK_TREES = 5, 2, 20


class Analysis(NamedTuple):
    note: str
    rows: list[list[str]]  # the first has the headings


def as_text(results: Results) -> str:
    parts = (f"{fill(note, LINE_WIDTH)}\n{table(rows)}" for note, rows in analyses(results, MOST_TESTS))
    return "\n\n".join([_heading(results), *parts, fill(verdict(results), LINE_WIDTH)])


def verdict(results: Results) -> str:
    own, trivial = results.scores[TWO_STEPS], results.scores[ALWAYS_SAME]
    beats = (results.two_steps_minus[ALWAYS_SAME]["balanced_accuracy"].low or 0) > 0
    return (
        f"The two-step forest's balanced accuracy is {cell(own['balanced_accuracy'])}, and always answering 'same' "
        f"gives {cell(trivial['balanced_accuracy'])}: it is {'clearly' if beats else 'not shown to be'} better than "
        f"chance. Its plain accuracy is {cell(own['accuracy'])}, against {cell(trivial['accuracy'])}."
    )


def analyses(results: Results, most_tests: int) -> Iterator[Analysis]:
    yield Analysis("The preference after each event.", _scores("Model", results.scores, METRICS))
    yield Analysis("Paired differences.", _scores("Two steps minus", results.two_steps_minus, METRICS))
    aucs = [cell(results.scores[TWO_STEPS].get(f"auc_{name}", Estimate(None))) for name in PREFERENCES]
    rows = [
        [spoken(name), *map(str, row), auc] for name, row, auc in zip(PREFERENCES, results.confusion, aucs, strict=True)
    ]
    headings = ["Answer", *(f"said {spoken(name)}" for name in PREFERENCES), "AUC against the others"]
    yield Analysis("What the two-step forest said.", [headings, *rows])
    if results.trust:
        titles = {name: spoken(name) for name in next(iter(results.trust.values()))}
        yield Analysis("The first step, in three classes.", _scores("Question", results.trust, titles))
    if results.loss_if_left_out:
        note = "Leave one modality out: what the one-step forest loses when it is trained without it."
        yield Analysis(note, _scores("Left out", results.loss_if_left_out, METRICS))
    note = "What the two-step forest loses when a modality that it was trained with goes missing."
    yield Analysis(note, _scores("Missing", results.loss_if_missing, METRICS))
    if results.window_merits:
        yield _windows(results)
        note = (
            "The greedy best ten, chosen with all drivers, so leaky: a description. The score 'best ten' above is of "
            "each fold's own choice."
        )
        best = [[name, columns()[name], str(folds)] for name, folds in results.best_features.items()]
        yield Analysis(note, [["Feature", "modality", f"chosen in folds, of {len(results.folds)}"], *best])
    yield _welch(results, most_tests)


def window_in_words(seconds: int) -> str:
    return f"{seconds} s" if seconds else "event"


def _heading(results: Results) -> str:
    counts = ", ".join(f"{count:,} {spoken(name)}" for name, count in results.counts.items())
    lines = [
        f"{results.study}: {sum(results.counts.values()):,} events of {results.drivers} driver(s): {counts}.",
        scored_with(
            results.model,
            f"Each driver is scored by forests made without them ({len(results.folds)} folds, seed {results.seed}).",
        ),
        about_intervals(results.drivers),
        *(["SHUFFLED answers: these scores show chance."] if results.shuffled else []),
    ]
    return heading(lines, results.simulated)


def _scores(title: str, scores: Mapping[str, Scores], titles: Mapping[str, str]) -> list[list[str]]:
    rows = ([spoken(name), *(cell(own[metric]) for metric in titles)] for name, own in scores.items())
    return [[title, *titles.values()], *rows]


def _windows(results: Results) -> Analysis:
    rows = [
        [
            modality,
            window_in_words(results.windows[modality]),
            *(f"{merits[seconds]:z.3f} [{results.window_votes[modality].get(seconds, 0)}]" for seconds in WINDOWS),
        ]
        for modality, merits in results.window_merits.items()
    ]
    note = (
        "Window search: the fall in Brier score that each modality brings alone, with all drivers, and in square "
        "brackets the folds that chose that window. Every score above is of each fold's own choice."
    )
    return Analysis(note, [["Modality", "chosen", *map(window_in_words, WINDOWS)], *rows])


def _welch(results: Results, most: int) -> Analysis:
    tests = results.differences
    note = (
        f"Welch's tests of whole events, against 'same': of {len(tests)}, "
        f"{sum(each.welch_p < LEVEL for each in tests)} have p under {LEVEL} as the paper tests, and "
        f"{sum(each.holds for each in tests)} hold over drivers after Holm's adjustment."
        + f" The first {most}:"
        * (len(tests) > most)
    )
    rows = [
        [
            each.feature,
            spoken(each.preference),
            *(f"{value:z.2f}" for value in (each.mean, each.mean_if_same, each.size)),
            *("-" if p is None else f"{p:.2g}" for p in (each.welch_p, each.driver_p, each.adjusted_p)),
        ]
        for each in tests[:most]
    ]
    headings = ["Feature", "answer", "mean", "if same", "deviations", "Welch's p", "p over drivers", "adjusted"]
    return Analysis(note, [headings, *rows])


def section(data: ReportData) -> Section:
    full = data.full
    recipe, folds = (Recipe(), FULL_FOLDS) if full else (Recipe(trees=QUICK_TREES), QUICK_FOLDS)
    try:
        results = evaluate(data.study.for_holding_out(), recipe, folds, seed=0)
    except UnfitError as error:
        return Section(TITLE, [absent(f"Not scored: {data.why(error)}.")])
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
