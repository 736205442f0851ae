"""The fields of many states, each as its values and the number of ticks that each lasted."""

from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject


def field_runs(spells, tuple fields not None):
    cdef list values = [[] for _ in fields], starts = [[] for _ in fields], own
    cdef Py_ssize_t place, count = 0
    cdef PyObject* found
    for state, ticks in spells:
        for place in range(len(fields)):
            found = PyDict_GetItem(<dict?>state, fields[place])
            value, own = None if found == NULL else <object>found, values[place]
            if not count or value is not own[len(own) - 1]:
                own.append(value)
                (<list>starts[place]).append(count)
        count += <Py_ssize_t>ticks
    return [(values[place], lengths_of(starts[place], count)) for place in range(len(fields))] if count else []


cdef list lengths_of(list starts, Py_ssize_t end):
    starts.append(end)
    return [<Py_ssize_t>starts[i + 1] - <Py_ssize_t>starts[i] for i in range(len(starts) - 1)]
