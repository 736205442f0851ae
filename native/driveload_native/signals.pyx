"""The present of each channel: its latest value, whether that still counts, and what the car is doing."""

cimport cython
from libc.stdlib cimport abs

from driveload_native.channels cimport (
    AUTOMATION, GEAR, JUNCTION_S, LANE_KEEPING, NEUTRAL, PARK, PARKING_BRAKE, REVERSE, SPEED, STEERING_ANGLE,
    STEERING_RATE, UNIT, first_of,
)
from driveload_native.fixed cimport unlikely

cdef enum:
    STANDSTILL = UNIT  # 1 km/h
    # Two stamps closer than this say more about an adapter's jitter than about the wheel.
    SHORTEST_SLOPE = SECOND // 25


cdef inline bint still_counts(int64_t age, int64_t period) noexcept nogil:
    """For ten periods, within 0.5 to 3 s. A slower channel gets three periods, up to 10 s."""
    cdef int64_t second = SECOND
    if unlikely(age > second // 2):
        if period == 0:
            return age <= 3 * second
        return age <= min(10 * period, 3 * second) or age <= min(3 * period, 10 * second)
    return True


cdef inline bint awaits_batch(int64_t age, int64_t period, uint64_t batch) noexcept nogil:
    """A sender of batches of 0.25 to 2 s has the length of its last, and 0.5 s more, to send the next."""
    cdef int64_t second = SECOND, length = <int64_t>min(batch, <uint64_t>1 << 20) * period
    return length >= second // 4 and age <= min(length, 2 * second) + second // 2


cdef inline bint engaged(int32_t gear) noexcept nogil:
    return gear == REVERSE or gear > NEUTRAL


@cython.final
cdef class Signals:
    def __cinit__(self, limits):
        if not JUNCTION_S < len(limits) <= MAX_CHANNELS:
            raise ValueError(f"the kernels need {JUNCTION_S + 1} to {MAX_CHANNELS} channels")
        self.size = len(limits)
        self.angle = self.derived_rate = MISSING
        for channel, (lowest, highest) in enumerate(limits):
            self.signals[channel].lowest = max(lowest, MISSING + 1)
            self.signals[channel].highest = highest
            self.signals[channel].latest = self.current[channel] = MISSING

    def value(self, unsigned channel):
        cdef int32_t value = self.counting(channel)
        return None if value == MISSING else value

    def set_limits(self, unsigned channel, int32_t lowest, int32_t highest):
        if not self.has(channel):
            raise ValueError(f"there is no channel {channel}")
        cdef Signal* signal = &self.signals[channel]
        signal.lowest, signal.highest = max(lowest, MISSING + 1), highest
        if not is_within(signal, signal.latest):
            signal.latest = MISSING

    def latest(self):
        return {
            channel: (self.signals[channel].t, self.signals[channel].period, self.current[channel])
            for channel in range(self.size)
            if self.seen & bit(channel)
        }

    cdef void expire(self, int64_t t) noexcept nogil:
        cdef ChannelSet remaining = self.seen, fresh = 0
        cdef int channel
        cdef Signal* signal
        self.current[STEERING_RATE] = MISSING  # it may have been derived, and so never seen
        while self.derived:
            self.current[first_of(self.derived)] = MISSING
            self.derived &= self.derived - 1
        while remaining:
            channel = first_of(remaining)
            remaining &= remaining - 1
            signal = &self.signals[channel]
            if signal.count != signal.counted:
                signal.batch, signal.counted = signal.count - signal.counted, signal.count
            if signal.latest != MISSING and (
                still_counts(t - signal.t, signal.period)
                or awaits_batch(t - signal.t, signal.period, signal.batch)
            ):
                self.current[channel] = signal.latest
                fresh |= bit(channel)
            else:
                self.current[channel] = MISSING
        self.fresh = fresh

    cdef void withhold(self, ChannelSet channels) noexcept nogil:
        self.fresh &= ~channels
        while channels:
            self.current[first_of(channels)] = MISSING
            channels &= channels - 1

    cdef bint derive_steering_rate(self) noexcept nogil:
        """Where the car gives no rate, the angle's slope stands in. Says whether there is a new one."""
        cdef int32_t angle = self.current[STEERING_ANGLE]
        cdef Signal* rate = &self.signals[STEERING_RATE]
        if angle == MISSING or self.current[STEERING_RATE] != MISSING:
            self.angle = self.derived_rate = MISSING
            return False
        cdef int64_t t = self.signals[STEERING_ANGLE].t
        cdef bint is_new = self.angle != MISSING and t - self.angle_t >= SHORTEST_SLOPE
        if is_new:
            # The limits are crossed while the car's own rate is not believed.
            self.derived_rate = clamp(
                (<int64_t>angle - self.angle) * SECOND // (t - self.angle_t),
                min(rate.lowest, rate.highest),
                max(rate.lowest, rate.highest),
            )
            rate.total += <int64_t>self.derived_rate
            rate.count += 1
        if is_new or self.angle == MISSING or t < self.angle_t:
            self.angle, self.angle_t = angle, t
        self.current[STEERING_RATE] = self.derived_rate
        return is_new

    cdef Motion motion(self) noexcept nogil:
        cdef int32_t speed = self.current[SPEED], gear = self.current[GEAR]
        if speed == MISSING:
            return PARKED if gear == PARK else REVERSING if gear == REVERSE else UNKNOWN
        if abs(speed) >= STANDSTILL:
            return REVERSING if gear == REVERSE or speed < 0 else MOVING
        # A parking brake with a gear engaged is a hill start or a wait at the lights.
        if gear == PARK or (self.current[PARKING_BRAKE] == 1 and not engaged(self.signals[GEAR].latest)):
            return PARKED
        return STANDING

    cdef bint driven_by_hand(self) noexcept nogil:
        """An assistant that was last heard to be on is taken to be on still."""
        return self.signals[AUTOMATION].latest != 1 and self.signals[LANE_KEEPING].latest != 1
