"""How many sequences of an alignment are nearly the same as each one."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.runtime cimport current_isa


cdef extern from "identity/api.h" nogil:
    enum:
        SITE_GROUP
        C_TARGET_BLOCK "TARGET_BLOCK"

    ctypedef struct Alignment:
        const uint8_t *codes
        int64_t n_sequences, n_sites, n_symbols

    ctypedef struct IdentityKernels:
        bint count_neighbours(
            Alignment, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t *, int
        ) noexcept nogil

    const IdentityKernels *identity_kernels(int)


TARGET_BLOCK = C_TARGET_BLOCK


cdef class Neighbours:
    """`counts` of the rows of `codes` (uint8) that match each row at `least` sites or more."""

    cdef Alignment alignment
    cdef const uint8_t[:, ::1] padded
    cdef int64_t[::1] totals
    cdef int64_t least

    def __cinit__(self, codes, int64_t least):
        n_sequences, n_sites = codes.shape
        if not (n_sequences > 0 and 1 <= least <= n_sites < 2**31):
            raise ValueError("There must be sequences, and `least` must be among their sites.")
        padded = np.zeros((n_sequences, n_sites + -n_sites % SITE_GROUP), np.uint8)
        padded[:, :n_sites] = codes
        self.padded, self.totals, self.least = padded, np.zeros(n_sequences, np.int64), least
        self.alignment = Alignment(&self.padded[0, 0], n_sequences, n_sites, int(padded.max()) + 1)

    @property
    def counts(self):
        return np.asarray(self.totals)

    def add(self, int64_t first, int64_t last, int64_t start, int64_t stop, int n_threads):
        """Compare the rows from `first` to `last` with those from `start` to `stop`."""
        if min(first, start) < 0 or max(last, stop) > self.alignment.n_sequences or first > last:
            raise IndexError("Those rows are not in the alignment.")
        cdef bint done
        with nogil:
            done = identity_kernels(current_isa()).count_neighbours(
                self.alignment, self.least, first, last, start, stop, &self.totals[0], n_threads
            )
        if not done:
            raise MemoryError
