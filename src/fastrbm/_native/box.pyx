"""The user's bounds, as the corners of a box."""

import numpy as np

from libc.stdint cimport int64_t

from fastrbm._native.arrays cimport to_fill

cdef double far = 1e300
FAR = far  # the edge of an open side: a chain that runs away stays finite

cdef object empty = np.empty


cdef bint is_plain_pair(pair):
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        return False
    for end in pair:
        if not (end is None or isinstance(end, (float, int))):
            return False
    return True


cdef as_pairs(bounds):
    """A sequence of pairs, which is empty if the bounds have another shape."""
    if bounds is None:
        return ((None, None),)
    if is_plain_pair(bounds):
        return (bounds,)
    if isinstance(bounds, list) and all([is_plain_pair(pair) for pair in bounds]):
        return bounds
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    table = np.array(bounds, object, ndmin=2)
    return table.tolist() if table.shape[1:] == (2,) else ()


cpdef tuple check_bounds(bounds, n_dims=None, bint finite=False):
    """The corners of a box, from (low, high) pairs or SciPy's `Bounds`. One pair serves for all."""
    pairs = as_pairs(bounds)
    cdef int64_t n_pairs = len(pairs), n = n_dims or n_pairs, dim
    if not n_pairs or n_pairs not in (1, n):
        count = f"each of {n_dims} dimensions" if n_dims else "each dimension"
        raise ValueError(f"bounds must be a (low, high) pair for {count}, not {bounds!r}.")
    lows, highs = empty(n), empty(n)
    cdef double *low = to_fill(lows)
    cdef double *high = to_fill(highs)
    for dim in range(n_pairs):
        start, stop = pairs[dim]
        low[dim] = -far if start is None else max(float(start), -far)
        high[dim] = far if stop is None else min(float(stop), far)
        if not low[dim] < high[dim]:
            raise ValueError(f"bounds must have low < high, unlike dimension {dim}.")
        if finite and (low[dim] == -far or high[dim] == far):
            raise ValueError(f"bounds must be finite here, not {bounds!r}.")
    for dim in range(n_pairs, n):
        low[dim], high[dim] = low[0], high[0]
    return lows, highs
