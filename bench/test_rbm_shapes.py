"""Every method of the RBM, on shapes that its kernels were not tuned on."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.rbm_peers import fresh
from bench.test_rbm import PEERS, contender, converted
from fastrbm import RBM

LAYOUTS = {
    "float64": lambda X: X.toarray().astype(float),
    "float32": lambda X: X.toarray().astype(np.float32),
    "grey": lambda X: X.toarray() * np.random.default_rng(0).random(X.shape, np.float32),
    "uint8": lambda X: X.toarray().astype(np.uint8),
    "CSR": lambda X: X.astype(np.float32),
    "DataFrame": lambda X: pd.DataFrame(X.toarray().astype(float)).add_prefix("x"),
}
SHAPES = [  # rows, features, density, layout, hidden units, batch size
    (100, 7, 0.5, "float64", 5, 10),
    (100, 333, 0.1, "DataFrame", 256, 20),
    (2000, 61, 0.3, "uint8", 33, 1),
    (1_000_000, 7, 0.5, "uint8", 13, 500),
    (40_000, 101, 0.9, "float32", 150, 2000),
    (10_000, 333, 1.0, "grey", 77, 50),
    (4000, 1003, 0.02, "float64", 1100, 200),
    (2000, 20_000, 0.001, "CSR", 100, 40),
    (200, 20_000, 0.3, "uint8", 300, 25),
]
every_shape = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "-".join(map(str, shape)))
everyone = pytest.mark.parametrize("who", ["fastrbm", "scikit-learn", *PEERS])


@cache
def data(shape):
    n_rows, n_features, density, layout, *_ = shape
    return LAYOUTS[layout](
        sparse.random_array((n_rows, n_features), density=density, rng=0).tocsr() > 0
    )


def float32(X):
    """What NumPy and PyTorch must make of the data first, within their time."""
    return X.toarray() if sparse.issparse(X) else np.ascontiguousarray(X, np.float32)


def title(method, shape):
    n_rows, n_features, density, layout, n_hidden, _ = shape
    return f"{method}: {n_rows:,} x {n_features:,} {layout}, {density:.1%} on, {n_hidden} hidden"


def machine(shape, who):
    rbm = RBM(shape[4], n_iter=0, random_state=0).fit(data(shape)[:100])
    return rbm if who == "fastrbm" else converted(rbm, contender(who))


def timed(race, row, who, run):
    race(row, who, run, warm_up=run, settle=0.15, rounds=3)


@everyone
@every_shape
def test_fit(race, shape, who):
    X, (*_, n_hidden, batch_size), kind = data(shape), shape, contender(who)
    n_epochs = 10 if shape[0] <= 100 else 1

    def fit():
        if who in PEERS:
            rows = float32(X)
            return fresh(kind, rows, n_hidden).fit(rows, batch_size, 0.05, n_epochs)
        return kind(n_hidden, batch_size=batch_size, learning_rate=0.05, n_iter=n_epochs).fit(X)

    timed(race, f"{title('fit', shape)}, batch {batch_size:,}", who, fit)


@pytest.mark.parametrize("who", ["fastrbm", "scikit-learn"])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[5], SHAPES[6]], ids=str)
def test_partial_fit(race, shape, who):
    batch = data(shape)[: shape[5]]
    model = contender(who)(shape[4], batch_size=shape[5], learning_rate=0.01)
    timed(race, title("partial_fit", (shape[5], *shape[1:])), who, lambda: model.partial_fit(batch))


@everyone
@pytest.mark.parametrize("method", ["transform", "gibbs"])
@every_shape
def test_inference(race, shape, method, who):
    X, model = data(shape), machine(shape, who)
    n_steps = (1,) if method == "gibbs" and who in PEERS else ()
    convert = float32 if who in PEERS else lambda X: X
    timed(race, title(method, shape), who, lambda: getattr(model, method)(convert(X), *n_steps))


@everyone
@pytest.mark.parametrize("method", ["transform", "gibbs"])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[5], SHAPES[6]], ids=str)
def test_one_row(race, shape, method, who):
    row, run = float32(data(shape)[:1]), getattr(machine(shape, who), method)
    n_steps = (1,) if method == "gibbs" and who in PEERS else ()
    timed(race, title(method, (1, *shape[1:])), who, lambda: run(row, *n_steps))


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
@pytest.mark.parametrize("method", ["free_energy", "inverse_transform", "sample"])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[4], SHAPES[6], SHAPES[8]], ids=str)
@pytest.mark.filterwarnings("ignore::fastrbm.MixingWarning")
def test_other_methods(race, shape, method, who):
    X, model = data(shape), machine(shape, who)
    hidden = machine(shape, "fastrbm").transform(X)
    ours = {
        "free_energy": lambda: model.free_energy(X),
        "inverse_transform": lambda: model.inverse_transform(hidden),
        "sample": lambda: model.sample(50, 100, n_temperatures=1),
    }
    theirs = {
        "free_energy": lambda: model.free_energy(float32(X)),
        "inverse_transform": lambda: model.down(model.torch.as_tensor(hidden)),
        "sample": lambda: model.gibbs(float32(X[:50]), 100),
    }
    timed(race, title(method, shape), who, (ours if who == "fastrbm" else theirs)[method])
