"""Multi-layer perceptrons."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastrbm._core.parameters import check_choice
from fastrbm._core.rows import Rows, check_row_weights, check_rows
from fastrbm._core.scaling import Scaling, network_scaling
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._native.network import Examples
from fastrbm.feedforward.base import (
    NetworkClassifier,
    NetworkModel,
    NetworkRegressor,
    check_layer_sizes,
)
from fastrbm.feedforward.descent import descend
from fastrbm.feedforward.monitor import Monitor
from fastrbm.feedforward.network import Network
from fastrbm.feedforward.settings import Run, Settings
from fastrbm.feedforward.targets import check_partial_classes
from fastrbm.feedforward.training import warn_if_unfinished

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "gaussian", "step")
ALPHA = 1e-4  # what alpha="auto" means, or for Levenberg-Marquardt starts from
TINY = 1000  # parameters: up to here, double precision costs next to nothing

# Setting any of these asks for mini-batches.
BATCH_DEFAULTS = {
    "batch_size": "auto",
    "learning_rate": "constant",
    "learning_rate_init": 0.001,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "input_dropout": 0.0,
}

PARAMETERS = """Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units of each hidden layer. It may be empty.
    activation : {"relu", "tanh", "logistic", "gaussian", "identity", "step"}, default="relu"
        Of the hidden units. Step units have no gradient, and are trained by evolution.
    solver : {"auto", "adam", "sgd", "bfgs", "lbfgs", "lm", "evolution"}, default="auto"
        "lm" is Levenberg-Marquardt, and "bfgs" keeps the whole matrix that "lbfgs" abridges. For a
        small network, "auto" is "lm" if the units are smooth and `alpha` is "auto", or else "bfgs".
        It is "lbfgs" for few rows, and "adam" for the rest or where a rate or the like is set.
    loss : {"auto", "log_loss", "squared_error"}, default="auto"
        Cross-entropy ("log_loss") for a classifier and squared error for a regressor, unless set.
    alpha : float or "auto", default="auto"
        The summed loss of a batch gains ``alpha / 2 * sum(weights**2)``. "auto" is 1e-4, except
        that Levenberg-Marquardt infers it from 20 or more rows (Bayesian regularisation).
    weight_decay : float, default=0
        Each update of SGD or Adam takes ``rate * weight_decay`` of each weight off (AdamW).
    batch_size : int, "auto" or "full", default="auto"
        The most rows in an update: "auto" is 200, and 1 updates after each row.
    learning_rate : {"constant", "linear", "invscaling", "adaptive"}, default="constant"
        The schedule of SGD and Adam. "linear" falls to 1% over `max_iter` epochs, "invscaling" as
        rows seen to the power ``-power_t``, and "adaptive" by 5 each time that the loss stalls.
    learning_rate_init : float, default=0.001
    power_t : float, default=0.5
    max_iter : int, default=200
        The most epochs, steps or generations.
    shuffle : bool, default=True
    tol : float, default=1e-4
        SGD, Adam and early stopping end once the loss has not fallen by this much for over
        `n_iter_no_change` iterations. The other gradient solvers end at a gradient this small.
    momentum : float, default=0.9
    nesterovs_momentum : bool, default=True
    beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
        Of Adam.
    dropout, input_dropout : float, default=0
        The probability that a hidden unit, or an input, is silent for a row in training.
    early_stopping : bool, default=False
        Hold `validation_fraction` of the rows out, and keep the weights that do best on them.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=10
    max_fun : int, default=15000
        The most evaluations of BFGS and L-BFGS.
    n_init : int, default=1
        Random starts. The one with the lowest loss is kept.
    scale : bool, default=True
        Scale inputs and targets. If false, the weights act on the data as it is.
    warm_start : bool, default=False
        `fit` starts from the present weights and scaling.
    random_state : int, Generator or None, default=None
    verbose : int, default=0

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights (inputs by units) and biases, for ``input_scaling_.apply(X)``.
    input_scaling_ : Scaling
    solver_ : str
    alpha_ : float
    loss_curve_, validation_loss_curve_ : list of float
        The mean loss of each iteration, without the penalty.
    loss_ : float
    n_iter_, n_updates_ : int"""


def _takes_batches(model: MLP) -> bool:
    return model.solver in ("auto", "sgd", "adam")


class MLP(NetworkModel):
    """The parameters and the training that the two multi-layer perceptrons share."""

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "auto",
        loss: str = "auto",
        alpha: float | str = "auto",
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
        check_choice("activation", self.activation, ACTIVATIONS)
        if reset:
            self.__dict__.pop("coefs_", None)
            self.activation_ = self.activation
        rows = check_rows(self, X, reset=reset)
        weights = check_row_weights(sample_weight, rows.n_rows)
        if reset:
            self.input_scaling_ = (
                network_scaling(rows, weights) if self.scale else Scaling.identity(rows.n_columns)
            )
        return self._encode(rows, y, weights, reset, classes)

    def _settings(self, examples: Examples, solver: str) -> Settings:
        network = self._network(check_layer_sizes(self.hidden_layer_sizes))
        weights = examples.weights
        n_rows = examples.inputs.n_rows if weights is None else int(np.count_nonzero(weights))
        solver = self._suitable_solver(network, n_rows) if solver == "auto" else solver
        automatic = isinstance(self.alpha, str) and self.alpha == "auto"
        settings = Settings.of(
            self,
            solver=solver,
            alpha=ALPHA if automatic else self.alpha,
            bayesian=automatic and solver == "lm" and n_rows >= 20,
        )
        if "step" in network.activations and solver != "evolution":
            raise ValueError("Step units have no gradient: use solver='evolution'.")
        for name in ("dropout", "input_dropout", "weight_decay"):
            if getattr(settings, name) and solver not in ("sgd", "adam"):
                raise ValueError(f"{name} needs solver='sgd' or 'adam', not {solver!r}.")
        return settings

    def _suitable_solver(self, network: Network, n_rows: int) -> str:
        n = network.n_parameters
        if self.activation == "step":
            return "evolution"
        if any(getattr(self, name) != default for name, default in BATCH_DEFAULTS.items()):
            return "adam"
        if n <= 600 and n_rows * n <= 2e7:
            infers = self.activation != "relu" and self.alpha == "auto"
            return "lm" if infers and n_rows * self.n_outputs_ * n * n <= 2e9 else "bfgs"
        return "lbfgs" if n_rows <= 2000 and n <= 50_000 else "adam"

    def _start(self, examples: Examples, settings: Settings, warm: bool) -> None:
        hidden_sizes = check_layer_sizes(self.hidden_layer_sizes)
        small = self._network(hidden_sizes).n_parameters <= TINY
        dtype = np.float64 if small or settings.solver not in ("sgd", "adam") else np.float32
        start = (self.coefs_, self.intercepts_) if warm else None
        generator = as_generator(self.random_state)
        self._train(examples, hidden_sizes, self.activation, settings, generator, start, dtype)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from random weights or, with `warm_start`, from the present ones."""
        warm = self.warm_start and self.__sklearn_is_fitted__()
        examples = self._prepare(X, y, sample_weight, not warm)
        settings = self._settings(examples, self.solver)
        self._start(examples, settings, warm)
        warn_if_unfinished(settings, self._run)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit holds no rows out: set early_stopping=False.")
        is_new = not self.__sklearn_is_fitted__()
        examples = self._prepare(X, y, sample_weight, is_new, classes)
        settings = self._settings(examples, "adam" if self.solver == "auto" else self.solver)
        if is_new:
            network = self._network(check_layer_sizes(self.hidden_layer_sizes))
            run = Run(as_generator(draw_key(as_generator(self.random_state))))
            dtype = np.float64 if network.n_parameters <= TINY else np.float32
            parameters = network.random_parameters(run.generator, dtype)
        else:
            (network, parameters), run = self._fitted(), self._run.copy()
        run.alpha = settings.alpha
        try:
            descend(network, examples, parameters, Monitor(settings, run), 1)
        except KeyboardInterrupt:
            self._keep(network, parameters, run)
            raise
        self._keep(network, parameters, run)
        return self

    @property
    def solver_(self) -> str:
        return self._run.solver

    @property
    def alpha_(self) -> float:
        return self._run.alpha


class MLPClassifier(NetworkClassifier, MLP):
    __doc__ = f"""A multi-layer perceptron that sorts rows into classes.

    {PARAMETERS}
    classes_ : ndarray

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> MLPClassifier((4,), "tanh", random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    def _encode(
        self, rows: Rows, y: Any, weights: np.ndarray | None, reset: bool, classes: Any
    ) -> Examples:
        check_choice("loss", self.loss, ("auto", "log_loss", "squared_error"))
        cross_entropy = self.loss != "squared_error"
        return self._examples(
            rows, y, weights, reset=reset, classes=classes, cross_entropy=cross_entropy
        )

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows. The first call fixes the scaling and the `classes`."""
        check_partial_classes(self, classes)
        return self._partial_fit(X, y, sample_weight, classes)


class MLPRegressor(NetworkRegressor, MLP):
    __doc__ = f"""A multi-layer perceptron with linear outputs.

    {PARAMETERS}
    target_scaling_ : Scaling
        The outputs, and the loss, are those of ``target_scaling_.apply(y)``.

    Examples
    --------
    >>> x = np.linspace(0, 600, 50)[:, None]
    >>> model = MLPRegressor((5,), "tanh", random_state=0).fit(x, 1e4 * np.sin(x[:, 0] / 100))
    >>> model.solver_, model.predict([[157.0]]).round(-3)
    ('lm', array([10000.]))
    """

    def _encode(
        self, rows: Rows, y: Any, weights: np.ndarray | None, reset: bool, classes: Any
    ) -> Examples:
        check_choice("loss", self.loss, ("auto", "squared_error"))
        return self._examples(rows, y, weights, reset=reset, scale=self.scale)

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more epoch, on these rows. The first call fixes the scaling."""
        return self._partial_fit(X, y, sample_weight)
