"""From couplings to the form in which a kernel sweeps them fastest."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.runtime import Rows
from fastrbm._native.spins import Graph, energies, sum_rows

ROUNDING = 2.0**-22  # of a float32 field, relative to the sum of the magnitudes of its terms
DENSE_FORMS, SPARSE_FORMS = ("dense", "dense lanes"), ("sparse", "sparse lanes")
FLIP_RATE = 0.15  # typical of an anneal


def sweep_costs(n_units: int, n_stored: int, n_chains: int) -> dict[str, float]:
    """About the cycles that a sweep of one chain takes in each form; fitted to timings."""
    degree, lanes = n_stored / max(n_units, 1), min(n_chains, 16)
    per_unit = {
        "sparse": 5 + FLIP_RATE * (40 + 2 * degree),
        "dense": 6 + FLIP_RATE * (50 + n_units / 12),
        "sparse lanes": (20 + 1.4 * degree) / lanes,
        "dense lanes": (40 + 0.65 * n_units) / lanes,
    }
    return {form: 100 + n_units * cost for form, cost in per_unit.items()}


def field_bounds(J: Any, h: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each unit's field when all are down, the most it can be, and the couplings that are not 0."""
    rows = Rows(J)
    sums, magnitudes, n_nonzero = sum_rows(rows, n_threads(rows.n_stored))
    with np.errstate(over="ignore"):
        reach = np.abs(h) + magnitudes
    if not reach.max(initial=0) < 1e300:
        raise ValueError("The couplings and fields must be finite, and sum to under 1e300 a spin.")
    return h - sums, reach, n_nonzero


def float_unit(reach: np.ndarray) -> float:
    """The unit in which fields are at most 1. A power of two keeps whole numbers exact."""
    return math.ldexp(1, math.frexp(reach.max(initial=1e-300))[1])


def coupling_energies(J: Any, h: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """``h.s + s'Js / 2`` of each row, in double precision."""
    found = np.zeros(len(spins))
    if spins.size:
        couplings = Rows(J)
        work = 2 * couplings.n_stored + 60 * len(h)  # of 64 states
        for start, stop in slices(-(-len(spins) // 64), work):
            rows = slice(64 * start, 64 * stop)
            block = np.ascontiguousarray(spins[rows])
            found[rows] = energies(couplings, h, block, n_threads(work * len(block) / 64))
    return found


def coupling_graph(
    J: Any, h: np.ndarray, n_chains: int, sign: int = 1, forms: Sequence[str] | None = None
) -> Graph:
    """Symmetric couplings with a zero diagonal, dense or CSR, prepared for `n_chains` chains.

    A `sign` of -1 negates the energy. The choice among `forms` follows the problem alone, since
    each form rounds and draws in its own way.
    """
    all_down, reach, n_nonzero = field_bounds(J, h)
    costs = sweep_costs(len(h), n_nonzero, n_chains)
    fits_dense = len(h) ** 2 <= 2**20 + 16 * n_nonzero  # memory must follow the edges
    form = min(forms or (costs if fits_dense else SPARSE_FORMS), key=costs.__getitem__)
    scale = sign * float_unit(reach)
    biases, slack = all_down / scale, np.maximum(ROUNDING * reach / abs(scale), 1e-35)
    if form in DENSE_FORMS:
        J = J.toarray() if sparse.issparse(J) else J
        return Graph(form, J, biases, slack, scale, costs[form])

    J = sparse.csr_array(J)
    J = sparse.csr_array(((J.data / scale).astype(np.float32), J.indices, J.indptr), shape=J.shape)
    if form == "sparse":
        return Graph(form, Rows(J), biases, slack, scale, costs[form])
    # Units of one degree are visited together, so that the processor foresees where each row ends.
    rank = -2 * np.diff(J.indptr)
    if J.nnz < 8 * len(h):  # in a lattice, a visit would wait for the one before: take turns
        rank[1::2] += 1
    order = np.argsort(rank, kind="stable")
    return Graph(form, Rows(J[order]), biases[order], slack[order], scale, costs[form], order)


def pattern_graph(patterns: np.ndarray) -> Graph:
    """The Hebb couplings of -1/+1 patterns, -X'X / n off the diagonal, without forming them."""
    n_patterns, n_units = patterns.shape
    work = 100 + n_units * (1 + n_patterns / 10)
    return Graph("patterns", patterns, np.zeros(n_units), 0.5, 1 / n_units, work)
