"""The weights with which a Hopfield network stores -1/+1 patterns. All have a zero diagonal."""

import numpy as np
from scipy import linalg

from fastrbm._core.threads import single_thread_blas

STORKEY_BLOCK = 32  # patterns whose updates are applied to the weights together


def _row_blocks(n_rows: int, n_units: int) -> list[slice]:
    """Runs of rows whose Gram matrix takes a fraction of a second."""
    step = int(np.clip(4e9 // n_units**2, 1, 4096))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _gram(rows: np.ndarray) -> np.ndarray:
    weights = np.zeros((rows.shape[1],) * 2)
    with single_thread_blas():
        for block in _row_blocks(*rows.shape):
            part = rows[block].astype(float)
            weights += part.T @ part
    np.fill_diagonal(weights, 0)
    return weights


def hebb(patterns: np.ndarray) -> np.ndarray:
    """W = X'X / n."""
    return _gram(patterns) / patterns.shape[1]


def projection(patterns: np.ndarray) -> np.ndarray:
    """The projection on the span of the patterns, W = pinv(X) X (Personnaz et al. 1985)."""
    with single_thread_blas():
        weights = _gram(linalg.orth(patterns.T.astype(float)).T)
    weights[np.abs(weights) < 1e-12] = 0  # or a unit that the span leaves free follows rounding
    return weights


def storkey(patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Add patterns to `weights`, in turn, by the rule of Storkey (1997).

    With the local field g_ij = sum over k other than i and j of W_ik x_k, a pattern x adds
    (x_i x_j - x_i g_ji - g_ij x_j) / n. As g_ij = (W x)_i - W_ij x_j, that is
    W <- (1 + 2/n) W + x v' + v x' with v = (x/2 - W x) / n, off the diagonal. A block of such
    rank-two terms is collected before it is added, so that the work is in matrix products.
    """
    n_units = patterns.shape[1]
    growth = 1 + 2 / n_units
    with single_thread_blas(), np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(patterns), STORKEY_BLOCK):
            X = patterns[start : start + STORKEY_BLOCK].astype(float)
            V, old_fields = np.zeros_like(X), X @ weights
            diagonal = np.zeros(n_units)  # of X'V + V'X, which the weights leave out
            for k, x in enumerate(X):  # so far the weights are growth^k (W + X'V + V'X)
                fields = old_fields[k] + (V[:k] @ x) @ X[:k] + (X[:k] @ x) @ V[:k] - diagonal * x
                V[k] = (x / 2 - growth**k * fields) / (n_units * growth ** (k + 1))
                diagonal += 2 * x * V[k]
            half = X.T @ V
            weights = growth ** len(X) * (weights + (half + half.T))
            np.fill_diagonal(weights, 0)
    if not np.abs(weights).max() < 1e100:
        raise ValueError(f"Storkey's rule diverged: {n_units} units cannot hold so many patterns.")
    return weights
