"""Rosenblatt's rule."""

from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.network cimport Examples, ExampleView, checked_data, doubles
from fastrbm._native.runtime cimport check_memory, current_isa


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
            UnitRows, const ExampleView *, int64_t, int64_t, uint8_t *, int
        ) noexcept nogil

    const PerceptronKernels *perceptron_kernels(int)


cdef class Corrector:
    """Rosenblatt's rule on ``weights[0]``, with ``weights[1]`` for a pocket: see `UnitRows`."""

    cdef Examples examples
    cdef UnitRows units
    cdef Pocket pocket
    cdef object weights

    def __cinit__(self, Examples examples not None, weights not None):
        _, n_units, stride = weights.shape
        if (
            not examples.view.labels
            or examples.inputs.rows is None
            or n_units < 1
            or stride % 8
            or stride <= examples.inputs.source.n_columns
        ):
            raise ValueError("The units do not match the examples.")
        self.examples, self.weights = examples, weights
        self.units = UnitRows(doubles(weights, (2, n_units, stride)), n_units, stride)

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

    def find_errors(self, int64_t start, int64_t stop, wrong not None, int n_threads):
        """Set bit 0 of `wrong` for the rows that the units misjudge, and bit 1 for the pocket."""
        self.examples.inputs.check_range(start, stop)
        cdef void *flags = checked_data(wrong, "u1", (self.examples.inputs.n_rows,))
        cdef bint done
        with nogil:
            done = perceptron_kernels(current_isa()).find_errors(
                self.units, &self.examples.view, start, stop, <uint8_t *> flags, n_threads
            )
        check_memory(done)
