"""The forecast's results as tables for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload.estimators.forecast import HORIZONS_S, LAGS_S, STEP_S, WORKLOAD
from driveload_tools.evaluation.text import IN_BRACKETS, LINE_WIDTH, cell, heading, number, p_value, table
from driveload_tools.report.blocks import (
    HIGH,
    INK,
    P_HIGH,
    WIDTH,
    Picture,
    Section,
    Table,
    Text,
    absent,
    label,
    picture,
)
from driveload_tools.report.data import ReportData
from driveload_tools.roles.forecast.evaluation import BLOCKED, BLOCKS, GAP_S, HELD_OUT, Results, Split, Tried, try_out
from driveload_tools.roles.forecast.scores import AS_GOOD, DEFAULT, ROAD, Cell, Lags, Scores, score
from driveload_tools.roles.forecast.series import RATING, STEP, Series, as_series, examples_of, gather, has_ratings
from driveload_tools.study.folds import group_folds, splits_of
from driveload_tools.study.playback import playbacks

TITLE = "Forecast"
FOLDS = 5
SHOWN = 1  # the horizon in the picture


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def headline(cells: Sequence[Cell]) -> list[list[str]]:
    """Headings, and a row for each method at its longest lag and each horizon."""
    longest = max(own.lag_s or 0 for own in cells)
    road = any(own.inputs == ROAD for own in cells)
    rows = [[f"Lag {longest} s", "ahead", "RMSE", "% under last", "% under mean", "% by road", "% covered", "Spearman"]]
    for own in cells:
        if own.lag_s in (None, longest):
            shares = own.under_last_value, own.under_training_mean, own.under_no_road, own.coverage
            shown = [cell(share, 0, 100) if own.lag_s else "-" for share in shares]
            rows.append([_name(own), f"{own.horizon_s} s", number(own.rmse.value), *shown, _rho(own)])
    return [row if road else row[:5] + row[6:] for row in rows]


def _sections(results: Results) -> Iterator[str]:
    first, *others = results.series
    lines = [
        f"{results.study}: the forecast of {first}" + f", also from {', '.join(others)}" * bool(others) + ".",
        f"{IN_BRACKETS} Spearman's correlation is within drivers: mean (SD).",
    ]
    yield heading(lines, results.simulated)
    titles = {
        HELD_OUT: f"SCORED WITH {results.model}, which must not have been trained on these drivers"
        if results.model
        else f"HELD-OUT DRIVERS ({results.folds} folds, seed {results.seed})",
        BLOCKED: f"BLOCKED FOLDS ({BLOCKS} blocks of each trip, {GAP_S} s from any training; the drivers are known)",
    }
    for name, scores in results.protocols.items():
        yield for_terminal(f"{titles[name]}: {scores.drivers} drivers, {scores.examples:,} forecasts")
        yield table(headline(scores.cells))
        models = {own.model for own in scores.cells}
        if "net" in models and not results.model:
            yield (
                "The default is the model that `train` would choose in each fold."
                if DEFAULT in models
                else "In every fold, `train` would choose the linear model."
            )
        if scores.lags:
            yield _grid(scores)
            yield _tests(scores.lags)
    if results.recommended_lag_s:
        yield fill(
            f"Recommended: train --lag {results.recommended_lag_s}. On held-out drivers, with all inputs, no horizon "
            f"needs a longer one for the linear model's RMSE to be within {AS_GOOD - 1:.0%} of the best lag's and its "
            "correlations not significantly lower. The tests' p values are not corrected for their number.",
            LINE_WIDTH,
        )


def _grid(scores: Scores) -> str:
    rows: dict[tuple[str, int], list[str]] = {}
    for own in scores.cells:
        if own.lag_s:
            rows.setdefault((_name(own), own.horizon_s), []).append(f"{_rho(own)} {number(own.rmse.value)}")
    headings = ["Spearman (SD) RMSE", "ahead", *(f"lag {lag_s} s" for lag_s in LAGS_S)]
    ordered = sorted(rows, key=lambda key: (key[0], HORIZONS_S.index(key[1])))
    return table([headings, *([name, f"{ahead} s", *rows[name, ahead]] for name, ahead in ordered)])


def _tests(lags: Sequence[Lags]) -> str:
    pairs = [f"{pair.shorter_s}-{pair.longer_s} s: p, d" for pair in lags[0].pairs]
    rows = [["Friedman, Wilcoxon", "ahead", "chi2", "p", "W", *pairs, "as good"]]
    for own in sorted(lags, key=lambda own: (_name(own), own.horizon_s)):
        friedman = number(own.chi_squared, 1), p_value(own.p), number(own.w, 2)
        pairs = [f"{p_value(pair.p)}, {number(pair.d, 2)}" for pair in own.pairs]
        rows.append([_name(own), f"{own.horizon_s} s", *friedman, *pairs, f"{own.shortest_as_good_s} s"])
    return table(rows)


def _name(method: Cell | Lags) -> str:
    return ", ".join(filter(None, (method.model, method.inputs)))


def _rho(own: Cell) -> str:
    return "-" if own.spearman.value is None else f"{own.spearman.value:z.2f} ({number(own.spearman_sd, 2)})"


def section(data: ReportData) -> Section:
    study = data.study
    if len(study.drivers) < 2:
        return Section(TITLE, [absent("A forecast is scored on held-out drivers, and there is only one driver.")])
    try:
        study = study.for_holding_out()
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {data.why(error)}.")])
    rated = has_ratings(study)
    examples = examples_of(gather(study, [RATING.name]) if rated else estimated_series(data))
    folds = splits_of(group_folds(examples.driver, FOLDS))
    splits = [Split(examples.only(training), examples.only(held_out)) for training, held_out in folds]
    if len(splits) < 2:
        needed = max(LAGS_S) + min(HORIZONS_S)
        return Section(TITLE, [absent(f"Fewer than two drivers have the {needed} s without a gap that it takes.")])
    try:
        tried = try_out(study, splits, [RATING.name if rated else WORKLOAD], [max(LAGS_S)], net=False, seed=0)
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {data.why(error)}.")])
    headings, *rows = headline(score(*tried, seed=0).cells)
    what = "The ratings are forecast" if rated else f"{data.sources} That estimate is forecast"
    text = (
        f"{what} by a linear model that has not seen the driver. Its interval should cover 80 %. Brackets hold 95 % "
        "intervals over drivers, and for Spearman's correlation the standard deviation between them. "
        "'driveload evaluate --role forecast' has the paper's net and the other lags."
    )
    shown = _picture(tried, "Rating" if rated else P_HIGH, data)
    return Section(TITLE, [Text(text), shown, Table(headings, rows, range(1, len(headings)))])


def estimated_series(data: ReportData) -> list[Series]:
    found, paths = [], {path for trips in data.study.for_holding_out().drivers for path in trips}
    for own in (drive.estimate.default for drive in data.drives if drive.estimate.default.trip in paths):
        for playback in playbacks([own.trip], road_table=data.study.road_table, with_road=True):
            steps = list(playback.snapshots(STEP_S))
            found.append(as_series(own.driver, own.trip, steps, [own.p_high[own.ticks % STEP == 0]]))
    return found


def _picture(tried: Tried, what: str, data: ReportData) -> Picture:
    examples, found = tried.examples, [*tried.forecasts.values()][-1]
    trips, counts = np.unique(examples.trip, return_counts=True)
    rows = examples.trip == trips[counts.argmax()]
    minutes = (examples.seconds[rows] + HORIZONS_S[SHOWN]) / 60
    value, low, high = found[rows, :, SHOWN].T
    driver = data.shown(str(examples.driver[rows][0]))
    figure = Figure((WIDTH, 2.2))
    axes = figure.subplots()
    axes.fill_between(minutes, low, high, color=HIGH, alpha=0.15, linewidth=0, label="80 % interval")
    axes.plot(minutes, examples.later[rows, SHOWN], color=INK, linewidth=0.7, label="What came")
    axes.plot(minutes, value, color=HIGH, label=f"Forecast {HORIZONS_S[SHOWN]} s before")
    axes.set(xlabel="Minutes", ylabel=what, ylim=(0, 1), title=label(driver))
    figure.legend(loc="outside upper right", ncols=3)
    return picture(figure, "A forecast beside what came", "The trip with the most forecasts, whatever their quality.")
