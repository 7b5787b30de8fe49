"""Between the user's terms and -1/+1 spins."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int8_t, int32_t, int64_t

from fastrbm._native.arrays cimport start_of, to_read, to_write
from fastrbm._native.runtime cimport current_isa, data_of


cdef extern from "coding/api.h" nogil:
    enum: C_SHORT_ROW "SHORT_ROW"

    ctypedef struct CodingKernels:
        bint (*to_spins)(const void *, int, int64_t, int, bint, int8_t *) noexcept nogil
        void (*transpose)(const int8_t *, int64_t, int64_t, int8_t *) noexcept nogil
        void (*from_spins)(const int8_t *, int64_t, int, float *) noexcept nogil
        bint (*symmetrize)(const double *, int64_t, double, double *, int) noexcept nogil
        double (*from_qubo)(const double *, int64_t, double *, double *, int) noexcept nogil
        void (*look_up)(const int8_t *, int64_t, int, const char *, int, char *) noexcept nogil
        void (*add_draws)(const int8_t *, int64_t, int64_t, int32_t *) noexcept nogil

    const CodingKernels *coding_kernels(int)


SHORT_ROW = C_SHORT_ROW

cdef object empty = np.empty, zeros = np.zeros, BYTE = np.dtype(np.int8), DOUBLE = np.dtype(float)
cdef tuple CODED_TYPES = tuple(map(np.dtype, (np.int8, bool, np.float64, np.float32)))
cdef int64_t BLOCK = 2**17  # values converted at a time, which stay in cache


def to_spins(values, int off, bint allow_nan):
    """Rows of 1, `off` and maybe NaN as spins; or a slice of the rows that holds another value."""
    cdef int64_t n_rows, n, start = 0, stop
    n_rows, n = values.shape
    spins = empty((n_rows, n), BYTE)
    cdef int8_t *out = <int8_t *> data_of(spins)
    cdef int64_t step = max(1, BLOCK // max(n, 1))
    # Beside -1, an unsigned 255 must not be read as a signed byte.
    dtype, flags = values.dtype, values.flags
    cdef bint is_plain = dtype in CODED_TYPES or (dtype == np.uint8 and not off)
    cdef bint is_ready = is_plain and flags.c_contiguous and flags.aligned
    if is_plain and min(n_rows, n) > 1 and flags.f_contiguous:  # as a DataFrame is
        turned = to_spins(values.T, off, allow_nan)
        if not isinstance(turned, slice):
            coding_kernels(current_isa()).transpose(<int8_t *> data_of(turned), n, n_rows, out)
            return spins
    while start < n_rows:
        stop = min(start + step, n_rows)
        block = values[start:stop] if step < n_rows else values
        if not is_ready:
            block = block.astype(dtype if is_plain else DOUBLE, order="C")
        if not coding_kernels(current_isa()).to_spins(
            data_of(block), block.itemsize, (stop - start) * n, off, allow_nan, out + start * n
        ):
            return slice(start, stop)
        start = stop
        PyErr_CheckSignals()
    return spins


def look_up(spins, table):
    """``table[number]`` for each row of up to 16 spins, whose number has a bit for each one up."""
    cdef int64_t n_states = len(spins), n = spins.shape[1], size = table.nbytes // len(table)
    if not (0 < n <= C_SHORT_ROW and 0 < size <= C_SHORT_ROW and len(table) == 1 << n):
        raise ValueError("The table does not match the spins.")
    cdef const int8_t *rows = <int8_t *> start_of(spins, b"b", 0, n_states, n, -1)
    cdef bytes padded = table.tobytes() + bytes(SHORT_ROW)
    found = empty((n_states, *table.shape[1:]), table.dtype)
    coding_kernels(current_isa()).look_up(rows, n_states, n, padded, size, <char *> data_of(found))
    return found


def column_sums(spins):
    cdef int64_t n_rows = len(spins), n = spins.shape[1], size = 1 + 256 // n  # of a run of rows
    cdef const int8_t *rows = <int8_t *> start_of(spins, b"b", 0, n_rows, n, -1)
    cdef const CodingKernels *kernels = coding_kernels(current_isa())
    sums = zeros((size, n), np.int32)
    cdef int32_t *out = <int32_t *> data_of(sums)
    kernels.add_draws(rows, n_rows // size, size * n, out)
    kernels.add_draws(rows + n_rows // size * size * n, 1, n_rows % size * n, out)
    return sums.sum(axis=0)


cdef class Tally:
    """`samples` in the user's coding, from the first of `n_draws` draws of each of some chains.

    Each half of each chain is also summed, to judge the mixing by.
    """

    cdef readonly object samples
    cdef readonly int64_t n_done
    cdef object sums
    cdef int64_t n_samples, n_chains, n_units, n_draws
    cdef int off

    def __cinit__(
        self, int64_t n_samples, int64_t n_chains, int64_t n_units, int64_t n_draws, int off
    ):
        self.n_samples, self.n_chains, self.n_units = n_samples, n_chains, n_units
        self.n_draws, self.off = n_draws, off
        self.samples = empty((n_samples, n_units), np.float32)
        self.sums = zeros((2, n_chains, n_units), np.int32)

    def add(self, draws):
        """The next draws, as (draw, chain, unit) spins."""
        cdef const CodingKernels *kernels = coding_kernels(current_isa())
        cdef int64_t n = len(draws), size = self.n_chains * self.n_units, half = self.n_draws // 2
        cdef const int8_t *spins = <int8_t *> start_of(
            draws, b"b", 0, n, self.n_chains, self.n_units
        )
        cdef float *samples = <float *> start_of(
            self.samples, b"f", 0, self.n_samples, self.n_units, -1
        )
        cdef int64_t start = self.n_done * size, stop, side
        stop = min(start + n * size, self.n_samples * self.n_units)
        if start < stop:
            kernels.from_spins(spins, stop - start, self.off, samples + start)
        for side in range(2):
            start = self.n_draws - (2 - side) * half - self.n_done
            start, stop = max(start, 0), min(start + half, n)
            if start < stop:
                kernels.add_draws(
                    spins + start * size, stop - start, size,
                    <int32_t *> data_of(self.sums) + side * size,
                )
        self.n_done += n

    def stuck_units(self, double max_r_hat):
        """Those whose split R-hat is above this. The variance of a spin of mean m is 1 - m^2."""
        cdef int64_t half = self.n_draws // 2, n_halves = 2 * self.n_chains, unit, row
        cdef const int32_t *sums = <int32_t *> data_of(self.sums)
        cdef double most = (max_r_hat**2 * half / (half - 1) - 1) * (n_halves - 1) / n_halves
        cdef double mean, total, squares
        stuck = []
        for unit in range(self.n_units):
            total = squares = 0
            for row in range(n_halves):
                mean = sums[row * self.n_units + unit] / <double> half
                total += mean
                squares += mean * mean
            if squares - total * total / n_halves > most * (n_halves - squares):
                stuck.append(unit)
        return stuck


def symmetrize(matrix, double factor, int n_threads):
    """``factor * (matrix + matrix.T)``, in place. False if its squares overflow."""
    cdef int64_t n = len(matrix)
    cdef double *values = to_write(matrix, n, n)
    return coding_kernels(current_isa()).symmetrize(values, n, factor, values, max(n_threads, 1))


def both_ways(
    const int64_t[::1] rows not None, const int64_t[::1] columns not None,
    const double[::1] values not None, int32_t n,
):
    """The values, columns and starts of the rows of ``U + U.T``, for sorted entries of a triangle.

    The diagonal and zeros are left out.
    """
    cdef int64_t size = len(rows), k, i, j
    if not (size == len(columns) == len(values) and size < 2**30 and n >= 0):
        raise ValueError("The entries do not match.")
    cdef int32_t[::1] starts = zeros(n + 2LL, np.int32)  # each is a place late, until it is filled
    for k in range(size):
        i, j = rows[k], columns[k]
        if not 0 <= i <= j < n:
            raise ValueError("An entry is outside the upper triangle.")
        if i < j and values[k]:
            starts[i + 2] += 1
            starts[j + 2] += 1
    for i in range(n):
        starts[i + 2] += starts[i + 1]
    cdef int32_t[::1] others = empty(starts[n + 1], np.int32)
    cdef double[::1] data = empty(starts[n + 1])
    for k in range(size):
        i, j = rows[k], columns[k]
        if i < j and values[k]:
            others[starts[i + 1]], data[starts[i + 1]] = j, values[k]
            others[starts[j + 1]], data[starts[j + 1]] = i, values[k]
            starts[i + 1] += 1
            starts[j + 1] += 1
    return data.base, others.base, starts.base[: n + 1]


def from_qubo(Q, int n_threads):
    """The couplings, biases and offset of the spins of a dense Q."""
    cdef int64_t n = len(Q)
    couplings, biases = empty((n, n)), empty(n)
    return couplings, biases, coding_kernels(current_isa()).from_qubo(
        to_read(Q, n, n), n, to_write(couplings, n, n), to_write(biases, n), max(n_threads, 1)
    )
