"""Finds the manoeuvres during which nothing should be said. docs/reference/gate.md lists the rules."""

cimport cython
from libc.stdlib cimport abs

from driveload_native.channels cimport (
    ABS, GEAR, HEADWAY, REVERSE, SPEED, STEERING_ANGLE, TICKS_PER_SECOND, TRACTION_CONTROL, TURN_SIGNAL, UNIT,
)
from driveload_native.fixed cimport clamp
from driveload_native.path cimport WHEEL
from driveload_native.records cimport MISSING

cdef enum:  # how long each is taken to go on after its last sign, in ticks
    BRIEFLY = 5
    BETWEEN_PULSES = 15  # of a lamp, of the brakes' valves, or of a swerve's two halves
    ACROSS_A_LANE = 20

cdef enum:  # accelerations, in m/s^2
    HARD = 3 * UNIT
    # A car pulls harder the slower it goes, so what counts as strong falls with the speed.
    STRONG_FROM_REST = 26 * UNIT // 10
    STRONG_AT_SPEED = 14 * UNIT // 10
    ON_A_HILL = 8 * UNIT // 10  # what an accelerometer may add to both
    GATHERING = 6 * UNIT // 10
    # Sideways, each rises with the source's noise, but only so far.
    BEND = 5 * UNIT // 2
    SURE_BEND = 4 * UNIT
    DRIFT = 6 * UNIT // 10
    STRAIGHT = 5 * UNIT // 10

cdef enum:
    ROLLING = 15 * UNIT
    BRISK = 25 * UNIT
    OPEN_ROAD = 40 * UNIT
    FAST = 80 * UNIT
    TURNING = 15 * UNIT  # deg/s
    HAND_OVER_HAND = 90 * UNIT  # degrees of the wheel
    STAMPED = 35 * UNIT  # of a pedal's travel
    KICKED_DOWN = 25 * UNIT
    TOUCHED = 5 * UNIT
    MOVING_OFF_TICKS = 3 * TICKS_PER_SECOND
    GATHERING_TICKS = 8 * TICKS_PER_SECOND
    NOISE_MEMORY = 30 * TICKS_PER_SECOND
    LASTING_TICKS = 12  # of a bend: longer than a stray sample at 1 Hz
    # What goes on for longer is no manoeuvre: a forgotten indicator, a stuck flag, or a habit of following closely.
    FORGOTTEN_TICKS = 180 * TICKS_PER_SECOND
    HAZARD = 4

# In the order of their kinds. Of several at once, the first is the gate's reason.
MANOEUVRES = (
    "stability_control",
    "hard_braking",
    "swerve",
    "reversing",
    "cornering",
    "lane_change",
    "pulling_away",
    "strong_acceleration",
    "indicator",
    "short_headway",
)


cdef inline void learn(Sideways* sideways, int32_t now) noexcept nogil:
    """A manoeuvre teaches the noise little, since each tick can raise it only so much."""
    if not sideways.ticks:
        sideways.smooth = sideways.baseline = now
    sideways.ticks = min(sideways.ticks + 1, <int32_t>NOISE_MEMORY)
    sideways.smooth += (now - sideways.smooth) // 2
    sideways.baseline += (now - sideways.baseline) // min(sideways.ticks, 3 * TICKS_PER_SECOND)
    sideways.offset_sum += 256 * clamp(now - sideways.offset, -STRAIGHT, STRAIGHT) // sideways.ticks
    cdef int32_t deviation = min(abs(sideways.smooth - sideways.baseline), 3 * sideways.noise + DRIFT // 2)
    sideways.noise_sum += 256 * (deviation - sideways.noise) // sideways.ticks
    sideways.offset, sideways.noise = sideways.offset_sum // 256, sideways.noise_sum // 256


cdef inline int32_t doubted(int32_t bend, int source, bint best) noexcept nogil:
    """A lesser source must show more: a wheel's gearing is only guessed, and a course is late and noisy."""
    return bend if best else bend + bend // (2 if source >= WHEEL else 8)


cdef inline bint is_recent(Spell* spell, int64_t ticks, int longest_break) noexcept nogil:
    """Notes that it goes on at this tick, and says whether it began lately enough to count."""
    if not spell.latest or ticks - spell.latest > longest_break:
        spell.began = ticks
    spell.latest = ticks
    return ticks - spell.began < FORGOTTEN_TICKS


@cython.final
cdef class Manoeuvres:
    def __cinit__(self, Path path not None):
        self.path, self.current = path, -1

    cdef void tick(self, Signals signals) noexcept nogil:
        cdef const int32_t* current = signals.current
        cdef int i
        self.ticks += 1
        if current[ABS] == 1 and is_recent(&self.anti_lock, self.ticks, 1):
            self.found(STABILITY_CONTROL, BETWEEN_PULSES)
        if current[TRACTION_CONTROL] == 1 and is_recent(&self.anti_slip, self.ticks, 1):
            self.found(STABILITY_CONTROL, BETWEEN_PULSES)
        if current[GEAR] == REVERSE or MISSING < current[SPEED] <= -UNIT:
            self.found(REVERSING, 1)
        self.watch_speed()
        for i in range(SOURCES):
            self.watch_turns(i)
        if self.path.turn_rate >= TURNING or self.is_parking(current[STEERING_ANGLE]):
            self.found(CORNERING, BRIEFLY)
        self.watch_indicator(current[TURN_SIGNAL])
        if MISSING < current[HEADWAY] < self.shortest_headway and self.path.turning_speed >= BRISK:
            if is_recent(&self.following, self.ticks, 2 * BETWEEN_PULSES) or (
                current[HEADWAY] < self.shortest_headway * 7 // 10
            ):
                self.found(SHORT_HEADWAY, BRIEFLY)
        self.current = -1
        for i in range(KINDS - 1, -1, -1):
            if self.ticks < self.until[i]:
                self.current = i

    cdef void found(self, int kind, int ticks) noexcept nogil:
        self.until[kind] = self.ticks + ticks

    cdef bint is_parking(self, int32_t wheel) noexcept nogil:
        """At a walking pace even a full lock turns the car only slowly."""
        return wheel != MISSING and abs(wheel) >= HAND_OVER_HAND and not self.path.standing_ticks

    cdef void watch_speed(self) noexcept nogil:
        cdef int32_t speed = self.path.turning_speed, slope = self.path.prompt_slope, felt = self.path.measured_accel
        cdef int32_t strong = STRONG_FROM_REST - (STRONG_FROM_REST - STRONG_AT_SPEED) * min(speed, <int32_t>FAST) // FAST
        cdef int32_t before = self.last_accel
        self.last_accel = felt
        if self.path.standing_ticks:
            if self.path.accelerator.stab >= TOUCHED:
                self.found(PULLING_AWAY, BETWEEN_PULSES)
            return
        if self.path.speed != MISSING and self.path.moving_ticks <= (
            GATHERING_TICKS if self.path.slope >= GATHERING else MOVING_OFF_TICKS
        ):
            self.found(PULLING_AWAY, 1)
        felt = 0 if felt == MISSING or before == MISSING else (felt + before) // 2  # a pothole is shorter
        if slope <= -HARD or felt <= -HARD - ON_A_HILL or (self.path.brake.stab >= STAMPED and speed >= ROLLING):
            self.found(HARD_BRAKING, BRIEFLY)
        if slope >= strong or felt >= strong + ON_A_HILL or (self.path.accelerator.stab >= KICKED_DOWN and speed >= OPEN_ROAD):
            self.found(STRONG_ACCELERATION, BRIEFLY)

    cdef void watch_turns(self, int source) noexcept nogil:
        """Any source can show a hard turn. Only the best is fine enough to show a lane change."""
        cdef Sideways* sideways = &self.sideways[source]
        cdef int32_t now = self.path.lateral[source], speed = self.path.turning_speed
        if now == MISSING:
            sideways.ticks = 0
            return
        cdef bint best = source == self.path.best
        cdef int32_t* earlier = &sideways.recent[self.ticks % JERK_TICKS]
        cdef int32_t jerk = abs(now - earlier[0]) if sideways.ticks >= JERK_TICKS else 0
        cdef int32_t bend = doubted(clamp(5 * sideways.noise, BEND, SURE_BEND), source, best)
        cdef int32_t plain_bend = doubted(BEND, source, best)
        earlier[0] = now
        learn(sideways, now)
        # A winding road raises the noise too, but its bends last.
        sideways.bending_ticks = sideways.bending_ticks + 1 if abs(sideways.smooth) >= plain_bend else 0
        if sideways.bending_ticks >= LASTING_TICKS:
            sideways.winding_until = self.ticks + NOISE_MEMORY
        if jerk >= bend and abs(now) >= bend // 2 and speed >= BRISK:
            self.found(SWERVE, BETWEEN_PULSES)
        if abs(now) >= (plain_bend if self.ticks < sideways.winding_until else bend):
            self.found(CORNERING, BRIEFLY)
        if self.ticks < self.until[SWERVE] or self.ticks < self.until[CORNERING]:
            self.until[LANE_CHANGE] = 0  # that was only its beginning
        elif best and speed >= OPEN_ROAD and abs(sideways.baseline - sideways.offset) < STRAIGHT + sideways.noise:
            if min(abs(sideways.smooth - sideways.baseline), abs(sideways.smooth - sideways.offset)) >= max(
                <int32_t>DRIFT, 4 * sideways.noise
            ):
                self.found(LANE_CHANGE, ACROSS_A_LANE)

    cdef void watch_indicator(self, int32_t state) noexcept nogil:
        """Some cars tell only of changes. If they tell of "off" too, their last word stands."""
        if state == MISSING and self.reports_off:
            state = self.last_indicator
        self.last_indicator = state
        self.reports_off |= state == 0
        if state > 0 and not (state == HAZARD and self.path.standing_ticks):
            if is_recent(&self.indicating, self.ticks, 2 * BETWEEN_PULSES):
                self.found(INDICATOR, BETWEEN_PULSES)
