"""How questionnaires go with trust and with the workload profiles, after the tables of events."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import PermutationMethod, chi2_contingency
from scipy.stats.contingency import crosstab

from driveload.core.labels import PROFILES, profile_of
from driveload.core.records import Floats
from driveload_tools.evaluation import bootstrap
from driveload_tools.evaluation.bootstrap import Estimate, estimate, weightings
from driveload_tools.evaluation.text import cell
from driveload_tools.families.linear import spreads
from driveload_tools.report.blocks import Block, Section, Table, Text, absent
from driveload_tools.report.event_tables import INTERVALS, Asked, asked_in, event_tables
from driveload_tools.report.material import FEWEST_PROMPTS, Material
from driveload_tools.study.questionnaires import ITEMS, SCALES, Scores, scores_of
from driveload_tools.study.wording import count, spoken

TITLE = "Events, answers and questionnaires"
FEWEST_DRIVERS, STYLE_CLUSTERS, SHUFFLES = 3, 3, 1999
DSQ = [name for name in SCALES if name.startswith("dsq")]

Pairs = Sequence[Sequence[tuple[float, float]]]  # each driver's


def section(material: Material) -> Section:
    study = material.study
    asked = dict(zip(study.names, study.for_each_driver("events", asked_in), strict=True))
    scores = scores_of(study)
    blocks = event_tables(asked, study.folder, listed=not material.shared) if any(asked.values()) else []
    if scores.by_driver:
        blocks += [*_against_trust(scores, asked), *_against_workload(scores, material)]
    else:
        blocks.append(absent("There are no questionnaires; add them with 'driveload import questionnaires'."))
    return Section(TITLE, blocks)


def correlation(drivers: Pairs) -> Estimate:
    """Pearson's, over all the pairs."""
    if len(drivers) < FEWEST_DRIVERS:
        return Estimate(None)
    whose = np.repeat(np.arange(len(drivers)), [len(own) for own in drivers])
    x, y = np.concatenate(drivers, dtype=float).T
    return estimate(bootstrap.correlation(bootstrap.shares(weightings(len(drivers), seed=0), whose), x, y))


def chance_of_association(clusters: NDArray[np.intp], profiles: NDArray[np.str_]) -> float:
    """The p of chi-squared, by permutation, since the counts are small."""
    method = PermutationMethod(SHUFFLES, rng=0)
    return float(chi2_contingency(crosstab(clusters, profiles).count, correction=False, method=method).pvalue)


def _label(name: str) -> str:
    questionnaire, _, rest = name.partition("_")
    return f"{questionnaire.upper()} {spoken(rest)}"


def _against_trust(scores: Scores, asked: Mapping[str, Sequence[Asked]]) -> list[Block]:
    def rows(names: Sequence[str]) -> list[tuple[str, ...]]:
        found: list[tuple[str, ...]] = []
        for name in names:
            pairs = [
                [
                    (score, answers["trust"])
                    for path, _, answers in own
                    if "trust" in answers and (score := scores.get(driver, name, path)) is not None
                ]
                for driver, own in asked.items()
            ]
            if pairs := [own for own in pairs if own]:
                found.append((_label(name), str(len(pairs)), str(sum(map(len, pairs))), cell(correlation(pairs))))
        return found

    headings = ("Drivers", "Drives", "Correlation with trust")
    tables = {"Scale": rows(list(SCALES)), "Item": rows([name for name in ITEMS if name.startswith("mdmt")])}
    if not any(tables.values()):
        return [absent("No drive has both a questionnaire and a rating of trust, so they are not compared.")]
    text = (
        "Pearson's correlation of each score with the trust that was rated after the drive. A score that names no "
        f"drive stands for all of that driver's. {INTERVALS} They make no allowance for the number of rows."
    )
    return [Text(text), *(Table((what, *headings), own, (1, 2, 3)) for what, own in tables.items() if own)]


def _against_workload(scores: Scores, material: Material) -> list[Block]:
    shown = {name: material.shown(name) for name in material.study.names}
    ratios = {name: material.low_ratios[alias] for name, alias in shown.items() if alias in material.low_ratios}
    table = np.array([[scores.overall(driver, name) for name in SCALES] for driver in ratios], float)
    if not np.isfinite(table).any():
        return [absent(f"No driver has both a questionnaire and the {FEWEST_PROMPTS} prompts that a profile needs.")]
    lows = np.array(list(ratios.values()))
    profiles = np.array([profile_of(low) for low in lows])
    rows = []
    for name, column in zip(SCALES, table.T, strict=True):
        if (has := np.isfinite(column)).any():
            groups = (column[has & (profiles == profile)] for profile in PROFILES)
            means = [f"{own.mean():.2f} (n = {len(own)})" if len(own) else "-" for own in groups]
            pairs = [[pair] for pair in zip(column[has], lows[has], strict=True)]
            rows.append((_label(name), *means, cell(correlation(pairs))))
    headings = ("Scale", *(f"{profile.capitalize()} AWP" for profile in PROFILES), "Correlation with LWR")
    text = f"Mean scores by workload profile (AWP), and how each goes with the low-workload ratio (LWR). {INTERVALS}"
    styles = table[:, [name in DSQ for name in SCALES]]
    whole = np.isfinite(styles).all(axis=1)
    clusters = _style_clusters(styles[whole], profiles[whole]) if np.isfinite(styles).any() else []
    return [Text(text), Table(headings, rows, (1, 2, 3, 4)), *clusters]


def _style_clusters(styles: Floats, profiles: NDArray[np.str_]) -> list[Block]:
    if len(np.unique(styles, axis=0)) < 2 * STYLE_CLUSTERS:
        return [absent("Too few drivers have a profile and all six DSQ scores for their styles to be clustered.")]
    clusters = fcluster(linkage(styles / spreads(styles), "ward"), STYLE_CLUSTERS, "maxclust")
    p = chance_of_association(clusters, profiles)
    text = (
        f"The DSQ scores of {count(len(styles), 'driver')}, standardised and clustered by Ward's method. Style and "
        f"profile {'go' if p < 0.05 else 'are not shown to go'} together (chi-squared by permutation, p = {p:.3f})."
    )
    rows = [
        (f"Cluster {number}", *(str(np.sum(profiles[clusters == number] == profile)) for profile in PROFILES))
        for number in np.unique(clusters)
    ]
    return [Text(text), Table(("Driving style", *(f"{each.capitalize()} AWP" for each in PROFILES)), rows, (1, 2, 3))]
