# How fast a signal changes, whether it is sampled at 100 Hz or 1 Hz, in coarse steps, or repeated between updates.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport llabs

cdef enum:
    CHANGES = 16  # at most one is noted in a tick, so these outlast the span
    SPAN_MS = 950  # a second, less the jitter of a source that gives one sample in each
    NOISE_MEMORY = 32  # changes

# Only changes are kept, since a repeated value may be no new reading.
cdef struct Slope:
    int64_t stamps[CHANGES]  # ms
    int64_t values[CHANGES]
    int64_t seen  # the stamp of the latest sample
    int64_t noise  # the mean size of the second difference
    uint32_t count


cdef inline int64_t value_of(const Slope* slope, uint32_t age) noexcept nogil:
    return slope.values[(slope.count - 1 - age) % CHANGES]


cdef inline int64_t stamp_of(const Slope* slope, uint32_t age) noexcept nogil:
    return slope.stamps[(slope.count - 1 - age) % CHANGES]


cdef inline int64_t longest_step(int64_t period_ms) noexcept nogil:
    """A value that stood for longer than this changed only at the end of that time."""
    return max(period_ms + period_ms // 4, <int64_t>1000)


cdef inline void note(Slope* slope, int64_t stamp, int64_t value, int64_t period_ms) noexcept nogil:
    cdef int64_t bend
    slope.seen = stamp
    if slope.count:
        if value == value_of(slope, 0) or stamp <= stamp_of(slope, 0):
            return
        slope.stamps[(slope.count - 1) % CHANGES] = max(stamp_of(slope, 0), stamp - longest_step(period_ms))
    if slope.count > 1:
        bend = llabs(value - 2 * value_of(slope, 0) + value_of(slope, 1))
        slope.noise += (bend - slope.noise) // NOISE_MEMORY
    slope.stamps[slope.count % CHANGES], slope.values[slope.count % CHANGES] = stamp, value
    slope.count += 1


cdef inline int32_t per_second(const Slope* slope, int64_t clear_change) noexcept nogil:
    """Over the last second, or over the shortest time in which the signal has moved by `clear_change`."""
    cdef int64_t change = 0, ms = 0
    cdef uint32_t age
    if slope.count < 2 or slope.seen - stamp_of(slope, 0) >= SPAN_MS:
        return 0
    for age in range(1, min(slope.count, <uint32_t>CHANGES)):
        change, ms = value_of(slope, 0) - value_of(slope, age), stamp_of(slope, 0) - stamp_of(slope, age)
        if ms >= SPAN_MS or llabs(change) >= clear_change:
            return change * 1000 // max(ms, <int64_t>50)
    return change * 1000 // SPAN_MS


cdef inline int32_t steadily(const Slope* slope) noexcept nogil:
    return per_second(slope, <int64_t>1 << 62)


cdef inline int32_t promptly(const Slope* slope, int64_t least_change) noexcept nogil:
    """As soon as the change stands out from the signal's steps and its noise."""
    return per_second(slope, max(least_change, 4 * slope.noise))
