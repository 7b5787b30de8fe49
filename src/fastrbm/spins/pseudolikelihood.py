"""The inverse Ising problem, by maximum pseudo-likelihood (Besag 1975)."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from fastrbm._core.threads import single_thread_blas


def distinct_rows(spins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row once, and its count."""
    packed = np.packbits(spins > 0, axis=1)
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return spins[first], counts


def maximize_pseudo_likelihood(
    spins: np.ndarray,
    alpha: float,
    max_iter: int,
    tol: float,
    report: Callable[[np.ndarray, np.ndarray], None],
) -> bool:
    """Run L-BFGS, reporting the weights and biases after each step.

    The objective is the sum over rows and units of log logistic(2 s_i f_i), less alpha/2 times the
    sum of the squared weights; it is concave. Returns False if `max_iter` steps were too few.

    The variables are the weights and biases of standardised units. Without that, units that are
    seldom on, as neurons are, make the problem badly conditioned.
    """
    n_rows, n_units = spins.shape
    means = spins.sum(axis=0, dtype=np.int64) / (n_rows + 1)
    spreads = np.sqrt(1 - means**2)
    upper = np.triu_indices(n_units, 1)
    penalty = alpha / n_rows
    scales = np.concatenate(
        [spreads, np.sqrt(2 * np.outer(spreads, spreads)[upper] ** 2 + penalty)]
    )
    distinct, counts = distinct_rows(spins)
    shares = counts[:, None] / n_rows
    step = max(64, 2**15 // n_units)

    def unpack(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred_biases, pairs = np.split(variables / scales, [n_units])
        weights = np.zeros((n_units, n_units))
        weights[upper] = pairs
        weights = weights + weights.T
        return weights, centred_biases - weights @ means

    def loss_and_gradient(variables: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpack(variables)
        loss, by_weight, by_bias = 0.0, np.zeros_like(weights), np.zeros_like(biases)
        for start in range(0, len(distinct), step):
            rows, share = distinct[start : start + step].astype(float), shares[start : start + step]
            fields = rows @ weights + biases
            # -log logistic(2 s f) = log(2 cosh f) - s f, whose slope in f is tanh f - s.
            expected = np.tanh(fields)
            log_cosh = np.abs(fields) - np.log1p(np.abs(expected))
            loss += float((share.T @ (log_cosh - rows * fields)).sum())
            slopes = (expected - rows) * share
            by_weight += rows.T @ slopes
            by_bias += slopes.sum(axis=0)
        by_weight -= np.outer(means, by_bias)
        by_pair = (by_weight + by_weight.T + penalty * weights)[upper]
        loss += penalty * np.square(weights).sum() / 4
        return loss, np.concatenate([by_bias, by_pair]) / scales

    start = np.concatenate([np.arctanh(means), np.zeros(len(upper[0]))]) * scales
    with single_thread_blas():
        result = optimize.minimize(
            loss_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            callback=lambda variables: report(*unpack(variables)),
            options={"maxiter": max_iter, "maxfun": 2**31 - 1, "gtol": tol, "ftol": 0},
        )
    return bool(result.status != 1)
