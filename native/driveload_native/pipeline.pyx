"""One tick, from frames to the posterior and its level, without the GIL or allocation."""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy

import numpy as np

from driveload_native.channels cimport SECOND, SPEED, STEERING_RATE, TICK, TICKS_PER_SECOND, UNIT, bit
from driveload_native.decoder cimport BATCH, MAX_SAMPLES_PER_FRAME
from driveload_native.fixed cimport prefetch
from driveload_native.frozen_eyes cimport EYES, is_alive, withhold_eyes
from driveload_native.history cimport MAX_POINTS
from driveload_native.records cimport address_of
from driveload_native.signals cimport MOVING, PARKED, REVERSING

cdef enum:
    FETCHED_AHEAD = 96  # frames. Those of a long recording are not in the cache, and the work on a tick hides the wait
    # A norm is learnt at a steady speed, where habit shows and the road asks least.
    DRIVING_SPEED = 5 * UNIT
    STEADY_WITHIN = 8 * UNIT
    STEADY_TICKS = 6 * TICKS_PER_SECOND
    # After this many empty ticks every window is empty and the chain has settled, so more would change nothing.
    LONGEST_MEMORY = (MAX_POINTS + 100) * TICKS_PER_SECOND

# numpy has no number as wide as a set of channels, so each is two words, the lower first.
READING = np.dtype(
    [("p_high", "i4"), ("shown", "i2"), ("level", "i1"), ("motion", "i1")]
    + [(name, "u8", 2) for name in ("seen", "fresh", "frozen", "informing")]
)
MOTIONS = (None, "parked", "standing", "reversing", "moving")


@cython.final
cdef class SpanInputs:
    def __cinit__(self, ticks, frames, frame_ends, samples, sample_ends):
        cdef Py_ssize_t i
        self.arrays = ticks, frames, frame_ends, samples, sample_ends
        self.ticks = <const int64_t*>address_of(ticks, sizeof(int64_t), &self.count)
        self.whole = inputs_of(frames, samples)
        self.frame_ends = checked_ends(frame_ends, self.count, self.whole.frames_end - self.whole.frames)
        self.sample_ends = checked_ends(sample_ends, self.count, self.whole.samples_end - self.whole.samples)
        for i in range(self.count):
            check_time(self.ticks[i], self.ticks[i - 1] + 1 if i else 0)


@cython.final
cdef class Pipeline:
    def __cinit__(self, Decoder decoder, Signals signals not None, Features features not None, occasional=()):
        self.decoder, self.signals, self.features = decoder, signals, features
        self.copies = Copies()
        self.regular = ~<ChannelSet>sum({1 << channel for channel in occasional})
        self.route = RouteChannels()
        self.path = Path()
        self.manoeuvres = Manoeuvres(self.path)
        self.watch = FrozenWatch()
        self.detectors = Detectors(())
        self.may_have_level = True

    def set_detectors(self, detectors):
        self.detectors = Detectors(detectors)

    @property
    def latest(self):
        cdef const Reading* now = &self.reading
        return now.p_high, now.motion, as_int(now.seen), as_int(now.fresh), as_int(now.frozen)

    def step(self, int64_t t, frames, samples):
        cdef Inputs inputs = inputs_of(frames, samples)
        check_time(t, self.next_t)
        with nogil:
            self.advance(t, inputs)

    def run(
        self, SpanInputs span not None, Py_ssize_t start, Py_ssize_t stop, int32_t[:, ::1] features_out=None,
        int64_t features_every=TICK, bint until_new_road=False,
    ):
        cdef Py_ssize_t i, size, rows = 0, row = 0, done = 0
        cdef int32_t road = self.route.values[0]
        cdef bint keep_features = features_out is not None and self.features.size > 0
        features_every = max(features_every, TICK)
        if not 0 <= start <= stop <= span.count:
            raise IndexError("the span has no such ticks")
        if start < stop:
            check_time(span.ticks[start], self.next_t)
        for i in range(start, stop if keep_features else start):
            rows += span.ticks[i] % features_every == 0
        if keep_features and (features_out.shape[0], features_out.shape[1]) != (rows, self.features.size):
            raise ValueError("features_out needs a row for each tick that is kept, and a column for each feature")

        result = np.empty(stop - start, READING)
        cdef Reading* readings = <Reading*>address_of(result, sizeof(Reading), &size, True)
        with nogil:
            for i in range(start, stop):
                self.advance(span.ticks[i], span.of_tick(i))
                readings[done] = self.reading
                if keep_features and span.ticks[i] % features_every == 0:
                    memcpy(&features_out[row, 0], self.features.values, self.features.size * sizeof(int32_t))
                    row += 1
                done += 1
                if until_new_road and self.route.values[0] != road:
                    break
        return result if done == size else result[:done]

    cdef void advance(self, int64_t t, Inputs inputs) noexcept nogil:
        """Ticks that were skipped are run empty, so a gap ages everything just as a silent bus does."""
        cdef int64_t unneeded = t - self.next_t - <int64_t>LONGEST_MEMORY * TICK
        if unneeded > 0:
            self.next_t += unneeded - unneeded % SECOND
        if self.next_t < t and self.level is not None:
            self.level.forget()
        while self.next_t < t:
            self.tick(Inputs(NULL, NULL, NULL, NULL))
        self.tick(inputs)
        if self.level is not None:
            self.follow_level(t)

    cdef void follow_level(self, int64_t t) noexcept nogil:
        cdef Reading* now = &self.reading
        cdef ChannelSet informing = now.informing if self.may_have_level else 0
        self.level.update(t, now.p_high, now.seen, now.fresh, informing, now.motion == PARKED)
        now.level, now.shown = self.level.current, self.level.shown

    cdef void tick(self, Inputs inputs) noexcept nogil:
        cdef int64_t t = self.next_t
        cdef Sample rate
        self.next_t += TICK
        if t:
            self.take(&inputs, t - TICK // 2)
            self.features.close_slot(self.signals)
        self.take(&inputs, 9223372036854775807)

        self.signals.expire(t)
        self.reading.frozen = self.watch.check(self.signals.current, self.signals.signals)
        self.signals.withhold(self.reading.frozen)
        if self.signals.seen & EYES:
            self.reading.frozen |= withhold_eyes(&self.eyes, self.signals)
        if self.signals.derive_steering_rate() and self.filter is not None:
            rate = Sample(self.signals.angle_t, STEERING_RATE, self.signals.derived_rate)
            self.filter.arrive(&rate)
        self.route.tick(self.signals)
        self.path.tick(self.signals)
        self.manoeuvres.tick(self.signals)
        if self.detectors.size:
            self.detectors.tick(t, self.signals)
        self.features.close_slot(self.signals)
        self.features.measure(self.signals)

        cdef Motion motion = self.signals.motion()
        self.learn_norm(t, motion)
        self.reading.motion = motion
        self.reading.seen, self.reading.fresh = self.signals.seen & self.regular, self.signals.fresh & self.regular
        if self.filter is not None:
            self.reading.p_high = self.filter.tick(self.features, motion == PARKED)
            self.reading.informing = self.filter.informing

    cdef void take(self, Inputs* inputs, int64_t until) noexcept nogil:
        """Frames and samples stamped up to `until`, merged by time."""
        cdef int64_t before_next_sample
        while inputs.frames != inputs.frames_end and inputs.frames.t <= until:
            self.take_samples(inputs, inputs.frames.t)
            before_next_sample = inputs.samples.t - 1 if inputs.samples != inputs.samples_end else until
            self.take_frames(inputs, min(until, before_next_sample))
        self.take_samples(inputs, until)

    cdef void take_frames(self, Inputs* inputs, int64_t until) noexcept nogil:
        """Up to a batch of them: two tight loops are quicker than a call to the decoder for each frame."""
        cdef Sample decoded[BATCH * MAX_SAMPLES_PER_FRAME]
        cdef const Frame* first = inputs.frames
        cdef const Frame* limit = first + min(inputs.frames_end - first, BATCH)
        cdef const Frame* end = first
        while end != limit and end.t <= until:
            prefetch(&end[FETCHED_AHEAD].data)
            prefetch(&end[FETCHED_AHEAD].t)
            end += 1
        inputs.frames = end
        if self.decoder is not None:
            self.add(decoded, self.decoder.decode_frames(first, end, decoded))

    cdef void take_samples(self, Inputs* inputs, int64_t until) noexcept nogil:
        cdef const Sample* first = inputs.samples
        while inputs.samples != inputs.samples_end and inputs.samples.t <= until:
            inputs.samples += 1
        if inputs.samples != first:
            self.add(first, inputs.samples)

    cdef void add(self, const Sample* sample, const Sample* end) noexcept nogil:
        cdef const Sample* first = sample
        while sample != end:
            if self.signals.has(sample.channel):
                self.signals.add(sample)
            sample += 1
        if self.copies.targets:
            self.copies.take(first, end, self.signals)
        if self.filter is not None and self.filter.per_arrival:
            self.arrive(first, end)
        if (self.detectors.watched | EYES) & self.signals.seen:
            self.detect(first, end)

    cdef void arrive(self, const Sample* sample, const Sample* end) noexcept nogil:
        while sample != end:
            if self.signals.has(sample.channel) and self.signals.is_valid(sample):
                if not self.reading.frozen & bit(sample.channel):
                    self.filter.arrive(sample)
            sample += 1

    cdef void detect(self, const Sample* sample, const Sample* end) noexcept nogil:
        cdef ChannelSet watched = self.detectors.watched | EYES
        cdef bint valid
        while sample != end:
            if self.signals.has(sample.channel) and watched & bit(sample.channel):
                valid = self.signals.is_valid(sample)
                if valid and EYES & bit(sample.channel):
                    valid = is_alive(&self.eyes, sample, self.signals)
                self.detectors.take(sample, valid)
            sample += 1

    cdef void learn_norm(self, int64_t t, Motion motion) noexcept nogil:
        if motion == PARKED or motion == REVERSING or not self.signals.driven_by_hand():
            self.manual_ticks = 0
            return
        self.manual_ticks += 1
        if t % (TICKS_PER_SECOND * TICK):
            return
        cdef int32_t speed = self.signals.current[SPEED]
        if motion != MOVING or speed < DRIVING_SPEED or abs(speed - self.steady_speed) > STEADY_WITHIN:
            self.steady_speed, self.steady_since = max(speed, 0), t
        elif t - self.steady_since >= STEADY_TICKS * <int64_t>TICK:
            self.features.learn(self.manual_ticks, speed)


cdef inline object as_int(ChannelSet channels):
    """Python makes a number of one word much faster than one of two."""
    if channels >> 64:
        return channels
    return <uint64_t>channels


cdef Inputs inputs_of(frames, samples) except *:
    cdef Inputs inputs
    cdef Py_ssize_t count
    inputs.frames = <const Frame*>address_of(frames, sizeof(Frame), &count)
    inputs.frames_end = inputs.frames + count
    inputs.samples = <const Sample*>address_of(samples, sizeof(Sample), &count)
    inputs.samples_end = inputs.samples + count
    return inputs


cdef int check_time(int64_t t, int64_t earliest) except -1:
    if not earliest <= t < (<int64_t>1 << 62) or t % TICK:
        raise ValueError(f"ticks must be rising multiples of {TICK} ns, not {t}")
    return 0


cdef const int64_t* checked_ends(array, Py_ssize_t ticks, Py_ssize_t records) except? NULL:
    cdef Py_ssize_t i, count
    cdef const int64_t* ends = <const int64_t*>address_of(array, sizeof(int64_t), &count)
    if count != ticks:
        raise ValueError("each tick needs one end")
    for i in range(ticks):
        if not (ends[i - 1] if i else 0) <= ends[i] <= records:
            raise ValueError("ends must rise, and stay within the records")
    return ends
