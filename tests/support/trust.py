"""Made-up assisted drives in which trusting people take curves faster, and a car to play them in."""

from dataclasses import replace
from functools import cache

import numpy as np

from driveload.bundle import container
from driveload.bundle.loading import read_bundle
from driveload.bundle.model import flatten
from driveload.core.assisted import ANSWER
from driveload.core.driver import Driver
from driveload.core.records import MISSING, SECOND, TICK, Event
from driveload.engine.engine import Engine
from driveload.estimators.base import JOB_ANSWER, Options
from driveload.estimators.trust import MEASURES
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from driveload_tools.families.quantising import quantise
from driveload_tools.roles.trust import training as trust
from driveload_tools.roles.trust.examples import Examples
from support.driving import STARTER, span_of

PLANTED = "curve_speed_mean"


def assisted(trusting=4, seconds=120, seed=0, **held):
    """Straight for the first half, and then a curve, at 10 Hz. In the curve the speed is 40 + 5 × trust."""
    t, random = np.arange(seconds * 10 + 1) / 10, np.random.default_rng(seed)
    curve = t >= seconds / 2
    series = {
        "speed": np.where(curve, 40 + 5 * trusting, random.normal(60, 3)) + random.normal(0, 0.5, len(t)),
        "yaw_rate": 4 * curve + random.normal(0, 0.05, len(t)),
        "brake": 0 * t,
        "lane_offset": random.normal(0, 0.1, len(t)),
        "automation": 1 + 0 * t,
    }
    return series | {name: 0 * t + value for name, value in held.items()}


def answer(value, event=None):
    return {"question": "trust", "value": value, "event": event}


def write_drive(path, series, driver, given, **header):
    span = span_of(series)
    end = int(span.ticks[-1])
    with TripWriter(path, TripHeader(driver=Driver(driver), origin="simulated", **header)) as trip:
        trip.write(replace(span, events={end: (Event(end, ANSWER, answer(given)),)}))
    return path


def write_study(folder, drivers=10):
    folder.mkdir(exist_ok=True)
    for number in range(drivers):
        given = 1 + 3 * number % 7
        write_drive(folder / f"p{number}.trip", assisted(given, seed=number), f"p{number}", given)
    return folder


def examples(drivers=12, seed=0):
    """Two drives each, with noise in every measure but the planted one, and no downhill."""
    random = np.random.default_rng(seed)
    given = random.integers(1, 8, 2 * drivers).astype(float)
    measures = random.normal(5000, 1000, (len(given), len(MEASURES)))
    measures[:, MEASURES.index(PLANTED)] = 1000 * (40 + 5 * given + random.normal(0, 1, len(given)))
    measures[:, [name.startswith("downhill") for name in MEASURES]] = MISSING
    return Examples(np.arange(len(given)) // 2, np.arange(len(given)), measures.astype(np.int32), given)


@cache
def small_models():
    return [quantise(model) for model in trust.train(examples(), [1], 0).models({"origins": ["car"]})]


def bundle_with(**changes):
    workload = [model for model in STARTER.models if model.role == "workload"]
    models = [*workload, *(replace(model, **changes) for model in small_models())]
    return read_bundle(memoryview(container.pack(*flatten(models))), "the test's")


class Car:
    """A whole engine, whose jobs are answered at the next tick."""

    def __init__(self, bundle=None, driver=None, use="forest", **options):
        self.engine = Engine(bundle or bundle_with(), driver=driver, options=Options({"trust": use}, **options))
        self.t, self.jobs, self._events = 0, 0, []

    def tell(self, kind, data):
        self._events.append(Event(self.t, kind, data))

    def play(self, series):
        """What is said of trust at each tick."""
        said = []
        for t, inputs in span_of(series, start=self.t):
            events, self._events, self.t = tuple(self._events), [], t + TICK
            said.append(self.engine.step(t, inputs._replace(events=events))["trust"])
            while self.engine.new_jobs:
                self.jobs += 1
                if found := self.engine.new_jobs.pop()():
                    self.tell(JOB_ANSWER, found)
        return said

    def answers(self, value, event=None):
        self.tell(ANSWER, answer(value, event))
        return self.play({"speed": np.zeros(SECOND // TICK)})[-1]
