"""From the filter's posterior to a level of workload that does not flicker, and is unknown without evidence."""

cimport cython
from libc.stdint cimport INT64_MAX

from driveload_native.channels cimport SECOND, SPEED, TICKS_PER_SECOND, bit
from driveload_native.fixed cimport ONE
from driveload_native.hysteresis cimport is_high, reset

cdef enum:
    UNBROKEN_EVIDENCE = SECOND  # before there is a level
    # Signals that have stayed away this long are taken to be gone. A message's usual deadline outlasts it.
    LOST_AFTER_TICKS = 90 * TICKS_PER_SECOND

LEVELS = ("unknown", "low", "high")
WARM_UP, P_HIGH_STEPS = UNBROKEN_EVIDENCE, SHOWN_STEPS


cdef inline bint are_several(ChannelSet channels) noexcept nogil:
    return channels & (channels - 1) != 0


@cython.final
cdef class Level:
    def __cinit__(self, int64_t calm_spell, ChannelSet used, ChannelSet of_path, ChannelSet path_sources):
        self.calm_spell, self.used, self.of_path, self.path_sources = calm_spell, used, of_path, path_sources
        self.forget()

    def published(self):
        p_high = None if self.current == NO_LEVEL else self.shown / <double>SHOWN_STEPS
        return {"p_high": p_high, "level": LEVELS[self.current]}

    cpdef void update(
        self, int64_t t, int32_t p_high, ChannelSet seen, ChannelSet fresh, ChannelSet informing, bint parked
    ) noexcept nogil:
        if not self.has_evidence(seen, fresh, informing):
            self.forget()
            return
        self.known_from = min(self.known_from, t + UNBROKEN_EVIDENCE)
        if t < self.known_from:
            return
        cdef double odds = p_high / (ONE + 1.0 - p_high)
        self.over_lower, self.over_upper = odds / self.lower_odds, odds / self.upper_odds
        cdef bint high = is_high(&self.hysteresis, t, self.over_lower < 1, self.over_upper >= 1, self.calm_spell)
        cdef int64_t rounded = (<int64_t>p_high * SHOWN_STEPS + ONE // 2) // ONE
        self.current = HIGH if high and not parked else LOW
        self.shown = min(max(rounded, 1), SHOWN_STEPS - 1)  # never quite certain

    cdef void forget(self) noexcept nogil:
        self.known_from, self.current, self.shown = INT64_MAX, NO_LEVEL, 0
        reset(&self.hysteresis)

    cdef bint has_evidence(self, ChannelSet seen, ChannelSet fresh, ChannelSet informing) noexcept nogil:
        """It takes two signals, unless the source has only ever had one, or has long been left with the speed."""
        if informing & self.of_path:
            informing |= self.path_sources
        informing &= fresh & self.used
        if not are_several(seen & self.used):
            return informing != 0
        if not are_several(informing):
            self.whole_ticks = 0
            self.broken_ticks += informing == bit(SPEED)
            return informing == bit(SPEED) and self.broken_ticks > LOST_AFTER_TICKS
        self.whole_ticks += 1
        if self.broken_ticks:  # a signal that comes only now and then must not begin the wait anew
            self.broken_ticks = 0 if self.whole_ticks > LOST_AFTER_TICKS else self.broken_ticks + 1
        return True
