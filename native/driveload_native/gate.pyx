"""Is now a good time to speak? The gate closes at once, and opens only after a settled spell."""

cimport cython
from libc.math cimport INFINITY, log, nextafter

from driveload_native.channels cimport TICK, TICKS_PER_SECOND
from driveload_native.hysteresis cimport is_high, reset
from driveload_native.senses cimport follow_talk, no_conversation, seconds, talk_holds

cdef enum:
    ORDINARY_S = 3  # the length of a message that gives none
    LONGEST_WAIT_S = 180  # for a gap, and so how long a stop is believed after the speed is lost
    USUAL_WAIT_S = 12  # for a gap, where the signs of one are weaker
    LOW_CALM_S = 3  # for which the gate must have been open, before a low message
    DOUBLING_S = 5  # once its patience has run out, the gate accepts twice the odds after each such time
    MOST_TOLERANCE = 1_000_000_000
    AT_THE_LINE_M = 8
    QUEUE_M = 25
    APPROACH_S = 9  # this near to a junction, the gate accepts less for its long wait:
    APPROACH_DIVISOR = 16
    REOPENS_S = ORDINARY_S + 1  # more than a message's length must be left before a junction, or the gate would flicker
    HIGH_STANDING_S = 1

cdef double GROWTH = 1 + log(2) / (DOUBLING_S * TICKS_PER_SECOND)
cdef double HIGH_ACCEPTS = 3.0, LOW_ACCEPTS = 0.75  # times the odds that a normal message does
cdef dict VISUAL_AS = {"high": "normal", "normal": "low", "low": "low"}  # the priority whose road it needs

OPEN_REASONS = ("low_workload", "parked", "stopped", "long_wait")
MESSAGE_S = ORDINARY_S


@cython.final
cdef class Moment:
    def __cinit__(self):
        self.junction_s = self.junction_m = INFINITY


@cython.final
cdef class Gate:
    def __cinit__(
        self, *, double odds, int64_t calm, int64_t settling, int64_t standing, int64_t blind, int64_t patience,
        int64_t conversation,
    ):
        self.odds = self.accepted = odds
        self.calm, self.settling, self.standing, self.blind, self.patience = calm, settling, standing, blind, patience
        self.tolerance, self.load, self.left = 1, INFINITY, INFINITY
        self.reason = self.visual_reason = self.road_reason = "no_evidence"
        self.conversation = no_conversation(conversation)

    cpdef void update(self, Moment now):
        if now is None:
            raise TypeError("the gate needs a Moment")
        cdef bint parked = now.motion == "parked"
        self.t, self.stood = now.t, now.standing_ticks * TICK
        self.manoeuvre = None if parked else now.manoeuvre
        self.left = INFINITY if parked or self.stood else now.junction_s
        if now.motion is not None:
            self.standing_until = now.t + seconds(LONGEST_WAIT_S) if now.motion == "standing" else 0
        self.reason = self.road_reason = self.reason_on_the_road(now, 0 if parked else self.stood)
        self.road_open = self.road_reason in OPEN_REASONS

        # A junction needs no settling after it: in town that would use up the gaps.
        self.near_junction = self.left < (<double>REOPENS_S if self.near_junction else <double>ORDINARY_S)
        self.eyes_busy = now.eyes_busy and not parked
        cdef bint road_allows = self.road_open and not self.near_junction
        if road_allows:
            if self.waited and now.t - self.shut >= seconds(ORDINARY_S):
                self.waited, self.tolerance = 0, 1
            self.visual_reason = "eyes_busy" if self.eyes_busy else self.lack_of_calm() or self.reason
        else:
            self.wait(now.has_level)
            self.reason = self.visual_reason = "junction_ahead" if self.road_open else self.reason
        # Talk is no part of a long wait, which would make the gate accept a harder road.
        follow_talk(&self.conversation, now.t, now.talking, road_allows)
        if self.conversation.holds and road_allows:
            self.reason = "conversation"

    cpdef room_for(self, str priority, str modality="speech"):
        if modality == "visual":
            return None if self.eyes_busy else self.room_on_the_road(VISUAL_AS[priority])
        return None if talk_holds(&self.conversation, priority == "high") else self.room_on_the_road(priority)

    cdef str reason_on_the_road(self, Moment now, int64_t stood):
        if not now.has_level:
            reset(&self.busy)
            self.objected = now.t
            return "no_evidence"
        # A message that has waited this long can wait until the junction ahead is passed.
        cdef double tolerance = max(self.tolerance / APPROACH_DIVISOR, 1) if self.left < APPROACH_S else self.tolerance
        self.accepted = self.odds * tolerance
        self.load = now.over_upper / self.accepted
        cdef bint under_lower = now.over_lower < self.accepted, from_upper = now.over_upper >= self.accepted
        cdef bint busy = is_high(&self.busy, now.t, under_lower, from_upper, now.calm_spell + self.calm)
        at_rest = self.reason_at_rest(now, stood) if stood or now.motion is None else None
        firm = self.manoeuvre or at_rest or now.objection  # these hold however long the wait
        if firm and now.motion != "parked":
            self.objected = now.t
            return firm
        return self.negotiable_reason(now, stood, busy, tolerance > 1 and now.over_lower >= self.odds)

    cdef str reason_at_rest(self, Moment now, int64_t stood):
        if not stood:  # the speed is lost, and the car may have pulled away
            return "standing" if now.t < self.standing_until else None
        cdef bint gives_way = now.give_way and now.junction_m <= QUEUE_M and stood < seconds(LONGEST_WAIT_S)
        if gives_way or self.manoeuvre == "indicator":
            self.waited, self.tolerance = 0, 1  # or a long wait would open the gate in the middle of the junction
            return "waiting_for_gap"
        # A driver who is first at a junction may have to give way, unless the route says that they need not.
        cdef bint first = now.give_way is None and now.junction_m <= AT_THE_LINE_M
        cdef bint creeping = now.creeping and self.waited <= self.patience
        return "waiting_for_gap" if stood < seconds(USUAL_WAIT_S) and (first or creeping) else None

    cdef str negotiable_reason(self, Moment now, int64_t stood, bint busy, bint overdue):
        cdef bint parked = now.motion == "parked"
        # In a queue that creeps, or with a speed that wanders at rest, no stop may ever last long enough.
        cdef bint starved = now.creeping and self.waited > self.patience + seconds(2 * USUAL_WAIT_S)
        if stood and not starved and stood < self.standing + (0 if now.sees_controls else self.blind):
            return "standing"
        if busy and not (stood or parked):
            return "high_workload"
        if now.t - self.objected <= self.settling:
            return "settling"
        if parked or stood:
            return "parked" if parked else "stopped"
        return "long_wait" if overdue else "low_workload"

    cdef void wait(self, bint counts) noexcept:
        self.shut = self.t
        if counts:
            self.waited += TICK
            if self.waited > self.patience and self.tolerance < MOST_TOLERANCE:
                self.tolerance *= GROWTH

    cdef str lack_of_calm(self):
        """Why a low message waits, though the gate is open."""
        if self.road_reason == "long_wait" or (self.road_reason == "low_workload" and self.load >= LOW_ACCEPTS):
            return "high_workload"
        return "settling" if self.t - self.shut < seconds(LOW_CALM_S) else None

    cdef room_on_the_road(self, str priority):
        cdef double room = min(self.left, nextafter(ORDINARY_S, 0)) if self.near_junction else self.left
        cdef bint may_begin = self.road_open
        if priority == "low":
            may_begin = self.road_open and not self.lack_of_calm()
        elif priority == "high" and self.road_reason in ("high_workload", "settling", "standing"):
            if self.t - self.objected >= self.settling // 2:
                may_begin = self.stood >= seconds(HIGH_STANDING_S) if self.stood else self.load < HIGH_ACCEPTS
        return room if may_begin else None
