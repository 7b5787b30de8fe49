"""How many sequences of an alignment are nearly the same as each one."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.arrays cimport bytes_of, to_count
from fastrbm._native.runtime cimport check_memory, current_isa, round_up


cdef extern from "identity/api.h" nogil:
    enum: RUN, MAX_QUERIES

    ctypedef struct Alignment:
        uint8_t *codes
        int64_t n_sequences, n_sites, n_symbols

    ctypedef struct Comparison:
        int64_t n_allowed, n_queries, first_task, last_task
        int64_t *counts

    ctypedef struct IdentityKernels:
        int n_targets
        bint encode(const void *, int, Alignment *, int) noexcept nogil
        bint count_neighbours(const Alignment *, const Comparison *, int) noexcept nogil

    const IdentityKernels *identity_kernels(int)


cdef object zeros = np.zeros, BYTE = np.dtype(np.uint8), WORD = np.dtype(np.uint32)
cdef object COUNT = np.dtype(np.int64)
cdef int64_t TASK_CELLS = 2**25  # of its queries, which then take some milliseconds


cdef class Neighbours:
    """`counts` of the rows of a table that match each row at `least` sites or more.

    They are whole once all `n_tasks` have run, each of about `work` operations.
    """

    cdef const IdentityKernels *kernels
    cdef Alignment alignment
    cdef Comparison job
    cdef object codes
    cdef readonly object counts
    cdef readonly int64_t n_tasks, work

    def __cinit__(self, int64_t n_sequences, int64_t n_sites, int64_t least):
        if not (n_sequences > 0 and 1 <= least <= n_sites < 2**31):
            raise ValueError("There must be sequences, and `least` must be among their sites.")
        self.kernels = identity_kernels(current_isa())
        self.alignment = Alignment(NULL, n_sequences, n_sites, 0)
        self.counts = zeros(n_sequences, COUNT)
        cdef int64_t size = min(n_sequences // 2 + 1, TASK_CELLS // n_sites + 1, <int> MAX_QUERIES)
        size = n_sequences if n_sequences * n_sites < 10_000 and n_sequences < MAX_QUERIES else size
        self.job = Comparison(n_sites - least, size, 0, 0, to_count(self.counts, n_sequences))
        self.work = size * round_up(n_sites, RUN)
        self.n_tasks = ((n_sequences - 1) // size + 1) * (
            (n_sequences - 1) // self.kernels.n_targets + 1
        )

    def encode(self, table, int n_threads):
        """Take a table of uint8 or uint32. False if it has a value above 255."""
        cdef int64_t n_sequences = self.alignment.n_sequences, n_sites = self.alignment.n_sites
        if table.shape != (n_sequences, n_sites) or table.dtype not in (BYTE, WORD):
            raise ValueError("The table does not match the alignment.")
        table = np.require(table, None, ["C", "A"]) if not table.flags.carray else table
        self.codes = zeros(n_sequences * round_up(n_sites, RUN) + 64, BYTE)
        self.alignment.codes, self.alignment.n_symbols = <uint8_t *> bytes_of(self.codes), 0
        cdef const char *cells = bytes_of(table)
        cdef int size = table.itemsize
        cdef bint fits
        with nogil:
            fits = self.kernels.encode(cells, size, &self.alignment, max(n_threads, 1))
        return fits

    def run(self, int64_t first_task, int64_t last_task, int n_threads):
        if not (self.alignment.n_symbols and 0 <= first_task <= last_task <= self.n_tasks):
            raise ValueError("There is no table, or no such task.")
        self.job.first_task, self.job.last_task = first_task, last_task
        cdef bint done
        with nogil:
            done = self.kernels.count_neighbours(&self.alignment, &self.job, max(n_threads, 1))
        check_memory(done)
