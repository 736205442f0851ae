"""Whatever is done to a board and its study, and in whatever order, no drive is counted twice, lost or brought back."""

import shutil
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from driveload.storage.counting import counted_in
from driveload.storage.names import visible_trips
from driveload.storage.trip import Trip
from driveload.storage.writer import amend
from support.fleet import pull, record
from support.tables import command

NAMES = st.sampled_from(["P01", "P02", "P03"])
PICK = st.integers(0, 50)


@dataclass
class Drive:
    on_board: Path
    recorded_as: str
    driver: str
    pulled: bool = False
    excluded: bool = False
    forgotten: bool = False


def key_of(path):
    """The model tells drives apart by their lengths, and knows nothing of ids."""
    with Trip(path) as trip:
        return round(trip.duration)


class StudyMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp())
        self.board, self.study = self.top / "board", self.top / "study"
        self.drives, self.numbers = {}, count()
        self.withdrawn = set()
        (self.study / "day 2").mkdir(parents=True)

    def teardown(self):
        shutil.rmtree(self.top)

    def files(self):
        return visible_trips(self.study)

    def file(self, pick):
        return self.files()[pick % len(self.files())]

    def free_name(self, pick):
        """From so few that a drive often takes a name that another has had, or that the board will send."""
        names = ["a.trip", "b.trip", "day 2/a.trip", *(drive.on_board.name for drive in self.drives.values())]
        free = [name for name in names if not (self.study / name).exists()] or [f"{next(self.numbers)}.trip"]
        return self.study / free[pick % len(free)]

    @initialize(first=NAMES, second=NAMES)
    def begin(self, first, second):
        self.record(first)
        self.record(second)
        self.pull()

    @rule(driver=NAMES)
    def record(self, driver):
        seconds = len(self.drives) + 1
        self.drives[seconds] = Drive(record(self.board, driver, seconds), driver, driver)

    @rule()
    def pull(self):
        pull(self.board, self.study)
        for drive in self.drives.values():
            drive.pulled |= drive.on_board.exists() and drive.recorded_as not in self.withdrawn

    @precondition(files)
    @rule(pick=PICK, name=PICK)
    def rename(self, pick, name):
        self.file(pick).rename(self.free_name(name))

    @precondition(files)
    @rule(pick=PICK, name=PICK)
    def copy(self, pick, name):
        shutil.copy(self.file(pick), self.free_name(name))

    @precondition(files)
    @rule(pick=PICK, driver=NAMES)
    def trip_set(self, pick, driver):
        """On the file that counts; its copies keep the old name."""
        counted = counted_in(self.study)
        paths = counted.trips + counted.excluded
        amend(path := paths[pick % len(paths)], {"driver": driver})
        self.drives[key_of(path)].driver = driver

    @precondition(files)
    @rule(pick=PICK)
    def exclude(self, pick):
        assert command("exclude", self.study, self.file(pick), "--reason", "spoilt") == 0
        self.drives[key_of(self.file(pick))].excluded = True

    @rule(driver=NAMES, on_board_too=st.booleans())
    def forget(self, driver, on_board_too):
        if on_board_too:
            command("forget", driver, "--data", self.board, "--yes")
        if command("forget", driver, "--data", self.study, "--yes") == 0:
            self.withdrawn.add(driver)
        for drive in self.drives.values():
            drive.forgotten |= drive.pulled and drive.driver == driver

    @rule(driver=NAMES)
    def reuse_name(self, driver):
        assert (command("forget", driver, "--data", self.study, "--reuse-name") == 0) == (driver in self.withdrawn)
        self.withdrawn.discard(driver)

    @invariant()
    def each_drive_counts_once_or_is_gone(self):
        kept = {key: drive for key, drive in self.drives.items() if drive.pulled and not drive.forgotten}
        assert set(map(key_of, self.files())) == kept.keys()
        found = []
        for path in counted_in(self.study).trips:
            with Trip(path) as trip:
                found.append((key_of(path), trip.header.driver.name))
        assert sorted(found) == [(key, drive.driver) for key, drive in kept.items() if not drive.excluded]


TestStudyMachine = StudyMachine.TestCase
TestStudyMachine.settings = settings(max_examples=12, stateful_step_count=16)
