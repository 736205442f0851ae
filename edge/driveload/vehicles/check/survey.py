"""Takes a drive piece by piece, and reports on each channel and each test."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from driveload.core.channels import OCCASIONAL, TOLERATED, Channel, Channels
from driveload.core.records import MISSING, NO_SAMPLES, SECOND, Frames, Samples
from driveload.vehicles.check.declarations import Declarations, negation
from driveload.vehicles.check.physics import Physics
from driveload.vehicles.check.verdict import Outcome, Verdict
from driveload.vehicles.decoding import decoder_for, steps_per_unit
from driveload.vehicles.model import Signal, Vehicle, format_id

_PAUSE = 10 * SECOND  # a longer silence is a break in the recording, and no part of the rate
_MOST_LEVELS = 32
# More than a car or a foot can change from one sample to the next, in the channel's unit.
_LEAPS = {"speed": 15, "steering_angle": 90, "accelerator": 40, "brake": 40, "lateral_accel": 6, "yaw_rate": 20}
_LEAPS["longitudinal_accel"] = _LEAPS["lateral_accel"]
# Channels that go no further below zero than this, unless they also go further above it.
_FLOORS = {"speed": -40, "accelerator": -5, "brake": -10}


class Summary:
    def __init__(self, channel: Channel, signal: Signal | None = None) -> None:
        """It has a `signal` if it comes from the bus."""
        self.channel, self.signal = channel, signal
        self.count = self.missing = self.outside = 0
        self.lowest, self.highest = np.inf, -np.inf
        self.levels: set[int] = set()  # the values seen, in steps, until there are too many
        self._longest_frame = -1
        self._intervals = self._duration = self._leaps = self._changes = 0
        self._last: tuple[list[int], list[int]] = ([], [])

    @property
    def rate(self) -> float | None:
        return self._intervals * SECOND / self._duration if self._duration > 0 else None

    @property
    def outcome(self) -> Outcome:
        """Of its problems. A channel that a car may send only now and then can be absent from a sound drive."""
        unheard = not self.count and self._longest_frame < 0
        return Outcome.UNTOLD if unheard and self.channel.name in OCCASIONAL else Outcome.WRONG

    def add(self, frames: Frames, samples: Samples) -> None:
        """`samples` are this channel's among those in `frames`."""
        if not len(samples):
            if self.signal and not self.count:
                self._look_for_id(self.signal, frames)
            return
        channel = self.channel
        steps = samples["value"][samples["value"] != MISSING].astype(np.int64)
        self.count += len(samples)
        self.missing += len(samples) - len(steps)
        last_t, last_step = self._last
        self._last = samples["t"][-1:].tolist(), steps[-1:].tolist() or last_step
        intervals = np.diff(np.concatenate((last_t, samples["t"])))
        self._intervals += int(np.count_nonzero(intervals < _PAUSE))
        self._duration += int(intervals[intervals < _PAUSE].sum())
        if not len(steps):
            return
        values = steps * channel.step
        self.lowest, self.highest = min(self.lowest, values.min()), max(self.highest, values.max())
        if channel.limits:
            self.outside += int(np.count_nonzero((values < channel.limits[0]) | (values > channel.limits[1])))
        if len(self.levels) <= _MOST_LEVELS:
            self.levels.update(np.unique(steps)[: _MOST_LEVELS + 1].tolist())
        changes = np.abs(np.diff(np.concatenate((last_step, steps)))) * channel.step
        self._changes += int(np.count_nonzero(changes))
        self._leaps += int(np.count_nonzero(changes > _LEAPS.get(channel.name, np.inf)))

    def problems(self) -> Iterator[str]:
        signal, channel = self.signal, self.channel
        if signal is None:
            if channel.limits and self.outside > self.count * TOLERATED and channel.name not in OCCASIONAL:
                yield f"{self._outside(channel.limits)}; check its unit and its sign"
            return
        if not self.count:
            yield self._absence(signal)
            return
        # A lone switch, such as the reversing light, leaves its channel missing most of the time.
        is_lone_switch = signal.states and signal.bits.length == 1
        # Where there is no car in front or no sign, a car sends a code of its own choosing.
        has_gaps = channel.name in OCCASIONAL and not channel.states
        if self.missing > self.count / 2 and not (is_lone_switch or has_gaps):
            key = "states" if channel.states else "range"
            yield f"{self.missing / self.count:.0%} of its values are missing; check `{key}` and `bits`"
        if self.lowest < min(_FLOORS.get(channel.name, -np.inf), -self.highest * 4):
            yield f"it goes down to {self.lowest:g} {channel.unit} and hardly above 0; {negation(signal)}"
        elif channel.limits and self.outside > self.count / 200 and not has_gaps:
            yield (
                f"{self._outside(channel.limits)}; check `scale`, `unit` and the sign in `bits`,"
                " or leave fault codes out with `range`"
            )
        if self._leaps > max(self.count / 50, 5) and (self.rate or 0) > 8:
            yield "it leaps about faster than a car can, as a counter or a wrong byte order does; check `bits`"
        if stuck := self._stuck_bits(signal):
            yield f"it only ever leaps by {1 << stuck} counts: the field looks misplaced by {stuck} bits; check `bits`"

    def _outside(self, limits: tuple[float, float]) -> str:
        share = self.outside / self.count
        return f"{share:.1%} of its values are outside {limits[0]} to {limits[1]} {self.channel.unit}"

    def _stuck_bits(self, signal: Signal) -> int:
        """How many low bits stay still in a driving signal that flickers between a few values."""
        is_simple = signal.channel.name in _LEAPS and signal.bits.kind != "float" and not signal.plus
        if not is_simple or not 2 <= len(self.levels) <= 4 or self._changes < 6:
            return 0
        count = abs(signal.scale) * float(steps_per_unit(signal))
        smallest = float(np.diff(sorted(self.levels)).min())
        bits = round(np.log2(smallest / count))
        return bits if bits >= 4 and abs(smallest - count * 2**bits) <= 1 else 0

    def _look_for_id(self, signal: Signal, frames: Frames) -> None:
        lengths = frames["length"][(frames["bus"] == signal.bus) & (frames["id"] == signal.id)]
        if len(lengths):
            self._longest_frame = max(self._longest_frame, int(lengths.max()))

    def _absence(self, signal: Signal) -> str:
        frame_id = format_id(signal.id)
        if self._longest_frame >= signal.end:
            return f"frames of id {frame_id} never have its multiplexer's value; check `multiplexer`"
        if self._longest_frame >= 0:
            return f"frames of id {frame_id} have {self._longest_frame} bytes, not {signal.end}; check `bits`"
        return (
            f"id {frame_id} was never seen; check `id`, `extended` and `bus`, or remove the table if this car lacks it"
        )


class Report(NamedTuple):
    summaries: list[Summary]
    counts: dict[str, int]  # the decoder's
    verdicts: list[Verdict]
    mends: list[str]

    def having(self, outcome: Outcome) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.outcome is outcome]


def survey(
    vehicle: Vehicle | None, pieces: Iterable[tuple[Frames, Samples]], channels: Channels, declared: Declarations
) -> Report:
    """The frames are decoded by `vehicle`, and the samples are those of a table or of sensors."""
    summaries = {channels.index(name): Summary(signal.channel, signal) for name, signal in declared.signals.items()}
    decoder, physics = decoder_for(vehicle, channels) if vehicle else None, Physics(declared, asked=True)
    for frames, given in pieces:
        decoded = decoder.decode(frames) if decoder else NO_SAMPLES
        for position in set(np.unique(given["channel"]).tolist()).difference(summaries):
            summaries[position] = Summary(channels[position])
        for position, summary in summaries.items():
            samples = decoded if summary.signal else given
            summary.add(frames, samples.compress(samples["channel"] == position))
        physics.add(decoded, given)
    physics.finish()

    verdicts, mends = physics.verdicts()
    alone = [Verdict(each.channel.name, each.outcome, text) for each in summaries.values() for text in each.problems()]
    return Report(list(summaries.values()), decoder.counts() if decoder else {}, [*alone, *verdicts], mends)
