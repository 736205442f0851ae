"""A study of assisted drives, in which each driver meets the ways of adapting the style in turn and fills in forms."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driveload.core.assisted import Adaptation, Adapter, Style
from driveload.core.driver import Driver
from driveload.storage.schema import SUFFIX, TripHeader
from driveload_tools.simulator.assisted.body import CHANNELS, Body
from driveload_tools.simulator.assisted.drive import simulate_assisted_drive
from driveload_tools.simulator.assisted.mind import PLANTED, TRUST_SPREAD, USUAL_TRUST, Mind, Nature, natures
from driveload_tools.simulator.assisted.town import Town, plan_town
from driveload_tools.simulator.people import LEANING, Person, recruit
from driveload_tools.simulator.recording import write_trip
from driveload_tools.simulator.study import DRIVERS, check_options, for_each_driver, new_study
from driveload_tools.study.questionnaires import ITEMS, SCALES

TABLE = "questionnaires.csv"
# How far each cause moves a scale, in deviations of that scale's noise. The other scales follow from nothing.
PLANTED_SCORES = {
    "mdmt_reliable": {"trust": 1.2},
    "mdmt_capable": {"trust": 0.5},
    "mdmt_ethical": {"trust": 0.7},
    "mdmt_sincere": {"trust": 0.3},
    "toast_understanding": {"disposition": 0.4},
    "toast_performance": {"disposition": 0.9},
    "dsq_speed": {"taste": 0.7, "profile": -0.8},
    "dsq_calmness": {"profile": -1.5},
}
SPREAD = 0.12  # of a scale's range, for each deviation
ITEM_NOISE = 0.6

Row = dict[str, str | int]

DRIVES = (1, 9)
MINUTES = (2, 60)
EFFECTS = (0, 3)
CONDITIONS: tuple[Adaptation, ...] = ("fixed", "trust", "preference")
FIRST_STYLES: tuple[Style, ...] = ("less_defensive", "less_aggressive")
EVERY = 4  # one drive in so many has speeding, and another has rain


class _Plan(NamedTuple):
    folder: Path
    towns: list[Town]  # one for each of a driver's drives
    effects: float
    seed: int


def simulate_assisted(
    folder: Path,
    drivers: int = 24,
    drives: int = 3,
    minutes: float = 6,
    effects: float = 1.0,
    seed: int = 0,
    jobs: int = 1,
    progress: bool = False,
) -> list[Path]:
    """Writes a trip for each drive and a table of questionnaires, all or none, and returns the trips' paths."""
    check_options(
        seed,
        jobs,
        drivers=(drivers, *DRIVERS),
        drives=(drives, *DRIVES),
        minutes=(minutes, *MINUTES),
        effects=(effects, *EFFECTS),
    )
    for_towns, for_people, *for_drives = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2 + drivers))
    participants = enumerate(zip(recruit(for_people, drivers), natures(for_people, drivers), for_drives, strict=True))
    with new_study(folder) as scratch:
        plan = _Plan(scratch, [plan_town(for_towns, minutes) for _ in range(drives)], effects, seed)
        work = [partial(_take_part, plan, position, *each) for position, each in participants]
        done = for_each_driver(work, jobs, progress)
        write_table(scratch, (row for _, rows in done for row in rows))
    return [folder / path.name for trips, _ in done for path in trips]


def _take_part(
    plan: _Plan, position: int, person: Person, nature: Nature, rng: np.random.Generator
) -> tuple[list[Path], list[Row]]:
    mind, body = Mind(rng, nature, plan.effects), Body(rng)
    trips, trust_after = [], {}
    for number, town in enumerate(plan.towns):
        turn = position + number  # a Latin square
        adapter = Adapter(CONDITIONS[turn % len(CONDITIONS)], FIRST_STYLES[turn % len(FIRST_STYLES)])
        speeding, rain = (position // 2 + number) % EVERY == 0, (position // 2 + number) % EVERY == 2
        assisted = simulate_assisted_drive(rng, town, person, mind, adapter, speeding)
        notes = {
            "seed": plan.seed,
            "profile": person.profile,
            "trust": round(mind.trust, 3),
            "preferred_style": mind.preferred_style,
            "speeding": speeding,
            "rain": rain,
            "effects": plan.effects,
            "planted": _planted(plan.effects),
        }
        header = TripHeader(channels=CHANNELS, driver=Driver(person.name), condition=adapter.adaptation, notes=notes)
        path = plan.folder / f"{person.name}-{number + 1}{SUFFIX}"
        trips.append(write_trip(path, header, rng, assisted.drive, body.samples(assisted, rain), assisted.events))
        trust_after[path.stem] = mind.trust
    return trips, list(fill_in(rng, person, nature, trust_after, plan.effects))


def _planted(effects: float) -> dict[str, dict[str, float]]:
    sizes = {sign: feelings._asdict() for sign, feelings in PLANTED.items()} | PLANTED_SCORES
    return {name: {cause: size * effects for cause, size in own.items() if size} for name, own in sizes.items()}


def fill_in(
    rng: np.random.Generator, person: Person, nature: Nature, trust_after: Mapping[str, float], effects: float
) -> Iterator[Row]:
    """`trust_after` is by trip, on the scale of the question."""
    causes = {"disposition": nature.trust, "taste": nature.taste, "profile": LEANING[person.profile]}
    yield {"driver": person.name} | dict(_ratings(rng, ("toast", "dsq"), causes, effects))
    for trip, trust in trust_after.items():
        ratings = _ratings(rng, ("mdmt",), {"trust": (trust - USUAL_TRUST) / TRUST_SPREAD}, effects)
        yield {"driver": person.name, "trip": trip} | dict(ratings)


def write_table(folder: Path, rows: Iterable[Row]) -> None:
    with (folder / TABLE).open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, ["driver", "trip", *ITEMS])
        table.writeheader()
        table.writerows(rows)


def _ratings(
    rng: np.random.Generator, forms: tuple[str, ...], causes: Mapping[str, float], effects: float
) -> Iterator[tuple[str, str | int]]:
    for name, (lowest, highest, items) in SCALES.items():
        if name.startswith(forms):
            planted = effects * sum(size * causes[cause] for cause, size in PLANTED_SCORES.get(name, {}).items())
            felt = (lowest + highest) / 2 + SPREAD * (highest - lowest) * (planted + rng.standard_normal())
            ratings = np.clip(np.rint(rng.normal(felt, ITEM_NOISE, len(items))), lowest, highest)
            yield from zip(items, map(int, ratings), strict=True)
