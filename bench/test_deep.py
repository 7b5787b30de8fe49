"""The deep autoencoder and the deep Boltzmann machine on MNIST."""

from functools import cache

import numpy as np
import pytest

from bench import deep_races
from fastrbm import DBM, DeepAutoencoder
from fastrbm.datasets import load_mnist
from tests.reference import deep as reference


@pytest.fixture(scope="module")
def images(public_data):
    return load_mnist(public_data("mnist")).X_train[:10_000] / np.float32(255)


@pytest.fixture(scope="module")
def autoencoder(images):
    model = DeepAutoencoder((1000, 500, 250, 30), pretrain_iter=5, max_iter=1, random_state=0)
    return model.set_params(batch_size=200).fit(images)


@pytest.fixture(scope="module")
def dbm(images):
    return DBM((500, 1000), n_iter=5, batch_size=100, random_state=0).fit(images > 0.5)


@pytest.mark.parametrize(("method", "who"), deep_races.AUTOENCODER)
def test_autoencoder(race, autoencoder, images, method, who):
    title = "10,000 grey digits, 784-1000-500-250-30"
    deep_races.race_autoencoder(race, title, autoencoder, images, method, who)


@pytest.mark.parametrize(("method", "who"), deep_races.DBM)
def test_dbm(race, dbm, images, method, who):
    X = (images > 0.5).astype(np.float32)
    deep_races.race_dbm(race, "10,000 binary digits, 784-500-1000", dbm, X, method, who)


@cache
def small_dbm():
    X = np.random.default_rng(0).random((50, 40)) < 0.3
    return X, DBM((30, 20), mean_field_iter=5, mean_field_tol=0, random_state=0).fit(X)


@pytest.mark.parametrize("who", ["fastrbm", "reference"])
def test_mean_field_beside_the_reference(race, who):
    X, model = small_dbm()
    arrays = model.coefs_, model.intercepts_, model.activities_
    lists = [[array.tolist() for array in each] for each in arrays]
    runs = {
        "fastrbm": lambda: model.transform(X),
        "reference": lambda: [reference.mean_field(*lists, row, 5)[-1] for row in X.tolist()],
    }
    deep_races.timed(race, "Mean field in plain Python: 50 rows, 40-30-20", who, runs[who])
