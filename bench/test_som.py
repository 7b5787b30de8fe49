"""Self-organising maps of 20 x 20 units, beside the peers and the plain-Python reference."""

import math
from functools import cache

import numpy as np
import pytest

from fastrbm import SOM, datasets
from tests.reference import som as reference

SHAPE = (20, 20)
EPOCHS, RADIUS, FINAL_RADIUS = 10, 5.0, 0.6
# The peers' exponential schedules reach their end one epoch after the last.
RADIUS_AFTER = RADIUS * (FINAL_RADIUS / RADIUS) ** (EPOCHS / (EPOCHS - 1))
STEPS = {"MNIST": 20_000, "16 features": 500_000}


@cache
def clusters():
    """A million rows of 16 features: unit noise around 20 centres of spread 3."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10**6, 16), np.float32)
    return X + 3 * rng.standard_normal((20, 16), np.float32)[rng.integers(20, size=len(X))]


@cache
def mnist(folder):
    return datasets.load_mnist(folder)[0] / np.float32(255)


@pytest.fixture(params=["MNIST", "16 features"])
def data(request, public_data):
    return request.param, mnist(public_data("mnist")) if request.param == "MNIST" else clusters()


def errors_on(X):
    def describe(codebook):
        som, rows = SOM.from_codebook(np.asarray(codebook), SHAPE), X[:100_000]
        return f"QE {som.quantization_error(rows):.3f}, TE {som.topographic_error(rows):.3f}"

    return describe


def batch_fastrbm(X):
    som = SOM(SHAPE, n_iter=EPOCHS, radius=RADIUS, final_radius=FINAL_RADIUS)
    som.fit_predict(X)  # fastersom's fit labels the rows too
    return som.cluster_centers_


def batch_fastersom(X):
    som = pytest.importorskip("fastersom").SOM(*SHAPE, EPOCHS, RADIUS, RADIUS_AFTER, random_state=0)
    return som.fit(X).weights_


def batch_xpysom(X):
    som = pytest.importorskip("xpysom").XPySom(
        *SHAPE, X.shape[1], RADIUS, RADIUS_AFTER, std_coeff=1, random_seed=0, xp=np
    )
    som.train(X, EPOCHS)
    return som.get_weights()


def batch_somoclu(X):
    som = pytest.importorskip("somoclu").Somoclu(*SHAPE, compactsupport=False, std_coeff=1)
    som.train(X, EPOCHS, RADIUS, FINAL_RADIUS, "exponential")
    return som.codebook


def batch_minisom(X):
    som = pytest.importorskip("minisom").MiniSom(*SHAPE, X.shape[1], RADIUS, 1, random_seed=0)
    som.train_batch_offline(X, EPOCHS)
    return som.get_weights()


BATCH = {
    "fastrbm": batch_fastrbm,
    "fastersom": batch_fastersom,
    "XPySom": batch_xpysom,
    "somoclu": batch_somoclu,
    "MiniSom": batch_minisom,
}
SHARES = {"XPySom": 5, "somoclu": 60, "MiniSom": 600}  # slow peers are timed on one row in so many


@pytest.mark.parametrize("who", BATCH)
def test_batch(race, data, who):
    name, X = data
    share = SHARES.get(who, 1)
    race(
        f"Batch, {name}, 10 epochs",
        who,
        lambda: BATCH[who](X[: len(X) // share]),
        quality=errors_on(X) if share == 1 else lambda _: f"from 1/{share} of the rows",
        rounds={"fastrbm": 5, "fastersom": 2}.get(who, 1),
        warm_up=lambda: BATCH[who](X[: 3000 // share]),
        scale=share,
    )


# numbasom's schedule is fixed: a rate from 0.1 to 0.1 / e, and a radius from 10 to 1 that bounds a
# nearly flat neighbourhood. A Gaussian of half that radius spreads about as far. Its end trades one
# error for the other, so it is set, for each width of the rows, to where both are numbasom's.
MATCHING_END = {784: 0.55, 16: 0.65}


def online_fastrbm(X):
    end = MATCHING_END[X.shape[1]]
    som = SOM(SHAPE, algorithm="online", n_iter=1, radius=5, final_radius=end, random_state=0)
    som.set_params(learning_rate=0.1, final_learning_rate=0.1 / math.e)
    som.set_params(learning_rate_decay="exponential")
    return som.fit(X).cluster_centers_


def online_numbasom(X):
    return pytest.importorskip("numbasom").SOM(SHAPE).train(X, len(X))


def online_minisom(X):
    som = pytest.importorskip("minisom").MiniSom(*SHAPE, X.shape[1], 5, 0.1, random_seed=0)
    som.train(X, len(X), random_order=True)
    return som.get_weights()


ONLINE = {"fastrbm": online_fastrbm, "numbasom": online_numbasom, "MiniSom": online_minisom}


@pytest.mark.parametrize("who", ONLINE)
def test_online(race, data, who):
    name, X = data
    rows = X[: STEPS[name] // (20 if who == "MiniSom" else 1)]  # a step takes it far longer
    race(
        f"Online, {name}, a step",
        who,
        lambda: ONLINE[who](rows),
        quality=None if who == "MiniSom" else errors_on(X),
        rounds=5 if who == "fastrbm" else 1 if name == "MNIST" else 2,
        warm_up=lambda: ONLINE[who](X[:50]),
        scale=1 / len(rows),
    )


def numpy_winners(X, codebook, chunk=2048):
    doubled = np.ascontiguousarray(-2 * codebook.T, np.float32)
    lengths = (codebook**2).sum(axis=1).astype(np.float32)
    winners, scores = np.empty(len(X), np.int64), np.empty((chunk, len(codebook)), np.float32)
    for start in range(0, len(X), chunk):
        rows = X[start : start + chunk]
        block = np.matmul(rows, doubled, out=scores[: len(rows)])
        block += lengths
        block.argmin(axis=1, out=winners[start : start + chunk])
    return winners


@pytest.mark.parametrize("who", ["fastrbm", "NumPy"])
def test_predict(race, data, who):
    name, X = data
    som = SOM(SHAPE, n_iter=EPOCHS).fit(X)
    exact = som.transform(X[:20_000]).argmin(axis=1)
    race(
        f"predict, {name}",
        who,
        lambda: som.predict(X) if who == "fastrbm" else numpy_winners(X, som.cluster_centers_),
        quality=lambda winners: f"{(winners[:20_000] != exact).sum()} of 20,000 wrong",
        rounds=10 if who == "fastrbm" else 5,
    )


@pytest.mark.parametrize("who", ["fastrbm", "reference"])
@pytest.mark.parametrize("work", ["search", "batch epoch", "online epoch"])
def test_reference(race, work, who):
    X, start = clusters()[:300].astype(float), clusters()[300:400].astype(float)
    rows, units, h = X.tolist(), start.tolist(), reference.neighborhood_function((10, 10))
    som = SOM.from_codebook(start, (10, 10), init=start, n_iter=1, radius=2, final_radius=2)
    som.set_params(algorithm="online" if work == "online epoch" else "batch")
    plain = {
        "search": lambda: [reference.winner(x, units) for x in rows],
        "batch epoch": lambda: reference.batch_epoch(rows, units, h, 2),
        "online epoch": lambda: reference.online_steps(rows, units, h, [0.1] * 300, [2] * 300),
    }
    ours = som.predict if work == "search" else som.fit
    run = plain[work] if who == "reference" else lambda: ours(X)
    race(f"Small {work}: 300 x 16, 100 units", who, run, rounds=2 if who == "reference" else 20)
