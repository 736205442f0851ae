"""The inner loops of gradient boosting: the best split of some rows, from histograms of only the columns to be tried.

The histograms are sums of integers, so they do not depend on the order in which the rows are added.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from driveload_native.records cimport MISSING

cdef enum:
    MISSING_BIN = 255
    COUNT_BITS = 20
    TOGETHER = 8  # columns in one pass, so that the processor need not wait for a bin that it has just added to

MOST_BINS, MOST_ROWS = MISSING_BIN, (1 << COUNT_BITS) - 1

cdef double LEAST_HESSIAN = 1e-3  # on each side of a split

cdef struct Sums:
    int64_t gradient
    int64_t hessian_and_count  # the count in the low bits, which saves an addition for each row and column

cdef struct Node:
    Sums sums
    double value, lowest, highest

cdef struct Split:
    double gain, left_value, right_value
    int column, bin
    bint missing_left


cdef inline void add(Sums* total, Sums more) noexcept nogil:
    total.gradient += more.gradient
    total.hessian_and_count += more.hessian_and_count


cdef inline int64_t count_of(Sums sums) noexcept nogil:
    return sums.hessian_and_count & ((1 << COUNT_BITS) - 1)


cdef inline uint8_t bin_of(int32_t value, const int32_t* edges, int count) noexcept nogil:
    """A binary search without branches, for which the processor would guess wrongly."""
    cdef int first = 0, half
    while count > 1:
        half = count // 2
        first += half * (edges[first + half - 1] < value)
        count -= half
    return MISSING_BIN if value == MISSING else first


@cython.final
cdef class Splitter:
    cdef readonly object order
    cdef uint32_t[::1] rows, spare
    cdef uint8_t[:, ::1] bins
    cdef int32_t[::1] bin_counts
    cdef const int32_t[::1] directions
    cdef int64_t[:, ::1] by_row, in_order
    cdef double gradient_unit, hessian_unit, penalty
    cdef int64_t fewest

    def __cinit__(
        self, const int32_t[:, :] values not None, edges, const int32_t[::1] directions not None, int64_t fewest,
        double penalty,
    ):
        cdef Py_ssize_t row, column, count = values.shape[0]
        cdef const int32_t[::1] own
        if not (0 < count <= MOST_ROWS and len(edges) == directions.shape[0] == values.shape[1] and fewest > 0):
            raise ValueError(f"boosting takes 1 to {MOST_ROWS} rows, and edges and a direction for each column")
        self.directions, self.fewest, self.penalty = directions, fewest, penalty
        self.order = np.arange(count, dtype=np.uint32)
        self.rows, self.spare = self.order, np.empty(count, np.uint32)
        self.order.flags.writeable = False
        self.by_row, self.in_order = np.zeros((2, count, 2), np.int64)
        self.bins, self.bin_counts = np.empty((len(edges), count), np.uint8), np.empty(len(edges), np.int32)
        for column in range(len(edges)):
            own = np.append(edges[column], 0).astype(np.int32)  # so that it is never empty
            if own.shape[0] > MISSING_BIN:
                raise ValueError(f"a column can have at most {MOST_BINS} bins")
            self.bin_counts[column] = own.shape[0]
            for row in range(count):
                self.bins[column, row] = bin_of(values[row, column], &own[0], own.shape[0])

    def begin_tree(self, const float[::1] gradients not None, const float[::1] hessians not None):
        cdef Py_ssize_t row, count = self.rows.shape[0]
        cdef double gradient_total = 1, hessian_total = 1
        if not gradients.shape[0] == hessians.shape[0] == count:
            raise ValueError("each row needs a gradient and a hessian")
        for row in range(count):
            gradient_total += fabs(gradients[row])
            hessian_total += fabs(hessians[row])
        if not gradient_total + hessian_total < 1e30:
            raise ValueError("the gradients and hessians must be finite")
        self.gradient_unit, self.hessian_unit = gradient_total / 2.0**62, hessian_total / 2.0 ** (62 - COUNT_BITS)
        cdef double per_gradient = 1 / self.gradient_unit, per_hessian = 1 / self.hessian_unit
        for row in range(count):
            self.rows[row] = row
            self.by_row[row, 0] = <int64_t>(gradients[row] * per_gradient)
            self.by_row[row, 1] = <int64_t>(fabs(hessians[row]) * per_hessian + 0.5) << COUNT_BITS | 1

    def best_split(
        self, Py_ssize_t start, Py_ssize_t stop, const Py_ssize_t[::1] columns not None, double value, double lowest,
        double highest,
    ):
        cdef Node node = Node(Sums(0, 0), value, lowest, highest)
        cdef Split best = Split(0, 0, 0, -1, 0, False)
        cdef Sums histograms[TOGETHER][MISSING_BIN + 1]
        cdef const uint8_t* bins[TOGETHER]
        cdef Sums* sums = <Sums*>&self.in_order[0, 0]
        cdef Py_ssize_t i, first = 0, place, count = columns.shape[0]
        self.check(start, stop)
        for i in range(count):
            self.check_column(columns[i])
        with nogil:
            for i in range(stop - start):
                sums[i] = (<const Sums*>&self.by_row[0, 0])[self.rows[start + i]]
                add(&node.sums, sums[i])
            while first < count:
                for place in range(TOGETHER):
                    bins[place] = &self.bins[columns[min(first + place, count - 1)], 0]
                memset(histograms, 0, sizeof(histograms))
                fill(histograms, bins, &self.rows[start], sums, stop - start)
                for place in range(min(<Py_ssize_t>TOGETHER, count - first)):
                    self.try_column(columns[first + place], histograms[place], &node, &best)
                first += TOGETHER
        if best.column < 0:
            return None
        return best.gain, best.column, best.bin, best.missing_left, best.left_value, best.right_value

    def part(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t column, int last_left, bint missing_left):
        cdef Py_ssize_t i, middle = start, others = 0
        cdef uint32_t row
        cdef bint goes_left
        self.check(start, stop)
        self.check_column(column)
        cdef const uint8_t* bins = &self.bins[column, 0]
        cdef uint32_t* rows = &self.rows[0]
        cdef uint32_t* spare = &self.spare[0]
        for i in range(start, stop):
            row = rows[middle] = spare[others] = rows[i]
            goes_left = (bins[row] <= last_left) | (missing_left & (bins[row] == MISSING_BIN))
            middle, others = middle + goes_left, others + 1 - goes_left
        memcpy(rows + middle, spare, others * sizeof(uint32_t))
        return middle

    cdef int check(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start < stop <= self.rows.shape[0]:
            raise IndexError("there are no such rows")
        return 0

    cdef int check_column(self, Py_ssize_t column) except -1:
        if not 0 <= column < self.bins.shape[0]:
            raise IndexError("there is no such column")
        return 0

    cdef void try_column(self, int column, const Sums* histogram, const Node* node, Split* best) noexcept nogil:
        """Missing values are tried on each side. Where these rows have none, they will go with the greater part."""
        cdef Sums left = Sums(0, 0), missing = histogram[MISSING_BIN], with_missing
        cdef int bin
        for bin in range(self.bin_counts[column]):
            if not count_of(histogram[bin]):
                continue
            add(&left, histogram[bin])
            if not count_of(missing):
                self.try_split(column, bin, 2 * count_of(left) > count_of(node.sums), left, node, best)
                continue
            with_missing = left
            add(&with_missing, missing)
            self.try_split(column, bin, False, left, node, best)
            self.try_split(column, bin, True, with_missing, node, best)

    cdef inline void try_split(
        self, int column, int bin, bint missing_left, Sums left, const Node* node, Split* best
    ) noexcept nogil:
        cdef Sums right = Sums(node.sums.gradient - left.gradient, node.sums.hessian_and_count - left.hessian_and_count)
        if min(count_of(left), count_of(right)) < self.fewest:
            return
        cdef double left_hessian = (left.hessian_and_count >> COUNT_BITS) * self.hessian_unit
        cdef double right_hessian = (right.hessian_and_count >> COUNT_BITS) * self.hessian_unit
        cdef double left_gradient = left.gradient * self.gradient_unit
        cdef double right_gradient = right.gradient * self.gradient_unit
        cdef double left_value = min(max(-left_gradient / (left_hessian + self.penalty), node.lowest), node.highest)
        cdef double right_value = min(max(-right_gradient / (right_hessian + self.penalty), node.lowest), node.highest)
        cdef double gain = left_gradient * (node.value - left_value) + right_gradient * (node.value - right_value)
        if gain > best.gain and min(left_hessian, right_hessian) >= LEAST_HESSIAN:
            if self.directions[column] * (right_value - left_value) >= 0:
                best[0] = Split(gain, left_value, right_value, column, bin, missing_left)


cdef inline void fill(
    Sums[MISSING_BIN + 1]* histograms, const uint8_t** bins, const uint32_t* rows, const Sums* sums, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, place
    cdef uint32_t row
    cdef Sums own
    for i in range(count):
        row, own = rows[i], sums[i]
        for place in range(TOGETHER):
            add(&histograms[place][bins[place][row]], own)
