"""Multi-layer perceptrons."""

from typing import Any, Self

import numpy as np

from fastrbm._core.parameters import check_choice
from fastrbm._core.rows import Rows, check_row_weights, check_rows
from fastrbm._core.scaling import Scaling, network_scaling
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._native.network import Examples
from fastrbm.feedforward.base import (
    NetworkClassifier,
    NetworkModel,
    NetworkRegressor,
    check_layer_sizes,
)
from fastrbm.feedforward.settings import Settings

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "gaussian", "step")
TINY = 1000  # parameters: up to here, double precision costs next to nothing


class MLP(NetworkModel):
    """The parameters and the training that the two multi-layer perceptrons share."""

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "auto",
        loss: str = "auto",
        alpha: float = 1e-4,
        weight_decay: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        tol: float = 1e-4,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        n_init: int = 1,
        scale: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.loss = loss
        self.alpha = alpha
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.tol = tol
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.n_init = n_init
        self.scale = scale
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _encode(
        self, rows: Rows, y: Any, weights: np.ndarray | None, reset: bool, classes: Any
    ) -> Examples:
        raise NotImplementedError

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None
    ) -> Examples:
        if reset:
            self.__dict__.pop("coefs_", None)
        rows = check_rows(self, X, reset=reset)
        weights = check_row_weights(sample_weight, rows.n_rows)
        if reset:
            self.input_scaling_ = (
                network_scaling(rows, weights) if self.scale else Scaling.identity(rows.n_columns)
            )
        return self._encode(rows, y, weights, reset, classes)

    def _start(self, examples: Examples, settings: Settings, warm: bool) -> None:
        hidden_sizes = check_layer_sizes(self.hidden_layer_sizes)
        self.activation_ = check_choice("activation", self.activation, ACTIVATIONS)
        dtype = np.float64 if self._network(hidden_sizes).n_parameters <= TINY else np.float32
        start = (self.coefs_, self.intercepts_) if warm else None
        generator = as_generator(self.random_state)
        self._train(examples, hidden_sizes, self.activation_, settings, generator, start, dtype)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from random weights or, with `warm_start`, from the present ones."""
        settings = Settings.of(self, solver="adam" if self.solver == "auto" else self.solver)
        warm = self.warm_start and self.__sklearn_is_fitted__()
        self._start(self._prepare(X, y, sample_weight, not warm), settings, warm)
        return self


class MLPClassifier(NetworkClassifier, MLP):
    def _encode(
        self, rows: Rows, y: Any, weights: np.ndarray | None, reset: bool, classes: Any
    ) -> Examples:
        return self._examples(rows, y, weights, reset=reset, classes=classes)


class MLPRegressor(NetworkRegressor, MLP):
    def _encode(
        self, rows: Rows, y: Any, weights: np.ndarray | None, reset: bool, classes: Any
    ) -> Examples:
        return self._examples(rows, y, weights, reset=reset, scale=self.scale)
