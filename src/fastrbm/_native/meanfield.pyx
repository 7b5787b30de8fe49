"""Mean field in a deep Boltzmann machine."""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t

from fastrbm._native.inference cimport ALL_ANSWERED, OUT_OF_MEMORY, Inputs, InputView
from fastrbm._native.inference cimport PlainLayer, PlainLayers, values_of
from fastrbm._native.runtime cimport check_memory, current_isa, data_of


cdef extern from "meanfield/api.h" nogil:
    ctypedef struct Problem:
        const PlainLayer *layers
        int n_layers
        const float **activities
        float tolerance
        int max_sweeps
        float gain
        const float *lean

    ctypedef struct Solution:
        float **means
        double *energies

    ctypedef struct MeanFieldKernels:
        int64_t solve(
            const Problem *, const InputView *, int64_t, int64_t, Solution, int
        ) noexcept nogil

    const MeanFieldKernels *mean_field_kernels(int)


cdef class Solver:
    """Fills `means` for the hidden layers that are `wanted`, and `energies` if none is.

    `wanted` and `activities` count the visible layer as layer 0.
    """

    cdef Inputs visible
    cdef Problem problem
    cdef Solution solution
    cdef list kept
    cdef readonly object means, energies

    def __cinit__(
        self, Inputs visible not None, PlainLayers layers not None, activities, float tolerance,
        int max_sweeps, wanted, float gain, lean,
    ):
        cdef int n = layers.n_layers
        cdef int64_t n_rows = visible.view.rows.n_rows, n_units
        if not (
            layers.single
            and layers.layers[0].weights
            and layers.layers[0].n_inputs == visible.view.rows.n_columns
            and len(activities) == n + 1
        ):
            raise ValueError("The rows or the activities do not match the machine.")
        self.visible, self.kept, means = visible, [layers], []
        self.problem = Problem(layers.layers, n, NULL, tolerance, max_sweeps, gain, NULL)
        if lean is not None:
            self.problem.lean = <const float *> values_of(
                lean, True, -1, layers.layers[0].n_units, self.kept
            )
        self.problem.activities = <const float **> PyMem_Malloc(2 * n * sizeof(float *))
        check_memory(self.problem.activities != NULL)
        self.solution.means = <float **> self.problem.activities + n
        for l in range(n):
            n_units, self.solution.means[l] = layers.layers[l].n_units, NULL
            self.problem.activities[l] = <const float *> values_of(
                activities[l + 1], True, -1, n_units, self.kept
            )
            if l + 1 in wanted:
                array = np.empty((n_rows, n_units), np.float32)
                self.solution.means[l] = <float *> data_of(array)
                means.append(array)
        self.means = tuple(means)
        if not means:
            self.energies = np.empty(n_rows)
            self.solution.energies = <double *> data_of(self.energies)

    def __dealloc__(self):
        PyMem_Free(self.problem.activities)

    def run(self, int64_t start, int64_t stop, int n_threads):
        """As `Propagation.run`."""
        self.visible.check_range(start, stop)
        cdef int64_t outcome
        with nogil:
            outcome = mean_field_kernels(current_isa()).solve(
                &self.problem, &self.visible.view, start, stop, self.solution, max(n_threads, 1)
            )
        check_memory(outcome != OUT_OF_MEMORY)
        return None if outcome == ALL_ANSWERED else outcome
