# Whether the driver's ears or eyes are taken.

from libc.math cimport hypot
from libc.stdint cimport INT64_MIN, int32_t, int64_t

from driveload_native.channels cimport (
    EYE_CLOSURE, GAZE_LOST, GAZE_OFFSET_X, GAZE_OFFSET_Y, OFF_ROAD, SECOND, TICK, TICKS_PER_SECOND, UNIT,
)
from driveload_native.records cimport MISSING
from driveload_native.signals cimport Signals

# In seconds:
cdef enum:
    TALK_ENDED_S = 5  # of quiet, after which talk is a new conversation
    TURN_S = 10  # for which the gate stays open once it has waited in vain for a pause
    BROADCAST_S = 120  # of talk without a pause, which is the radio
    CAMERA_FAILED_S = 20  # without eyes, after which it is the camera that is at fault

cdef enum:
    PAUSE = 3 * (SECOND // 2)  # in talk, that a message may use. A shorter one is a breath, or a change of speaker
    HIGH_SOONER = 4  # a high message waits for this part of the time
    BUSY_TICKS = TICKS_PER_SECOND // 2  # of looking away, less the time that the eyes have been back
    LONGEST_DEBT_TICKS = 3 * TICKS_PER_SECOND
    LONG_GLANCE_TICKS = 17  # so that a glance of 2 s holds, though the camera and the ticks clip its ends
    AWAY_DEGREES = 20  # from the road centre, which is well beyond a camera's error
    CLOSED_PERCENT = 80

# Speech waits for a pause in talk, but only for `patience`. Then it has its turn, and after that it waits again.
cdef struct Conversation:
    int64_t patience
    int64_t heard  # when talk last was
    int64_t began  # when it followed the last pause
    int64_t waited
    int64_t used
    bint under_way
    bint holds

cdef struct Glance:
    int64_t ticks
    int64_t unseen_ticks


cdef inline int64_t seconds(int count) noexcept nogil:
    return <int64_t>SECOND * count


cdef inline Conversation no_conversation(int64_t patience) noexcept nogil:
    return Conversation(patience, INT64_MIN // 2, INT64_MIN // 2, 0, 0, False, False)


cdef inline void follow_talk(Conversation* talk, int64_t t, bint talking, bint road_allows) noexcept nogil:
    if not (talking or talk.under_way):
        return
    if t - talk.heard >= seconds(TALK_ENDED_S) or talk.used >= seconds(TURN_S):
        talk.waited = talk.used = 0
    if talking:
        talk.began, talk.heard = t if t - talk.heard >= PAUSE else talk.began, t
    talk.under_way = t - talk.heard < seconds(TALK_ENDED_S)
    talk.holds = t - talk.heard < PAUSE and t - talk.began < seconds(BROADCAST_S) and talk.waited < talk.patience
    if talk.holds:
        talk.waited, talk.used = talk.waited + TICK, 0
    elif road_allows:
        talk.used += TICK


cdef inline bint talk_holds(const Conversation* talk, bint high) noexcept nogil:
    return talk.holds and (not high or HIGH_SOONER * talk.waited <= talk.patience)


cdef inline int32_t or_zero(int32_t value) noexcept nogil:
    return 0 if value == MISSING else value


cdef inline bint eyes_are_busy(int* debt_ticks, Signals signals, bint in_demand) noexcept nogil:
    """Time away from the road is paid off by as much time on it, so a run of glances adds up."""
    cdef bint away = in_demand or or_zero(signals.counting(OFF_ROAD)) or or_zero(signals.counting(GAZE_LOST))
    debt_ticks[0] = min(debt_ticks[0] + 1, <int>LONGEST_DEBT_TICKS) if away else max(debt_ticks[0] - 1, 0)
    return debt_ticks[0] >= BUSY_TICKS


cdef inline Glance no_glance() noexcept nogil:
    return Glance(0, CAMERA_FAILED_S * TICKS_PER_SECOND)  # a head tracker alone never shows the eyes


cdef inline bint looks_away_for_long(Glance* glance, Signals signals) noexcept nogil:
    """By a cabin camera. A head that is turned too far to be found, or shut eyes, count as looking away."""
    cdef double off_centre
    if signals.counting(GAZE_LOST) == 0:
        off_centre = hypot(or_zero(signals.counting(GAZE_OFFSET_X)), or_zero(signals.counting(GAZE_OFFSET_Y)))
        glance.ticks, glance.unseen_ticks = glance.ticks + 1 if off_centre > AWAY_DEGREES * UNIT else 0, 0
    else:
        glance.ticks += 1
        glance.unseen_ticks = 0 if signals.counting(EYE_CLOSURE) >= CLOSED_PERCENT * UNIT else glance.unseen_ticks + 1
    return glance.ticks >= LONG_GLANCE_TICKS and glance.unseen_ticks < CAMERA_FAILED_S * TICKS_PER_SECOND
