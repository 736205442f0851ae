"""One driver's drive as it truly was, before any sensor has seen it."""

from dataclasses import dataclass

import numpy as np

from driveload_tools.simulator.pedals import Progress, drive_along
from driveload_tools.simulator.people import Person
from driveload_tools.simulator.route import Route
from driveload_tools.simulator.signals import RATE, Flags
from driveload_tools.simulator.steering import Course, steer
from driveload_tools.simulator.traffic import PARKED_S, Traffic
from driveload_tools.simulator.workload import Workload, experience


@dataclass(frozen=True, slots=True)
class SimulatedDrive:
    route: Route
    progress: Progress
    course: Course
    workload: Workload
    parked: Flags


def simulate_drive(rng: np.random.Generator, route: Route, person: Person) -> SimulatedDrive:
    traffic = Traffic(rng, route)
    progress = drive_along(rng, route, traffic, person.habits)
    parked = parked_steps(len(progress.speed))
    workload = experience(rng, person, traffic, progress, parked)
    return SimulatedDrive(
        route, progress, steer(rng, route, traffic, person.habits, progress, workload.strain), workload, parked
    )


def parked_steps(count: int) -> Flags:
    parked = np.ones(count, bool)
    in_park = int((PARKED_S - 1) * RATE)
    parked[in_park:-in_park] = False
    return parked
