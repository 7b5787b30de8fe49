"""Metropolis and Gibbs steps on the state that `fastrbm.montecarlo` keeps."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release
from cpython.buffer cimport PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from cpython.ref cimport PyObject, _Py_REFCNT
from cpython.time cimport perf_counter_ns
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastrbm._native.arrays cimport start_of, to_count, to_fill, to_read, to_write
from fastrbm._native.runtime cimport current_isa, has_layout


cdef extern from "chains/api.h" nogil:
    ctypedef bint flag "bool"
    ctypedef double (*PointFunction)(int, const double *, void *) noexcept nogil

    ctypedef struct Density:
        PointFunction at_point
        flag (*at_points)(void *, const double *, int64_t, double *) noexcept nogil
        void *data
        double sign

    ctypedef struct Run:
        uint64_t key
        int64_t first_chain, n_chains, n_dims, start, stop, thin, first_draw, n_draws
        const double *low
        const double *high
        double *draws

    ctypedef struct Walk:
        Density density
        int64_t n_rungs
        const double *betas
        const double *schedule
        int move, scan
        const float *factor
        double grow, shrink
        flag (*propose)(void *, const double *, int64_t, double *, double *) noexcept nogil
        void *proposer
        double *points
        double *values
        double *widths
        int64_t *n_accepted
        int64_t *n_swapped
        double *best_points
        double *best_values
        double *trace

    ctypedef struct Outcome:
        int status
        int64_t step, replica
        double *point

    ctypedef struct Conditionals:
        const double *mean
        const double *weights
        const double *deviations
        double *points
        flag is_bounded

    ctypedef struct ChainKernels:
        void (*evaluate)(
            const Density *, const double *, int64_t, int64_t, double *, int
        ) noexcept nogil
        void (*walk)(const Run *, const Walk *, Outcome *, int) noexcept nogil
        flag (*sweep_normal)(const Run *, const Conditionals *, int) noexcept nogil
        void (*copy_points)(const double *, int64_t, int64_t, flag, double *) noexcept nogil

    enum: MOVE_GIVEN, WALK_INVALID_VALUE, WALK_RAISED, WALK_NO_MEMORY
    const ChainKernels *chain_kernels(int)
    int64_t padded_length(int64_t)


MOVES = ("normal", "two_sided", "scale_free", "uniform")
SCANS = ("all", "one", "mixed")

cdef object empty = np.empty, np_float64 = np.float64, DOUBLE = np.dtype(float)
cdef double SLICE = 1e8  # nanoseconds between two looks for Ctrl-C


cdef class Function:
    """The user's function of points: vectorised Python, or else the C function in `capsule`.

    Its values count `sign` times. `work` is what one point took it, in nanoseconds.
    """

    cdef public object function, capsule
    cdef public double work
    cdef readonly object name
    cdef readonly double sign
    cdef tuple arguments

    def __cinit__(self, name, function, n_dims, double sign=1, dtype=None):
        self.arguments = name, function, n_dims, sign, dtype or DOUBLE
        self.name, self.function, self.sign, self.work = name, function, sign, SLICE / 5

    def __reduce__(self):
        return type(self), self.arguments, (None, {"work": self.work})

    def __deepcopy__(self, memo):
        return self

    def __call__(self, points):
        """`sign` times the value at each row of `points`, maybe in the function's own array."""
        values = self.of_compiled(points) if self.capsule is not None else self.of_python(points)
        return values if self.sign == 1 else self.sign * values

    cdef of_python(self, points):
        cdef int64_t n = len(points), began
        if n > 1 and n == <int64_t> points.shape[1]:
            # On a square array, a function of one point would return the right number of values.
            return self.of_python(np.concatenate([points, points[:1]]))[:n]
        began = perf_counter_ns()
        values = one_per_point(self.function(copy_of(points)), n)
        self.work = (perf_counter_ns() - began) / <double> n
        return values

    cdef of_compiled(self, points):
        """In slices that start at one point, since nothing is known of the function's speed."""
        points = points.astype(DOUBLE, "C")
        cdef int64_t n = len(points), n_dims = points.shape[1], start = 0, size = 1, began
        cdef const double *rows = to_read(points, n, n_dims)
        cdef int threads = 1
        cdef Density density = self.as_density()
        values = empty(n)
        cdef double *out = to_fill(values)
        while start < n:
            began = perf_counter_ns()
            with nogil:
                chain_kernels(current_isa()).evaluate(
                    &density, rows + start * n_dims, size, n_dims, out + start, threads
                )
            self.work = (perf_counter_ns() - began + 1) / <double> size
            PyErr_CheckSignals()
            start += size
            size = min(n - start, 64 * size, 1 + <int64_t> (SLICE / self.work))
            threads = self.n_threads(self.work * size) if size > 1 else 1
        return values

    cdef Density as_density(self) except *:
        cdef Density density = Density(NULL, call_density, NULL, self.sign)
        if self.capsule is not None:
            density.at_point = <PointFunction> PyCapsule_GetPointer(
                self.capsule, PyCapsule_GetName(self.capsule)
            )
            density.data = PyCapsule_GetContext(self.capsule)
        return density


cdef copy_of(points):
    """NumPy copies columns by `memmove`, which can take five times as long on AMD's processors."""
    cdef Py_buffer view
    PyObject_GetBuffer(points, &view, PyBUF_STRIDES)
    try:
        if not (points.dtype is DOUBLE and view.ndim == 2 and PyBuffer_IsContiguous(&view, b"F")):
            return points.astype(DOUBLE)
        columns = empty((view.shape[1], view.shape[0]))
        chain_kernels(current_isa()).copy_points(
            <double *> view.buf, 1, view.len // 8, False, to_fill(columns)
        )
        return columns.T
    finally:
        PyBuffer_Release(&view)


cdef class Callback:
    """A Python function that C calls. It may keep or change the array that it gets.

    Many short points lie coordinate by coordinate, on which NumPy is several times faster.
    """

    cdef object function, error, array
    cdef int64_t n_dims

    def __cinit__(self, function, int64_t n_dims):
        self.function, self.n_dims = function, n_dims

    cdef call(self, const double *points, int64_t n):
        cdef int64_t n_dims = self.n_dims
        cdef bint transposed = n >= 4 * n_dims > 4
        cdef int64_t n0 = n_dims if transposed else n, n1 = n if transposed else n_dims
        cdef double *start = if_free(<PyObject *> self.array, n0, n1)
        if not start:
            self.array = empty((n0, n1))
            start = to_fill(self.array)
        chain_kernels(current_isa()).copy_points(points, n, n_dims, transposed, start)
        return self.function(self.array.T if transposed else self.array)


cdef double *if_free(PyObject *array, int64_t n0, int64_t n1) except? NULL:
    """The doubles of the last call's array, unless the function kept it or changed its form."""
    cdef Py_buffer view
    if _Py_REFCNT(array) != 1 or (<object> array).dtype is not DOUBLE:
        return NULL
    PyObject_GetBuffer(<object> array, &view, PyBUF_STRIDES)
    cdef bint fits = view.ndim == 2 and view.shape[0] == n0 and view.shape[1] == n1
    fits = fits and not view.readonly and PyBuffer_IsContiguous(&view, b"C")
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return <double *> start if fits else NULL


cpdef one_per_point(values, int64_t n):
    """What a vectorised function returned for n points, as n doubles."""
    if has_layout(values, (n,), np_float64):
        return values
    array = np.array(values, DOUBLE, ndmin=1)
    if values is None or not (array.size == len(array) == n):
        raise ValueError(
            f"A function of {n} points, given as rows, must return {n} values, "
            f"not {'None' if values is None else f'shape {np.shape(values)}'}."
        )
    return array.ravel()


cdef flag call_density(
    void *data, const double *points, int64_t n, double *values
) noexcept with gil:
    cdef Callback callback = <Callback> data
    try:
        result = one_per_point(callback.call(points, n), n)
        memcpy(values, to_fill(result), n * sizeof(double))
        return True
    except BaseException as error:
        callback.error = error
        return False


cdef flag call_proposal(
    void *data, const double *points, int64_t n, double *proposals, double *log_ratios
) noexcept with gil:
    cdef Callback callback = <Callback> data
    cdef int64_t n_dims = callback.n_dims, i
    cdef const double *rows
    try:
        moved, ratios = callback.call(points, n)
        rows = to_read(moved, n, n_dims)
        for i in range(n):
            memcpy(proposals + i * padded_length(n_dims), rows + i * n_dims, n_dims * sizeof(double))
        memcpy(log_ratios, to_read(ratios, n), n * sizeof(double))
        return True
    except BaseException as error:
        callback.error = error
        return False


cdef inline held(list arrays, array):
    """The user's function may drop an array while C still points into it."""
    arrays.append(array)
    return array


cdef Run as_run(list arrays, sampler, int64_t n_rungs, int64_t n_steps, record) except *:
    cdef Run run
    run.key, run.first_chain, run.start = sampler.key, sampler.first_chain, sampler.step
    run.n_chains, run.n_dims = sampler.points.shape
    run.n_chains //= n_rungs
    run.stop, run.thin = run.start + n_steps, record.thin
    run.first_draw = record.first
    run.n_draws = <int64_t> record.n_draws - run.first_draw
    if not (
        min(run.n_chains, run.n_dims, run.thin) > 0
        and 0 <= run.start <= run.stop
        and 0 <= run.first_draw <= run.start // run.thin
        and (run.stop == 0 or (run.stop - 1) // run.thin < run.first_draw + run.n_draws)
    ):
        raise ValueError(f"Steps {run.start} to {run.stop} do not fit the record.")
    run.low = to_read(held(arrays, sampler.low), run.n_dims)
    run.high = to_read(held(arrays, sampler.high), run.n_dims)
    run.draws = NULL
    if record.draws is not None:
        run.draws = to_write(held(arrays, record.draws), run.n_chains, run.n_draws, run.n_dims)
    return run


cdef Walk as_walk(list arrays, const Run *run, walkers, int64_t n_rungs, record) except *:
    cdef Walk walk
    cdef int64_t n = run.n_chains * n_rungs, n_dims = run.n_dims, n_stages
    memset(&walk, 0, sizeof(walk))
    walk.n_rungs, walk.betas = n_rungs, to_read(held(arrays, walkers.betas), n_rungs)
    walk.grow, walk.shrink = walkers.adaptation
    walk.points = to_write(held(arrays, walkers.points), n, n_dims)
    walk.widths = to_write(held(arrays, walkers.widths), n, n_dims)
    walk.values = to_write(held(arrays, walkers.values), n)
    walk.n_accepted = to_count(held(arrays, walkers.n_accepted), n)
    walk.n_swapped = to_count(held(arrays, walkers.n_swapped), n)
    if walkers.factor is not None:
        factor = held(arrays, walkers.factor.astype(np.float32, order="C"))
        walk.factor = <float *> start_of(factor, b"f", 0, n_dims, n_dims, -1)
    if walkers.schedule is not None:
        n_stages = (run.stop + run.thin - 1) // run.thin
        walk.schedule = to_read(held(arrays, walkers.schedule[:n_stages]), n_stages)
    if walkers.best_values is not None:
        walk.best_points = to_write(held(arrays, walkers.best_points), n, n_dims)
        walk.best_values = to_write(held(arrays, walkers.best_values), n)
    if record.trace is not None:
        walk.trace = to_write(held(arrays, record.trace), run.n_chains, run.n_draws)
    return walk


def walk(walkers, int64_t n_steps, record, int n_threads):
    """Step the walkers. Returns None, or (replica, point) where the log-density was invalid."""
    cdef list arrays = []
    cdef int64_t n_rungs = max(1, len(walkers.betas))
    cdef Run run = as_run(arrays, walkers, n_rungs, n_steps, record)
    cdef Walk job = as_walk(arrays, &run, walkers, n_rungs, record)
    cdef Function target = <Function?> walkers.target
    cdef Callback density = Callback.__new__(Callback, target.function, run.n_dims)
    cdef Callback proposal = Callback.__new__(Callback, walkers.move, run.n_dims)

    job.density = target.as_density()
    if not job.density.at_point:
        job.density.data = <void *> density
    if callable(proposal.function):
        job.move, job.propose, job.proposer = MOVE_GIVEN, call_proposal, <void *> proposal
    else:
        job.move, job.scan = MOVES.index(walkers.move), SCANS.index(walkers.scan)

    cdef Outcome outcome
    point = empty(run.n_dims)
    outcome.point = to_fill(point)
    if job.density.at_point and job.move != MOVE_GIVEN:
        with nogil:
            chain_kernels(current_isa()).walk(&run, &job, &outcome, n_threads)
    else:
        chain_kernels(current_isa()).walk(&run, &job, &outcome, 1)
    walkers.step = outcome.step  # here, where no Ctrl-C can come between the state and its count

    if outcome.status == WALK_NO_MEMORY:
        raise MemoryError
    if outcome.status == WALK_RAISED:
        raise proposal.error if density.error is None else density.error
    return (outcome.replica, point) if outcome.status == WALK_INVALID_VALUE else None


def sweep_normal(sampler, int64_t n_steps, record, int n_threads):
    """Gibbs sweeps of a normal distribution in a box."""
    cdef list arrays = []
    cdef Run run = as_run(arrays, sampler, 1, n_steps, record)
    cdef Conditionals normal
    normal.mean = to_read(held(arrays, sampler.mean), run.n_dims)
    normal.weights = to_read(held(arrays, sampler.weights), run.n_dims, run.n_dims)
    normal.deviations = to_read(held(arrays, sampler.deviations), run.n_dims)
    normal.points = to_write(held(arrays, sampler.points), run.n_chains, run.n_dims)
    normal.is_bounded = sampler.is_bounded
    cdef bint done
    with nogil:
        done = chain_kernels(current_isa()).sweep_normal(&run, &normal, n_threads)
    if not done:
        raise MemoryError
    sampler.step = run.stop
