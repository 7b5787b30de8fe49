"""Mean field in a deep Boltzmann machine."""

from libc.stdint cimport int64_t

from fastrbm._native.layer cimport RowSource, Source
from fastrbm._native.runtime cimport current_isa


cdef extern from "meanfield/api.h" nogil:
    ctypedef struct Problem:
        int64_t n_visible, n_even, n_odd
        const float *weights
        const float *even_bias
        const float *odd_bias
        const float *guess
        float tolerance
        int max_sweeps

    ctypedef struct CSolver "Solver":
        pass

    ctypedef struct MeanFieldKernels:
        CSolver *open(const Problem *, int) noexcept nogil
        bint solve(
            const CSolver *, const RowSource *, int64_t, int64_t, float *, float *, int
        ) noexcept nogil
        void close(CSolver *) noexcept nogil

    const MeanFieldKernels *mean_field_kernels(int)


cdef class Solver:
    """A packed copy of a machine. `weights` is the visible and even units by the odd ones."""

    cdef const MeanFieldKernels *kernels
    cdef CSolver *solver
    cdef int64_t n_visible, n_even, n_odd

    def __cinit__(
        self, const float[:, ::1] weights not None, const float[::1] even_bias not None,
        const float[::1] odd_bias not None, const float[::1] guess not None, float tolerance,
        int max_sweeps, int n_threads,
    ):
        self.n_even, self.n_odd = even_bias.shape[0], odd_bias.shape[0]
        self.n_visible = weights.shape[0] - self.n_even
        if not (
            min(self.n_visible, self.n_even, self.n_odd) > 0
            and weights.shape[1] == guess.shape[0] == self.n_odd
        ):
            raise ValueError("The biases do not match the weights.")
        cdef Problem problem = Problem(
            self.n_visible, self.n_even, self.n_odd, &weights[0, 0], &even_bias[0], &odd_bias[0],
            &guess[0], tolerance, max_sweeps,
        )
        self.kernels = mean_field_kernels(current_isa())
        with nogil:
            self.solver = self.kernels.open(&problem, n_threads)
        if not self.solver:
            raise MemoryError

    def __dealloc__(self):
        if self.solver:
            self.kernels.close(self.solver)

    def solve(
        self, Source visible not None, int64_t start, float[:, ::1] even not None,
        float[:, ::1] odd not None, int n_threads,
    ):
        """Fill `even` and `odd` with the means for the rows from `start`."""
        cdef int64_t stop = start + even.shape[0]
        visible.check_range(start, stop)
        if not (
            visible.source.n_columns == self.n_visible
            and odd.shape[0] == even.shape[0] > 0
            and even.shape[1] == self.n_even
            and odd.shape[1] == self.n_odd
            and n_threads > 0
        ):
            raise ValueError("The rows or the means do not match the machine.")
        cdef bint done
        with nogil:
            done = self.kernels.solve(
                self.solver, &visible.source, start, stop, &even[0, 0], &odd[0, 0], n_threads
            )
        if not done:
            raise MemoryError
