"""The channels road, speed_limit and junction_m, whoever gives them: a client, a source of samples, or the map."""

cimport cython
from libc.math cimport INFINITY

from driveload_native.channels cimport TICKS_PER_SECOND
from driveload_native.records cimport MISSING

cdef enum:
    JUNCTION = JUNCTION_M - ROAD
    STEPS = 10  # of junction_m, in a metre
    PASSED = 30 * STEPS  # a junction is behind the car when it has driven this much further than it was told
    METRE_A_SECOND = 3600  # in the speed's steps of 0.001 km/h
    METRE = METRE_A_SECOND * TICKS_PER_SECOND  # on the odometer


cdef inline int32_t counted_down(Fact fact, int64_t odometer) noexcept nogil:
    cdef int64_t left = fact.value - (odometer - fact.odometer) * STEPS // METRE
    return max(left, 0) if left > -PASSED else MISSING


cdef inline int32_t whole_metres(int32_t steps) noexcept nogil:
    return steps if steps == MISSING else (steps + STEPS - 1) // STEPS


cdef inline object or_none(int32_t value):
    return None if value == MISSING else value


@cython.final
cdef class RouteChannels:
    def __cinit__(self):
        for field in range(FIELDS):
            for source in range(SOURCES):
                self.facts[field][source].value = MISSING
            self.values[field] = MISSING
        self.metres = MISSING

    def tell(self, supplied, mapped):
        cdef int field, source
        self.was_told = False
        for source, told in (SUPPLIED, supplied), (MAPPED, mapped):
            for field in range(FIELDS):
                self.facts[field][source] = Fact(told[field][0], told[field][1]) if told[field] else Fact(MISSING, 0)
                self.was_told |= told[field] is not None
        self.choose()

    def read(self):
        self.changed = False
        return or_none(self.values[0]), or_none(self.values[SPEED_LIMIT - ROAD]), or_none(self.metres)

    def metres_to(self, int32_t steps, int64_t odometer):
        return or_none(whole_metres(counted_down(Fact(steps, odometer), self.odometer)))

    def metres_since(self, int64_t odometer):
        return (self.odometer - odometer) // METRE

    cpdef double junction_s(self) noexcept:
        if self.metres == MISSING or self.speed == 0:
            return INFINITY
        return <double>self.metres * METRE_A_SECOND / self.speed

    cdef void follow(self, Signals signals) noexcept nogil:
        cdef int field
        cdef bint sampled = False
        if signals.signals[JUNCTION_M].t != self.junction_t or self.facts[JUNCTION][SAMPLED].value == MISSING:
            self.junction_t, self.facts[JUNCTION][SAMPLED].odometer = signals.signals[JUNCTION_M].t, self.odometer
        for field in range(FIELDS):
            self.facts[field][SAMPLED].value = signals.current[ROAD + field]
            sampled |= signals.current[ROAD + field] != MISSING
        self.changed |= sampled != self.sampled
        self.sampled = sampled
        self.choose()
        for field in range(FIELDS):
            if self.values[field] == MISSING:
                signals.withhold(bit(ROAD + field))
            else:
                signals.stand_in(ROAD + field, self.values[field])
                signals.current[ROAD + field] = self.values[field]  # also in place of a sample

    cdef void choose(self) noexcept nogil:
        cdef int field, source
        cdef int32_t value, metres
        for field in range(FIELDS):
            source = SUPPLIED
            while source != MAPPED and self.facts[field][source].value == MISSING:
                source += 1
            value = self.facts[field][source].value
            if field == JUNCTION:
                value = counted_down(self.facts[field][source], self.odometer)
            else:
                self.changed |= value != self.values[field]
            self.values[field] = value
        metres = whole_metres(self.values[JUNCTION])
        self.changed |= metres != self.metres
        self.metres = metres
