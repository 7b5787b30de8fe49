"""From couplings to the form in which a kernel sweeps them fastest."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._native.runtime import Rows
from fastrbm._native.spins import Graph

ROUNDING = 2.0**-22  # of a float32 field, relative to the sum of the magnitudes of its terms
FLIP_RATE = 0.15  # typical of an anneal


def sweep_costs(n_units: int, n_stored: int, n_chains: int) -> dict[str, float]:
    """About the cycles that a sweep of one chain takes in each form; fitted to timings."""
    degree = n_stored / max(n_units, 1)
    per_unit = {
        "lanes": (22 + 1.2 * degree) / min(n_chains, 16),
        "sparse": 5 + FLIP_RATE * (40 + 2 * degree),
        "dense": 3 + FLIP_RATE * (30 + n_units / 12),
    }
    return {form: 100 + n_units * cost for form, cost in per_unit.items()}


def coupling_graph(
    J: Any, h: np.ndarray, n_chains: int, sign: int = 1, form: str | None = None
) -> Graph:
    """Symmetric couplings with a zero diagonal, dense or CSR, prepared for `n_chains` chains.

    A `sign` of -1 negates the energy. The form follows the problem alone, since each form rounds
    and draws in its own way.
    """
    is_sparse = sparse.issparse(J)
    n_stored = J.nnz if is_sparse else J.size if form == "dense" else int(np.count_nonzero(J))
    costs = sweep_costs(len(h), n_stored, n_chains)
    if is_sparse and len(h) ** 2 > 2**20 + 16 * n_stored:  # memory must follow the edges
        del costs["dense"]
    form = form or min(costs, key=costs.__getitem__)
    ones = np.ones(len(h))
    with np.errstate(over="ignore"):
        reach = np.abs(h) + (abs(J) @ ones if is_sparse else np.abs(J).sum(axis=1))
    largest = reach.max(initial=0)
    if not largest < 1e300:
        raise ValueError("The couplings and fields must be finite, and sum to under 1e300 a spin.")
    scale = math.ldexp(1, math.frexp(largest)[1])  # a power of two keeps whole numbers exact
    biases, slack = h / (sign * scale), np.maximum(ROUNDING * reach / scale, 1e-35)
    if form == "dense":
        J = J.toarray() if is_sparse else J
        return Graph(form, J, biases, slack, sign * scale, costs[form])

    J = sparse.csr_array(J)
    values = (J.data / (sign * scale)).astype(np.float32)
    J = sparse.csr_array((values, J.indices, J.indptr), shape=J.shape)
    if form == "sparse":
        return Graph(form, Rows(J), biases, slack, scale, costs[form])
    # Units of one degree are visited together, so that the processor foresees where each row ends.
    order = np.argsort(-np.diff(J.indptr), kind="stable")
    all_down = (biases - J @ ones)[order]
    return Graph(form, Rows(J[order]), all_down, slack[order], scale, costs[form], order)


def pattern_graph(patterns: np.ndarray) -> Graph:
    """The Hebb couplings of -1/+1 patterns, -X'X / n off the diagonal, without forming them."""
    n_patterns, n_units = patterns.shape
    work = 100 + n_units * (1 + n_patterns / 10)
    return Graph("patterns", patterns, np.zeros(n_units), 0.5, 1 / n_units, work)
