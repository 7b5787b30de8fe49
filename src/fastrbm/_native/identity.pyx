"""How many sequences of an alignment are nearly the same as each one."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastrbm._native.arrays cimport bytes_of, to_count
from fastrbm._native.runtime cimport current_isa, round_up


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
    cdef object padded
    cdef readonly object counts
    cdef int64_t least

    def __cinit__(self, const uint8_t[:, ::1] codes not None, int64_t least):
        cdef int64_t n_sequences = codes.shape[0], n_sites = codes.shape[1], row, site
        if not (n_sequences > 0 and 1 <= least <= n_sites < 2**31):
            raise ValueError("There must be sequences, and `least` must be among their sites.")
        cdef int64_t width = round_up(n_sites, SITE_GROUP)
        self.padded = np.zeros((n_sequences, width), np.uint8)
        self.counts, self.least = np.zeros(n_sequences, np.int64), least
        cdef uint8_t *ranked = <uint8_t *> bytes_of(self.padded)
        cdef int[256] numbers  # from 1, in the order in which the codes are met
        memset(numbers, 0, sizeof(numbers))
        cdef int n_symbols = 0
        cdef uint8_t code
        for row in range(n_sequences):
            for site in range(n_sites):
                code = codes[row, site]
                if not numbers[code]:
                    n_symbols += 1
                    numbers[code] = n_symbols
                ranked[row * width + site] = numbers[code] - 1
        self.alignment = Alignment(ranked, n_sequences, n_sites, n_symbols)

    def add(self, int64_t first, int64_t last, int64_t start, int64_t stop, int n_threads):
        """Compare the rows from `first` to `last` with those from `start` to `stop`."""
        if min(first, start) < 0 or max(last, stop) > self.alignment.n_sequences or first > last:
            raise IndexError("Those rows are not in the alignment.")
        cdef int64_t *counts = to_count(self.counts, self.alignment.n_sequences)
        cdef bint done
        with nogil:
            done = identity_kernels(current_isa()).count_neighbours(
                self.alignment, self.least, first, last, start, stop, counts, n_threads
            )
        if not done:
            raise MemoryError
