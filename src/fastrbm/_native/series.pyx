"""The copying around a forecast: rows to a grid of steps, steps to windows, members to a mean."""

import numpy as np

from libc.math cimport NAN, fabs, isfinite, isnan, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from fastrbm._native.runtime cimport all_finite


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


def windows_at(
    const double[:, ::1] table not None, const int64_t[::1] origins not None, int lags, int first,
    int stop,
):
    """A row for each origin: see `read_window`."""
    cdef int64_t row, width = (<int64_t> stop - first) * (table.shape[1] - 1) + lags
    cdef double[:, ::1] out = np.empty((origins.shape[0], width))
    for row in range(origins.shape[0]):
        read_window(
            &table[0, 0], table.shape[0], table.shape[1], origins[row], lags, first, stop,
            &out[row, 0],
        )
    return out.base


def blank_gaps(double[:, ::1] windows not None):
    """Set the rows that are not finite to 0, and return which they were."""
    cdef uint8_t[::1] has_gap = np.zeros(windows.shape[0], np.uint8)
    cdef int64_t row, j
    cdef int64_t width = windows.shape[1]
    for row in range(0 if all_finite(windows.base) else windows.shape[0]):
        j = 0
        while j < width and isfinite(windows[row, j]):
            j += 1
        has_gap[row] = j < width
        if j < width:
            memset(&windows[row, 0], 0, width * sizeof(double))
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


def pool(
    const double[:, ::1] outputs not None,
    const double[:, ::1] windows not None,
    const uint8_t[::1] has_gap not None,
    const double[::1] latest not None,
):
    """The mean forecast of each row, and its three doubts: 1, the members' deviation, and how far
    the mean is from the latest known value."""
    cdef int64_t n_rows = outputs.shape[0], n = outputs.shape[1], row, member
    if not (n_rows == windows.shape[0] == has_gap.shape[0] == latest.shape[0] and windows.shape[1]):
        raise ValueError("The outputs do not match the windows.")
    cdef double[::1] means = np.empty(n_rows)
    cdef double[:, ::1] doubts = np.empty((n_rows, 3))
    cdef double last, mean, squares, share = 1.0 / n
    for row in range(n_rows):
        last, squares = windows[row, windows.shape[1] - 1], 0
        means[row] = mean = NAN if has_gap[row] else mean_forecast(&outputs[row, 0], n, last)
        for member in range(n):
            squares += (member_forecast(&outputs[row, 0], member, last) - mean) ** 2
        doubts[row, 0], doubts[row, 1] = 1, sqrt(squares * share)
        doubts[row, 2] = fabs(mean - latest[row])
    return means.base, doubts.base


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
