"""The simulator's profiles hardly show in its driving. With one planted there, the whole chain must find it."""

import json

import numpy as np
import pytest

from driveload.cli.main import main
from driveload.core.channels import DRIVING
from driveload.core.driver import Driver
from driveload.core.features import Feature
from driveload.core.labels import PROFILES
from driveload.engine.kernel import Kernel
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from driveload_tools.roles.profile.training import profile_from
from driveload_tools.simulator.study import simulate_study
from driveload_tools.study.playback import vehicle_of
from support.driving import measure, span_of


def plant(source, folder, percent):
    """The foot trembles by so much of the pedal's travel, at a rate that goes with the profile."""
    folder.mkdir()
    for path in sorted(source.glob("*.trip")):
        with Trip(path) as trip:
            kernel = Kernel(vehicle_of(trip), trip.header.channels, map(Feature, DRIVING))
            counts, labels = np.vstack([measure(kernel, span) for span in trip.spans()]), trip.labels()
        series = {name: own * kernel.channels[name].step for name, own in zip(DRIVING, counts.T, strict=True)}
        hertz = 1 + PROFILES.index(profile_from([path]))
        series["accelerator"] += percent * (1 + np.sin(2 * np.pi * hertz * np.arange(len(counts)) / 10))
        series["accelerator"] = series["accelerator"].clip(max=100)
        with TripWriter(folder / path.name, TripHeader(driver=Driver(path.stem), origin="simulated")) as copy:
            copy.write(span_of(series))
            copy.add_labels(labels)
    return folder


@pytest.mark.slow
def test_it_steers_the_filter_of_held_out_drivers_for_the_better(tmp_path, capsys):
    simulate_study(tmp_path / "plain", drivers=12, minutes=8, seed=0, jobs=1)
    study = plant(tmp_path / "plain", tmp_path / "planted", percent=0.5)
    assert main(["evaluate", str(study), "--contexts", "--evidence", "tables", "--folds", "3", "--json"]) == 0
    table = json.loads(capsys.readouterr().out)["contexts"]["default"]
    assert table["profile"]["scores"]["time_with_a_profile"]["value"] > 0.3
    assert table["oracle profile"]["gain"]["brier"]["value"] < table["profile"]["gain"]["brier"]["value"]
    assert table["profile"]["gain"]["brier"]["high"] < 0
