"""What the models without a hidden layer share. Their `coef_` acts on the data as it is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fastrbm._core.parameters import check_choice, check_int, check_real, fitted_array
from fastrbm._core.rows import Rows, check_rows, has_known_columns, unread_rows
from fastrbm._core.saveable import Model
from fastrbm._core.scaling import Scaling, checked_statistics, standard_scaling
from fastrbm._core.seeds import as_generator
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.network import Examples, outputs_of_few, unit_fields
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.targets import check_targets, choose_classes, encode_labels
from fastrbm.feedforward.training import train, warn_if_unfinished

Layer = tuple[np.ndarray, np.ndarray]  # weights (features by outputs), biases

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

    def _outputs(self, X: Any, as_probabilities: bool = False) -> np.ndarray:
        """Float64 fields, a column for each unit, or probabilities, a column for each class."""
        coef, biases = (
            self.__dict__.get("coef_"),
            np.array(self.__dict__.get("intercept_"), ndmin=1),
        )
        top = "softmax" if as_probabilities else "identity"
        if len(biases) > 1 and type(coef) is np.ndarray and has_known_columns(self, X):
            outputs = outputs_of_few(X, None, None, ([coef.T], [biases]), (top, top, len(biases)))
            if outputs is not None:
                return outputs
        weights, biases = self._layer()
        if len(biases) == 1:
            return self._lone_outputs(X, weights.ravel(), biases[0], as_probabilities)
        inputs = Source.of_rows(check_rows(self, X, reset=False))
        return Network(weights.shape, (top,)).outputs(np.append(weights, biases), inputs)

    def _lone_outputs(
        self, X: Any, weights: np.ndarray, bias: float, as_probabilities: bool
    ) -> np.ndarray:
        """A field is finite only if its row is, which saves a pass over the data."""
        rows = unread_rows(X) if has_known_columns(self, X) else check_rows(self, X, reset=False)
        out, work = np.empty((rows.n_rows, 1 + as_probabilities)), 8 + rows.n_stored / rows.n_rows
        for start, stop in slices(rows.n_rows, work / 8):
            threads = n_threads((stop - start) * work / 20)  # memory, not arithmetic, sets the pace
            if not unit_fields(rows, weights, bias, start, stop, out, threads):
                check_rows(self, X, reset=False)
                raise ValueError("The model overflows on a row whose values are too large.")
        return out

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
        fields = self._outputs(X)
        return fields[:, 0] if fields.shape[1] == 1 else fields

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        fields = self._outputs(X)
        return choose_classes(self.classes_, fields, 0.0)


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
