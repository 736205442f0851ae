"""Each feature in deviations of the driver's own, from their earlier drives and from this one's last minutes."""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from driveload_native.fixed cimport clamp
from driveload_native.records cimport MISSING, address_of
from driveload_native.roots cimport root

cdef enum:
    MOST = 128
    ONE = 256  # a deviation, and the parts of a step in which the recent mean is kept
    FARTHEST = 8 * ONE
    LARGEST = 1 << 22  # with MEMORY, the sum of squares stays inside 64 bits
    # In seconds:
    FEWEST = 15  # for a mean and a spread
    ENOUGH = 240  # from here on a drive leaves the norm alone, or a long task would become normal
    RENEWAL = 1800  # but for once in this long
    MEMORY = 4 * 3600  # at which all that was learnt counts half
    RECENT = 300
    HEAD_START = 10  # that the norm has in the recent mean

DEVIATION, ENOUGH_SECONDS = ONE, ENOUGH

cdef struct Norm:
    int64_t seconds
    int64_t total
    int64_t squares
    int64_t floor
    int64_t used_seconds  # that `mean` and `spread` rest on
    int64_t newer_seconds
    int64_t mean
    int64_t spread
    int64_t recent
    int64_t recent_seconds


cdef inline void renew(Norm* norm) noexcept nogil:
    norm.used_seconds, norm.newer_seconds = norm.seconds, 0
    if norm.seconds:
        norm.mean = norm.total // norm.seconds
        norm.spread = root(
            max(norm.squares - norm.mean * (2 * norm.total - norm.seconds * norm.mean), 0) // norm.seconds
            + norm.floor * norm.floor
        )


cdef inline void learn(Norm* norm, int64_t value) noexcept nogil:
    if norm.seconds >= MEMORY:
        norm.seconds, norm.total, norm.squares = norm.seconds // 2, norm.total // 2, norm.squares // 2
    norm.seconds += 1
    norm.total += value
    norm.squares += value * value
    norm.newer_seconds += 1
    if norm.used_seconds < ENOUGH or norm.newer_seconds >= RENEWAL:
        renew(norm)
    norm.recent_seconds = min(norm.recent_seconds + 1, RECENT)
    norm.recent += (value * ONE - norm.recent) // norm.recent_seconds


@cython.final
cdef class SpreadNorms:
    cdef Norm norms[MOST]
    cdef int size

    def __cinit__(self, floors, sums):
        if not 0 < len(floors) == len(sums) <= MOST:
            raise ValueError(f"there can be 1 to {MOST} features, each with a floor")
        cdef Norm* norm
        for floor, (seconds, total, squares) in zip(floors, sums):
            largest = int(LARGEST)
            if not 0 < floor <= largest:
                raise ValueError("a floor is impossible")
            norm = &self.norms[self.size]
            norm.floor = floor
            if 0 < seconds <= MEMORY and abs(total) <= seconds * largest and 0 <= squares <= seconds * largest**2:
                norm.seconds, norm.total, norm.squares = seconds, total, squares
                renew(norm)
                norm.recent, norm.recent_seconds = norm.mean * ONE, HEAD_START
            self.size += 1

    def most_seconds(self):
        cdef int64_t most = 0
        for i in range(self.size):
            most = max(most, self.norms[i].seconds)
        return most

    def sums(self):
        return [[self.norms[i].seconds, self.norms[i].total, self.norms[i].squares] for i in range(self.size)]

    def step(self, row, bint learns=True):
        cdef Py_ssize_t count
        cdef const int32_t* values = <const int32_t*>address_of(row, sizeof(int32_t), &count)
        if count != self.size:
            raise ValueError(f"expected {self.size} values")
        result = np.empty(2 * self.size, np.int32)
        return result, self.take(values, learns, <int32_t*>address_of(result, sizeof(int32_t), &count, True))

    def steps(self, const int32_t[:, ::1] rows not None, learns):
        if rows.shape[1] != self.size or len(learns) != rows.shape[0]:
            raise ValueError(f"expected rows of {self.size} values, and whether each is learnt from")
        result = np.empty((rows.shape[0], 2 * self.size), np.int32)
        cdef int32_t[:, ::1] out = result
        cdef Py_ssize_t row
        for row in range(rows.shape[0]):
            self.take(&rows[row, 0], learns[row], &out[row, 0])
        return result

    cdef int64_t take(self, const int32_t* values, bint learns, int32_t* out) noexcept:
        cdef int64_t value, seconds = 0, present = 0
        cdef Norm* norm
        cdef int i
        for i in range(self.size):
            out[i] = out[self.size + i] = MISSING
            if values[i] == MISSING:
                continue
            norm, value = &self.norms[i], clamp(values[i], -LARGEST, LARGEST)
            if learns:
                learn(norm, value)
            if norm.used_seconds >= FEWEST:
                out[i] = clamp((value - norm.mean) * ONE // norm.spread, -FARTHEST, FARTHEST)
                out[self.size + i] = clamp((value * ONE - norm.recent) // norm.spread, -FARTHEST, FARTHEST)
                seconds += min(norm.used_seconds, ENOUGH)
                present += 1
        return seconds // present if present else 0


def presence(row, Py_ssize_t count):
    cdef Py_ssize_t i, size
    cdef char there[MOST]
    cdef const int32_t* values = <const int32_t*>address_of(row, sizeof(int32_t), &size)
    if not 0 <= count <= min(size, <Py_ssize_t>MOST):
        raise ValueError("there are not so many values")
    for i in range(count):
        there[i] = values[i] != MISSING
    return there[:count]
