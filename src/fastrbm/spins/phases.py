"""Boltzmann learning: the correlations of a clamped phase, less those of a free phase."""

import numpy as np

from fastrbm._core.seeds import draw_key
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


def gradient(
    clamped: np.ndarray, free: np.ndarray, centres: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """The direction in which the weights and biases raise the likelihood, less a penalty.

    It is taken for units less their `centres` (Montavon and Müller 2012), which keeps the weights
    from doing the work of the biases where units are seldom on.
    """
    states = np.concatenate([clamped, free], dtype=np.float32) - centres.astype(np.float32)
    shares = np.repeat([1 / len(clamped), -1 / len(free)], [len(clamped), len(free)])
    weighted = states * shares[:, None].astype(np.float32)
    by_weight = (states.T @ weighted).astype(float)
    by_weight = (by_weight + by_weight.T) / 2 - penalty * weights
    np.fill_diagonal(by_weight, 0)
    return by_weight, weighted.sum(axis=0) - by_weight @ centres
