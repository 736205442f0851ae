cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t

from driveload_native.chain cimport Chain, update
from driveload_native.channels cimport MAX_CHANNELS, ChannelSet
from driveload_native.evaluator cimport MAX_INPUTS
from driveload_native.features cimport Features
from driveload_native.records cimport Sample
from driveload_native.tables cimport Tables

cdef enum:
    MAX_PARTS = 16

# One model of evidence. The parts' evidence adds.
cdef struct Part:
    PyObject* evaluator
    int size
    int every  # ticks between evaluations, while the same channels inform it
    int countdown
    int64_t evidence
    ChannelSet informing
    int features[MAX_INPUTS]
    ChannelSet channel_bits[MAX_INPUTS]
    int32_t inputs[MAX_INPUTS]


@cython.final
cdef class Filter:
    cdef list evaluators  # keeps the parts' alive
    cdef Part parts[MAX_PARTS]
    cdef int part_count
    cdef Chain chain
    cdef ChannelSet informing  # the channels that gave evidence at the last tick
    cdef int64_t parked_evidence
    cdef bint was_parked
    cdef bint per_arrival
    cdef Tables arrival_tables
    cdef int table_of[MAX_CHANNELS]  # -1 for none
    cdef int64_t arrival_t
    cdef bint arriving  # between the two, or the compiler joins their updates into slower vector code
    cdef int64_t arrival_evidence

    cdef inline void finish_arrival(self) noexcept nogil:
        if self.arriving:
            update(&self.chain, self.arrival_evidence)
            self.arriving, self.arrival_evidence = False, 0

    cdef inline void arrive(self, const Sample* sample) noexcept nogil:
        """Samples with one stamp are one arrival, and their likelihoods multiply."""
        cdef int table = self.table_of[sample.channel]
        if table >= 0:
            if sample.t != self.arrival_t:
                self.finish_arrival()
            self.arriving, self.arrival_t = True, sample.t
            self.arrival_evidence += self.arrival_tables.look_up(table, sample.value)

    cdef int32_t tick(self, Features features, bint parked) noexcept nogil
