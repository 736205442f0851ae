"""States as lines of JSON, exactly as `json.dumps` writes them.

Most of a state's fields stay the same for many ticks, so the text of each is kept. That relies on a published value
being replaced, and never changed in place.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from cpython.exc cimport PyErr_Clear
from libc.math cimport fabs, isnan, rint
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import json

from driveload_native.channels cimport SECOND
from driveload_native.digits cimport MAX_NUMBER, fixed_point
from driveload_native.records cimport address_of

cdef extern from "Python.h":  # only the stable interface, for which the board's wheel is built
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*)

cdef enum:
    DECIMALS = 4  # to which a state's numbers are rounded
    STEPS = 10_000
    LARGEST = 1_000_000_000  # so that a number has under 15 digits, and they are then the shortest that give it
    DEEPEST = 16


@cython.final
cdef class JsonLines:
    cdef bytearray text
    cdef Py_ssize_t size
    cdef list keys, values, texts  # of each field of the latest line

    def __cinit__(self):
        self.text, self.keys, self.values, self.texts = bytearray(), [], [], []

    def line_of(self, dict state not None):
        self.size = 0
        self.add_fields(state)
        self.add(b"}\n", 2)
        return self.text_from(0)

    def lines_of(self, states, lengths, ticks, p_high, int64_t every, bytes ending not None):
        cdef Py_ssize_t count, size, row = 0, start
        cdef const int64_t* times = <const int64_t*>address_of(ticks, sizeof(int64_t), &count)
        cdef const double* chances = <const double*>address_of(p_high, sizeof(double), &size)
        cdef bytes rest
        if not (every > 0 and min(lengths, default=0) >= 0 and count == size == sum(lengths)):
            raise ValueError("each tick needs a state and a probability")
        self.size = 0
        for state, length in zip(states, lengths):
            start = self.size
            self.add_fields(<dict?>state)
            rest = self.text_from(start).split(b", ", 2)[2] + ending  # all that follows `t` and `p_high`
            self.size = start
            for _ in range(<Py_ssize_t>length):
                if times[row] % every == 0:
                    self.add_beginning(times[row], chances[row])
                    self.add(rest, len(rest))
                row += 1
        return self.text_from(0)

    cdef bytes text_from(self, Py_ssize_t start):
        return PyByteArray_AsString(self.text)[start : self.size]

    cdef int add_beginning(self, int64_t t, double p_high) except -1:
        self.add(b'{"t": ', 6)
        self.add_number(t / <double>SECOND)
        self.add(b', "workload": {"p_high": ', 25)
        if isnan(p_high):
            self.add(b"null", 4)
        else:
            self.add_number(p_high)
        return self.add(b", ", 2)

    cdef int add_number(self, double number) except -1:
        return self.add_rounded(number) if is_rounded(number) else self.add_value(number, 0)

    cdef int add_fields(self, dict state) except -1:
        cdef Py_ssize_t place = 0, start
        cdef bytes known
        if len(state) != len(self.keys):
            self.keys, self.values, self.texts = [None] * len(state), [None] * len(state), [None] * len(state)
        self.add(b"{", 1)
        for key, value in state.items():
            if value is self.values[place] and key is self.keys[place]:
                known = self.texts[place]
                self.add(known, len(known))
            else:
                start = self.size
                self.add_field(place, key, value, 0)
                self.texts[place] = self.text_from(start)
                self.keys[place], self.values[place] = key, value
            place += 1
        return 0

    cdef inline char* room(self, Py_ssize_t size) except NULL:
        if self.size + size > len(self.text):
            PyByteArray_Resize(self.text, 2 * (self.size + size))
        return PyByteArray_AsString(self.text) + self.size

    cdef inline int add(self, const char* text, Py_ssize_t size) except -1:
        memcpy(self.room(size), text, size)
        self.size += size
        return 0

    cdef int add_field(self, Py_ssize_t place, key, value, int depth) except -1:
        if not isinstance(key, str):
            raise TypeError(f"a key must be text, not {type(key).__name__}")
        self.add(b", ", 2 if place else 0)
        self.add_value(key, depth)
        self.add(b": ", 2)
        return self.add_value(value, depth)

    cdef int add_value(self, value, int depth) except -1:
        """What is rare, such as text that needs escapes, is left to the library."""
        cdef Py_ssize_t place = 0
        cdef bytes text
        cdef const char* letters = plain_letters(value) if type(value) is str else NULL
        if letters:
            self.add(b'"', 1)
            self.add(letters, len(<str>value))
            return self.add(b'"', 1)
        if type(value) is float and is_rounded(value):
            return self.add_rounded(value)
        if type(value) is dict and depth < DEEPEST:
            self.add(b"{", 1)
            for key, each in (<dict>value).items():
                self.add_field(place, key, each, depth + 1)
                place += 1
            return self.add(b"}", 1)
        if type(value) is list and depth < DEEPEST:
            self.add(b"[", 1)
            for place, each in enumerate(<list>value):
                self.add(b", ", 2 if place else 0)
                self.add_value(each, depth + 1)
            return self.add(b"]", 1)
        if value is None or type(value) is bool:
            text = b"null" if value is None else b"true" if value else b"false"
        else:
            text = (str(value) if type(value) is int else json.dumps(value)).encode()
        return self.add(text, len(text))

    cdef int add_rounded(self, double number) except -1:
        cdef int64_t steps = <int64_t>rint(number * STEPS)
        cdef char* start = self.room(2 * MAX_NUMBER)
        self.size += fixed_point(start, steps, DECIMALS) - start
        return self.add(b".0", 0 if steps % STEPS else 2)


cdef inline const char* plain_letters(str text) noexcept:
    """NULL unless it is ASCII that needs no escape."""
    cdef Py_ssize_t i, size
    cdef const char* letters = PyUnicode_AsUTF8AndSize(text, &size)
    if not letters:  # half of a surrogate pair
        PyErr_Clear()
        return NULL
    for i in range(size):
        if not c' ' <= letters[i] <= c'~' or letters[i] in b'"\\':
            return NULL
    return letters


cdef inline bint is_rounded(double number) noexcept:
    """Not zero, which has two signs."""
    return 0 < fabs(number) < LARGEST and rint(number * STEPS) / STEPS == number
