"""From couplings to the form in which a kernel sweeps them fastest."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.runtime import Rows
from fastrbm._native.spins import Couplings, Graph, energies

DENSE_FORMS, SPARSE_FORMS = ("dense", "dense lanes"), ("sparse", "sparse lanes")
FEW_CHAINS = 4  # a descent of no more does not repay a copy of the couplings as floats
FEW_SWEEPS = 20  # which do not repay tables of the couplings
FLIP_RATE = 0.15  # typical of an anneal


@lru_cache(maxsize=8)
def sweep_costs(n_units: int, n_stored: int, n_chains: int) -> dict[str, float]:
    """About the cycles that a sweep of one chain takes in each form; fitted to timings."""
    degree, lanes = n_stored / max(n_units, 1), n_chains / -(-n_chains // 16)
    per_unit = {
        "sparse": 5 + FLIP_RATE * (40 + 2 * degree),
        "dense": 6 + FLIP_RATE * n_units / 9,
        "sparse lanes": (20 + 1.4 * degree) / lanes,
        "dense lanes": (60 + 0.42 * n_units) / lanes,
    }
    per_unit["in place"] = 2 * per_unit["dense"]
    return {
        form: (15 if "lanes" in form else 130) + n_units * cost for form, cost in per_unit.items()
    }


def surveyed(J: Any) -> Couplings:
    return Couplings(J, n_threads(J.size))


def coupling_energies(J: Any, h: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """``h.s + s'Js / 2`` of each row, in double precision."""
    found = np.zeros(len(spins))
    if spins.size:
        couplings = Rows(J)
        work = couplings.n_stored / (32 if couplings.is_sparse else 64) + len(h)  # of a state
        size = 64 if couplings.is_sparse or work > 3e5 else 512  # which share a pass over J
        for start, stop in slices(-(-len(spins) // size), size * work):
            block = np.ascontiguousarray(spins[rows := slice(size * start, size * stop)])
            energies(couplings, h, block, found[rows], n_threads(work * len(block)))
    return found


def cheapest_form(couplings: Couplings, n_chains: int, forms: Sequence[str] | None = None) -> str:
    """The choice follows the problem alone, since each form rounds and draws in its own way."""
    n_units, n_nonzero = couplings.n_units, couplings.n_nonzero
    if n_units**2 > 2**20 + 16 * n_nonzero:  # memory must follow the edges
        forms = forms or SPARSE_FORMS
    elif n_units**2 < 2 * n_nonzero:
        forms = forms or DENSE_FORMS
    costs = sweep_costs(n_units, n_nonzero, n_chains)
    return min(forms or DENSE_FORMS + SPARSE_FORMS, key=costs.__getitem__)


def coupling_graph(
    couplings: Couplings,
    h: np.ndarray,
    n_chains: int,
    sign: int = 1,
    forms: Sequence[str] | None = None,
    n_sweeps: float = math.inf,
) -> Graph:
    """Symmetric couplings with a zero diagonal, in the best of `forms` for `n_chains` chains.

    A `sign` of -1 negates the energy.
    """
    form, n_units = cheapest_form(couplings, n_chains, forms), len(h)
    costs = sweep_costs(n_units, couplings.n_nonzero, n_chains)
    if form not in SPARSE_FORMS:
        return Graph(
            form,
            couplings,
            h,
            sign,
            costs[form],
            None,
            n_threads(n_units**2),
            n_sweeps < FEW_SWEEPS,
        )
    if not sparse.issparse(couplings.matrix):
        couplings = surveyed(sparse.csr_array(couplings.matrix))
    order = np.arange(n_units) if form == "sparse" else _visiting_order(couplings.matrix)
    return Graph(form, couplings, h, sign, costs[form], order)


def _visiting_order(J: sparse.csr_array) -> np.ndarray:
    """Units of one degree go together, so that the processor foresees where each row ends."""
    rank = -2 * np.diff(J.indptr)
    if J.nnz < 8 * J.shape[0]:  # in a lattice, a visit would wait for the one before: take turns
        rank[1::2] += 1
    return np.argsort(rank, kind="stable")


def pattern_graph(patterns: np.ndarray, n_chains: int) -> Graph:
    """The Hebb couplings of -1/+1 patterns, -X'X / n off the diagonal, without forming them."""
    n_patterns, n_units = patterns.shape
    is_few = n_chains <= FEW_CHAINS and patterns.size < 2**30  # whose fields are 32-bit integers
    work = 100 + n_units * (1 + n_patterns / (2 if is_few else 10))
    return Graph("patterns" if is_few else "pattern lanes", patterns, np.zeros(n_units), 1, work)
