cimport cython
from libc.stdint cimport int32_t, int64_t

from driveload_native.channels cimport ChannelSet
from driveload_native.hysteresis cimport Hysteresis

# As LEVELS orders them.
cdef enum:
    NO_LEVEL
    LOW
    HIGH

cdef enum:
    SHOWN_STEPS = 10_000  # of a published probability


@cython.final
cdef class Level:
    cdef public double lower_odds, upper_odds
    cdef ChannelSet used, of_path, path_sources
    cdef int64_t calm_spell, known_from
    cdef int64_t whole_ticks  # for which there have been two signals without a break
    cdef int64_t broken_ticks  # since the speed was left alone, until the others are back for good
    cdef Hysteresis hysteresis
    # As of the latest tick:
    cdef int current
    cdef int32_t shown
    cdef double over_lower, over_upper  # the odds of high workload, over those of each threshold

    cpdef void update(
        self, int64_t t, int32_t p_high, ChannelSet seen, ChannelSet fresh, ChannelSet informing, bint parked
    ) noexcept nogil
    cdef void forget(self) noexcept nogil
    cdef bint has_evidence(self, ChannelSet seen, ChannelSet fresh, ChannelSet informing) noexcept nogil
