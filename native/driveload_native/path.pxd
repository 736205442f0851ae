cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from driveload_native.signals cimport Signals
from driveload_native.slope cimport Slope

# What tells how the car turns, from the most trusted.
cdef enum:
    GYROSCOPE
    ACCELEROMETER
    WHEEL
    COURSE
    SOURCES

cdef enum:
    PEDAL_TICKS = 8

cdef struct Mean:  # of a channel's samples in one tick
    uint64_t total
    uint64_t count
    int32_t value

cdef struct Pedal:
    int32_t rest
    int32_t travel  # beyond its rest
    int32_t stab  # how much of that is new
    int32_t usual
    int32_t travels[PEDAL_TICKS]
    bint graded  # it has been seen half pressed, and so is no switch


@cython.final
cdef class Path:
    cdef uint64_t ticks
    cdef int32_t speed  # without glitches, or MISSING
    cdef int32_t turning_speed  # which is a guess while the speed is missing
    cdef int32_t slope, prompt_slope  # m/s^2
    cdef int32_t measured_accel
    cdef int32_t lateral[SOURCES]  # m/s^2, or MISSING
    cdef int best  # the most trusted source that is there, or SOURCES
    cdef int32_t turn_rate
    cdef Pedal accelerator, brake
    cdef int64_t standing_ticks, moving_ticks, steady_ticks
    cdef int32_t peak, peak_since_stop, steady_speed
    cdef bint sees_controls
    cdef bint crept  # into this stop
    cdef int32_t wheel_centre, doubted_ticks
    cdef int64_t course
    cdef Slope speeds, courses
    cdef Mean lateral_mean, longitudinal_mean
    cdef int32_t accel_offset, offset_ticks
    cdef int32_t usual_yaw, usual_lateral  # in tenths of a step, since they move slowly
    cdef int32_t last_yaw
    cdef uint64_t yaw_changed  # the tick

    cdef void tick(self, Signals signals) noexcept nogil
    cdef void follow_speed(self, Signals signals) noexcept nogil
    cdef void follow_accelerometer(self, int32_t felt) noexcept nogil
    cdef void follow_stops(self, Signals signals) noexcept nogil
    cdef void follow_turns(self, Signals signals) noexcept nogil
    cdef int32_t turn_by_gyroscope(self, int32_t yaw) noexcept nogil
    cdef int32_t turn_by_wheel(self, int32_t angle, int32_t yaw) noexcept nogil
    cdef int32_t turn_by_course(self, Signals signals) noexcept nogil
    cdef void publish(self, Signals signals) noexcept nogil
