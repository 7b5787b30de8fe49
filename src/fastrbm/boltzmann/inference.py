"""What a fitted RBM answers, in the user's own terms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastrbm._core.estimate import Estimate
from fastrbm._core.model import Transformer
from fastrbm._core.parameters import check_choice, check_int
from fastrbm._core.rows import Rows, as_rows, check_row_weights, dense
from fastrbm._core.seeds import draw_key
from fastrbm._core.slices import progress
from fastrbm._native.layer import Source
from fastrbm._native.runtime import all_finite
from fastrbm.boltzmann import comparison, likelihood, missing, sampling
from fastrbm.boltzmann.attributes import RBMAttributes
from fastrbm.boltzmann.categories import CategoricalCoding
from fastrbm.boltzmann.coding import PLAIN_BINARY, Coding
from fastrbm.boltzmann.machine import FEW_WEIGHTS
from fastrbm.boltzmann.sources import blocks, take
from fastrbm.boltzmann.tempering import Ladders, count_rungs
from fastrbm.feedforward.inference import propagate

N_RUNS, N_STEPS = 128, 10_000  # of AIS


class FittedRBM(Transformer, RBMAttributes):
    """The methods of `RBM` that read its parameters, whether they were learnt or assigned."""

    def transform(self, X: Any) -> np.ndarray:
        """The mean of each hidden unit given each row, as float32. Gaps take their mean field."""
        coding = self._visible_coding()
        if coding.name != "categorical" and self._hidden_coding() is PLAIN_BINARY:
            weights, X = self._components().T, self._numbers(X, reset=False)
            if _suits_network(X, weights):
                return self._as_network(X, coding, weights, "intercept_hidden_")
        machine, coding, rows = self._observe(X, allow_nan=True)
        if not rows.n_nan:
            return self._hidden_coding().means(machine.hidden_means(coding.source(rows)))
        means = np.empty((rows.n_rows, len(machine.hidden_bias)), np.float32)
        guess = self._mean_states(machine)[0]
        for block in blocks(rows.n_rows, sum(machine.weights.shape)):
            means[block] = missing.mean_field(machine, coding.states(dense(rows, block)), guess)
        return self._hidden_coding().means(means)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The mean of each visible unit given each row of hidden states or means.

        A categorical site gives the probability of each category, in the order of `components_`.
        """
        weights, coding, hidden = self._components(), self._hidden_coding(), as_rows(X)
        is_plain = self._visible_coding() is coding is PLAIN_BINARY
        if is_plain and _suits_network(hidden, weights):
            return self._as_network(hidden, coding, weights, "intercept_visible_")
        machine = self._machine()
        if hidden.n_columns != len(machine.hidden_bias):
            raise ValueError(
                f"X has {hidden.n_columns} columns, but there are {len(machine.hidden_bias)} "
                "hidden units."
            )
        coding.check(hidden, as_means=True)
        return self._visible_coding().means(machine.mirrored.hidden_means(coding.source(hidden)))

    def gibbs(self, v: ArrayLike, n_steps: int = 1) -> np.ndarray:
        """The visible values after `n_steps` of Gibbs sampling from each row of `v`."""
        n_axes = v.ndim if type(v) is np.ndarray else np.ndim(v)
        if n_axes == 1 and not isinstance(self._visible_coding(), CategoricalCoding):
            return self.gibbs(np.reshape(v, (1, -1)), n_steps)[0]
        machine, coding, rows = self._observe(v, scan=False)
        n_steps, key = check_int("n_steps", n_steps), draw_key(self._generator())
        try:
            return _values(coding, machine.gibbs(coding.source(rows), n_steps, key))
        except ValueError:
            self._machine()
            raise

    def sample(
        self,
        n_samples: int = 1,
        n_steps: int = 1000,
        *,
        clamp: ArrayLike | None = None,
        n_temperatures: int | str = "auto",
        thin: int = 10,
    ) -> np.ndarray:
        """Draw visible values, by parallel tempering, whose chains can cross between clusters.

        A `MixingWarning` says if they did not, or if the samples' means miss the training data's.

        Parameters
        ----------
        n_samples : int
        n_steps : int
            Sweeps before the first draw.
        clamp : array of shape (n_features,), optional
            Values at which visible units are held; NaN or None for the free ones.
        n_temperatures : int or "auto"
            Rungs in a ladder of chains: by default up to 32, by the size of the weights. With 1,
            each sample is the end of its own plain chain, which is much quicker.
        thin : int
            Sweeps between the draws of one ladder, where there are more samples than ladders.
        """
        machine, coding, generator = self._machine(), self._visible_coding(), self._generator()
        n_samples, thin = check_int("n_samples", n_samples), check_int("thin", thin)
        n_steps, means = check_int("n_steps", n_steps, 8), self._mean_states(machine)
        n_rungs = count_rungs(machine, *means) if n_temperatures == "auto" else n_temperatures
        n_rungs = check_int("n_temperatures", n_rungs, high=1000)
        betas, n_ladders = np.linspace(1, 0, n_rungs), sampling.count_ladders(n_samples, n_rungs)
        ladders = Ladders(machine, machine.fields_near(*means), betas, n_ladders, generator)
        if clamp is not None:
            row = clamp if np.ndim(clamp) == 2 else np.array([clamp], object)
            held = self._observe(row, allow_nan=True)[2]
            if held.n_rows != 1:
                raise ValueError("clamp takes one row. For many, use impute(X, draw=True).")
            ladders.chains.hold(coding.states(dense(held, slice(None))), generator)
        data_mean = means[0] if clamp is None and self._was_trained(machine) else None
        with progress(n_steps, "Sampling", "sweep", self.verbose) as advance:
            sampling.warm_up(ladders, n_steps // 2, advance)
            sampling.check_mixing(ladders, -(-n_steps // 2), machine.visible, data_mean, advance)
        drawn = map(coding.values, sampling.draws(ladders, n_samples, thin))
        return np.concatenate(list(drawn))

    def impute(self, X: ArrayLike, n_steps: int = 200, *, draw: bool = False) -> np.ndarray:
        """A copy of X in which each NaN or None is replaced, given the rest of its row.

        It becomes its mean, or the likeliest category, over `n_steps` of Gibbs sampling; with
        `draw`, the state in which the chain ends.
        """
        machine, coding, rows = self._observe(X, allow_nan=True)
        n_steps, generator = check_int("n_steps", n_steps), self._generator()
        guess, parts = self._mean_states(machine)[0], []
        for block in blocks(rows.n_rows, sum(machine.weights.shape)):
            given = dense(rows, block)
            gapped = np.isnan(given).any(axis=1)
            states = coding.states(given)
            if gapped.any():
                arguments = machine, states[gapped], guess, n_steps, generator
                states[gapped] = (
                    take(missing.draw_gaps(*arguments))
                    if draw
                    else missing.average_gaps(*arguments)
                )
            parts.append(coding.filled(given, states))
        return np.concatenate(parts)

    def compare(
        self, X: ArrayLike, samples: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> comparison.Comparison:
        """The means and correlations of `samples` beside those of X, whose rows may be weighted."""
        machine, coding, data = self._observe(X)
        weights, n_units = check_row_weights(sample_weight, data.n_rows), len(machine.visible_bias)
        drawn = self._read(samples, coding, machine, allow_nan=False, named=False)
        return comparison.compare(coding, n_units, data, weights, drawn)

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """Minus the log of each row's unnormalised probability."""
        machine, coding, rows = self._observe(X, scan=False)
        energies = machine.free_energy(coding.source(rows))
        if not all_finite(energies):
            self._machine()
        return energies

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The exact pseudo-log-likelihood of each row: the sum of log p(site | all the others)."""
        machine, coding, rows = self._observe(X)
        return machine.pseudo_likelihood(coding.source(rows)) - coding.log_volume

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def log_partition(
        self,
        method: str = "auto",
        *,
        n_runs: int = N_RUNS,
        n_steps: int = N_STEPS,
        client: Any = None,
    ) -> Estimate:
        """log Z, the log of the sum of exp(-free_energy) over all visible values.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}
            "exact" enumerates a discrete layer of up to 2**25 states, and is what "auto" picks up
            to 2**20. "ais" gives an `AnnealedEstimate`, and warns if its two sides disagree.
        n_runs, n_steps : int
            The chains of AIS in each direction, and the temperatures that each passes through.
        client : dask.distributed.Client, optional
            Spread the runs over its workers. The result is the same.
        """
        return self._log_partition(None, method, n_runs, n_steps, client)

    def log_likelihood(
        self,
        X: ArrayLike,
        method: str = "auto",
        *,
        n_runs: int = N_RUNS,
        n_steps: int = N_STEPS,
        client: Any = None,
    ) -> Estimate:
        """The mean log-probability of the rows, with the options and error of `log_partition`.

        Reverse AIS starts from rows of X, which makes its side a lower bound on average.
        """
        machine, coding, rows = self._observe(X)
        energy = machine.free_energy(coding.source(rows)).mean()
        log_z = self._log_partition(rows, method, n_runs, n_steps, client)
        return likelihood.converted(log_z, -1, -energy)

    def _log_partition(
        self, rows: Rows | None, method: str, n_runs: int, n_steps: int, client: Any
    ) -> Estimate:
        machine, coding = self._machine(), self._visible_coding()
        check_choice("method", method, ("auto", "exact", "ais"))
        n_runs, n_steps = check_int("n_runs", n_runs, 2), check_int("n_steps", n_steps)
        if method == "exact" or (method == "auto" and likelihood.is_quick_to_sum(machine)):
            return Estimate(float(likelihood.exact_log_partition(machine) + coding.log_volume))
        generator = self._generator()
        if rows is None:
            starts = take(self._typical_states(machine))
        else:
            starts = coding.states(dense(rows, generator.permutation(rows.n_rows)[:n_runs]))
        base = machine.fields_near(*self._mean_states(machine))
        log_z = likelihood.annealed_log_partition(
            machine, base, starts, n_runs, n_steps, generator, client, self.verbose
        )
        return likelihood.converted(log_z, 1, coding.log_volume)

    def _as_network(self, rows: Rows, coding: Coding, weights: np.ndarray, bias: str) -> np.ndarray:
        """The means of a binary layer. The parameters are checked only to explain a failure."""
        coding.check(rows)
        layer: Any = (weights,), (getattr(self, bias, ()),)
        return propagate(rows, coding.scaling, layer, ("logistic",), check=self._machine)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _suits_network(rows: Rows, weights: np.ndarray) -> bool:
    """A network reads weights in place, with a row in each lane. Packing pays for wide layers
    whose weights are each used many times."""
    if rows.n_nan or weights.shape[:1] != (rows.n_columns,):
        return False
    return rows.n_rows <= 128 or weights.size <= FEW_WEIGHTS or rows.n_rows * rows.density < 24


def _values(coding: Coding, states: Source) -> np.ndarray:
    if coding is PLAIN_BINARY:  # the states are the result
        return take(states)
    parts = [coding.values(take(states, part)) for part in blocks(states.n_rows, states.n_columns)]
    return np.concatenate(parts) if len(parts) > 1 else parts[0]
