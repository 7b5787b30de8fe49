"""The restricted Boltzmann machine."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastrbm._core.epochs import DECAYS, Batches
from fastrbm._core.estimate import Estimate
from fastrbm._core.parameters import check_choice, check_int, check_real, check_shaped, fitted_array
from fastrbm._core.rows import Rows, as_rows, check_row_weights, check_rows
from fastrbm._core.saveable import Model
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import progress
from fastrbm._native.layer import Source
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.sources import column_means, compact, take, unpack
from fastrbm.boltzmann.training import Run, TrainingState, learning_rates
from fastrbm.boltzmann.units import UNITS, Binary

MAX_RECORDS = 50  # in history_
N_PROBES = 24  # training rows on which history_ is measured
START_SPREAD = 3.0  # over sqrt(units); much less, and learning lingers at the symmetric start
START_ACTIVE = 50  # hidden units that are on at first, at most: sparse states are quick to sum


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    """A restricted Boltzmann machine, trained by (persistent) contrastive divergence.

    Parameters
    ----------
    n_components : int
        Hidden units.
    visible, hidden : {"auto", "binary"}, {"binary"}
        Unit types. Binary units take data in [0, 1].
    method : {"pcd", "cd"}
        Whether the chains persist between updates, or restart from each batch. "pcd" gives the
        better density model, "cd" the better reconstructions.
    k : int
        Gibbs steps per update.
    learning_rate : float
        The step at the start, on the mean gradient of a batch.
    schedule : {"linear", "exponential", "constant"}
        Over `fit`, the rate falls to 0 or to a hundredth, or stays. `partial_fit` knows no end, so
        there the falling schedules give ``learning_rate / sqrt(1 + n_updates_ / 1000)``.
    batch_size : int or "auto"
        The most rows in a batch; "auto" is a hundredth of the rows, from 10 to 100. An epoch is cut
        into near-equal batches.
    n_iter : int
        Epochs.
    n_chains : int, optional
        Persistent chains; by default as many as the rows of a batch.
    centered : bool
        Use the centred gradient, which does not depend on which state of a unit is called 1.
    momentum : float
        Nesterov's, in [0, 1). It multiplies the effective rate by ``1 / (1 - momentum)``.
    weight_decay : float
        The coefficient of half the squared weights in the loss of a row.
    sparsity_target, sparsity_cost : float
        The mean activity to push each hidden unit toward (None for no push), and how hard.
    shuffle : bool
        Visit the rows in a new order in each epoch.
    verbose : int
        Show a progress bar.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_hidden_, intercept_visible_ : ndarray
    h_samples_ : ndarray of shape (n_chains, n_components)
        The hidden states of the persistent chains.
    history_ : dict of lists
        "epoch", "learning_rate", "pseudo_likelihood" and "reconstruction_error" (squared, per row)
        at up to 50 points of `fit`, measured on 24 of the training rows.
    n_updates_ : int

    Examples
    --------
    >>> X = np.repeat([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], 200, axis=0)
    >>> rbm = RBM(4, n_iter=100, random_state=0).fit(X)
    >>> rbm.inverse_transform(rbm.transform([[1, 1, 0, 0, 0, 0]])).round()
    array([[1., 1., 1., 0., 0., 0.]], dtype=float32)
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "auto",
        hidden: str = "binary",
        method: str = "pcd",
        k: int = 1,
        learning_rate: float = 0.2,
        schedule: str = "linear",
        batch_size: int | str = "auto",
        n_iter: int = 20,
        n_chains: int | None = None,
        centered: bool = True,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        sparsity_target: float | None = None,
        sparsity_cost: float = 1.0,
        shuffle: bool = True,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.method = method
        self.k = k
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.n_chains = n_chains
        self.centered = centered
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.sparsity_target = sparsity_target
        self.sparsity_cost = sparsity_cost
        self.shuffle = shuffle
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train from a fresh start for `n_iter` epochs. After Ctrl-C, what was learnt is kept."""
        rows = self._check(X, reset=True)
        weights = check_row_weights(sample_weight, rows.n_rows)
        return self._fit(compact(Source.of_rows(rows)), weights)

    def _fit(self, data: Source, weights: np.ndarray | None) -> Self:
        n_epochs = check_int("n_iter", self.n_iter, 0)
        batches = self._batches(data.n_rows, weights)
        generator = as_generator(self.random_state)
        n_updates = n_epochs * batches.n_batches
        state = self._start(column_means(data, batches), batches, generator)
        run = self._begin(state, data, batches, generator, n_updates)
        n_probes = min(N_PROBES, len(batches.rows))
        probes = take(data, np.sort(generator.choice(batches.rows, n_probes, replace=False)))
        history: dict[str, list[float]] = {}
        stages = np.unique(np.linspace(0, n_epochs, MAX_RECORDS + 1).astype(int))
        try:
            with progress(n_updates, "RBM", "batch", self.verbose) as advance:
                for epoch, n_stage_epochs in zip(stages[1:], np.diff(stages), strict=True):
                    run.train(batches.epochs(n_stage_epochs, generator, self.shuffle), advance)
                    rate = run.rates(np.array([run.n_updates - 1]))[0]
                    record = {"epoch": int(epoch), "learning_rate": float(rate)}
                    for name, value in (record | _measure(run.export().parameters, probes)).items():
                        history.setdefault(name, []).append(value)
        finally:
            self._keep(run.export(), generator, len(batches.rows))
            self.history_ = history
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on X for one epoch, from where the last call of `fit` or `partial_fit` ended."""
        fresh = not hasattr(self, "components_")
        rows = self._check(X, reset=fresh)
        weights = check_row_weights(sample_weight, rows.n_rows)
        batches = self._batches(rows.n_rows, weights)
        data = compact(Source.of_rows(rows))
        mean, n_rows = column_means(data, batches), len(batches.rows)
        generator = self._generator()
        if fresh:
            state = self._start(mean, batches, generator)
        else:
            n_rows += getattr(self, "n_rows_seen_", 0)
            state = self._resume(mean, len(batches.rows) / n_rows, batches, generator)
        run = self._begin(state, data, batches, generator, None)
        try:
            with progress(batches.n_batches, "RBM", "batch", self.verbose) as advance:
                run.train(batches.epochs(1, generator, self.shuffle), advance)
        finally:
            self._keep(run.export(), generator, n_rows)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The mean of each hidden unit given each row, as float32."""
        return self._machine().hidden_means(Source.of_rows(self._check(X)))

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The mean of each visible unit given each row of hidden states or means."""
        machine, hidden = self._machine(), as_rows(X)
        if hidden.n_columns != len(machine.hidden_bias):
            raise ValueError(
                f"X has {hidden.n_columns} columns, but there are {len(machine.hidden_bias)} "
                "hidden units."
            )
        Binary.check(hidden)
        return machine.mirrored.hidden_means(Source.of_rows(hidden))

    def gibbs(self, v: ArrayLike, n_steps: int = 1) -> np.ndarray:
        """The visible states, as bool, after `n_steps` of Gibbs sampling from each row of `v`."""
        if np.ndim(v) == 1:
            return self.gibbs(np.reshape(v, (1, -1)), n_steps)[0]
        machine, start = self._machine(), Source.of_rows(self._check(v))
        key = draw_key(self._generator())
        return unpack(machine.gibbs(start, check_int("n_steps", n_steps), key))

    def sample(self, n_samples: int = 1, n_steps: int = 1000) -> np.ndarray:
        """Visible states, as bool, each from its own chain of `n_steps` Gibbs steps.

        Chains start from independent hidden units. Gibbs steps seldom cross between well-separated
        clusters, so the shares of such clusters may be off.
        """
        machine, generator = self._machine(), self._generator()
        shape = check_int("n_samples", n_samples), len(machine.hidden_bias)
        mean = getattr(self, "hidden_mean_", 0.5)
        hidden = Source.of_rows(as_rows(generator.random(shape, np.float32) < mean))
        start = machine.mirrored.sample_hidden(hidden, draw_key(generator))
        return unpack(machine.gibbs(start, check_int("n_steps", n_steps), draw_key(generator)))

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """Minus the log of each row's unnormalised probability."""
        return self._machine().free_energy(Source.of_rows(self._check(X)))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The exact pseudo-log-likelihood of each row: the sum of log p(unit | all the others)."""
        return self._machine().pseudo_likelihood(Source.of_rows(self._check(X)))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def log_partition(self, method: str = "auto") -> Estimate:
        """log Z, by enumerating the smaller layer, which may have up to 25 units."""
        check_choice("method", method, ("auto", "exact"))
        return Estimate(self._machine().exact_log_partition())

    def log_likelihood(self, X: ArrayLike, method: str = "auto") -> Estimate:
        """The mean log-probability of the rows. The error bar is that of `log_partition`."""
        energy, log_z = self.free_energy(X).mean(), self.log_partition(method)
        return Estimate(float(-energy - log_z.value), log_z.stderr)

    def _check(self, X: ArrayLike, reset: bool = False) -> Rows:
        rows = check_rows(self, X, reset=reset)
        if not reset and rows.n_columns != np.shape(self.components_)[1]:
            raise ValueError(
                f"X has {rows.n_columns} features, but components_ has "
                f"{np.shape(self.components_)[1]} features."
            )
        Binary.check(rows)
        return rows

    def _machine(self) -> Machine:
        check_is_fitted(self)
        weights = check_shaped(
            "components_", np.transpose(self.components_), (None,) * 2, np.float32
        )
        return Machine(
            weights,
            fitted_array(self, "intercept_visible_", weights.shape[:1], np.float32),
            fitted_array(self, "intercept_hidden_", weights.shape[1:], np.float32),
        )

    def _batches(self, n_rows: int, weights: np.ndarray | None) -> Batches:
        n_counted = n_rows if weights is None else int(np.count_nonzero(weights))
        size = min(max(n_counted // 100, 10), 100) if self.batch_size == "auto" else self.batch_size
        return Batches(n_rows, size, weights)

    def _generator(self) -> np.random.Generator:
        if not hasattr(self, "random_state_"):
            self.random_state_ = as_generator(self.random_state)
        return as_generator(self.random_state_)

    def _start(
        self, mean: np.ndarray, batches: Batches, generator: np.random.Generator
    ) -> TrainingState:
        """Small random weights, and the biases of independent units with the data's means."""
        n_hidden, n_rows = check_int("n_components", self.n_components), len(batches.rows)
        weights = generator.standard_normal((len(mean), n_hidden), np.float32)
        weights *= START_SPREAD / (len(mean) + n_hidden) ** 0.5
        visible_bias = Binary.field_of_mean((n_rows * mean + 0.5) / (n_rows + 1))
        hidden_bias = (
            Binary.field_of_mean(np.minimum(0.5, START_ACTIVE / n_hidden)) - mean @ weights
        )
        machine = Machine(weights, visible_bias.astype(np.float32), hidden_bias.astype(np.float32))
        return self._state_of(machine, mean, batches, generator)

    def _state_of(
        self, machine: Machine, mean: np.ndarray, batches: Batches, generator: np.random.Generator
    ) -> TrainingState:
        n_chains = (
            batches.largest if self.n_chains is None else check_int("n_chains", self.n_chains)
        )
        fields = np.tile(machine.hidden_bias, (n_chains, 1))
        pending = Machine(*map(np.zeros_like, machine)) if self.momentum else None
        chains = Binary.sample(fields, generator).view(np.uint8)
        hidden_mean = Binary.mean(machine.hidden_bias)
        return TrainingState(machine, pending, mean.astype(np.float32), hidden_mean, chains, 0)

    def _resume(
        self, mean: np.ndarray, share: float, batches: Batches, generator: np.random.Generator
    ) -> TrainingState:
        """A copy of the fitted state, with new rows of this mean making up `share` of all seen."""
        machine = Machine(*map(np.copy, self._machine()))
        state = self._state_of(machine, mean, batches, generator)
        if np.shape(getattr(self, "hidden_mean_", 0.0)) != machine.hidden_bias.shape:
            return state  # the parameters were assigned, not trained
        old_mean = fitted_array(self, "visible_mean_", mean.shape)
        chains = fitted_array(self, "h_samples_", (None, len(machine.hidden_bias)), np.uint8)
        state.chains[: len(chains)] = chains[: len(state.chains)]
        if state.pending and self._pending:
            state = state._replace(pending=Machine(*map(np.copy, self._pending)))
        return state._replace(
            visible_mean=(old_mean + share * (mean - old_mean)).astype(np.float32),
            hidden_mean=self.hidden_mean_.astype(np.float32),
            chains=np.concatenate([state.chains, chains[len(state.chains) : self.n_chains]]),
            n_updates=self.n_updates_,
        )

    def _begin(
        self,
        state: TrainingState,
        data: Source,
        batches: Batches,
        generator: np.random.Generator,
        n_updates: int | None,
    ) -> Run:
        check_choice("visible", self.visible, ("auto", *UNITS))
        check_choice("hidden", self.hidden, UNITS)
        target = self.sparsity_target
        recipe = {
            "k": check_int("k", self.k),
            "persistent": check_choice("method", self.method, ("pcd", "cd")) == "pcd",
            "centered": check_choice("centered", self.centered, (True, False)),
            "momentum": check_real("momentum", self.momentum, 0, 0.9999),
            "weight_decay": check_real("weight_decay", self.weight_decay),
            "sparsity_target": check_real("sparsity_target", target or 0, 0, 1),
            "sparsity_cost": check_real("sparsity_cost", self.sparsity_cost) * (target is not None),
            "key": draw_key(generator),
        }
        rate = check_real("learning_rate", self.learning_rate, ends="()")
        schedule = check_choice("schedule", self.schedule, DECAYS)
        rates = partial(learning_rates, schedule, rate, total=n_updates)
        return Run(state, recipe, data, batches, rates)

    def _keep(self, state: TrainingState, generator: np.random.Generator, n_rows: int) -> None:
        weights, self.intercept_visible_, self.intercept_hidden_ = state.parameters
        self.components_: np.ndarray = weights.T
        self.visible_mean_, self.hidden_mean_ = state.visible_mean, state.hidden_mean
        self.h_samples_, self.n_updates_, self.n_rows_seen_ = state.chains, state.n_updates, n_rows
        self._pending: tuple[np.ndarray, ...] | None = state.pending and tuple(state.pending)
        self.random_state_ = generator

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _measure(machine: Machine, rows: np.ndarray) -> dict[str, float]:
    probes = Source.of_rows(as_rows(rows))
    hidden = Source.of_rows(as_rows(machine.hidden_means(probes)))
    error = machine.mirrored.hidden_means(hidden) - rows
    return {
        "pseudo_likelihood": float(machine.pseudo_likelihood(probes).mean()),
        "reconstruction_error": float(np.square(error).sum(axis=1).mean()),
    }
