"""Window statistics over the channels' histories, and the driver's norm that some are relative to."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

import numpy as np

from driveload_native.channels cimport MAX_CHANNELS, TICKS_PER_SECOND
from driveload_native.fixed cimport clamp, log2_of, unlikely
from driveload_native.history cimport MAX_POINTS, MAX_VALUE, SLOTS_PER_SECOND, STATES, Point, append, back, value_at
from driveload_native.norms cimport BANDS, MEMORY_SECONDS, POPULATION_SECONDS, band_of, level_of, observe, own_seconds
from driveload_native.records cimport MISSING, address_of

cdef enum:
    MEAN
    MAGNITUDE
    SPREAD
    ACTIVITY
    REVERSALS
    TREND
    UNREST
    ROUGHNESS
    # These go through the window point by point.
    MINIMUM
    MAXIMUM
    ENTROPY

cdef enum:
    REVERSAL_FLOOR = 4  # a minute
    LARGEST_FEATURE = 1 << 28

STATISTICS = (
    "mean", "magnitude", "spread", "activity", "reversals", "trend", "unrest", "roughness", "minimum", "maximum",
    "entropy",
)
NORM_BLEND_SECONDS = POPULATION_SECONDS
SPEED_BANDS = ("5-30", "30-50", "50-70", "70-100", "100+")


cdef inline int32_t of_latest(const Feature* feature, int32_t value) noexcept nogil:
    if feature.statistic == MAGNITUDE:
        return log2_of(llabs(value) + feature.floor)
    return clamp(value, -LARGEST_FEATURE, LARGEST_FEATURE)


cdef inline int32_t log2_ratio(uint64_t numerator, uint64_t denominator) noexcept nogil:
    return log2_of(numerator) - log2_of(denominator)


cdef inline int32_t trend(const Feature* feature) noexcept nogil:
    """The mean of the window's second half less that of its first."""
    cdef uint32_t half = feature.points // 2
    cdef const Point* new = back(feature.series, 0)
    cdef const Point* middle = back(feature.series, half)
    cdef const Point* old = back(feature.series, 2 * half)
    cdef int64_t late = <uint32_t>(new.count - middle.count), early = <uint32_t>(middle.count - old.count)
    if late == 0 or early == 0:
        return MISSING
    return <int64_t>(new.total - middle.total) // late - <int64_t>(middle.total - old.total) // early


cdef int32_t extreme(const Feature* feature, int sign) noexcept nogil:
    cdef int32_t age, value, most = -MAX_VALUE
    for age in range(feature.points):
        value = value_at(feature.series, age)
        if value != MISSING:
            most = max(most, sign * value)
    return sign * most


cdef int32_t entropy(const Feature* feature, int64_t count) noexcept nogil:
    cdef int32_t counts[STATES]
    cdef int32_t age, state
    cdef int64_t total = 0
    memset(counts, 0, sizeof(counts))
    for age in range(feature.points):
        state = value_at(feature.series, age)
        if state != MISSING:
            counts[state] += 1
    for state in range(STATES):
        if counts[state]:
            total += <int64_t>counts[state] * log2_ratio(count, counts[state])
    return total // count


cdef inline int32_t of_window(const Feature* feature) noexcept nogil:
    """MISSING unless more than half of the window is there."""
    cdef const Point* new = back(feature.series, 0)
    cdef const Point* old = back(feature.series, feature.points)
    cdef uint64_t count = <uint32_t>(new.count - old.count), floor = feature.floor
    cdef uint64_t total = new.total - old.total
    if 2 * count <= <uint64_t>feature.points:
        return MISSING
    if feature.statistic == MEAN:
        return <int64_t>total // <int64_t>count
    if feature.statistic == TREND:
        return trend(feature)
    if feature.statistic == MAGNITUDE:
        return log2_ratio(<uint32_t>(new.magnitudes - old.magnitudes) + floor * count, count)
    if feature.statistic == SPREAD:
        return log2_of((count * (new.squares - old.squares) - total * total) // (count * count) + floor * floor) >> 1
    if feature.statistic >= ROUGHNESS:
        if feature.statistic == ENTROPY:
            return entropy(feature, count)
        if feature.statistic != ROUGHNESS:
            return extreme(feature, 1 if feature.statistic == MAXIMUM else -1)
        count = <uint32_t>(new.bend_count - old.bend_count)
        return <int32_t>(<uint32_t>(new.log_bends - old.log_bends) // count) if count else MISSING
    count = <uint32_t>(new.change_count - old.change_count)
    if count == 0:
        return MISSING
    if feature.statistic == UNREST:
        return <uint32_t>(new.log_changes - old.log_changes) // count
    if feature.statistic == ACTIVITY:
        return log2_ratio((new.changes - old.changes) * feature.rate + floor * count, count)
    total = <uint32_t>(new.reversals - old.reversals)
    return log2_ratio(total * 60 * feature.rate + REVERSAL_FLOOR * count, count)


@cython.final
cdef class Features:
    def __cinit__(self, definitions, unsigned each_tick):
        if len(definitions) > MAX_FEATURES:
            raise ValueError(f"more than {MAX_FEATURES} features")
        self.each_tick = min(each_tick, len(definitions))
        self.slot = SLOTS_PER_SECOND - 1  # the first ends at t = 0, so points end on whole periods
        cdef Feature* feature
        cdef Series* series
        for channel, statistic, points, rate, floor, population, most_below in definitions:
            windowed = points > 0
            if not (
                0 <= channel < MAX_CHANNELS
                and 0 <= points <= MAX_POINTS
                and 0 < floor <= MAX_VALUE
                and most_below >= 0
                and (rate > 0 and SLOTS_PER_SECOND % rate == 0 if windowed else statistic in ("mean", "magnitude"))
                and (population is None or len(population) == BANDS)
                and (population is None or -LARGEST_FEATURE <= min(population) <= max(population) <= LARGEST_FEATURE)
            ):
                raise ValueError(f"feature {self.size} is outside the kernel's limits")
            feature = &self.features[self.size]
            feature.channel, feature.statistic = channel, STATISTICS.index(statistic)
            feature.points, feature.rate, feature.floor = points, rate, floor
            feature.relative = population is not None
            for band, mean in enumerate(population or ()):
                self.norms_of[self.size].bands[band].population = mean
            self.norms_of[self.size].most_below = most_below
            feature.norm = level_of(&self.norms_of[self.size])
            feature.measured = self.values[self.size] = MISSING
            feature.renewed = 0 if windowed else (1 << SLOTS_PER_SECOND) - 1
            if windowed:
                feature.window_ticks = points * TICKS_PER_SECOND // rate
                feature.series = series = self._series_for(
                    channel,
                    rate,
                    floor * (statistic == "reversals"),
                    floor * (statistic in ("unrest", "roughness")),
                    statistic == "entropy",
                )
                series.mask |= (1 << points.bit_length()) - 1
                for slot in range(SLOTS_PER_SECOND):
                    feature.renewed |= (slot % series.slots < 2) << slot
            self.size += 1
        for i in range(self.series_count):
            self.series[i].ring = <Point*>PyMem_Calloc(self.series[i].mask + 1, sizeof(Point))
            if self.series[i].ring == NULL:
                raise MemoryError

    def __dealloc__(self):
        for i in range(self.series_count):
            PyMem_Free(self.series[i].ring)

    cdef Series* _series_for(self, int channel, int rate, int gap, int floor, bint of_states) noexcept:
        """Features of one channel and rate share a series, unless they need it to keep totals of different sizes."""
        cdef int i, slots = SLOTS_PER_SECOND // rate
        cdef Series* series
        for i in range(self.series_count):
            series = &self.series[i]
            if (
                series.channel == channel
                and series.slots == slots
                and series.of_states == of_states
                and (gap == 0 or series.gap in (0, gap))
                and (floor == 0 or series.floor in (0, floor))
            ):
                series.gap, series.floor = max(series.gap, gap), max(series.floor, floor)
                return series
        series = &self.series[self.series_count]
        for i in range(SLOTS_PER_SECOND):
            if i % slots == 0:
                self.schedule[i].series[self.schedule[i].count] = self.series_count
                self.schedule[i].count += 1
        self.series_count += 1
        series.channel, series.slots, series.gap, series.floor, series.value = channel, slots, gap, floor, MISSING
        series.of_states = of_states
        return series

    cdef void close_slot(self, Signals signals) noexcept nogil:
        self.slot = self.slot + 1 if self.slot < SLOTS_PER_SECOND - 1 else 0
        cdef const Due* due = &self.schedule[self.slot]
        cdef int i
        cdef Series* series
        for i in range(due.count):
            series = &self.series[due.series[i]]
            if signals.signals[series.channel].count:  # until then its ring is all gaps anyway
                append(series, &signals.signals[series.channel], signals.current[series.channel])

    cdef void measure(self, Signals signals) noexcept nogil:
        cdef int i
        cdef int32_t latest
        cdef Feature* feature
        cdef uint32_t now = 1 << self.slot
        for i in range(self.each_tick if self.slot else self.size):
            feature = &self.features[i]
            latest = signals.current[feature.channel]
            if unlikely(latest == MISSING):
                feature.measured = MISSING
            elif feature.renewed & now:
                feature.measured = of_latest(feature, latest) if feature.series == NULL else of_window(feature)
            self.values[i] = MISSING if feature.measured == MISSING else feature.measured - feature.norm

    cdef void learn(self, int64_t manual_ticks, int32_t speed) noexcept nogil:
        """Adds one second to the norm of each feature whose whole window was driven forwards, by hand."""
        cdef int i, band = band_of(speed)
        cdef Feature* feature
        for i in range(self.size):
            feature = &self.features[i]
            if feature.relative and feature.measured != MISSING and manual_ticks > feature.window_ticks:
                observe(&self.norms_of[i].bands[band], feature.measured)
                feature.norm = level_of(&self.norms_of[i])

    def current(self, positions):
        cdef Py_ssize_t i, count
        cdef const Py_ssize_t* at = <const Py_ssize_t*>address_of(positions, sizeof(Py_ssize_t), &count)
        result = np.empty(count, np.int32)
        cdef int32_t* out = <int32_t*>address_of(result, sizeof(int32_t), &count, True)
        for i in range(count):
            if not 0 <= at[i] < self.size:
                raise IndexError("no such feature")
            out[i] = self.values[at[i]]
        return result

    def points(self, int position):
        if not (0 <= position < self.size and self.features[position].series != NULL):
            raise IndexError("no such feature with a window")
        cdef const Feature* feature = &self.features[position]
        result = np.empty(feature.points, np.int32)
        cdef Py_ssize_t i, count
        cdef int32_t* out = <int32_t*>address_of(result, sizeof(int32_t), &count, True)
        for i in range(feature.points):
            out[i] = value_at(feature.series, feature.points - 1 - i)
        return result

    def norms(self):
        return [
            (band.mean, band.seconds)
            for i in range(self.size) if self.features[i].relative
            for band in self.norms_of[i].bands
        ]

    def norm_seconds(self):
        cdef int64_t most = 0
        cdef int i
        for i in range(self.size):
            most = max(most, own_seconds(&self.norms_of[i]))
        return most

    def set_norms(self, norms):
        cdef Norm* norm
        cdef int64_t largest = <int64_t>LARGEST_FEATURE * 65536
        given = iter(norms)
        for i in range(self.size):
            if self.features[i].relative:
                norm = &self.norms_of[i]
                for band in range(BANDS):
                    mean, seconds = next(given)
                    norm.bands[band].mean = min(max(mean, -largest), largest)
                    norm.bands[band].seconds = min(max(seconds, 0), MEMORY_SECONDS)
                self.features[i].norm = level_of(norm)
