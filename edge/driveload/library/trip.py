"""A trip's contents as data frames, with the columns that `driveload convert` writes."""

from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from driveload.core.columns import runs_of
from driveload.core.errors import UserError
from driveload.core.paths import user_path
from driveload.core.records import SECOND
from driveload.service.trip_tables import EVENT_COLUMNS, PROMPT_COLUMNS, event_cells, prompt_cells, states_of
from driveload.sources.recording import Recording, open_recording
from driveload.sources.sample_rows import MAX_RATE, MIN_RATE, as_they_came, periods_in, resampled
from driveload.storage import trip as storage
from driveload.storage.exclusions import without_excluded

if TYPE_CHECKING:
    from driveload.library.data_frames import DataFrame


class Trip:
    """One recorded drive. Times are seconds since it began.

    No file stays open, and each table is read when it is asked for, so the trip may still be being recorded.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = user_path(path).absolute()
        with storage.Trip(self.path, kinds=()) as trip:
            self.header = trip.header
            self.driver: str | None = trip.header.driver.name
            self.condition: str | None = trip.header.condition
            self.phase: str = trip.header.phase
            self.duration: float = trip.duration
            self.complete: bool = trip.complete

    def samples(self, rate: float | None = None) -> "DataFrame":
        """A column for each channel, and a row for each time stamp; or, at `rate` Hz, the latest fresh samples."""
        if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
            raise UserError(f"'rate' must be {MIN_RATE} to {MAX_RATE} rows a second, not {rate}")
        with self._recording() as recording:
            periods = periods_in(recording)
        with self._recording() as recording:
            parts = list(resampled(recording, rate, periods) if rate else as_they_came(recording))
        cells = {"t": np.concatenate([times for times, _ in parts]) / SECOND}
        for name in periods:
            cells[name] = np.concatenate([columns.get(name, np.full(len(times), np.nan)) for times, columns in parts])
        return _frame_of(dict.fromkeys(cells, float), cells)

    def states(self) -> "DataFrame":
        """As they were published. An imported or a simulated trip has none, and gets those that `estimate` gives."""
        from driveload.library.data_frames import frame_of_states

        with storage.Trip(self.path) as trip:
            return frame_of_states(runs_of(states_of(trip)))

    def prompts(self) -> "DataFrame":
        """Those of the detection task, with the estimate and the speed at each onset."""
        with storage.Trip(self.path) as trip, self._recording() as recording:
            cells = prompt_cells(trip, recording)
        of_trip = {name: [getattr(self, name)] * len(cells.get("onset", ())) for name in ("driver", "phase")}
        return _frame_of(PROMPT_COLUMNS, of_trip | cells)

    def events(self) -> "DataFrame":
        """Markers, commands and changes of health. `data` has all of each, as JSON."""
        with storage.Trip(self.path) as trip:
            return _frame_of(EVENT_COLUMNS, event_cells(trip))

    def labels(self) -> "DataFrame":
        """Intervals of known workload, from 0 for low to 1 for high, without what the trip's study excludes."""
        with storage.Trip(self.path) as trip:
            labels = sorted(without_excluded(trip.labels(), self.path))
        cells = {
            "start": [label.start / SECOND for label in labels],
            "end": [label.end / SECOND for label in labels],
            "value": [label.value for label in labels],
            "source": [label.source for label in labels],
        }
        return _frame_of(dict.fromkeys(cells, float) | {"source": str}, cells)

    def __fspath__(self) -> str:
        """So that it can be given wherever a path can, as to `estimate`."""
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Trip {self.path.name}: {self.duration:g} s, driver {self.driver!r}, condition {self.condition!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """There is nothing to close, but a trip is a file, and `with` is how files are opened."""

    def _recording(self) -> Recording:
        return open_recording(self.path, vehicle=None)


def _frame_of(kinds: dict[str, type], cells: dict[str, Any]) -> "DataFrame":
    from driveload.library.data_frames import frame_of

    return frame_of(kinds, cells)
