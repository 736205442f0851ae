cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from driveload_native.channels cimport ChannelSet
from driveload_native.records cimport Sample
from driveload_native.signals cimport Signals

cdef enum:
    MAX_DETECTORS = 16


@cython.final
cdef class Detectors:
    cdef tuple owned
    cdef PyObject* each[MAX_DETECTORS]
    cdef ChannelSet inputs_of[MAX_DETECTORS]
    cdef int size
    cdef ChannelSet watched

    cdef void take(self, const Sample* sample, bint valid) noexcept nogil
    cdef void tick(self, int64_t t, Signals signals) noexcept nogil
