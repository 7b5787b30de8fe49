import numpy as np
from scipy import stats

from fastrbm import montecarlo as mc
from tests.contract.cases import FunctionCase
from tests.montecarlo.targets import compiled_normal, compiled_rastrigin, normal

STARTS = np.zeros((37, 3))
BOX = [(-5, 5)] * 3
NORMAL = stats.multivariate_normal(np.zeros(3), np.eye(3) + 1)


def endless(function, *args, **options):
    """A long run, with its function compiled beforehand."""

    def prepare():
        mc.integrate(compiled_normal, BOX, 10)
        return lambda: function(*args, **options)

    return prepare


CASES = [
    FunctionCase(
        "metropolis-compiled",
        lambda seed: mc.metropolis(compiled_normal, STARTS, 500, temperatures=3, rng=seed).draws,
        endless(mc.metropolis, compiled_normal, STARTS, 100, thin=10**9),
    ),
    FunctionCase(
        "metropolis-python",
        lambda seed: mc.metropolis(normal, STARTS, 600, n_warmup=300, rng=seed).draws,
        endless(mc.metropolis, normal, STARTS, 100, thin=10**9),
    ),
    FunctionCase(
        "gibbs",
        lambda seed: mc.gibbs(NORMAL, STARTS, 200, bounds=(0, 2), rng=seed).draws,
        endless(mc.gibbs, NORMAL, STARTS, 100, thin=10**9),
    ),
    FunctionCase(
        "minimize",
        lambda seed: mc.minimize(compiled_rastrigin, BOX, n_steps=20, rng=seed).history,
        endless(mc.minimize, compiled_normal, BOX, n_steps=10**9),
    ),
    FunctionCase(
        "integrate",
        lambda seed: mc.integrate(compiled_normal, BOX, 30_000, rng=seed).value,
        endless(mc.integrate, compiled_normal, BOX, 10**14),
    ),
]
