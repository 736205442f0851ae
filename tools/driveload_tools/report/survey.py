"""Reads each trip and keeps what a report needs of it, which is at most a few values a second."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import BUILT_IN, OCCASIONAL
from driveload.core.features import Feature
from driveload.core.gate_summary import Flags, activity_of, with_inputs
from driveload.core.labels import PROMPT_BEFORE_S, Label
from driveload.core.records import MISSING, SECOND, TICK, Event, Floats
from driveload.estimators.pdt.protocols import MS
from driveload.pdt.schedule import FLASHES
from driveload.sources.recording import Recording, open_recording
from driveload.sources.sample_rows import resampled
from driveload.storage.copies import drivers_named
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip, prompts_in
from driveload_native.pipeline import MOTIONS
from driveload_tools.evaluation.cases import runs
from driveload_tools.families.trees import with_nan
from driveload_tools.report.estimates import Estimate
from driveload_tools.study.labels import UNLABELLED
from driveload_tools.study.rows import Trace, traces

POSITION = ("latitude", "longitude")
_NO_SIGNS_OF_WORKLOAD = (*POSITION, "altitude", "heading", "speed_limit")
SIGNALS = {one.name: one for one in BUILT_IN if not one.states and one.name not in _NO_SIGNS_OF_WORKLOAD}
MOST_SAMPLED = 100_000  # labelled seconds of a study, for the likelihoods


class SurveyedPrompt(NamedTuple):
    """A prompt. Without a label it is void, for the reason given, or else excluded."""

    t: float
    high: bool | None
    void: str | None = None
    protocol: str | None = None


class Sample(NamedTuple):
    """Labelled seconds, evenly thinned."""

    values: NDArray[np.float32]  # a column for each of SIGNALS, in its unit
    high: NDArray[np.bool_]
    seconds_each: int


class ChannelHealth(NamedTuple):
    good: int  # seconds
    frozen: int
    constant: bool


@dataclass(frozen=True, slots=True)
class SurveyedTrip:
    """One trip. Times are seconds into it, and the arrays have a row for each of `seconds`."""

    name: str
    driver: str
    header: TripHeader
    duration: float
    complete: bool
    damaged: bool
    seconds: Floats
    driving: Flags  # as `driveload gate` counts it
    estimate: Estimate
    high: NDArray[np.int8]  # 1, 0 or UNLABELLED
    places: Floats  # latitude and longitude, or NaN
    labels: Sequence[Label]
    prompts: Sequence[SurveyedPrompt]
    presses: Sequence[float]
    markers: Sequence[tuple[float, str]]
    syncs: Sequence[float]
    changes_driver: bool
    health: Sequence[Event]
    channels: Mapping[str, ChannelHealth]
    sample: Sample

    @property
    def fixes(self) -> Floats:
        return self.places[~np.isnan(self.places).any(axis=1)]

    def places_at(self, times: Sequence[float]) -> Floats:
        rows = np.searchsorted(self.seconds, np.rint(times))
        recorded = np.isin(np.rint(times), self.seconds)
        places = np.full((len(times), 2), np.nan)
        places[recorded] = self.places[rows[recorded]]
        return places


def is_fault(health: Event) -> bool:
    return health.data.get("state") not in ("ok", "up")


def spells(seconds: Floats, chosen: NDArray[np.bool_]) -> list[tuple[float, int]]:
    """The start and the length of each unbroken run of chosen seconds."""
    return [(float(seconds[run[0]]), len(run)) for run in runs(seconds.astype(np.int64) * SECOND, chosen)]


def survey(path: Path, name: str, driver: str, estimate: Estimate, trips: int) -> SurveyedTrip:
    """`trips` is how many the report has, which share the sample between them."""
    [trace] = traces([path], [Feature(signal) for signal in SIGNALS])
    with open_recording(path, None, check=False) as recording:
        trip = recording.trip
        assert trip is not None
        places = _places(recording, trace)
        return SurveyedTrip(
            name=name,
            driver=driver,
            header=replace(trip.header, vehicle=None),
            duration=trip.duration,
            complete=trip.complete,
            seconds=trace.ticks / SECOND,
            driving=_driving(trip, trace),
            estimate=estimate,
            high=trace.high,
            places=places,
            labels=trace.labels,
            prompts=_prompts(trip, trace.labels),
            presses=_presses(trip),
            markers=[(event.t / SECOND, str(event.data.get("text") or "")) for event in trip.events("marker")],
            syncs=_syncs(trip),
            changes_driver=len(drivers_named(trip)) > 1,
            health=trip.events("health"),
            channels=_channels(recording, trace),
            sample=_sample(trace, -(-MOST_SAMPLED // trips)),
            damaged=trip.damaged,
        )


def _driving(trip: Trip, trace: Trace) -> Flags:
    if not len(trace.ticks):
        return np.zeros(0, bool)
    ticks, heard = map(np.concatenate, zip(*((span.ticks, with_inputs(span)) for span in trip.spans()), strict=True))
    # The trace has the motion only at whole seconds.
    second_of = np.searchsorted(trace.ticks, ticks).clip(max=len(trace.ticks) - 1)
    motions = np.array(MOTIONS, object)[trace.readings["motion"][second_of]]
    return activity_of(ticks, heard, motions).driving[np.searchsorted(ticks, trace.ticks)]


def _prompts(trip: Trip, labels: Sequence[Label]) -> list[SurveyedPrompt]:
    """The labels decide, since they are what training sees. The edges add the prompts that have none."""
    lead = round(PROMPT_BEFORE_S * SECOND)
    high = {label.start + lead: label.high for label in labels if label.source == "prompt"}
    asked = {onset: SurveyedPrompt(onset / SECOND, value) for onset, value in high.items()}
    for prompt in prompts_in(trip):
        void = None if prompt.onset in high else prompt.void
        asked[prompt.onset] = SurveyedPrompt(prompt.onset / SECOND, high.get(prompt.onset), void, prompt.protocol)
    return [asked[onset] for onset in sorted(asked)]


def _presses(trip: Trip) -> list[float]:
    """One for each tick with a closing, so that a contact's bounces are not drawn."""
    closings = (event.data for event in trip.events("button") if event.data.get("pressed"))
    return sorted({edge["at"] // TICK * TICK / SECOND for edge in closings if not edge.get("found")})


def _syncs(trip: Trip) -> list[float]:
    """A flash is several blinks, and counts from its first."""
    starts: list[int] = []
    for edge in (event.data for event in trip.events("light")):
        lit = edge.get("purpose") == "sync" and edge["on"] and not edge.get("failed")
        if lit and not (starts and edge["at"] - starts[-1] < FLASHES["sync"][-1] * MS):
            starts.append(edge["at"])
    return [at / SECOND for at in starts]


def _places(recording: Recording, trace: Trace) -> Floats:
    """Not from the kernel's features, which saturate below a latitude's steps."""
    places = np.full((len(trace.ticks), 2), np.nan)
    if _seconds_with(trace, "seen", recording.channels.index("latitude")):
        if POSITION[0] not in _in_profile(recording):
            recording = replace(recording, vehicle=None)  # which spares decoding the frames
        for times, columns in resampled(recording, 1, dict.fromkeys(POSITION, 1)):
            for column, name in enumerate(POSITION):
                places[np.searchsorted(trace.ticks, times), column] = columns.get(name, np.nan)
    places[(places == 0).all(axis=1)] = np.nan  # what some receivers say without a fix
    return places


def _channels(recording: Recording, trace: Trace) -> dict[str, ChannelHealth]:
    """Those that the profile names or a source has given."""
    values = (column[column != MISSING] for column in trace.features.T)
    constant = {name for name, own in zip(SIGNALS, values, strict=True) if len(own) > 1 and own.min() == own.max()}
    return {
        name: ChannelHealth(_seconds_with(trace, "fresh", at), _seconds_with(trace, "frozen", at), name in constant)
        for at, name in enumerate(recording.channels.names)
        if name not in OCCASIONAL and (name in _in_profile(recording) or _seconds_with(trace, "seen", at))
    }


def _in_profile(recording: Recording) -> set[str]:
    signals = recording.vehicle.signals if recording.vehicle else ()
    return {signal.channel.name for signal in signals if not signal.optional}


def _seconds_with(trace: Trace, mask: str, channel: int) -> int:
    return int(np.count_nonzero(trace.readings[mask][:, channel // 64] & np.uint64(1 << channel % 64)))


def _sample(trace: Trace, most: int) -> Sample:
    labelled = np.flatnonzero(trace.high != UNLABELLED)
    stride = max(-(-len(labelled) // most), 1)
    steps = trace.features[labelled[::stride]]
    values = with_nan(steps) * [channel.step for channel in SIGNALS.values()]
    return Sample(values.astype(np.float32), trace.high[labelled[::stride]] == 1, stride)
