"""The modern (softmax) Hopfield memory, for real-valued patterns."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.utils.validation import check_is_fitted

from fastrbm._core.parameters import check_choice, check_int, check_real, fitted_array
from fastrbm._core.rows import check_rows, first_cell
from fastrbm._core.saveable import Model
from fastrbm._core.slices import progress
from fastrbm._core.threads import single_thread_blas

LARGEST = 1e100  # of a value, so that squares and their sums are finite
SHARPNESS = 400  # beta times the squared distance between neighbouring patterns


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

    def recall(self, probes: Any) -> np.ndarray:
        """The states in which the probes settle. NaN marks an unknown value."""
        if np.ndim(probes) == 1:
            return self.recall(np.asanyarray(probes)[None])[0]
        return np.concatenate([states for states, _ in self._settle(probes)])

    def predict(self, X: Any) -> np.ndarray:
        """The number of the pattern that has the largest share in each settled probe."""
        return np.concatenate([shares.argmax(axis=1) for _, shares in self._settle(X)])

    def energy(self, states: Any) -> np.ndarray:
        """``|x|^2 / 2 - logsumexp(beta (patterns @ x - c)) / beta``, which no update raises.

        `c` is half of each pattern's squared length, or 0 for the dot product.
        """
        memory = _Memory(self)
        energies = []
        for block in memory.blocks(self._rows(states)):
            soft_maximum = logsumexp(memory.beta * memory.scores(block), axis=1) / memory.beta
            energies.append(np.square(block).sum(axis=1) / 2 - soft_maximum)
        return np.concatenate(energies)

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
            for block in memory.blocks(probes):
                shares = memory.shares(block)
                states, moving = memory.mix(shares), np.arange(len(block))
                for _ in range(max_sweeps - 1):
                    new = memory.shares(states[moving])
                    goes_on = np.abs(new - shares[moving]).max(axis=1) > tol
                    moving, new = moving[goes_on], new[goes_on]
                    if not len(moving):
                        break
                    shares[moving], states[moving] = new, memory.mix(new)
                yield states + memory.centre, shares
                advance(len(block))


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
        step = int(np.clip(min(2e9 / self.patterns.size, 2**21 / max(self.patterns.shape)), 1, 256))
        for start in range(0, len(rows), step):
            yield rows[start : start + step].astype(float) - self.centre

    def scores(self, states: np.ndarray) -> np.ndarray:
        """The similarities over the known values, up to a constant in each row."""
        unknown, lengths = np.isnan(states), self.squared_lengths
        with single_thread_blas():
            if unknown.any():
                states, lengths = (
                    np.where(unknown, 0, states),
                    ~unknown @ np.square(self.patterns).T,
                )
            products = states @ self.patterns.T
        return products if self.is_dot else products - lengths / 2

    def shares(self, states: np.ndarray) -> np.ndarray:
        scores = self.scores(states)
        scores -= scores.max(axis=1, keepdims=True)
        counts = scores > -200 / self.beta  # smaller shares would be slow, subnormal factors
        shares = np.zeros_like(scores)
        shares[counts] = np.exp(self.beta * scores[counts])
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def mix(self, shares: np.ndarray) -> np.ndarray:
        used = shares.any(axis=0)
        with single_thread_blas():
            return shares @ self.patterns if used.all() else shares[:, used] @ self.patterns[used]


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
