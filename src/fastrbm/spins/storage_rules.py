"""The weights with which a Hopfield network stores -1/+1 patterns. All have a zero diagonal."""

import operator
from functools import reduce

import numpy as np
from scipy.linalg import blas, lapack

from fastrbm._core.threads import single_thread_blas
from fastrbm._native.learning import storkey_terms

FEW_ROWS = 24  # for which a whole product is quicker than a triangle and its mirror image
STORKEY_BLOCK = 32  # patterns whose updates are applied to the weights together


def _row_blocks(n_rows: int, n_units: int) -> list[slice]:
    """Runs of rows whose Gram matrix takes a fraction of a second."""
    step = min(1 + 4 * 10**9 // n_units**2, 4096)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _gram(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= FEW_ROWS:
        weights = rows.T.astype(float) @ np.asarray(rows, float)
    else:
        parts = (np.asarray(rows[block], float) for block in _row_blocks(*rows.shape))
        weights = reduce(operator.iadd, (part.T @ part for part in parts))
    weights.flat[:: len(weights) + 1] = 0
    return weights


def hebb(patterns: np.ndarray) -> np.ndarray:
    """W = X'X / n."""
    with single_thread_blas():
        return _gram(patterns) / patterns.shape[1]


def projection(patterns: np.ndarray) -> np.ndarray:
    """The projection on the span of the patterns, W = pinv(X) X (Personnaz et al. 1985)."""
    with single_thread_blas():
        room = 64 * (len(patterns) + 1)
        packed, _, scales = lapack.dgeqp3(patterns.T.astype(float), room, overwrite_a=True)[:3]
        rank = np.count_nonzero(np.abs(packed.diagonal()) > 1e-9)  # pivoted QR reveals it
        basis = lapack.dorgqr(packed[:, :rank], scales[:rank], room, overwrite_a=True)[0]
        # A unit that the span leaves free has no couplings, and must not follow their rounding.
        basis[np.vecdot(basis, basis) > 1 - 1e-12] = 0
        return _gram(basis.T)


def storkey(patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Add patterns to `weights`, in turn and in place, by the rule of Storkey (1997).

    With the local field g_ij = sum over k other than i and j of W_ik x_k, a pattern x adds
    (x_i x_j - x_i g_ji - g_ij x_j) / n. As g_ij = (W x)_i - W_ij x_j, that is
    W <- (1 + 2/n) W + x v' + v x' with v = (x/2 - W x) / n, off the diagonal. A block of such
    rank-two terms is collected before it is added, so that the work is in matrix products.
    """
    n_units = patterns.shape[1]
    growth = 1 + 2 / n_units
    with single_thread_blas(), np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(patterns), STORKEY_BLOCK):
            block = patterns[start : start + STORKEY_BLOCK]
            size = len(block)
            stack = np.zeros((3 * size, n_units))  # X, V, X, so that X'V + V'X is left' right
            X, V, left, right = stack[:size], stack[size:-size], stack[:-size], stack[size:]
            X[:] = stack[-size:] = block
            # Before pattern k the weights are growth^k (W + X'V + V'X), less their diagonal.
            known = X / (2 * growth ** np.arange(size)[:, None]) - X @ weights
            storkey_terms(X, known, n_units * growth, V)
            factor = growth**size  # the transposes are in the order of BLAS, which adds in place
            weights = blas.dgemm(factor, left.T, right.T, factor, weights.T, 0, 1, True).T
            weights.flat[:: n_units + 1] = 0
        has_diverged = not np.vdot(weights, weights) < 1e200
    if has_diverged:
        raise ValueError(f"Storkey's rule diverged: {n_units} units cannot hold so many patterns.")
    return weights
