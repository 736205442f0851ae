"""The comparison of distraction models as tables for a terminal."""

from collections.abc import Iterator, Mapping
from textwrap import fill

from driveload.core.text import for_terminal
from driveload.estimators.distraction.model import SEQUENCE_S
from driveload_tools.evaluation.bootstrap import CONFIDENCE
from driveload_tools.evaluation.distraction.anova import FEWEST_DRIVERS, Effect, Factorial
from driveload_tools.evaluation.distraction.comparison import BLOCKED, HELD_OUT, PAPER, Cell, Comparison
from driveload_tools.evaluation.text import WIDTH, cell, p_value, table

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


def as_text(comparison: Comparison) -> str:
    return "\n\n".join(_sections(comparison))


def _sections(comparison: Comparison) -> Iterator[str]:
    yield fill(
        f"Model by window: means over drivers, with {CONFIDENCE:.0%} intervals, of every labelled second on the move. "
        "`an hour` counts false alarms that begin, in an hour without a task. The default is always the general one, "
        "at its own threshold; the guess is the commoner class in training. "
        f"The study has {len(comparison.measures)} of the 19 measures: {', '.join(comparison.measures) or 'none'}.",
        WIDTH,
    )
    for protocol, own in comparison.protocols.items():
        yield f"{_TITLES[protocol]}: {own.drivers} drivers"
        if own.left_out:
            names = for_terminal(", ".join(own.left_out))
            yield fill(f"Left out, for want of seconds both with a task and without on each side: {names}", WIDTH)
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
