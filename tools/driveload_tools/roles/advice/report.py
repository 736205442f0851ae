"""The advisor's results as tables for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from driveload.core.advice import GROUPS
from driveload_tools.evaluation.text import number, table
from driveload_tools.roles.advice.evaluation import HELD_OUT, TRIVIAL, Results, Scored

GENERATED = (
    "GENERATED data: no driver and no trip is in these figures. The labels are the score's own groups, so they say\n"
    "how well a model copies the score, and nothing of whether the advice is good."
)


def as_text(results: Results) -> str:
    return "\n\n".join(_sections(results))


def _sections(results: Results) -> Iterator[str]:
    yield GENERATED
    rows = [["The 81 cases", "mean", "deviation", *(name or "nothing" for name in GROUPS), "as score", "overruled"]]
    for name, own in results.cases.items():
        moments = (number(value, 4) for value in (own.mean, own.deviation))
        rows.append([name, *moments, *map(str, (*own.groups, own.as_the_score, own.overruled))])
    yield table(rows)
    if results.trials:
        yield _by_trial("Same advice", results.trials, [trial.same_advice for trial in results.trials])
        yield _by_trial("The paper's accuracy", results.trials, [trial.paper_accuracy for trial in results.trials])
        yield (
            f"Each is of {HELD_OUT:,} held-out rows. `{TRIVIAL}` always gives the commonest group of the training rows."
            + "\nSHUFFLED labels: this is what chance looks like." * results.shuffled
        )


def _by_trial(title: str, scored: Sequence[Scored], figures: Sequence[Mapping[str, float]]) -> str:
    rows = [
        [trial.distribution, str(trial.size), *(f"{value:.3f}" for value in own.values())]
        for trial, own in zip(scored, figures, strict=True)
    ]
    return table([[title, "rows", *figures[0]], *rows])
