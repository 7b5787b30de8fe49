"""Between the user's terms and -1/+1 spins."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int8_t, int32_t, int64_t

from fastrbm._native.arrays cimport start_of, to_write
from fastrbm._native.runtime cimport current_isa, data_of


cdef extern from "coding/api.h" nogil:
    ctypedef struct CodingKernels:
        bint (*to_spins)(const void *, int, int64_t, int, bint, int8_t *) noexcept nogil
        void (*from_spins)(const int8_t *, int64_t, int, float *) noexcept nogil
        double (*from_qubo)(double *, int64_t, double *) noexcept nogil
        void (*add_draws)(const int8_t *, int64_t, int64_t, int32_t *) noexcept nogil

    const CodingKernels *coding_kernels(int)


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
    cdef bint is_plain = values.dtype in CODED_TYPES or (values.dtype == np.uint8 and not off)
    while start < n_rows:
        stop = min(start + step, n_rows)
        block = values[start:stop]
        flags = block.flags
        if not (is_plain and flags.c_contiguous and flags.aligned):
            block = block.astype(values.dtype if is_plain else DOUBLE, order="C")
        if not coding_kernels(current_isa()).to_spins(
            data_of(block), block.itemsize, (stop - start) * n, off, allow_nan, out + start * n
        ):
            return slice(start, stop)
        start = stop
        PyErr_CheckSignals()
    return spins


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


def from_qubo(matrix):
    """Turn a dense Q into the couplings of spins, in place. Returns their biases and the offset."""
    cdef int64_t n = len(matrix)
    biases = empty(n)
    return biases, coding_kernels(current_isa()).from_qubo(
        to_write(matrix, n, n), n, to_write(biases, n)
    )
