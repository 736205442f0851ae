"""Plays each recording once, through an engine for each of several settings of the gate."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from driveload.bundle.loading import Bundle, load_bundle
from driveload.core.errors import UserError
from driveload.core.gate import GateChoice, GateSettings, gate_of
from driveload.core.gate_summary import Flags, Tally, activity_of, tally, with_inputs
from driveload.core.messages import MESSAGE
from driveload.core.span import Span
from driveload.service.config import Config
from driveload.service.replay import open_runtime, open_source, setup_of, without_replaced
from driveload.service.runtime import Runtime
from driveload.sources.formats import WORKBOOK_SUFFIXES, is_named_as_recording, recording_suffixes
from driveload.sources.recording import Recording, is_one_drive
from driveload.storage.counting import counted_in
from driveload.storage.exclusions import without_excluded
from driveload.storage.names import files_in
from driveload.storage.schema import SUFFIX

log = logging.getLogger(__name__)

RECORDED = "recorded"  # in place of a gate: the one that a replay would use


class _Trial:
    def __init__(self, runtime: Runtime, priorities: Sequence[str]) -> None:
        self.runtime, self._priorities = runtime, priorities
        self.reasons: list[str] = []
        self.motions: list[str | None] = []
        self._has_room = [np.zeros((0, len(priorities)), bool)]

    @property
    def may_begin(self) -> dict[str, Flags]:
        return dict(zip(self._priorities, np.concatenate(self._has_room).T, strict=True))

    def play(self, span: Span) -> None:
        played = self.runtime.play(span, priorities=self._priorities)
        self.reasons += played.at_each_tick(lambda state: state["why"]["reason"]).tolist()
        self.motions += played.at_each_tick(lambda state: state["motion"]).tolist()
        self._has_room.append(played.has_room)


def gate_to_try(choice: GateChoice) -> GateSettings | None:
    return None if str(choice).lower() == RECORDED else GateSettings(**gate_of(choice))


def try_on_files(
    inputs: Sequence[Path],
    config: Config,
    gates: Sequence[GateSettings | None],
    priorities: Sequence[str] = (),
    bundle: Bundle | None = None,
) -> tuple[dict[str, list[Tally]], list[str]]:
    """The tallies by recording; and the files in folders that could not be opened, such as a list of labels."""
    # A wrong profile or bundle is no fault of a recording's, so it is refused first.
    config.load_vehicle()
    bundle = bundle or (load_bundle(config.model) if config.model else None)
    listed = ([given] if is_one_drive(given, config.mapping) else recordings_in(given) for given in inputs)
    paths = {path.resolve(): path for each in listed for path in each}
    tallies, left_out = {}, []
    for path in paths.values():
        try:
            recording = open_source(path, config, bundle)
        except UserError as error:
            if path in inputs:
                raise
            log.warning("leaving out %s", error)
            left_out.append(str(path))
            continue
        with recording:
            tallies[str(path)] = try_gates(str(path), recording, config, gates, priorities, bundle)
    if not tallies:
        raise UserError("none of the files could be read as a recording")
    return tallies, left_out


def try_gates(
    name: str,
    recording: Recording,
    config: Config,
    gates: Sequence[GateSettings | None],
    priorities: Sequence[str] = (),
    bundle: Bundle | None = None,
) -> list[Tally]:
    """A tally for each of `gates`, where None is what a replay would use. `priorities` are besides the ordinary one."""
    priorities = [priority for priority in priorities if priority != MESSAGE.priority]
    start = setup_of(recording, config, bundle)
    starts = [replace(start, options=replace(start.options, gate=gate)) if gate else start for gate in gates]
    ticks: list[int] = []
    heard: list[bool] = []
    with ExitStack() as stack:
        trials = [_Trial(stack.enter_context(open_runtime(config, each)), priorities) for each in starts]
        if not trials[0].runtime.engine.heeds_workload:
            log.warning("%s: its workload model has seen only simulated drivers, so it does not hold the gate", name)
        for span in without_replaced(recording.spans, start, config, own_messages=True):
            ticks += span.ticks.tolist()
            heard += with_inputs(span).tolist()
            for trial in trials:
                trial.play(span)
        if (feed := trials[0].runtime.map) and feed.unmatched:
            log.warning("%s gave no road, since %s %s", config.map, name, feed.unmatched)
    t = np.array(ticks, np.int64)
    counted, parked = activity_of(t, heard, trials[0].motions)
    trip = recording.trip
    labels = without_excluded(trip.labels(), trip.path) if trip and trip.header.phase != "practice" else []
    return [
        tally(
            name,
            t[counted],
            compress(trial.reasons, counted),
            parked[counted],
            {priority: flags[counted] for priority, flags in trial.may_begin.items()},
            labels or None,
        )
        for trial in trials
    ]


def recordings_in(given: Path) -> Iterator[Path]:
    """Of a folder's trips, those that count in a study."""
    if not given.is_dir():
        yield given
        return
    found = [path for path in files_in(given) if is_named_as_recording(path.name)]
    if not found:
        raise UserError(
            f"{given}: has no file that ends in {', '.join(recording_suffixes())}; give any other by its name"
        )
    # Beside other recordings, a workbook is likelier a list of drivers or a copy of one of them.
    others = [path for path in found if not path.name.lower().endswith(WORKBOOK_SUFFIXES)]
    if others and others != found:
        log.info("%s: left out its workbooks; give by its name any that is a recording", given)
    found = others or found
    counted = counted_in(given)
    if counted.excluded:
        log.info("%s: left out the trips that the study excludes (%d)", given, len(counted.excluded))
    if not (found := [path for path in found if path in counted.trips or not path.name.endswith(SUFFIX)]):
        raise UserError(f"{given}: all of its trips are excluded or forgotten")
    yield from found
