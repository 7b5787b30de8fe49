"""The Gibbs sampler: on the user's conditionals, or compiled for a normal in a box."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fastrbm._core.parameters import check_int, check_shaped
from fastrbm._core.seeds import Keys, Seed, as_generator
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native import chains as native
from fastrbm.montecarlo._chains import Chains, checked, collect, warming_up
from fastrbm.montecarlo._checks import check_starts, cholesky, is_bounded
from fastrbm.montecarlo._proposals import OwnCode
from fastrbm.montecarlo._sampler import Record, Sampler


def gibbs(
    conditionals: Any,
    x0: Any,
    n_draws: int,
    *,
    n_warmup: int = 500,
    thin: int = 1,
    bounds: Any = None,
    rng: Seed = None,
    client: Any = None,
    verbose: int = 0,
) -> Chains:
    """Draw each coordinate, or block of coordinates, in turn from its conditional distribution.

    Parameters
    ----------
    conditionals : sequence, dict or scipy.stats.multivariate_normal
        One function for each coordinate, or a dict from a coordinate or a tuple of them to a
        function. ``function(x, rng)`` gets all chains as (chains, dim), and returns their new
        values as (chains,) or (chains, block). A normal distribution is sampled in C.
    x0 : array of shape (chains, dim)
    n_draws, n_warmup, thin, rng, client, verbose
        As in `metropolis`. A step is one sweep over all conditionals.
    bounds : sequence of (low, high), optional
        Truncates the normal distribution.

    Returns
    -------
    Chains

    Examples
    --------
    >>> from scipy.stats import multivariate_normal
    >>> normal = multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    >>> draws = gibbs(normal, np.zeros((8, 2)), 5000, rng=0).draws
    >>> print(np.corrcoef(draws.reshape(-1, 2).T)[0, 1].round(1))
    0.8
    """
    n_draws, thin = check_int("n_draws", n_draws, high=2**40), check_int("thin", thin)
    n_warmup = check_int("n_warmup", n_warmup, 0, 2**40)
    keys = Keys(rng)
    sampler = start(conditionals, x0, bounds, keys)
    sampler.restart(keys.draw())
    with warming_up(sampler, n_warmup, thin, keys, verbose) as advance:
        sampler.run(Record(n_warmup), advance, client)
    return checked(collect(sampler, n_draws, thin, verbose, client))


def start(conditionals: Any, x0: Any, bounds: Any, keys: Keys) -> Sampler:
    points, low, high = check_starts(x0, bounds)
    n_dims = points.shape[1]
    if type(conditionals).__name__ == "multivariate_normal_frozen":
        mean = check_shaped("The mean, to match x0,", conditionals.mean, (n_dims,))
        factor = cholesky("The covariance", conditionals.cov, n_dims)
        with single_thread_blas():
            inverse = lapack.dtrtri(factor, lower=True)[0]
            precision = inverse.T @ inverse
        own = precision.diagonal()
        weights = np.divide(precision, -own[:, None], order="C")
        np.fill_diagonal(weights, 0)
        return NormalSweeps(
            points=points,
            low=low,
            high=high,
            mean=mean.copy(),
            weights=weights,
            deviations=own**-0.5,
            is_bounded=is_bounded(low, high),
        )
    if bounds is not None:
        raise ValueError("bounds truncate a normal distribution; your conditionals keep their own.")
    blocks = OwnCode(_blocks(conditionals, n_dims), as_generator(keys.draw()))
    return OwnSweeps(points=points, low=low, high=high, blocks=blocks)


def _blocks(conditionals: Any, n_dims: int) -> list[tuple[Any, tuple[int, ...], Callable]]:
    """Each conditional with the columns that it draws and the shape of its result per chain."""
    if isinstance(conditionals, list | tuple):
        conditionals = dict(enumerate(conditionals))
    if not isinstance(conditionals, Mapping) or not all(map(callable, conditionals.values())):
        raise TypeError("conditionals must be a list or dict of functions, or a SciPy normal.")
    blocks, drawn = [], set()
    for block, function in conditionals.items():
        columns = [
            check_int("A coordinate", dim, 0, n_dims - 1) for dim in np.ravel(block).tolist()
        ]
        blocks.append((columns if np.ndim(block) else block, np.shape(block), function))
        drawn.update(columns)
    if missing := sorted(set(range(n_dims)) - drawn):
        raise ValueError(f"No conditional draws coordinate {missing[0]}.")
    return blocks


@dataclass(kw_only=True, eq=False)
class NormalSweeps(Sampler):
    """Given the others, coordinate j has mean `mean[j] + weights[j] @ (x - mean)`."""

    mean: np.ndarray
    weights: np.ndarray
    deviations: np.ndarray
    is_bounded: bool

    @property
    def work(self) -> float:
        return self.points.size * (10 + self.n_dims / 4)

    def advance(self, n_steps: int, record: Record, work: float) -> None:
        native.sweep_normal(self, n_steps, record, n_threads(work * n_steps))


@dataclass(kw_only=True, eq=False)
class OwnSweeps(Sampler):
    blocks: OwnCode

    @property
    def tie(self) -> str:
        return "your conditionals draw for all of them from one generator"

    @property
    def work(self) -> float:
        return 1e4 * len(self.blocks.code)

    def advance(self, n_steps: int, record: Record, work: float) -> None:
        points, generator = self.points.view(), self.blocks.generator
        points.flags.writeable = False
        for _ in range(n_steps):
            for columns, shape, function in self.blocks.code:
                values = np.asarray(function(points, generator))
                if values.shape != (len(points), *shape) or not np.isfinite(values).all():
                    check_shaped(f"The draw of coordinate {columns}", values, (len(points), *shape))
                self.points[:, columns] = values
            if record.draws is not None and (self.step + 1) % record.thin == 0:
                record.draws[:, self.step // record.thin] = points
            self.step += 1
