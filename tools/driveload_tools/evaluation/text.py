"""Numbers, tables and standing sentences, for every role's results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple

from driveload.core.text import for_terminal
from driveload_tools.evaluation.bootstrap import CONFIDENCE, FEWEST_DRIVERS, Estimate
from driveload_tools.study.wording import spoken

SIMULATED = "SIMULATED drivers: these scores show only that the plumbing works. They are not its accuracy."
IN_BRACKETS = f"In brackets: {CONFIDENCE:.0%} intervals over drivers."
NO_INTERVALS = f"There are no intervals, since they take at least {FEWEST_DRIVERS} drivers."
LINE_WIDTH = 118
_TITLES = {
    "f1": "F1",
    "auc": "AUC",
    "mean_driver_auc": "mean of drivers' AUCs",
    "auc_against_drives_without": "AUC, drives without tasks",
    "auc_within_drives": "AUC, within drives",
    "brier": "Brier score",
    "detected": "spells detected",
    "median_delay_s": "median delay, s",
    "mean_delay_s": "mean delay, s",
    "p90_delay_s": "90th percentile, s",
    "mean_wait_s": "mean wait, s",
    "overlap": "overlap a high label",
    "overlap_ratio": "overlap, over at once",
    "into_high": "into high, by labels",
    "into_high_truth": "into high, by truth",
    "into_high_ratio": "over at once, by labels",
    "into_high_truth_ratio": "over at once, by truth",
}
Columns = Mapping[str, Mapping[str, Estimate]]


def heading(lines: Iterable[str], simulated: bool) -> str:
    return "\n".join(map(for_terminal, [*lines, *[SIMULATED] * simulated]))


def scored_with(model: str | None, or_else: str) -> str:
    return f"Scored with {model}, which must not have been trained on these drivers." if model else or_else


def about_intervals(drivers: int) -> str:
    return IN_BRACKETS if drivers >= FEWEST_DRIVERS else NO_INTERVALS


def number(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:z.{decimals}f}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p)


def cell(estimate: Estimate, decimals: int = 2, scale: int = 1) -> str:
    """With its interval, if that has any width. A value has at least one decimal, even where the ends have none."""
    value, low, high = (None if each is None else scale * each for each in astuple(estimate))
    return number(value, decimals or 1) + f" ({number(low, decimals)}, {number(high, decimals)})" * (low != high)


def score_table(title: str, columns: Columns) -> str:
    """A row for each metric that any column has, and as many blocks of columns as the width calls for."""
    columns = {name: own for name, own in columns.items() if own}

    def block(names: Sequence[str]) -> str:
        return table(score_rows(title, columns, names))

    blocks: list[list[str]] = [[]]
    for name in columns:
        if max(map(len, block([*blocks[-1], name]).splitlines())) > LINE_WIDTH:
            blocks.append([])
        blocks[-1].append(name)
    return "\n\n".join(map(block, blocks))


def score_rows(title: str, columns: Columns, names: Sequence[str] = ()) -> list[list[str]]:
    """The headings and then the rows, of the columns that are named or else of all."""
    names = names or list(columns)
    metrics = dict.fromkeys(metric for own in columns.values() for metric in own)
    rows = [[_TITLES.get(m, spoken(m)), *(_cell(m, columns[n].get(m)) for n in names)] for m in metrics]
    return [[title, *names], *(row for row in rows if set(row[1:]) != {"-"})]


def _cell(metric: str, estimate: Estimate | None) -> str:
    value, low, high = (metric_number(metric, each) for each in astuple(estimate or Estimate(None)))
    return value if low == high else f"{value} ({low}, {high})"


def metric_number(metric: str, value: float | None) -> str:
    return number(value, 1 if metric.endswith(("_s", "_an_hour")) else 3)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
