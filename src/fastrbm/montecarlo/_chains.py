"""Draws from Markov chains, with their diagnostics."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
lazy import arviz

from fastrbm._core import diagnostics
from fastrbm._core.estimate import Estimate
from fastrbm._core.parameters import check_int
from fastrbm._core.seeds import Keys
from fastrbm._core.slices import Advance, progress
from fastrbm.montecarlo._partial import keep
from fastrbm.montecarlo._sampler import Record, Sampler

MIN_ACCEPTANCE = 0.01


class Chains:
    """What `metropolis` and `gibbs` return. Diagnostics are computed when first read.

    Attributes
    ----------
    draws : ndarray of shape (chains, n_draws, dim)
    mean : Estimate
        The mean of each coordinate, with a standard error that allows for autocorrelation.
    r_hat, effective_size : ndarray of shape (dim,)
        Rank-normalised split R-hat, and the bulk effective sample size of all chains together.
    acceptance_rate : ndarray of shape (chains,)
    swap_rate : ndarray of shape (temperatures - 1,)
        How often neighbouring temperatures exchanged their points.
    mixed : bool
        False if the draws show that they cannot be trusted; `problem` then says why.
    """

    def __init__(self, sampler: Sampler, draws: np.ndarray, thin: int) -> None:
        self._sampler, self._thin = sampler, thin
        self.draws = draws

    @cached_property
    def acceptance_rate(self) -> np.ndarray:
        return self._sampler.acceptance_rate

    @cached_property
    def swap_rate(self) -> np.ndarray:
        return self._sampler.swap_rate

    @cached_property
    def r_hat(self) -> np.ndarray:
        return diagnostics.r_hat(self.draws)

    @cached_property
    def effective_size(self) -> np.ndarray:
        return diagnostics.effective_size(self.draws)

    @cached_property
    def mean(self) -> Estimate:
        return self.expectation(lambda points: points)

    @cached_property
    def problem(self) -> str | None:
        return self._find_problem()

    @property
    def mixed(self) -> bool:
        return self.problem is None

    def expectation(self, function: Callable[[np.ndarray], Any]) -> Estimate:
        """The mean of `function`, which maps (n, dim) points to (n,) or (n, k) values."""
        n_chains, n_draws, n_dims = self.draws.shape
        points = self.draws.reshape(-1, n_dims).view()
        points.flags.writeable = False
        values = np.asarray(function(points), float)
        if values.shape[:1] != (len(points),) or not np.isfinite(values).all():
            raise ValueError(f"function must give finite values for each of {len(points)} points.")
        errors = diagnostics.standard_error(values.reshape(n_chains, n_draws, -1))
        return Estimate(values.mean(axis=0), errors.reshape(values.shape[1:])[()])

    def resume(self, n_draws: int, *, client: Any = None, verbose: int = 0) -> Chains:
        """These draws and `n_draws` more: the very result of one longer run."""
        sampler = self._sampler.part(0, self._sampler.n_chains)
        n_draws = self.draws.shape[1] + check_int("n_draws", n_draws)
        return checked(collect(sampler, n_draws, self._thin, verbose, client, self.draws))

    def to_arviz(self, names: Sequence[str] | None = None) -> Any:
        """A `DataTree` for ArviZ, with one variable for each of `names`, or one vector "x"."""
        if names is None:
            return arviz.from_dict({"posterior": {"x": self.draws}})
        columns = np.moveaxis(self.draws, 2, 0)
        return arviz.from_dict({"posterior": dict(zip(self._names(names), columns, strict=True))})

    def summary(self, names: Sequence[str] | None = None) -> str:
        """A table with a row for each coordinate, and the verdict on mixing."""
        labels = self._names(names)
        if not self.draws.size:
            return repr(self)
        points = self.draws.reshape(-1, len(labels))
        columns = {
            "mean": (self.mean.value, ".6g"),
            "stderr": (self.mean.stderr, ".2g"),
            "sd": (points.std(axis=0), ".4g"),
            "2.5%": (np.quantile(points, 0.025, axis=0), ".4g"),
            "97.5%": (np.quantile(points, 0.975, axis=0), ".4g"),
            "effective": (self.effective_size, ".0f"),
            "R-hat": (self.r_hat, ".3f"),
        }
        width = max(map(len, labels))
        lines = [" " * width + "".join(f" {title:>11}" for title in columns)]
        for dim, label in enumerate(labels):
            cells = "".join(f" {values[dim]:>11{style}}" for values, style in columns.values())
            lines.append(f"{label:<{width}}{cells}")
        verdict = "No sign of poor mixing." if self.mixed else self._complaint()
        return "\n".join([*lines, f"Acceptance {self.acceptance_rate.mean():.0%}. {verdict}"])

    def __repr__(self) -> str:
        n_chains, n_draws, n_dims = self.draws.shape
        return f"Chains({n_chains} chains, {n_draws} draws, {n_dims} dims, mixed={self.mixed})"

    def _names(self, names: Sequence[str] | None) -> list[str]:
        n_dims = self.draws.shape[2]
        if names is None:
            return [f"x[{dim}]" for dim in range(n_dims)]
        if not len(names) == len(set(names)) == n_dims:
            raise ValueError(f"names must be {n_dims} different names, not {names!r}.")
        return [str(name) for name in names]

    def _find_problem(self) -> str | None:
        if (least := self._sampler.least_acceptance()) < MIN_ACCEPTANCE:
            return f"chain {self.acceptance_rate.argmin()} accepted {least:.2%} of its proposals"
        return diagnostics.mixing_problem(self.draws)

    def _complaint(self) -> str:
        return f"The chains did not mix: {self.problem}."


@contextmanager
def warming_up(
    sampler: Sampler, n_steps: int, thin: int, keys: Keys, verbose: int
) -> Iterator[Advance]:
    """Steps taken inside do not count: however they end, the sampler is then at step 0."""
    try:
        with progress(n_steps, "Warm-up", "step", verbose) as advance:
            yield advance
    except BaseException as error:
        sampler.restart(keys.draw())
        keep(error, Chains(sampler, np.empty((sampler.n_chains, 0, sampler.n_dims)), thin))
        raise
    sampler.restart(keys.draw())


def collect(
    sampler: Sampler,
    n_draws: int,
    thin: int,
    verbose: int = 0,
    client: Any = None,
    earlier: np.ndarray | None = None,
) -> Chains:
    """Run warmed-up chains, or any `part` of them, until they have `n_draws` draws."""
    draws = np.empty((sampler.n_chains, n_draws, sampler.n_dims))
    if earlier is not None:
        draws[:, : earlier.shape[1]] = earlier
    try:
        with progress(n_draws * thin - sampler.step, "Sampling", "step", verbose) as advance:
            sampler.run(Record(n_draws, thin, draws), advance, client)
    except BaseException as error:
        keep(error, Chains(sampler, draws[:, : sampler.step // thin], thin))
        raise
    return Chains(sampler, draws, thin)


def checked(chains: Chains) -> Chains:
    """Warn the caller of the public function if the chains did not mix."""
    chains.problem = chains._find_problem()
    if chains.problem:
        advice = "Run them longer or, if there are several modes, use temperatures."
        warnings.warn(f"{chains._complaint()} {advice}", diagnostics.MixingWarning, stacklevel=3)
    return chains
