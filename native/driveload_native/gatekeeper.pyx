"""Tells the gate what the kernel has found at each tick, and runs both through the ticks that change nothing else."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

import driveload_native.gate
import driveload_native.manoeuvres
import driveload_native.pipeline

from driveload_native.channels cimport GAZE_LOST, GAZE_X, HEAD_YAW, OFF_ROAD, SPEAKING, TICK, bit
from driveload_native.gate cimport Gate, Moment
from driveload_native.level cimport NO_LEVEL, SHOWN_STEPS, Level
from driveload_native.path cimport Path
from driveload_native.pipeline cimport Pipeline, Reading, SpanInputs
from driveload_native.records cimport MISSING, address_of
from driveload_native.route cimport RouteChannels
from driveload_native.senses cimport (
    CAMERA_FAILED_S, CLOSED_PERCENT, Glance, eyes_are_busy, looks_away_for_long, no_glance,
)
from driveload_native.signals cimport STANDING, Signals

EYES_LOST_S, EYES_CLOSED = CAMERA_FAILED_S, CLOSED_PERCENT

cdef tuple MOTION_NAMES = driveload_native.pipeline.MOTIONS
cdef tuple MANOEUVRE_NAMES = (None, *driveload_native.manoeuvres.MANOEUVRES)
cdef double ORDINARY_S = driveload_native.gate.MESSAGE_S


@cython.final
cdef class TickColumns:
    cdef readonly object p_high, signals, has_room
    cdef Py_ssize_t rows
    cdef list channels, asked
    cdef double* chances
    cdef int32_t* values
    cdef uint8_t* rooms

    def __cinit__(self, Py_ssize_t rows, channels, asked):
        cdef Py_ssize_t size
        self.rows, self.channels = rows, [<int>channel for channel in channels]
        self.asked = [(<Gate?>gate, <str?>priority) for gate, priority in asked]
        self.p_high = np.empty(rows)
        self.signals = np.empty((rows, len(self.channels)), np.int32)
        self.has_room = np.empty((rows, len(self.asked)), bool)
        self.chances = <double*>address_of(self.p_high, sizeof(double), &size, True)
        self.values = <int32_t*>address_of(self.signals, sizeof(int32_t), &size, True)
        self.rooms = <uint8_t*>address_of(self.has_room, sizeof(uint8_t), &size, True)

    cpdef int note(self, Py_ssize_t row, Pipeline pipeline) except -1:
        cdef Py_ssize_t column
        if pipeline is None or not 0 <= row < self.rows:
            raise IndexError("there is no such tick")
        self.chances[row] = NAN if pipeline.reading.level == NO_LEVEL else pipeline.reading.shown / <double>SHOWN_STEPS
        for column, channel in enumerate(self.channels):
            self.values[row * len(self.channels) + column] = pipeline.signals.counting(channel)
        for column, (gate, priority) in enumerate(self.asked):
            room = (<Gate>gate).room_for(priority)
            self.rooms[row * len(self.asked) + column] = room is not None and <double>room >= ORDINARY_S
        return 0


@cython.final
cdef class Gatekeeper:
    cdef Pipeline pipeline
    cdef list gates
    cdef Moment now
    cdef public bint heeds_workload
    cdef str objection
    cdef bint eyes_in_demand
    cdef int64_t voice_until
    cdef int eyes_debt_ticks
    cdef Glance glance

    def __cinit__(self, Pipeline pipeline not None, Gate gate not None, *others):
        self.pipeline, self.gates = pipeline, [<Gate?>each for each in (gate, *others)]
        self.now, self.glance = Moment(), no_glance()

    def hear(self, str objection, bint eyes_in_demand, give_way, int64_t voice_until):
        self.objection, self.eyes_in_demand, self.voice_until = objection, eyes_in_demand, voice_until
        self.now.give_way = give_way

    def skip_to(self, int64_t t):
        cdef Moment nothing = Moment()
        nothing.t = t
        for gate in self.gates:
            (<Gate>gate).update(nothing)

    cpdef int update(self) except -1:
        self.now.t = self.pipeline.next_t - TICK
        self.tell_level(self.pipeline.level)
        self.tell_road(self.pipeline.path, self.pipeline.route)
        self.tell_senses(self.pipeline.signals)
        for gate in self.gates:
            (<Gate>gate).update(self.now)
        return 0

    def coast(self, SpanInputs span not None, Py_ssize_t row, int64_t until, TickColumns columns not None):
        cdef Pipeline pipeline = self.pipeline
        cdef Gate gate = self.gates[0]
        cdef Reading before = pipeline.reading
        cdef bint changed = False
        reason, visual_reason = gate.reason, gate.visual_reason
        while not changed and 0 <= row < span.count and span.ticks[row] == pipeline.next_t < until:
            with nogil:
                pipeline.advance(span.ticks[row], span.of_tick(row))
            self.update()
            columns.note(row, pipeline)
            row += 1
            changed = differ(&before, &pipeline.reading) or pipeline.route.changed
            changed = changed or gate.reason is not reason or gate.visual_reason is not visual_reason
        return row, changed

    cdef void tell_level(self, Level level) noexcept:
        cdef Moment now = self.now
        now.has_level = level is not None and level.current != NO_LEVEL
        if now.has_level and self.heeds_workload:
            now.over_lower, now.over_upper, now.calm_spell = level.over_lower, level.over_upper, level.calm_spell
        else:
            now.over_lower, now.over_upper, now.calm_spell = 0, 0, 0

    cdef void tell_road(self, Path path, RouteChannels route):
        cdef Moment now = self.now
        now.motion = MOTION_NAMES[self.pipeline.reading.motion]
        now.manoeuvre = MANOEUVRE_NAMES[self.pipeline.manoeuvres.current + 1]
        now.standing_ticks, now.creeping, now.sees_controls = path.standing_ticks, path.crept, path.sees_controls
        now.junction_s = route.junction_s()
        now.junction_m = INFINITY if route.metres == MISSING else route.metres

    cdef void tell_senses(self, Signals signals):
        cdef Moment now = self.now
        cdef const Reading* reading = &self.pipeline.reading
        cdef bint sees_eyes = reading.seen & (bit(GAZE_X) | bit(OFF_ROAD) | bit(GAZE_LOST)) != 0
        now.talking = signals.counting(SPEAKING) == 1 and now.t + TICK > self.voice_until
        now.eyes_busy = False
        if sees_eyes or self.eyes_in_demand:
            now.eyes_busy = eyes_are_busy(&self.eyes_debt_ticks, signals, self.eyes_in_demand)
        now.objection = self.objection
        if reading.seen & bit(HEAD_YAW) and looks_away_for_long(&self.glance, signals) and reading.motion != STANDING:
            now.objection = "looking_away"


cdef inline bint differ(const Reading* one, const Reading* other) noexcept nogil:
    """In what a state shows of them, besides the probability."""
    cdef bint in_signals = one.seen != other.seen or one.fresh != other.fresh or one.frozen != other.frozen
    return in_signals or one.level != other.level or one.motion != other.motion
