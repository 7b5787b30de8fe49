"""The modern (softmax) Hopfield memory, for real-valued patterns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.utils.validation import check_is_fitted

from fastrbm._core.cluster import blockwise
from fastrbm._core.parameters import check_choice, check_int, check_real, fitted_array
from fastrbm._core.rows import check_rows, first_cell
from fastrbm._core.saveable import Model
from fastrbm._core.slices import progress
from fastrbm._core.threads import map_blocks

LARGEST = 1e100  # of a value, so that squares and their sums are finite
SHARPNESS = 400  # beta times the squared distance between neighbouring patterns
NEGLIGIBLE = 40  # a share below e^-40 is lost in rounding


class ModernHopfield(Model):
    """A memory whose update is ``x <- softmax(beta similarity(x, patterns)) @ patterns``.

    This is the network of Ramsauer et al. (2021), whose capacity grows exponentially with the
    number of features.

    Parameters
    ----------
    beta : float or "auto", default="auto"
        The inverse temperature. A high one recalls single patterns, and a low one their mixtures.
        "auto" parts patterns that are a quarter of the typical distance between neighbours apart.
    similarity : {"euclidean", "dot"}, default="euclidean"
        Minus half the squared distance, or the paper's dot product. They agree if all patterns
        have one length; if not, the dot product draws every probe toward the long ones.
    max_sweeps : int, default=100
    tol : float, default=1e-6
        A probe has settled when no pattern's share changes by more than this.
    verbose : int, default=0

    Attributes
    ----------
    patterns_ : ndarray of shape (n_patterns, n_features)
    beta_ : float

    Examples
    --------
    >>> memory = ModernHopfield().fit([[0.5, 2.0, 1.0], [3.0, 0.0, 1.5]])
    >>> memory.recall([2.6, np.nan, 1.2]).round(3)
    array([3. , 0. , 1.5])
    """

    patterns_: np.ndarray

    def __init__(
        self,
        beta: float | str = "auto",
        *,
        similarity: str = "euclidean",
        max_sweeps: int = 100,
        tol: float = 1e-6,
        verbose: int = 0,
    ) -> None:
        self.beta = beta
        self.similarity = similarity
        self.max_sweeps = max_sweeps
        self.tol = tol
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of X, and forget all others."""
        self.__dict__.pop("patterns_", None)
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of X beside the patterns that are there."""
        is_first = not hasattr(self, "patterns_")
        new = self._rows(X, reset=is_first)
        patterns = new.copy() if is_first else np.concatenate([self.patterns_, new])
        is_auto = isinstance(self.beta, str) and self.beta == "auto"
        self.beta_ = _sharp_beta(patterns) if is_auto else check_real("beta", self.beta, ends="()")
        self.patterns_ = patterns
        return self

    @blockwise
    def recall(self, probes: Any) -> np.ndarray:
        """The states in which the probes settle. NaN marks an unknown value."""
        if np.ndim(probes) == 1:
            return self.recall(np.asanyarray(probes)[None])[0]
        return np.concatenate([states for states, _ in self._settle(probes)])

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The number of the pattern that has the largest share in each settled probe."""
        return np.concatenate([shares.argmax(axis=1) for _, shares in self._settle(X)])

    @blockwise
    def energy(self, states: Any) -> np.ndarray:
        """``|x|^2 / 2 - logsumexp(beta (patterns @ x - c)) / beta``, which no update raises.

        `c` is half of each pattern's squared length, or 0 for the dot product.
        """
        memory = _Memory(self)
        blocks = memory.blocks(self._rows(states))
        return np.concatenate([memory.in_parts(memory.energies, block) for block in blocks])

    def _rows(self, X: Any, reset: bool = False, allow_nan: bool = False) -> np.ndarray:
        rows = check_rows(self, X, reset=reset, allow_nan=allow_nan, accept_sparse=False)
        if max(rows.high, -rows.low) > LARGEST:
            where = first_cell(rows, lambda values: np.abs(values) > LARGEST)
            raise ValueError(f"X has a value beyond {LARGEST:g} at {where}.")
        return rows.data

    def _settle(self, probes: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        memory, probes = _Memory(self), self._rows(probes, allow_nan=True)
        max_sweeps, tol = check_int("max_sweeps", self.max_sweeps), check_real("tol", self.tol)
        with progress(len(probes), "Recall", "probe", self.verbose) as advance:
            for states in memory.blocks(probes):
                shares = np.zeros((len(states), len(memory.patterns)))
                moving, update = np.arange(len(states)), partial(memory.update, states, shares)
                if not memory.is_dot:
                    moving = memory.in_parts(partial(memory.snap, states, shares), moving)
                for sweep in range(max_sweeps):
                    if not len(moving):
                        break
                    moving = memory.in_parts(partial(update, tol if sweep else -1), moving)
                yield np.add(states, memory.centre, out=states), shares
                advance(len(states))


class _Memory:
    """The patterns about their median, so that an offset or an outlier costs no digits."""

    def __init__(self, model: ModernHopfield) -> None:
        check_is_fitted(model, "patterns_")
        self.is_dot = check_choice("similarity", model.similarity, ("euclidean", "dot")) == "dot"
        self.beta = check_real("beta_", model.beta_, ends="()")
        patterns = fitted_array(model, "patterns_", (None, model.n_features_in_))
        self.centre = 0.0 if self.is_dot else np.median(_spread_out(patterns, 15), axis=0)
        self.patterns = patterns - self.centre
        self.squared_lengths = np.einsum("ij,ij->i", self.patterns, self.patterns)

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = max(2**21 // max(self.patterns.shape), 16)
        for start in range(0, len(rows), step):
            yield np.subtract(rows[start : start + step], self.centre, dtype=float)

    def in_parts(self, function: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
        """`function` of runs of rows, on the threads."""
        size = self.patterns.size
        step = max(1, int(min(2e9 / size, max(56, 2**16 / max(self.patterns.shape)))))
        parts = np.array_split(rows, -(-len(rows) // step))
        work = len(rows) * (size / 2 + 20 * sum(self.patterns.shape))
        return np.concatenate(list(map_blocks(function, parts, work)))

    def scores(self, states: np.ndarray) -> np.ndarray:
        """The similarities over the known values, up to a constant in each row."""
        unknown, lengths = np.isnan(states), self.squared_lengths
        if unknown.any():
            states, lengths = np.where(unknown, 0, states), ~unknown @ np.square(self.patterns).T
        scores = states @ self.patterns.T
        if not self.is_dot:
            scores -= lengths / 2
        return scores

    def energies(self, states: np.ndarray) -> np.ndarray:
        soft_maximum = logsumexp(self.beta * self.scores(states), axis=1) / self.beta
        return np.square(states).sum(axis=1) / 2 - soft_maximum

    def snap(self, states: np.ndarray, shares: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Settle the rows that are sure to end on their nearest pattern; return the others.

        A pattern has no share in a state that is `reach` from it and on another. If the nearest is
        at distance r from the probe, and all others beyond r + reach, it is a fixed point.
        """
        probes = states[rows]
        scores, reach = self.scores(probes), np.sqrt(2 * NEGLIGIBLE / self.beta)
        nearest = np.arange(len(rows)), scores.argmax(axis=1)
        top, scores[nearest] = scores[nearest], -np.inf
        np.copyto(probes, 0, where=np.isnan(probes))
        r = np.sqrt(np.maximum(np.einsum("ij,ij->i", probes, probes) - 2 * top, 0))
        is_sure = top - scores.max(axis=1) > r * reach + reach**2 / 2
        sure, winners = rows[is_sure], nearest[1][is_sure]
        states[sure], shares[sure, winners] = self.patterns[winners], 1
        return rows[~is_sure]

    def update(
        self, states: np.ndarray, shares: np.ndarray, tol: float, rows: np.ndarray
    ) -> np.ndarray:
        """Update these rows of `states` and `shares` in place; return those that moved."""
        scores = self.scores(states[rows])
        scores -= scores.max(axis=1, keepdims=True)
        counts = np.flatnonzero(scores > -NEGLIGIBLE / self.beta)
        new = np.zeros_like(scores)
        new.ravel()[counts] = np.exp(self.beta * scores.ravel()[counts])
        new /= new.sum(axis=1, keepdims=True)
        moved = (np.abs(new - shares[rows]) > tol).any(axis=1)
        rows, new = rows[moved], new[moved]
        used = new.any(axis=0)
        shares[rows] = new
        states[rows] = new @ self.patterns if used.all() else new[:, used] @ self.patterns[used]
        return rows


def _spread_out(rows: np.ndarray, n_rows: int) -> np.ndarray:
    return rows[:: -(-len(rows) // n_rows)].astype(float)


def _sharp_beta(patterns: np.ndarray) -> float:
    """From the median distance between some of the patterns and the nearest other one."""
    some = _spread_out(patterns, 31)
    nearest = np.full(len(some), np.inf)
    step = max(1, 2**18 // patterns.shape[1])
    for start in range(0, len(patterns), step):
        squares = cdist(some, patterns[start : start + step].astype(float), "sqeuclidean")
        nearest = np.minimum(nearest, squares.min(axis=1, where=squares > 0, initial=np.inf))
    typical = np.median(nearest)
    return float(SHARPNESS / max(typical, 1e-300)) if np.isfinite(typical) else 1.0
