"""Logistic regression."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.utils.class_weight import compute_class_weight

from fastrbm._core.parameters import check_choice, check_real
from fastrbm._core.rows import check_row_weights, check_rows
from fastrbm._core.seeds import Seed
from fastrbm._native.network import Examples
from fastrbm.feedforward.linear import (
    DESCENT_PARAMETERS,
    Iterative,
    Layer,
    LinearClassifier,
    from_scaled,
    to_scaled,
)
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run

SOLVERS = ("auto", "newton", "bfgs", "lbfgs", "gd", "sgd")
MATRIX_WORK = 20_000  # units x weights^2, for a row's curvature: beyond this, L-BFGS is quicker
NEWTON_WORK = 1e6  # the same for all rows: below this, fewer steps pay for a curvature at each


class LogisticRegression(LinearClassifier, Iterative):
    __doc__ = f"""Logistic regression, and for more than two classes its softmax form.

    Parameters
    ----------
    alpha : float, default=1.0
        The summed loss gains ``alpha * sum(coef_**2) / 2``, as in scikit-learn, where it is 1 / C.
        0 gives the maximum-likelihood fit.
    fit_intercept : bool, default=True
    class_weight : dict, "balanced" or None, default=None
    solver : {{"auto", "newton", "bfgs", "lbfgs", "gd", "sgd"}}, default="auto"
        "auto" is Newton's method for small problems, BFGS from the curvature of a sample for many
        rows, and L-BFGS for many weights. "gd" is batch gradient descent, and "sgd" updates after
        each row.
    tol : float, default=1e-5
        The solver ends at about this gradient of the mean loss, on standardised columns.
    {DESCENT_PARAMETERS}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_, classes_ : ndarray
    loss_curve_ : list of float
        The mean cross-entropy of each iteration, without the penalty.
    solver_ : str
    n_iter_ : int

    Examples
    --------
    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["low", "low", "high", "high"])
    >>> print(model.predict([[0], [5]]), model.predict_proba([[2.5]]).round(3))
    ['low' 'high'] [[0.5 0.5]]
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-5,
        learning_rate_init: float | str = "auto",
        learning_rate: str = "auto",
        batch_size: int = 1,
        max_iter: int = 1000,
        n_init: int = 1,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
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
        """Fit the labels `y`."""
        solver = check_choice("solver", self.solver, SOLVERS)
        alpha = check_real("alpha", self.alpha)
        start = self._layer() if self.warm_start and self.__sklearn_is_fitted__() else None
        if start is None:
            self.__dict__.pop("coef_", None)
        rows = check_rows(self, X, reset=start is None)
        labels = self._labels(y, rows.n_rows, start is None)
        weights = self._weigh_classes(labels, check_row_weights(sample_weight, rows.n_rows))
        # Along a weight, the loss curves by at most a quarter of its column's mean square.
        total_weight = rows.n_rows if weights is None else weights.sum()
        scaling = self._standardise(rows, weights, floor=4 * alpha / total_weight)
        top = "logistic" if self._n_units == 1 else "softmax"
        network = Network((rows.n_columns, self._n_units), (top,), cross_entropy=True)
        if solver == "auto":
            work = self._n_units * network.n_parameters**2
            solver = "bfgs" if work < MATRIX_WORK else "lbfgs"
            if work * rows.n_rows < NEWTON_WORK:
                solver = "newton"

        def keep(layer: Layer, run: Run) -> None:
            self._set_layer(from_scaled(layer, scaling))
            self.loss_curve_ = run.losses
            if top == "softmax":  # only their differences matter
                self.intercept_ -= self.intercept_.mean()

        examples = Examples(scaling.source(rows), labels, weights)
        start = start and to_scaled(start, scaling)
        self._iterate(network, examples, solver, start, keep, alpha * scaling.scale**2)
        return self

    def _weigh_classes(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        weights = np.ones(len(labels)) if weights is None else weights
        if self.class_weight == "balanced":
            totals = np.bincount(labels, weights)
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        else:
            y = self.classes_[labels]
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        return check_row_weights(weights * factors[labels], len(labels))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        return self._answers(X, "probabilities")

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, exact even where that rounds to 0."""
        fields = self._answers(X)
        if fields.shape[1] == 1:
            return special.log_expit(fields * [-1, 1])
        return special.log_softmax(fields, axis=1)
