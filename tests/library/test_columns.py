import json
from pathlib import Path

import pytest

from driveload.core.columns import COLUMNS, FORECAST_HORIZONS_S, columns_of
from driveload.estimators.forecast import HORIZONS_S
from driveload.storage.trip import Trip

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", ["tests/fixtures/format1/drive.trip", "tests/fixtures/own_names/car.trip"])
def test_the_states_of_an_earlier_release_give_every_column(path):
    with Trip(ROOT / path) as trip:
        states = list(map(json.loads, trip.states()))
    columns = columns_of(states)
    assert list(columns) == list(COLUMNS)
    assert columns["p_high"] == [state["workload"]["p_high"] for state in states] != []
    assert columns["reason"] == [state["why"]["reason"] for state in states]
    assert columns["stale"] == [" ".join(state["stale"]) for state in states]
    for name, cells in columns.items():
        assert len(cells) == len(states)
        assert {type(cell) for cell in cells} <= {COLUMNS[name], type(None)}, name


def test_each_horizon_of_the_forecast_has_its_own_columns():
    assert FORECAST_HORIZONS_S == HORIZONS_S
    ahead = [{"s": s, "value": s / 1000, "low": 0, "high": 1} for s in HORIZONS_S]
    columns = columns_of([{"forecast": None}, {"forecast": {"ahead": ahead}}], ["forecast_120s", "forecast_60s_high"])
    assert columns == {"forecast_120s": [None, 0.12], "forecast_60s_high": [None, 1.0]}
