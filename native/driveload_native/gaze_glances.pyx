"""Where the driver looks, against their own road centre. It looks once a tick, so any rate serves."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from driveload_native.channels cimport UNIT
from driveload_native.detector cimport Detector
from driveload_native.gaze_centre cimport Centre, is_known, learn, within_road
from driveload_native.gaze_stream cimport ALL, DEGREE, LONGEST_BLINK, MS, TICK_US, Gaze, is_lost, lasts, lost_for, pair
from driveload_native.records cimport MISSING

cdef enum:  # inputs
    X
    Y
    SPEED

cdef enum:  # outputs
    GAZE_LOST
    OFFSET_X
    OFFSET_Y
    REGION
    OFF_ROAD
    GLANCE_DURATION

cdef enum:
    DRIVING_SPEED = 5 * UNIT  # below it a driver may look anywhere
    MIDDLE = 4 * DEGREE  # half of the middle region's side
    LONGEST_GLANCE = 60_000 * MS
    RECENT_PLACES = 3  # ticks

cdef struct Place:
    int32_t x
    int32_t y


cdef inline int third_of(int32_t offset) noexcept nogil:
    return (offset >= -MIDDLE) + (offset > MIDDLE)


@cython.final
cdef class Glances(Detector):
    cdef Gaze gaze
    cdef Centre centre
    cdef Place latest
    cdef Place recent[RECENT_PLACES]  # at the last ticks with the eyes in sight, newest first
    cdef int count  # of those
    cdef int64_t away

    cdef void take(self, int port, int64_t t, int32_t value) noexcept nogil:
        if pair(&self.gaze, port, t, value) and not self.gaze.stream.lost_at:
            self.latest = Place(self.gaze.at[X], self.gaze.at[Y])

    cdef void tick(self, int64_t t, const int32_t* current, int32_t* results) noexcept nogil:
        cdef bint working = lasts(&self.gaze.stream), lost = is_lost(&self.gaze.stream)
        cdef int i
        if working:
            results[GAZE_LOST] = ALL * lost
        if not working or lost_for(&self.gaze.stream) > LONGEST_BLINK:
            self.count = self.centre.dwell = self.away = 0
        elif not lost:
            for i in range(RECENT_PLACES - 1, 0, -1):
                self.recent[i] = self.recent[i - 1]
            self.recent[0], self.count = self.latest, min(self.count + 1, RECENT_PLACES)
            if current[SPEED] == MISSING or current[SPEED] >= DRIVING_SPEED:
                learn(&self.centre, self.latest.x, self.latest.y)
        if self.count and is_known(&self.centre):
            # A closing lid drags the gaze with it, so a blink is bridged from before that.
            self.describe(self.recent[self.count - 1 if lost else 0], results)

    cdef void describe(self, Place place, int32_t* results) noexcept nogil:
        cdef int32_t x = place.x - self.centre.x, y = place.y - self.centre.y
        self.away = 0 if within_road(x, y) else min(self.away + TICK_US, LONGEST_GLANCE)
        results[OFFSET_X], results[OFFSET_Y] = x, y
        results[REGION] = 3 * third_of(y) + third_of(x)
        results[OFF_ROAD] = ALL * (self.away > 0)
        results[GLANCE_DURATION] = self.away // MS
