"""How Boltzmann machines and Hopfield networks learn their weights. See csrc/learning/api.h."""

import numpy as np

from libc.stdint cimport int8_t, int64_t

from fastrbm._native.runtime cimport current_isa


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

    const UpdateKernels *update_kernels(int)

    ctypedef struct Conditionals:
        const int8_t *spins
        const double *weights
        const double *biases
        int64_t n_states, n_units
        double *losses
        const double *shares
        double *slopes
        int64_t n_parts, stride

    ctypedef struct ConditionalKernels:
        int panel
        bint (*conditionals)(const Conditionals *, int) noexcept nogil

    const ConditionalKernels *conditional_kernels(int)


def add_moments(
    const int8_t[:, ::1] spins not None, double factor, double[:, ::1] moments not None,
    int n_threads,
):
    """Add `factor` times the means of s_i s_j. A last row and column get the means of s_i."""
    cdef int64_t n = spins.shape[1]
    cdef bint done
    if not moments.shape[0] == moments.shape[1] == n + 1:
        raise ValueError("The moments do not match the spins.")
    with nogil:
        done = update_kernels(current_isa()).add_moments(
            &spins[0, 0], spins.shape[0], n, factor, &moments[0, 0], max(n_threads, 1)
        )
    if not done:
        raise MemoryError


def take_step(
    const double[:, ::1] weights not None,
    const double[::1] biases not None,
    const double[:, ::1] gaps not None,
    const double[::1] centres not None,
    double rate,
    double penalty,
):
    """New weights and biases, and the most that one moved. `gaps` is a difference of moments."""
    cdef int64_t n = biases.shape[0]
    if not (
        n == weights.shape[0] == weights.shape[1] == centres.shape[0]
        and n + 1 == gaps.shape[0] == gaps.shape[1]
    ):
        raise ValueError("The weights, biases, moments and centres do not match.")
    cdef Step step = Step(n, &gaps[0, 0], &centres[0], rate, penalty)
    cdef double[:, ::1] new_weights = np.empty((n, n))
    cdef double[::1] new_biases = np.empty(n)
    cdef double longest
    with nogil:
        longest = update_kernels(current_isa()).take_step(
            &step, &weights[0, 0], &biases[0], &new_weights[0, 0], &new_biases[0]
        )
    return new_weights.base, new_biases.base, longest


def storkey_terms(
    const double[:, ::1] X not None, const double[:, ::1] known not None, double divisor,
    double[:, ::1] V not None,
):
    """Fill V, a row after another."""
    cdef int64_t n_patterns = X.shape[0], n = X.shape[1]
    if not (n_patterns == known.shape[0] == V.shape[0] and n == known.shape[1] == V.shape[1]):
        raise ValueError("The patterns and the terms do not match.")
    with nogil:
        update_kernels(current_isa()).storkey_terms(
            &X[0, 0], &known[0, 0], n_patterns, n, divisor, &V[0, 0]
        )


def conditional_losses(
    const int8_t[:, ::1] spins not None,
    const double[:, ::1] weights not None,
    const double[::1] biases not None,
    const double[::1] shares,
    int n_threads,
):
    """Of each row, the sum over units of -log p(unit | the others).

    Given the rows' `shares`, also the slopes of their weighted sum: in each weight, and in a last
    row in the biases.
    """
    cdef int64_t n_states = spins.shape[0], n = spins.shape[1]
    if not (
        0 < n == weights.shape[0] == weights.shape[1] == biases.shape[0]
        and (shares is None or n_states == shares.shape[0])
    ):
        raise ValueError("The spins, weights, biases and shares do not match.")
    cdef const ConditionalKernels *kernels = conditional_kernels(current_isa())
    cdef int64_t n_panels = 1 + (n - 1) // kernels.panel, stride = (n + 7) // 8 * 8
    cdef int64_t n_parts = 1 + min(31 // n_panels, n_states // 512)  # which fix the order of sums
    cdef double[:, ::1] losses = np.empty((n_panels, n_states))
    cdef double[:, :, ::1] slopes = np.zeros((0 if shares is None else n_parts, n + 1, stride))
    cdef Conditionals job = Conditionals(
        &spins[0, 0], &weights[0, 0], &biases[0], n_states, n, &losses[0, 0], NULL,
        &slopes[0, 0, 0], n_parts, stride,
    )
    cdef bint done
    if shares is not None:
        job.shares = &shares[0]
    with nogil:
        done = kernels.conditionals(&job, max(n_threads, 1))
    if not done:
        raise MemoryError
    return losses.base.sum(axis=0), None if shares is None else slopes.base.sum(axis=0)[:, :n]
