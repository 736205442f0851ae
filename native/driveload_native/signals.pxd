cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from driveload_native.channels cimport MAX_CHANNELS, SECOND, ChannelSet, bit
from driveload_native.fixed cimport clamp, unlikely
from driveload_native.records cimport MISSING, Sample

cdef enum Motion:
    UNKNOWN
    PARKED
    STANDING
    REVERSING
    MOVING

cdef struct Signal:
    int64_t t       # of the latest sample
    int64_t period  # between samples, smoothed
    uint64_t total  # of every valid sample so far. It may wrap: only differences are used
    int32_t latest
    int32_t lowest
    int32_t highest
    uint64_t count  # not beside `total`, or the compiler joins their updates into slower vector code
    uint64_t counted  # `count` when it last had new samples at a tick
    uint64_t batch    # how many those were


cdef inline bint is_within(const Signal* signal, int32_t value) noexcept nogil:
    return not (unlikely(value < signal.lowest) or unlikely(value > signal.highest))


@cython.final
cdef class Signals:
    cdef int size
    cdef Signal signals[MAX_CHANNELS]
    cdef int32_t current[MAX_CHANNELS]  # as of the last tick: the latest sample if it counts, else MISSING
    cdef ChannelSet seen
    cdef ChannelSet fresh  # where `current` is the channel's own sample: neither MISSING nor derived
    cdef ChannelSet derived  # where it is a detector's
    cdef int64_t angle_t
    cdef int32_t angle
    cdef int32_t derived_rate

    cdef inline bint has(self, int channel) noexcept nogil:
        return <unsigned>channel < <unsigned>self.size

    cdef inline int32_t counting(self, int channel) noexcept nogil:
        """Its own value or a detector's, if it has one that counts."""
        return self.current[channel] if self.has(channel) and (self.fresh | self.derived) & bit(channel) else MISSING

    cdef inline bint is_valid(self, const Sample* sample) noexcept nogil:
        return is_within(&self.signals[sample.channel], sample.value)

    cdef inline void add(self, const Sample* sample) noexcept nogil:
        # Indexed as an array, the address would be worked out again for each field.
        cdef Signal* signal = <Signal*>self.signals + <unsigned>sample.channel
        cdef int64_t t = sample.t, interval = t - signal.t, longest = 5 * <int64_t>SECOND
        cdef int32_t value = sample.value
        if unlikely(<uint64_t>interval > <uint64_t>longest):
            interval = clamp(interval, 0, longest)
        if unlikely(signal.period == 0):
            signal.period = interval if self.seen & bit(sample.channel) else 0
            self.seen |= bit(sample.channel)
        else:
            signal.period += (interval - signal.period) >> 3
        signal.t = t
        if unlikely(not is_within(signal, value)):
            signal.latest = MISSING
            return
        signal.latest = value
        signal.total += <int64_t>value
        signal.count += 1

    cdef inline void stand_in(self, int channel, int32_t value) noexcept nogil:
        """A detector's value for this tick, which counts where the channel has none of its own."""
        cdef Signal* signal = &self.signals[channel]
        if self.current[channel] == MISSING and is_within(signal, value):
            self.current[channel] = value
            self.derived |= bit(channel)
            signal.total += <int64_t>value
            signal.count += 1

    cdef void expire(self, int64_t t) noexcept nogil
    cdef void withhold(self, ChannelSet channels) noexcept nogil
    cdef bint derive_steering_rate(self) noexcept nogil
    cdef Motion motion(self) noexcept nogil
    cdef bint driven_by_hand(self) noexcept nogil
