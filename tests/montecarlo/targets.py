"""Densities and energies with known answers, for the tests and the benchmarks."""

import math

import numba
import numpy as np
from scipy import stats

from tests.statistics import SIGNIFICANCE

BUMPY_MEAN = 0.186353


def bumpy(x):
    x = x[:, 0]
    return np.log(2 + np.sin(5 * x) + np.sin(2 * x)) - x * x


def bumpy_at(x):
    return math.log(2 + math.sin(5 * x[0]) + math.sin(2 * x[0])) - x[0] * x[0]


def normal(x):
    return -0.5 * (x * x).sum(axis=1)


@numba.njit
def compiled_normal(x):
    total = 0.0
    for value in x:
        total += value * value
    return -0.5 * total


def rastrigin(x):
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


@numba.njit
def compiled_rastrigin(x):
    total = 0.0
    for value in x:
        total += value * value + 10 - 10 * math.cos(2 * math.pi * value)
    return total


def fits(draws, distribution):
    """Whether independent draws pass the Kolmogorov-Smirnov test."""
    return stats.kstest(np.ravel(draws), distribution.cdf).pvalue > SIGNIFICANCE


def agrees(estimate, truth):
    return np.all(np.abs(estimate.value - truth) <= 4.5 * estimate.stderr)


def coverage(run, truth):
    """The share of 200 seeded runs whose 95% interval holds the truth."""
    intervals = np.array([run(seed).interval(0.95) for seed in range(200)])
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
