"""The modern (softmax) Hopfield memory, for real-valued patterns."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from fastrbm._core.cluster import blockwise
from fastrbm._core.model import Model
from fastrbm._core.parameters import check_choice, check_fitted, check_int, check_real
from fastrbm._core.rows import Rows, as_rows, check_rows, first_cell
from fastrbm._core.slices import progress, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.attention import Attention

LARGEST = 1e100  # of a value, so that squares and their sums are finite
LARGEST_FLOAT32 = 1e14
SHARPNESS = 400  # beta times the squared distance between neighbouring patterns
BLOCK = 2**22  # values of the probes that settle together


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
        A probe has settled when an update moves it by less than ``tol / sqrt(beta)``.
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
        new = _bounded(check_rows(self, X, reset=is_first, accept_sparse=False), "X").data
        patterns = new.copy() if is_first else np.concatenate([self.patterns_, new])
        is_auto = isinstance(self.beta, str) and self.beta == "auto"
        self.beta_ = _sharp_beta(patterns) if is_auto else check_real("beta", self.beta, ends="()")
        self.patterns_ = patterns
        return self

    @blockwise
    def recall(self, probes: Any) -> np.ndarray:
        """The states in which the probes settle. NaN marks an unknown value.

        The arithmetic is in single precision if neither they nor the patterns are float64.
        """
        if np.ndim(probes) == 1:
            return self.recall(np.asanyarray(probes)[None])[0]
        rows, patterns = self._problem(probes, np.float32, allow_nan=True)
        states = np.empty(rows.shape, patterns.dtype)
        for block in self._blocks(rows):
            self._settle(rows[block], patterns, states[block])
        return states

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The number of the pattern that has the largest share in each settled probe."""
        rows, patterns = self._problem(X, np.float32, allow_nan=True)
        return np.concatenate([self._settle(rows[block], patterns) for block in self._blocks(rows)])

    @blockwise
    def energy(self, states: Any) -> np.ndarray:
        """``|x|^2 / 2 - logsumexp(beta (patterns @ x - c)) / beta``, which no update raises.

        `c` is half of each pattern's squared length, or 0 for the dot product.
        """
        rows, patterns = self._problem(states, np.float64, allow_nan=False)
        energies = np.zeros(len(rows))
        for block in self._blocks(rows):
            x, attention = self._begin(rows[block], patterns)
            _update(attention, x, np.arange(len(x)), None, 0.0)
            if self.similarity == "dot":  # a distance holds this term already
                energies[block] = np.square(x).sum(axis=1) / 2
            energies[block] -= attention.soft_maxima
        return energies

    def _problem(self, X: Any, dtype: Any, allow_nan: bool) -> tuple[np.ndarray, np.ndarray]:
        """The checked rows, and the patterns in `dtype` or the wider type that the job needs."""
        check_fitted(self, "patterns_")
        rows = check_rows(self, X, reset=False, allow_nan=allow_nan, accept_sparse=False)
        patterns = as_rows(self.patterns_, "patterns_", accept_sparse=False)
        if patterns.n_columns != rows.n_columns:
            raise ValueError(f"patterns_ must have rows of {rows.n_columns} values.")
        spread = check_real("beta_", self.beta_, ends="()") ** -0.5
        sizes = _size(_bounded(rows, "X")), _size(_bounded(patterns, "patterns_"))
        if max(*sizes, spread, 1 / spread) > LARGEST_FLOAT32:
            dtype = np.float64
        dtype = np.result_type(rows.data, patterns.data, dtype)
        return rows.data, np.ascontiguousarray(patterns.data, dtype)

    def _blocks(self, rows: np.ndarray) -> Iterator[slice]:
        step = int(np.clip(BLOCK // rows.shape[1], 64, 2**16))
        with progress(len(rows), "Recall", "probe", self.verbose) as advance:
            for start in range(0, len(rows), step):
                yield slice(start, start + step)
                advance(min(step, len(rows) - start))

    def _begin(self, rows: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, Attention]:
        is_dot = check_choice("similarity", self.similarity, ("euclidean", "dot")) == "dot"
        attention = Attention(patterns, self.beta_, is_dot, len(rows))
        return np.ascontiguousarray(rows, patterns.dtype), attention

    def _settle(
        self, probes: np.ndarray, patterns: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Write the settled states to `out`, and return the pattern that leads in each."""
        max_sweeps, tol = check_int("max_sweeps", self.max_sweeps), check_real("tol", self.tol)
        states, attention = self._begin(probes, patterns)
        out, moving = np.empty_like(states) if out is None else out, np.arange(len(states))
        for _ in range(max_sweeps):
            _update(attention, states, moving, out, tol)
            states, moving = out, moving[~attention.has_settled[moving]]
            if not len(moving):
                break
        return attention.winners


def _update(
    attention: Attention, states: np.ndarray, rows: np.ndarray, out: np.ndarray | None, tol: float
) -> None:
    step = 32 * n_threads()  # a team of states for each thread
    work = step * (attention.patterns.size + 20 * sum(attention.patterns.shape)) / 16
    for start, stop in slices(-(-len(rows) // step), work):
        part = rows[start * step : stop * step]
        attention.update(states, part, out, tol, n_threads(4 * work * (stop - start)))


def _size(rows: Rows) -> float:
    return max(rows.high, -rows.low)


def _bounded(rows: Rows, name: str) -> Rows:
    if _size(rows) > LARGEST:
        where = first_cell(rows, lambda values: np.abs(values) > LARGEST)
        raise ValueError(f"{name} has a value beyond {LARGEST:g} at {where}.")
    return rows


def _sharp_beta(patterns: np.ndarray) -> float:
    """From the median distance between some of the patterns and the nearest other one."""
    some = patterns[:: -(-len(patterns) // 31)].astype(float)
    nearest = np.full(len(some), np.inf)
    step = max(1, 2**18 // patterns.shape[1])
    for start in range(0, len(patterns), step):
        squares = cdist(some, patterns[start : start + step].astype(float), "sqeuclidean")
        nearest = np.minimum(nearest, squares.min(axis=1, where=squares > 0, initial=np.inf))
    typical = np.median(nearest)
    return float(SHARPNESS / max(typical, 1e-300)) if np.isfinite(typical) else 1.0
