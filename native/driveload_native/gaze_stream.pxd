# The timing of an eye tracker's samples, on a clock of microseconds that only goes forwards.

from libc.stdint cimport int32_t, int64_t, uint64_t

from driveload_native.fixed cimport clamp
from driveload_native.records cimport MISSING

cdef enum:
    MS = 1000
    TICK_US = 100 * MS
    DEGREE = 1000  # in steps
    ALL = 100_000  # 100 %, in steps
    LONGEST_BLINK = 500 * MS
    # Nobody drives for this long without looking ahead, so it is the tracker that has failed.
    LONGEST_LOSS = 20_000 * MS
    SAME_STAMP_NS = 400_000

cdef struct Stream:
    int64_t stamp    # the latest sample's own
    int64_t now      # its time on our clock, which starts above zero
    int64_t step     # since the sample before
    int64_t period   # 0 until there are two samples
    int64_t lost_at  # the first of the present run of lost samples, or 0
    int64_t ticks    # since a sample arrived
    bint has_seen

cdef struct Gaze:
    Stream stream
    int64_t stamps[2]
    int32_t at[2]
    bint waiting[2]


cdef inline uint64_t apart(int64_t a, int64_t b) noexcept nogil:
    return <uint64_t>max(a, b) - <uint64_t>min(a, b)


cdef inline bint arrive(Stream* stream, int64_t t, bint seen) noexcept nogil:
    """Says whether the sample counts. One whose stamp repeats or goes back does not, but the next is timed from it."""
    cdef int64_t step = min(apart(t, stream.stamp) // 1000, <uint64_t>2 * LONGEST_LOSS)
    cdef bint later = t > stream.stamp and step > 0
    stream.stamp = t
    if stream.now == 0:
        step = 1
    elif not later:
        return False
    elif stream.period:  # a gap is not a change of rate
        stream.period = clamp(stream.period + (min(step, 2 * stream.period) - stream.period) // 8, 100, 3000 * MS)
    else:
        stream.period = min(step, 3000 * MS)
    stream.now += step
    stream.step, stream.ticks = step, 0
    if seen:
        stream.lost_at, stream.has_seen = 0, True
    elif stream.lost_at == 0:
        stream.lost_at = stream.now
    return True


cdef inline bint pair(Gaze* gaze, int axis, int64_t t, int32_t value) noexcept nogil:
    """Takes one coordinate, and says whether that completes a sample."""
    gaze.stamps[axis], gaze.at[axis], gaze.waiting[axis] = t, value, True
    if not gaze.waiting[1 - axis] or apart(t, gaze.stamps[1 - axis]) > SAME_STAMP_NS:
        return False
    gaze.waiting[0] = gaze.waiting[1] = False
    if gaze.at[0] == gaze.at[1] == 0:  # how many trackers say that they see no eyes
        gaze.at[0] = gaze.at[1] = MISSING
    return arrive(&gaze.stream, t, gaze.at[0] != MISSING and gaze.at[1] != MISSING)


cdef inline int64_t silence(const Stream* stream) noexcept nogil:
    return (stream.ticks - 1) * TICK_US


cdef inline int64_t period_of(const Stream* stream) noexcept nogil:
    return stream.period if stream.period else 1000 * MS


cdef inline int64_t overdue(const Stream* stream) noexcept nogil:
    """Some trackers send nothing while they see no eyes. Others send in batches."""
    return max(silence(stream) - max(period_of(stream) * 5 // 4, 2 * TICK_US), 0)


cdef inline bint is_lost(const Stream* stream) noexcept nogil:
    return stream.lost_at != 0 or overdue(stream) > 0


cdef inline int64_t lost_for(const Stream* stream) noexcept nogil:
    """At the least: one lost sample of a slow tracker may be a blink."""
    return (stream.now - stream.lost_at if stream.lost_at else 0) + overdue(stream)


cdef inline bint lasts(Stream* stream) noexcept nogil:
    """Counts a tick, and says whether the tracker is still at work."""
    stream.ticks += 1
    return (
        stream.has_seen
        and silence(stream) <= max(3 * period_of(stream), LONGEST_BLINK)
        and lost_for(stream) <= LONGEST_LOSS
    )
