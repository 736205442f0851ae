"""Runs one device on its own thread, and turns its readings into samples and its troubles into health."""

import time
from collections import deque
from contextlib import closing
from typing import Any

import numpy as np

from driveload.core.records import MAX_STEPS, MISSING, NO_SAMPLES, SAMPLE, SECOND, Event, Samples
from driveload.core.span import join
from driveload.sources.link import RETRY_AFTER, UP, Condition, Reporter
from driveload.sources.sensors.device import Device, Readings, Stamped, Surroundings, Timed
from driveload.sources.worker import Worker

QUEUE_LENGTH = 8192
TIMED_QUEUE_LENGTH = 1 << 17  # samples and markers
STALLED_AFTER = 3 * SECOND
_STALLED = Condition(
    "stalled", "a read has not come back; check the wiring, and unplug the device and plug it in again"
)


class Reader(Worker[tuple[int, int]]):
    def __init__(self, name: str, device: Device, around: Surroundings) -> None:
        self._name, self._device, self._around = name, device, around
        self._reporter = Reporter(name, device.place, "readings")
        self._shown = self.condition
        self._CLOSE_TIMEOUT_S = 0.5 + device.opens_in_s
        self._samples = 0
        self._timed: deque[Timed] = deque()
        self._timed_in = self._timed_out = 0  # each is written by one thread
        self._early = NO_SAMPLES  # stamped after the latest poll
        self._alive = around.clock.now()
        self._present: set[str] = set()
        self._positions = {channel: around.channels.index(channel) for channel in device.channels}
        self._travel = {
            self._positions[name]: around.channels[name] for name in around.travel if name in self._positions
        }
        super().__init__(name, QUEUE_LENGTH, RETRY_AFTER)

    def poll(self, t: int, events: list[Event]) -> list[Samples]:
        """The samples stamped up to `t`."""
        parts = [self._take_timed(t, events)] if self._timed or len(self._early) else []
        if arrived := [(stamp, *item) for stamp, item in zip(*self._take(t), strict=True)]:
            parts.append(np.array(arrived, SAMPLE))
        for samples in parts:
            self._samples += int(np.count_nonzero(samples["value"] != MISSING))
            for position, channel in self._travel.items():
                for stamp, _, steps in samples[samples["channel"] == position][-1:].tolist():
                    latest = None if steps == MISSING else Stamped(stamp, steps * channel.step)
                    self._around.travel[channel.name] = latest
        condition = self._device.condition if self.condition is UP else self.condition
        patience = STALLED_AFTER + (0 if self.condition is UP else self._device.opens_in_s * SECOND)
        self._shown = _STALLED if t - self._alive > patience else condition
        self._reporter.report(t, self._shown, self.dropped + self._device.dropped, events)
        return parts

    def health(self) -> dict[str, Any]:
        return {
            "name": self._name,
            "interface": self._device.place,
            "state": self._shown.state,
            "problem": self._shown.problem,
            "channels": list(self._device.channels),
            "samples": self._samples,
            "dropped": self.dropped + self._device.dropped,
            "reconnects": self.reconnects,
        }

    def _take_timed(self, t: int, events: list[Event]) -> Samples:
        """These keep their stamps, however late they come."""
        turns = [self._timed.popleft() for _ in range(len(self._timed))]
        self._timed_out += sum(len(turn.samples) + len(turn.markers) for turn in turns)
        events += (marker for turn in turns for marker in turn.markers)
        samples = join([self._early, *(turn.samples for turn in turns)], NO_SAMPLES)
        due = samples["t"] <= t
        self._early = samples.compress(~due)
        return samples.compress(due)

    def _session(self) -> None:
        try:
            with closing(self._device.read()) as turns:
                due = time.monotonic()
                for turn in turns:
                    if self.condition is not UP:
                        self._opened()
                    self._offer(self._queue_timed(turn) if isinstance(turn, Timed) else turn)
                    now = time.monotonic()
                    due = max(due + self._device.period_s, now)
                    if self._stopping.wait(due - now):
                        return
        finally:
            self._offer([(name, None) for name in self._present])

    def _queue_timed(self, turn: Timed) -> Readings:
        count = len(turn.samples) + len(turn.markers)
        if self._timed_in - self._timed_out + count > TIMED_QUEUE_LENGTH:
            self.dropped += count
        elif count:
            self._timed_in += count
            self._timed.append(turn)
            if len(self._present) < len(self._positions):
                given = set(turn.samples["channel"].tolist())
                self._present.update(name for name, position in self._positions.items() if position in given)
        return turn.readings

    def _offer(self, readings: Readings) -> None:
        self._alive = now = self._around.clock.now()
        for name, value in readings:
            if name not in self._positions:
                continue
            channel = self._around.channels[name]
            if value is not None and abs(value) / channel.step < MAX_STEPS:  # which nan is not
                self._present.add(name)
                self._put(now, (self._positions[name], channel.to_steps(value)))
            elif name in self._present:
                self._present.remove(name)
                self._put(now, (self._positions[name], MISSING))
