"""Which drive a recording is, for the trip that a replay makes of it."""

import logging
from collections.abc import Callable
from pathlib import Path

from driveload.core.driver import Driver
from driveload.sources.recording import Recording
from driveload.storage.drive_ids import content_of, digest, ids_of
from driveload.storage.header import TripHeader

_HEAD = 1 << 20


def ids_of_recording(path: Path, open_again: Callable[[], Recording], driver: str | None) -> tuple[str, ...]:
    """A pipe cannot be read again, so its trip gets its id from what it holds, once it is recorded."""
    if str(path) == "-" or not path.is_file():
        return ()
    logging.disable(logging.WARNING)  # the replay itself gives every notice
    try:
        with open_again() as recording:
            if recording.trip:
                return ids_of(recording.trip)
            content = content_of(TripHeader(driver=Driver(driver)), recording.spans)
    finally:
        logging.disable(logging.NOTSET)
    if not content.by_opening:
        return (content.id,)
    # Another profile keeps other frames of a log, and then only the file is the same.
    with path.open("rb") as file:
        return content.id, digest(file.read(_HEAD))
