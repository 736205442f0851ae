"""The drivers of a study: how easily each is loaded, and the habits that have little to do with that."""

import math
from dataclasses import dataclass

import numpy as np

from driveload.core.labels import Profile

# Drivers among the study's 24, and the band of their low-workload ratios.
PROFILES: dict[Profile, tuple[int, float, float]] = {
    "medium": (10, 0.64, 0.81),
    "low": (8, 0.87, 0.98),
    "high": (6, 0.34, 0.52),
}
# Easily loaded drivers tend to be slower and less smooth: by this many deviations of each such habit.
LEANING: dict[Profile, float] = {"low": -0.6, "medium": 0.0, "high": 0.6}


@dataclass(frozen=True, slots=True)
class Habits:
    steering_activity: float  # size of the corrections, 1 for the average driver
    steering_interval: float  # s between corrections
    pedal_activity: float  # restlessness of the foot, 1 for the average driver
    pedal_lag: float  # s that the foot takes to follow its aim
    speed_choice: float  # as a part of the limit
    acceleration: float  # m/s² that feel right: speeding up,
    braking: float  # slowing down
    cornering: float  # and turning
    headway: float  # s
    cruise_control: bool  # uses it on the motorway
    reactivity: float  # how much load shows in the controls, 1 for the average driver
    response_time: float  # s, the median
    lapses: float  # the chance of missing a prompt at low workload
    false_presses: float  # the chance of answering one at high workload


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    profile: Profile
    low_ratio: float
    habits: Habits


def recruit(rng: np.random.Generator, count: int) -> list[Person]:
    """Drivers in the study's proportions, each profile's low ratios spread over its band."""
    counts = dict.fromkeys(PROFILES, 0)
    for _ in range(count):
        counts[max(counts, key=lambda profile: PROFILES[profile][0] / (counts[profile] + 0.5))] += 1
    places = [
        (profile, lowest + (highest - lowest) * (rank + rng.uniform(0.3, 0.7)) / counts[profile])
        for profile, (_, lowest, highest) in PROFILES.items()
        for rank in range(counts[profile])
    ]
    shuffled = [places[index] for index in rng.permutation(count)]
    digits = max(2, len(str(count)))
    return [
        Person(f"sim{number:0{digits}}", profile, low_ratio, _habits(rng, LEANING[profile], low_ratio))
        for number, (profile, low_ratio) in enumerate(shuffled, 1)
    ]


def _habits(rng: np.random.Generator, leaning: float, low_ratio: float) -> Habits:
    boldness = rng.normal(-leaning, 1)

    def around(median: float, spread: float, shift: float = 0.0) -> float:
        return round(median * math.exp(spread * min(max(rng.normal(shift, 1), -2.2), 2.2)), 3)

    return Habits(
        steering_activity=around(1.0, 0.3, leaning),
        steering_interval=around(0.6, 0.2),
        pedal_activity=around(1.0, 0.35, leaning),
        pedal_lag=around(0.35, 0.25),
        speed_choice=around(0.97, 0.045, boldness),
        acceleration=around(1.5, 0.16, boldness),
        braking=around(1.5, 0.14, boldness),
        cornering=around(2.3, 0.13, boldness),
        headway=around(1.6, 0.2, -boldness),
        cruise_control=bool(rng.random() < 0.35),
        reactivity=around(1.0, 0.4),
        response_time=around(0.7, 0.2),
        # Whoever answers nearly every prompt cannot have lapsed often.
        lapses=min(around(0.013, 0.4), round((1 - low_ratio) / 5, 3)),
        false_presses=around(0.05, 0.4),
    )
