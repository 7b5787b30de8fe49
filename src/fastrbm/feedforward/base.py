"""What every estimator that is a feed-forward network shares.

A subclass's `fit` checks X, sets `input_scaling_`, calls `_examples`, and then `_train`, with
starting weights of its own if it has them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from fastrbm._core.model import Model
from fastrbm._core.parameters import check_fitted, check_int
from fastrbm._core.rows import Rows
from fastrbm._core.scaling import Scaling, checked_statistics, standard_scaling
from fastrbm._native.inference import are_single
from fastrbm._native.network import Examples
from fastrbm.feedforward.inference import Layers, matrix_for, propagate
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.targets import (
    check_targets,
    classes_of,
    encode_labels,
    target_rows,
)
from fastrbm.feedforward.training import train


def check_layer_sizes(sizes: Any) -> tuple[int, ...]:
    """`hidden_layer_sizes`, which may be one number, as a tuple."""
    sizes = sizes if np.iterable(sizes) else [sizes]
    return tuple(check_int("Each of hidden_layer_sizes", size, 1, 2**24) for size in sizes)


class TrainingHistory:
    """Reads a model's history from its `_run`."""

    _run: Run

    @property
    def loss_curve_(self) -> list[float]:
        return self._run.losses

    @property
    def validation_loss_curve_(self) -> list[float]:
        return self._run.validation_losses

    @property
    def loss_(self) -> float:
        return self._run.losses[-1] if self._run.losses else np.nan

    @property
    def n_iter_(self) -> int:
        return len(self._run.losses)

    @property
    def n_updates_(self) -> int:
        return self._run.n_updates


class NetworkModel(TrainingHistory, Model):
    """An estimator whose `coefs_` and `intercepts_` act on rows scaled by `input_scaling_`."""

    input_scaling_: Scaling
    n_features_in_: int
    n_outputs_: int
    out_activation_: str
    _cross_entropy: bool

    def _train(
        self,
        examples: Examples,
        hidden_sizes: tuple[int, ...],
        activation: str,
        settings: Settings,
        generator: np.random.Generator,
        start: Layers | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        """Fit from `start`, which includes the output layer, or else from random weights."""
        self.__dict__.pop("coefs_", None)  # should this fit fail, they would not suit the scaling
        self.activation_ = activation
        network = self._network(hidden_sizes)

        def first_parameters() -> np.ndarray:
            if start is None:
                return network.random_parameters(generator, dtype)
            return network.join(*start, dtype)

        keep = partial(self._keep, network)
        train(network, examples, first_parameters, settings, generator, keep)

    def _keep(self, network: Network, parameters: np.ndarray, run: Run) -> None:
        self.coefs_, self.intercepts_ = network.split(parameters)
        self._run = run

    def _network(self, hidden_sizes: Sequence[int]) -> Network:
        return Network(
            (self.n_features_in_, *hidden_sizes, self.n_outputs_),
            (*[self.activation_] * len(hidden_sizes), self.out_activation_),
            self._cross_entropy,
        )

    def _check_fitted(self) -> None:
        check_fitted(self, "coefs_")

    def _fitted(self) -> tuple[Network, np.ndarray]:
        """The network that `coefs_` and `intercepts_` make now, and a copy of its parameters."""
        self._check_fitted()
        network = self._network([np.size(biases) for biases in self.intercepts_[:-1]])
        dtype = np.float32 if are_single(self.coefs_) else np.float64
        return network, network.join(self.coefs_, self.intercepts_, dtype)

    def _answers(self, X: Any, kind: str, undone: Scaling | None = None) -> np.ndarray:
        self._check_fitted()
        layers, data = (self.coefs_, self.intercepts_), matrix_for(self, X)
        if getattr(layers[1][-1], "size", None) != self.n_outputs_:
            self._fitted()
        activations = (self.activation_,) * (len(layers[1]) - 1) + (self.out_activation_,)
        return propagate(
            data, self.input_scaling_, layers, activations, kind,
            single=None, undone=undone, check=self._fitted,
        )  # fmt: skip

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class NetworkClassifier(ClassifierMixin, NetworkModel):
    """Two classes share one logistic output, which is on for the second. More have one each."""

    def _examples(
        self,
        rows: Rows,
        y: Any,
        weights: np.ndarray | None,
        *,
        reset: bool = True,
        classes: Any = None,
        cross_entropy: bool = True,
    ) -> Examples:
        """The rows with their class numbers. `reset` sets `classes_` and the output layer."""
        y = check_targets(self, y, rows.n_rows)
        self.classes_: np.ndarray
        classes, labels = encode_labels(y, classes if reset else self.classes_)
        if reset:
            self.classes_, self._cross_entropy = classes, cross_entropy
            self.n_outputs_ = 1 if len(classes) == 2 else len(classes)
            self.out_activation_ = "softmax" if cross_entropy and len(classes) > 2 else "logistic"
        return Examples(self.input_scaling_.source(rows), labels, weights)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        return classes_of(self._answers(X, "winners"), self.classes_, self.n_outputs_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        return self._answers(X, "probabilities")

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class NetworkRegressor(RegressorMixin, NetworkModel):
    """Linear outputs, which learn the targets as `target_scaling_` has standardised them."""

    def _examples(
        self,
        rows: Rows,
        y: Any,
        weights: np.ndarray | None,
        *,
        reset: bool = True,
        scale: bool = True,
    ) -> Examples:
        """The rows with their targets. `reset` sets `target_scaling_` and the output layer."""
        targets = target_rows(check_targets(self, y, rows.n_rows))
        if reset:
            self.n_outputs_ = targets.n_columns
            self.out_activation_, self._cross_entropy = "identity", False
            self.target_scaling_ = Scaling.identity(targets.n_columns)
            if scale:
                self.target_scaling_ = standard_scaling(checked_statistics(targets, weights, "y"))
        elif targets.n_columns != self.n_outputs_:
            raise ValueError(f"y has {targets.n_columns} columns, but had {self.n_outputs_}.")
        inputs = self.input_scaling_.source(rows)
        return Examples(inputs, self.target_scaling_.source(targets), weights)

    def predict(self, X: Any) -> np.ndarray:
        """The targets of each row: a vector if there is one, and otherwise a column for each."""
        outputs = self._answers(X, "targets", getattr(self, "target_scaling_", None))
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
