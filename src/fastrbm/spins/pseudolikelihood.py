"""The inverse Ising problem, by maximum pseudo-likelihood (Besag 1975)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize

from fastrbm._core.threads import map_blocks, single_thread_blas
from fastrbm._native.spins import conditional_losses
from fastrbm.spins.phases import moments

NARROWEST_PRIOR = 0.2  # its standard deviation


def distinct_rows(spins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row once, and its count."""
    packed = np.packbits(spins > 0, axis=1)
    width = packed.shape[1]
    keys = packed.view(f"u{width}" if width in (1, 2, 4, 8) else f"V{width}")[:, 0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return spins[first], counts


def _block_terms(
    weights: np.ndarray, biases: np.ndarray, block: tuple[np.ndarray, np.ndarray]
) -> tuple[float, np.ndarray, np.ndarray]:
    """What rows with these shares add to the loss, and to its slopes in the weights and biases."""
    rows, shares = block[0].astype(float), block[1]
    fields = rows @ weights
    losses = conditional_losses(rows, fields, biases, shares)  # which leaves the slopes in `fields`
    return float(shares @ losses), rows.T @ fields, np.ones(len(rows)) @ fields


def prior_precision(spins: np.ndarray) -> float:
    """Of a normal prior that is as wide as the strongest coupling that any pair surely shows.

    Alone, a pair's coupling would be a quarter of its log odds ratio. Of that, as many standard
    errors are taken off as the largest of so many pairs has by chance.
    """
    n_rows, n_units = spins.shape
    table = moments(spins, n_rows / 4)
    i, j = np.triu_indices(n_units, 1)
    products, left, right, base = table[i, j], table[-1, i], table[-1, j], n_rows / 4 + 0.5
    agree = base + products + np.outer([1, -1], left + right)
    differ = base - products + np.outer([1, -1], left - right)
    strengths = np.abs(np.log(agree / differ).sum(axis=0)) / 4
    errors = np.sqrt((1 / agree + 1 / differ).sum(axis=0)) / 4
    sure = strengths - np.sqrt(2 * np.log(max(len(i), 1))) * errors
    return 2 / sure.max(initial=NARROWEST_PRIOR) ** 2  # the objective counts each pair twice


def maximize_pseudo_likelihood(
    spins: np.ndarray,
    start: tuple[np.ndarray, np.ndarray],
    alpha: float,
    max_iter: int,
    tol: float,
    report: Callable[[np.ndarray, np.ndarray], None],
) -> bool:
    """Run L-BFGS from `start`, reporting the weights and biases after each step.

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
    step = max(256, 2**17 // n_units)
    blocks = [
        (distinct[start : start + step], counts[start : start + step] / n_rows)
        for start in range(0, len(distinct), step)
    ]

    def unpack(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred_biases, pairs = np.split(variables / scales, [n_units])
        weights = np.zeros((n_units, n_units))
        weights[upper] = pairs
        weights = weights + weights.T
        return weights, centred_biases - weights @ means

    def loss_and_gradient(variables: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpack(variables)
        loss, by_weight, by_bias = 0.0, np.zeros_like(weights), np.zeros_like(biases)
        work = distinct.size * (30 + n_units / 2)
        for terms in map_blocks(partial(_block_terms, weights, biases), blocks, work):
            loss += terms[0]
            by_weight += terms[1]
            by_bias += terms[2]
        by_weight -= np.outer(means, by_bias)
        by_pair = (by_weight + by_weight.T + penalty * weights)[upper]
        loss += penalty * np.square(weights).sum() / 4
        return loss, np.concatenate([by_bias, by_pair]) / scales

    with single_thread_blas():
        weights, biases = start
        result = optimize.minimize(
            loss_and_gradient,
            np.concatenate([biases + weights @ means, weights[upper]]) * scales,
            jac=True,
            method="L-BFGS-B",
            callback=lambda variables: report(*unpack(variables)),
            options={"maxiter": max_iter, "maxfun": 2**31 - 1, "gtol": tol, "ftol": 0},
        )
    return bool(result.status != 1)
