"""The shape of a feed-forward network, and its flat vector of parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from fastrbm._core.parameters import check_shaped
from fastrbm._core.seeds import draw_key
from fastrbm._native.layer import Source
from fastrbm._native.network import Engine
from fastrbm._native.runtime import fill_uniform

BLOCK_ROWS = 256  # rows that go through at once: their deltas for a panel nearly fit the L1 cache
BLOCK_VALUES = 2**22  # fewer rows, where a layer is so wide that they would hold more than this


@dataclass(frozen=True)
class Network:
    """Layers of units. The parameters are a flat vector: each layer's weights, then its biases.

    Attributes
    ----------
    sizes : tuple of int
        The inputs, and then the units of each layer.
    activations : tuple of str
        One for each layer.
    cross_entropy : bool
        The loss, for softmax or logistic outputs. If false, it is half the squared error.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    cross_entropy: bool = False

    @cached_property
    def n_parameters(self) -> int:
        return sum((n_inputs + 1) * n_units for n_inputs, n_units in pairwise(self.sizes))

    def split(self, parameters: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Views of each layer's weights (inputs by units) and biases."""
        layers = self._layers(parameters)
        return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]

    def _layers(self, parameters: np.ndarray) -> list[np.ndarray]:
        """The biases are the last row of each."""
        layers, start = [], 0
        for n_inputs, n_units in pairwise(self.sizes):
            stop = start + (n_inputs + 1) * n_units
            layers.append(parameters[start:stop].reshape(-1, n_units))
            start = stop
        return layers

    def join(
        self, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray], dtype: DTypeLike
    ) -> np.ndarray:
        """The flat vector of these weights and biases, whose shapes and values are checked."""
        if not len(coefs) == len(intercepts) == len(self.activations):
            raise ValueError(f"coefs_ and intercepts_ must hold {len(self.activations)} layers.")
        parts = []
        for layer, shape in enumerate(pairwise(self.sizes)):
            weights, biases = f"coefs_[{layer}]", f"intercepts_[{layer}]"
            parts.append(check_shaped(weights, coefs[layer], shape, dtype).ravel())
            parts.append(check_shaped(biases, intercepts[layer], shape[1:], dtype))
        return np.concatenate(parts)

    def random_parameters(self, generator: np.random.Generator, dtype: DTypeLike) -> np.ndarray:
        """Uniform, with the variance of Glorot and Bengio (2010)."""
        parameters = np.empty(self.n_parameters, np.float32)
        for layer in self._layers(parameters):
            width = 2 * math.sqrt(6 / (sum(layer.shape) - 1))
            fill_uniform(layer, width, draw_key(generator))
        return parameters.astype(dtype, copy=False)

    def row_work(self, inputs: Source) -> int:
        """The multiply-adds of one row on its way up. A stored value counts as a listed one."""
        rows, (n_inputs, n_units) = inputs.rows, self.sizes[:2]
        if rows is None or not rows.is_sparse or inputs.shift is not None:
            return self.n_parameters
        listed = min(n_inputs * n_units, 4 * max(n_units, 16) * rows.n_stored // rows.n_rows)
        return self.n_parameters - n_inputs * n_units + listed

    def block_rows(self, inputs: Source, n_rows: int) -> int:
        """How many of `n_rows` rows go through at once, in near-equal blocks."""
        stored = inputs.rows.n_stored // inputs.n_rows if inputs.rows else 0
        most = min(BLOCK_ROWS, max(8, BLOCK_VALUES // max(stored, *self.sizes[1:])))
        return -(-n_rows // -(-n_rows // most))

    def engine(self, parameters: np.ndarray, block_rows: int, trains: bool = False) -> Engine:
        engine = Engine(
            self.sizes, self.activations, self.cross_entropy, parameters.dtype, block_rows, trains
        )
        engine.pack(parameters)
        return engine
