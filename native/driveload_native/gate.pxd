cimport cython
from libc.stdint cimport int64_t

from driveload_native.hysteresis cimport Hysteresis
from driveload_native.senses cimport Conversation


@cython.final
cdef class Moment:
    cdef public int64_t t
    cdef public bint has_level
    cdef public double over_lower, over_upper
    cdef public int64_t calm_spell
    cdef public str motion, manoeuvre, objection
    cdef public int64_t standing_ticks
    cdef public bint creeping, sees_controls
    cdef public double junction_s, junction_m
    cdef public object give_way
    cdef public bint talking, eyes_busy


@cython.final
cdef class Gate:
    cdef double odds
    cdef int64_t calm, settling, standing, patience, blind
    cdef readonly double accepted  # the odds, which grow in a long wait
    cdef readonly str reason, visual_reason
    cdef readonly str manoeuvre  # the one that is under way
    cdef str road_reason
    cdef Hysteresis busy
    cdef int64_t t, objected, shut, standing_until  # now, and when each last was or will be
    cdef int64_t stood
    cdef int64_t waited  # since the gate was last open for long enough to be of use
    cdef double tolerance, load, left
    cdef bint road_open, near_junction, eyes_busy
    cdef Conversation conversation

    cpdef void update(self, Moment now)
    cpdef room_for(self, str priority, str modality=*)
    cdef str reason_on_the_road(self, Moment now, int64_t stood)
    cdef str reason_at_rest(self, Moment now, int64_t stood)
    cdef str negotiable_reason(self, Moment now, int64_t stood, bint busy, bint overdue)
    cdef void wait(self, bint counts) noexcept
    cdef str lack_of_calm(self)
    cdef room_on_the_road(self, str priority)
