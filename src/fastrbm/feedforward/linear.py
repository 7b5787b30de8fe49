"""What the models without a hidden layer share. Their `coef_` acts on the data as it is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fastrbm._core.model import Model
from fastrbm._core.parameters import check_choice, check_int, check_real, fitted_array
from fastrbm._core.rows import Rows
from fastrbm._core.scaling import Scaling, checked_statistics, standard_scaling
from fastrbm._core.seeds import as_generator
from fastrbm._native.network import Examples
from fastrbm.feedforward.inference import matrix_for, propagate
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.targets import check_targets, classes_of, encode_labels
from fastrbm.feedforward.training import train, warn_if_unfinished

type Layer = tuple[np.ndarray, np.ndarray]  # weights (features by outputs), biases

DESCENT_PARAMETERS = """learning_rate_init : float or "auto", default="auto"
        The rate of "gd" and "sgd", on standardised columns. "auto" is one that cannot diverge.
    learning_rate : {"auto", "constant", "linear", "invscaling", "adaptive"}, default="auto"
        Its schedule, as in `MLPClassifier`: by default constant for "gd", and linear for "sgd".
    batch_size : int, default=1
        The rows in an update of "sgd".
    max_iter : int, default=1000
        The most steps or epochs.
    n_init : int, default=1
        With more than 1, each start is random, and the one that ends lowest is kept.
    warm_start : bool, default=False
        An iterative solver starts from the present weights.
    random_state : int, Generator or None, default=None
    verbose : int, default=0"""


def to_scaled(layer: Layer, scaling: Scaling) -> Layer:
    """The layer that gives scaled rows the fields that this one gives the rows themselves."""
    weights, biases = layer
    return weights / scaling.scale[:, None], biases + np.einsum("i,ij", scaling.shift, weights)


def from_scaled(layer: Layer, scaling: Scaling) -> Layer:
    weights = layer[0] * scaling.scale[:, None]
    return weights, layer[1] - np.einsum("i,ij", scaling.shift, weights)


class LinearModel(Model):
    """An estimator whose fields are ``X @ coef_.T + intercept_``."""

    coef_: np.ndarray
    intercept_: Any
    n_features_in_: int

    def _layer(self) -> Layer:
        is_vector, n = np.ndim(getattr(self, "coef_", 0)) == 1, self.__dict__.get("n_features_in_")
        coef = fitted_array(self, "coef_", (n,) if is_vector else (None, n))
        return np.atleast_2d(coef).T, fitted_array(self, "intercept_", coef.shape[:-1]).reshape(-1)

    def _answers(self, X: Any, kind: str = "outputs") -> np.ndarray:
        """In float64. The "outputs" are the fields, with a column for each unit."""
        if "coef_" not in self.__dict__:
            self._layer()
        coef, biases = np.asarray(self.coef_), np.asarray(self.intercept_)
        layers = (
            [coef[:, None] if coef.ndim == 1 else coef.T],
            [biases if biases.ndim else biases[None]],
        )
        top = "softmax" if kind == "probabilities" else "identity"
        data = matrix_for(self, X)
        return propagate(data, None, layers, [top], kind, single=False, check=self._layer)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(ClassifierMixin, LinearModel):
    """Two classes share one unit, whose field is positive for the second. More have one each."""

    classes_: np.ndarray

    def _labels(self, y: Any, n_rows: int, reset: bool, classes: Any = None) -> np.ndarray:
        y = check_targets(self, y, n_rows)
        self.classes_, labels = encode_labels(y, classes if reset else self.classes_)
        return labels

    @property
    def _n_units(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _set_layer(self, layer: Layer) -> None:
        self.coef_, self.intercept_ = np.ascontiguousarray(layer[0]).T, layer[1]

    def decision_function(self, X: Any) -> np.ndarray:
        """The fields: a vector for two classes, and otherwise a column for each class."""
        fields = self._answers(X)
        return fields[:, 0] if fields.shape[1] == 1 else fields

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        return classes_of(
            self._answers(X, "winners"), self.classes_, np.asarray(self.intercept_).size
        )


class Iterative(Model):
    """The iterative solvers of the regressions, which train a network on standardised columns."""

    fit_intercept: bool
    learning_rate_init: float | str
    learning_rate: str
    batch_size: int
    tol: float
    n_init: int
    random_state: Any
    loss_curve_: list[float]

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def _standardise(
        self, rows: Rows, weights: np.ndarray | None, floor: float = 0.0, name: str = "X"
    ) -> Scaling:
        """Gives each column a mean square of 1, with `floor` counted in, or leaves it all 0."""
        columns = checked_statistics(rows, weights, name)
        shift = standard_scaling(columns, rows.density).shift * self.fit_intercept
        size = np.sqrt(columns.variance + (columns.mean - shift) ** 2 + floor)
        return Scaling(shift, 1 / np.where(size > 1e-15 * np.abs(shift), size, np.abs(shift) + 1))

    def _iterate(
        self,
        network: Network,
        examples: Examples,
        solver: str,
        start: Layer | None,
        keep: Callable[[Layer, Run], None],
        penalties: np.ndarray | None = None,
    ) -> None:
        """Minimise the summed loss plus ``sum(penalties * weights**2) / 2``, feature by feature."""
        settings = self._settings(network, examples, solver, penalties)
        generator = as_generator(self.random_state)

        def first_parameters() -> np.ndarray:
            if start is not None:
                return network.join([start[0]], [start[1]], float)
            if self.n_init == 1:
                return np.zeros(network.n_parameters)
            parameters = network.random_parameters(generator, float)
            parameters[-network.sizes[1] :] *= self.fit_intercept
            return parameters

        def keep_layer(parameters: np.ndarray, run: Run) -> None:
            (weights,), (biases,) = network.split(parameters)
            self.solver_ = solver
            keep((weights, biases), run)

        run = train(network, examples, first_parameters, settings, generator, keep_layer)
        warn_if_unfinished(settings, run, stacklevel=4)

    def _settings(
        self, network: Network, examples: Examples, solver: str, penalties: np.ndarray | None
    ) -> Settings:
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        weights, alpha, tol = examples.weights, float(penalties is not None), self.tol
        n_rows = examples.inputs.n_rows if weights is None else int(np.count_nonzero(weights))
        batch_size = check_int("batch_size", self.batch_size) if solver == "sgd" else n_rows
        rate, schedule = self.learning_rate_init, self.learning_rate
        if isinstance(rate, str) and rate == "auto":
            # The trace of the curvature bounds it. Single rows may be far longer than the mean.
            rate = (2 if network.cross_entropy else 1) / (network.sizes[0] + 1)
            if solver == "sgd":
                longest = _longest_square(examples) / (network.sizes[0] + 1)
                rate *= min(1, min(batch_size, n_rows) / max(longest, 10))
        if schedule == "auto":
            schedule = "linear" if solver == "sgd" else "constant"
        if solver in ("gd", "sgd"):  # these put the penalty on each batch, and watch the loss
            rows_in_batch = n_rows / -(-n_rows // batch_size)
            alpha *= rows_in_batch / (n_rows if weights is None else weights.sum())
            tol = check_real("tol", tol) ** 2 * check_real("learning_rate_init", rate, ends="()")
        return Settings.of(
            self,
            solver={"gd": "sgd", "newton": "lm"}.get(solver, solver),
            alpha=alpha,
            input_penalties=penalties,
            learning_rate=schedule,
            learning_rate_init=rate,
            batch_size=batch_size,
            shuffle=solver == "sgd",
            momentum=0.0,
            tol=tol,
            watches_change=solver == "gd",
        )


def _longest_square(examples: Examples) -> float:
    """The largest weighted square of the length of a scaled row, with its 1 for the bias."""
    inputs, weights, longest = examples.inputs, examples.weights, 0.0
    assert inputs.rows is not None
    size = max(1, 2**16 // inputs.n_columns)
    for start in range(0, inputs.n_rows, size):
        block = inputs.rows.data[start : start + size]
        block = block if inputs.shift is None else block - inputs.shift
        block = block * (1.0 if inputs.scale is None else inputs.scale)
        squares = 1 + (block * block).sum(axis=1)
        if weights is not None:
            squares *= weights[start : start + size]
        longest = max(longest, squares.max())
    return longest if weights is None else longest * np.count_nonzero(weights) / weights.sum()
