"""How Boltzmann machines and Hopfield networks learn their weights. See csrc/learning/api.h."""

import numpy as np

from libc.stdint cimport int8_t, int64_t
from libc.string cimport memcpy

from fastrbm._native.arrays cimport start_of, to_fill, to_read, to_write
from fastrbm._native.runtime cimport check_memory, current_isa


cdef extern from "learning/api.h" nogil:
    ctypedef struct Step:
        int64_t n_units
        const double *gaps
        const double *centres
        double rate, penalty

    ctypedef struct UpdateKernels:
        bint (*add_moments)(const int8_t *, int64_t, int64_t, double, double *, int) noexcept nogil
        double (*take_step)(
            const Step *, const double *, const double *, double *, double *
        ) noexcept nogil
        void (*storkey_terms)(
            const double *, const double *, int64_t, int64_t, double, double *
        ) noexcept nogil
        double (*invert)(double *, int64_t) noexcept nogil

    const UpdateKernels *update_kernels(int)

    ctypedef struct Conditionals:
        const int8_t *spins
        const double *weights
        const double *biases
        int64_t n_states, n_units
        double *losses
        const double *shares
        double *slopes
        int64_t n_parts

    ctypedef struct SignedProduct:
        const int8_t *spins
        const double *matrix
        int64_t n_states, n_units, n_columns
        double *out
        bint adds

    enum: C_MAX_HIDDEN "MAX_HIDDEN"

    ctypedef struct SumKernels:
        int panel
        bint (*conditionals)(const Conditionals *, int) noexcept nogil
        bint (*signed_product)(const SignedProduct *, int) noexcept nogil
        bint (*hidden_sums)(
            const double *, int64_t, int, const double *, double *, int
        ) noexcept nogil

    const SumKernels *sum_kernels(int)


MAX_HIDDEN = C_MAX_HIDDEN

cdef object empty = np.empty, zeros = np.zeros


cdef inline const int8_t *to_spins(spins, int64_t n_states, int64_t n) except NULL:
    return <int8_t *> start_of(spins, b"b", 0, n_states, n, -1)


def add_moments(spins, double factor, moments, int n_threads):
    """Add `factor` times the means of s_i s_j. A last row and column get the means of s_i."""
    cdef int64_t n_states = len(spins), n = len(moments) - 1
    cdef const int8_t *rows = to_spins(spins, n_states, n)
    cdef double *out = to_write(moments, n + 1, n + 1)
    cdef bint done
    with nogil:
        done = update_kernels(current_isa()).add_moments(
            rows, n_states, n, factor, out, max(n_threads, 1)
        )
    check_memory(done)


def take_step(weights, biases, gaps, centres, double rate, double penalty):
    """New weights and biases, and the most that one moved. `gaps` is a difference of moments."""
    cdef int64_t n = len(biases)
    cdef Step step = Step(n, to_read(gaps, n + 1, n + 1), to_read(centres, n), rate, penalty)
    new_weights, new_biases = empty((n, n)), empty(n)
    cdef const double *old[2]
    cdef double *new[2]
    old[0], old[1] = to_read(weights, n, n), to_read(biases, n)
    new[0], new[1] = to_fill(new_weights), to_fill(new_biases)
    cdef double longest
    with nogil:
        longest = update_kernels(current_isa()).take_step(&step, old[0], old[1], new[0], new[1])
    return new_weights, new_biases, longest


def restarted(states, batch, uniforms, double rate):
    """Each of the states, or with probability `rate` a random row of `batch`."""
    cdef int64_t n_states = len(states), n_rows = len(batch), n = batch.shape[1], chain, row
    cdef const double *u = to_read(uniforms, n_states)
    cdef const int8_t *rows = to_spins(batch, n_rows, n)
    states = states.copy()
    cdef int8_t *out = <int8_t *> to_spins(states, n_states, n)
    for chain in range(n_states):
        if n_rows and 0 <= u[chain] < rate:
            row = min(<int64_t> (u[chain] / rate * n_rows), n_rows - 1)
            memcpy(out + chain * n, rows + row * n, n)
    return states


def storkey_terms(spins, fields, double growth):
    """The V of `storkey` for a block of patterns, from their fields before it, if there are any."""
    cdef int64_t n_patterns = len(spins), n = spins.shape[1]
    cdef const double *known = NULL
    if fields is not None:
        known = to_read(fields, n_patterns, n)
    X, V = spins.astype(float), empty((n_patterns, n))
    cdef const double *x = to_read(X, n_patterns, n)
    cdef double *v = to_write(V, n_patterns, n)
    with nogil:
        update_kernels(current_isa()).storkey_terms(x, known, n_patterns, n, growth, v)
    return V


def invert(matrix):
    """Invert a small positive semidefinite matrix in place, and return its condition number."""
    cdef int64_t n = len(matrix)
    return update_kernels(current_isa()).invert(to_write(matrix, n, n), n)


def signed_product(spins, matrix, out, bint adds, int n_threads):
    """``spins @ matrix``, which replaces `out` or `adds` to it."""
    cdef int64_t n_states = len(spins), n = len(matrix), width = matrix.shape[1]
    if not n:
        raise ValueError("There must be spins.")
    cdef SignedProduct job = SignedProduct(
        to_spins(spins, n_states, n), to_read(matrix, n, width), n_states, n, width,
        to_write(out, n_states, width), adds,
    )
    cdef bint done
    with nogil:
        done = sum_kernels(current_isa()).signed_product(&job, max(n_threads, 1))
    check_memory(done)


def hidden_sums(fields, log_terms, int n_threads):
    """Of each row, ``logsumexp(log_terms + states @ row)`` over all states of so many spins."""
    cdef int64_t n_rows = len(fields), n_hidden = fields.shape[1]
    if not 0 < n_hidden <= C_MAX_HIDDEN:
        raise ValueError(f"There must be 1 to {MAX_HIDDEN} hidden units.")
    found = empty(n_rows)
    cdef const double *rows = to_read(fields, n_rows, n_hidden)
    cdef const double *terms = to_read(log_terms, 1 << n_hidden)
    cdef double *out = to_write(found, n_rows)
    cdef bint done
    with nogil:
        done = sum_kernels(current_isa()).hidden_sums(
            rows, n_rows, n_hidden, terms, out, max(n_threads, 1)
        )
    check_memory(done)
    return found


def conditional_losses(spins, weights, biases, shares, int n_threads):
    """Of each row, the sum over units of -log p(unit | the others).

    Given the rows' `shares`, also the slopes of their weighted sum: in each weight, and in a last
    row in the biases.
    """
    cdef const SumKernels *kernels = sum_kernels(current_isa())
    cdef int64_t n_states = len(spins), n = len(biases), n_panels = 1 + (n - 1) // kernels.panel
    cdef int64_t n_parts = 1 + min(31 // n_panels, n_states // 600)  # which fix the order of sums
    losses, slopes = empty((n_panels, n_states)), None
    cdef Conditionals job = Conditionals(
        to_spins(spins, n_states, n), to_read(weights, n, n), to_read(biases, n), n_states, n,
        to_write(losses, n_panels, n_states), NULL, NULL, n_parts,
    )
    cdef bint done
    if shares is not None:
        slopes = zeros((n_parts, n + 1, n))
        job.shares, job.slopes = to_read(shares, n_states), to_write(slopes, n_parts, n + 1, n)
    with nogil:
        done = kernels.conditionals(&job, max(n_threads, 1))
    check_memory(done)
    return summed(losses), None if shares is None else summed(slopes)


cdef summed(parts):
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)
