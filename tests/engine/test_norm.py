import numpy as np
import pytest

from driveload.core.driver import Driver
from driveload.core.features import Feature
from driveload.core.records import TICK, Event, Inputs
from driveload.engine.kernel import Kernel
from support.driving import CHANNELS, SIMULATED, Drive, cruising, measure, p_highs, parked, span_of
from support.reference import LOG_UNIT

NOT_THE_DRIVERS_OWN = [{"automation": 1}, {"lane_keeping": 1}, {"gear": -1, "speed": 9}, {"speed": -9}]


def test_the_norm_starts_as_the_populations_and_blends_over_minutes():
    """A driver who steers twice as much as most: one doubling above the norm at first, and then ever less."""
    population = (round(np.log2(5000) * LOG_UNIT),) * 5
    feature = Feature("steering_angle", "magnitude", 2, 1, floor=1.0, relative=True, population=population)
    series = {"speed": np.full(18_001, 80.0), "steering_angle": np.full(18_001, 9.0)}
    doublings = measure(Kernel(None, CHANNELS, [feature]), span_of(series))[:, 0] / LOG_UNIT
    assert doublings[20] == pytest.approx(1, abs=0.001)
    assert doublings[[660, 3060, 18_000]] == pytest.approx([5 / 6, 1 / 2, 1 / 7], abs=0.01)


def test_a_driver_who_is_as_calm_as_everybody_at_that_speed_keeps_the_populations_norm():
    population = tuple(round(np.log2(size) * LOG_UNIT) for size in (40_000, 20_000, 10_000, 5000, 2500))
    feature = Feature("steering_angle", "magnitude", 2, 1, floor=1.0, relative=True, population=population)
    series = {"speed": np.full(18_001, 120.0), "steering_angle": np.full(18_001, 1.5)}
    doublings = measure(Kernel(None, CHANNELS, [feature]), span_of(series))[:, 0] / LOG_UNIT
    assert doublings[[20, 18_000]] == pytest.approx([-2, -2], abs=0.001)


def test_busy_steering_counts_for_less_in_a_driver_whose_habit_it_is():
    calm, busy = Drive(SIMULATED), Drive(SIMULATED)
    calm.play(cruising(600))
    states = busy.play(cruising(600, busy=6))
    assert [states[i]["driver"]["norm_maturity"] for i in (0, 3000)] == [0, 0.5]
    unusual, usual = (Drive(SIMULATED, driver=known.engine.driver).play(cruising(40, busy=6)) for known in (calm, busy))
    assert p_highs(usual)[-50:].mean() < p_highs(unusual)[-50:].mean() - 0.02


def test_ten_parked_minutes_leave_the_norm_unchanged():
    drive = Drive(SIMULATED)
    drive.play(cruising(60, busy=5))
    before = drive.engine.driver
    assert before.norms
    assert drive.play(parked(600))[-1]["motion"] == "parked"
    assert drive.engine.driver == before


@pytest.mark.parametrize("held", NOT_THE_DRIVERS_OWN, ids=str)
def test_assisted_driving_and_reversing_are_evidence_but_are_not_learnt(held):
    calm, busy = Drive(SIMULATED), Drive(SIMULATED)
    p_calm, p_busy = p_highs(calm.play(cruising(60, **held))), p_highs(busy.play(cruising(60, busy=25, **held)))
    assert p_busy[-100:].mean() > p_calm[-100:].mean() + 0.05
    assert calm.engine.driver.norms == busy.engine.driver.norms == {}


def test_a_window_that_reaches_back_into_assisted_driving_is_not_learnt():
    drive = Drive(SIMULATED)
    drive.play(cruising(60, busy=25, automation=1))
    drive.play(cruising(20, automation=0))
    learnt = {key.split(":")[2] for key in drive.engine.driver.norms}
    assert "8s@1Hz" in learnt
    assert "30s@1Hz" not in learnt


def test_the_next_driver_inherits_nothing():
    drive = Drive(driver=Driver("P01"))
    drive.play(cruising(60, busy=25))
    drive.play(parked(5))
    state = drive.engine.step(drive.t, Inputs(events=(Event(drive.t, "driver", Driver("P02").to_json()),)))
    assert state["driver"] == {"name": "P02", "norm_maturity": 0, "low_ratio": None}
    assert drive.engine.driver == Driver("P02")


def test_where_workload_needs_no_norm_the_maturity_is_distractions():
    drive = Drive(driver=Driver("P01"))
    learnt = drive.play(cruising(60.5))[-1]["driver"]["norm_maturity"]
    assert 0.1 < learnt < 1
    for driver, maturity in (Driver("P02"), 0), (drive.engine.driver, learnt):
        state = drive.engine.step(drive.t, Inputs(events=(Event(drive.t, "driver", driver.to_json()),)))
        assert state["driver"]["norm_maturity"] == maturity
        drive.t += TICK
