"""Every Monte Carlo call on shapes that it was not tuned to, beside what a user would write."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import ndtr, ndtri

from fastrbm import montecarlo as mc
from fastrbm._core import diagnostics
from fastrbm._core.threads import n_threads
from tests.montecarlo.targets import compiled_normal, compiled_rastrigin, normal, rastrigin

numba = pytest.importorskip("numba")
numba.config.NUMBA_NUM_THREADS = n_threads()
pytestmark = pytest.mark.filterwarnings(
    "ignore::fastrbm.montecarlo.MixingWarning", "ignore::fastrbm.montecarlo.AccuracyWarning"
)
both = pytest.mark.parametrize("ours", [True, False], ids=["fastrbm", "peer"])
CHAINS = [
    (1, 1, 10_000),
    (4, 3, 100),
    (7, 7, 5000),
    (2000, 2, 300),
    (33, 203, 300),
    (5, 20_000, 30),
]


def enter(race, ours, row, own, peer, peers, quality=None):
    run = own if ours else peers
    race(row, "fastrbm" if ours else peer, run, warm_up=run, settle=0.12, quality=quality)


def numpy_walk(x, n_steps, width):
    rng = np.random.default_rng(0)
    draws = rng.normal(0, width, (n_steps, *x.shape))
    x, values = x.copy(), normal(x)
    for draw, threshold in zip(draws, -rng.exponential(size=draws.shape[:2]), strict=True):
        draw += x
        proposed = normal(draw)
        accepted = threshold < proposed - values
        np.copyto(x, draw, where=accepted[:, None])
        np.copyto(values, proposed, where=accepted)
        draw[:] = x
    return draws


@numba.njit(parallel=True, fastmath=True)
def numba_walk(starts, draws, width):
    for chain in numba.prange(len(starts)):
        x, y = starts[chain].copy(), starts[chain].copy()
        value = compiled_normal(x)
        for step in range(draws.shape[1]):
            for i in range(len(x)):
                y[i] = x[i] + width * np.random.standard_normal()  # noqa: NPY002
            proposed = compiled_normal(y)
            if math.log(np.random.random()) < proposed - value:  # noqa: NPY002
                x, y, value = y, x, proposed
            for i in range(len(x)):
                draws[chain, step, i] = x[i]
    return draws


@both
@pytest.mark.parametrize(("n_chains", "n_dims", "n_steps"), CHAINS)
@pytest.mark.parametrize("compiled", [False, True])
def test_metropolis(race, ours, compiled, n_chains, n_dims, n_steps):
    """The same walk on both sides. Only fastrbm's time includes a check of the mixing."""
    x, width = np.random.default_rng(0).normal(size=(n_chains, n_dims)), 2.38 / n_dims**0.5
    target = compiled_normal if compiled else normal

    def loop():
        if compiled:
            return numba_walk(x, np.empty((n_chains, n_steps, n_dims)), width)
        return numpy_walk(x, n_steps, width)

    kind = "compiled" if compiled else "vectorised"
    enter(
        *(race, ours, f"metropolis, {kind}, {n_chains} x {n_steps:,} x {n_dims:,}"),
        lambda: mc.metropolis(target, x, n_steps, width=width, n_warmup=0, rng=0).draws,
        *("Numba loop" if compiled else "NumPy loop", loop),
        lambda draws: f"variance {draws.var():.2f}",
    )


@both
@pytest.mark.parametrize(
    ("n_chains", "n_dims", "n_steps"), [(1, 2, 3000), (7, 7, 500), (2000, 3, 100), (33, 203, 20)]
)
@pytest.mark.parametrize("cut", [False, True])
def test_gibbs(race, ours, cut, n_chains, n_dims, n_steps):
    covariance, x0 = (np.eye(n_dims) + 1) / 2, np.ones((n_chains, n_dims))
    target = stats.multivariate_normal(np.zeros(n_dims), covariance)

    def loop():
        precision, x, rng = np.linalg.inv(covariance), x0.T.copy(), np.random.default_rng(0)
        own = np.diag(precision)
        weights = np.eye(n_dims) - precision / own[:, None]
        draws = (rng.random if cut else rng.standard_normal)((n_steps, n_dims, n_chains))
        for draw in draws:
            for j, deviation in enumerate(own**-0.5):
                centre = weights[j] @ x
                noise = -ndtri(draw[j] * ndtr(centre / deviation)) if cut else draw[j]
                x[j] = centre + deviation * noise
            draw[:] = x
        return draws

    options = {"n_warmup": 0, "bounds": (0, None) if cut else None, "rng": 0}
    enter(
        *(race, ours, f"gibbs, {'truncated ' * cut}normal, {n_chains} x {n_steps:,} x {n_dims}"),
        lambda: mc.gibbs(target, x0, n_steps, **options).draws,
        *("NumPy loop", loop, lambda draws: f"mean {draws.mean():.1f}"),
    )


@both
@pytest.mark.parametrize("n_dims", [1, 7, 30])
@pytest.mark.parametrize("energy", [rastrigin, compiled_rastrigin], ids=["vectorised", "compiled"])
def test_minimize(race, ours, energy, n_dims):
    box, kind = [(-4, 6)] * n_dims, "vectorised" if energy is rastrigin else "compiled"
    race(
        f"minimize, {kind}, {n_dims}-D Rastrigin",
        "fastrbm" if ours else "dual_annealing",
        lambda: (mc.minimize if ours else optimize.dual_annealing)(energy, box, rng=0).fun,
        warm_up=lambda: mc.minimize(energy, box, n_steps=1),
        quality=lambda lowest: f"{lowest:.0e}",
        rounds=1,
    )


INTEGRALS = [
    *product(
        ["mean", "importance", "qmc"], [(128, 1), (2**22, 1), (2**14, 7), (2**19, 7), (2**12, 300)]
    ),
    *product(["importance from Student's t"], [(128, 1), (2**19, 7)]),
]


@both
@pytest.mark.parametrize(("method", "shape"), INTEGRALS)
def test_integrate(race, ours, method, shape):
    n_points, n_dims = shape
    box, options = [(-1, 2)] * n_dims, {"method": method.split()[0], "rng": 0}
    f = normal
    if method.startswith("importance"):
        box = [(None, None)] * n_dims
        options["distribution"] = stats.norm(0, 1.1) if method == "importance" else stats.t(9)

        def f(x):
            return np.exp(normal(x))

    def plain():
        rng = np.random.default_rng(0)
        if method == "qmc":
            sobol = {"n_estimates": 32, "n_points": n_points // 32, "qrng": stats.qmc.Sobol(n_dims)}
            corners = [-1.0] * n_dims, [2.0] * n_dims
            return integrate.qmc_quad(lambda x: f(np.atleast_2d(x.T)), *corners, **sobol).integral
        if method == "mean":
            values = f(rng.uniform(-1, 2, (n_points, n_dims))) * 3.0**n_dims
        else:
            x = options["distribution"].rvs((n_points, n_dims), random_state=rng)
            values = f(x) / np.exp(options["distribution"].logpdf(x).sum(axis=1))
        return values.mean(), values.std()

    enter(
        *(race, ours, f"integrate, {method}, {n_points:,} x {n_dims}"),
        lambda: mc.integrate(f, box, n_points, **options),
        *("qmc_quad" if method == "qmc" else "NumPy", plain),
    )


@both
@pytest.mark.parametrize("n", [100, 2_000_000])
@pytest.mark.parametrize("call", ["weibull", "table", "rejection", "lcg", "estimate", "chi_square"])
def test_independent_draws(race, ours, call, n):
    rng, weibull, x = np.random.default_rng(0), stats.weibull_min(2), np.linspace(0, 3, 1000)
    table, draws = weibull.pdf(x), weibull.rvs(n, random_state=rng)

    def hump(x):
        return x[:, 0] * (1 - x[:, 0])

    def interpolate():
        areas = integrate.cumulative_trapezoid(table, x, initial=0)
        return np.interp(rng.random(n) * areas[-1], areas, x)

    def reject():
        points = rng.random((n * 8 // 5, 1))
        return points[rng.random(len(points)) < 4 * hump(points)][:n]

    def lcg(state=1):
        return np.array([state := state * 16807 % 2147483647 for _ in range(n)]) / 2147483647

    def mean():
        means = rng.exponential(size=(10, n // 10)).mean(axis=1)
        return means.mean(), stats.sem(means)

    def pearson():
        edges = weibull.ppf(np.linspace(0, 1, int(2 * n**0.4) + 1))
        return stats.chisquare(np.histogram(draws, edges)[0])

    own, peer, peers = {
        "weibull": (
            lambda: mc.inverse_transform_sample(weibull, n, rng=rng),
            *("SciPy", lambda: weibull.ppf(rng.random(n))),
        ),
        "table": (
            lambda: mc.inverse_transform_sample((x, table), n, rng=rng),
            "NumPy",
            interpolate,
        ),
        "rejection": (
            lambda: mc.rejection_sample(hump, n, height=0.25, bounds=(0, 1), rng=rng),
            *("NumPy", reject),
        ),
        "lcg": (lambda: mc.LCG().random(n), "Python", lcg),
        "estimate": (
            lambda: mc.estimate(lambda n, rng: rng.exponential(size=n), 10, n // 10, rng=rng),
            *("NumPy", mean),
        ),
        "chi_square": (lambda: mc.chi_square(draws, weibull), "SciPy", pearson),
    }[call]
    enter(race, ours, f"{call}, {n:,} draws", own, peer, peers)


@cache
def some_draws(n_chains, n_steps, n_dims):
    return mc.metropolis(compiled_normal, np.zeros((n_chains, n_dims)), n_steps, rng=0).draws


@both
@pytest.mark.parametrize("shape", [(4, 100, 3), (7, 30_000, 2), (33, 100, 53)])
def test_diagnostics(race, ours, shape):
    arviz, draws = pytest.importorskip("arviz"), some_draws(*shape)
    data = arviz.convert_to_dataset(draws)
    statistics = diagnostics.r_hat, diagnostics.effective_size, diagnostics.standard_error
    enter(
        *(race, ours, f"R-hat, effective size and error, {' x '.join(f'{n:,}' for n in shape)}"),
        lambda: [statistic(draws) for statistic in statistics],
        *("ArviZ", lambda: (arviz.rhat(data), arviz.ess(data), arviz.mcse(data))),
    )
