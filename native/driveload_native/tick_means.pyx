"""The mean of each channel's samples in each tick, for the check against physics."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, int32_t, int64_t

import numpy as np

from driveload_native.channels cimport MAX_CHANNELS, TICK, TICKS_PER_SECOND
from driveload_native.records cimport MISSING, Sample, address_of

cdef enum:
    HOLD_TICKS = 2 * TICKS_PER_SECOND

cdef struct Track:
    int row  # -1 for a channel that is not wanted
    int32_t lowest_valid
    int32_t highest_valid
    int32_t lowest
    int32_t highest
    int32_t latest
    int64_t finest
    int64_t held_until  # a tick's number
    double held
    double age  # in ticks


@cython.final
cdef class TickMeans:
    cdef Track tracks[MAX_CHANNELS]
    cdef double[:, ::1] sums
    cdef int32_t[:, ::1] counts
    cdef unsigned char[:, ::1] changed
    cdef readonly int64_t first_tick
    cdef readonly int64_t used

    def __cinit__(self, dict limits, int ticks):
        self.sums, self.counts = np.zeros((len(limits), ticks)), np.zeros((len(limits), ticks), np.int32)
        self.changed = np.zeros((len(limits), ticks), np.uint8)
        for channel in range(MAX_CHANNELS):
            self.tracks[channel] = Track(-1, 0, 0, INT32_MAX, MISSING, MISSING, INT32_MAX, -1, NAN, INT32_MAX)
        for row, (channel, (lowest, highest)) in enumerate(limits.items()):
            if not 0 <= channel < MAX_CHANNELS:
                raise ValueError(f"there is no channel {channel}")
            self.tracks[channel].row = row
            self.tracks[channel].lowest_valid, self.tracks[channel].highest_valid = max(lowest, MISSING + 1), highest

    def add(self, samples):
        cdef Py_ssize_t count = 0, index
        cdef const Sample* sample = <const Sample*>address_of(samples, sizeof(Sample), &count)
        cdef int64_t start = self.first_tick * TICK, end = start + self.sums.shape[1] * <int64_t>TICK, tick
        cdef Track* track
        cdef int32_t before
        cdef double value
        for index in range(count):
            if sample[index].t >= end:
                return index
            if sample[index].t < start or not 0 <= sample[index].channel < MAX_CHANNELS:
                continue
            track = &self.tracks[sample[index].channel]
            if track.row >= 0:
                tick = (sample[index].t - start) // TICK
                self.used = max(self.used, tick + 1)
                before = track.latest
                value = noted(track, sample[index].value)
                if track.latest != before and not self.changed[track.row, tick]:
                    # Repeats of the old value would make one step look like two.
                    self.changed[track.row, tick], self.counts[track.row, tick], self.sums[track.row, tick] = 1, 0, 0
                self.counts[track.row, tick] += 1
                self.sums[track.row, tick] += value
        return count

    def fill(self, int channel, double[::1] means, double[::1] ages):
        cdef Track* track = self.track_of(channel)
        cdef Py_ssize_t tick
        if means.shape[0] > self.sums.shape[1] or ages.shape[0] != means.shape[0]:
            raise ValueError("there are not so many ticks")
        for tick in range(means.shape[0]):
            if self.counts[track.row, tick]:
                track.held = self.sums[track.row, tick] / self.counts[track.row, tick]
                track.held_until = self.first_tick + tick + HOLD_TICKS
            means[tick] = track.held if self.first_tick + tick <= track.held_until else NAN
            ages[tick] = track.age = 0 if self.changed[track.row, tick] else track.age + 1

    def move_to(self, int64_t first_tick):
        self.first_tick, self.used = first_tick, 0
        self.sums[:, :] = 0
        self.counts[:, :] = 0
        self.changed[:, :] = 0

    def extent(self, int channel):
        cdef Track* track = self.track_of(channel)
        return None if track.latest == MISSING else (track.lowest, track.highest, track.finest)

    cdef Track* track_of(self, int channel) except NULL:
        if not 0 <= channel < MAX_CHANNELS or self.tracks[channel].row < 0:
            raise ValueError(f"channel {channel} was not asked for")
        return &self.tracks[channel]


cdef inline double noted(Track* track, int32_t value) noexcept nogil:
    if not track.lowest_valid <= value <= track.highest_valid:
        return NAN
    cdef int64_t change = <int64_t>value - track.latest
    if change:
        track.finest = min(track.finest, max(change, -change))
        track.lowest, track.highest, track.latest = min(track.lowest, value), max(track.highest, value), value
    return value
