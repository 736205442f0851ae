"""The forecast's results as tables for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from driveload.core.text import for_terminal
from driveload.estimators.forecast import HORIZONS_S, LAGS_S
from driveload_tools.evaluation.forecast.folds import BLOCKS, DEFAULT, GAP_S, ROAD
from driveload_tools.evaluation.forecast.results import BLOCKED, HELD_OUT, Results
from driveload_tools.evaluation.forecast.scores import AS_GOOD, Cell, Lags, Scores
from driveload_tools.evaluation.text import IN_BRACKETS, WIDTH, cell, heading, number, p_value, table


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
            WIDTH,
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
