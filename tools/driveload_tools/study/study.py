"""A study is a folder of trips. Work on it is done driver by driver, since a norm carries from trip to trip."""

import logging
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing import current_process
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

from joblib import delayed, effective_n_jobs
from tqdm import tqdm

from driveload.core.channels import Channel, Channels
from driveload.core.errors import UserError
from driveload.core.paths import user_path
from driveload.roads.table import RoadTable
from driveload.storage.copies import Copy
from driveload.storage.counting import Counted, counted_in
from driveload.storage.drivers import identity
from driveload.storage.exclusions import Exclusion, exclusions_of
from driveload.storage.names import trip_name, visible_trips
from driveload.storage.schema import SUFFIX
from driveload.storage.trip import Trip
from driveload_tools.study.notices import pass_on, with_notices
from driveload_tools.study.playback import is_on_map
from driveload_tools.study.wording import count
from driveload_tools.study.workers import jobs_for, parallel

if TYPE_CHECKING:
    from driveload.library.data_frames import DataFrame

log = logging.getLogger(__name__)
T = TypeVar("T")
File: TypeAlias = str | PathLike[str]


class UnfitError(UserError):
    """A study lacks what a role learns from. `train` then skips that role, unless it was asked for by name."""


class Entry(NamedTuple):
    """What a trip's header tells the study."""

    path: Path
    driver: str | None
    origin: str
    credit: str | None
    setting: str | None
    own: tuple[Channel, ...]
    others: tuple[str, ...] = ()  # who took over from the driver


class LeftOut(NamedTuple):
    """A file of the folder that does not count, though no exclusion names it."""

    path: Path
    why: Literal["copy", "forgotten", "nobody"]
    original: Path | None = None  # of a copy


_UNREAD: tuple[tuple[Entry, ...], ...] = ((),)


@dataclass(frozen=True, slots=True, repr=False)
class Study:
    """A folder's trips, by driver. `Study(folder)` reads them, as `Study.open` does."""

    folder: Path
    entries: tuple[tuple[Entry, ...], ...] = _UNREAD  # each driver's, in the order of their names; none is excluded
    exclusions: tuple[Exclusion, ...] = ()  # of the whole folder
    jobs: int = 1
    cluster: str | None = None  # a Dask scheduler's address
    road_table: Path | None = None  # the map for the trips' GPS
    left_out: tuple[LeftOut, ...] = ()
    _passed_on: set[str] = field(default_factory=set, compare=False)  # the notices that workers have given

    def __post_init__(self) -> None:
        if self.entries is _UNREAD:
            opened = self.open(self.folder, self.jobs, self.cluster)
            for name in "folder", "entries", "exclusions", "left_out":
                object.__setattr__(self, name, getattr(opened, name))  # since it is frozen

    @classmethod
    def open(
        cls, folder: File, jobs: int | None = 1, cluster: str | None = None, *, map: File | None = None
    ) -> "Study":
        """The trips in a folder. Work on them is done in `jobs` processes, or on the Dask `cluster` at that address.

        `jobs` of None are as many as a study of this size is worth.
        """
        folder = user_path(folder).absolute() if cluster else user_path(folder)
        counted = drives_in(folder)
        _refuse_unreadable(counted.trips, folder)
        entries = _without_interludes([_entry(path) for path in counted.trips])
        _notice_unnamed(entries)
        by_driver: dict[str | Path, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_driver[identity(entry.driver) if entry.driver else entry.path].append(entry)
        drivers = tuple(tuple(own) for own in by_driver.values())
        kept = {entry.path for entry in entries}
        left_out = (
            *(LeftOut(path, "nobody") for path in counted.trips if path not in kept),
            *(LeftOut(path, "copy", original) for path, original in counted.copies.items()),
            *(LeftOut(path, "forgotten") for path in counted.forgotten),
        )
        jobs = jobs or jobs_for(sum(Copy.of(path).duration for path in kept))
        return cls(folder, drivers, tuple(counted.exclusions), jobs, cluster, left_out=left_out).with_map(map)

    @classmethod
    def of_trip(cls, path: Path) -> "Study":
        """Even of one that is excluded, which then has no labels."""
        return cls(path.parent, ((_entry(path),),), tuple(exclusions_of(path)))

    @property
    def drivers(self) -> tuple[tuple[Path, ...], ...]:
        """Each one's trips. A trip without a name stands alone, so that nobody else's norm is given to it."""
        return tuple(tuple(entry.path for entry in entries) for entries in self.entries)

    @property
    def names(self) -> tuple[str, ...]:
        """Each driver's name, or else that of their one trip."""
        firsts = (entries[0] for entries in self.entries)
        return tuple(first.driver or first.path.relative_to(self.folder).as_posix() for first in firsts)

    @property
    def origins(self) -> tuple[str, ...]:
        return _distinct(entry.origin for entry in self._all())

    @property
    def simulated(self) -> bool:
        """In whole or in part."""
        return "simulated" in self.origins

    @property
    def credits(self) -> tuple[str, ...]:
        """Whom to credit for the data, as the trips' notes say."""
        return _distinct(entry.credit for entry in self._all())

    @property
    def settings(self) -> tuple[str, ...]:
        """Where imported trips were driven, as their notes say: "driving simulator", for one."""
        return _distinct(entry.setting for entry in self._all())

    @property
    def provenance(self) -> dict[str, Any]:
        """What every model's `trained_on` says of its data."""
        more = {"credits": list(self.credits), "settings": list(self.settings), "exclusions": len(self.exclusions)}
        return {"origins": list(self.origins)} | {key: value for key, value in more.items() if value}

    def channels(self) -> Channels:
        """The built-in ones, and those that any trip declares."""
        channels = Channels()
        for entry in self._all():
            try:
                channels = channels.extended(entry.own)
            except UserError as error:
                raise UserError(f"{entry.path}: with the trips before it, {error}") from None
        return channels

    def to_frame(self) -> "DataFrame":
        """A row for each trip that counts: its `driver`, `origin` and `path`."""
        import pandas as pd

        rows = [
            (name, entry.origin, entry.path)
            for name, own in zip(self.names, self.entries, strict=True)
            for entry in own
        ]
        return pd.DataFrame(rows, columns=["driver", "origin", "path"])

    def with_map(self, road_table: File | None) -> "Study":
        """With a road table, in which to look up the trips' GPS."""
        if road_table is None:
            return self
        path = user_path(road_table)
        RoadTable.verified(path).close()
        if not any(is_on_map(entry.path, path) for entry in self._all()):
            log.warning("%s gives no road, since no trip has a latitude and longitude on it", path)
        return replace(self, road_table=path.absolute())

    def only(self, positions: Iterable[int]) -> "Study":
        """The drivers at these positions, in this order."""
        return replace(self, entries=tuple(self.entries[position] for position in positions))

    def for_holding_out(self) -> "Study":
        """Without the trips that could put one person on both sides: those of nobody, and those of two drivers."""
        named = {identity(entry.driver) for entry in self._all() if entry.driver}
        each = (tuple(entry for entry in entries if _is_one_drivers(entry, named)) for entries in self.entries)
        entries = tuple(filter(None, each))
        if self.entries and not entries:
            raise UnfitError(
                f"{self.folder}: its trips do not say who drove, so no driver can be held out; "
                f"name them, as in: driveload trip set {self.entries[0][0].path} --driver NAME"
            )
        return replace(self, entries=entries)

    def for_each_driver(self, title: str, work: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """`work(trips, *arguments)` for every driver."""
        return self.map(title, work, [(trips, *arguments) for trips in self.drivers])

    def map(self, title: str, work: Callable[..., T], tasks: Sequence[Sequence[Any]]) -> Iterator[T]:
        """`work(*task)` for each task, in order wherever it is done, under a progress bar."""
        with parallel(self.jobs, self.cluster, self.entries[0][0].path) as run:
            results = run(delayed(with_notices)(os.getpid(), work, *task) for task in tasks)
            is_worker = current_process().name != "MainProcess"  # whose bars would garble those of the command
            for result, notices in tqdm(results, title, total=len(tasks), disable=is_worker or None, leave=False):
                pass_on(notices, self._passed_on)
                yield result

    def map_long(self, title: str, work: Callable[..., T], tasks: Sequence[Sequence[Any]]) -> list[T]:
        """For a few tasks that use `map` themselves. Those that are too few to fill the workers take turns here."""
        together = 0 if self.cluster else len(tasks) - len(tasks) % effective_n_jobs(self.jobs)
        results = list(self.map(title, work, tasks[:together])) if together else []
        return results + [work(*task) for task in tasks[together:]]

    def __repr__(self) -> str:
        return f"<Study {self.folder}: {count(len(self.entries), 'driver')}, {count(len(list(self._all())), 'trip')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A study that is sent to a worker does its work there, since workers that wait for workers can deadlock."""
        return Study, (self.folder, self.entries, self.exclusions, 1, None, self.road_table)

    def _all(self) -> Iterator[Entry]:
        return (entry for entries in self.entries for entry in entries)


def trips_in(folder: Path) -> list[Path]:
    """Every file, whether it counts or not."""
    if not folder.is_dir():
        raise UserError(f"{folder}: not a folder; a study is a folder of {SUFFIX} files")
    if not (paths := visible_trips(folder)):
        raise UserError(
            f"{folder}: has no {SUFFIX} files, so it is not a study. 'driveload import table' makes trips of tables, "
            "'driveload replay --data' makes them of CAN logs, and 'driveload simulate' makes a study to try"
        )
    return paths


def drives_in(folder: Path, strict: bool = True) -> Counted:
    """Refuses a folder in which nothing counts."""
    trips_in(folder)
    if not (counted := counted_in(folder, strict)).trips:
        raise UserError(f"{folder}: all of its trips are {'excluded' if counted.excluded else 'forgotten'}")
    return counted


def _refuse_unreadable(trips: Sequence[Path], folder: Path) -> None:
    """All at once, and before any long work. Only the researcher may decide that a study goes without a drive."""
    problems, commands = [], []
    for path in trips:
        try:
            with Trip(path, kinds=()) as trip:
                next(trip.inputs(), None)
        except UserError as error:
            problems.append(str(error))
            words = "exclude", str(folder), trip_name(path, folder), "--reason", "the file cannot be read"
            commands.append(f"  driveload {shlex.join(words)}")
    if problems:
        way_on = f"To go on without {'these trips' if len(problems) > 1 else 'this trip'}, run:"
        raise UserError("\n".join([*problems, way_on, *commands]))


def _entry(path: Path) -> Entry:
    """A driver who was named only once the drive had begun counts as the driver of all of it."""
    copy = Copy.of(path)
    header, names = copy.header, copy.drivers
    if len(names) > 1:
        log.warning("%s: its driver changes, but all of it counts as %r", path, names[0])
    credit, setting = (str(header.notes.get(key) or "") or None for key in ("credit", "setting"))
    return Entry(path, next(iter(names), None), header.origin, credit, setting, header.channels.own, names[1:])


def _distinct(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, texts))))


def _without_interludes(entries: list[Entry]) -> list[Entry]:
    """A board records from when it starts, so a trip that is nobody's comes before each participant."""
    if not any(entry.driver for entry in entries):
        return entries
    counted = [entry for entry in entries if entry.driver or entry.origin != "car" or _has_responses(entry.path)]
    if left_out := len(entries) - len(counted):
        log.info("left out %d of %d trips, which have no driver, labels or answers", left_out, len(entries))
    return counted


def _has_responses(path: Path) -> bool:
    with Trip(path, kinds=["answer"]) as trip:
        return bool(trip.labels() or trip.events("answer"))


def _is_one_drivers(entry: Entry, named: set[str]) -> bool:
    return entry.driver is not None and named.isdisjoint(map(identity, entry.others))


def _notice_unnamed(entries: Sequence[Entry]) -> None:
    named = {identity(entry.driver) for entry in entries if entry.driver}
    if named and (unsure := [entry.path for entry in entries if not _is_one_drivers(entry, named)]):
        log.warning(
            "%d of %d trips name no driver, or two, so they are left out of held-out scores; "
            "to name one: driveload trip set %s --driver NAME",
            len(unsure),
            len(entries),
            unsure[0],
        )
