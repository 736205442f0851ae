"""How well workload can be told minutes ahead, by the linear model on drivers whom it has not seen."""

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.estimators.forecast import HORIZONS_S, LAGS_S, WORKLOAD
from driveload_tools.evaluation.forecast.folds import Split
from driveload_tools.evaluation.forecast.results import Tried, try_out
from driveload_tools.evaluation.forecast.scores import score
from driveload_tools.evaluation.forecast.text import headline
from driveload_tools.report.blocks import Picture, Section, Table, Text, absent
from driveload_tools.report.drawing import HIGH, INK, P_HIGH, WIDTH, label, picture
from driveload_tools.report.material import ReportData
from driveload_tools.roles.forecast.examples import RATING, Series, examples_of
from driveload_tools.roles.forecast.series import STEP, as_series, gather, has_ratings
from driveload_tools.study.dealing import in_turn
from driveload_tools.study.guides import SPEED, RoadContext
from driveload_tools.study.walk import walks

TITLE = "Forecast"
FOLDS = 5
SHOWN = 1  # the horizon in the picture


def section(material: ReportData) -> Section:
    study = material.study
    if len(study.drivers) < 2:
        return Section(TITLE, [absent("A forecast is scored on held-out drivers, and there is only one driver.")])
    try:
        study = study.for_holding_out()
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {material.why(error)}.")])
    rated = has_ratings(study)
    examples = examples_of(gather(study, [RATING.name]) if rated else estimated_series(material))
    folds = in_turn(examples.driver, FOLDS)
    splits = [Split(examples.only(folds != fold), examples.only(folds == fold)) for fold in np.unique(folds)]
    if len(splits) < 2:
        needed = max(LAGS_S) + min(HORIZONS_S)
        return Section(TITLE, [absent(f"Fewer than two drivers have the {needed} s without a gap that it takes.")])
    try:
        tried = try_out(study, splits, [RATING.name if rated else WORKLOAD], [max(LAGS_S)], net=False, seed=0)
    except UserError as error:
        return Section(TITLE, [absent(f"There is none: {material.why(error)}.")])
    headings, *rows = headline(score(*tried, seed=0).cells)
    what = "The ratings are forecast" if rated else f"{material.sources} That estimate is forecast"
    text = (
        f"{what} by a linear model that has not seen the driver. Its interval should cover 80 %. Brackets hold 95 % "
        "intervals over drivers, and for Spearman's correlation the standard deviation between them. "
        "'driveload evaluate --role forecast' has the paper's net and the other lags."
    )
    shown = _picture(tried, "Rating" if rated else P_HIGH, material)
    return Section(TITLE, [Text(text), shown, Table(headings, rows, range(1, len(headings)))])


def estimated_series(material: ReportData) -> list[Series]:
    found, paths = [], {path for trips in material.study.for_holding_out().drivers for path in trips}
    for own in (drive.estimate.default for drive in material.drives if drive.estimate.default.trip in paths):
        [measured] = (walk.measure() for walk in walks([own.trip], [SPEED]))
        guide = RoadContext.of(own.trip, material.study.road_table)
        found.append(as_series(own.driver, guide, measured, [own.p_high[own.ticks % STEP == 0]]))
    return found


def _picture(tried: Tried, what: str, material: ReportData) -> Picture:
    examples, found = tried.examples, [*tried.forecasts.values()][-1]
    trips, counts = np.unique(examples.trip, return_counts=True)
    rows = examples.trip == trips[counts.argmax()]
    minutes = (examples.seconds[rows] + HORIZONS_S[SHOWN]) / 60
    value, low, high = found[rows, :, SHOWN].T
    driver = material.shown(str(examples.driver[rows][0]))
    figure = Figure((WIDTH, 2.2))
    axes = figure.subplots()
    axes.fill_between(minutes, low, high, color=HIGH, alpha=0.15, linewidth=0, label="80 % interval")
    axes.plot(minutes, examples.later[rows, SHOWN], color=INK, linewidth=0.7, label="What came")
    axes.plot(minutes, value, color=HIGH, label=f"Forecast {HORIZONS_S[SHOWN]} s before")
    axes.set(xlabel="Minutes", ylabel=what, ylim=(0, 1), title=label(driver))
    figure.legend(loc="outside upper right", ncols=3)
    return picture(figure, "A forecast beside what came", "The trip with the most forecasts, whatever their quality.")
