"""How well assisted driving tells the trust of drivers whom the models have not seen."""

import numpy as np
from matplotlib.figure import Figure

from driveload.core.errors import UserError
from driveload.core.records import Floats
from driveload.estimators.trust import LEAST, MOST
from driveload_tools.evaluation.trust.results import FEWEST_DRIVERS, Results, evaluate
from driveload_tools.evaluation.trust.text import ACCURACY, headline, ranking, verdict
from driveload_tools.report.blocks import Picture, Section, Table, Text, absent, listing
from driveload_tools.report.drawing import GREY, HIGH, INK, LOW, WIDTH, picture
from driveload_tools.report.material import ReportData
from driveload_tools.roles.trust.examples import TARGETS, gather
from driveload_tools.roles.trust.training import USUAL_COUNTS
from driveload_tools.study.wording import spoken

TITLE = "Trust"
FOLDS = 5
MOST_SHOWN = 12  # measures


def section(material: ReportData) -> Section:
    study = material.study
    try:
        study = study.for_holding_out()
        examples, target = gather(study, None, FEWEST_DRIVERS)
        results, said = evaluate(study, examples, target, USUAL_COUNTS, FOLDS, seed=0, sweeps=False)
    except UserError as error:
        return Section(TITLE, [absent(f"Not scored: {material.why(error)}.")])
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
