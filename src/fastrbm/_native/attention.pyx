"""The update of a modern Hopfield memory. See csrc/attention/api.h."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.runtime cimport current_isa


cdef extern from "attention/api.h" nogil:
    ctypedef struct Memory:
        const void *patterns
        int64_t n_patterns, n_features
        double beta
        bint is_dot

    ctypedef struct Probes:
        const void *states
        const int64_t *rows
        int64_t n_rows
        double tol
        void *updated
        double *soft_maxima
        int64_t *winners
        uint8_t *has_settled

    ctypedef struct AttentionKernels:
        bint (*attend)(const Memory *, const Probes *, int) noexcept nogil

    const AttentionKernels *attention_kernels_float(int)
    const AttentionKernels *attention_kernels_double(int)


cdef class Attention:
    """A memory, and what its latest update found about each of so many states."""

    cdef Memory memory
    cdef readonly object patterns, soft_maxima, winners, has_settled

    def __cinit__(self, patterns, double beta, bint is_dot, int64_t n_states):
        self.patterns, self.memory.beta, self.memory.is_dot = patterns, beta, is_dot
        self.soft_maxima, self.winners = np.zeros(n_states), np.zeros(n_states, np.int64)
        self.has_settled = np.zeros(n_states, bool)

    def update(
        self,
        const floating[:, ::1] states not None,
        const int64_t[::1] rows not None,
        floating[:, ::1] updated,
        double tol,
        int n_threads,
    ):
        """Update these `rows`, into `updated` unless that is None. It may be `states` itself."""
        cdef const floating[:, ::1] patterns = self.patterns
        cdef double[::1] soft_maxima = self.soft_maxima
        cdef int64_t[::1] winners = self.winners
        cdef uint8_t[::1] has_settled = self.has_settled.view(np.uint8)
        cdef int64_t n_states = states.shape[0], n = states.shape[1], i
        if not (
            0 < patterns.shape[0] < 2**31
            and patterns.shape[1] == n
            and soft_maxima.shape[0] == winners.shape[0] == has_settled.shape[0] == n_states
            and (updated is None or (updated.shape[0], updated.shape[1]) == (n_states, n))
        ):
            raise ValueError("The states do not match the memory.")
        for i in range(rows.shape[0]):
            if not 0 <= rows[i] < n_states:
                raise IndexError(f"Row {rows[i]} is not among {n_states} states.")
        cdef Memory memory = self.memory
        memory.patterns, memory.n_patterns, memory.n_features = &patterns[0, 0], len(patterns), n
        cdef Probes probes = Probes(
            &states[0, 0], &rows[0], rows.shape[0], tol, NULL, &soft_maxima[0], &winners[0],
            &has_settled[0],
        )
        if updated is not None:
            probes.updated = &updated[0, 0]
        cdef const AttentionKernels *kernels = attention_kernels_double(current_isa())
        cdef bint done
        if floating is float:
            kernels = attention_kernels_float(current_isa())
        with nogil:
            done = kernels.attend(&memory, &probes, max(n_threads, 1))
        if not done:
            raise MemoryError
