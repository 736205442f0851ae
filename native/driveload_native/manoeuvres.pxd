cimport cython
from libc.stdint cimport int32_t, int64_t

from driveload_native.path cimport SOURCES, Path
from driveload_native.signals cimport Signals

# As MANOEUVRES names them.
cdef enum:
    STABILITY_CONTROL
    HARD_BRAKING
    SWERVE
    REVERSING
    CORNERING
    LANE_CHANGE
    PULLING_AWAY
    STRONG_ACCELERATION
    INDICATOR
    SHORT_HEADWAY
    KINDS

cdef enum:
    JERK_TICKS = 5

# One source's lateral acceleration, and what is usual for it.
cdef struct Sideways:
    int32_t recent[JERK_TICKS]
    int32_t smooth
    int32_t baseline
    int32_t offset_sum, noise_sum  # in 256ths, since they move slowly
    int32_t offset
    int32_t noise
    int32_t ticks
    int64_t bending_ticks
    int64_t winding_until

cdef struct Spell:  # in ticks
    int64_t began
    int64_t latest


@cython.final
cdef class Manoeuvres:
    cdef Path path
    cdef int64_t ticks
    cdef int64_t until[KINDS]
    cdef Sideways sideways[SOURCES]
    cdef Spell indicating, anti_lock, anti_slip, following
    cdef int32_t last_accel, last_indicator
    cdef bint reports_off  # the indicator
    cdef public int32_t shortest_headway
    cdef int current  # the kind that is under way, or -1

    cdef void tick(self, Signals signals) noexcept nogil
    cdef void found(self, int kind, int ticks) noexcept nogil
    cdef bint is_parking(self, int32_t wheel) noexcept nogil
    cdef void watch_speed(self) noexcept nogil
    cdef void watch_turns(self, int source) noexcept nogil
    cdef void watch_indicator(self, int32_t state) noexcept nogil
