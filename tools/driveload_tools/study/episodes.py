"""A driver's trips through the car's own estimators, second by second, with the answers that were given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driveload.core.assisted import ANSWER, AssistedEvent, Given, answers_in
from driveload.core.records import SECOND
from driveload.estimators.assistance import AssistanceEstimator
from driveload.estimators.base import Estimator, Options
from driveload.storage.exclusions import exclusions_of
from driveload_tools.study.walk import Walk, walks


@dataclass(frozen=True, slots=True)
class Episode:
    event: AssistedEvent
    row: int  # in the drive's seconds: where it was published as ended
    answers: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Drive:
    path: Path
    condition: str | None
    practice: bool
    seconds: Sequence[int]
    said: Mapping[str, Sequence[Any]]  # by role: what its estimator returned at each of those seconds
    episodes: Sequence[Episode]
    answers: Mapping[str, int]  # about the whole drive


def drives(trips: Sequence[Path], make: Callable[[Path], Sequence[Estimator]] = lambda _: ()) -> Iterator[Drive]:
    """`make` gives fresh estimators for each trip, with their `features` set. They run after the assistance one.

    Practice has no answers, nor has an event that an exclusion touches.
    """

    def estimators(path: Path) -> list[Estimator]:
        return [AssistanceEstimator(Options()), *make(path)]

    for walk in walks(trips, estimators=estimators, events=AssistanceEstimator.event_kinds):
        seconds, said = _run(walk)
        path, header = walk.trip.path, walk.trip.header
        practice = header.phase == "practice"
        answers = {} if practice else answers_in(walk.trip.events(ANSWER))
        episodes = list(_episodes(path, said["assistance"], answers))
        yield Drive(path, header.condition, practice, seconds, said, episodes, _given(answers.get(None, {})))


def _run(walk: Walk) -> tuple[list[int], dict[str, list[Any]]]:
    seconds: list[int] = []
    said: dict[str, list[Any]] = {each.role: [] for each in walk.estimators}
    for snapshot in walk.stops(1):
        seconds.append(snapshot.t // SECOND)
        for each in walk.estimators:
            if snapshot.t % each.every == 0:
                snapshot.published[each.role] = each.update(snapshot)
            said[each.role].append(snapshot.published[each.role])
    return seconds, said


def _episodes(path: Path, said: Sequence[Any], answers: Mapping[int | None, Given]) -> Iterator[Episode]:
    excluded = exclusions_of(path)
    last = 0
    for row, assistance in enumerate(said):
        if assistance and (event := assistance["ended"]) and event["number"] != last:
            last = event["number"]
            touched = any(each.touches(event["start"], event["end"]) for each in excluded)
            yield Episode(event, row, {} if touched else _given(answers.get(last, {})))


def _given(answers: Given) -> dict[str, int]:
    return {question: value for question, value in answers.items() if value is not None}
