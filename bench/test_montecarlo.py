"""Samplers race for an effective draw, and annealers for the minimum."""

import math
import random
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from fastrbm import montecarlo as mc
from fastrbm._core.diagnostics import effective_size
from tests.montecarlo.targets import BUMPY_MEAN, bumpy, bumpy_at, compiled_rastrigin, rastrigin
from tests.reference import montecarlo as reference

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.filterwarnings("ignore::fastrbm.montecarlo.MixingWarning")

N_CHAINS = 64
COVARIANCE = 0.9 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
PRECISION = np.linalg.inv(COVARIANCE)


def normal(x):
    return -0.5 * np.einsum("ij,ij->i", x @ PRECISION, x)


@numba.njit(fastmath=True)
def normal_at(x):
    total = 0.0
    for i in range(len(x)):
        row = 0.0
        for j in range(len(x)):
            row += PRECISION[i, j] * x[j]
        total += x[i] * row
    return -0.5 * total


class Problem(NamedTuple):
    """The peers start in equilibrium with the best normal proposal; fastrbm must find its own."""

    name: str
    vectorised: Callable
    compiled: Callable
    in_jax: Callable  # (jax.numpy, point)
    factor: np.ndarray
    mean: float
    n_steps: int

    def starts(self):
        n_dims = len(self.factor)
        moves = np.random.default_rng(0).normal(size=(N_CHAINS, n_dims)) @ self.factor.T
        return moves * math.sqrt(n_dims) / 2.38

    def time(self, race, kind, who, run, **options):
        """The time of a run that gives (chain, draw, dim), over its effective size."""
        sizes = []

        def quality(draws):
            sizes.append(effective_size(draws[:, :, ::7]).mean())
            steps = draws.shape[0] * draws.shape[1] / sizes[0]
            return f"{steps:.3g} steps, mean off by {abs(draws.mean() - self.mean):.1g}"

        row = f"An effective draw, {self.name}, {kind}"
        race(row, who, run, quality=quality, scale=lambda _: 1 / sizes[0], **options)


PROBLEMS = [
    Problem(
        "1-D density",
        bumpy,
        numba.njit(bumpy_at, fastmath=True),
        lambda jnp, x: jnp.log(2 + jnp.sin(5 * x[0]) + jnp.sin(2 * x[0])) - x[0] ** 2,
        np.array([[1.6]]),
        BUMPY_MEAN,
        50_000,
    ),
    Problem(
        "20-D normal",
        normal,
        normal_at,
        lambda jnp, x: -0.5 * x @ PRECISION.astype(np.float32) @ x,
        np.linalg.cholesky(COVARIANCE) * 2.38 / math.sqrt(20),
        0.0,
        20_000,
    ),
]
each_problem = pytest.mark.parametrize("problem", PROBLEMS, ids=["bumpy", "normal"])


@each_problem
@pytest.mark.parametrize("kind", ["vectorised", "compiled"])
def test_fastrbm(race, problem, kind):
    def run(n_draws=problem.n_steps):
        return mc.metropolis(getattr(problem, kind), problem.starts(), n_draws, rng=0).draws

    problem.time(race, kind, "fastrbm", run, warm_up=lambda: run(10))


@each_problem
def test_emcee(race, problem):
    emcee = pytest.importorskip("emcee")

    def run():
        sampler = emcee.EnsembleSampler(
            N_CHAINS, len(problem.factor), problem.vectorised, vectorize=True
        )
        sampler.run_mcmc(problem.starts(), 10_000)
        return sampler.get_chain().swapaxes(0, 1)

    problem.time(race, "vectorised", "emcee", run, rounds=1)


@each_problem
def test_blackjax(race, problem):
    blackjax, jax = pytest.importorskip("blackjax"), pytest.importorskip("jax")
    walk = blackjax.normal_random_walk(
        lambda x: problem.in_jax(jax.numpy, x), jax.numpy.asarray(problem.factor, "float32")
    )

    def step(states, key):
        states, _ = jax.vmap(walk.step)(jax.random.split(key, N_CHAINS), states)
        return states, states.position

    @jax.jit
    def chains(key, starts):
        keys = jax.random.split(key, problem.n_steps)
        return jax.lax.scan(step, jax.vmap(walk.init)(starts), keys)[1]

    def run():
        draws = chains(jax.random.key(0), problem.starts().astype(np.float32))
        return np.asarray(draws).swapaxes(0, 1)

    problem.time(race, "compiled", "BlackJAX", run, warm_up=run, rounds=2)


@each_problem
def test_numba_loop(race, problem):
    log_density, factor, n_dims = problem.compiled, problem.factor, len(problem.factor)

    @numba.njit(parallel=True, fastmath=True)
    def chains(starts, draws):
        for chain in numba.prange(len(starts)):
            x, y, z = starts[chain].copy(), np.empty(n_dims), np.empty(n_dims)
            value = log_density(x)
            for step in range(draws.shape[1]):
                for i in range(n_dims):
                    z[i] = np.random.standard_normal()  # noqa: NPY002
                for i in range(n_dims):
                    total = x[i]
                    for j in range(i + 1):
                        total += factor[i, j] * z[j]
                    y[i] = total
                proposed = log_density(y)
                if math.log(np.random.random()) < proposed - value:  # noqa: NPY002
                    x, y, value = y, x, proposed
                for i in range(n_dims):
                    draws[chain, step, i] = x[i]
        return draws

    def run(n_steps=problem.n_steps):
        return chains(problem.starts(), np.empty((N_CHAINS, n_steps, n_dims)))

    problem.time(race, "compiled", "Numba loop", run, warm_up=lambda: run(10))


@pytest.mark.parametrize("who", ["fastrbm", "reference"])
def test_reference(race, who):
    def plain():
        noise = ((random.random(), [random.gauss()]) for _ in range(20_000))
        return reference.metropolis(bumpy_at, [-1.0], [0.5], noise)

    def ours():
        return mc.metropolis(PROBLEMS[0].compiled, -1, 20_000, width=0.5, n_warmup=0).draws

    run = ours if who == "fastrbm" else plain
    quality = lambda draws: f"mean {np.mean(draws):.2f}"  # noqa: E731
    race("20,000 steps of one chain, 1-D density", who, run, quality=quality, warm_up=run)


BOX = [(-5.12, 5.12)] * 10
ANNEALERS = {
    "fastrbm": lambda seed, effort: mc.minimize(
        compiled_rastrigin, BOX, rng=seed, **({"n_chains": 2, "n_steps": effort} if effort else {})
    ),
    "dual_annealing": lambda seed, effort: optimize.dual_annealing(
        compiled_rastrigin, BOX, rng=seed, **({"maxiter": effort} if effort else {})
    ),
}


def hits(who, effort, seeds):
    return sum(ANNEALERS[who](seed, effort).fun < 1e-6 for seed in seeds)


@cache
def least_effort(who):
    """The first of a rising series of run lengths that finds the minimum for 9 seeds in 10."""
    efforts = (round(100 * 1.25**rung) for rung in range(20))
    return next(effort for effort in efforts if hits(who, effort, range(10)) >= 9)


@pytest.mark.parametrize("who", ANNEALERS)
@pytest.mark.parametrize("length", ["shortest", "default"])
def test_rastrigin(race, who, length):
    effort = least_effort(who) if length == "shortest" else None
    race(
        f"10-D Rastrigin, compiled, {length} run",
        who,
        lambda: hits(who, effort, range(10)),
        quality=lambda count: f"{count} of 10",
        warm_up=lambda: hits(who, 1, [0]),
        rounds=1,
        scale=0.1,
    )


@pytest.mark.parametrize("who", ["fastrbm", "qmc_quad"])
def test_quasi_monte_carlo(race, who):
    def ours():
        return mc.integrate(rastrigin, [(0, 1)] * 5, 2**20, method="qmc", rng=0).value

    def theirs():
        options = {"n_estimates": 32, "n_points": 2**15, "qrng": stats.qmc.Sobol(5, rng=0)}
        return integrate.qmc_quad(lambda x: rastrigin(x.T), [0] * 5, [1] * 5, **options).integral

    run = ours if who == "fastrbm" else theirs
    quality = lambda value: f"off by {abs(value - 155 / 3):.1g}"  # noqa: E731
    race("5-D integral, a million Sobol' points", who, run, quality=quality)
