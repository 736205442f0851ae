"""Frames of up to eight bytes, without the room that CAN FD's need."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from driveload_native.records cimport MAX_PAYLOAD, Frame, address_of

cdef enum:
    CLASSIC_PAYLOAD = 8
    UNUSED = MAX_PAYLOAD - CLASSIC_PAYLOAD

cdef Py_ssize_t SHORT = sizeof(Frame) - UNUSED


def shortened(frames):
    cdef Py_ssize_t i, count, size
    cdef const Frame* whole = <const Frame*>address_of(frames, sizeof(Frame), &count)
    result = np.empty(count * SHORT, np.uint8)
    cdef uint8_t* out = <uint8_t*>address_of(result, 1, &size, True)
    for i in range(count):
        if whole[i].length > CLASSIC_PAYLOAD:
            return None
        memcpy(out + i * SHORT, whole + i, sizeof(Frame) - UNUSED)
    return result


def lengthened(packed, kind):
    cdef Py_ssize_t i, size, count
    cdef const uint8_t* heads = <const uint8_t*>address_of(packed, 1, &size)
    result = np.empty(size // SHORT, kind)
    cdef Frame* out = <Frame*>address_of(result, sizeof(Frame), &count, True)
    if count * SHORT != size:
        raise ValueError("these are not shortened frames of that kind")
    for i in range(count):
        memcpy(out + i, heads + i * SHORT, sizeof(Frame) - UNUSED)
        memset(out[i].data + CLASSIC_PAYLOAD, 0, UNUSED)
    return result
