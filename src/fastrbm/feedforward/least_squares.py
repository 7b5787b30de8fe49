"""Linear least squares in float64, a block of rows at a time.

The columns are centred and scaled, and factored as QR. Where they are far from dependent, R comes
from the Cholesky factor of their Gram matrix, in one quick pass. Otherwise Householder reflections
find it, and where it is singular the solution is the one of least norm.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from fastrbm._core.rows import Rows
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.gram import add_products

BLOCK_VALUES = 2**15  # a block of narrow rows stays in the second-level cache
PART_VALUES, MOST_SHARES = 2**18, 8  # of the rows that the threads get at once
SAFE_GRAM = 1e-6  # a Gram matrix with this reciprocal condition number keeps ten digits
ROUNDING = 4 * np.finfo(float).eps

type Reader = Callable[[Any], np.ndarray]  # from a slice or row numbers to those rows, dense


class Solution(NamedTuple):
    weights: np.ndarray  # features by targets
    biases: np.ndarray
    rank: int | None
    loss: float  # half the weighted mean, over the rows, of the squared errors


def least_squares(
    read: Reader, y: np.ndarray, row_weights: np.ndarray | None, fit_intercept: bool
) -> Solution:
    """Fit the columns of `y` from the rows that `read` gives."""
    with single_thread_blas():
        table = _Table(read, y, row_weights, fit_intercept)
        is_wide = table.n_counted <= table.n_features
        weights, rank, squares = _solve_wide(table) if is_wide else _solve_tall(table)
        means = table.origin + table.offsets
        biases = means[table.n_features :] - means[: table.n_features] @ weights
    return Solution(weights, biases, rank, max(float(squares), 0) / table.total_weight / 2)


class _Table:
    """The weighted columns [1, X - origin, y - origin]. Without an intercept the first is 0.

    The origin is near the mean, so that no digits are lost, and equals a constant column exactly.
    """

    def __init__(
        self, read: Reader, y: np.ndarray, weights: np.ndarray | None, fit_intercept: bool
    ) -> None:
        self.read, self.y, self.fit_intercept = read, y, fit_intercept
        self.counted = None if weights is None else np.flatnonzero(weights)
        self.roots = None if weights is None else np.sqrt(weights / weights.max())
        self.n_counted = len(y if self.counted is None else self.counted)
        self.total_weight = len(y) if self.roots is None else float(self.roots @ self.roots)
        some = self._rows(slice(0, None, -(-self.n_counted // 32)))
        sample = np.hstack([read(some), y[some]], dtype=float)
        self.n_features = sample.shape[1] - y.shape[1]
        self.origin = (sample[0] + (sample - sample[0]).sum(axis=0) / len(sample)) * fit_intercept
        self.offsets = np.zeros_like(self.origin)  # from the origin to the mean

    def _rows(self, part: slice) -> Any:
        return part if self.counted is None else self.counted[part]

    def gram(self) -> np.ndarray:
        """The products of the columns."""
        width = 1 + len(self.origin)
        size = min(self.n_counted, max(256, PART_VALUES // width))
        n_shares = max(1, min(size // 1024, MOST_SHARES))
        sums = np.zeros((n_shares, width, -(-width // 8) * 8))
        threads = n_threads(size * width * (8 + width) / 32)
        for start in range(0, self.n_counted, size):
            rows = self._rows(slice(start, start + size))
            X, y = Rows(self.read(rows), n_threads), Rows(self.y[rows])
            roots = None if self.roots is None else self.roots[rows]
            add_products(self.fit_intercept, X, y, self.origin, roots, sums, threads)
        upper = sums[..., :width].sum(axis=0)
        return np.where(np.tri(width, dtype=bool), upper.T, upper)

    def whole(self) -> tuple[np.ndarray, np.ndarray]:
        """The first column, and the others row by row."""
        rows, n = self._rows(slice(None)), self.n_features
        ones = np.full(self.n_counted, float(self.fit_intercept))
        columns = np.empty((self.n_counted, len(self.origin)))
        np.subtract(self.read(rows), self.origin[:n], out=columns[:, :n])
        np.subtract(self.y[rows], self.origin[n:], out=columns[:, n:])
        if self.roots is not None:
            ones *= self.roots[rows]
            columns *= self.roots[rows, None]
        return ones, columns

    def blocks(self) -> Iterator[np.ndarray]:
        """Column-major blocks. Each is written over by the next."""
        width = 1 + len(self.origin)
        size = min(self.n_counted, max(256, BLOCK_VALUES // width))
        buffer = np.empty((width, size))
        for start in range(0, self.n_counted, size):
            rows = self._rows(slice(start, start + size))
            block = buffer[:, : self.n_counted - start]
            block[0] = self.fit_intercept
            block[1 : 1 + self.n_features] = self.read(rows).T
            block[1 + self.n_features :] = self.y[rows].T
            block[1:] -= self.origin[:, None]
            if self.roots is not None:
                block *= self.roots[rows]
            yield block.T

    def sizes(self, squares: np.ndarray) -> np.ndarray:
        """The norms of the features before centring, to which their rounding errors are tied."""
        means = (self.origin + self.offsets)[: self.n_features]
        sizes = np.sqrt(squares + self.total_weight * means**2)
        return np.where(sizes > 0, sizes, 1.0)


def _solve_tall(table: _Table) -> tuple[np.ndarray, int, float]:
    n, gram = table.n_features, table.gram()
    table.offsets = gram[0, 1:] / table.total_weight
    gram = gram[1:, 1:] - np.outer(gram[0, 1:], table.offsets)
    squares = np.maximum(gram.diagonal()[:n], 0)
    sizes, varying = table.sizes(squares), np.flatnonzero(squares)
    weights = np.zeros((n, len(gram) - n))
    if not len(varying):
        return weights, 0, gram[n:, n:].trace()
    if (squares[varying] > 1e-20 * sizes[varying] ** 2).all():
        solution = _solve_gram(gram[varying][:, varying], gram[varying, n:])
        if solution is not None:
            weights[varying] = solution
            return weights, len(varying), gram[n:, n:].trace() - np.vdot(weights, gram[:n, n:])

    kept = np.r_[0, 1 + varying, 1 + n : 1 + len(gram)][0 if table.fit_intercept else 1 :]
    R = np.zeros((len(kept), len(kept)), order="F")
    for block in table.blocks():
        panel = min(len(R), 4 if len(R) < 100 else 32)
        R = lapack.dtpqrt(0, panel, R, block.T[kept].T, overwrite_a=True, overwrite_b=True)[0]
    R, m = R[1:, 1:] if table.fit_intercept else R, len(varying)
    weights[varying], rank = _least_norm(R[:m, :m], R[:m, m:], sizes[varying], table.n_counted)
    return weights, rank, np.square(R[:, :m] @ weights[varying] - R[:, m:]).sum()


def _solve_wide(table: _Table) -> tuple[np.ndarray, int, float]:
    ones, columns = table.whole()
    table.offsets = ones @ columns / table.total_weight
    columns = blas.dger(-1.0, table.offsets, ones, a=columns.T, overwrite_a=True).T
    A, b = columns[:, : table.n_features], columns[:, table.n_features :]
    gram = A @ A.T  # centring took one direction out of it, and b has no part in that direction
    gram += np.outer(ones, ones) * (gram.trace() / len(gram) / table.total_weight)
    duals = _solve_gram(gram, b)
    if duals is not None:
        return A.T @ duals, len(A) - table.fit_intercept, 0.0
    weights, rank = _least_norm(A, b, table.sizes(np.einsum("ij,ij->j", A, A)), len(A))
    return weights, rank, np.square(A @ weights - b).sum()


def _solve_gram(gram: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """The solution by Cholesky's method, unless that would lose digits."""
    norms = np.sqrt(gram.diagonal())[:, None]
    if not norms.min() > 1e-150:
        return None
    gram = gram / norms / norms.T
    factor, failure = lapack.dpotrf(gram.T)
    if failure or lapack.dpocon(factor, np.abs(gram).sum(axis=0).max())[0] < SAFE_GRAM:
        return None
    return lapack.dpotrs(factor, right / norms)[0] / norms


def _least_norm(
    A: np.ndarray, b: np.ndarray, sizes: np.ndarray, n_rows: int
) -> tuple[np.ndarray, int]:
    """The rank is judged on scaled columns, and the norm is that of the user's own units."""
    noise, scaled = ROUNDING * np.sqrt(n_rows + len(sizes)), A / sizes
    if n_rows > len(sizes) and lapack.dtrcon(scaled)[0] * np.abs(scaled).max() > 10 * noise:
        return linalg.solve_triangular(A, b), len(sizes)
    U, singular, Vt = linalg.svd(scaled, full_matrices=False)
    rank = int(np.count_nonzero(singular > noise * max(singular[0], 1)))
    weights = np.zeros((len(sizes), b.shape[1]))
    if rank:  # all that the data ask is Vt (sizes * weights) = wanted
        wanted = U[:, :rank].T @ b / singular[:rank, None]
        order = np.argsort(-sizes)  # QR is accurate row by row if the large rows come first
        Q, R, pivots = linalg.qr((Vt[:rank] * sizes).T[order], mode="economic", pivoting=True)
        weights[order] = Q @ linalg.solve_triangular(R, wanted[pivots], trans="T")
    return weights, rank
