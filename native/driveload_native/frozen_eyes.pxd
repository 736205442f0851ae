# Many eye trackers repeat their last value, or send (0, 0), while they see no eyes. Real eyes are never quite still.
#
# How long a value may stay the same follows how often it usually changes, which spares a slow or a coarse tracker.

from libc.stdint cimport int32_t, int64_t, uint64_t

from driveload_native.channels cimport GAZE_X, GAZE_Y, PUPIL_LEFT, PUPIL_RIGHT, SECOND, bit
from driveload_native.fixed cimport clamp
from driveload_native.gaze_stream cimport apart
from driveload_native.records cimport MISSING, Sample
from driveload_native.signals cimport Signals

cdef enum:
    EYES = 1 << GAZE_X | 1 << GAZE_Y | 1 << PUPIL_LEFT | 1 << PUPIL_RIGHT
    USUAL_HOLDS = 10
    LEAST_REPEATS = 3
    # In milliseconds
    GAZE_SOONEST = 500
    GAZE_LATEST = 3000
    PUPIL_SOONEST = 2000
    PUPIL_LATEST = 10_000

cdef struct Hold:
    int64_t since
    int64_t usual  # milliseconds between changes, smoothed
    int64_t repeats
    bint begun
    bint frozen

cdef struct EyeWatch:
    int32_t values[4]  # the last valid one of each channel
    Hold holds[3]      # the gaze, which moves if either coordinate does, and each pupil
    int64_t zero_at
    int zero_channel   # a coordinate of 0 that waits for the other, or 0


cdef inline Hold* hold_of(EyeWatch* watch, int channel) noexcept nogil:
    return &watch.holds[max(channel - GAZE_Y, 0)]


cdef inline bint is_alive(EyeWatch* watch, const Sample* sample, Signals signals) noexcept nogil:
    """Takes a valid sample of the eyes, which `signals` has had already, and says whether it can be believed."""
    cdef Hold* hold = hold_of(watch, sample.channel)
    cdef bint of_gaze = sample.channel <= GAZE_Y
    cdef int64_t latest = GAZE_LATEST if of_gaze else PUPIL_LATEST
    cdef int64_t held = min(apart(sample.t, hold.since) // (SECOND // 1000), <uint64_t>latest)
    if of_gaze:
        drop_origin(watch, sample, signals)
    if not hold.begun:
        hold.begun, hold.since, hold.usual = True, sample.t, latest // USUAL_HOLDS
    elif sample.value == watch.values[sample.channel - GAZE_X]:
        hold.repeats += 1
        if hold.repeats >= LEAST_REPEATS * (1 + of_gaze):
            hold.frozen |= held >= clamp(USUAL_HOLDS * hold.usual, GAZE_SOONEST if of_gaze else PUPIL_SOONEST, latest)
    else:
        if held and not hold.frozen:
            hold.usual += (held - hold.usual) // 16
        hold.since, hold.repeats, hold.frozen = sample.t, 0, False
    watch.values[sample.channel - GAZE_X] = sample.value
    return not hold.frozen


cdef inline void drop_origin(EyeWatch* watch, const Sample* sample, Signals signals) noexcept nogil:
    """Takes a gaze of (0, 0) out of the channels' means."""
    if sample.value == 0 and watch.zero_channel == GAZE_X + GAZE_Y - sample.channel and watch.zero_at == sample.t:
        signals.signals[GAZE_X].count -= 1
        signals.signals[GAZE_Y].count -= 1
        watch.zero_channel = 0
    else:
        watch.zero_channel, watch.zero_at = sample.channel if sample.value == 0 else 0, sample.t


cdef inline uint64_t withhold_eyes(EyeWatch* watch, Signals signals) noexcept nogil:
    """At each tick. Gives the channels that are frozen."""
    cdef uint64_t frozen = 0
    cdef int channel
    for channel in range(GAZE_X, PUPIL_RIGHT + 1):
        if hold_of(watch, channel).frozen and signals.current[channel] != MISSING:
            frozen |= bit(channel)
    if signals.current[GAZE_X] == signals.current[GAZE_Y] == 0:
        signals.withhold(bit(GAZE_X) | bit(GAZE_Y))
    signals.withhold(frozen)
    return frozen
