import os

import numba
import numpy as np
import pytest
from scipy import stats

from fastrbm import montecarlo as mc
from fastrbm.montecarlo import _sampler
from tests.montecarlo.targets import compiled_normal, normal, rastrigin

pytestmark = pytest.mark.filterwarnings("ignore::fastrbm.montecarlo.MixingWarning")
X0 = np.random.default_rng(0).normal(size=(7, 3))


@pytest.fixture
def short_rounds(monkeypatch):
    """Rounds of 101 steps, which end between two draws."""

    def slices(n_steps, *_):
        return ((start, min(start + 101, n_steps)) for start in range(0, n_steps, 101))

    monkeypatch.setattr(_sampler, "slices", slices)


@pytest.mark.parametrize(
    ("sample", "target", "options"),
    [
        (mc.metropolis, normal, {"temperatures": 3}),
        (mc.metropolis, compiled_normal, {"bounds": (-3, 3), "width": 1.0}),
        (mc.gibbs, stats.multivariate_normal(np.zeros(3), np.eye(3) + 1), {"bounds": (-3, 3)}),
    ],
    ids=["vectorised", "compiled", "gibbs"],
)
def test_chains_on_workers_give_the_same_draws(client, short_rounds, sample, target, options):
    options = {"n_warmup": 200, "thin": 3, "rng": 1, **options}
    here = sample(target, X0, 100, **options)
    there = sample(target, X0, 60, client=client, **options).resume(40, client=client)
    for name in "draws", "acceptance_rate", "swap_rate":
        np.testing.assert_array_equal(getattr(there, name), getattr(here, name))


def test_annealing_on_workers_gives_the_same_result(client, short_rounds):
    options = {"bounds": [(-5, 5)] * 3, "n_steps": 10, "cooling": 0.7, "rng": 1}
    here, there = (
        mc.minimize(rastrigin, **options),
        mc.minimize(rastrigin, client=client, **options),
    )
    for name in "x", "chain_x", "history", "nfev":
        np.testing.assert_array_equal(there[name], here[name])


def test_a_worker_that_dies_changes_nothing(client, short_rounds, tmp_path):
    victim, address = next((pid, name) for name, pid in client.run(os.getpid).items())
    calls = []

    def fatal(x):
        calls.append(None)  # each round gets its own copy of this list
        if os.getpid() == victim and len(calls) > 50:
            (tmp_path / "died").touch()
            os._exit(1)
        return normal(x)

    options = {"n_warmup": 100, "rng": 1}
    there = mc.metropolis(fatal, X0, 300, client=client, **options)
    assert (tmp_path / "died").exists()
    assert address not in client.nthreads()
    np.testing.assert_array_equal(there.draws, mc.metropolis(normal, X0, 300, **options).draws)


def test_an_exception_on_a_worker_arrives_with_the_draws_so_far(client, short_rounds):
    options = {"n_warmup": 0, "width": 1.0, "rng": 1}
    whole = mc.metropolis(normal, X0, 300, **options).draws

    def failing(x):
        if (x == whole[0, -1]).all(axis=1).any():
            raise KeyError("the user's own")
        return normal(x)

    with pytest.raises(KeyError, match="own") as caught:
        mc.metropolis(failing, X0, 300, client=client, **options)
    np.testing.assert_array_equal(caught.value.partial_result.draws, whole[:, :202])


def test_what_cannot_be_spread_is_refused(client):
    with pytest.raises(ValueError, match="one generator"):
        mc.metropolis(normal, X0, 10, proposal=stats.norm(), client=client)
    with pytest.raises(ValueError, match="one generator"):
        mc.gibbs([lambda x, rng: x[:, 0]] * 3, X0, 10, client=client)
    pointer = numba.cfunc("f8(intc, CPointer(f8), voidptr)")(lambda n, x, data: -(x[0] ** 2)).ctypes
    with pytest.raises(ValueError, match="pointer"):
        mc.metropolis(pointer, X0, 10, client=client)
