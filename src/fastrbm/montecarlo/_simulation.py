"""Estimates from the user's own simulation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from fastrbm._core.estimate import Estimate
from fastrbm._core.parameters import check_int, check_real, check_shaped
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._native.runtime import has_layout
from fastrbm._native.variates import BLOCK
from fastrbm.montecarlo._averages import Average, check_stderr, next_size
from fastrbm.montecarlo._partial import keep


@dataclass(frozen=True)
class SimulationEstimate(Estimate):
    """An `Estimate` with the statistic of each sample that went into it.

    Attributes
    ----------
    sampling_distribution : ndarray of shape (n_samples,) or (n_samples, k)
    n_draws : int
    """

    sampling_distribution: Any = field(default=None, repr=False, compare=False)
    n_draws: int = 0

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Student's confidence interval at `level`."""
        check_real("level", level, 0, 1, "()")
        reach = stats.t.ppf((1 + level) / 2, len(self.sampling_distribution) - 1) * self.stderr
        return self.value - reach, self.value + reach


def estimate(
    simulate: Callable[[int, np.random.Generator], Any],
    n_samples: int = 100,
    sample_size: int = 1000,
    *,
    statistic: Callable[[np.ndarray], Any] | None = None,
    stderr: Any = None,
    max_draws: int = 10**8,
    rng: Seed = None,
) -> SimulationEstimate:
    """The mean, or another statistic, of a simulation, from independent samples of it.

    The value is the statistic of all draws together. Its standard error is that of the samples'
    statistics over sqrt(n_samples), which suits means, variances, quantiles and correlations, but
    not extremes.

    Parameters
    ----------
    simulate : callable
        ``simulate(n, rng)`` returns n independent draws, as (n,) or (n, k).
    n_samples, sample_size : int
    statistic : callable, optional
        From an array of draws to a number or a vector. All draws are then kept in memory.
    stderr : float or array, optional
        Take more samples until the standard error is this small, or `max_draws` is reached.
    max_draws : int
    rng : int or Generator, optional

    Warns
    -----
    AccuracyWarning
        If `stderr` was not reached, or one sample makes much of the variance.

    Examples
    --------
    >>> die = estimate(lambda n, rng: rng.integers(1, 7, n), stderr=0.002, rng=0)
    >>> print(round(die.value, 1), die.stderr <= 0.002)
    3.5 True
    """
    n_samples, size = check_int("n_samples", n_samples, 2), check_int("sample_size", sample_size)
    limit = check_int("max_draws", max_draws, high=2**62) // size
    wanted, generator, average = check_stderr(stderr), as_generator(rng), Average()
    blocks: list[np.ndarray] = []
    per_sample: list[np.ndarray] = []

    def result() -> Any:
        if not average.n:
            return None
        value = average.mean
        if statistic is not None:
            value = np.asarray(statistic(np.concatenate(blocks)), float)[()]
        return SimulationEstimate(
            value, average.stderr, np.concatenate(per_sample), average.n * size
        )

    try:
        while average.n < n_samples:
            count = min(n_samples - average.n, max(1, BLOCK // size))
            draws = _simulated(simulate, count * size, generator, statistic is None)
            samples = draws.reshape(count, size, *draws.shape[1:])
            if statistic is None:
                with np.errstate(invalid="ignore"):
                    values = np.add.reduce(samples, 1) / size
            else:
                values = np.array([statistic(sample.copy()) for sample in samples], float)
                blocks.append(draws.copy())
            if not np.isfinite(values).all():
                _checked(draws, count * size)
                raise ValueError(f"The statistic of a sample of {size} draws is NaN or infinite.")
            per_sample.append(values)
            average.add(values)
            if average.n == n_samples:
                n_samples = next_size(n_samples, average.stderr, wanted, limit)
    except BaseException as error:
        keep(error, result())
        raise
    average.warn_if_lopsided()
    return result()


def _simulated(
    simulate: Callable, n: int, generator: np.random.Generator, for_means: bool
) -> np.ndarray:
    """A draw that is not finite shows in its sample's mean, which saves a pass over them all."""
    draws = np.asarray(simulate(n, generator))
    if for_means and has_layout(draws, (n, *[None] * (draws.ndim > 1)), np.float64):
        return draws
    return _checked(draws, n)


def _checked(draws: np.ndarray, n: int) -> np.ndarray:
    return check_shaped(f"What simulate({n}, rng) returns", draws, (n, *draws.shape[1:2]))
