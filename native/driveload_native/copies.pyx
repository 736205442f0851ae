"""Gives a channel another's samples in its own steps, which joins a user's channel to a built-in namesake."""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX

from driveload_native.channels cimport bit
from driveload_native.records cimport MISSING

cdef extern from *:
    ctypedef long long int128 "__int128"

cdef enum:
    RATIO_BITS = 32


@cython.final
cdef class Copies:
    def add(self, unsigned source, unsigned target, ratio):
        if max(source, target) >= MAX_CHANNELS or ratio <= 0:
            raise ValueError("a copy is between two channels, by a ratio above 0")
        self.target_of[source], self.ratio_of[source] = target, min(round(ratio * (1LL << RATIO_BITS)), INT64_MAX)
        self.sources |= bit(source)
        self.targets |= bit(target)

    cdef void take(self, const Sample* sample, const Sample* end, Signals signals) noexcept nogil:
        cdef Sample copy
        cdef int128 steps
        while sample != end:
            if signals.has(sample.channel):
                self.targets &= ~bit(sample.channel)
                if self.sources & bit(sample.channel) and self.targets & bit(self.target_of[sample.channel]):
                    steps = <int128>sample.value * self.ratio_of[sample.channel]
                    steps = (steps + (1LL << RATIO_BITS - 1)) >> RATIO_BITS
                    copy = Sample(sample.t, self.target_of[sample.channel], MISSING)
                    if sample.value != MISSING and -INT32_MAX <= steps <= INT32_MAX:
                        copy.value = steps
                    signals.add(&copy)
            sample += 1
