"""Networks, regressions and the perceptron beside scikit-learn and PyTorch."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn import neural_network

import fastrbm
from fastrbm.datasets import load_mnist

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LIBRARIES = {"fastrbm": fastrbm, "scikit-learn": neural_network}


@pytest.fixture(scope="module")
def mnist(public_data):
    X, y, X_test, y_test = load_mnist(public_data("mnist"))
    return X / np.float32(255), y, X_test / np.float32(255), y_test


def torch_network(sizes, activation):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    unit = {"relu": torch.nn.ReLU, "logistic": torch.nn.Sigmoid, "tanh": torch.nn.Tanh}[activation]
    layers = [part for shape in pairwise(sizes) for part in (torch.nn.Linear(*shape), unit())]
    return torch.nn.Sequential(*layers[:-1])


def torch_epoch(X, y, hidden, activation, batch_size):
    torch = pytest.importorskip("torch")
    network = torch_network((X.shape[1], *hidden, 10), activation)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    X, y = torch.from_numpy(X), torch.from_numpy(y).long()
    for batch in torch.randperm(len(X)).split(batch_size):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(X.index_select(0, batch)), y[batch]).backward()
        optimizer.step()
    return lambda X: network(torch.from_numpy(X)).argmax(1).numpy()


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch", "scikit-learn"])
@pytest.mark.parametrize(
    ("hidden", "activation", "batch_size"),
    [((100,), "relu", 200), ((500, 500, 2000), "relu", 100), ((500, 500, 2000), "logistic", 100)],
    ids=["shallow", "deep", "deep-logistic"],
)
def test_mnist_epoch(race, mnist, who, hidden, activation, batch_size):
    X, y, X_test, y_test = mnist
    deep = len(hidden) > 1
    n_rows = 10_000 if deep and who == "scikit-learn" else len(X)  # a sixth, and timed as six

    def fit(n_rows=n_rows):
        if who == "PyTorch":
            return torch_epoch(X[:n_rows], y[:n_rows], hidden, activation, batch_size)
        model = LIBRARIES[who].MLPClassifier(
            hidden, activation, solver="adam", batch_size=batch_size, max_iter=1, random_state=0
        )
        return model.fit(X[:n_rows], y[:n_rows]).predict

    race(
        f"MLP 784-{'-'.join(map(str, hidden))}-10, {activation}, batch {batch_size}, MNIST epoch",
        who,
        fit,
        quality=lambda predict: f"test error {np.mean(predict(X_test) != y_test):.1%}",
        rounds=1 if deep else 3,
        warm_up=lambda: fit(1000),
        scale=len(X) / n_rows,
    )
