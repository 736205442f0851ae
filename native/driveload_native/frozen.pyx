"""Finds a driving signal that repeats one value while the others contradict it.

Stillness alone proves nothing: a pedal rests, and a coarse sensor stays put on a straight road.
A frozen signal stays so until its value changes.
"""

cimport cython
from libc.stdlib cimport abs

from driveload_native.channels cimport (
    ACCELERATOR, BRAKE, LATERAL_ACCEL, PARK, REVERSE, SPEED, STEERING_ANGLE, STEERING_RATE, TICK, TICKS_PER_SECOND,
    UNIT, YAW_RATE, bit,
)
from driveload_native.records cimport MISSING

cdef enum:
    PATIENCE = 2 * TICKS_PER_SECOND  # one signal may lag another, so a contradiction must last
    REPEATS = 3  # of a slow channel's periods, since between its samples it says nothing
    PRESSED = 10 * UNIT
    HIGHEST_REST = 20 * UNIT  # some pedal sensors read well above zero when released
    BRAKING_FIRMLY = 25 * UNIT
    ROLLING = 8 * UNIT
    # Yaw rate over speed, in thousandths of deg/s per km/h. 30 is a bend of 530 m radius.
    CLEAR_BEND = 30
    MOST_BEND_PER_DEGREE = 14  # of the wheel: steering ratio times wheelbase is at least 20 m
    CLEAR_LATERAL_ACCEL = 3 * UNIT // 2  # more than a road's camber gives
    CLEAR_YAW = 3 * UNIT
    CLEAR_YAW_AT_ANY_SPEED = 12 * UNIT
    CENTRED = 2 * UNIT
    CLEAR_STEERING = 45 * UNIT
    CLEAR_GAIN = 20 * UNIT
    CLEARLY_FORWARDS = 50 * UNIT


cdef inline void forget(Extent* extent) noexcept nogil:
    extent.lowest, extent.highest = 2147483647, MISSING


cdef inline int64_t widen(Extent* extent, int32_t value) noexcept nogil:
    extent.lowest, extent.highest = min(extent.lowest, value), max(extent.highest, value)
    return <int64_t>extent.highest - extent.lowest


cdef inline bint rolling(const int32_t* current, int32_t at_least) noexcept nogil:
    return current[SPEED] != MISSING and abs(current[SPEED]) >= at_least


cdef inline int32_t yaw_of(int64_t lateral_accel, int32_t speed) noexcept nogil:
    return lateral_accel * 206265 // speed  # m/s^2 over km/h, in deg/s


cdef inline bint pressed(const Watch* watch) noexcept nogil:
    return watch.value >= watch.rest + PRESSED


cdef bint car_turns_without_wheel(Watch* watch, const int32_t* current) noexcept nogil:
    """At a fixed angle the yaw rate still follows the speed, so the path's curvature has to change too."""
    cdef int32_t speed = current[SPEED], yaw = current[YAW_RATE], clear_yaw = CLEAR_YAW
    if yaw == MISSING and current[LATERAL_ACCEL] != MISSING and rolling(current, 3 * ROLLING):
        yaw, clear_yaw = yaw_of(current[LATERAL_ACCEL], speed), yaw_of(CLEAR_LATERAL_ACCEL, abs(speed))
    if yaw == MISSING:
        return False
    if abs(watch.value) < CENTRED:  # a centred wheel promises a straight path
        widen(&watch.witness, 0)
        widen(&watch.curvature, 0)
    if speed == MISSING:
        return widen(&watch.witness, yaw) > CLEAR_YAW_AT_ANY_SPEED
    if abs(speed) < ROLLING:
        return False
    cdef int32_t curvature = yaw * UNIT // speed
    # Understeer widens a bend somewhat as the speed rises.
    cdef bint path_bends = widen(&watch.curvature, curvature) > CLEAR_BEND + abs(curvature) // 3
    if widen(&watch.witness, yaw) > clear_yaw and path_bends:
        return True
    return abs(yaw) > clear_yaw and abs(curvature) > abs(watch.value) * MOST_BEND_PER_DEGREE // UNIT + 2 * CLEAR_BEND


cdef bint wheel_turns_without_car(Watch* watch, const int32_t* current, int32_t from_speed) noexcept nogil:
    if current[STEERING_ANGLE] == MISSING or not rolling(current, from_speed):
        return False
    return widen(&watch.witness, current[STEERING_ANGLE]) > CLEAR_STEERING


cdef bint turns_at_rest(Watch* watch, const int32_t* current) noexcept nogil:
    """A slope or a tilted sensor gives a lateral acceleration too, but not one that changes."""
    cdef int32_t felt = current[LATERAL_ACCEL]
    if current[YAW_RATE] != MISSING:
        return abs(current[YAW_RATE]) > CLEAR_YAW_AT_ANY_SPEED
    return felt != MISSING and widen(&watch.witness, felt) > CLEAR_LATERAL_ACCEL and abs(felt) > CLEAR_LATERAL_ACCEL


cdef bint drives_off_without_gear(Watch* watch, const int32_t* current) noexcept nogil:
    """The high speed must vary, or it may be the one that is stuck, or a fault code."""
    if (watch.value != PARK and watch.value != REVERSE) or current[SPEED] <= CLEARLY_FORWARDS:
        return False
    return widen(&watch.witness, current[SPEED]) > UNIT


cdef bint contradicted(int channel, Watch* watch, const int32_t* current, uint64_t frozen) noexcept nogil:
    cdef bint braking = current[BRAKE] >= BRAKING_FIRMLY and not frozen & bit(BRAKE)
    if channel == STEERING_ANGLE:
        return car_turns_without_wheel(watch, current)
    if channel == STEERING_RATE:
        if frozen & bit(STEERING_ANGLE):  # it comes from the same sensor
            return True
        return current[STEERING_ANGLE] != MISSING and widen(&watch.witness, current[STEERING_ANGLE]) > CLEAR_STEERING
    if channel == YAW_RATE:
        return wheel_turns_without_car(watch, current, 2 * ROLLING)
    if channel == LATERAL_ACCEL:
        return wheel_turns_without_car(watch, current, 4 * ROLLING)
    if channel == GEAR:
        return drives_off_without_gear(watch, current)
    if channel == ACCELERATOR:
        return braking and pressed(watch) and rolling(current, ROLLING)
    if channel == BRAKE:
        if not pressed(watch) or current[SPEED] == MISSING:
            return False
        widen(&watch.witness, current[SPEED])
        return current[SPEED] - watch.witness.lowest > CLEAR_GAIN
    if watch.value == 0:
        return turns_at_rest(watch, current)
    return braking and abs(watch.value) >= ROLLING


cdef inline bint lasts(int64_t ticks, int64_t period) noexcept nogil:
    return ticks >= PATIENCE and 0 < REPEATS * period <= ticks * TICK


@cython.final
cdef class FrozenWatch:
    def __cinit__(self):
        for channel in range(GEAR + 1):
            self.watches[channel].value, self.watches[channel].rest = MISSING, HIGHEST_REST

    cdef uint64_t check(self, const int32_t* current, const Signal* signals) noexcept nogil:
        """The frozen channels, given each one's value at this tick."""
        cdef int channel
        cdef Watch* watch
        for channel in range(GEAR + 1):
            watch = &self.watches[channel]
            if current[channel] != watch.value or watch.value == MISSING:
                watch.value = current[channel]
                if ACCELERATOR <= channel <= BRAKE and MISSING < watch.value < watch.rest:
                    watch.rest = max(watch.value, 0)
                watch.contradicted_ticks = 0
                forget(&watch.witness)
                forget(&watch.curvature)
                self.frozen &= ~bit(channel)
            elif not self.frozen & bit(channel):
                if contradicted(channel, watch, current, self.frozen):
                    watch.contradicted_ticks += 1
                else:
                    watch.contradicted_ticks = 0
                if lasts(watch.contradicted_ticks, signals[channel].period):
                    self.frozen |= bit(channel)
        return self.frozen
