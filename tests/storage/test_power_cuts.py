import os
import shutil
import sys
from pathlib import Path
from random import Random

import pytest

from driveload.core.errors import UserError
from driveload.core.records import TICKS_PER_SECOND
from driveload.storage.folder import DataFolder
from driveload.storage.trip import Trip
from support.cut_drive import BUNDLE, SAVED_EVERY, TICKS, TRIPS, driver_at, span_of
from support.power_cuts import Disk, trace
from support.trips import line, steps

pytestmark = pytest.mark.slow

CUTS = int(os.environ.get("DRIVELOAD_CUTS", 200))
KEPT = ".trip", ".json", ".dlm"
DRIVEN = [steps(span_of(trip)) for trip in range(TRIPS)]


def cuts(scratch, *synchronous):
    """Yields the data folder as each cut leaves it, and the number of ticks that had come by then."""
    if not shutil.which("strace"):
        (pytest.fail if os.environ.get("DRIVELOAD_REQUIRE_DATA") else pytest.skip)("power cuts need strace")
    card, after, random = scratch / "card", scratch / "after", Random(17488)
    card.mkdir()
    command = [sys.executable, "-B", "-m", "support.cut_drive", card / "data", *synchronous]
    calls = trace(command, scratch / "calls", cwd=Path(__file__).parent.parent)
    first = next(index for index, call in enumerate(calls) if call[0].startswith("mkdir"))
    moments = random.choices(range(first, len(calls)), k=CUTS)
    disk, ticks = Disk(card), 0
    for index, (name, texts, words, result) in enumerate(calls):
        if name == "write" and words[0] == "1":
            ticks = int(texts[0])
        disk.apply(name, texts, words, result)
        for _ in range(moments.count(index)):
            disk.cut(after, random, kept=random.choice([0, 0, 0.1, 0.5, 0.9]))
            yield after / "data", ticks
            shutil.rmtree(after)
    disk.cut(after, random, kept=1)
    assert contents(after) == contents(card), "the model missed a system call"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ticks_kept(data):
    """For each trip; what it holds must be the start of what was driven."""
    kept = [0] * TRIPS
    for path in data.glob("trips/*.trip"):
        with Trip(path) as trip:
            number, found = int(trip.header.condition), steps(*trip.spans())
            assert found == DRIVEN[number][: len(found)]
            assert list(trip.states()) == [line(step[0]) for step in found]
            assert not found or trip.bundles() == dict([BUNDLE])
            assert not trip.complete or len(found) == TICKS
            assert not trip.damaged
        kept[number] = len(found)
    return kept


def ticks_lost(data, ticks):
    kept = ticks_kept(data)
    return ticks - next((trip * TICKS + count for trip, count in enumerate(kept) if count < TICKS), TRIPS * TICKS)


def test_a_power_cut_costs_at_most_the_last_second(tmp_path):
    losses = []
    for data, ticks in cuts(tmp_path):
        kept = ticks_kept(data)
        losses.append(ticks_lost(data, ticks))
        with DataFolder(data) as folder:  # the next boot
            names = [path.name for path in folder.trips.glob("*.trip")]
            next_name = folder.new_trip_path().name
            assert all(name[:8] == next_name[:8] and name < next_name for name in names)
            folder.mend_after_cuts()
            driver, resume = folder.load_driver("P01", "car"), folder.load_resume()
        due = (ticks - 1) // SAVED_EVERY * SAVED_EVERY
        if due > 0:
            assert driver in (driver_at(due), driver_at(due + SAVED_EVERY))
            assert resume.study["count"] in (due, due + SAVED_EVERY)
        assert ticks_kept(data) == kept
        assert not [path for path in data.rglob("*") if path.is_file() and path.suffix not in KEPT]
    assert len(losses) == CUTS
    assert 0 < max(losses) <= TICKS_PER_SECOND


@pytest.mark.parametrize("synchronous", ["NORMAL", "OFF"])
def test_these_cuts_expose_a_writer_that_syncs_less(tmp_path, synchronous):
    def is_harmed(data, ticks):
        try:
            return ticks_lost(data, ticks) > TICKS_PER_SECOND
        except UserError:  # a trip cannot even be opened
            return True

    assert any(is_harmed(*cut) for cut in cuts(tmp_path, synchronous))
