"""Temperatures that suit a model, found from the energy gaps at its local minima."""

import numpy as np

from fastrbm._native.spins import ROUNDING, Graph
from fastrbm.spins.chains import Chains
from fastrbm.spins.ising import Ising
from fastrbm.spins.products import signed_product

# A unit whose flip costs `gap` takes its final value while log(gap / T) rises through this range.
FREEZING = np.log(np.geomspace(3.5, 12.0, 32), dtype=np.float32)
GAP_SHARES, KNOT_SHARES = (np.arange(256) + 0.5) / 256, np.linspace(1, 0, 65)


def energy_gaps(model: Ising, graph: Graph, key: int) -> np.ndarray:
    """What single flips cost after a few quenches, leaving out those that cost nothing."""
    J, h = model.J, model.h
    if not len(h):
        return np.ones(1)
    chains = Chains(graph, min(1 + 999 // len(h), 16), key ^ 2)
    chains.descend(max_sweeps=8)
    spins = chains.spins
    fields = signed_product(spins, J) if isinstance(J, np.ndarray) else (J @ spins.T).T
    fields += h
    gaps = 2 * np.abs(fields, out=fields)
    gaps = gaps[gaps > ROUNDING * (np.abs(h) + graph.magnitudes)]
    return gaps if gaps.size else np.ones(1)


def find_schedule(gaps: np.ndarray) -> np.ndarray:
    """Falling temperatures, each given time in proportion to the units that freeze at it.

    So the schedule scales with the model, serves each of several scales in one model, and spends
    next to nothing on one outlying coupling.
    """
    typical = np.log(gaps if gaps.size < len(GAP_SHARES) else _quantiles(gaps, GAP_SHARES))
    logs = typical.astype(np.float32)[:, None] - FREEZING  # which sort twice as fast as doubles
    return np.exp(_quantiles(logs, KNOT_SHARES), dtype=float)


def _quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=None)[np.rint(shares * (values.size - 1)).astype(int)]


def temperatures_at(schedule: np.ndarray, done: np.ndarray) -> np.ndarray:
    """The schedule when the share `done` of it has passed, geometric between its entries."""
    return np.exp(np.interp(done * (len(schedule) - 1), np.arange(len(schedule)), np.log(schedule)))
