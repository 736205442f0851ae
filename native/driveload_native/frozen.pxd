cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from driveload_native.channels cimport GEAR
from driveload_native.signals cimport Signal

cdef struct Extent:
    int32_t lowest
    int32_t highest

# What the other signals have done while one has kept exactly the same value.
cdef struct Watch:
    int32_t value
    int32_t contradicted_ticks
    int32_t rest  # for a pedal: its lowest value so far
    Extent witness
    Extent curvature


@cython.final
cdef class FrozenWatch:
    cdef Watch watches[GEAR + 1]
    cdef uint64_t frozen  # the driving signals all lie in the lower half of a ChannelSet

    cdef uint64_t check(self, const int32_t* current, const Signal* signals) noexcept nogil
