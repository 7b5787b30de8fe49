"""The restricted Boltzmann machine."""

import copy
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastrbm._core.cluster import is_on_workers
from fastrbm._core.epochs import Batches
from fastrbm._core.model_file import save
from fastrbm._core.parameters import check_choice, check_int, check_real
from fastrbm._core.rows import Rows, check_row_weights
from fastrbm._core.seeds import Seed, draw_key
from fastrbm._core.slices import progress
from fastrbm._native.layer import Source
from fastrbm.boltzmann.attributes import VISIBLE_TYPES
from fastrbm.boltzmann.categories import CategoricalCoding, find_categories, has_text
from fastrbm.boltzmann.cluster import spread_run
from fastrbm.boltzmann.coding import PLAIN_BINARY, SPIN, Coding, numeric_coding
from fastrbm.boltzmann.course import Course, Selection, Watch, hold_out
from fastrbm.boltzmann.inference import FittedRBM
from fastrbm.boltzmann.rates import SCHEDULES, Schedule
from fastrbm.boltzmann.sources import compact
from fastrbm.boltzmann.start import first_machine, first_state
from fastrbm.boltzmann.training import Data, Run, State
from fastrbm.boltzmann.units import BINARY

CHECKPOINT_SECONDS = 60
FEW_HIDDEN = 32  # such a machine has few, deep modes, whose weights are as good as its chains
METHODS = ("pcd", "cd", "pt")
MEMORIES = {"sgd": 0.0, "adam": 0.999, "rmsprop": 0.99}  # of the squared gradients


class RBM(FittedRBM):
    """A restricted Boltzmann machine.

    Rows may have missing values (NaN, or None among strings), which training fills with draws.

    Parameters
    ----------
    n_components : int
        Hidden units.
    visible : {"auto", "binary", "spin", "categorical", "gaussian"}
        Binary units take data in [0, 1], spins -1 and +1, categorical units whole numbers or
        strings (or one string for each row), and Gaussian units any numbers. "auto" picks binary,
        spin, or for strings categorical.
    hidden : {"binary", "spin", "relu", "gaussian"}
    method : {"pcd", "cd", "pt"}
        The chains persist between updates, restart from each batch, or persist under parallel
        tempering. "pcd" gives a better density model than "cd", which reconstructs better. "pt"
        costs `n_temperatures` times as much, and weighs separate clusters better.
    k : int
        Gibbs steps per update.
    optimizer : {"sgd", "adam", "rmsprop"}
    learning_rate : float or "auto"
        The step at the start, on the mean gradient of a batch. "auto" is 0.2 for "sgd" between
        discrete layers. Otherwise it is less, by the variance of the data or the number of weights.
    schedule : {"auto", "linear", "late", "exponential", "constant"}
        Over `fit`, the rate falls to 0, does so in the last quarter only, falls to a hundredth, or
        stays. "auto" is "linear" for the "auto" rate, which starts high, and otherwise "late".
        `partial_fit` knows no end, so there the falling schedules give
        ``learning_rate / sqrt(1 + n_updates_ / 1000)``.
    batch_size : int or "auto"
        The most rows in a batch; "auto" is a hundredth of the rows, from 10 to 100. An epoch is cut
        into near-equal batches.
    n_iter : int
        Epochs.
    n_chains : int, optional
        Persistent chains; by default as many as the rows of a batch, or twice as many for "auto"
        batches and up to 32 hidden units.
    chain_lifetime : float, "auto" or None
        Under "pcd", a chain restarts from the data after about this many updates, and after more as
        the rate falls. With None it never does, and well-separated clusters can derail training.
        "auto" is the shorter, the more the data lies along one axis and the fewer the chains.
    n_temperatures : int
        The rungs of "pt".
    centered : bool
        Use the centred gradient, which does not depend on which state of a unit is called 1.
    momentum : float
        In [0, 1). For "sgd" it is Nesterov's, and multiplies the effective rate by
        ``1 / (1 - momentum)``. Adam takes 0.9 in place of 0.
    weight_decay, l1 : float
        The coefficients of half the squared weights, and of their magnitudes, in the loss of a row.
    sparsity_target, sparsity_cost : float
        The mean activity to push each hidden unit toward (None for no push), and how hard.
    categories : list or str, optional
        The alphabet of categorical units, which all sites share; by default the symbols in X.
    noise_floor : float
        The least standard deviation that a Gaussian visible unit may learn, as a share of its
        column's. With 1, none is learnt.
    early_stopping : bool
        Stop once the validation score has not risen for `n_iter_no_change` epochs, and keep the
        best parameters. Without `X_val`, `validation_fraction` of the rows (5,000 at most) are held
        out for it.
    validation_fraction : float
    n_iter_no_change : int
    shuffle : bool
        Visit the rows in a new order in each epoch.
    warm_start : bool
        `fit` finishes an interrupted fit, exactly as that would have ended, or else trains the
        present machine for `n_iter` more epochs.
    verbose : int
        Show progress bars.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        For categorical units, of shape (n_components, n_features * n_categories), site by site.
    intercept_hidden_, intercept_visible_ : ndarray
    visible_, hidden_ : str
        The unit types.
    categories_ : ndarray
        The alphabet of categorical units.
    visible_center_, visible_std_ : ndarray
        The parameters of Gaussian units act on ``(X - visible_center_) / visible_std_``.
    h_samples_ : ndarray of shape (n_chains, n_components)
        The hidden states of the chains.
    history_ : dict of lists
        "epoch", "learning_rate", "pseudo_likelihood" and "reconstruction_error" (squared, per row),
        estimated on up to 24 training rows at up to 50 points of `fit`. With validation rows, at
        each epoch, and with their pseudo-likelihood as "validation_score".
    n_iter_, n_updates_ : int
        The epochs of `fit` so far, and the updates of any kind.

    Examples
    --------
    >>> X = np.repeat([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], 200, axis=0)
    >>> rbm = RBM(4, n_iter=100, random_state=0).fit(X)
    >>> rbm.impute([[1, 1, np.nan, 0, np.nan, 0]]).round()
    array([[1., 1., 1., 0., 0., 0.]])
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "auto",
        hidden: str = "binary",
        method: str = "pcd",
        k: int = 1,
        optimizer: str = "sgd",
        learning_rate: float | str = "auto",
        schedule: str = "auto",
        batch_size: int | str = "auto",
        n_iter: int = 20,
        n_chains: int | None = None,
        chain_lifetime: float | str | None = "auto",
        n_temperatures: int = 10,
        centered: bool = True,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        l1: float = 0.0,
        sparsity_target: float | None = None,
        sparsity_cost: float = 1.0,
        categories: Any = None,
        noise_floor: float = 0.1,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.method = method
        self.k = k
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.n_chains = n_chains
        self.chain_lifetime = chain_lifetime
        self.n_temperatures = n_temperatures
        self.centered = centered
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.l1 = l1
        self.sparsity_target = sparsity_target
        self.sparsity_cost = sparsity_cost
        self.categories = categories
        self.noise_floor = noise_floor
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train for `n_iter` epochs. After Ctrl-C, all but the last second or so is kept.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
            Dask data stays on the workers of the client, which train replicas and average them.
        y : ignored
        sample_weight : array of shape (n_rows,), optional
        X_val : array, optional
            Rows whose score goes into `history_`, and decides `early_stopping`.
        checkpoint : path, optional
            Where to save the model: at the start, every minute, and at the end. After a crash,
            ``load(checkpoint).set_params(warm_start=True).fit(X)`` finishes the fit.
        """
        with self._undone_on_error():
            if not self.warm_start:
                self._forget()
            if is_on_workers(X):
                if self.early_stopping and X_val is None:
                    raise ValueError("On Dask's workers, early_stopping needs X_val.")
                run, coding = spread_run(self, X, sample_weight, self._key())
                return self._train(run, coding, None, X_val, checkpoint)
            coding, rows, weights = self._training_data(X, sample_weight)
            return self._fit(rows, weights, coding, X_val, checkpoint)

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on X for one epoch, from where the last call of `fit` or `partial_fit` ended."""
        with self._undone_on_error():
            coding, rows, weights = self._training_data(X, sample_weight)
            batches = self._batches(rows.n_rows, weights)
            run = self._run(Data(rows), batches, draw_key(self._generator()), None)
            n_rows = len(run.batches.rows) + getattr(self, "n_rows_seen_", 0)
            state = self._first_state(run, coding, len(run.batches.rows) / n_rows)
            course = Course(run.key, state.n_updates, 1, run.batches.n_batches)
            try:
                with progress(course.n_updates, "RBM", "batch", self.verbose) as advance:
                    for part in course.rounds(run, state, 1):
                        state = run.round(state, part, 0, advance)
            finally:
                self._keep(state, n_rows_seen_=n_rows)
        return self

    def _fit(
        self,
        rows: Rows | Source,
        weights: np.ndarray | None,
        coding: Coding = PLAIN_BINARY,
        X_val: ArrayLike | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        key, held_out = self._key(), None
        if self.early_stopping and X_val is None:
            fraction = check_real("validation_fraction", self.validation_fraction, 0, 1, "()")
            held_out, weights = hold_out(rows.n_rows, weights, fraction, key)
        batches = self._batches(rows.n_rows, weights)
        run = self._run(Data(rows), batches, key, check_int("n_iter", self.n_iter, 0))
        return self._train(run, coding, held_out and (run.data, *held_out), X_val, checkpoint)

    def _key(self) -> int:
        last = getattr(self, "_course", None)
        return last.key if last else draw_key(self._generator())

    def _train(
        self,
        run: Run,
        coding: Coding,
        validation: Selection | None,
        X_val: ArrayLike | None,
        checkpoint: str | os.PathLike[str] | None,
    ) -> Self:
        n_epochs, last = int(self.n_iter), getattr(self, "_course", None)
        n_batches, n_updates = run.batches.n_batches, getattr(self, "n_updates_", 0)
        if last and last.goes_on(n_epochs, n_batches, n_updates):
            course, state = copy.copy(last), self._first_state(run, coding, 0)
        else:
            state, n_done = self._first_state(run, coding, 1), getattr(self, "n_iter_", 0)
            course = Course(run.key, state.n_updates, n_epochs, n_batches, n_done)
        if X_val is not None:
            given = self._read(X_val, coding, state.machine, allow_nan=True)
            validation = Data(given), np.arange(given.n_rows), None
        watch = Watch(run, course, state, validation, getattr(self, "history_", {}))
        patience = check_int("n_iter_no_change", self.n_iter_no_change)

        def keep() -> float:
            self._keep(state, _course=course, n_rows_seen_=run.n_rows)
            self.history_, self.n_iter_ = watch.history, course.epoch_at(state.n_updates)
            if self.early_stopping and course.has_ended(state.n_updates):
                self.__dict__.update(course.best)
            if checkpoint is not None:
                save(self, checkpoint)
            return time.monotonic()

        kept_at = keep()
        try:
            n_left = course.last_update - state.n_updates
            with progress(n_left, "RBM", "batch", self.verbose) as advance:
                for part in course.rounds(run, state, watch.stride):
                    new = run.round(state, part, course.first_update, advance)
                    if watch.finds_best(new) and self.early_stopping:
                        course.best = self._parameters(new)
                    state = new
                    if self.early_stopping and course.gives_up(state.n_updates, patience):
                        break
                    if time.monotonic() > kept_at + CHECKPOINT_SECONDS:
                        kept_at = keep()
        except KeyboardInterrupt:
            keep()
            raise
        keep()
        return self

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        """An error leaves the model as it was, unless Ctrl-C or a full disk cut training short."""
        before = dict(vars(self))
        try:
            yield
        except BaseException as error:
            n_updates = getattr(self, "n_updates_", -1)
            was_stopped = isinstance(error, KeyboardInterrupt) and n_updates >= 0
            if not (was_stopped or (isinstance(error, OSError) and n_updates > 0)):
                self.__dict__.clear()
                self.__dict__.update(before)
            raise

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name.endswith("_") or name in ("_course", "_optimizer", "_ladders", "_spread"):
                delattr(self, name)

    def _training_data(
        self, X: Any, sample_weight: Any
    ) -> tuple[Coding, Rows | Source, np.ndarray | None]:
        coding: Coding | None = None
        visible = check_choice("visible", self.visible, VISIBLE_TYPES)
        if self.__sklearn_is_fitted__():
            coding = self._visible_coding()
            rows = self._read(X, coding, None, allow_nan=True)
        elif visible == "categorical" or (visible == "auto" and has_text(X)):
            symbols = self._symbols(X, reset=True)
            alphabet = find_categories(symbols) if self.categories is None else self.categories
            coding = CategoricalCoding(alphabet)
            rows = coding.encode(symbols)
        else:
            rows = self._numbers(X, reset=True)
        weights = check_row_weights(sample_weight, rows.n_rows)
        coding = coding or numeric_coding(visible, rows, weights)
        is_ready = coding.units is BINARY and not rows.n_nan
        return coding, compact(coding.source(rows)) if is_ready else rows, weights

    def _batch_size(self, n_rows: int) -> Any:
        return min(max(n_rows // 100, 10), 100) if self.batch_size == "auto" else self.batch_size

    def _batches(self, n_rows: int, weights: np.ndarray | None) -> Batches:
        n_counted = n_rows if weights is None else int(np.count_nonzero(weights))
        return Batches(n_rows, self._batch_size(n_counted), weights)

    def _run(self, data: Data, batches: Batches, key: int, n_epochs: int | None) -> Run:
        """With no `n_epochs`, for a part of a stream."""
        method, target = check_choice("method", self.method, METHODS), self.sparsity_target
        momentum = check_real("momentum", self.momentum, 0, 0.9999)
        recipe = {
            "k": check_int("k", self.k),
            "persistent": method != "cd",
            "centered": check_choice("centered", self.centered, (True, False)),
            "momentum": momentum or 0.9 * (self.optimizer == "adam"),
            "memory": MEMORIES[check_choice("optimizer", self.optimizer, MEMORIES)],
            "weight_decay": check_real("weight_decay", self.weight_decay),
            "l1": check_real("l1", self.l1),
            "sparsity_target": check_real("sparsity_target", target or 0, 0, 1),
            "sparsity_cost": check_real("sparsity_cost", self.sparsity_cost) * (target is not None),
            "key": key,
        }
        rate = self.learning_rate
        schedule = Schedule(
            check_choice("schedule", self.schedule, SCHEDULES),
            None if rate == "auto" else check_real("learning_rate", rate, ends="()"),
            self._lifetime() if method == "pcd" else math.inf,
            recipe["memory"] > 0,
            None if n_epochs is None else n_epochs * batches.n_batches,
        )
        n_rungs = check_int("n_temperatures", self.n_temperatures, 2, 1000) if method == "pt" else 1
        floor = check_real("noise_floor", self.noise_floor, 0, 1, "(]")
        return Run(recipe, data, batches, schedule, bool(self.shuffle), n_rungs, floor)

    def _lifetime(self) -> float | None:
        if self.chain_lifetime is None:
            return math.inf
        is_auto = self.chain_lifetime == "auto"
        return None if is_auto else check_real("chain_lifetime", self.chain_lifetime, 1)

    def _first_state(self, run: Run, coding: Coding, share: float) -> State:
        """The fitted state if there is one, with the run's rows making up `share` of all seen."""
        mean, asked = run.data.mean(coding, run.batches), self.n_chains
        n_hidden = check_int("n_components", self.n_components)
        per_row = 2 if self.batch_size == "auto" and n_hidden <= FEW_HIDDEN else 1
        n_chains = per_row * run.batches.largest if asked is None else check_int("n_chains", asked)
        n_chains *= run.n_replicas
        if not self.__sklearn_is_fitted__():
            machine = first_machine(coding.units, mean, self._hidden_coding().units, n_hidden, run)
            return first_state(machine, coding, mean, n_chains, run)
        machine = self._machine()
        if not self._was_trained(machine):
            return first_state(machine, coding, mean, n_chains, run)
        (old_mean, hidden_mean), chains = self._mean_states(machine), self._chain_states(machine)
        if len(chains) < n_chains or asked is not None:
            chains = np.resize(chains, (max(n_chains, len(chains[:asked])), chains.shape[1]))
        mean = (old_mean + share * (mean - old_mean)).astype(np.float32)
        kept = *getattr(self, "_optimizer", (None, None)), *getattr(self, "_ladders", (None, None))
        return State(machine, coding, mean, hidden_mean, chains, self.n_updates_, *kept)

    def _parameters(self, state: State) -> dict[str, Any]:
        hidden = self._hidden_coding()
        machine = (
            hidden.outward(state.machine.mirrored).mirrored if hidden is SPIN else state.machine
        )
        machine = state.coding.outward(machine)
        return state.coding.attributes() | {
            "hidden_": hidden.name,
            "components_": machine.weights.T,
            "intercept_visible_": machine.visible_bias,
            "intercept_hidden_": machine.hidden_bias,
        }

    def _keep(self, state: State, **more: Any) -> None:
        self.__dict__.update(self._parameters(state), **more)
        self.visible_mean_, self.hidden_mean_ = state.visible_mean, state.hidden_mean
        self.h_samples_ = self._hidden_coding().values(state.chains)
        self.n_updates_: int = state.n_updates
        self._optimizer = state.pending, state.squares
        self._ladders = state.betas, state.hot_chains
