"""The inverse Ising problem, by maximum pseudo-likelihood (Besag 1975)."""

from collections.abc import Callable, Iterator

import numpy as np

from fastrbm._core.quasi_newton import LimitedInverse, descent_path
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.coding import column_sums, look_up
from fastrbm._native.learning import conditional_losses
from fastrbm._native.runtime import largest_magnitude
from fastrbm.spins.phases import moments
from fastrbm.spins.products import all_spins, repeats_states

NARROWEST_PRIOR = 0.2  # its standard deviation


def distinct_rows(spins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row once, and its count."""
    n_rows, n_units = spins.shape
    if repeats_states(spins):
        counts = np.bincount(look_up(np.ascontiguousarray(spins), np.arange(2**n_units)))
        return all_spins(n_units)[counts.nonzero()], counts[counts > 0]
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
    step = min(max(96, 2**32 // weights.size), 2**16)
    for start in range(0, len(spins), step):
        rows = slice(start, start + step)
        threads = n_threads(spins[rows].size * (10 + len(weights) / 8))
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
    means, shares, penalty = column_sums(spins) / (n_rows + 1), counts / n_rows, alpha / n_rows
    # A variable for each pair of units, and on the diagonal for each bias.
    numbers, diagonal = np.arange(n_units), slice(None, None, n_units + 1)
    later = np.maximum(numbers, numbers[:, None])
    places = (later * (later - 1) // 2 + numbers + numbers[:, None]).ravel()

    def packed(matrix: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The sums of both triangles, and `own` for the diagonal, which it overwrites."""
        matrix.ravel()[diagonal] = own
        return np.bincount(places, matrix.ravel())

    variances = 1 - means**2
    scales = np.sqrt(packed(variances * variances[:, None] + penalty / 2, variances))

    def unpack(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = (variables / scales).take(places)
        biases, values[diagonal] = values[diagonal].copy(), 0
        weights = values.reshape(n_units, n_units)
        return weights, biases - weights.dot(means)

    def loss_and_gradient(variables: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpack(variables)
        loss, slopes = penalty / 4 * np.vdot(weights, weights), np.zeros((n_units + 1, n_units))
        for rows, losses, block_slopes in conditional_terms(distinct, weights, biases, shares):
            loss += shares[rows].dot(losses)
            slopes += block_slopes
        by_weight = slopes[:-1] - means[:, None] * slopes[-1] + penalty / 2 * weights
        return loss, packed(by_weight, slopes[-1]) / scales

    with single_thread_blas():
        weights, biases = start
        first = packed(weights / 2, biases + weights @ means) * scales
        path = descent_path(loss_and_gradient, first, LimitedInverse())
        for n_steps, (variables, _, gradient) in enumerate(path):
            if n_steps:
                report(*unpack(variables))
            if largest_magnitude(gradient) <= tol:
                break
            if n_steps == max_iter:
                return False
    return True
