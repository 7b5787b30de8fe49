"""Least squares on many sparse columns, by LSQR (Paige and Saunders 1982).

SciPy's version goes over the matrix twice in each step, on one thread.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg.blas import daxpy, ddot, dscal

from fastrbm._core.rows import Rows
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.gram import SparseMatrix
from fastrbm.feedforward.least_squares import Solution

WORST_CONDITION = 1e8


def sparse_least_squares(
    X: sparse.csr_array,
    y: np.ndarray,
    row_weights: np.ndarray | None,
    fit_intercept: bool,
    tol: float,
) -> tuple[Solution, bool]:
    """Fit the columns of `y`, and say whether that converged."""
    shares = np.ones(len(y)) if row_weights is None else row_weights / row_weights.max()
    shares /= shares.sum()
    X, roots = X.astype(float, copy=False), np.sqrt(shares)
    with single_thread_blas():
        means, y_means = (fit_intercept * (M.T @ shares) for M in (X, y))
        scale, values = np.ones(X.shape[1]), X.data * np.repeat(roots, np.diff(X.indptr))
        if np.count_nonzero(shares) > X.shape[1]:  # otherwise scaling would change the answer
            spread = np.sqrt(np.maximum(X.power(2).T @ shares - means**2, 1e-14 * means**2))
            np.divide(1, spread, out=scale, where=spread > 0)
            values *= scale[X.indices]
        scaled = Rows(sparse.csr_array((values, X.indices, X.indptr), X.shape))
        A = SparseMatrix(scaled, roots, scale * means, n_threads(4 * X.nnz))
        runs = [_lsqr(A, roots * target, tol) for target in (y - y_means).T]
        solutions, residuals, converged = zip(*runs, strict=True)
        weights = scale[:, None] * np.column_stack(solutions)
        loss = sum(residual**2 for residual in residuals) / 2
        return Solution(weights, y_means - means @ weights, None, loss), all(converged)


def _lsqr(A: SparseMatrix, b: np.ndarray, tol: float) -> tuple[np.ndarray, float, bool]:
    """The solution, the norm of its residual, and whether it converged. Names are the paper's."""
    x, v, w = np.zeros((3, A.shape[1]))
    u, tol = b.copy(), max(tol, np.finfo(float).eps)

    def bidiagonalize(factor: float) -> tuple[float, float]:
        """beta u = A v - factor u, and then alpha v = A' u - beta v, with u and v of length 1."""
        product = A.multiply_twice(v, factor, u)
        beta = _normalize(u)
        daxpy(product, dscal(-beta, v), a=1 / (beta or 1))
        return _normalize(v), beta

    alpha, b_norm = bidiagonalize(-1)
    rho_bar, phi_bar, theta, rho, A_square, inverse_square = alpha, b_norm, 0.0, 1.0, 0.0, 0.0
    if not alpha:
        return x, b_norm, True
    for _ in range(2 * len(x)):
        daxpy(v, dscal(-theta / rho, w))
        A_square += alpha**2
        alpha, beta = bidiagonalize(alpha)
        A_square += beta**2
        rho = math.hypot(rho_bar, beta)
        cosine, sine = rho_bar / rho, beta / rho
        daxpy(w, x, a=cosine * phi_bar / rho)
        theta, rho_bar, phi_bar = sine * alpha, -cosine * alpha, sine * phi_bar
        inverse_square += ddot(w, w) / rho**2
        fits = phi_bar <= tol * (b_norm + math.sqrt(A_square * ddot(x, x)))
        if fits or abs(rho_bar) <= tol * math.sqrt(A_square):
            return x, phi_bar, True
        if A_square * inverse_square > WORST_CONDITION**2:
            break
    return x, phi_bar, False


def _normalize(vector: np.ndarray) -> float:
    """Scales it to a length of 1, unless it is 0, and returns the length that it had."""
    length = math.sqrt(ddot(vector, vector))
    dscal(1 / (length or 1), vector)
    return length
