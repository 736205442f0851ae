"""The forecast's scores as tables, and as a section of the report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from driveload.core.errors import UserError
from driveload.core.records import Floats
from driveload.estimators.forecast import HORIZONS_S, LAGS_S, STEP_S, WORKLOAD
from driveload_tools.evaluation.tables import (
    IN_BRACKETS,
    SIMULATED,
    Column,
    Results,
    ResultTable,
    Row,
    about_intervals,
    p_value,
    with_interval,
    without_interval,
)
from driveload_tools.report.blocks import (
    HIGH,
    INK,
    P_HIGH,
    WIDTH,
    Block,
    Picture,
    Section,
    Text,
    absent,
    label,
    new_figure,
    picture,
    table_blocks,
)
from driveload_tools.report.data import ReportData
from driveload_tools.report.verdicts import Measure
from driveload_tools.roles.forecast.evaluation import (
    BLOCKED,
    BLOCKS,
    GAP_S,
    HELD_OUT,
    ForecastExamples,
    ForecastScores,
    Split,
    evaluate,
    forecast_splits,
)
from driveload_tools.roles.forecast.scores import AS_GOOD, DEFAULT, ROAD, Cell, Lags, score
from driveload_tools.roles.forecast.series import (
    RATING,
    STEP,
    Series,
    as_series,
    examples_of,
    gather,
    has_ratings,
    series_of,
)
from driveload_tools.study.folds import group_folds, splits_of
from driveload_tools.study.playback import playbacks
from driveload_tools.study.study import Study, UnfitError

TITLE = "Forecast"
FOLDS = 5
SHOWN = 1  # the horizon in the picture
_PERCENTAGES = {
    "under_last_value": "% under last",
    "under_training_mean": "% under mean",
    "under_no_road": "% by road",
    "coverage": "% covered",
}
_HORIZON = Column("horizon_s", "ahead", "{} s")
_RMSE, _CORRELATION = without_interval("{:z.3f}"), without_interval("{:z.2f}")


def results_of(results: ForecastScores) -> Results:
    first, *others = results.series
    heading = [
        f"{results.study}: the forecast of {first}" + f", also from {', '.join(others)}" * bool(others) + ".",
        f"{IN_BRACKETS} Spearman's correlation is within drivers: mean (SD).",
        *[SIMULATED] * results.simulated,
    ]
    return Results(heading, list(_tables(results)), asdict(results))


def _tables(results: ForecastScores) -> Iterator[ResultTable | str]:
    titles = {
        HELD_OUT: f"SCORED WITH {results.model}, which must not have been trained on these drivers"
        if results.model
        else f"HELD-OUT DRIVERS ({results.folds} folds, seed {results.seed})",
        BLOCKED: f"BLOCKED FOLDS ({BLOCKS} blocks of each trip, {GAP_S} s from any training; the drivers are known)",
    }
    for protocol, scores in results.protocols.items():
        prefix = "" if protocol == HELD_OUT else "blocked_"
        yield f"{titles[protocol]}: {scores.drivers} drivers, {scores.examples:,} forecasts"
        yield _scores_table(f"{prefix}scores", scores.cells)
        models = {own.model for own in scores.cells}
        if "net" in models and not results.model:
            yield (
                "The default is the model that `train` would choose in each fold."
                if DEFAULT in models
                else "In every fold, `train` would choose the linear model."
            )
        if scores.lags:
            yield _lags_table(f"{prefix}lags", scores.cells)
            yield _tests_table(f"{prefix}lag_tests", scores.lags)
    if results.recommended_lag_s:
        yield (
            f"Recommended: train --lag {results.recommended_lag_s}. On held-out drivers, with all inputs, no horizon "
            f"needs a longer one for the linear model's RMSE to be within {AS_GOOD - 1:.0%} of the best lag's and its "
            "correlations not significantly lower. The tests' p values are not corrected for their number."
        )


def _scores_table(name: str, cells: Sequence[Cell]) -> ResultTable:
    """A row for each method at its longest lag, and each horizon."""
    longest = max(own.lag_s or 0 for own in cells)
    has_road = any(own.inputs == ROAD for own in cells)
    shares = [share for share in _PERCENTAGES if has_road or share != "under_no_road"]
    rows: list[Row] = [
        {
            "method": _name(own),
            "horizon_s": own.horizon_s,
            "rmse": own.rmse,
            **{share: getattr(own, share) for share in shares if own.lag_s},
            "spearman": own.spearman,
            "spearman_sd": own.spearman_sd,
        }
        for own in cells
        if own.lag_s in (None, longest)
    ]
    columns = [
        Column("rmse", "RMSE", _RMSE),
        *(Column(share, _PERCENTAGES[share], partial(with_interval, decimals=0, scale=100)) for share in shares),
        Column("spearman", "Spearman", _CORRELATION),
        Column("spearman_sd", form="{:z.2f}", joined=" ({})"),
    ]
    return ResultTable(name, [Column("method", f"Lag {longest} s"), _HORIZON], columns, rows)


def _lags_table(name: str, cells: Sequence[Cell]) -> ResultTable:
    rows: dict[tuple[str, int], Row] = {}
    for own in sorted((own for own in cells if own.lag_s), key=lambda own: (_name(own), own.horizon_s)):
        key = _name(own), own.horizon_s
        at_lag = {f"{metric}_{own.lag_s}": getattr(own, metric) for metric in ("spearman", "spearman_sd", "rmse")}
        rows[key] = {"method": _name(own), "horizon_s": own.horizon_s, **rows.get(key, {}), **at_lag}
    columns = []
    for lag_s in LAGS_S:
        columns += [
            Column(f"spearman_{lag_s}", f"lag {lag_s} s", _CORRELATION),
            Column(f"spearman_sd_{lag_s}", form="{:z.2f}", joined=" ({})"),
            Column(f"rmse_{lag_s}", form=_RMSE, joined=" {}"),
        ]
    return ResultTable(name, [Column("method", "Spearman (SD) RMSE"), _HORIZON], columns, list(rows.values()))


def _tests_table(name: str, lags: Sequence[Lags]) -> ResultTable:
    rows = []
    for own in sorted(lags, key=lambda own: (_name(own), own.horizon_s)):
        row = {"method": _name(own), **asdict(own)}
        for pair in own.pairs:
            row |= {f"p_{pair.shorter_s}_{pair.longer_s}": pair.p, f"d_{pair.shorter_s}_{pair.longer_s}": pair.d}
        rows.append(row)
    columns = [Column("chi_squared", "chi2", "{:z.1f}"), Column("p", form=p_value), Column("w", "W", "{:z.2f}")]
    for pair in lags[0].pairs:
        columns += [
            Column(f"p_{pair.shorter_s}_{pair.longer_s}", f"{pair.shorter_s}-{pair.longer_s} s: p, d", p_value),
            Column(f"d_{pair.shorter_s}_{pair.longer_s}", form="{:z.2f}", joined=", {}"),
        ]
    columns.append(Column("shortest_as_good_s", "as good", "{} s"))
    return ResultTable(name, [Column("method", "Friedman, Wilcoxon"), _HORIZON], columns, rows)


def _name(method: Cell | Lags) -> str:
    return ", ".join(filter(None, (method.model, method.inputs)))


def section(data: ReportData) -> Section:
    study = data.study
    if len(study.drivers) < 2:
        return Section(TITLE, [absent("A forecast is scored on held-out drivers, and there is only one driver.")])
    try:
        study = study.for_holding_out()
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {data.why(error)}.")])
    rated = has_ratings(study)
    try:
        if data.full and (rated or data.held_out):
            names = series_of(study, (), has_filter=data.held_out)
            results, forecasted = evaluate(study, names, FOLDS, seed=0, net=True, evidence="auto")
            rated = names[0] == RATING.name
        else:
            results, forecasted = _of_what_is_shown(study, data, rated)
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {data.why(error)}.")])
    scores = results.protocols[HELD_OUT]
    what = "The ratings are" if rated else "The estimate of workload is"
    how = (
        "as by 'driveload evaluate --role forecast'"
        if data.full
        else "by a linear model; --full adds the paper's net and the other lags"
    )
    text = (
        f"{what} forecast for drivers whom the models have not seen, {how}. {_verdict(scores.cells)} The forecast's "
        f"interval should cover 80 %. {about_intervals(scores.drivers)} For Spearman's correlation, brackets hold the "
        "standard deviation between drivers."
    )
    blocks: list[Block] = [Text(text), _picture(forecasted, "Rating" if rated else P_HIGH, data)]
    for part in _tables(results):
        blocks += [Text(part, "lead")] if isinstance(part, str) else table_blocks(part)
    return Section(TITLE, blocks)


def _of_what_is_shown(study: Study, data: ReportData, rated: bool) -> tuple[ForecastScores, ForecastExamples]:
    """Of the ratings, or else of the report's own estimate, for which no filter need be trained."""
    examples = examples_of(gather(study, [RATING.name]) if rated else estimated_series(data))
    folds = splits_of(group_folds(examples.driver, FOLDS))
    splits = [Split(examples.only(training), examples.only(held_out)) for training, held_out in folds]
    if len(splits) < 2:
        raise UnfitError(
            f"fewer than two drivers have the {max(LAGS_S) + min(HORIZONS_S)} s without a gap that it takes"
        )
    names = [RATING.name if rated else WORKLOAD]
    forecasted = forecast_splits(study, splits, names, LAGS_S if data.full else [max(LAGS_S)], data.full, seed=0)
    protocols = {HELD_OUT: score(*forecasted, seed=0)}
    return ForecastScores(data.name, names, study.simulated, None, len(splits), 0, protocols, None), forecasted


def _verdict(cells: Sequence[Cell]) -> str:
    """Of the linear model, which every study has, with all inputs at the longest lag."""
    linear = [own for own in cells if own.model == "linear" and own.lag_s == max(LAGS_S)]
    gains = {
        own.horizon_s: [Measure("", gain, 0) for gain in (own.under_last_value, own.under_training_mean)]
        for own in linear
        if own.inputs == linear[-1].inputs
    }
    better = [f"{ahead} s" for ahead, both in gains.items() if all(gain.side == 1 for gain in both)]
    baselines = "both repeating the last value and guessing the mean"
    if not better:
        return f"The linear model is not shown to beat {baselines} at any horizon."
    others = "" if len(better) == len(gains) else ", but is not shown to at other horizons"
    return f"The linear model beats {baselines} at {' and '.join(better)} ahead{others}."


def estimated_series(data: ReportData) -> list[Series]:
    paths = {path for trips in data.study.for_holding_out().drivers for path in trips}
    estimates = (drive.estimate.default for drive in data.drives if drive.estimate.default.trip in paths)
    tasks = [(own.driver, own.trip, own.p_high[own.ticks % STEP == 0], data.study.road_table) for own in estimates]
    return list(data.study.map("roads", _with_roads, tasks))


def _with_roads(driver: str, trip: Path, p_high: Floats, road_table: Path | None) -> Series:
    [steps] = (list(each.snapshots(STEP_S)) for each in playbacks([trip], road_table=road_table, with_road=True))
    return as_series(driver, trip, steps, [p_high])


def _picture(forecasted: ForecastExamples, what: str, data: ReportData) -> Picture:
    examples, found = forecasted.examples, [*forecasted.forecasts.values()][-1]
    trips, counts = np.unique(examples.trip, return_counts=True)
    rows = examples.trip == trips[counts.argmax()]
    minutes = (examples.seconds[rows] + HORIZONS_S[SHOWN]) / 60
    value, low, high = found[rows, :, SHOWN].T
    driver = data.shown(str(examples.driver[rows][0]))
    figure = new_figure(WIDTH, 2.2)
    axes = figure.subplots()
    axes.fill_between(minutes, low, high, color=HIGH, alpha=0.15, linewidth=0, label="80 % interval")
    axes.plot(minutes, examples.later[rows, SHOWN], color=INK, linewidth=0.7, label="What came")
    axes.plot(minutes, value, color=HIGH, label=f"Forecast {HORIZONS_S[SHOWN]} s before")
    axes.set(xlabel="Minutes", ylabel=what, ylim=(0, 1), title=label(driver))
    figure.legend(loc="outside upper right", ncols=3)
    return picture(figure, "A forecast beside what came", "The trip with the most forecasts, whatever their quality.")
