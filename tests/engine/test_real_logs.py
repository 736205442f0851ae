"""The starter bundle on three real cars. The logs have no labels, so these check sense, not accuracy."""

from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from driveload.core.channels import DRIVING
from driveload.core.records import SECOND, TICK
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.sources.recording import open_recording
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.profile import load_vehicle
from support.driving import STARTER, levels, p_highs

LOGS = {"subaru": "cars/subaru/drive.log", "rav4": "cars/rav4/drive.log", "vw-mqb": "cars/vw/parked.log"}


def replay(path, car):
    """Each state, with the speed beside it."""
    vehicle = load_vehicle(car)
    engine, states = Engine(STARTER, vehicle), []
    with open_recording(path, vehicle) as recording:
        for t, inputs in (step for span in recording.spans for step in span):
            state = engine.step(t, inputs)
            states.append(state | {"speed": engine.signal_health(state)[0]["value"]})
    return states


def thinned(source, path, every):
    seen = Counter()
    with path.open("w") as file:
        for line in source.read_text().splitlines(keepends=True):
            frame_id = line.split()[2].partition("#")[0]
            seen[frame_id] += 1
            if seen[frame_id] % every:
                file.write(line)
    return path


@pytest.fixture(scope="module")
def states(data):
    return {car: replay(data / path, car) for car, path in LOGS.items()}


@pytest.mark.parametrize("every", [2, 4])
def test_p_high_does_not_depend_on_the_rate_of_the_bus(every, states, data, tmp_path):
    thin = p_highs(replay(thinned(data / LOGS["subaru"], tmp_path / "thin.log", every), "subaru"))
    whole = p_highs(states["subaru"])[: len(thin)]
    assert np.isnan(whole - thin).sum() < 20
    assert 0 < np.nanmean(np.abs(whole - thin)) <= 0.005
    assert np.ptp(np.nanquantile(whole, (0.1, 0.9))) > 0.08


def test_manoeuvring_scores_above_a_steady_highway(states):
    slow = [state for state in states["subaru"] if 1 <= (state["speed"] or 0) <= 30]
    assert len(slow) > 100
    assert np.nanmean(p_highs(slow)) > np.nanquantile(p_highs(states["rav4"]), 0.9)


@pytest.mark.parametrize("car", LOGS)
def test_the_level_does_not_flicker(car, states):
    spells = [(level, len(list(ticks)) / 10) for level, ticks in groupby(levels(states[car]))]
    assert "unknown" not in dict(spells[1:])
    assert len(spells) - 2 <= states[car][-1]["t"] / 10
    assert all(seconds >= 1 for level, seconds in spells[1:-1] if level == "high"), spells


@pytest.mark.parametrize("car", LOGS)
def test_no_signal_is_called_frozen(car, states):
    assert {name for state in states[car] for name in state["frozen"]} == set()


@pytest.mark.parametrize("car", LOGS)
def test_a_healthy_car_has_nothing_stale(car, states):
    assert {name for state in states[car][10:] for name in state["stale"]} == set()


def test_a_parked_car_with_fault_codes_in_its_speed_never_moves(states):
    assert {state["speed"] for state in states["vw-mqb"]} <= {None, 0}
    assert "moving" not in {state["motion"] for state in states["vw-mqb"]}


def test_the_gate_still_opens_after_half_an_hour_of_steady_highway(data):
    """The RAV4's minute over and over, without its assistants' flags, so that it is learnt as the driver's own."""
    vehicle, length = load_vehicle("rav4"), 59 * SECOND
    with open_recording(data / LOGS["rav4"], vehicle) as recording:
        samples = np.concatenate([decoder_for(vehicle).decode(span.frames) for span in recording.spans])
    samples = samples[(samples["channel"] < len(DRIVING)) & (samples["t"] < length)]
    engine, open_shares = Engine(STARTER), []
    for start in range(0, 30 * length, length):
        span = Span.by_stamp(np.arange(start, start + length, TICK) + TICK, samples=samples)
        open_shares.append(np.mean([engine.step(t, inputs)["gate"] == "open" for t, inputs in span]))
        samples["t"] += length
    assert open_shares[-1] > open_shares[0] / 2 > 0.25


def gate_spells(states):
    return [(gate, len(list(ticks)) / 10) for gate, ticks in groupby(state["gate"] for state in states)]


def test_the_gate_opens_within_twenty_seconds_of_highway(states):
    assert next(state["t"] for state in states["rav4"] if state["gate"] == "open") <= 20


def test_the_gate_holds_while_manoeuvring_and_opens_on_the_open_road(states):
    in_the_car_park = [state for state in states["subaru"] if (state["speed"] or 0) <= 15]
    assert {state["why"]["reason"] for state in in_the_car_park if state["gate"] == "open"} <= {"long_wait"}
    assert {state["gate"] for state in in_the_car_park if state["t"] < 25} == {"hold"}
    assert any(gate == "open" and seconds >= 10 for gate, seconds in gate_spells(states["subaru"]))


@pytest.mark.parametrize("car", LOGS)
def test_the_gate_does_not_chatter(car, states):
    spells = gate_spells(states[car])
    assert len(spells) - 1 <= states[car][-1]["t"] / 10, spells
    # It closes at once, so an opening may be the shorter.
    assert all(seconds >= (1 if gate == "hold" else 0.5) for gate, seconds in spells[:-1]), spells


def test_distraction_does_not_cry_wolf_and_says_that_it_has_no_norm(states):
    estimates = [state["distraction"] for own in states.values() for state in own if state["distraction"]]
    assert len(estimates) > 200
    assert {(each["level"], each["norm_missing"]) for each in estimates} == {("unknown", True)}
    assert max(each["p"] for each in estimates if each["sensors"]) < 0.25
    assisted = states["rav4"][-1]["distraction"]
    assert (assisted["p"], assisted["sensors"]) == (None, [])
    assert not any(state["distraction"] for state in states["vw-mqb"])
