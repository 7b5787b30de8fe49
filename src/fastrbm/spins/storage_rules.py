"""The weights with which a Hopfield network stores -1/+1 patterns. All have a zero diagonal."""

import operator
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.coding import symmetrize
from fastrbm._native.learning import storkey_terms
from fastrbm._native.spins import overlaps
from fastrbm.spins.products import signed_product

STORKEY_BLOCK = 64  # patterns whose updates are applied to the weights together
MAX_CONDITION = 1e3  # of the patterns' overlaps, for their inverse to keep 13 digits


def _products(rows: np.ndarray) -> np.ndarray:
    """The dot product of each row of spins with each."""
    rows, step = np.ascontiguousarray(rows), 1 + 4 * 10**9 // rows.size
    parts = [
        overlaps(rows, block := rows[start : start + step], n_threads(len(block) * rows.size / 32))
        for start in range(0, len(rows), step)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def hebb(patterns: np.ndarray) -> np.ndarray:
    """W = X'X / n."""
    weights = _products(patterns.T)
    weights /= len(weights)
    weights.ravel()[:: len(weights) + 1] = 0
    return weights


def projection(patterns: np.ndarray) -> np.ndarray:
    """The projection on the span of the patterns, W = pinv(X) X (Personnaz et al. 1985)."""
    inverse = _inverse_overlaps(patterns)
    if inverse is None:
        weights = _projection_by_qr(patterns)
    else:  # X' (X X')^-1 X
        units = patterns.T.copy()
        weights = signed_product(units, signed_product(units, inverse).T)
        symmetrize(weights, 0.5, n_threads(weights.size))
    # A unit that the span leaves free has no couplings, and must not follow their rounding.
    if (diagonal := weights.ravel()[:: len(weights) + 1]).max() > 1 - 1e-12:
        is_free = diagonal > 1 - 1e-12
        weights[is_free] = weights[:, is_free] = 0
    diagonal[:] = 0
    return weights


def _inverse_overlaps(patterns: np.ndarray) -> np.ndarray | None:
    """(X X')^-1, unless the patterns are nearly dependent."""
    if 2 * len(patterns) > patterns.shape[1]:
        return None
    products = _products(patterns)
    with single_thread_blas():
        _, inverse, fault = lapack.dposv(products, np.eye(len(products)))
    condition = lapack.dlange("1", products) * lapack.dlange("1", inverse)
    return None if fault or condition > MAX_CONDITION else inverse.T


def _projection_by_qr(patterns: np.ndarray) -> np.ndarray:
    with single_thread_blas():
        room = 64 * (len(patterns) + 1)
        packed, _, scales = lapack.dgeqp3(patterns.T.astype(float), room, overwrite_a=True)[:3]
        rank = np.count_nonzero(np.abs(packed.diagonal()) > 1e-9)  # pivoted QR reveals it
        basis = lapack.dorgqr(packed[:, :rank], scales[:rank], room, overwrite_a=True)[0]
        step = 1 + 4 * 10**9 // len(basis) ** 2  # columns that take a fraction of a second
        parts = (basis[:, start : start + step] for start in range(0, rank, step))
        return reduce(operator.iadd, (part @ part.T for part in parts))


def storkey(patterns: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Add patterns to any `weights`, in turn and in place, by the rule of Storkey (1997).

    With the local field g_ij = sum over k other than i and j of W_ik x_k, a pattern x adds
    (x_i x_j - x_i g_ji - g_ij x_j) / n. As g_ij = (W x)_i - W_ij x_j, that is
    W <- (1 + 2/n) W + x v' + v x' with v = (x/2 - W x) / n, off the diagonal. A block of such
    rank-two terms is collected before it is added, so that the work is in matrix products.
    """
    n_units = patterns.shape[1]
    growth, size = 1 + 2 / n_units, min(STORKEY_BLOCK, 4 * n_units)  # growth^size scales rounding
    for start in range(0, len(patterns), size):
        # Before pattern k the weights are growth^k (W + X'V + V'X), less their diagonal.
        X = patterns[start : start + size]
        V = storkey_terms(X, None if weights is None else signed_product(X, weights), growth)
        weights = signed_product(X.T, 2 * V, weights)
        if not symmetrize(weights, growth ** len(X) / 2, n_threads(weights.size)):
            raise ValueError(
                f"Storkey's rule diverged: {n_units} units cannot hold so many patterns."
            )
        weights.ravel()[:: n_units + 1] = 0
    assert weights is not None
    return weights
