"""What every family of model offers: a row of features in, one integer out."""

import numpy as np

from driveload_native.records cimport address_of


cdef class Evaluator:
    cdef int64_t evaluate(self, const int32_t* inputs) noexcept nogil:
        return 0

    cdef void apportion(self, const int32_t* inputs, int64_t* shares) noexcept nogil:
        """Adds to `shares` how much of the answer is owed to each input."""

    def sum_of(self, row, positions):
        cdef int32_t inputs[MAX_INPUTS]
        cdef Py_ssize_t i, count = 0, known = 0
        cdef const int32_t* values = <const int32_t*>address_of(row, sizeof(int32_t), &known)
        cdef const Py_ssize_t* at = <const Py_ssize_t*>address_of(positions, sizeof(Py_ssize_t), &count)
        if count != self.size:
            raise ValueError(f"expected {self.size} positions, not {count}")
        for i in range(count):
            if not 0 <= at[i] < known:
                raise IndexError("no such value")
            inputs[i] = values[at[i]]
        return self.evaluate(inputs)

    def sums(self, const int32_t[:, ::1] inputs):
        if inputs.shape[1] != self.size:
            raise ValueError(f"expected {self.size} inputs in a row, not {inputs.shape[1]}")
        result = np.empty(inputs.shape[0], np.int64)
        cdef int64_t[::1] sums = result
        cdef Py_ssize_t row
        with nogil:
            for row in range(inputs.shape[0]):
                sums[row] = self.evaluate(&inputs[row, 0])
        return result
