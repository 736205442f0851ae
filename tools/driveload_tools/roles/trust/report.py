"""The scores of trust, in words and tables."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.core.records import Floats
from driveload.core.text import for_terminal
from driveload.estimators.trust import LEAST, MOST
from driveload_tools.evaluation.bootstrap import Estimate
from driveload_tools.evaluation.text import (
    LINE_WIDTH,
    NO_INTERVALS,
    about_intervals,
    cell,
    heading,
    number,
    scored_with,
    table,
)
from driveload_tools.families.regressors import KINDS
from driveload_tools.report.blocks import (
    GREY,
    HIGH,
    INK,
    LOW,
    WIDTH,
    Picture,
    Section,
    Table,
    Text,
    absent,
    listing,
    picture,
)
from driveload_tools.report.data import ReportData
from driveload_tools.roles.trust.evaluation import FEWEST_DRIVERS, Results, evaluate
from driveload_tools.roles.trust.examples import GUESS, TARGETS, gather
from driveload_tools.roles.trust.sweeps import Distribution, Point
from driveload_tools.roles.trust.training import USUAL_COUNTS
from driveload_tools.study.wording import spoken

Cells = list[list[str]]

SHUFFLED = "SHUFFLED: trust was permuted among the drives at random, so an honest score is no better than the guess."
ACCURACY = "Accuracy is the paper's: the mean of 1 - |error| / trust. Even the guess scores high by it."
GENERATED = (
    "A score on GENERATED rows is not accuracy. It says how well a model copies the recipe that made them, and that "
    "recipe knows nothing that the training drives did not. Rows drawn apart have no link between driving and trust."
)
REJECTED_UNDER = 0.05
_METRICS = {
    "rmse": "RMSE",
    "rmse_minus_guess": "minus the guess's",
    "correlation": "correlation",
    "accuracy": "accuracy",
    "coverage": "drives estimated",
}
_SWEEPS = {
    "measures": "the best {} of the measures",
    "scaled": "all scaled up by {} %",
    "noise": "random noise of {} %",
    "generated": "{} generated rows",
    "generated_apart": "{} rows drawn apart",
}

TITLE = "Trust"
FOLDS = 5
MOST_SHOWN = 12  # measures


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def verdict(results: Results) -> str:
    gain = results.scores["default"]["rmse_minus_guess"]
    if gain.high is None:
        return NO_INTERVALS
    return f"On unseen drivers the default {'beats' if gain.high < 0 else 'is not shown to beat'} the trivial guess."


def headline(results: Results) -> Cells:
    rows = [
        [name, *(cell(own.get(metric, Estimate(None))) for metric in _METRICS)] for name, own in results.scores.items()
    ]
    return [["Model", *_METRICS.values()], *rows]


def ranking(results: Results) -> Cells:
    rows = [
        [each.name, str(each.drives), number(each.correlation, 2), str(each.folds), *_fit(each.distribution)]
        for each in results.measures
    ]
    rows.append(["trust", str(results.drives), "", "", *_fit(results.trust_distribution)])
    return [["Measure", "drives", "correlation", "folds", "distribution", "Lilliefors's p"], *rows]


def _sections(results: Results) -> Iterator[str]:
    lines = [
        f"{results.study}: {results.drivers} drivers, {results.drives} drives. Trust is {TARGETS[results.target]}, "
        "from 1 to 7.",
        scored_with(
            results.model,
            f"Each driver is scored by models ranked, tuned and trained without them ({len(results.folds)} folds).",
        ),
        f"The guess is the mean of the training drives. {about_intervals(results.drivers)}",
        *[SHUFFLED] * results.shuffled,
    ]
    yield heading(lines, results.simulated)
    yield table([list(map(for_terminal, row)) for row in headline(results)])
    yield f"{verdict(results)}\n{ACCURACY}"
    if results.folds:
        yield fill(
            f"The default, by fold: {', '.join(results.defaults)}. It would steer in {results.steering_folds} of "
            f"{len(results.folds)}. The support vector regressor (svr) does not run in the car.",
            LINE_WIDTH,
        )
        yield table(ranking(results))
        yield "These correlations are of the whole study, and chose nothing. `folds` counts those that chose a measure."
    if results.sweeps:
        yield from _sweeps(results.sweeps)


def _sweeps(points: Sequence[Point]) -> Iterator[str]:
    models, rows, generated = (*KINDS, GUESS), [], []
    for point in points:
        title = _SWEEPS[point.sweep].format(point.at)
        accuracies = " ".join(number(point.scores[model]["accuracy"].value, 2) for model in models)
        rows.append([title, *(cell(point.scores[kind]["rmse"]) for kind in KINDS), accuracies])
        if point.generated_accuracy:
            generated.append([title, *(number(point.generated_accuracy[model], 2) for model in models)])
    yield table([["RMSE, held-out drivers", *KINDS, "accuracy: those, guess"], *rows])
    yield "The paper's noise scales every value alike, which a standardised model cannot notice; random noise is ours."
    yield table([["Accuracy on GENERATED rows", *models], *generated])
    yield fill(GENERATED, LINE_WIDTH)


def _fit(distribution: Distribution | None) -> list[str]:
    if not distribution or distribution.p is None:
        return ["", ""]
    named = f"{distribution.family} ({distribution.place:.3g}, {distribution.scale:.3g})"
    return [named, f"{distribution.p:.3f}" + ", rejected" * (distribution.p < REJECTED_UNDER)]


def section(data: ReportData) -> Section:
    study = data.study
    try:
        study = study.for_holding_out()
        examples, target = gather(study, None, FEWEST_DRIVERS)
        results, said = evaluate(study, examples, target, USUAL_COUNTS, FOLDS, seed=0, sweeps=False)
    except UserError as error:
        return Section(TITLE, [absent(f"Not scored: {data.why(error)}.")])
    text = (
        f"{verdict(results)} Trust is {TARGETS[target]}, from 1 to 7, in {results.drives} drives of {results.drivers} "
        f"drivers. The guess is the mean of the training drives. {ACCURACY} Brackets hold 95 % intervals over drivers. "
        "'driveload evaluate --role trust' has the paper's sweeps."
    )
    (headings, *rows), (titles, *measures) = headline(results), ranking(results)
    scores = Table(headings, rows, range(1, len(headings)))
    shown = _picture(results, examples.trust, said["default"])
    return Section(
        TITLE, [Text(text), scores, shown, listing("rows: the measures and trust", titles, measures, (1, 2, 3))]
    )


def _picture(results: Results, given: Floats, said: Floats) -> Picture:
    figure = Figure((WIDTH, 3.0))
    left, right = figure.subplots(1, 2)
    measures = [each for each in results.measures if each.correlation is not None][:MOST_SHOWN]
    strengths = np.array([each.correlation for each in measures], float)
    left.barh([spoken(each.name) for each in measures], strengths, color=np.where(strengths > 0, HIGH, LOW))
    left.invert_yaxis()
    left.set(
        xlim=(-1, 1), xticks=np.linspace(-1, 1, 5), xlabel="Correlation with trust", title="The strongest measures"
    )
    right.plot([LEAST, MOST], [LEAST, MOST], color=GREY, linewidth=0.7, linestyle="dotted")
    right.scatter(given, said, s=12, color=INK, alpha=0.6, linewidths=0)
    right.set(aspect="equal", xlabel="Trust given", ylabel="Estimate", title="Drives of held-out drivers")
    caption = "The correlations describe the whole study. Each model ranked the measures by its training drivers alone."
    return picture(figure, "Measures of trust, and its estimates", caption)
