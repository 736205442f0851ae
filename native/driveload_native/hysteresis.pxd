# High from the upper threshold on, and until a spell under the lower one has lasted.

from libc.stdint cimport int64_t

cdef struct Hysteresis:
    bint high
    bint low  # neither, until there is a level. The first is high unless it is under the lower threshold
    int64_t not_calm


cdef inline void reset(Hysteresis* level) noexcept nogil:
    level.high = level.low = False


cdef inline bint is_high(Hysteresis* level, int64_t t, bint under_lower, bint from_upper, int64_t spell) noexcept nogil:
    if not under_lower:
        level.not_calm = t
        level.high = from_upper or not level.low
    elif t - level.not_calm > spell:
        level.high = False
    level.low = not level.high
    return level.high
