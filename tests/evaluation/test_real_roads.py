"""The gate's targets on real drives, by the scoring script that is kept beside them. `-s` prints the figures."""

import runpy

import numpy as np
import pandas as pd
import pytest

from driveload import estimate
from driveload.bundle.loading import load_bundle
from driveload.cli.main import main
from driveload.core.gate import CAUTIONS, OPEN_REASONS, GateSettings
from driveload.core.records import SECOND
from driveload_tools.evaluation.predictions import fold_bundles, workload_folds
from driveload_tools.study.states import Setup, trip_states
from driveload_tools.study.study import Study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def score(data):
    return runpy.run_path(str(data.parent / "score_gate.py"))["score"]


def imported(name, folder, out):
    assert main(["import", name, str(folder), "--out", str(out)]) == 0
    return Study.open(out)


def driven(study, bundle, **options):
    return [drive for trips in study.drivers for drive in trip_states(trips, Setup(bundle, **options))]


def states_of(drive):
    gates = np.where(np.isin(drive.reason, OPEN_REASONS), "open", "hold")
    return [{"t": t, "gate": gate} for t, gate in zip(drive.ticks / SECOND, gates, strict=True)]


@pytest.fixture(scope="module")
def held_out(data, score, tmp_path_factory):
    study = imported("dreyeve", data / "dreyeve", tmp_path_factory.mktemp("roads") / "study")
    folds = workload_folds(study, 5, seed=0)
    bundles, labels = fold_bundles(folds, 0, "path"), pd.read_csv(data / "dreyeve" / "labels.csv")

    def scored(caution, knows_road):
        options = {"gate": GateSettings(CAUTIONS[caution]), "knows_road": knows_road}
        runs = [run for fold, own in zip(folds, bundles, strict=True) for run in driven(fold.held_out, own, **options)]
        scores = score({run.trip.stem: states_of(run) for run in runs}, labels)
        print(caution, "with" if knows_road else "without", "junctions:", scores)
        return scores

    return scored


def test_the_default_gate_avoids_what_the_road_demands(held_out):
    scores = held_out("balanced", knows_road=False)
    assert scores["mean_wait"] <= 5
    assert scores["within_30"] >= 0.97
    assert scores["ratio"] <= 0.40
    assert scores["ratio_junctions"] <= 0.17

    with_map = held_out("balanced", knows_road=True)
    assert with_map["mean_wait"] <= 5
    assert with_map["within_30"] >= 0.97
    assert with_map["ratio"] <= 0.40
    assert with_map["ratio_junctions"] <= 0.10


def test_caution_trades_waiting_for_fewer_clashes(held_out):
    relaxed, cautious = held_out("relaxed", knows_road=False), held_out("cautious", knows_road=False)
    assert relaxed["mean_wait"] <= 3
    assert relaxed["ratio_junctions"] <= 0.5
    assert cautious["mean_wait"] <= 12
    assert cautious["ratio_junctions"] <= 0.05


@pytest.mark.parametrize("car", ["kia", "omaha", "seat"])
def test_messages_get_through_on_other_cars_long_drives(car, data, score, tmp_path):
    trips = driven(imported(car, data / "drives" / car, tmp_path / "study"), bytes(load_bundle(None).content))
    scores = score({trip.trip.stem: states_of(trip) for trip in trips})
    print(car, scores)
    assert scores["within_30"] >= 0.95
    assert scores["open"] >= 0.5
    speed, reason = np.concatenate([trip.speed for trip in trips]), np.concatenate([trip.reason for trip in trips])
    assert np.isin(reason[speed > 50], OPEN_REASONS).mean() >= 0.7


@pytest.mark.parametrize("offset", [-3, 2])
def test_a_gyroscopes_offset_hardly_shuts_the_gate_on_a_real_motorway(offset, data):
    drive = pd.read_csv(data / "drives" / "omaha" / "30.csv", usecols=["t", "speed", "yaw_rate"])
    true, biased = (estimate(drive.assign(yaw_rate=drive.yaw_rate + added)) for added in (0, offset))
    assert (biased.gate == "open").mean() >= (true.gate == "open").mean() - 0.03
