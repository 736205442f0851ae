import numpy as np
import pytest

from driveload.core.driver import Driver
from driveload.core.features import Feature
from driveload.core.records import MISSING, SECOND, Event, Inputs
from driveload.engine import scheduler
from driveload.engine.kernel import Kernel
from driveload.estimators.base import OFF, Estimator, Options
from driveload.storage import drivers
from support.driving import CHANNELS, FAULT, STARTER, Drive, cruising, measure, parked, span_of


class Counter(Estimator):
    """Counts its updates for each driver, and objects to a high speed."""

    role, every = "forecast", 5 * SECOND

    def load(self, bundle):
        self.features = [Feature("speed", "mean", 2)]

    def update(self, snapshot):
        self.saved = (self.saved or 0) + 1
        self.objection = "fast" if snapshot.kernel.values(self.positions)[0] > 100_000 else None
        return self.saved


@pytest.fixture(autouse=True)
def _only_the_counter(monkeypatch):
    monkeypatch.setattr(scheduler, "ESTIMATORS", (Counter,))


def test_an_estimator_runs_when_it_is_due_and_its_answer_stands_between():
    said = [state["forecast"] for state in Drive().play(cruising(12))]
    assert said == [1] * 50 + [2] * 50 + [3] * 20


def test_one_that_is_off_says_nothing_and_leaves_what_was_kept():
    drive = Drive(options=Options({"forecast": OFF}), driver=Driver("P01", saved={"forecast": 7}))
    assert {state["forecast"] for state in drive.play(cruising(6))} == {None}
    assert drive.engine.driver.saved == {"forecast": 7}


def test_an_objection_holds_the_gate_unless_the_car_is_parked():
    drive = Drive()
    assert drive.play(cruising(40))[-1]["why"]["reason"] == "fast"
    assert drive.play(parked(4.9))[-1]["gate"] == "open"


def test_what_is_kept_survives_a_swap_and_follows_its_driver_into_another_car(tmp_path):
    drive = Drive(driver=Driver("P01"))
    drive.play(cruising(6))
    drive.engine.swap(STARTER)
    drive.play(cruising(6))
    drivers.save(tmp_path, "P01", "rav4", drive.engine.driver)
    for name, count in ("P02", 1), ("P01", 4):
        switch = Event(drive.t, "driver", drivers.load(tmp_path, name, "subaru").to_json())
        assert drive.engine.step(drive.t, Inputs(events=(switch,)))["forecast"] == count
        drive.t += SECOND


def test_a_window_gives_back_its_points_and_its_gaps():
    kernel = Kernel(None, CHANNELS, [Feature("steering_angle", "mean", 1, 10)])
    angles = np.append(np.arange(-20.0, 7), [FAULT, 8, 9])
    kernel.run(span_of({"steering_angle": angles}))
    assert kernel.points(0).tolist() == [0, 1000, 2000, 3000, 4000, 5000, 6000, MISSING, 8000, 9000]


def test_timed_features_have_the_values_of_the_others_at_each_whole_second():
    features = [Feature("steering_angle", "spread", 4, rate, relative=True) for rate in (1, 2, 4, 5, 10)]
    series = cruising(30)
    series["steering_angle"][105:128] = FAULT
    each_tick, timed = Kernel(None, CHANNELS, features), Kernel(None, CHANNELS, (), features)
    expected = measure(each_tick, span_of(series))[::10]
    assert np.isfinite(expected[-1]).all()
    np.testing.assert_array_equal(measure(timed, span_of(series))[::10], expected)
