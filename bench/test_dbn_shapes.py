"""Deep belief networks on shapes that nothing was tuned to."""

from functools import cache, partial

import numpy as np
import pytest

from bench.deep_races import peers, timed
from bench.test_deep_shapes import CASES, rows
from fastrbm import DBN, DBNClassifier

dbn_peers = pytest.importorskip("bench.dbn_peers")
PEERS = {"NumPy": peers.NumpyLayers, "PyTorch": peers.TorchLayers}
each_case = pytest.mark.parametrize("case", CASES, ids=str)


def whole_batches(case):
    """The rows, and three classes that a plane separates."""
    X = rows(case)[: case.n_rows // case.batch_size * case.batch_size]
    fields = np.asarray(X @ np.random.default_rng(0).normal(size=(X.shape[1], 3)))
    return X, (fields - fields.mean(axis=0)).argmax(axis=1)


@cache
def trained(case):
    return DBN(case.sizes[1:], pretrain_iter=2, random_state=0).fit(rows(case)[:20_000])


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
@each_case
def test_fit(race, case, who):
    (X, y), size = whole_batches(case), case.batch_size
    recipe = {"pretrain_iter": 2, "max_iter": 2, "rbm_params": {"batch_size": size}}
    model = DBNClassifier(case.sizes[1:], batch_size=size, random_state=0, **recipe)

    def fit():
        return model.fit(X, y) if who == "fastrbm" else dbn_peers.TorchDBN(model).fit(X, y, size)

    row = f"DBNClassifier.fit: {case}"
    race(row, who, fit, quality=lambda fitted: f"{fitted.score(X, y):.3f}", rounds=2)


@pytest.mark.parametrize("who", ["fastrbm", "NumPy", "PyTorch"])
@each_case
def test_transform(race, case, who):
    model, X = trained(case), rows(case)
    run = PEERS[who](*model._recognition_layers()).outputs if who in PEERS else model.transform
    timed(race, f"DBN.transform: {case}", who, lambda: run(X))


@pytest.mark.parametrize("who", ["fastrbm", "NumPy", "PyTorch"])
@each_case
def test_inverse_transform(race, case, who):
    model = trained(case)
    means, rbms = model.transform(rows(case)), model.rbms_[::-1]
    layers = [rbm.components_.copy() for rbm in rbms], [rbm.intercept_visible_ for rbm in rbms]
    run = PEERS[who](*layers).outputs if who in PEERS else model.inverse_transform
    timed(race, f"DBN.inverse_transform: {case}", who, lambda: run(means))


@pytest.mark.parametrize("who", ["fastrbm", "PyTorch"])
@each_case
def test_sample(race, case, who):
    """Plain Gibbs chains. By default fastrbm tempers them, which no peer does."""
    model = trained(case)
    sample = partial(DBN.sample, n_temperatures=1) if who == "fastrbm" else dbn_peers.sample
    timed(race, f"DBN.sample, 100 x 200 steps: {case}", who, lambda: sample(model, 100, 200))
