"""Rosenblatt's rule."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.network cimport Examples, ExampleView, doubles
from fastrbm._native.runtime cimport check_memory, current_isa, data_of


cdef extern from "perceptron/api.h" nogil:
    ctypedef struct UnitRows:
        double *values
        int64_t n_units, stride

    ctypedef struct Pocket:
        int64_t run, longest_run

    ctypedef struct PerceptronKernels:
        bint (*correct)(
            UnitRows, const ExampleView *, const int64_t *, int64_t, double, double, Pocket *
        ) noexcept nogil
        bint (*find_errors)(
            UnitRows, const ExampleView *, int64_t, int64_t, bint, uint8_t *, int
        ) noexcept nogil
        double (*share)(const ExampleView *, const uint8_t *, int) noexcept nogil

    const PerceptronKernels *perceptron_kernels(int)


cdef class Corrector:
    """Rosenblatt's rule on ``weights[0]``, with ``weights[1]`` for a pocket: see `UnitRows`."""

    cdef Examples examples
    cdef UnitRows units
    cdef Pocket pocket
    cdef object weights, flags
    cdef uint8_t *wrong
    cdef int64_t judged_run  # that of the pocket whose error is known
    cdef double pocket_error

    def __cinit__(self, Examples examples not None, weights not None):
        _, n_units, stride = weights.shape
        if (
            not examples.view.labels
            or examples.inputs.rows is None
            or n_units < 1
            or stride % 8
            or stride < examples.inputs.source.n_columns + 8
        ):
            raise ValueError("The units do not match the examples.")
        self.examples, self.weights = examples, weights
        self.units = UnitRows(doubles(weights, (2, n_units, stride)), n_units, stride)
        self.flags, self.judged_run = np.zeros(examples.inputs.n_rows, np.uint8), -1
        self.wrong = <uint8_t *> data_of(self.flags)

    def correct(self, const int64_t[::1] order not None, double rate, double bias_rate):
        """Go through these rows."""
        cdef int64_t at
        for at in range(order.shape[0]):
            if not 0 <= order[at] < self.examples.view.inputs.n_rows:
                raise IndexError(f"There is no row {order[at]}.")
        cdef bint done
        with nogil:
            done = perceptron_kernels(current_isa()).correct(
                self.units, &self.examples.view, &order[0], order.shape[0], rate, bias_rate,
                &self.pocket,
            )
        check_memory(done)

    def find_errors(self, int64_t start, int64_t stop, int n_threads):
        """Judge these rows by the units, and by the pocket if that is new."""
        self.examples.inputs.check_range(start, stop)
        cdef bint done, is_new = self.pocket.longest_run != self.judged_run
        with nogil:
            done = perceptron_kernels(current_isa()).find_errors(
                self.units, &self.examples.view, start, stop, is_new, self.wrong, n_threads
            )
        check_memory(done)

    def errors(self):
        """Once all rows are judged: the share that the units get wrong, and the pocket's."""
        cdef const PerceptronKernels *kernels = perceptron_kernels(current_isa())
        if self.pocket.longest_run != self.judged_run:
            self.pocket_error = kernels.share(&self.examples.view, self.wrong, 1)
            self.judged_run = self.pocket.longest_run
        return kernels.share(&self.examples.view, self.wrong, 0), self.pocket_error
