"""Comparing samples with exact distributions."""

import numpy as np
from scipy import stats

SIGNIFICANCE = 1e-5  # a right sampler fails for one seed in 100,000


def state_numbers(states, n_values=2):
    """The inverse of `fastrbm._core.enumeration.states`."""
    return np.asarray(states, np.int64) @ n_values ** np.arange(np.shape(states)[1])


def follows(numbers, probabilities):
    """Whether independent draws of state numbers pass a chi-square test; rare states are pooled."""
    counts = np.bincount(numbers, minlength=len(probabilities))
    expected = len(numbers) * np.asarray(probabilities) / np.sum(probabilities)
    order = np.argsort(expected)
    n_rare = max(np.sum(expected < 10), np.searchsorted(np.cumsum(expected[order]), 10) + 1)
    edges = [0, *range(n_rare, len(order))]
    pooled = [np.add.reduceat(column[order], edges) for column in (counts, expected)]
    return stats.chisquare(*pooled).pvalue > SIGNIFICANCE
