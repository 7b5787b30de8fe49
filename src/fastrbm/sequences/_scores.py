"""What a categorical RBM says of single mutations, and of pairs of sites."""

from typing import Any

import numpy as np

from fastrbm._core.parameters import check_int, check_shaped
from fastrbm._core.rows import Rows, as_rows, check_row_weights
from fastrbm._core.threads import map_blocks
from fastrbm.boltzmann.categories import CategoricalCoding
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.rbm import RBM
from fastrbm.boltzmann.sources import blocks

STEP = 1 / 32  # of the difference quotient that gives a unit's variance from its mean


def mutation_scores(rbm: RBM, sequence: Any) -> np.ndarray:
    """log p(mutant) - log p(sequence) for every single substitution: sites by `rbm.categories_`.

    The scores are exact, since log Z cancels. The sequence's own symbols score 0.

    Examples
    --------
    >>> rbm = RBM(4, random_state=0).fit(["AC", "AC", "AD", "CC"] * 50)
    >>> scores = mutation_scores(rbm, "AC")
    >>> scores.shape, bool(scores[0, 2] < scores[0, 1] < scores[0, 0] == 0)
    ((2, 3), True)
    """
    machine, coding, rows = _observe(rbm, [sequence])
    codes, sites = rows.data[0].astype(int), np.arange(rows.n_columns)
    weights = _by_site(machine.weights, coding)
    own, scores = weights[sites, codes].astype(float), _by_site(machine.visible_bias, coding)
    without_site, scores = machine.hidden_bias + own.sum(axis=0) - own, scores.astype(float)
    for block in blocks(len(sites), 16 * weights[0].size):
        fields = without_site[block, None] + weights[block]
        scores[block] += machine.hidden.log_normalizer(fields).sum(axis=2)
    return scores - scores[sites, codes, None]


def coupling_scores(
    rbm: RBM, sequences: Any, sample_weight: Any = None, *, gap: Any = "-", corrected: bool = True
) -> np.ndarray:
    """How strongly the model couples each two sites: a symmetric matrix with a zero diagonal.

    To second order, summing out the hidden units couples symbol a at site i to b at site j by
    ``sum(variance * weights[i, a] * weights[j, b])``, over the hidden units (Tubiana, Cocco and
    Monasson, 2019). A score is the norm of that table in the zero-sum gauge.

    Parameters
    ----------
    rbm : RBM
        With categorical visible units.
    sequences, sample_weight
        The alignment over which the variances of the hidden units are averaged.
    gap : symbol or None
        Is left out of the tables: gaps come in runs, which couples sites for no physical reason.
    corrected : bool
        Take off the product of the two sites' mean scores over the mean of all, which is what
        conservation and shared ancestry contribute.
    """
    machine, coding, rows = _observe(rbm, sequences)
    shares, n_sites = check_row_weights(sample_weight, rows.n_rows), rows.n_columns
    is_kept = np.array([symbol != gap for symbol in coding.categories.tolist()])
    factors = np.ascontiguousarray(_by_site(machine.weights, coding)[:, is_kept | ~is_kept.any()])
    factors -= factors.mean(axis=1, keepdims=True)
    factors *= np.sqrt(_mean_variances(machine, coding, rows, shares))

    def norms(site: int) -> np.ndarray:
        tables = (factors[:site].reshape(-1, factors.shape[2]) @ factors[site].T).reshape(site, -1)
        return np.sqrt(np.einsum("jk,jk->j", tables, tables))

    scores, work = np.zeros((n_sites, n_sites)), factors.size * factors[..., 0].size / 100
    for site, row in enumerate(map_blocks(norms, range(1, n_sites), work), 1):
        scores[site, :site] = scores[:site, site] = row
    if corrected and scores.any():
        totals = scores.sum(axis=0)
        scores -= np.outer(totals, totals) / totals.sum() * n_sites / (n_sites - 1)
        np.fill_diagonal(scores, 0)
    return scores


def strongest_pairs(scores: Any, n_pairs: int, min_separation: int = 5) -> np.ndarray:
    """The (i, j) with the highest scores, best first, among those with j - i >= `min_separation`.

    Examples
    --------
    >>> strongest_pairs([[0, 1, 2], [1, 0, 3], [2, 3, 0]], 2, min_separation=1).tolist()
    [[1, 2], [0, 2]]
    """
    scores = check_shaped("scores", scores, (len(scores),) * 2)
    pairs = np.triu_indices(len(scores), check_int("min_separation", min_separation))
    best = np.argsort(-scores[pairs], kind="stable")[: check_int("n_pairs", n_pairs)]
    return np.column_stack(pairs)[best]


def _observe(rbm: RBM, sequences: Any) -> tuple[Machine, CategoricalCoding, Rows]:
    machine, coding = rbm._machine(), rbm._visible_coding()
    if not isinstance(coding, CategoricalCoding):
        raise ValueError("Scores need an RBM of categorical units, such as one fitted to strings.")
    return machine, coding, rbm._read(sequences, coding, machine, allow_nan=False, named=False)


def _by_site(parameters: np.ndarray, coding: CategoricalCoding) -> np.ndarray:
    """A view with the visible units' axis split into sites and categories."""
    return parameters.reshape(len(coding.categories), -1, *parameters.shape[1:]).swapaxes(0, 1)


def _mean_variances(
    machine: Machine, coding: CategoricalCoding, rows: Rows, shares: np.ndarray | None
) -> np.ndarray:
    """The variance of each hidden unit given a sequence, which is the slope of its mean."""
    shares = np.ones(rows.n_rows) if shares is None else shares
    rise = np.zeros(len(machine.hidden_bias))
    for sign in (1, -1):
        up = machine._replace(hidden_bias=machine.hidden_bias + sign * STEP).upward()
        for block in blocks(rows.n_rows, len(rise)):
            means = machine.hidden_means(coding.source(as_rows(rows.data[block])), up)
            rise += sign * np.einsum("i,ij->j", shares[block], means)
    return np.maximum(rise / (2 * STEP * shares.sum()), 0)
