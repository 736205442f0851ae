# The channels that the kernels know by position, as driveload.core.channels.BUILT_IN orders them.

from libc.stdint cimport uint64_t

from driveload_native.fixed cimport trailing_zeros

# A bit for each channel. It is aligned as a 64-bit number is, so that records need no padding.
cdef extern from *:
    "typedef unsigned __int128 ChannelSet __attribute__((aligned(8)));"
    ctypedef unsigned long long ChannelSet

cdef enum:
    SPEED
    STEERING_ANGLE
    STEERING_RATE
    ACCELERATOR
    BRAKE
    LATERAL_ACCEL
    YAW_RATE
    GEAR
    PARKING_BRAKE
    AUTOMATION
    LANE_KEEPING

cdef enum:
    GAZE_X = 15
    GAZE_Y = 16
    PUPIL_LEFT = 17
    PUPIL_RIGHT = 18
    HEADING = 22
    TRACTION_CONTROL = 28
    GAZE_LOST = 36
    GAZE_OFFSET_X = 37
    GAZE_OFFSET_Y = 38
    OFF_ROAD = 40
    ROAD = 48
    SPEED_LIMIT = 49
    JUNCTION_M = 50
    ABS = 51
    LONGITUDINAL_ACCEL = 52
    TURN_SIGNAL = 53
    HEADWAY = 54
    PATH_ACCEL = 55
    PATH_TURN_RATE = 56
    PATH_LATERAL_ACCEL = 57
    SPEED_BELOW_PEAK = 58
    STANDING_TIME = 59
    STEADY_TIME = 60
    JUNCTION_S = 61
    SPEAKING = 63
    HEAD_YAW = 93
    EYE_CLOSURE = 95

cdef enum:
    MAX_CHANNELS = 128
    UNIT = 1000  # steps in one unit of a driving signal

cdef enum:
    PARK = -2
    REVERSE = -1
    NEUTRAL = 0

cdef enum:
    SECOND = 1000000000
    TICK = 100000000
    TICKS_PER_SECOND = 10


cdef inline ChannelSet bit(int channel) noexcept nogil:
    return (<ChannelSet>1) << channel


cdef inline int first_of(ChannelSet channels) noexcept nogil:
    """The set must not be empty."""
    return trailing_zeros(<uint64_t>channels) if <uint64_t>channels else 64 + trailing_zeros(<uint64_t>(channels >> 64))
