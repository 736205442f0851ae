cimport cython
from libc.stdint cimport int32_t, int64_t

from driveload_native.channels cimport JUNCTION_M, ROAD, SPEED, SPEED_LIMIT, bit
from driveload_native.signals cimport Signals

cdef enum:
    FIELDS = 3  # the channels from ROAD on

# In order of rank.
cdef enum:
    SUPPLIED
    SAMPLED
    MAPPED
    SOURCES

cdef struct Fact:
    int32_t value
    int64_t odometer  # when it was said


@cython.final
cdef class RouteChannels:
    cdef Fact facts[FIELDS][SOURCES]
    cdef int32_t values[FIELDS]
    cdef int32_t metres  # to the junction, rounded up
    cdef int32_t speed
    cdef int64_t junction_t  # of the latest sample
    cdef bint was_told
    cdef readonly bint sampled
    cdef readonly bint changed
    cdef readonly int64_t odometer  # the sum of each tick's speed

    cdef inline void tick(self, Signals signals) noexcept nogil:
        self.speed = max(signals.current[SPEED], 0)
        self.odometer += self.speed
        if self.was_told or signals.seen & (bit(ROAD) | bit(SPEED_LIMIT) | bit(JUNCTION_M)) != 0:
            self.follow(signals)

    cpdef double junction_s(self) noexcept
    cdef void follow(self, Signals signals) noexcept nogil
    cdef void choose(self) noexcept nogil
