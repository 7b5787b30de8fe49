"""The weights of a Hopfield network, as a matrix or as the patterns of Hebb's rule."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fastrbm._core.threads import n_threads
from fastrbm._native.spins import Couplings, Graph, overlaps
from fastrbm.spins.graph import coupling_energies, coupling_graph, pattern_graph


class WeightSynapses:
    """`patterns`, if given, are where probes are expected to end."""

    def __init__(self, weights: Couplings, patterns: np.ndarray | None) -> None:
        self.weights, self.biases = weights, np.zeros(len(weights.matrix))
        self.patterns, self.size = patterns, weights.matrix.size

    def graph(self, forms: Sequence[str], n_chains: int) -> Graph:
        return coupling_graph(self.weights, self.biases, n_chains, -1, forms)

    def fields(self, spins: np.ndarray) -> np.ndarray:
        return spins @ self.weights.matrix

    def energies(self, spins: np.ndarray) -> np.ndarray:
        return -coupling_energies(self.weights.matrix, self.biases, spins)


class PatternSynapses:
    """X'X / n off the diagonal, for -1/+1 patterns X, which is never formed."""

    def __init__(self, patterns: np.ndarray) -> None:
        self.patterns, self.size = patterns, patterns.size

    @cached_property
    def _floats(self) -> np.ndarray:
        """Products are whole numbers, which float32 holds up to 2^24."""
        return self.patterns.astype(np.float32 if self.size < 2**24 else float)

    def graph(self, forms: Sequence[str], n_chains: int) -> Graph:
        return pattern_graph(self.patterns, n_chains)

    def fields(self, spins: np.ndarray) -> np.ndarray:
        """n times the field on each unit that is 0."""
        return spins @ self._floats.T @ self._floats

    def products(self, spins: np.ndarray) -> Iterator[np.ndarray]:
        """Of runs of states, with each pattern."""
        step = max(64, 2**18 // len(self.patterns))
        for start in range(0, len(spins), step):
            block = np.ascontiguousarray(spins[start : start + step])
            yield overlaps(self.patterns, block, n_threads(len(block) * self.size / 32))

    def energies(self, spins: np.ndarray) -> np.ndarray:
        n_patterns, n_units = self.patterns.shape
        squares = [np.einsum("ij,ij->i", block, block) for block in self.products(spins)]
        return (n_patterns - np.concatenate(squares) / n_units) / 2


Synapses = WeightSynapses | PatternSynapses
