"""The weights with which a Hopfield network stores -1/+1 patterns. All have a zero diagonal."""

import operator
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.coding import symmetrize
from fastrbm._native.learning import invert, storkey_terms
from fastrbm._native.spins import overlaps
from fastrbm.spins.products import signed_product

STORKEY_BLOCK = 64  # patterns whose updates are applied to the weights together
MAX_CONDITION = 1e3  # of the patterns' overlaps, for their inverse to keep 13 digits


def hebb(patterns: np.ndarray) -> np.ndarray:
    """W = X'X / n."""
    units, n_units = patterns.T.copy(), patterns.shape[1]
    weights, step = np.empty((n_units, n_units)), 1 + min(2**32 // patterns.size, 2**20 // n_units)
    for start in range(0, n_units, step):
        block = units[start : start + step]
        products = overlaps(units, block, n_threads(len(block) * (n_units + patterns.size / 32)))
        np.divide(products, n_units, out=weights[start : start + step])
    weights.ravel()[:: n_units + 1] = 0
    return weights


def projection(patterns: np.ndarray) -> np.ndarray:
    """The projection on the span of the patterns, W = pinv(X) X (Personnaz et al. 1985)."""
    is_few = 2 * len(patterns) <= min(patterns.shape[1], 1000)
    if not is_few or invert(inverse := overlaps(patterns, patterns, 1)) > MAX_CONDITION:
        weights = _projection_by_qr(patterns)
    else:  # X' (X X')^-1 X
        units = patterns.T.copy()
        weights = signed_product(units, signed_product(units, inverse).T)
        symmetrize(weights, 0.5, n_threads(weights.size))
    # A unit that the span leaves free has no couplings, and must not follow their rounding.
    diagonal = weights.ravel()[:: len(weights) + 1]
    if np.count_nonzero(is_free := diagonal > 1 - 1e-12):
        weights[is_free] = weights[:, is_free] = 0
    diagonal[:] = 0
    return weights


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
