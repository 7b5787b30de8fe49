"""Linear regression."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fastrbm._core.parameters import check_choice, check_real
from fastrbm._core.rows import Rows, check_row_weights, check_rows, dense
from fastrbm._core.scaling import checked_statistics
from fastrbm._core.seeds import Seed
from fastrbm._native.network import Examples
from fastrbm.feedforward.least_squares import Solution, least_squares
from fastrbm.feedforward.linear import (
    DESCENT_PARAMETERS,
    Iterative,
    Layer,
    LinearModel,
    from_scaled,
    to_scaled,
)
from fastrbm.feedforward.lsqr import sparse_least_squares
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run
from fastrbm.feedforward.targets import check_targets, target_rows

SOLVERS = ("auto", "qr", "lbfgs", "gd", "sgd")
MANY_COLUMNS = 100  # of sparse data: beyond this, LSQR is quicker than QR


class LeastSquares(RegressorMixin, Iterative):
    """The solvers that linear and polynomial regression share."""

    solver: str
    warm_start: bool

    def _set_layer(self, layer: Layer) -> None:
        raise NotImplementedError

    def _check_data(
        self, X: Any, y: Any, sample_weight: Any, warm: bool
    ) -> tuple[Rows, Rows, np.ndarray | None]:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        rows = check_rows(self, X, reset=not warm)
        y = check_targets(self, y, rows.n_rows)
        targets, weights = target_rows(y), check_row_weights(sample_weight, rows.n_rows)
        self._is_vector = y.ndim == 1
        for name, values in ("X", rows), ("y", targets):
            if max(values.high, -values.low) > 5e11:
                checked_statistics(values, weights, name)
        return rows, targets, weights

    def _keep(self, solution: Solution, solver: str) -> None:
        self._set_layer(solution[:2])
        self.solver_, self.rank_, self.loss_curve_ = solver, solution.rank, [solution.loss]

    def _fit_iteratively(
        self, rows: Rows, targets: Rows, weights: np.ndarray | None, start: Layer | None
    ) -> None:
        scaling = self._standardise(rows, weights)
        outputs = self._standardise(targets, weights, name="y")
        outputs.scale[:] = factor = outputs.scale.min()  # so that the loss keeps its proportions
        if start is not None:
            if len(start[1]) != targets.n_columns:
                raise ValueError(f"y has {targets.n_columns} columns, but had {len(start[1])}.")
            start = to_scaled((start[0] * factor, outputs.apply(start[1])), scaling)

        def keep(layer: Layer, run: Run) -> None:
            weights, biases = from_scaled(layer, scaling)
            self._set_layer((weights / factor, outputs.undo(biases)))
            self.rank_, self.loss_curve_ = None, [loss / factor**2 for loss in run.losses]

        network = Network((rows.n_columns, targets.n_columns), ("identity",))
        examples = Examples(scaling.source(rows), outputs.source(targets), weights)
        self._iterate(network, examples, self.solver, start, keep)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.sparse = True
        return tags


class LinearRegression(LeastSquares, LinearModel):
    __doc__ = f"""Least squares. Of several equally good fits, QR gives the one of least norm.

    Parameters
    ----------
    fit_intercept : bool, default=True
    solver : {{"auto", "qr", "lbfgs", "gd", "sgd"}}, default="auto"
        "auto" is QR or, for over 100 sparse columns, LSQR. "gd" is batch gradient descent, and
        "sgd" updates after each row: the LMS rule of Widrow and Hoff's Adaline.
    tol : float, default=1e-8
        An iterative solver ends at about this gradient, in standardised units.
    {DESCENT_PARAMETERS}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray
    loss_curve_ : list of float
        The cost of each iteration: half the mean squared error, in the units of y.
    rank_ : int or None
        Of the centred columns, if QR was used.
    solver_ : str
    n_iter_ : int

    Examples
    --------
    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(9), model.predict([[10]]).round(9)
    (array([2.]), array([21.]))
    """

    def __init__(
        self,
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
        start = self._layer() if self.warm_start and self.__sklearn_is_fitted__() else None
        if start is None:
            self.__dict__.pop("coef_", None)
        rows, targets, weights = self._check_data(X, y, sample_weight, start is not None)
        problem = targets.data, weights, self.fit_intercept
        if self.solver not in ("auto", "qr"):
            self._fit_iteratively(rows, targets, weights, start)
        elif self.solver == "auto" and rows.is_sparse and rows.n_columns > MANY_COLUMNS:
            tol = check_real("tol", self.tol)
            solution, converged = sparse_least_squares(rows.data, *problem, tol)
            self._keep(solution, "lsqr")
            if not converged:
                message = "LSQR did not converge, as columns are nearly dependent: use solver='qr'."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        else:
            self._keep(least_squares(lambda part: dense(rows, part), *problem), "qr")
        return self

    def _set_layer(self, layer: Layer) -> None:
        coef, intercept = np.ascontiguousarray(layer[0]).T, layer[1]
        self.coef_, self.intercept_ = (
            (coef[0], intercept[0]) if self._is_vector else (coef, intercept)
        )

    def predict(self, X: Any) -> np.ndarray:
        """``X @ coef_.T + intercept_``, in float64."""
        outputs = self._answers(X)
        return outputs[:, 0] if np.ndim(self.coef_) == 1 else outputs
