"""The weights of a Hopfield network, as a matrix or as the patterns of Hebb's rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastrbm._core.threads import map_blocks
from fastrbm._native.spins import Couplings, Graph
from fastrbm.spins.graph import coupling_energies, coupling_graph, pattern_graph


class Synapses(ABC):
    @property
    @abstractmethod
    def floats(self) -> np.ndarray:
        """The matrix that `products` multiplies by."""

    @abstractmethod
    def graph(self, forms: Sequence[str], n_chains: int) -> Graph: ...

    @abstractmethod
    def energies(self, spins: np.ndarray) -> np.ndarray: ...

    def products(self, spins: np.ndarray) -> np.ndarray:
        return spins.astype(self.floats.dtype) @ self.floats.T

    def fields(self, spins: np.ndarray) -> np.ndarray:
        """Up to a positive factor."""
        return self.products(spins)

    def each_block(self, function: Callable[[np.ndarray], Any], spins: np.ndarray) -> Iterator[Any]:
        """`function` of runs of states, whose products are small and quick."""
        floats = self.floats
        step = max(1, int(min(1e9 / floats.size, max(128, 2**17 / max(floats.shape)))))
        blocks = [spins[start : start + step] for start in range(0, len(spins), step)]
        return map_blocks(function, blocks, len(spins) * floats.size / 4)


class WeightSynapses(Synapses):
    def __init__(self, weights: Couplings) -> None:
        self.weights, self.biases = weights, np.zeros(len(weights.matrix))

    @property
    def floats(self) -> np.ndarray:
        return self.weights.matrix

    def graph(self, forms: Sequence[str], n_chains: int) -> Graph:
        return coupling_graph(self.weights, self.biases, n_chains, -1, forms)

    def energies(self, spins: np.ndarray) -> np.ndarray:
        return -coupling_energies(self.weights.matrix, self.biases, spins)


class PatternSynapses(Synapses):
    """X'X / n off the diagonal, for -1/+1 patterns X, which is never formed."""

    def __init__(self, patterns: np.ndarray) -> None:
        self.patterns = patterns

    @cached_property
    def floats(self) -> np.ndarray:
        """Products are whole numbers, which float32 holds up to 2^24."""
        return self.patterns.astype(np.float32 if self.patterns.size < 2**24 else float)

    def graph(self, forms: Sequence[str], n_chains: int) -> Graph:
        return pattern_graph(self.patterns)

    def fields(self, spins: np.ndarray) -> np.ndarray:
        return self.products(spins) @ self.floats - len(self.patterns) * spins.astype(np.float32)

    def energies(self, spins: np.ndarray) -> np.ndarray:
        n_patterns, n_units = self.patterns.shape
        blocks = self.each_block(self.products, spins)
        squares = np.concatenate([np.square(block, dtype=float).sum(axis=1) for block in blocks])
        return (n_patterns - squares / n_units) / 2
