"""A network's mean loss over a fixed set of rows, with its derivatives."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg.blas import dscal

from fastrbm._core.epochs import even_bounds
from fastrbm._core.rows import as_rows
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples
from fastrbm.feedforward.network import BLOCK_ROWS, BLOCK_VALUES, Network

CHUNK_WORK = 2e8  # a thread sums about this many operations before it adds its part to the total
LEAST_CHUNK_WORK = 5e5
SUMMING = 100  # the work that pays for clearing a weight's sum, and for adding it to the total
CACHED_VALUES = 2**20


class Objective:
    """The weighted mean loss of the examples, or of `rows` among them. It has no penalty."""

    def __init__(
        self,
        network: Network,
        examples: Examples,
        dtype: DTypeLike,
        rows: np.ndarray | None = None,
    ) -> None:
        weights = examples.weights
        if rows is None and weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
        self._order = rows
        if rows is None:
            rows, examples = np.arange(examples.inputs.n_rows), _scaled_once(examples, dtype)
        self.network, self.examples, self.rows = network, examples, rows
        self.total_weight = float(len(rows) if weights is None else weights[rows].sum())
        self.n_parameters = network.n_parameters
        block = network.block_rows(examples.inputs, len(rows))
        if network.n_parameters < 1000:  # the weights are always at hand, and so can the rows be
            block = min(block, 64)
        self._engine = network.engine(np.zeros(self.n_parameters, dtype), block)
        self._plans, self._n_threads = [self._plan(False), self._plan(True)], n_threads()

    def loss(self, parameters: np.ndarray) -> float:
        return self._mean(parameters, None, None)

    def gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        gradient = np.zeros(self.n_parameters)
        loss = self._mean(parameters, gradient, None)
        return loss, dscal(1 / self.total_weight, gradient)

    def curvature(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, its gradient, and its Gauss-Newton matrix on and above the diagonal."""
        gradient, matrix = np.zeros(self.n_parameters), np.zeros((self.n_parameters,) * 2)
        loss = self._mean(parameters, gradient, matrix)
        matrix *= 1 / self.total_weight
        return loss, gradient / self.total_weight, matrix

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        """The loss under each row of `candidates`."""
        losses, per_row = np.zeros(len(candidates)), candidates.size + 50 * len(candidates)
        bounds = self._chunks(per_row, 1)
        for start, stop in slices(len(bounds) - 1, bounds[1] * per_row):
            threads = n_threads(bounds[1] * per_row)
            part = bounds[start : stop + 1]
            self._engine.compare(self.examples, self._order, part, candidates, losses, threads)
        return losses / self.total_weight

    def _chunks(self, per_row: float, at_least: int) -> np.ndarray:
        n_rows = len(self.rows)
        n_chunks = max(at_least, min(int(n_rows * per_row / CHUNK_WORK), n_rows // 64))
        return even_bounds(n_rows, n_chunks)

    def _plan(self, with_matrix: bool) -> tuple[np.ndarray, float]:
        """The bounds of the chunks, and the work for one row."""
        per_row, n_rows = 200 + 3 * self.network.row_work(self.examples.inputs), len(self.rows)
        if with_matrix:
            per_row += self.network.sizes[-1] * self.n_parameters**2 // 2
        # 1, 2, 4, 8 or 16 chunks, which threads share evenly, each worth adding up on its own
        least = LEAST_CHUNK_WORK + SUMMING * (self.n_parameters + 8 * self.network.sizes[0])
        n_chunks = min(n_rows // 32, int(n_rows * per_row / least))
        return self._chunks(per_row, 1 << min(4, (n_chunks // 2).bit_length())), per_row

    def _mean(
        self, parameters: np.ndarray, gradient: np.ndarray | None, matrix: np.ndarray | None
    ) -> float:
        """The mean loss. The arrays get sums."""
        self._engine.pack(parameters)
        bounds, per_row = self._plans[matrix is not None]
        n_chunks, work, loss = len(bounds) - 1, len(self.rows) * per_row, 0.0
        team = min(n_chunks, self._n_threads)
        rounds = -(-n_chunks // team)
        for start, stop in (
            slices(rounds, work / n_chunks / 8) if work > CHUNK_WORK else [(0, rounds)]
        ):
            part = bounds[start * team : stop * team + 1]
            loss = self._engine.evaluate(
                self.examples, self._order, part, loss, gradient, matrix, team
            )
        return loss / self.total_weight


def _scaled_once(examples: Examples, dtype: DTypeLike) -> Examples:
    """A scaled copy of dense inputs that fit the cache or one block, for reading in place."""
    inputs = examples.inputs
    assert inputs.rows is not None
    values = inputs.rows.data
    most = BLOCK_VALUES if inputs.n_rows <= BLOCK_ROWS else CACHED_VALUES
    if inputs.rows.is_sparse or values.size > most:
        return examples
    if inputs.scale is None and values.dtype == dtype:
        return examples
    values = np.subtract(
        values, 0 if inputs.shift is None else inputs.shift, dtype=float, order="C"
    )
    if inputs.scale is not None:
        values *= inputs.scale
    scaled = Source.of_rows(as_rows(values.astype(dtype, copy=False)))
    return Examples(scaled, examples.targets, examples.weights)
