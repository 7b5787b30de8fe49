"""Boltzmann learning: the correlations of a clamped phase, less those of a free phase."""

import numpy as np

from fastrbm._core.seeds import draw_key
from fastrbm._core.threads import n_threads
from fastrbm._native.learning import add_moments
from fastrbm._native.spins import Graph
from fastrbm.spins.chains import Chains, batches


def run_phase(
    graph: Graph,
    states: np.ndarray,
    temperatures: np.ndarray,
    generator: np.random.Generator,
    resume: bool = False,
) -> np.ndarray:
    """Heat-bath sweeps of each row, in place.

    Units at 0 start at random and the others are clamped, unless all `resume` as they are.
    """
    key = draw_key(generator)
    for start, stop in batches(graph, 0, len(states)):
        rows = states[start:stop]
        spins, held = (rows, None) if resume else (None, rows)
        chains = Chains(graph, len(rows), key, start, spins, held)
        chains.run("heat-bath", temperatures)
        rows[:] = chains.spins
    return states


def moments(states: np.ndarray, factor: float, total: np.ndarray | None = None) -> np.ndarray:
    """`factor` times the means of s_i s_j, added to `total`. A last row holds the means of s_i."""
    side = states.shape[1] + 1
    total, step = np.zeros((side, side)) if total is None else total, max(256, 2**33 // side**2)
    for start in range(0, len(states), step):
        block = np.ascontiguousarray(states[start : start + step])
        work = side**2 * (1 + len(block) / 32)
        add_moments(block, factor * len(block) / len(states), total, n_threads(work))
    return total
