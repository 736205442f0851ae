"""Drivers whose steering shows their profile, and a small classifier of them."""

from dataclasses import replace
from functools import cache

import numpy as np

from driveload.bundle import container
from driveload.bundle.loading import read_bundle
from driveload.bundle.model import Model, flatten
from driveload.core.channels import DRIVING
from driveload.core.driver import Driver
from driveload.core.labels import PROFILES, prompt_label
from driveload.core.records import SECOND
from driveload.engine.kernel import Kernel
from driveload.estimators.profile.windows import Windows, features_for
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from driveload_tools.families import rocket_classifier
from driveload_tools.families.quantising import quantise
from support.driving import CHANNELS, STARTER, cruising, span_of

BUSY = {"low": 1, "medium": 4, "high": 16}
MISSED = {"low": 2, "medium": 12, "high": 28}  # of 40 prompts


def driving(profile, seconds, seed=0, quirk=2.0, **held):
    """`quirk` is the period of the foot, which tells one person from another."""
    series, random = cruising(seconds, BUSY[profile], **held), np.random.default_rng(seed)
    series["accelerator"] += 3 * np.sin(2 * np.pi * np.arange(len(series["speed"])) / 10 / quirk)
    return {name: own + random.normal(0, 0.05, len(own)) * (name not in held) for name, own in series.items()}


def last_window(series, signals=DRIVING, seconds=5, rate=10):
    windows = Windows(features_for(signals, seconds))
    kernel = Kernel(None, CHANNELS, windows.features)
    kernel.run(span_of(series, rate))
    return windows.latest(kernel, kernel.positions(windows.features))


@cache
def small_model(seed=0):
    windows = [last_window(driving(profile, 5.1, 10 * i + seed)) for i in range(8) for profile in PROFILES]
    arrays = rocket_classifier.fit(windows, np.arange(24) % 3, seed, features=336)
    settings = {"classes": list(PROFILES), "sequence_filter": "average", "cost": 1.0}
    return quantise(Model("profile", "default", "minirocket", features_for(DRIVING, 5), arrays, settings))


def bundle_with(model=None, **changes):
    workload = [own for own in STARTER.models if own.role == "workload"]
    models = [*workload, replace(model or small_model(), **changes)]
    return read_bundle(memoryview(container.pack(*flatten(models))), "the test's")


def write_drive(path, series, driver, missed=0, prompts=40):
    header = TripHeader(driver=Driver(driver), origin="simulated")
    with TripWriter(path, header) as trip:
        trip.write(span_of(series))
        trip.add_labels([prompt_label((2 + i) * SECOND, i < missed) for i in range(prompts)])
    return path


def write_study(folder, profiles, seconds=60.1, without=()):
    folder.mkdir(exist_ok=True)
    quirks = np.random.default_rng(0).permutation(np.geomspace(0.4, 4, len(profiles)))
    for number, (profile, quirk) in enumerate(zip(profiles, quirks, strict=True)):
        series = {name: own for name, own in driving(profile, seconds, number, quirk).items() if name not in without}
        write_drive(folder / f"p{number}.trip", series, f"p{number}", MISSED[profile])
    return folder
