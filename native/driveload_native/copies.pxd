cimport cython
from libc.stdint cimport int64_t

from driveload_native.channels cimport MAX_CHANNELS, ChannelSet
from driveload_native.records cimport Sample
from driveload_native.signals cimport Signals


@cython.final
cdef class Copies:
    cdef ChannelSet sources
    cdef ChannelSet targets  # those that have had no sample of their own
    cdef int target_of[MAX_CHANNELS]
    cdef int64_t ratio_of[MAX_CHANNELS]

    cdef void take(self, const Sample* sample, const Sample* end, Signals signals) noexcept nogil
