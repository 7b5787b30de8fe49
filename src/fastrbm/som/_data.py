"""The user's rows and their weights: in one block here, or in many on Dask's workers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastrbm._core.cluster import Blocks, is_dask
from fastrbm._core.rows import Rows, as_rows, check_row_weights, check_rows, first_cell
from fastrbm._native.sketch import scale_for

LARGEST = 1e100  # squares of larger values, or of their reciprocals, come near float64's limits

type Weights = np.ndarray | None


def check_size(name: str, largest: float, place: Callable[[], str]) -> None:
    if largest > LARGEST:
        raise ValueError(f"{name} has a value beyond {LARGEST:g} at {place()}: scale it.")


def largest_size(rows: Rows) -> float:
    return max(rows.high, -rows.low)


def checked_rows(model: Any, X: Any, reset: bool = False) -> Rows:
    return _within_limit(check_rows(model, X, reset=reset, allow_nan=True))


def _within_limit(rows: Rows) -> Rows:
    check_size("X", largest_size(rows), lambda: first_cell(rows, lambda x: abs(x) > LARGEST))
    return rows


class Data:
    """Calls `function(rows, weights, ...)` on each block, wherever that lies.

    Attributes
    ----------
    rows, weights
        The only block; None for Dask data.
    weight_scale : float
        The power of two by which the weights were multiplied, to bring the largest near 1.
    """

    def __init__(self, model: Any, X: Any, sample_weight: Any, reset: bool = False) -> None:
        self.rows: Rows | None = None
        self.weights: Weights = None
        self.weight_scale = 1.0
        if is_dask(X):
            self._blocks = Blocks(X, sample_weight)
            self._blocks.check_columns(model, reset=reset)
            self.n_rows, self.n_columns = self._blocks.n_rows, self._blocks.n_columns
            if sample_weight is not None:
                heaviest = max(self._blocks.each(_heaviest))
                check_row_weights(heaviest, 1)
                self.weight_scale = scale_for(heaviest)
            return
        self.rows = checked_rows(model, X, reset)
        self.n_rows, self.n_columns = self.rows.n_rows, self.rows.n_columns
        if (weights := check_row_weights(sample_weight, self.n_rows)) is not None:
            self.weight_scale = scale_for(weights.max())
            self.weights = weights * self.weight_scale

    def each(self, function: Callable[..., Any], *shared: Any, own: Any = None) -> list[Any]:
        """The result for each block. `own[i]`, if given, is block i's last argument."""
        if self.rows is None:
            return self._blocks.each(_on_block, self.weight_scale, function, *shared, own=own)
        return [function(self.rows, self.weights, *shared, *(own or ()))]

    def total(self, function: Callable[..., Any], *shared: Any) -> Any:
        """The sum of `each`."""
        if self.rows is None:
            return self._blocks.total(_on_block, self.weight_scale, function, *shared)
        return self.each(function, *shared)[0]


def _heaviest(block: Any, weights: Any) -> float:
    if weights.any():  # a block may have no weight at all
        check_row_weights(weights, len(weights))
    return float(weights.max())


def _on_block(
    block: Any, weights: Any, weight_scale: float, function: Callable[..., Any], *arguments: Any
) -> Any:
    weights = None if weights is None else np.multiply(weights, weight_scale, dtype=float)
    return function(_within_limit(as_rows(block, allow_nan=True)), weights, *arguments)
