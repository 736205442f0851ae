import numpy as np
import pytest

from driveload.core.route import Route
from driveload.core.state import ROADS
from driveload.estimators.forecast import Past, arranged, road_inputs, width


def shares(route):
    rows = np.reshape(road_inputs(route), (-1, len(ROADS)))
    return [{road: round(share, 2) for road, share in zip(ROADS, row, strict=True) if share} for row in rows]


def test_the_input_is_the_lags_and_the_whole_drive_so_far():
    values, past = np.random.default_rng(0).random((70, 2)), Past(2)
    for step, row in enumerate(values):
        past.add(step, row.tolist())
    inputs = arranged(past.window, past.so_far, 30, None)
    assert len(inputs) == width(2, 30, False)
    assert inputs == pytest.approx(np.vstack([values[-6:], values.mean(0), values.std(0)]).T.ravel())


def test_a_short_gap_is_bridged_and_a_long_one_starts_the_window_again():
    past = Past(1)
    for step, value in (0, 0.1), (1, 0.2), (1, 0.9), (5, 0.6):
        past.add(step, [value])
    assert (past.known_s, past.window[0, -6:].tolist()) == (30, [0.1, 0.2, 0.2, 0.2, 0.2, 0.6])
    past.add(10, [0.3])
    assert (past.known_s, past.so_far[0, 0]) == (5, pytest.approx(0.3))


def test_the_road_is_where_the_car_will_be_at_each_horizon():
    leaving = Route("motorway", ahead=((3600, "urban"), (3600 + 9 * 120, None)))
    assert shares(leaving) == [{"motorway": 1}, {"motorway": 1}, {"motorway": 0.5, "urban": 0.5}, {"urban": 0.5}]
    assert shares(Route("country")) == [{"country": 1}] * 4
    assert road_inputs(Route()) is None
