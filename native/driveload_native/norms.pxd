# A driver's norm for one feature: how far they are from the population when both drive at the same speeds.
#
# A plain mean would learn the road instead: after half an hour of motorway, calm would look average.

from libc.stdint cimport int32_t, int64_t

from driveload_native.channels cimport UNIT

cdef enum:
    BANDS = 5
    # The population's norm counts as this many seconds of the driver's own.
    POPULATION_SECONDS = 300
    # Past this many in a band, old seconds fade, so that the norm follows a driver who changes.
    MEMORY_SECONDS = 2 * 3600

cdef struct Band:
    int64_t mean  # the driver's own, in 2^-16
    int32_t seconds
    int32_t population

cdef struct Norm:
    Band bands[BANDS]
    int32_t most_below  # the population


cdef inline int band_of(int32_t speed) noexcept nogil:
    return (speed >= 30 * UNIT) + (speed >= 50 * UNIT) + (speed >= 70 * UNIT) + (speed >= 100 * UNIT)


cdef inline void observe(Band* band, int32_t value) noexcept nogil:
    band.seconds = min(band.seconds + 1, MEMORY_SECONDS)
    band.mean += (<int64_t>value * 65536 - band.mean) // band.seconds


cdef inline int64_t own_seconds(const Norm* norm) noexcept nogil:
    cdef int64_t seconds = 0
    cdef int i
    for i in range(BANDS):
        seconds += norm.bands[i].seconds
    return seconds


cdef inline int32_t level_of(const Norm* norm) noexcept nogil:
    """The population's mean over the bands, and as much of the driver's difference as their seconds vouch for."""
    cdef int64_t population = 0, difference = 0
    cdef const Band* band
    cdef int i
    for i in range(BANDS):
        band = &norm.bands[i]
        population += band.population
        difference += (band.mean * band.seconds >> 16) - <int64_t>band.population * band.seconds
    return population // BANDS + max(difference // (own_seconds(norm) + POPULATION_SECONDS), -norm.most_below)
