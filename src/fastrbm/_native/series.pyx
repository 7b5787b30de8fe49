"""The copying around a forecast: rows to a grid of steps, steps to windows, members to a mean."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN, fabs, isfinite, isnan, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from fastrbm._native.arrays cimport to_fill, to_indices, to_read, to_write
from fastrbm._native.runtime cimport all_finite

cdef object empty = np.empty, ndarray = np.ndarray, DOUBLE = np.dtype(float)


def spread_rows(
    const double[:, ::1] values not None,
    const int64_t[::1] steps not None,
    int64_t margin,
    int64_t max_gap,
):
    """The table and the places of a `Grid`."""
    cdef int64_t n = values.shape[0], width = values.shape[1], place = margin, k, row, j, n_missing
    if not (steps.shape[0] == n > 0 < width and 0 <= margin < 2**20 and 0 <= max_gap < 2**20):
        raise ValueError("The steps do not match the rows.")
    cdef const int64_t[::1] order = steps.base.argsort(kind="stable")
    cdef int64_t[::1] places = np.empty(n, np.int64)
    for k in range(n):
        if k:
            place += max(0, min(steps[order[k]] - steps[order[k - 1]], margin + max_gap + 1))
        places[order[k]] = place
    cdef double[:, ::1] table = np.empty((place + margin + 1, width))
    table.base.fill(NAN)
    for row in range(n):
        memcpy(&table[places[row], 0], &values[row, 0], width * sizeof(double))
    for j in range(width if max_gap else 0):
        n_missing = 0
        for row in range(1, table.shape[0]):
            n_missing = n_missing + 1 if isnan(table[row, j]) else 0
            if 0 < n_missing <= max_gap:
                table[row, j] = table[row - 1, j]
    return table.base, places.base


cdef int copy_end(array, int64_t n, double *to, int64_t width) except -1:
    """The last n rows of a vector or a matrix, as columns of a table of that width."""
    cdef Py_buffer view
    PyObject_GetBuffer(array if array.dtype is DOUBLE else array[-n:].astype(float), &view, PyBUF_STRIDES)
    cdef char *start = <char *> view.buf + (view.shape[0] - n) * view.strides[0]
    cdef int64_t row, j, across = view.strides[view.ndim - 1]
    for row in range(n):
        for j in range(view.shape[1] if view.ndim == 2 else 1):
            memcpy(to + row * width + j, start + row * view.strides[0] + j * across, sizeof(double))
    PyBuffer_Release(&view)
    return 0


def last_rows(X, y, int64_t n):
    """Those of the table [y, X], or None unless both are plain arrays that end in n finite rows."""
    for array in (y,) if X is None else (y, X):
        if type(array) is not ndarray or not (array.dtype is DOUBLE or array.dtype.kind in "biuf"):
            return None
    cdef tuple shape = (y.size, 0) if X is None else X.shape
    if len(shape) != 2 or y.shape != shape[:1] or not 0 < n <= shape[0]:
        return None
    cdef int64_t width = 1 + shape[1]
    table = empty((n, width))
    copy_end(y, n, to_fill(table), width)
    if X is not None:
        copy_end(X, n, to_fill(table) + 1, width)
    return table if all_finite(table) else None


cdef inline int read_window(
    const double *table, int64_t n_steps, int64_t width, int64_t origin, int64_t lags,
    int64_t first, int64_t stop, double *out,
) except -1:
    """The drivers from `first` to `stop` steps after the origin, and then the series up to it."""
    cdef int64_t step, j
    if not (
        lags > 0
        and first < stop
        and width > 0
        and -min(first, 1 - lags) <= origin <= n_steps - max(stop, 1)
    ):
        raise ValueError("A window reaches past the steps of the series.")
    for j in range(1, width):  # there are seldom as many drivers as steps
        for step in range(stop - first):
            out[step * (width - 1) + j - 1] = table[(origin + first + step) * width + j]
    out += (stop - first) * (width - 1)
    for step in range(lags):
        out[step] = table[(origin + 1 - lags + step) * width]
    return 0


def windows_at(table, origins, int lags, int first, int stop):
    """A row for each origin: see `read_window`."""
    cdef int64_t n_steps, n_columns, row, n = len(origins)
    n_steps, n_columns = table.shape
    cdef const double *values = to_read(table, n_steps, n_columns)
    cdef const int64_t *places = to_indices(origins, n)
    cdef int64_t width = (<int64_t> stop - first) * (n_columns - 1) + lags
    windows = empty((n, width))
    cdef double *out = to_fill(windows)
    for row in range(n):
        read_window(values, n_steps, n_columns, places[row], lags, first, stop, out + row * width)
    return windows


def blank_gaps(windows):
    """Set the rows that are not finite to 0, and return which they were, or None if none was."""
    cdef int64_t n, width, row, j
    n, width = windows.shape
    cdef double *values = to_write(windows, n, width)
    if all_finite(windows):
        return None
    cdef uint8_t[::1] has_gap = empty(n, np.uint8)
    for row in range(n):
        j = 0
        while j < width and isfinite(values[row * width + j]):
            j += 1
        has_gap[row] = j < width
        if j < width:
            memset(values + row * width, 0, width * sizeof(double))
    return has_gap.base


cdef inline double member_forecast(const double *outputs, int64_t member, double last) noexcept:
    """Even members learn the change from the last value of their window."""
    return outputs[member] + (0 if member % 2 else last)


cdef double mean_forecast(const double *outputs, int64_t n_members, double last) noexcept:
    cdef double total = 0
    cdef int64_t member
    for member in range(n_members):
        total += member_forecast(outputs, member, last)
    return total / n_members


def pool(outputs, windows, const uint8_t[::1] has_gap, latest):
    """The mean forecast of each row, and its three doubts: 1, the members' deviation, and how far
    the mean is from the latest known value, which by default ends the window."""
    cdef int64_t n_rows, n, width = windows.shape[1], row, member
    n_rows, n = outputs.shape
    if not width or (has_gap is not None and has_gap.shape[0] != n_rows):
        raise ValueError("The outputs do not match the windows.")
    cdef const double *members = to_read(outputs, n_rows, n)
    cdef const double *inputs = to_read(windows, n_rows, width)
    cdef const double *known = NULL if latest is None else to_read(latest, n_rows)
    means, doubts = empty(n_rows), empty((n_rows, 3))
    cdef double *mean = to_fill(means)
    cdef double *doubt = to_fill(doubts)
    cdef double last, squares
    for row in range(n_rows):
        last, squares = inputs[row * width + width - 1], 0
        mean[row] = NAN if has_gap is not None and has_gap[row] else mean_forecast(members, n, last)
        for member in range(n):
            squares += (member_forecast(members, member, last) - mean[row]) ** 2
        doubt[0], doubt[1] = 1, sqrt(squares / n)
        doubt[2] = fabs(mean[row] - (known[row] if known else last))
        members, doubt = members + n, doubt + 3
    return means, doubts


def simulate(
    job,
    double[:, ::1] window not None,
    double[:, ::1] table not None,
    int lags,
    int first,
    int stop,
    steps,
    double floor,
):
    """Forecast the table's series at each of the steps in turn. `job` answers the one `window`."""
    cdef const double[:, ::1] outputs = job.out
    cdef int64_t step, width = (<int64_t> stop - first) * (table.shape[1] - 1) + lags
    cdef double mean
    if not (window.shape[0] == outputs.shape[0] == 1 and window.shape[1] == width):
        raise ValueError("The window does not match the networks.")
    run = job.run
    for step in steps:
        if not 0 < step < table.shape[0]:
            raise IndexError(f"There is no step {step}.")
        read_window(
            &table[0, 0], table.shape[0], table.shape[1], step - 1, lags, first, stop, &window[0, 0]
        )
        if run(0, 1, 1) is not None:
            raise ValueError("The simulation overflows: its values grow too large.")
        mean = mean_forecast(&outputs[0, 0], outputs.shape[1], window[0, width - 1])
        table[step, 0] = floor if mean < floor else mean
