"""The inverse Ising problem, by maximum pseudo-likelihood (Besag 1975)."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize

from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.learning import conditional_losses
from fastrbm.spins.phases import moments

NARROWEST_PRIOR = 0.2  # its standard deviation


def distinct_rows(spins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row once, and its count."""
    n_rows, n_units = spins.shape
    width = 4 * -(-n_units // 32)  # bytes: whole words sort fastest
    packed = np.zeros((n_rows, width), np.uint8)
    packed[:, : -(-n_units // 8)] = np.packbits(spins > 0, axis=1)
    kind = f"u{width}" if width <= 8 else f"V{width}"
    keys, counts = np.unique(packed.view(kind), return_counts=True)
    distinct = np.unpackbits(keys.view(np.uint8).reshape(-1, width), 1, n_units).view(np.int8)
    distinct *= 2
    distinct -= 1
    return distinct, counts


def conditional_terms(
    spins: np.ndarray, weights: np.ndarray, biases: np.ndarray, shares: np.ndarray | None = None
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Runs of rows, with their `conditional_losses`."""
    spins, weights = np.ascontiguousarray(spins), np.ascontiguousarray(weights)
    step = min(max(96, 2**31 // weights.size), 2**16)
    for start in range(0, len(spins), step):
        rows = slice(start, start + step)
        threads = n_threads(spins[rows].size * (10 + len(weights) / 4))
        part = None if shares is None else shares[rows]
        yield rows, *conditional_losses(spins[rows], weights, biases, part, threads)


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
    distinct, counts = distinct_rows(spins)
    means, shares = np.einsum("i,ij->j", counts, distinct) / (n_rows + 1), counts / n_rows
    spreads = np.sqrt(1 - means**2)
    upper = np.triu_indices(n_units, 1)
    penalty = alpha / n_rows
    scales = np.concatenate(
        [spreads, np.sqrt(2 * np.outer(spreads, spreads)[upper] ** 2 + penalty)]
    )

    def unpack(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred_biases, pairs = np.split(variables / scales, [n_units])
        weights = np.zeros((n_units, n_units))
        weights[upper] = pairs
        weights = weights + weights.T
        return weights, centred_biases - weights @ means

    def loss_and_gradient(variables: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpack(variables)
        loss, slopes = 0.0, np.zeros((n_units + 1, n_units))
        for rows, losses, block_slopes in conditional_terms(distinct, weights, biases, shares):
            loss += shares[rows] @ losses
            slopes += block_slopes
        by_weight, by_bias = slopes[:-1], slopes[-1]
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
