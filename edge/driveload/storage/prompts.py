"""A finished trip's prompts, scored again from its raw edges."""

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.estimators.pdt.scoring import Prompt, prompts_of
from driveload.storage.schema import AMENDED
from driveload.storage.trip import Trip


def prompts_in(trip: Trip, phase: str | None = None) -> list[Prompt]:
    """`phase`, or one that was set afterwards, overrules the phase that the task recorded."""
    header, events = trip.header, trip.events()
    if phase is None and any("phase" in note["was"] for note in header.notes.get(AMENDED, [])):
        phase = header.phase
    if phase is not None:
        events = [
            event._replace(data={**event.data, "phase": phase}) if event.kind == "pdt" else event for event in events
        ]
    try:
        end = round(trip.duration * SECOND)
        return prompts_of(events, end=end, driver=header.driver.name, phase=phase or header.phase)
    except UserError as error:
        raise UserError(f"{trip.path}: {error}") from None
