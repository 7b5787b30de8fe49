"""Rosenblatt's perceptron."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastrbm._core.epochs import Batches
from fastrbm._core.parameters import check_choice, check_int, check_real, check_shaped
from fastrbm._core.rows import check_row_weights, check_rows
from fastrbm._core.scaling import Scaling, network_scaling
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import progress, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.network import Examples
from fastrbm._native.perceptron import Corrector
from fastrbm.feedforward.linear import Layer, LinearClassifier
from fastrbm.feedforward.targets import check_partial_classes


class Perceptron(LinearClassifier):
    """Rosenblatt's rule, with Gallant's pocket for classes that no plane separates.

    After each wrong answer, the weights of the right class gain ``eta0 * row``, and those of the
    class that was guessed lose as much. Two classes share one unit.

    Parameters
    ----------
    eta0 : float, default=1.0
        The learning rate.
    threshold : float, default=0.0
        A unit fires if its weighted sum is over this. It is where ``-intercept_`` starts.
    fit_intercept : bool, default=True
        If false, the threshold stays as it is.
    pocket : bool, default=True
        Keep the weights with the fewest training errors, in place of the last ones. The candidates
        are those at the end of each epoch, and those with the longest run of right answers.
    max_iter : int, default=1000
        The most epochs. Training ends as soon as no row is wrong.
    tol : float, default=1e-3
    n_iter_no_change : int or "auto", default="auto"
        It also ends once the share of errors has not fallen by `tol` for so many epochs. "auto"
        is 5, and far more where under 100 rows are left wrong.
    shuffle : bool, default=True
    scale : bool, default=True
        With `fit_intercept`, learn on scaled columns. `coef_` acts on the data as it is.
    history : {None, "epoch", "row"}, default=None
        Record the weights at the start, and after each epoch or each row.
    warm_start : bool, default=False
    random_state : int, Generator or None, default=None
    verbose : int, default=0

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_, classes_ : ndarray
    converged_ : bool
        Whether every training row is right. If not, `fit` warns.
    error_curve_ : list of float
        The share of wrong rows under the weights at the end of each epoch.
    coef_history_, intercept_history_ : list of ndarray
    n_iter_ : int

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> Perceptron(random_state=0).fit(X, y).predict(X)
    array([0, 0, 0, 1])
    """

    def __init__(
        self,
        *,
        eta0: float = 1.0,
        threshold: float = 0.0,
        fit_intercept: bool = True,
        pocket: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_iter_no_change: int | str = "auto",
        shuffle: bool = True,
        scale: bool = True,
        history: str | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.eta0 = eta0
        self.threshold = threshold
        self.fit_intercept = fit_intercept
        self.pocket = pocket
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.scale = scale
        self.history = history
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, coef_init: Any = None, sample_weight: Any = None) -> Self:
        """Train from `coef_init`, from the present weights (`warm_start`), or from zeros."""
        n_epochs = check_int("max_iter", self.max_iter)
        warm = self.warm_start and self.__sklearn_is_fitted__()
        examples = self._prepare(X, y, sample_weight, not warm)
        if coef_init is not None:
            self.coef_ = check_shaped("coef_init", np.atleast_2d(coef_init), self.coef_.shape)
        error = self._train(examples, n_epochs)
        if not self.converged_:
            warnings.warn(
                f"The perceptron did not converge: after {self.n_iter_} epochs, {error:.1%} of the "
                "rows are wrong. The classes may not be linearly separable.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows. The first call fixes the scaling and the `classes`."""
        check_partial_classes(self, classes)
        is_new = not self.__sklearn_is_fitted__()
        self._train(self._prepare(X, y, sample_weight, is_new, classes), 1)
        return self

    @property
    def n_iter_(self) -> int:
        return len(self.error_curve_)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None
    ) -> Examples:
        check_real("eta0", self.eta0, 1e-100, 1e100)
        check_real("tol", self.tol)
        threshold = check_real("threshold", self.threshold, -np.inf)
        check_choice("history", self.history, (None, "epoch", "row"))
        for name in ("fit_intercept", "pocket", "shuffle", "scale"):
            check_choice(name, getattr(self, name), (True, False))
        if self.n_iter_no_change != "auto":
            check_int("n_iter_no_change", self.n_iter_no_change)
        if reset:
            self.__dict__.pop("coef_", None)
        rows = check_rows(self, X, reset=reset)
        weights = check_row_weights(sample_weight, rows.n_rows)
        labels = self._labels(y, rows.n_rows, reset, classes)
        if reset:
            self.input_scaling_ = Scaling.identity(rows.n_columns)
            if self.scale and self.fit_intercept:
                self.input_scaling_ = network_scaling(rows, weights)
            self._generator = as_generator(draw_key(as_generator(self.random_state)))
            self.error_curve_: list[float] = []
            self.coef_history_: list[np.ndarray] = []
            self.intercept_history_: list[np.ndarray] = []
            biases = np.zeros(self._n_units) - threshold
            self._set_layer((np.zeros((rows.n_columns, self._n_units)), biases))
        return Examples(self.input_scaling_.source(rows), labels, weights)

    def _train(self, examples: Examples, n_epochs: int) -> float:
        """Returns the share of errors under the weights that are kept."""
        n_rows, n_columns = examples.inputs.n_rows, examples.inputs.n_columns
        batches = Batches(n_rows, n_rows, examples.weights)
        units, pocket = both = np.zeros((2, self._n_units, -(-n_columns // 8) * 8 + 8))
        weights, both[..., -1] = self._layer()
        both[..., :n_columns] = weights.T
        best, least, n_stalled = units, np.inf, 0
        examples = Examples(examples.inputs, examples.targets, batches.weights)
        corrector, rates = Corrector(examples, both), (self.eta0, self.eta0 * self.fit_intercept)
        assert examples.inputs.rows is not None
        work = 50 + len(units) * examples.inputs.rows.n_stored / n_rows
        self.converged_ = False
        if self.history and not self.coef_history_:
            self._record(units)
        try:
            with progress(n_epochs, "Training", "epoch", self.verbose) as advance:
                for _ in range(n_epochs):
                    order = batches.shuffled(self._generator) if self.shuffle else batches.rows
                    for part in np.split(order, len(order)) if self.history == "row" else [order]:
                        for start, stop in slices(len(part), work):
                            corrector.correct(part[start:stop], *rates)
                        if self.history:
                            self._record(units)
                    for start, stop in slices(n_rows, work):
                        corrector.find_errors(start, stop, n_threads((stop - start) * work))
                    error, pocket_error = corrector.errors()
                    self.error_curve_.append(error)
                    candidate = units
                    if self.pocket and pocket_error < error:
                        candidate, error = pocket, pocket_error
                    n_stalled = 0 if error < least - self.tol else n_stalled + 1
                    if self.pocket and error < least:
                        best = candidate.copy()
                    least = min(least, error)
                    advance(1)
                    self.converged_ = error == 0
                    if self.converged_ or n_stalled >= self._patience(least, len(order)):
                        break
        finally:
            self._set_layer(self._layer_of(best))
        return least if self.pocket else error

    def _patience(self, error: float, n_rows: int) -> float:
        """The last few errors on separable rows take longest to go, and few rows cost little."""
        if self.n_iter_no_change != "auto":
            return int(self.n_iter_no_change)
        return max(5, min(5000 / max(error * n_rows, 1) ** 1.5, 1e6 / n_rows))

    def _layer_of(self, units: np.ndarray) -> Layer:
        return units[:, : self.n_features_in_].T.copy(), units[:, -1].copy()

    def _record(self, units: np.ndarray) -> None:
        weights, biases = self._layer_of(units)
        self.coef_history_.append(weights.T)
        self.intercept_history_.append(biases)
