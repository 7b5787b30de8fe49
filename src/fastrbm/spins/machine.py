"""The fully connected Boltzmann machine."""

import warnings
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from fastrbm._core.cluster import blockwise
from fastrbm._core.epochs import Batches, decay
from fastrbm._core.estimate import Estimate
from fastrbm._core.model import Model
from fastrbm._core.parameters import (
    DivergenceError,
    check_choice,
    check_fitted,
    check_int,
    check_real,
    fitted_array,
)
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._core.slices import progress
from fastrbm._core.tempering import check_temperatures
from fastrbm._native.coding import column_sums
from fastrbm._native.learning import restarted, take_step
from fastrbm.spins import exact, sampling
from fastrbm.spins.coding import check_spins, from_spins
from fastrbm.spins.graph import DENSE_FORMS, coupling_graph, surveyed
from fastrbm.spins.ising import Ising
from fastrbm.spins.phases import moments, run_phase
from fastrbm.spins.products import once_a_state
from fastrbm.spins.pseudolikelihood import (
    distinct_rows,
    maximize_pseudo_likelihood,
    prior_precision,
)
from fastrbm.spins.terms import fitted_weights

METHODS = ("auto", "pseudo", "pcd", "anneal")
CLASSIC_SCHEDULE = np.append(10 * 0.9 ** np.arange(22), 1.0)
# Of a persistent chain, from the data, at each update. Chains that cannot cross between clusters
# would otherwise keep the wrong shares, and push the biases on until one cluster is lost.
RESTART_RATE = 0.1
MAX_STEP = 10  # a weight that moves this far in one update changes odds by a factor of e^20


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class BoltzmannMachine(Model):
    """A distribution ``p(s) ~ exp(b.s + s'Ws / 2)`` over visible and hidden -1/+1 units.

    Data may be coded 0/1 or -1/+1. Both give the same machine, which answers in that coding.

    Parameters
    ----------
    n_hidden : int, default=0
    method : {"auto", "pseudo", "pcd", "anneal"}, default="auto"
        "pseudo" maximises the pseudo-likelihood, for a machine without hidden units. The others
        follow the likelihood's gradient, from a clamped and a free phase: "anneal" cools both from
        random states at each update, and "pcd" keeps the free chains running. "auto" is "pseudo"
        without hidden units and "pcd" with them.
    n_iter : int, default=100
        Passes over the data; for "pseudo", the most that may be needed.
    alpha : float or "auto", default="auto"
        The precision of a normal prior on each weight. It counts for less as the rows grow. For
        "pseudo", "auto" makes the prior as wide as the strongest coupling that a pair of units
        surely shows, and at least 0.2. For the other methods it is 0.1.
    learning_rate : float or "auto", default="auto"
        The first step size, which falls linearly to 0 over `fit`; `partial_fit` stays at a fifth
        of it. "auto" is 2 / (20 + units).
    batch_size : int, default=64
    n_chains : int, default=64
        Chains of the free phase. The clamped phase repeats a small batch to have as many.
    k : int, default=5
        Sweeps of each phase of "pcd".
    schedule : array-like, optional
        A temperature for each sweep of an annealed phase. By default 10 to 1, by factors of 0.9.
    tol : float, default=1e-5
        "pseudo" stops when the gradient, in standardised units, is below this.
    warm_start : bool, default=False
        Let `fit` go on from the fitted machine.
    random_state : int, Generator or RandomState, optional
    verbose : int, default=0

    Attributes
    ----------
    weights_ : ndarray of shape (n_units, n_units)
        Symmetric, with a zero diagonal. The visible units come first.
    biases_ : ndarray of shape (n_units,)
    alpha_ : float
    off_value_ : int
        0 or -1.
    n_iter_, n_updates_ : int

    Examples
    --------
    >>> machine = BoltzmannMachine().fit([[0, 0], [1, 1]] * 400 + [[0, 1], [1, 0]] * 100)
    >>> round(float(machine.weights_[0, 1]), 2)  # log(4) / 2
    0.69
    """

    off_value_: int

    def __init__(
        self,
        n_hidden: int = 0,
        *,
        method: str = "auto",
        n_iter: int = 100,
        alpha: float | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int = 64,
        n_chains: int = 64,
        k: int = 5,
        schedule: Any = None,
        tol: float = 1e-5,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.method = method
        self.n_iter = n_iter
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_chains = n_chains
        self.k = k
        self.schedule = schedule
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of X, from the start unless `warm_start` is set."""
        n_iter, method = check_int("n_iter", self.n_iter), self._method()
        spins = self._begin(X, resume=self.warm_start)
        if method == "pseudo":
            self._fit_pseudo(spins, n_iter)
        else:
            self._learn(spins, n_iter, 1.0, 0.0)
        return self

    @available_if(lambda self: self.method in ("pcd", "anneal") or self.n_hidden != 0)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One more pass, over the rows of X. Not for "pseudo"."""
        self._method()
        self._learn(self._begin(X, resume=True), 1, 0.2, 0.2)
        return self

    def sample(self, n_samples: int = 1, *, given: Any = None, **options: Any) -> np.ndarray:
        """Draw visible states, as float32 rows.

        A machine that learns by annealing draws each sample as in its free phase. Any other is
        sampled in equilibrium by `fastrbm.spins.sample`, which takes the `options` (`thin`,
        `n_replicas`, ...) and warns if its chains do not mix.

        `given` is a visible state to condition on, with NaN for the units to draw.
        """
        model = self.to_ising()
        held = np.zeros((1, model.n_spins), np.int8)
        if given is not None:
            held = self._with_hidden(self._spins([given] if np.ndim(given) == 1 else given, True))
            if len(held) != 1:
                raise ValueError("given must be one state. To fill in several rows, use impute.")
        if self._method() == "anneal" and not options:
            return self._annealed(np.repeat(held, check_int("n_samples", n_samples), axis=0))
        options.setdefault("rng", self._generator)
        options.setdefault("verbose", self.verbose)
        options.setdefault("initial_states", self._free_states)
        clamp = None if given is None else np.where(held == 0, np.nan, held)
        states = sampling.sample(model, n_samples, clamp=clamp, **options)[:, : self.n_features_in_]
        return np.maximum(states, self.off_value_)

    def impute(self, X: Any) -> np.ndarray:
        """X with each NaN drawn given the rest of its row, by annealing through `schedule`."""
        return self._annealed(self._with_hidden(self._spins(X, allow_nan=True)))

    @blockwise
    def free_energy(self, X: Any) -> np.ndarray:
        """Minus the log of each row's probability, up to log Z. Exact, to 16 hidden units."""
        return -once_a_state(self._marginal().log_weights, self._spins(X))

    @blockwise
    def score_samples(self, X: Any) -> np.ndarray:
        """The exact pseudo-log-likelihood of each row, to 16 hidden units."""
        return once_a_state(self._marginal().pseudo_log_likelihood, self._spins(X))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def log_partition(self) -> Estimate:
        """log Z, exact, to 25 units."""
        return Estimate(exact.log_partition(*self._parameters()))

    def log_likelihood(self, X: Any) -> Estimate:
        """The mean log-probability of the rows, exact, to 25 units."""
        log_partition = self.log_partition().value
        return Estimate(float(-self.free_energy(X).mean() - log_partition))

    def kl_divergence(self, X: Any) -> float:
        """From the frequencies of the rows to the machine, in nats. Exact, to 25 units."""
        shares = distinct_rows(spins := self._spins(X))[1] / len(spins)
        return float(np.sum(shares * np.log(shares))) - self.log_likelihood(X).value

    def to_ising(self) -> Ising:
        """The machine's -1/+1 units, with ``J = -weights_`` and ``h = -biases_``."""
        weights, biases = self._parameters()
        return Ising(-weights, -biases)

    def _method(self) -> str:
        method = check_choice("method", self.method, METHODS)
        if check_int("n_hidden", self.n_hidden, 0) and method == "pseudo":
            raise ValueError("method='pseudo' is for machines with n_hidden=0.")
        return method if method != "auto" else "pcd" if self.n_hidden else "pseudo"

    def _schedule(self) -> np.ndarray:
        given = CLASSIC_SCHEDULE if self.schedule is None else self.schedule
        return check_temperatures("schedule", given)

    def _spins(self, X: Any, allow_nan: bool = False) -> np.ndarray:
        check_fitted(self, "weights_")
        return check_spins(self, X, reset=False, allow_nan=allow_nan)

    def _parameters(self) -> tuple[np.ndarray, np.ndarray]:
        check_fitted(self, "weights_")
        n_units = self.n_features_in_ + check_int("n_hidden", self.n_hidden, 0)
        return fitted_weights(self.weights_, n_units).matrix, fitted_array(
            self, "biases_", (n_units,)
        )

    def _marginal(self) -> exact.Marginal:
        return exact.Marginal(*self._parameters(), self.n_features_in_)

    def _with_hidden(self, spins: np.ndarray) -> np.ndarray:
        states = np.zeros((len(spins), spins.shape[1] + self.n_hidden), np.int8)
        states[:, : spins.shape[1]] = spins
        return states

    def _annealed(self, states: np.ndarray) -> np.ndarray:
        weights, biases = self._parameters()
        graph = coupling_graph(surveyed(weights), biases, len(states), sign=-1)
        run_phase(graph, states, self._schedule(), self._generator)
        return from_spins(states[:, : self.n_features_in_], self.off_value_, np.float32)

    def _begin(self, X: Any, resume: bool) -> np.ndarray:
        is_new = not (resume and hasattr(self, "weights_"))
        spins = check_spins(self, X, reset=is_new)
        if is_new:
            self._start(spins)
        return spins

    def _start(self, spins: np.ndarray) -> None:
        """Independent visible units with the data's means; noise tells the hidden ones apart."""
        self._generator = as_generator(self.random_state)
        n_rows, n_visible = spins.shape
        n_units = check_int("The number of units", n_visible + self.n_hidden, 1, 2**15)
        means = column_sums(spins) / (n_rows + 1)
        self._centres = np.append(means, np.zeros(self.n_hidden))
        weights = np.zeros((n_units, n_units))
        weights[n_visible:, :n_visible] = self._generator.normal(
            0, 1 / np.sqrt(n_units), (self.n_hidden, n_visible)
        )
        self.weights_ = weights + weights.T
        self.biases_ = np.arctanh(self._centres) - (self.weights_ * self._centres).sum(axis=1)
        self._free_states: Any = None
        self.n_iter_ = self.n_updates_ = 0

    def _fit_pseudo(self, spins: np.ndarray, n_iter: int) -> None:
        alpha = prior_precision(spins) if _is_auto(self.alpha) else check_real("alpha", self.alpha)
        self.alpha_, tol = alpha, check_real("tol", self.tol)
        with progress(n_iter, "Boltzmann machine", "step", self.verbose) as advance:

            def keep(weights: np.ndarray, biases: np.ndarray) -> None:
                self.weights_, self.biases_ = weights, biases
                self.n_iter_ = self.n_updates_ = self.n_iter_ + 1
                advance(1)

            if not maximize_pseudo_likelihood(spins, self._parameters(), alpha, n_iter, tol, keep):
                message = f"The pseudo-likelihood still rose after {n_iter} steps: raise n_iter."
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
        # Sampling starts from chains that began in the data, so that it overlooks no cluster.
        graph = coupling_graph(surveyed(self.weights_), self.biases_, 1, -1, DENSE_FORMS)
        n_chains = check_int("n_chains", self.n_chains)
        starts = spins[self._generator.integers(len(spins), size=n_chains)]
        self._free_states = run_phase(graph, starts, np.ones(20), self._generator, resume=True)

    def _learn(self, spins: np.ndarray, n_epochs: int, first: float, last: float) -> None:
        """Gradient steps, at rates from `first` to `last` times the learning rate."""
        self.weights_, self.biases_ = self._parameters()
        rate = 2 / (20 + len(self.biases_)) if _is_auto(self.learning_rate) else self.learning_rate
        rate = check_real("learning_rate", rate, ends="()")
        batches = Batches(len(spins), self.batch_size)
        self.alpha_ = 0.1 if _is_auto(self.alpha) else check_real("alpha", self.alpha)
        penalty = self.alpha_ / len(spins)
        n_chains = check_int("n_chains", self.n_chains)
        persists = self._method() == "pcd"
        sweeps = np.ones(check_int("k", self.k, 1, 10**6)) if persists else self._schedule()
        with progress(n_epochs, "Boltzmann machine", "epoch", self.verbose) as advance:
            for number, epoch in enumerate(batches.epochs(n_epochs, self._generator)):
                done = (number + np.arange(epoch.n_batches) / epoch.n_batches) / n_epochs
                steps = rate * decay("linear", first, last, done)
                for (start, stop), step in zip(
                    pairwise(epoch.bounds.tolist()), steps.tolist(), strict=True
                ):
                    batch = spins.take(epoch.order[start:stop], 0)
                    clamped, free = self._phases(batch, n_chains, sweeps, persists)
                    if not self._update(clamped, free, step, penalty):
                        raise DivergenceError.at_rate("learning_rate", rate)
                self.n_iter_ += 1
                advance(1)

    def _update(self, clamped: np.ndarray, free: np.ndarray, step: float, penalty: float) -> bool:
        """One gradient step; False, and no step, if it would be too long."""
        gaps = moments(clamped, 1.0)
        pull = 0.05 * gaps[-1, :-1]
        moments(free, -1.0, gaps)
        *moved, longest = take_step(self.weights_, self.biases_, gaps, self._centres, step, penalty)
        if longest > MAX_STEP:
            return False
        self.weights_, self.biases_ = moved
        self._centres = 0.95 * self._centres + pull
        self.n_updates_ += 1
        return True

    def _phases(
        self, batch: np.ndarray, n_chains: int, sweeps: np.ndarray, persists: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        graph = coupling_graph(
            surveyed(self.weights_), self.biases_, n_chains, -1, DENSE_FORMS, len(sweeps)
        )
        if self.n_hidden:
            batch = self._with_hidden(batch).repeat(max(1, n_chains // len(batch)), 0)
            run_phase(graph, batch, sweeps, self._generator)
        if not persists:
            free = np.zeros((n_chains, graph.n_units), np.int8)
            return batch, run_phase(graph, free, sweeps, self._generator)
        if np.shape(self._free_states) == (n_chains, graph.n_units):
            uniforms = self._generator.random(n_chains)
            free = restarted(self._free_states, batch, uniforms, RESTART_RATE)
        else:
            free = batch[self._generator.integers(len(batch), size=n_chains)]
        self._free_states = run_phase(graph, free, sweeps, self._generator, resume=True)
        return batch, free
