"""Polynomial regression."""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Self

import numpy as np

from fastrbm._core.parameters import check_fitted, check_int, fitted_array
from fastrbm._core.rows import Rows, as_rows, unread_matrix
from fastrbm._core.seeds import Seed
from fastrbm.feedforward.inference import matrix_for, propagate
from fastrbm.feedforward.least_squares import least_squares
from fastrbm.feedforward.linear import DESCENT_PARAMETERS, Layer
from fastrbm.feedforward.regression import LeastSquares

MOST_TERMS = 20_000


class PolynomialRegression(LeastSquares):
    __doc__ = f"""Least squares on all products of the features, up to a degree.

    The polynomial is held in standardised features, where its terms do not cancel each other.

    Parameters
    ----------
    degree : int, default=2
        At most 100, and with at most 20,000 terms.
    fit_intercept : bool, default=True
    solver : {{"auto", "qr", "lbfgs", "gd", "sgd"}}, default="auto"
        As in `LinearRegression`. The iterative ones hold every term of every row in memory.
    tol : float, default=1e-8
    {DESCENT_PARAMETERS}

    Attributes
    ----------
    scaled_coef_, scaled_intercept_ : ndarray
        The polynomial in ``input_scaling_.apply(X)``: terms by targets, and one for each target.
    coef_, intercept_ : ndarray or float
        The same in X itself, shaped as in `LinearRegression`. They are computed, and read-only.
    powers_ : ndarray of shape (n_terms, n_features)
        The exponents of each term, in the order of scikit-learn's `PolynomialFeatures`.
    loss_curve_, rank_, solver_, n_iter_
        As in `LinearRegression`.

    Examples
    --------
    >>> x = np.arange(5.0)[:, None]
    >>> model = PolynomialRegression(2).fit(x, 1 + 2 * x[:, 0] + 3 * x[:, 0] ** 2)
    >>> print(model.intercept_.round(9), model.coef_.round(9))
    1.0 [2. 3.]
    """

    def __init__(
        self,
        degree: int = 2,
        *,
        fit_intercept: bool = True,
        solver: str = "auto",
        tol: float = 1e-8,
        learning_rate_init: float | str = "auto",
        learning_rate: str = "auto",
        batch_size: int = 1,
        max_iter: int = 1000,
        n_init: int = 1,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.learning_rate_init = learning_rate_init
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.n_init = n_init
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit `y`, which is a vector or has a column for each target."""
        warm = self.warm_start and self.__sklearn_is_fitted__() and self.degree == self.degree_
        start = self._layer() if warm else None
        if not warm:
            self.__dict__.pop("scaled_coef_", None)
        rows, targets, weights = self._check_data(X, y, sample_weight, warm)
        if not warm:
            self.degree_: int = check_int("degree", self.degree, 1, 100)
            if self._n_terms > MOST_TERMS:
                raise ValueError(
                    f"Degree {self.degree} in {rows.n_columns} features has {self._n_terms:,} "
                    f"terms, and the limit is {MOST_TERMS:,}."
                )
            self.input_scaling_ = self._standardise(rows, weights)
        if self.solver in ("auto", "qr"):
            problem = targets.data, weights, self.fit_intercept
            self._keep(least_squares(lambda part: self._terms(rows, part), *problem), "qr")
        else:
            self._fit_iteratively(as_rows(self._terms(rows, slice(None))), targets, weights, start)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The polynomial's value at each row."""
        weights, biases = self._layer()
        layers: Any = (None, weights), (np.zeros(len(weights)), biases)
        data, activations = matrix_for(self, X), ("products", "identity")
        out = propagate(data, self.input_scaling_, layers, activations, single=False)
        return out[:, 0] if self._is_vector else out

    def _terms(self, rows: Rows, part: Any) -> np.ndarray:
        """Rows by terms."""
        layer: Any = (None,), (np.zeros(self._n_terms),)
        data = unread_matrix(rows.data[part])
        return propagate(data, self.input_scaling_, layer, ("products",), single=False)

    @property
    def _n_terms(self) -> int:
        return comb(self.n_features_in_ + self.degree_, self.degree_) - 1

    def _layer(self) -> Layer:
        check_fitted(self, "scaled_coef_")
        weights = fitted_array(self, "scaled_coef_", (self._n_terms, None))
        return weights, fitted_array(self, "scaled_intercept_", weights.shape[1:])

    def _set_layer(self, layer: Layer) -> None:
        self.scaled_coef_, self.scaled_intercept_ = layer

    def _monomials(self) -> list[tuple[int, ...]]:
        """The features that each term multiplies, from the constant term on."""
        features, degrees = range(self.n_features_in_), range(self.degree_ + 1)
        return [term for d in degrees for term in combinations_with_replacement(features, d)]

    def _expanded(self) -> np.ndarray:
        """The constant and the coefficients in X, by the binomial rule."""
        weights, biases = self._layer()
        monomials, scaling = self._monomials(), self.input_scaling_
        place = {term: i for i, term in enumerate(monomials)}
        expanded = np.zeros((len(monomials), len(biases)))
        for term, coefficient in zip(monomials, np.vstack([biases, weights]), strict=True):
            parts: dict[tuple[int, ...], float] = {(): 1.0}
            for j, k in Counter(term).items():
                scale, shift = scaling.scale[j], scaling.shift[j]
                parts = {
                    part + (j,) * i: factor * comb(k, i) * scale**i * (-shift * scale) ** (k - i)
                    for part, factor in parts.items()
                    for i in range(k + 1)
                }
            expanded[[place[part] for part in parts]] += np.outer(list(parts.values()), coefficient)
        expanded.flags.writeable = False
        return expanded[:, 0] if self._is_vector else expanded

    @property
    def coef_(self) -> np.ndarray:
        return self._expanded()[1:].T

    @property
    def intercept_(self) -> Any:
        return self._expanded()[0]

    @property
    def powers_(self) -> np.ndarray:
        n = self.n_features_in_
        return np.array([np.bincount(term, minlength=n) for term in self._monomials()[1:]])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaled_coef_")
