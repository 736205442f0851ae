"""What the filter, the gate and the forecast are told along a trip, besides its signals: the road."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from driveload.core.features import Feature
from driveload.core.records import MISSING, TICK, Event, Int64s
from driveload.core.route import MAP, Route
from driveload.core.state import ROADS, Road
from driveload.roads.fixes import CHANNELS, Fixes
from driveload.roads.news import news
from driveload.roads.table import RoadTable
from driveload.storage.trip import Trip
from driveload_tools.study.walk import Walk, recorded_commands

SPEED = Feature("speed")


@dataclass(frozen=True, slots=True)
class RoadContext:
    """One trip's. The road is what the car's own `Context` makes of the `commands` and the trip's channels."""

    trip: Path
    commands: Sequence[Event] = ()
    steering: Mapping[int, Road | None] = field(default_factory=dict)  # by the tick from which each road steers

    @classmethod
    def of(cls, path: Path, road_table: Path | None) -> "RoadContext":
        commands = commands_of(path, road_table)
        with Trip(path, kinds=()) as trip:
            return cls(path, commands, _road_changes(Walk(trip, [Feature("road")]), commands))

    def roads(self, ticks: Int64s) -> list[Road | None]:
        """The one that steers the filter at each."""
        roads = [None, *self.steering.values()]
        return [roads[changes] for changes in np.searchsorted(list(self.steering), ticks, side="right")]

    def routes(self, seconds: int) -> list[Route]:
        """At each multiple of so many seconds."""
        with Trip(self.trip, kinds=()) as trip:
            return [snapshot.route for snapshot in Walk(trip).stops(seconds, self.commands)]


def commands_of(path: Path, road_table: Path | None) -> list[Event]:
    """A trip's `context` commands. A `road_table` stands in for whatever map the car had."""
    commands = recorded_commands(path)
    if not road_table:
        return commands
    supplied = (command for command in commands if command.data.get("source") != MAP)
    return sorted([*supplied, *_looked_up(path, road_table)], key=lambda command: command.t)


def is_on_map(path: Path, road_table: Path) -> bool:
    return any(command.data.get("road") for command in _looked_up(path, road_table))


def _road_changes(walk: Walk, commands: Sequence[Event]) -> dict[int, Road | None]:
    """A command steers the tick that takes it, and a sample the next."""
    changes = {}
    for span in walk.spans(commands):
        road = changes[int(span.ticks[0])] = walk.context.road
        codes = np.empty((len(span.ticks), 1), np.int32)
        walk.kernel.run(span, codes)
        before = np.int64(MISSING if road is None else ROADS.index(road))
        for row in np.flatnonzero(np.diff(codes[:, 0], prepend=before)):
            changes[int(span.ticks[row]) + TICK] = None if codes[row, 0] == MISSING else ROADS[codes[row, 0]]
    pairs = pairwise([(0, None), *changes.items()])
    return {t: road for (_, earlier), (t, road) in pairs if road != earlier}


def _looked_up(path: Path, road_table: Path) -> Iterator[Event]:
    """The commands that the map would have given. A position is too fine to be a feature, so this goes tick by tick."""
    with Trip(path, kinds=()) as trip, RoadTable(road_table) as table:
        walk, fixes = Walk(trip), Fixes()
        for t, inputs in chain.from_iterable(trip.spans()):
            walk.kernel.pipeline.step(t, inputs.frames, inputs.samples)
            fix = fixes.take(t, *map(walk.kernel.reading, CHANNELS))
            if fix and (told := news(table.route(fix), walk.context.mapped_route)):
                walk.context.supply(t + TICK, told)
                yield Event(t + TICK, "context", told)
