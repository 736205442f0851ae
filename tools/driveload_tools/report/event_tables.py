"""Assisted driving's events, and the answers about them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from driveload.core.assisted import ANSWER, MARK, STYLES, Happening
from driveload.storage.names import trip_name
from driveload.storage.trip import Trip
from driveload_tools.evaluation.bootstrap import estimate, ratio, weightings
from driveload_tools.evaluation.text import cell
from driveload_tools.report.blocks import Block, Table, Text, listing
from driveload_tools.report.wording import clock
from driveload_tools.study.episodes import Episode, drives
from driveload_tools.study.wording import spoken

INTERVALS = "Brackets hold 95 % intervals from resampling drivers, where there are five or more."
PREFERENCES = {-1: "more defensive", 0: "the same", 1: "more aggressive"}

Asked = tuple[Path, Sequence[Episode], Mapping[str, int]]


def asked_in(trips: Sequence[Path]) -> list[Asked]:
    assisted = [path for path in trips if _is_assisted(path)]
    return [(drive.path, drive.episodes, drive.answers) for drive in drives(assisted) if not drive.practice]


def _is_assisted(path: Path) -> bool:
    with Trip(path, kinds=(MARK, ANSWER)) as trip:
        return bool(trip.events(MARK) or trip.events(ANSWER))


def _kind(event: Happening) -> str:
    return event["type"] or (event["source"] == "situation" and event["situation"]) or event["source"]


def event_tables(asked: Mapping[str, Sequence[Asked]], folder: Path, listed: bool = True) -> list[Block]:
    groups: dict[str, dict[str, list[Episode]]] = defaultdict(lambda: defaultdict(list))
    rows = []
    for driver, own in asked.items():
        for path, episodes, answers in own:
            for episode in episodes:
                event = episode.event
                for group in filter(None, ("all", _kind(event), event["style"])):
                    groups[group][driver].append(episode)
                pedals = ", ".join(["brake"] * event["brake"] + ["accelerator"] * event["accelerator"])
                what = str(event["number"]), clock(event["start"]), _kind(event), spoken(event["style"] or ""), pedals
                rows.append((driver, trip_name(path, folder), *what, *_answer_cells(episode.answers)))
            if answers:
                rows.append((driver, trip_name(path, folder), "", "", "whole drive", "", "", *_answer_cells(answers)))
    order = sorted(groups, key=lambda group: (STYLES.index(group) if group in STYLES else -1, group))
    headings = ("Events", "Count", "Drivers", "Answered", "Takeovers, share", "Trust change", "Trust")
    summary = Table(
        (*headings, "Prefers"),
        [(spoken(group).capitalize(), *_summary(list(groups[group].values()))) for group in order],
        range(1, 8),
    )
    each = ("Driver", "Trip", "Event", "At", "Kind", "Style", "Takeover", "Trust change", "Prefers", "Trust")
    note = Text(
        "Means by kind of event and by the car's style. Trust changes by -2 to 2, and is 1 to 7. "
        f"'Prefers' counts more defensive / the same / more aggressive. {INTERVALS}"
    )
    blocks: list[Block] = [note, summary] if groups else []
    return [*blocks, listing("events and drives", each, rows, (2, 7, 9))] if rows and listed else blocks


def _answer_cells(answers: Mapping[str, int]) -> tuple[str, str, str]:
    preference = PREFERENCES[answers["preference"]] if "preference" in answers else ""
    return str(answers.get("trust_change", "")), preference, str(answers.get("trust", ""))


def _summary(drivers: Sequence[Sequence[Episode]]) -> list[str]:
    weights = weightings(len(drivers), seed=0)

    def mean(values: Sequence[Sequence[float]]) -> str:
        return cell(estimate(ratio(weights @ np.array([*map(sum, values)]), weights @ np.array([*map(len, values)]))))

    answers = [episode.answers for own in drivers for episode in own]
    preferences = Counter(given.get("preference") for given in answers)
    return [
        *(f"{number:,}" for number in (len(answers), len(drivers), sum(map(bool, answers)))),
        mean([[each.event["brake"] or each.event["accelerator"] for each in own] for own in drivers]),
        *(
            mean([[each.answers[question] for each in own if question in each.answers] for own in drivers])
            for question in ("trust_change", "trust")
        ),
        " / ".join(str(preferences[value]) for value in PREFERENCES),
    ]
