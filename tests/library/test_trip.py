import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from driveload import DEMO_TRIP, Trip, UserError, estimate
from driveload.storage import trip as storage
from support.library import assert_has_states
from support.manual import ROOT

RECORDED = ROOT / "tests/fixtures/format1/drive.trip"
IMPORTED = ROOT / "tests/fixtures/own_names/imported.trip"


@pytest.mark.parametrize(
    ("path", "read", "options"),
    [
        (RECORDED, Trip.samples, []),
        (RECORDED, lambda trip: trip.samples(rate=4), ["--rate", 4]),
        (RECORDED, Trip.events, ["--table", "events"]),
        (DEMO_TRIP, Trip.prompts, ["--table", "prompts"]),
    ],
)
def test_its_frames_are_the_tables_that_convert_writes(in_process, tmp_path, path, read, options):
    in_process("convert", path, *options, "--out", out := tmp_path / "table.parquet")
    frame, table = read(Trip(path)), pd.read_parquet(out)
    assert len(frame)
    assert set(table) - set(frame) <= {"trip", "driver", "condition", "phase"}
    assert_frame_equal(frame, table[list(frame)].astype(frame.dtypes))


def test_states_are_those_that_were_published():
    with storage.Trip(RECORDED) as stored, Trip(str(RECORDED)) as trip:
        assert_has_states(trip.states(), list(map(json.loads, stored.states())))
        assert (trip.duration, trip.driver) == (stored.duration, stored.header.driver.name)


def test_a_trip_without_states_gets_those_of_a_replay():
    trip = Trip(DEMO_TRIP)
    assert_frame_equal(trip.states(), estimate(trip))


def test_labels_are_in_seconds():
    with storage.Trip(DEMO_TRIP) as stored:
        first = min(stored.labels())
    assert Trip(DEMO_TRIP).labels().iloc[0].tolist() == [first.start / 1e9, first.end / 1e9, first.value, first.source]


def test_an_empty_table_has_its_columns_and_their_types():
    empty = Trip(IMPORTED).prompts()
    assert empty.empty
    assert empty.dtypes.equals(Trip(DEMO_TRIP).prompts().dtypes)


def test_another_file_is_refused():
    with pytest.raises(UserError, match=r"README\.md"):
        Trip(ROOT / "README.md")
