"""How well samples reproduce the means and the correlations of the data."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fastrbm._core.rows import Rows, dense
from fastrbm._core.threads import single_thread_blas
from fastrbm.boltzmann.coding import Coding
from fastrbm.boltzmann.sources import blocks
from fastrbm.boltzmann.units import count_sites

MAX_UNITS = 4000  # whose pairs are compared


@dataclass(frozen=True)
class Comparison:
    """The first two moments of data and of samples, side by side.

    Attributes
    ----------
    mean_agreement, correlation_agreement : float
        Pearson's coefficient between the two columns of `means`, and of `correlations`.
    means : ndarray of shape (n_units, 2)
        Of the data, and of the samples. A categorical site has a frequency for each category.
    correlations : ndarray of shape (n_pairs, 2)
        The covariance of each pair of units at different sites, in the states of the units. Beyond
        4,000 units, only those that vary most in the data are paired.
    """

    mean_agreement: float
    correlation_agreement: float
    means: np.ndarray = field(repr=False)
    correlations: np.ndarray = field(repr=False)


def compare(
    coding: Coding, n_units: int, data: Rows, weights: np.ndarray | None, samples: Rows
) -> Comparison:
    sides = [_Side(coding, n_units, data, weights), _Side(coding, n_units, samples, None)]
    units = np.sort(np.argsort(-sides[0].variance, kind="stable")[:MAX_UNITS])
    sites = units % count_sites(coding.units, n_units)
    pairs = sites[:, None] < sites
    means = np.column_stack([coding.means(side.mean) for side in sides])
    correlations = np.column_stack([side.covariance(units)[pairs] for side in sides])
    return Comparison(_pearson(means), _pearson(correlations), means, correlations)


class _Side:
    def __init__(self, coding: Coding, n_units: int, rows: Rows, weights: np.ndarray | None):
        self.coding, self.n_units, self.rows = coding, n_units, rows
        self.shares = np.full(rows.n_rows, 1.0) if weights is None else weights.copy()
        self.shares /= self.shares.sum()
        self.mean, self.variance = np.zeros((2, n_units))
        for states, shares in self._blocks():
            self.mean += np.einsum("r,ru->u", shares, states)
            self.variance += np.einsum("r,ru->u", shares, np.square(states))
        self.variance -= self.mean**2

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in blocks(self.rows.n_rows, self.n_units):
            yield self.coding.states(dense(self.rows, block)), self.shares[block]

    def covariance(self, units: np.ndarray) -> np.ndarray:
        total, mean = np.zeros((len(units),) * 2), self.mean[units].astype(np.float32)
        with single_thread_blas():
            for states, shares in self._blocks():
                scaled = (states[:, units] - mean) * np.sqrt(shares, dtype=np.float32)[:, None]
                total += scaled.T @ scaled
        return total


def _pearson(columns: np.ndarray) -> float:
    if len(columns) < 2 or not np.ptp(columns, axis=0).all():
        return np.nan
    with single_thread_blas():
        return float(np.corrcoef(columns.T)[0, 1])
