"""The filter's recursion and the level on their own, so that training fits the ones that the car runs."""

import numpy as np

from driveload_native.hysteresis cimport Hysteresis, is_high

CERTAIN = ONE
EVIDENCE_PER_BIT = 1 << EVIDENCE_BITS


def levels(const double[:] p_high, const double[:] low_below, const double[:] high_from, int64_t spell):
    if not p_high.shape[0] == low_below.shape[0] == high_from.shape[0]:
        raise ValueError("each step needs its two thresholds")
    cdef Hysteresis hysteresis = Hysteresis(False, False, 0)
    result = np.empty(p_high.shape[0], np.uint8)
    cdef unsigned char[::1] high = result
    cdef Py_ssize_t i
    for i in range(p_high.shape[0]):
        high[i] = is_high(&hysteresis, i, p_high[i] < low_below[i], p_high[i] >= high_from[i], spell)
    return result.view(bool)


def forward(const int64_t[::1] evidence, int64_t rise, int64_t fall):
    cdef Chain chain
    set_transitions(&chain, rise, fall)
    restart(&chain)
    cdef Py_ssize_t i, steps = evidence.shape[0]
    result = np.empty(steps, np.int32)
    cdef int32_t[::1] posteriors = result
    with nogil:
        for i in range(steps):
            update(&chain, evidence[i])
            posteriors[i] = p_high(&chain)
    return result


def forward_steered(const int64_t[::1] evidence, const int64_t[::1] rows, const int64_t[:, ::1] transitions, int steps):
    if rows.shape[0] != evidence.shape[0] or transitions.shape[1] != 2 or not transitions.shape[0] or steps < 1:
        raise ValueError("each stretch needs a step, its evidence, and a row of two transitions")
    cdef Chain chain
    set_transitions(&chain, transitions[0, 0], transitions[0, 1])
    restart(&chain)
    result = np.empty(evidence.shape[0], np.int32)
    cdef int32_t[::1] posteriors = result
    cdef Py_ssize_t i, _step
    for i in range(evidence.shape[0]):
        if not 0 <= rows[i] < transitions.shape[0]:
            raise ValueError(f"there is no row {rows[i]} of transitions")
        set_transitions(&chain, transitions[rows[i], 0], transitions[rows[i], 1])
        update(&chain, evidence[i])
        posteriors[i] = p_high(&chain)
        for _step in range(steps - 1):
            update(&chain, evidence[i])
    return result
