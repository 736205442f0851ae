"""Hides each window of the controls that has a manoeuvre or an assistant's driving in it."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport abs

import numpy as np

from driveload_native.records cimport MISSING, address_of

# What comes before the features in a row.
cdef enum:
    SPEED
    STEERING_ANGLE
    AUTOMATION
    LANE_KEEPING
    SITUATION


@cython.final
cdef class Cruising:
    cdef const int32_t[::1] wheel_needs, pedals_need
    cdef int32_t slowest, farthest, longest
    cdef int32_t wheel_s, pedals_s
    cdef bint automation, lane_keeping

    def __cinit__(
        self, const int32_t[::1] wheel_needs not None, const int32_t[::1] pedals_need not None, int32_t longest,
        int32_t slowest, int32_t farthest,
    ):
        if wheel_needs.shape[0] != pedals_need.shape[0]:
            raise ValueError("each feature needs its seconds of the wheel and of the pedals")
        self.wheel_needs, self.pedals_need = wheel_needs, pedals_need
        self.longest, self.slowest, self.farthest = longest, slowest, farthest

    @property
    def settled(self):
        return self.wheel_s == self.pedals_s == self.longest

    def step(self, row, bint moving):
        cdef Py_ssize_t i, count
        cdef const int32_t* values = <const int32_t*>address_of(row, sizeof(int32_t), &count)
        if count != SITUATION + self.wheel_needs.shape[0]:
            raise ValueError("expected the situation, and a value for each feature")
        self.follow(values, moving)
        result = np.empty(self.wheel_needs.shape[0], np.int32)
        cdef int32_t* shown = <int32_t*>address_of(result, sizeof(int32_t), &count, True)
        for i in range(count):
            if self.wheel_needs[i] > self.wheel_s or self.pedals_need[i] > self.pedals_s:
                shown[i] = MISSING
            else:
                shown[i] = values[SITUATION + i]
        return result

    cdef void follow(self, const int32_t* now, bint moving) noexcept:
        # An assistant that was last heard to be on is taken to be on still.
        self.automation = self.automation if now[AUTOMATION] == MISSING else now[AUTOMATION] != 0
        self.lane_keeping = self.lane_keeping if now[LANE_KEEPING] == MISSING else now[LANE_KEEPING] != 0
        cdef bint straight = now[STEERING_ANGLE] == MISSING or abs(now[STEERING_ANGLE]) < self.farthest
        cdef bint cruising = moving and straight and not MISSING < now[SPEED] < self.slowest
        self.wheel_s = min(self.wheel_s + 1, self.longest) if cruising and not self.lane_keeping else 0
        self.pedals_s = min(self.pedals_s + 1, self.longest) if cruising and not self.automation else 0
