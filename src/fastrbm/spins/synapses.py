"""The weights of a Hopfield network, as a matrix or as the patterns of Hebb's rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastrbm._core.threads import map_blocks
from fastrbm._native.spins import ROUNDING, Couplings, Graph
from fastrbm.spins.graph import DENSE_FORMS, coupling_energies, coupling_graph, pattern_graph


class Synapses(ABC):
    unit: float  # of `fields`
    slack: np.ndarray | float  # the fields that may be rounding error

    @property
    @abstractmethod
    def floats(self) -> np.ndarray:
        """The matrix that `products` multiplies by."""

    @abstractmethod
    def graph(self, n_chains: int) -> Graph:
        """One whose sweeps visit the units in their order."""

    @abstractmethod
    def energies(self, spins: np.ndarray) -> np.ndarray: ...

    def products(self, spins: np.ndarray) -> np.ndarray:
        return spins.astype(self.floats.dtype) @ self.floats.T

    def fields(self, spins: np.ndarray) -> np.ndarray:
        return self.products(spins)

    def flips(self, spins: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Where a spin times its field is below a threshold, or else below 0 beyond rounding."""
        pushes = self.fields(spins)
        pushes *= spins
        return pushes < (-self.slack if thresholds is None else thresholds / self.unit)

    @property
    def block_size(self) -> int:
        """The states whose products are small and quick."""
        return max(1, int(min(1e9 / self.floats.size, max(128, 2**17 / max(self.floats.shape)))))

    def each_block(self, function: Callable[[np.ndarray], Any], spins: np.ndarray) -> Iterator[Any]:
        step = self.block_size
        blocks = [spins[start : start + step] for start in range(0, len(spins), step)]
        return map_blocks(function, blocks, len(spins) * self.floats.size / 4)


class WeightSynapses(Synapses):
    def __init__(self, weights: Couplings) -> None:
        self.weights, self.biases = weights, np.zeros(len(weights.matrix))
        self.unit = math.ldexp(1, math.frexp(weights.magnitudes.max(initial=1e-300))[1])
        self.slack = (weights.magnitudes * (ROUNDING / self.unit)).astype(np.float32)

    @cached_property
    def floats(self) -> np.ndarray:
        matrix = self.weights.matrix
        return np.multiply(matrix, 1 / self.unit, out=np.empty(matrix.shape, np.float32))

    def graph(self, n_chains: int) -> Graph:
        return coupling_graph(self.weights, self.biases, n_chains, -1, DENSE_FORMS)

    def energies(self, spins: np.ndarray) -> np.ndarray:
        return -coupling_energies(self.weights.matrix, self.biases, spins)


class PatternSynapses(Synapses):
    """X'X / n off the diagonal, for -1/+1 patterns X, which is never formed."""

    def __init__(self, patterns: np.ndarray) -> None:
        self.patterns, self.unit, self.slack = patterns, 1 / patterns.shape[1], 0.0

    @cached_property
    def floats(self) -> np.ndarray:
        """Products are whole numbers, which float32 holds up to 2^24."""
        return self.patterns.astype(np.float32 if self.patterns.size < 2**24 else float)

    def graph(self, n_chains: int) -> Graph:
        return pattern_graph(self.patterns)

    def fields(self, spins: np.ndarray) -> np.ndarray:
        rows = spins.astype(self.floats.dtype)
        fields = rows @ self.floats.T @ self.floats
        rows *= len(self.patterns)
        return np.subtract(fields, rows, out=fields)

    def energies(self, spins: np.ndarray) -> np.ndarray:
        n_patterns, n_units = self.patterns.shape
        blocks = self.each_block(self.products, spins)
        squares = np.concatenate([np.square(block, dtype=float).sum(axis=1) for block in blocks])
        return (n_patterns - squares / n_units) / 2
