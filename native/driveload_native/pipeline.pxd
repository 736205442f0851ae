cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from driveload_native.channels cimport ChannelSet
from driveload_native.copies cimport Copies
from driveload_native.decoder cimport Decoder
from driveload_native.detectors cimport Detectors
from driveload_native.features cimport Features
from driveload_native.filter cimport Filter
from driveload_native.frozen cimport FrozenWatch
from driveload_native.frozen_eyes cimport EyeWatch
from driveload_native.level cimport Level
from driveload_native.manoeuvres cimport Manoeuvres
from driveload_native.path cimport Path
from driveload_native.records cimport Frame, Sample
from driveload_native.route cimport RouteChannels
from driveload_native.signals cimport Motion, Signals

cdef struct Reading:
    int32_t p_high
    int16_t shown  # as it is published
    int8_t level
    int8_t motion
    ChannelSet seen
    ChannelSet fresh
    ChannelSet frozen
    ChannelSet informing

cdef struct Inputs:
    const Frame* frames
    const Frame* frames_end
    const Sample* samples
    const Sample* samples_end


@cython.final
cdef class SpanInputs:
    cdef tuple arrays  # keeps their memory
    cdef Py_ssize_t count
    cdef const int64_t* ticks
    cdef const int64_t* frame_ends
    cdef const int64_t* sample_ends
    cdef Inputs whole

    cdef inline Inputs of_tick(self, Py_ssize_t i) noexcept nogil:
        return Inputs(
            self.whole.frames + (self.frame_ends[i - 1] if i else 0),
            self.whole.frames + self.frame_ends[i],
            self.whole.samples + (self.sample_ends[i - 1] if i else 0),
            self.whole.samples + self.sample_ends[i],
        )


@cython.final
cdef class Pipeline:
    cdef Decoder decoder
    cdef Signals signals
    cdef readonly Copies copies
    cdef FrozenWatch watch
    cdef EyeWatch eyes
    cdef Features features
    cdef public Filter filter  # None where only features are wanted, and so is the level
    cdef public Level level
    cdef public bint may_have_level
    cdef Detectors detectors
    cdef readonly RouteChannels route
    cdef Path path
    cdef readonly Manoeuvres manoeuvres
    cdef ChannelSet regular  # the channels that are at fault when they are empty
    cdef int64_t next_t
    cdef int64_t manual_ticks
    cdef int64_t steady_since
    cdef int32_t steady_speed
    cdef Reading reading

    cdef void advance(self, int64_t t, Inputs inputs) noexcept nogil
    cdef void tick(self, Inputs inputs) noexcept nogil
    cdef void take(self, Inputs* inputs, int64_t until) noexcept nogil
    cdef void add(self, const Sample* sample, const Sample* end) noexcept nogil
    cdef void arrive(self, const Sample* sample, const Sample* end) noexcept nogil
    cdef void detect(self, const Sample* sample, const Sample* end) noexcept nogil
    cdef void take_frames(self, Inputs* inputs, int64_t until) noexcept nogil
    cdef void take_samples(self, Inputs* inputs, int64_t until) noexcept nogil
    cdef void learn_norm(self, int64_t t, Motion motion) noexcept nogil
    cdef void follow_level(self, int64_t t) noexcept nogil
