"""The workload filter: models of evidence feeding the chain, by the clock or, as the paper has it, by arrival."""

cimport cython
from libc.string cimport memset

from driveload_native.chain cimport p_high, restart, set_transitions
from driveload_native.channels cimport TICKS_PER_SECOND, bit, first_of
from driveload_native.evaluator cimport Evaluator
from driveload_native.features cimport MAX_FEATURES
from driveload_native.records cimport MISSING


cdef int set_up(Part* part, Evaluator evaluator, inputs, int every) except -1:
    if not (len(inputs) == evaluator.size > 0 and 0 < every <= TICKS_PER_SECOND):
        raise ValueError("a model of evidence needs a feature for each input, and to be asked at least once a second")
    part.evaluator, part.size, part.every = <PyObject*>evaluator, evaluator.size, every
    for i, (feature, channel) in enumerate(inputs):
        if not (0 <= feature < MAX_FEATURES and 0 <= channel < MAX_CHANNELS):
            raise ValueError(f"input {i} is of a feature that cannot exist")
        part.features[i], part.channel_bits[i], part.inputs[i] = feature, bit(channel), MISSING
    return 0


cdef inline void weigh(Part* part, const int32_t* values) noexcept nogil:
    cdef ChannelSet informing = 0
    cdef int i
    for i in range(part.size):
        part.inputs[i] = values[part.features[i]]
        if part.inputs[i] != MISSING:
            informing |= part.channel_bits[i]
    if part.countdown == 0 or informing != part.informing:
        part.evidence = (<Evaluator>part.evaluator).evaluate(part.inputs) if informing else 0
    part.countdown = (part.countdown or part.every) - 1
    part.informing = informing


@cython.final
cdef class Filter:
    def __cinit__(self, parts, *, bint per_arrival, int32_t parked_evidence, rise, fall):
        if not 0 < len(parts) <= MAX_PARTS:
            raise ValueError(f"a filter has 1 to {MAX_PARTS} models of evidence")
        self.evaluators = [<Evaluator?>evaluator for evaluator, _, _ in parts]
        for evaluator, inputs, every in parts:
            set_up(&self.parts[self.part_count], evaluator, inputs, every)
            self.part_count += 1
        self.per_arrival, self.parked_evidence = per_arrival, parked_evidence
        memset(self.table_of, -1, sizeof(self.table_of))
        if per_arrival:
            if len(parts) != 1 or not isinstance(parts[0][0], Tables):
                raise ValueError("a filter that steps by arrival has one table for each signal, and nothing else")
            self.arrival_tables = parts[0][0]
            for table, (_, channel) in enumerate(parts[0][1]):
                self.table_of[channel] = table
        set_transitions(&self.chain, rise, fall)
        restart(&self.chain)

    def set_transitions(self, rise, fall):
        set_transitions(&self.chain, rise, fall)

    def evidence_by_channel(self, dict names):
        cdef int64_t shares[MAX_INPUTS]
        cdef Part* part
        totals = {}
        for position in range(self.part_count):
            part = &self.parts[position]
            memset(shares, 0, sizeof(shares))
            (<Evaluator>part.evaluator).apportion(part.inputs, shares)
            for i in range(part.size):
                if shares[i]:
                    name = names[first_of(part.channel_bits[i])]
                    totals[name] = totals.get(name, 0) + shares[i]
        return totals

    cdef int32_t tick(self, Features features, bint parked) noexcept nogil:
        cdef int64_t evidence = 0
        cdef int i
        self.informing = 0
        for i in range(self.part_count):
            weigh(&self.parts[i], features.values)
            evidence += self.parts[i].evidence
            self.informing |= self.parts[i].informing
        if self.per_arrival:
            self.finish_arrival()
        else:
            if self.was_parked and not parked:  # rest says nothing of the drive that follows it
                restart(&self.chain)
            self.was_parked = parked
            update(&self.chain, self.parked_evidence if parked else evidence)
        return p_high(&self.chain)
