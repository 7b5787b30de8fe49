"""Two Dask workers of one thread each, beside one; and what an epoch sends between them."""

from contextlib import contextmanager

import numpy as np
import pytest

from fastrbm import RBM, SOM, datasets
from fastrbm import montecarlo as mc

distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
dask, psutil = pytest.importorskip("dask"), pytest.importorskip("psutil")
CENTRES = 3 * np.random.default_rng(0).standard_normal((20, 16), np.float32)
WORKERS = {"fastrbm": 2, "one worker": 1}
both = pytest.mark.parametrize("who", WORKERS)


@contextmanager
def workers(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with distributed.Client(n_workers=n_workers, threads_per_worker=1, **options) as client:
        yield client


def clusters(n_blocks, size):
    def block(block_id):
        rng = np.random.default_rng(block_id)
        return rng.standard_normal((size, 16), np.float32) + rng.choice(CENTRES, size)

    X = da.map_blocks(block, chunks=((size,) * n_blocks, 16), meta=CENTRES).persist()
    distributed.wait(X)
    return X


@both
def test_map(race, who):
    with workers(WORKERS[who]):
        X = clusters(10, 10**6)
        race(
            "Batch SOM, 10,000,000 x 16 in 10 blocks, 20 x 20 units, 10 epochs",
            who,
            lambda: SOM((20, 20), n_iter=10).fit(X),
            quality=lambda som: f"QE {som.quantization_error(X):.4f}",
            rounds=2,
            warm_up=lambda: SOM((20, 20), n_iter=0).fit(X),
        )


@pytest.mark.parametrize("n_blocks", [2, 10, 100])
def test_traffic(race, n_blocks):
    """With blocks so small that an epoch is all overhead. Counts all bytes sent on this machine."""

    def bytes_sent(n_iter=20):
        before = psutil.net_io_counters().bytes_sent
        SOM((20, 20), n_iter=n_iter).fit(X)
        return psutil.net_io_counters().bytes_sent - before

    with workers(2):
        X = clusters(n_blocks, 100)
        race(
            f"The overhead of a SOM's epoch on {n_blocks} blocks",
            "fastrbm",
            bytes_sent,
            quality=lambda n_bytes: f"{(n_bytes - bytes_sent(0)) / 20e3:,.0f} kB",
            warm_up=lambda: bytes_sent(1),
            rounds=1,
            scale=1 / 20,
        )


@both
def test_rbm(race, public_data, who):
    images = datasets.load_mnist(public_data("mnist"))[0] > 127
    with workers(WORKERS[who]) as client:
        block = da.from_delayed(dask.delayed(client.scatter(images)), images.shape, bool)
        X = da.concatenate([block] * 10).persist()
        race(
            "RBM, 600,000 x 784 binary, 256 hidden units, 10 epochs",
            who,
            lambda: RBM(256, n_iter=10, random_state=0).fit(X),
            quality=lambda rbm: f"pseudo-likelihood {rbm.score(images[:2000]):.1f}",
            warm_up=lambda: RBM(n_iter=0).fit(X[:1000]),
            rounds=1,
        )


@both
def test_metropolis(race, who):
    times = np.linspace(0, 10, 20_000)
    signal = np.sin(times) + np.random.default_rng(0).normal(size=len(times))

    def log_density(x):
        return np.array([-0.5 * np.square(a * np.sin(b * times) - signal).sum() for a, b in x])

    with workers(WORKERS[who]) as client:
        race(
            "metropolis, 16 chains x 500 draws, a fit to 20,000 points",
            who,
            lambda: mc.metropolis(log_density, np.ones((16, 2)), 500, rng=0, client=client),
            quality=lambda chains: f"mean {chains.mean.value[0]:.8f}",
            warm_up=lambda: client.run(lambda: mc.LCG()),
            rounds=1,
        )
