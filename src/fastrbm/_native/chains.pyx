"""Metropolis and Gibbs steps on the state that `fastrbm.montecarlo` keeps."""

import numpy as np

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
)
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastrbm._native.runtime cimport current_isa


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

    ctypedef struct ChainKernels:
        void (*evaluate)(
            const Density *, const double *, int64_t, int64_t, double *, int
        ) noexcept nogil
        void (*walk)(const Run *, const Walk *, Outcome *, int) noexcept nogil
        flag (*sweep_normal)(const Run *, const Conditionals *, int) noexcept nogil
        void (*transpose)(const double *, int64_t, int64_t, double *) noexcept nogil

    enum: MOVE_GIVEN, WALK_INVALID_VALUE, WALK_RAISED, WALK_NO_MEMORY
    const ChainKernels *chain_kernels(int)


MOVES = ("normal", "two_sided", "scale_free", "uniform")
SCANS = ("all", "one", "mixed")

cdef object empty = np.empty, as_contiguous = np.ascontiguousarray, DOUBLE = np.dtype(float)
cdef object INTEGER = np.dtype(np.int64)


cdef void *address(array, int flags=0) except? NULL:
    """Where a contiguous array starts. A memoryview would cost a tenth of a step in Python."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | flags)
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return start


cdef class Buffers:
    """Checks arrays before C gets them, and keeps them alive."""

    cdef list kept

    def __cinit__(self):
        self.kept = []

    cdef void *read(self, array, tuple shape, dtype=DOUBLE, int flags=0) except NULL:
        if array.shape != shape or array.dtype != dtype or not array.flags.aligned:
            raise ValueError(f"The chains' state is damaged: {array.shape} is not {shape} {dtype}.")
        self.kept.append(array)
        return address(array, flags)

    cdef void *write(self, array, tuple shape, dtype=DOUBLE) except NULL:
        return self.read(array, shape, dtype, PyBUF_WRITABLE)


cdef class Callback:
    """A Python function that C calls. It gets a new array each time, to keep or to change.

    Many short points lie coordinate by coordinate, on which NumPy is several times faster.
    """

    cdef object function, error
    cdef int64_t n_dims

    def __cinit__(self, function, int64_t n_dims):
        self.function, self.n_dims = function, n_dims

    cdef call(self, const double *points, int64_t n):
        cdef int64_t n_dims = self.n_dims
        if n < 4 * n_dims or n_dims == 1:
            array = empty((n, n_dims))
            memcpy(address(array), points, n * n_dims * sizeof(double))
            return self.function(array)
        array = empty((n_dims, n))
        chain_kernels(current_isa()).transpose(points, n, n_dims, <double *> address(array))
        return self.function(array.T)


cpdef one_per_point(values, int64_t n):
    """What a vectorised function returned for n points, as n doubles."""
    array = as_contiguous(values, DOUBLE)
    if values is None or not (array.size == len(array) == n):
        raise ValueError(
            f"A function of {n} points, given as rows, must return {n} values, "
            f"not {'None' if values is None else f'shape {np.shape(values)}'}."
        )
    return array


cdef flag call_density(
    void *data, const double *points, int64_t n, double *values
) noexcept with gil:
    cdef Callback callback = <Callback> data
    try:
        result = one_per_point(callback.call(points, n), n)
        memcpy(values, address(result), n * sizeof(double))
        return True
    except BaseException as error:
        callback.error = error
        return False


cdef flag call_proposal(
    void *data, const double *points, int64_t n, double *proposals, double *log_ratios
) noexcept with gil:
    cdef Callback callback = <Callback> data
    cdef Buffers buffers = Buffers()
    try:
        moved, ratios = callback.call(points, n)
        memcpy(
            proposals,
            buffers.read(moved, (n, callback.n_dims)),
            n * callback.n_dims * sizeof(double),
        )
        memcpy(log_ratios, buffers.read(ratios, (n,)), n * sizeof(double))
        return True
    except BaseException as error:
        callback.error = error
        return False


cdef int open_capsule(Density *density, capsule) except -1:
    density.at_point = <PointFunction> PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
    density.data = PyCapsule_GetContext(capsule)
    return 0


def evaluate(capsule, const double[:, ::1] points not None, int n_threads):
    """A compiled function at each point."""
    cdef Density density
    cdef int64_t n = points.shape[0], n_dims = points.shape[1]
    open_capsule(&density, capsule)
    values = np.empty(n)
    cdef double *out = <double *> address(values)
    with nogil:
        chain_kernels(current_isa()).evaluate(&density, &points[0, 0], n, n_dims, out, n_threads)
    return values


cdef Run as_run(Buffers buffers, sampler, int64_t n_steps, record) except *:
    cdef Run run
    run.key, run.first_chain, run.start = sampler.key, sampler.first_chain, sampler.step
    run.n_chains, run.n_dims = sampler.n_chains, sampler.n_dims
    run.stop, run.thin = run.start + n_steps, record.thin
    run.first_draw, run.n_draws = record.first, record.n_draws - record.first
    if not (
        min(run.n_chains, run.n_dims, run.thin) > 0
        and 0 <= run.start <= run.stop
        and 0 <= run.first_draw <= run.start // run.thin
        and (run.stop == 0 or (run.stop - 1) // run.thin < record.n_draws)
    ):
        raise ValueError(f"Steps {run.start} to {run.stop} do not fit the record.")
    run.low = <double *> buffers.read(sampler.low, (run.n_dims,))
    run.high = <double *> buffers.read(sampler.high, (run.n_dims,))
    run.draws = NULL
    if record.draws is not None:
        run.draws = <double *> buffers.write(record.draws, (run.n_chains, run.n_draws, run.n_dims))
    return run


cdef Walk as_walk(Buffers buffers, const Run *run, walkers, record) except *:
    cdef Walk walk
    memset(&walk, 0, sizeof(walk))
    walk.n_rungs = max(1, len(walkers.betas))
    cdef tuple replicas = (run.n_chains * walk.n_rungs,)
    cdef tuple points = replicas + (run.n_dims,)
    walk.betas = <double *> buffers.read(walkers.betas, (walk.n_rungs,))
    walk.grow, walk.shrink = walkers.adaptation
    walk.points = <double *> buffers.write(walkers.points, points)
    walk.widths = <double *> buffers.write(walkers.widths, points)
    walk.values = <double *> buffers.write(walkers.values, replicas)
    walk.n_accepted = <int64_t *> buffers.write(walkers.n_accepted, replicas, INTEGER)
    walk.n_swapped = <int64_t *> buffers.write(walkers.n_swapped, replicas, INTEGER)
    if walkers.factor is not None:
        walk.factor = <float *> buffers.read(
            walkers.factor.astype(np.float32, order="C"), (run.n_dims, run.n_dims), np.float32
        )
    if walkers.schedule is not None:
        n_stages = (run.stop + run.thin - 1) // run.thin
        walk.schedule = <double *> buffers.read(walkers.schedule[:n_stages], (n_stages,))
    if walkers.best_values is not None:
        walk.best_points = <double *> buffers.write(walkers.best_points, points)
        walk.best_values = <double *> buffers.write(walkers.best_values, replicas)
    if record.trace is not None:
        walk.trace = <double *> buffers.write(record.trace, (run.n_chains, run.n_draws))
    return walk


def walk(walkers, int64_t n_steps, record, int n_threads):
    """Step the walkers. Returns None, or (replica, point) where the log-density was invalid."""
    cdef Buffers buffers = Buffers()
    cdef Run run = as_run(buffers, walkers, n_steps, record)
    cdef Walk job = as_walk(buffers, &run, walkers, record)
    target = walkers.target
    cdef Callback density = Callback(target.function, run.n_dims)
    cdef Callback proposal = Callback(walkers.move, run.n_dims)

    job.density.sign = target.sign
    if target.capsule is None:
        job.density.at_points, job.density.data = call_density, <void *> density
    else:
        open_capsule(&job.density, target.capsule)
    if callable(walkers.move):
        job.move, job.propose, job.proposer = MOVE_GIVEN, call_proposal, <void *> proposal
    else:
        job.move, job.scan = MOVES.index(walkers.move), SCANS.index(walkers.scan)

    cdef Outcome outcome
    point = np.empty(run.n_dims)
    outcome.point = <double *> address(point)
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
    cdef Buffers buffers = Buffers()
    cdef Run run = as_run(buffers, sampler, n_steps, record)
    cdef Conditionals normal
    normal.mean = <double *> buffers.read(sampler.mean, (run.n_dims,))
    normal.weights = <double *> buffers.read(sampler.weights, (run.n_dims, run.n_dims))
    normal.deviations = <double *> buffers.read(sampler.deviations, (run.n_dims,))
    normal.points = <double *> buffers.write(sampler.points, (run.n_chains, run.n_dims))
    cdef bint done
    with nogil:
        done = chain_kernels(current_isa()).sweep_normal(&run, &normal, n_threads)
    if not done:
        raise MemoryError
    sampler.step = run.stop
