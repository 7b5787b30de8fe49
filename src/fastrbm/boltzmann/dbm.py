"""The deep Boltzmann machine."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.preprocessing import FunctionTransformer

from fastrbm._core.cluster import blockwise
from fastrbm._core.epochs import Batches
from fastrbm._core.estimate import Estimate
from fastrbm._core.model import Transformer
from fastrbm._core.parameters import (
    DivergenceError,
    check_fitted,
    check_int,
    check_real,
    check_shaped,
)
from fastrbm._core.rows import Rows, as_rows, check_row_weights, check_rows, dense
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import progress
from fastrbm.boltzmann.coding import check_binary
from fastrbm.boltzmann.deep_machine import DeepMachine
from fastrbm.boltzmann.likelihood import converted
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.mean_field import MeanField
from fastrbm.boltzmann.rbm import RBM
from fastrbm.boltzmann.readout import least_squares_layer
from fastrbm.boltzmann.stack import Stack, check_top_means
from fastrbm.feedforward.base import check_layer_sizes
from fastrbm.feedforward.inference import Layers
from fastrbm.feedforward.mlp import MLPClassifier
from fastrbm.feedforward.settings import Settings

ROUND = 25  # batches whose mean field is found at once, on the weights as they were before them
MEMORY = 4  # rounds over which the activities are averaged
FINE_TUNING = {
    "solver": "adam",
    "learning_rate": "linear",
    "learning_rate_init": 0.002,
    "batch_size": 100,
    "max_iter": 50,
    "alpha": 0.0,
}


class DBM(Transformer, Stack):
    """A deep Boltzmann machine of binary units (Salakhutdinov and Hinton, 2009).

    A stack of RBMs gives the first weights. Then all layers learn together, by the centred gradient
    between the mean field of the data and persistent chains. The data must lie in [0, 1].

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
        Two or more layers.
    pretrain_iter : int
        Epochs for each RBM.
    rbm_params : dict, optional
        Other parameters for every `RBM` of the stack.
    n_iter : int
        Epochs of joint training.
    learning_rate : float
        The step at the start of joint training, from which it falls linearly to 0.
    batch_size, k, n_chains, weight_decay
        Of joint training, as in `RBM`.
    mean_field_iter : int
        The most sweeps of mean field for a row.
    mean_field_tol : float
        A row has settled once no mean has moved by more than this.
    warm_start : bool
        `fit` goes on from the present weights and chains, without pre-training.
    verbose : int
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    coefs_ : list of ndarray
        The weights from each layer (rows) to the next (columns).
    intercepts_ : list of ndarray
        The biases of each layer, from the visible one up.
    activities_ : list of ndarray
        The mean states of the same layers over the data, from which mean field starts.
    rbms_ : list of RBM
        As pre-training left them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data > 7
    >>> dbm = DBM((16, 30), random_state=0).fit(X)
    >>> dbm.transform(X).shape, dbm.log_likelihood(X).value > -21
    ((1797, 30), True)
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 256),
        *,
        pretrain_iter: int = 10,
        rbm_params: dict[str, Any] | None = None,
        n_iter: int = 20,
        learning_rate: float = 0.2,
        batch_size: int | str = "auto",
        k: int = 3,
        n_chains: int | None = None,
        weight_decay: float = 0.0,
        mean_field_iter: int = 25,
        mean_field_tol: float = 0.01,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pretrain_iter = pretrain_iter
        self.rbm_params = rbm_params
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.k = k
        self.n_chains = n_chains
        self.weight_decay = weight_decay
        self.mean_field_iter = mean_field_iter
        self.mean_field_tol = mean_field_tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Pre-train the layers one by one, then train them together. Ctrl-C keeps what was done."""
        n_epochs = check_int("n_iter", self.n_iter, 0)
        rate = check_real("learning_rate", self.learning_rate, ends="()")
        self._mean_field_settings()
        if len(check_layer_sizes(self.hidden_layer_sizes)) < 2:
            raise ValueError("A DBM has two hidden layers or more. With one, it is an RBM.")
        fresh = not (self.warm_start and self.__sklearn_is_fitted__())
        if fresh:
            self.__dict__.pop("coefs_", None)
        rows = self._check(X, reset=fresh)
        weights = check_row_weights(sample_weight, rows.n_rows)
        if fresh:
            self._start(rows, weights)
        try:
            self._train(rows, weights, n_epochs, rate)
        except DivergenceError:
            raise DivergenceError.at_rate("learning_rate", rate) from None
        return self

    @blockwise
    def transform(self, X: Any, layer: int = -1) -> np.ndarray:
        """The means of a hidden layer by mean field, as float32. `layer` counts them from 0."""
        mean_field, rows = self._unchecked_mean_field(), self._check(X)
        depth = len(self.coefs_)
        number = 1 + check_int("layer", layer, -depth, depth - 1) % depth
        return self._explained(mean_field.layer_means, rows, number)

    @blockwise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """The means of the visible units, by mean field with the top layer held at X."""
        mean_field, top = self._unchecked_mean_field(), as_rows(X)
        check_top_means(top, self._n_features_out)
        return self._explained(mean_field.visible_means, top)

    def sample(self, n_samples: int = 1, **options: Any) -> np.ndarray:
        """Visible states, as bool, by Gibbs sampling. `options` are those of `RBM.sample`."""
        return self._joint_rbm().sample(n_samples, **options)[:, : self.n_features_in_].copy()

    @blockwise
    def free_energy(self, X: Any) -> np.ndarray:
        """The mean-field free energy of each row, which is never below the true one.

        It is summed in float64, from hidden fields in float32.
        """
        return self._explained(self._unchecked_mean_field().free_energy, self._check(X))

    def log_partition(self, method: str = "auto", **options: Any) -> Estimate:
        """log Z, as by `RBM.log_partition`. "exact" enumerates the odd or the even layers."""
        return self._joint_rbm().log_partition(method, **options)

    def log_likelihood(
        self, X: Any, method: str = "auto", *, n_draws: int = 16, **options: Any
    ) -> Estimate:
        """A lower bound on the mean log-probability of the rows.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
        method, **options
            Those of `log_partition`, whose error bar and reverse side the bound takes.
        n_draws : int
            Importance samples of the even hidden layers for each row. More give a closer bound,
            and 0 gives the looser one of plain mean field, from `free_energy`.
        """
        mean_field, rows = self._mean_field(self._machine()), self._check(X)
        if check_int("n_draws", n_draws, 0):
            energies = mean_field.sampled_free_energy(rows, n_draws, self._trainer._generator())
        else:
            energies = mean_field.free_energy(rows)
        return converted(self.log_partition(method, **options), -1, -energies.mean())

    @blockwise
    def augment(self, X: Any) -> np.ndarray:
        """The columns of X, and then the means of the second hidden layer, as float32."""
        mean_field, rows = self._unchecked_mean_field(), self._check(X)
        means = self._explained(mean_field.layer_means, rows, 2)
        return np.hstack([dense(rows, slice(None)), means], dtype=np.float32)

    def fine_tune(
        self, X: Any, y: Any, sample_weight: Any = None, *, top_down: bool = False, **params: Any
    ) -> MLPClassifier | Pipeline:
        """A new classifier, trained on X and y from this machine's weights, which stay as they are.

        `params` are those of `MLPClassifier`. Their defaults here are those of `DBNClassifier`.
        With `top_down`, the first hidden layer keeps its input from above, as in the paper. The
        result is then a pipeline: `augment` of a copy of this machine, and the classifier.
        """
        hidden = self._machine().feed_forward(top_down)
        self._check(X)
        if not top_down:
            return self._classifier(hidden, X, y, sample_weight, params)
        inputs = FunctionTransformer(copy.deepcopy(self).augment)
        classifier = self._classifier(hidden, self.augment(X), y, sample_weight, params)
        return Pipeline([("augment", inputs), ("classifier", classifier)])

    def _classifier(
        self, hidden: Layers, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]
    ) -> MLPClassifier:
        sizes = tuple(map(len, hidden[1]))
        params = {
            **FINE_TUNING,
            "random_state": self.random_state,
            "verbose": self.verbose,
            **params,
        }
        model = MLPClassifier(sizes, "logistic", scale=False, **params)
        examples = model._prepare(X, y, sample_weight, reset=True)
        generator = as_generator(model.random_state)
        coef, intercept = least_squares_layer(hidden, examples, model.n_outputs_, generator)
        start = [*hidden[0], coef], [*hidden[1], intercept]
        settings = Settings.of(model, title="Fine-tuning")
        model._train(examples, sizes, "logistic", settings, generator, start)
        return model

    def _start(self, rows: Rows, weights: np.ndarray | None) -> None:
        self.rbms_, generator = [], as_generator(self.random_state)
        try:
            self._pretrain(rows, weights, None, generator)
        finally:
            if self.rbms_:
                self._complete_stack(generator)
                activities = [
                    self.rbms_[0].visible_mean_,
                    *(rbm.hidden_mean_ for rbm in self.rbms_),
                ]
                machine = DeepMachine.of_stack([rbm._machine() for rbm in self.rbms_], activities)
                trainer = RBM(schedule="constant", random_state=draw_key(generator))
                trainer._generator()  # which its copies then share
                self._keep(machine, _with_parameters(trainer, machine.joint()))

    def _train(self, rows: Rows, weights: np.ndarray | None, n_epochs: int, rate: float) -> None:
        """Each round completes some rows by mean field, and the joint RBM then learns from them."""
        machine, rbm = self._machine(), self._joint_rbm()
        names = ("batch_size", "k", "n_chains", "weight_decay")
        rbm.set_params(**{name: getattr(self, name) for name in names})
        rbm.batch_size = rbm._batches(rows.n_rows, weights).largest
        rounds, generator = Batches(rows.n_rows, ROUND * rbm.batch_size, weights), rbm._generator()
        epochs, n_rounds = rounds.epochs(n_epochs, generator), n_epochs * rounds.n_batches
        parts = (part for order, bounds in epochs for part in np.split(order, bounds[1:-1]))
        with progress(n_rounds, "DBM", "round", self.verbose) as advance:
            for n_done, part in enumerate(parts):
                states = self._mean_field(machine).complete(as_rows(_taken(rows, part)), generator)
                rbm.learning_rate = rate * (1 - n_done / n_rounds)
                rbm.n_rows_seen_ = min(getattr(rbm, "n_rows_seen_", 0), MEMORY * len(part))
                rbm.partial_fit(states, sample_weight=None if weights is None else weights[part])
                activities = rbm.visible_mean_, rbm.hidden_mean_
                machine = DeepMachine.nearest(rbm._machine(), activities, machine.sizes)
                self._keep(machine, rbm)
                rbm = _with_parameters(rbm, machine.joint())
                advance(1)

    def _keep(self, machine: DeepMachine, rbm: RBM) -> None:
        """Of the joint RBM, only the state of training is kept: `coefs_` alone hold the weights."""
        trainer = copy.copy(rbm)
        del trainer.components_, trainer.intercept_visible_, trainer.intercept_hidden_
        self._trainer = trainer
        self.intercepts_, self.activities_ = list(machine.biases), list(machine.activities)
        self.coefs_ = list(machine.coefs)

    def _check(self, X: Any, reset: bool = False) -> Rows:
        rows = check_rows(self, X, reset=reset)
        check_binary(rows)
        return rows

    def _machine(self) -> DeepMachine:
        check_fitted(self, "coefs_")
        sizes = [self.n_features_in_, *map(np.size, self.intercepts_[1:])]
        vectors = [(size,) for size in sizes]
        return DeepMachine(
            self._arrays("coefs_", list(pairwise(sizes))),
            self._arrays("intercepts_", vectors),
            self._arrays("activities_", vectors),
        )

    def _arrays(self, name: str, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
        arrays = getattr(self, name)
        if len(arrays) != len(shapes):
            raise ValueError(f"{name} must hold {len(shapes)} arrays.")
        return [
            check_shaped(f"{name}[{i}]", arrays[i], shape, np.float32)
            for i, shape in enumerate(shapes)
        ]

    def _joint_rbm(self) -> RBM:
        joint = self._machine().joint()
        return _with_parameters(self._trainer, joint)

    def _mean_field(self, machine: DeepMachine) -> MeanField:
        return MeanField(machine, *self._mean_field_settings())

    def _unchecked_mean_field(self) -> MeanField:
        """On the fitted arrays as they lie: see `feedforward.inference`."""
        check_fitted(self, "coefs_")
        return self._mean_field(DeepMachine(self.coefs_, self.intercepts_, self.activities_))

    def _explained(self, method: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
        try:
            return method(*args)
        except ValueError:
            self._machine()
            raise

    def _mean_field_settings(self) -> tuple[float, int]:
        tolerance = check_real("mean_field_tol", self.mean_field_tol, 0, 0.5)
        return tolerance, check_int("mean_field_iter", self.mean_field_iter, high=1000)

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[-1])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _taken(rows: Rows, numbers: np.ndarray) -> Any:
    """On short rows, `take` is several times quicker than indexing."""
    return rows.data[numbers] if rows.is_sparse else rows.data.take(numbers, axis=0)


def _with_parameters(trainer: RBM, joint: Machine) -> RBM:
    rbm = copy.copy(trainer)
    rbm.components_ = joint.weights.T
    rbm.intercept_visible_, rbm.intercept_hidden_ = joint.visible_bias, joint.hidden_bias
    rbm.n_features_in_, rbm.n_components = joint.weights.shape
    return rbm
