"""A deep belief network on MNIST, from the pixels to the classifier, beside PyTorch."""

import numpy as np
import pytest

from fastrbm import DBNClassifier
from fastrbm.cli.demo import MNIST_RECIPE
from fastrbm.datasets import load_mnist

peers = pytest.importorskip("bench.dbn_peers")


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
def test_mnist(race, public_data, who):
    """The demo's recipe, with a fifth of its epochs."""
    X, y, X_test, y_test = load_mnist(public_data("mnist"))
    X, X_test = X / np.float32(255), X_test / np.float32(255)
    epochs = {name: MNIST_RECIPE[name] // 5 for name in ("pretrain_iter", "max_iter")}
    model = DBNClassifier(**MNIST_RECIPE | epochs, random_state=0)

    def fit(n_rows=None):
        if who == "PyTorch":
            return peers.TorchDBN(model).fit(X[:n_rows], y[:n_rows], rbm_batch_size=100)
        return model.fit(X[:n_rows], y[:n_rows])

    race(
        f"DBN 784-500-500-2000-10, 3 x {model.pretrain_iter} + {model.max_iter} epochs",
        who,
        fit,
        quality=lambda fitted: f"test error {1 - fitted.score(X_test, y_test):.2%}",
        rounds=1,
        warm_up=lambda: fit(200),
    )
