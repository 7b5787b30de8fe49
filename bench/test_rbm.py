"""The binary RBM beside scikit-learn, PyTorch, tuned NumPy and the plain-Python reference."""

from functools import cache

import numpy as np
import pytest
from sklearn.neural_network import BernoulliRBM

from bench.rbm_peers import NumpyRBM, TorchRBM, fresh
from fastrbm import RBM
from fastrbm.datasets import load_mnist
from tests.reference import rbm as reference

PEERS = {"NumPy": NumpyRBM, "PyTorch": TorchRBM}
CONTENDERS = ["fastrbm", "scikit-learn", *PEERS]
RATE, N_EPOCHS = 0.05, 5


@cache
def images(kind):
    """Shuffled training rows and some test rows, as float32."""
    split = load_mnist()
    train = split.X_train[np.random.default_rng(0).permutation(60_000)]
    convert = {
        "binary": lambda X: X > 127,
        "grey": lambda X: X / np.float32(255),
        "dense": lambda X: (X + np.float32(64)) / 384,
    }[kind]
    return [convert(X).astype(np.float32) for X in (train, split.X_test[:1000])]


@cache
def trained():
    model = RBM(500, batch_size=100, learning_rate=RATE, n_iter=N_EPOCHS, random_state=0)
    return model.fit(images("binary")[0])


def converted(model, kind):
    """The same machine as an RBM or a BernoulliRBM."""
    if hasattr(model, "components_"):
        arrays = model.components_.T, model.intercept_visible_, model.intercept_hidden_
    else:
        arrays = model.weights, model.visible_bias, model.hidden_bias
    arrays = [np.array(np.asarray(array), np.float32) for array in arrays]
    if kind in PEERS.values():
        return kind(*arrays)
    other = kind(len(arrays[2]))
    other.components_ = arrays[0].T
    other.intercept_visible_, other.intercept_hidden_ = arrays[1:]
    return other


def contender(who):
    if who == "PyTorch":
        pytest.importorskip("torch")
    return {"fastrbm": RBM, "scikit-learn": BernoulliRBM, **PEERS}[who]


@pytest.mark.parametrize("who", CONTENDERS)
@pytest.mark.parametrize(
    ("kind", "n_hidden", "batch_size"),
    [("binary", 500, 100), ("binary", 256, 10), ("grey", 500, 100), ("dense", 500, 100)],
)
def test_fit(race, kind, n_hidden, batch_size, who):
    (X, X_test), model = images(kind), contender(who)

    def fit(X=X):
        if who in PEERS:
            return fresh(model, X, n_hidden).fit(X, batch_size, RATE, N_EPOCHS)
        return model(n_hidden, batch_size=batch_size, learning_rate=RATE, n_iter=N_EPOCHS).fit(X)

    race(
        f"RBM fit, {kind} MNIST, {n_hidden} hidden, batch {batch_size}",
        who,
        fit,
        quality=lambda fitted: f"PL {converted(fitted, RBM).score(X_test):.1f}",
        rounds=1 if who == "scikit-learn" else 2,
        warm_up=lambda: fit(X[:200]),
    )


@pytest.mark.parametrize("who", CONTENDERS)
def test_gibbs(race, who):
    model, start = converted(trained(), contender(who)), images("binary")[1]

    def run():
        if who != "scikit-learn":
            return model.gibbs(start, 50)
        states = start
        for _ in range(50):
            states = model.gibbs(states.astype(np.float32))
        return states

    def quality(states):
        return f"{np.asarray(states).mean():.1%} on"

    race("RBM gibbs, 1,000 chains x 50 steps", who, run, quality=quality)


@pytest.mark.parametrize("who", CONTENDERS)
def test_transform(race, who):
    model, X = converted(trained(), contender(who)), images("binary")[0]

    def quality(means):
        return f"mean {np.asarray(means).mean():.4f}"

    race("RBM transform, binary MNIST", who, lambda: model.transform(X), quality=quality, rounds=5)


@pytest.mark.parametrize("who", ["fastrbm", "plain Python"])
def test_reference(race, who):
    X = images("binary")[0][:100, 300:400]
    model = RBM(32, batch_size=10, n_iter=0).fit(X)
    machine = reference.Machine.of(model)
    runs = {
        "fastrbm": lambda: model.partial_fit(X),
        "plain Python": lambda: reference.train(machine, X.tolist(), 10, 0.1),
    }
    race("RBM epoch, 100 x 100, 32 hidden", who, runs[who])
