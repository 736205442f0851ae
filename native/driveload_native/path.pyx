"""How the car speeds up, slows down and turns, from whichever signals it has. docs/reference/gate.md has the method."""

cimport cython
from libc.stdlib cimport abs

from driveload_native.channels cimport (
    ACCELERATOR, BRAKE, HEADING, JUNCTION_M, JUNCTION_S, LATERAL_ACCEL, LONGITUDINAL_ACCEL, PATH_ACCEL,
    PATH_LATERAL_ACCEL, PATH_TURN_RATE, SPEED, SPEED_BELOW_PEAK, STANDING_TIME, STEADY_TIME, STEERING_ANGLE,
    TICKS_PER_SECOND, TURN_SIGNAL, UNIT, YAW_RATE, bit,
)
from driveload_native.fixed cimport clamp
from driveload_native.records cimport MISSING
from driveload_native.signals cimport Signal
from driveload_native.slope cimport longest_step, note, promptly, stamp_of, steadily

cdef enum:
    MS = 1000000
    KMH_IN_A_METRE_A_SECOND = 3600  # in the speed's steps
    YAW_OF_ACCEL = 206265  # m/s^2 over km/h, in deg/s
    LONGEST_TICKS = 120 * TICKS_PER_SECOND  # that a time is counted to

cdef enum:  # of the speed
    CLEAR_SPEED_CHANGE = 5 * UNIT // 2  # more than a reading in whole km/h flickers
    LEAP = 5 * UNIT  # beyond what the engine or the brakes can do, in km/h each second:
    MOST_GAIN = 16
    MOST_LOSS = 45
    DOUBT_TICKS = 5  # for which a leap is taken for a glitch
    STANDSTILL = UNIT
    GPS_STANDSTILL = 5 * UNIT // 2  # a receiver at rest wanders
    CREEP = 8 * UNIT
    STEADY_WITHIN = 4 * UNIT
    OFFSET_MEMORY = 10 * TICKS_PER_SECOND  # of an accelerometer
    PEAK_FADES = 70  # in a tick
    WALKING = 5 * UNIT
    TOWN_SPEED = 50 * UNIT

cdef enum:  # of turning
    # A middling car: its steering ratio times its wheelbase in metres, and the speed at which understeer halves a turn.
    RATIO_TIMES_WHEELBASE = 46
    CHARACTERISTIC_KMH = 110
    NEARLY_CENTRED = 15 * UNIT
    NEARLY_STRAIGHT = UNIT  # deg/s
    CENTRE_MEMORY = 60 * TICKS_PER_SECOND
    CLEAR_COURSE_CHANGE = 2 * UNIT
    FULL_TURN = 360 * UNIT

cdef enum:  # of the offsets of a gyroscope, in deg/s, and of a tilted accelerometer, in m/s^2
    HARMLESS_YAW = UNIT
    HARMLESS_LATERAL = 3 * UNIT // 10
    MOST_TIMES_HARMLESS = 7  # a reading beyond that is a real turn
    MOST_LATERAL = MOST_TIMES_HARMLESS * HARMLESS_LATERAL
    LONG_BEND_TICKS = 75 * TICKS_PER_SECOND  # which must teach no more than a harmless offset
    FASTER_AT_REST = 8
    HELD_TICKS = 2 * TICKS_PER_SECOND

cdef enum:  # of the pedals
    HIGHEST_REST = 20 * UNIT  # some sensors read well above zero when released
    PRESSED = 5 * UNIT
    # A pedal shows before the speed does. These are less than in any car, in thousandths of m/s^2 for each percent.
    BRAKE_GAIN = 40
    ACCELERATOR_GAIN = 25
    MOST_FORESEEN = 3 * UNIT // 2


cdef inline int32_t mean_of(Mean* mean, Signals signals, int channel) noexcept nogil:
    """An accelerometer shakes with the engine and the road, and a tick's mean much less."""
    cdef const Signal* signal = &signals.signals[channel]
    cdef int64_t count = signal.count - mean.count
    if count:
        mean.value = <int64_t>(signal.total - mean.total) // count
    mean.total, mean.count = signal.total, signal.count
    return MISSING if signals.current[channel] == MISSING else mean.value


cdef inline void follow_pedal(Pedal* pedal, int32_t value, uint64_t tick, int fading) noexcept nogil:
    cdef int32_t least = pedal.travels[0]
    cdef int i
    if value == MISSING:
        pedal.travel = pedal.stab = 0
        return
    pedal.rest = min(pedal.rest, max(value, 0))
    pedal.travel = max(value - pedal.rest, 0)
    pedal.graded |= PRESSED <= value < 100 * UNIT
    for i in range(PEDAL_TICKS):
        least = min(least, pedal.travels[i])
    # A pedal that only goes back to where it was, as after a change of gear, has not been stabbed.
    pedal.stab = max(pedal.travel - max(least, pedal.usual), 0) if pedal.graded else 0
    pedal.usual += (pedal.travel - pedal.usual) // (3 * TICKS_PER_SECOND if pedal.travel > pedal.usual else fading)
    pedal.travels[tick % PEDAL_TICKS] = pedal.travel


cdef inline int32_t without_offset(int32_t* usual, int32_t value, int32_t harmless, int pace) noexcept nogil:
    """Over minutes a car turns left as often as right, so a sensor's running median is its offset."""
    cdef int32_t step = pace * 10 * harmless // LONG_BEND_TICKS
    if value == MISSING:
        return MISSING
    if abs(value) <= MOST_TIMES_HARMLESS * harmless:
        usual[0] += clamp(10 * value - usual[0], -step, step)
    # It is taken off by degrees, since a jump would look like a change of lane.
    cdef int32_t offset = usual[0] // 10, most = 4 * max(abs(offset) - harmless, 0)
    return value - clamp(offset, -most, most)


cdef inline int32_t accel_of(int64_t kmh_a_second) noexcept nogil:
    return kmh_a_second * UNIT // KMH_IN_A_METRE_A_SECOND


@cython.final
cdef class Path:
    def __cinit__(self):
        self.speed = MISSING
        self.accelerator.rest = self.brake.rest = HIGHEST_REST
        for i in range(PEDAL_TICKS):  # a pedal that is down as the drive begins has not just been stamped on
            self.accelerator.travels[i] = self.brake.travels[i] = 2147483647
        self.moving_ticks, self.peak_since_stop = LONGEST_TICKS, CREEP

    cdef void tick(self, Signals signals) noexcept nogil:
        self.ticks += 1
        follow_pedal(&self.accelerator, signals.current[ACCELERATOR], self.ticks, 4 * TICKS_PER_SECOND)
        follow_pedal(&self.brake, signals.current[BRAKE], self.ticks, 2)
        self.follow_speed(signals)
        self.follow_accelerometer(mean_of(&self.longitudinal_mean, signals, LONGITUDINAL_ACCEL))
        self.follow_stops(signals)
        self.follow_turns(signals)
        self.publish(signals)

    cdef void follow_speed(self, Signals signals) noexcept nogil:
        cdef int32_t speed = signals.current[SPEED]
        cdef int64_t stamp = signals.signals[SPEED].t // MS, period = signals.signals[SPEED].period // MS
        if speed == MISSING:
            self.speed, self.turning_speed = MISSING, max(self.turning_speed, <int32_t>TOWN_SPEED)
            self.speeds.count = self.slope = self.prompt_slope = 0
            return
        speed = abs(speed)
        if self.speeds.count and self.doubted_ticks < DOUBT_TICKS and (
            speed - self.speed > LEAP + MOST_GAIN * (period or 1000)
            or self.speed - speed > LEAP + MOST_LOSS * min(stamp - stamp_of(&self.speeds, 0), longest_step(period))
        ):
            self.doubted_ticks += 1
            return
        self.speed = self.turning_speed = speed
        self.doubted_ticks = 0
        note(&self.speeds, stamp, speed, period)
        self.slope = accel_of(steadily(&self.speeds))
        self.prompt_slope = accel_of(promptly(&self.speeds, CLEAR_SPEED_CHANGE))

    cdef void follow_accelerometer(self, int32_t felt) noexcept nogil:
        """What it goes on reading beyond the speed's slope is a hill, a tilted mounting or a fault."""
        if felt != MISSING and self.speed != MISSING:
            self.offset_ticks = min(self.offset_ticks + 1, <int32_t>OFFSET_MEMORY)
            self.accel_offset += (felt - self.slope - self.accel_offset) // self.offset_ticks
        self.measured_accel = MISSING if felt == MISSING else felt - self.accel_offset

    cdef void follow_stops(self, Signals signals) noexcept nogil:
        """A source that tells of the controls is the car itself, whose speed comes from its wheels."""
        self.sees_controls = signals.seen & (bit(STEERING_ANGLE) | bit(ACCELERATOR) | bit(BRAKE) | bit(TURN_SIGNAL)) != 0
        if self.speed == MISSING:
            self.standing_ticks = self.steady_ticks = 0
            return
        self.peak = max(self.peak - PEAK_FADES, self.speed)
        if self.speed < (STANDSTILL if self.sees_controls else GPS_STANDSTILL):
            if not self.standing_ticks:
                self.crept = self.peak_since_stop < CREEP
            self.standing_ticks += 1
            self.moving_ticks = self.peak_since_stop = self.steady_ticks = 0
            return
        self.standing_ticks = 0
        self.moving_ticks += 1
        self.peak_since_stop = max(self.peak_since_stop, self.speed)
        self.steady_ticks += 1
        if abs(self.speed - self.steady_speed) > STEADY_WITHIN:
            self.steady_speed, self.steady_ticks = self.speed, 0
        self.steady_speed += (self.speed - self.steady_speed) // 64

    cdef void follow_turns(self, Signals signals) noexcept nogil:
        cdef int64_t speed = self.turning_speed
        cdef int32_t felt = mean_of(&self.lateral_mean, signals, LATERAL_ACCEL)
        cdef int32_t rates[SOURCES]
        cdef int source
        rates[GYROSCOPE] = self.turn_by_gyroscope(signals.current[YAW_RATE])
        # A car may stand on a slope for hours, so an accelerometer's offset is learnt only on the move.
        felt = without_offset(&self.usual_lateral, felt, HARMLESS_LATERAL, self.speed >= WALKING)
        rates[ACCELEROMETER] = MISSING
        rates[WHEEL] = self.turn_by_wheel(signals.current[STEERING_ANGLE], rates[GYROSCOPE])
        rates[COURSE] = self.turn_by_course(signals)
        self.best = SOURCES
        for source in range(SOURCES - 1, -1, -1):
            self.lateral[source] = MISSING if rates[source] == MISSING else rates[source] * speed // YAW_OF_ACCEL
            if source == ACCELEROMETER and felt != MISSING:
                # When the car is slow, the road's camber outweighs a turn.
                self.lateral[source] = felt if speed >= WALKING else 0
                rates[source] = self.lateral[source] * <int64_t>YAW_OF_ACCEL // max(speed, <int64_t>TOWN_SPEED // 2)
            if rates[source] != MISSING:
                self.best = source
        source = WHEEL if self.best == ACCELEROMETER and rates[WHEEL] != MISSING and speed < TOWN_SPEED else self.best
        self.turn_rate = MISSING if source == SOURCES else 0 if self.standing_ticks else abs(rates[source])

    cdef int32_t turn_by_gyroscope(self, int32_t yaw) noexcept nogil:
        """Its offset is not learnt from what may be a hard bend, nor from a last value that is held through a stop."""
        cdef int64_t lateral = <int64_t>yaw * self.turning_speed // YAW_OF_ACCEL
        cdef int pace = -MOST_LATERAL <= lateral <= MOST_LATERAL
        if yaw != self.last_yaw:
            self.last_yaw, self.yaw_changed = yaw, self.ticks
        if self.standing_ticks:
            pace = FASTER_AT_REST if self.ticks - self.yaw_changed < HELD_TICKS else 0
        return without_offset(&self.usual_yaw, yaw, HARMLESS_YAW, pace)

    cdef int32_t turn_by_wheel(self, int32_t angle, int32_t yaw) noexcept nogil:
        """By the single-track model. Where the wheel rests on the open road is taken for its centre."""
        cdef int64_t speed = self.turning_speed, kmh = speed // UNIT, squared = CHARACTERISTIC_KMH * CHARACTERISTIC_KMH
        if angle == MISSING:
            return MISSING
        if self.speed >= TOWN_SPEED and (abs(angle) < NEARLY_CENTRED or -NEARLY_STRAIGHT < yaw < NEARLY_STRAIGHT):
            self.wheel_centre += clamp(angle - self.wheel_centre, -3 * UNIT, 3 * UNIT) * 2 // CENTRE_MEMORY
        return (angle - self.wheel_centre) * speed * squared // (
            (squared + kmh * kmh) * KMH_IN_A_METRE_A_SECOND * RATIO_TIMES_WHEELBASE
        )

    cdef int32_t turn_by_course(self, Signals signals) noexcept nogil:
        cdef int32_t heading = signals.current[HEADING]
        cdef const Signal* signal = &signals.signals[HEADING]
        if heading == MISSING or self.turning_speed < WALKING:  # a receiver has no course when it is hardly moving
            self.courses.count = 0
            return MISSING if heading == MISSING else 0
        cdef int64_t turned = (heading - self.course) % FULL_TURN
        self.course += turned - FULL_TURN * ((turned > FULL_TURN // 2) - (turned < -FULL_TURN // 2))
        note(&self.courses, signal.t // MS, self.course, signal.period // MS)
        return -promptly(&self.courses, CLEAR_COURSE_CHANGE)

    cdef void publish(self, Signals signals) noexcept nogil:
        """The channels that a model may have features of."""
        cdef int32_t accel = self.slope, junction = signals.current[JUNCTION_M]
        if self.best != SOURCES:
            signals.stand_in(PATH_TURN_RATE, min(self.turn_rate, <int32_t>180 * UNIT))
            signals.stand_in(PATH_LATERAL_ACCEL, clamp(self.lateral[self.best], -25 * UNIT, 25 * UNIT))
        if self.speed == MISSING:
            return
        if self.standing_ticks:
            accel = 0
        elif self.brake.travel >= PRESSED:
            accel = min(accel, -min(self.brake.travel * BRAKE_GAIN // UNIT, <int32_t>MOST_FORESEEN))
        elif self.accelerator.stab >= 3 * PRESSED:
            accel = max(accel, min(self.accelerator.stab * ACCELERATOR_GAIN // UNIT, <int32_t>MOST_FORESEEN))
        signals.stand_in(PATH_ACCEL, clamp(accel, -25 * UNIT, 25 * UNIT))
        signals.stand_in(SPEED_BELOW_PEAK, <int64_t>(self.peak - self.speed) * 100 * UNIT // (self.peak + CREEP))
        signals.stand_in(STANDING_TIME, min(self.standing_ticks, <int64_t>LONGEST_TICKS))
        signals.stand_in(STEADY_TIME, min(self.steady_ticks, <int64_t>LONGEST_TICKS))
        if junction != MISSING:  # both count tenths
            junction = junction * <int64_t>KMH_IN_A_METRE_A_SECOND // max(self.speed, <int32_t>WALKING)
            signals.stand_in(JUNCTION_S, min(junction, <int32_t>LONGEST_TICKS))
