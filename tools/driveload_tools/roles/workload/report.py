"""The workload's results as tables for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from textwrap import fill

from driveload.core.gate import gate_in_words
from driveload.core.text import for_terminal
from driveload_tools.evaluation.bootstrap import CONFIDENCE, FEWEST_DRIVERS
from driveload_tools.evaluation.text import LINE_WIDTH, Columns, heading, metric_number, score_table, scored_with, table
from driveload_tools.evaluation.workload.results import Results
from driveload_tools.roles.workload.contexts import CONTEXTS, ORACLES, ContextScores
from driveload_tools.roles.workload.deliveries import EACH_SECOND, GateScores, PolicyScores
from driveload_tools.study.wording import count

_BY_DRIVER = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
    "calibration_error": "calibr.",
    "brier": "Brier",
    "coverage": "coverage",
    "median_delay_s": "delay, s",
    "false_alarms_an_hour": "alarms/h",
}


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def _sections(results: Results) -> Iterator[str]:
    estimators = results.estimators
    yield _heading(results)
    yield score_table("Workload", {name: own.overall for name, own in estimators.items()})
    yield score_table("Default minus", {name: own.default_minus_this for name, own in estimators.items()})
    if "rules" in estimators:
        yield "The rules of `rules` are ours, after the paper's description of its rule-based rival."
    if results.gate:
        yield from _gate(results.gate)
    else:
        yield "The gate is not scored: no labelled trip is long enough for a message to reach its deadline."
    if results.contexts:
        yield from _contexts(results.contexts)
    rows = [["By driver", "cases", "high", *_BY_DRIVER.values()]]
    for driver, counts in results.drivers.items():
        scores = estimators["default"].by_driver[driver]
        numbers = (metric_number(metric, scores[metric]) for metric in _BY_DRIVER)
        rows.append([for_terminal(driver), str(counts.cases), str(counts.high), *numbers])
    yield table(rows)
    if one_kind := [driver for driver, counts in results.drivers.items() if counts.high in (0, counts.cases)]:
        names = for_terminal(", ".join(one_kind))
        yield fill(f"With one kind of label, so with no AUC of their own, but counted overall: {names}", LINE_WIDTH)


def _heading(results: Results) -> str:
    counts = results.drivers.values()
    cases, high = sum(own.cases for own in counts), sum(own.high for own in counts)
    lines = [
        f"{results.study}: {count(len(counts), 'driver')}, {cases:,} labelled cases, {high / cases:.1%} of them high.",
        scored_with(
            results.model,
            f"Each is scored by a bundle trained without them ({len(results.folds)} folds, seed {results.seed}).",
        ),
        f"In brackets: {CONFIDENCE:.0%} intervals over drivers, paired for differences and ratios."
        if len(counts) >= FEWEST_DRIVERS
        else f"There are no intervals, since they take at least {FEWEST_DRIVERS} drivers with labels.",
        *(f"Setting: {setting}." for setting in results.settings),
    ]
    return heading(lines, results.simulated)


def _gate(gate: GateScores) -> Iterator[str]:
    def title(policy: PolicyScores) -> str:
        return f"{policy.name} ({policy.setting:.0f} km/h)" if policy.name.startswith("hold") else policy.name

    def columns(policies: Sequence[PolicyScores], each_second: bool) -> Columns:
        return {
            title(policy): {name: own for name, own in policy.scores.items() if (name in EACH_SECOND) == each_second}
            for policy in policies
        }

    yield f"The gate's setting is {gate_in_words(asdict(gate.settings))}."
    yield score_table(f"{gate.messages:,} messages at random", columns(gate.policies, each_second=False))
    yield score_table("A message at every second", columns(gate.policies, each_second=True))
    yield score_table("Gate minus", {title(policy): policy.gate_minus_this for policy in gate.policies})
    yield score_table("At random, by setting", columns(gate.trade_off, each_second=False))
    yield score_table("At every second, by setting", columns(gate.trade_off, each_second=True))


def _contexts(filters: Mapping[str, Mapping[str, ContextScores]]) -> Iterator[str]:
    for name, by_context in filters.items():
        for group, title in (CONTEXTS, f"Context, {name}"), (ORACLES, f"ORACLE, {name}"):
            own = {context: by_context[context] for context in group if context in by_context}
            if own:
                yield score_table(title, {context: each.scores for context, each in own.items()})
            if any(each.gain for each in own.values()):
                yield score_table("Minus no context", {context: each.gain for context, each in own.items()})
    if ORACLES.keys() & filters["default"]:
        yield "An ORACLE's profile comes from the very labels that it is scored on, so its scores are not held out."
    if lacking := [context for context in ("profile", "road") if context not in filters["default"]]:
        yield f"Not scored, since the study cannot give it: {' or '.join(lacking)} as context."
