"""The route of an assisted drive: legs of a stretch of road and a junction with an event, then a last straight."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driveload.core.assisted import EventType, Situation
from driveload_tools.simulator.route import Builder, Junction, Route
from driveload_tools.simulator.signals import plateau, wander

LIMIT = 50  # km/h
LEG_S = 40
ENDS_S = 45
FEWEST_LEGS = 3  # enough for every situation
DOWNHILL = 0.07
APPROACH_M = 70
EXIT_M = 45
QUESTIONS_M = 60
LAST_STRAIGHT_M = 450


class Encounter(NamedTuple):
    type: EventType
    cause: str  # of workload
    turn: int = 0  # degrees to the left
    stops: bool = True
    wait_s: float = 0.0  # for the way to clear, beyond the style's own stop


TURNING = (
    Encounter("pedestrian", "vulnerable_road_user", -90, wait_s=1),  # waiting at the corner
    Encounter("pedestrian", "vulnerable_road_user", 90, wait_s=3),  # walking across the junction
    Encounter("traffic", "junction", -90, wait_s=1),  # right at a red light
    Encounter("traffic", "junction", 90, wait_s=2),  # giving way
)
STRAIGHT_ON = (
    Encounter("pedestrian", "vulnerable_road_user", stops=False),  # on the sidewalk
    Encounter("pedestrian", "vulnerable_road_user", wait_s=3),  # on a crossing
    Encounter("traffic", "vehicle_ahead", stops=False),  # a slow car ahead
    Encounter("traffic", "junction"),  # a two-way stop
)


class Leg(NamedTuple):
    """Places are metres along the route. The stretch runs up to the event."""

    stretch: Situation
    encounter: Encounter
    start: int
    event_start: int
    line: int
    exit: int
    event_end: int
    end: int


class Town(NamedTuple):
    route: Route
    legs: tuple[Leg, ...]


def plan_town(rng: np.random.Generator, minutes: float) -> Town:
    builder = Builder(rng)
    builder.lay("urban", LIMIT, 70)
    count = max(FEWEST_LEGS, round((minutes * 60 - ENDS_S) / LEG_S))
    legs = tuple(_lay_leg(builder, turning=number % 2 == 0) for number in range(count))
    builder.lay("urban", LIMIT, LAST_STRAIGHT_M)
    fall = np.zeros(builder.here)
    for leg in legs:
        if leg.stretch == "downhill":
            fall[leg.start : leg.event_start] = DOWNHILL * plateau(leg.event_start - leg.start, 0.1)
    altitude = 500 - np.cumsum(fall) + wander(rng, builder.here, 300)
    return Town(replace(builder.finish(), altitude=altitude), legs)


def _lay_leg(builder: Builder, turning: bool) -> Leg:
    rng, start = builder.rng, builder.here
    stretches: tuple[Situation, ...] = "straight", "downhill", "curve"
    stretch = builder.draw("stretch", *stretches)
    if stretch == "curve":
        builder.arc("urban", LIMIT, rng.uniform(70, 100), rng.uniform(70, 90) * builder.onward())
        builder.mark("bend", start)
    else:
        builder.lay("urban", LIMIT, 220 if stretch == "downhill" else 130)
    encounter = builder.draw(f"turning {turning}", *(TURNING if turning else STRAIGHT_ON))
    event_start = builder.here
    builder.lay("junction", LIMIT, APPROACH_M)
    line = builder.here
    builder.junctions.append(Junction(line, lights=False))
    if turning:
        builder.arc("junction", LIMIT, rng.uniform(10, 16), encounter.turn)
    else:
        builder.lay("junction", LIMIT, 20)
    builder.mark(encounter.cause, event_start)
    way_out = builder.here
    builder.lay("urban", LIMIT, EXIT_M + QUESTIONS_M)
    return Leg(stretch, encounter, start, event_start, line, way_out, way_out + EXIT_M, builder.here)
