import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastrbm import RBM, load
from fastrbm._core.parameters import DivergenceError
from fastrbm.boltzmann import cluster as spread
from fastrbm.datasets import load_mnist

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
rng = np.random.default_rng(0)
LABELS = np.arange(4000) // 1000  # sorted, so that each block holds one class
X = (rng.random((4, 12)) < 0.5)[LABELS] ^ (rng.random((4000, 12)) < 0.1)
GAPS = np.where(rng.random(X.shape) < 0.1, np.nan, X)
LETTERS = np.where(X, "A", "B")
LETTERS[-1, 0] = "Z"  # which one block alone has


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(spread, "MIN_ROUNDS", 1)


def new_rbm(**params):
    return RBM(6, n_iter=6, batch_size=40, random_state=0).set_params(**params)


def in_blocks(rows):
    return da.from_array(rows, chunks=((1000, 0, 999, 1, 2000), 5))


@pytest.mark.parametrize(
    ("rows", "test", "params"),
    [
        (X, X, {}),
        (X, X, {"method": "pt", "n_temperatures": 3}),
        (2 * X - 1, 2 * X - 1, {"optimizer": "adam"}),
        (GAPS, X, {"momentum": 0.5}),
        (LETTERS, LETTERS, {}),
        (*[1e6 + X + rng.normal(0, 0.2, X.shape)] * 2, {"visible": "gaussian"}),
    ],
    ids=["binary", "tempered", "spin", "gaps", "letters", "gaussian"],
)
def test_workers_learn_as_much_as_one_machine(client, rows, test, params):
    start, alone, shared = (
        rbm.log_likelihood(test).value
        for rbm in (
            new_rbm(n_iter=0, **params).fit(rows),
            new_rbm(**params).fit(rows),
            new_rbm(**params).fit(in_blocks(rows)),
        )
    )
    assert shared - start > 0.85 * (alone - start) > 1


def test_weights_count_across_the_blocks(client):
    weights = np.array([0, 1e200, 1e200, 1e203])[LABELS]
    rbm = new_rbm().fit(in_blocks(X), sample_weight=weights)
    assert rbm.n_rows_seen_ == 3000
    assert_allclose(rbm.sample(2000).mean(axis=0), X[3000:].mean(axis=0), atol=0.05)


def test_frames_and_sparse_blocks_give_the_same_machine(client):
    data = da.from_array(X.astype(np.float32), chunks=(2000, -1))
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcdefghijkl")), chunksize=2000)
    plain, named, stored = (
        new_rbm(n_iter=1).fit(given) for given in (data, frame, data.map_blocks(sparse.csr_array))
    )
    assert_array_equal(named.components_, plain.components_)
    assert_array_equal(stored.components_, plain.components_)
    assert named.feature_names_in_[0] == "a"
    assert named.set_params(warm_start=True).fit(frame).n_iter_ == 2


def disturb(monkeypatch, action):
    """Call `action` before the third round."""
    plain = spread.SpreadRun.round

    def disturbed(run, state, *rest):
        if state.n_updates == 2 * run.batches.n_batches:
            monkeypatch.setattr(spread.SpreadRun, "round", plain)
            action()
        return plain(run, state, *rest)

    monkeypatch.setattr(spread.SpreadRun, "round", disturbed)


def test_an_interrupted_fit_ends_as_it_would_have(client, monkeypatch, tmp_path):
    params, path = {"n_iter": 4, "momentum": 0.5, "n_chains": 30}, tmp_path / "rbm.npz"
    whole = new_rbm(**params).fit(in_blocks(X))
    assert len(whole.h_samples_) == 2 * 30
    disturb(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        new_rbm(**params).fit(in_blocks(X), checkpoint=path)
    resumed = load(path)
    assert resumed.n_iter_ == 2
    resumed.set_params(warm_start=True).fit(in_blocks(X))
    assert_array_equal(resumed.components_, whole.components_)


def test_a_fit_outlives_a_worker(client, monkeypatch):
    whole, victim = new_rbm(n_iter=4).fit(in_blocks(X)), min(client.run(os.getpid).values())
    disturb(monkeypatch, lambda: os.kill(victim, signal.SIGTERM))
    rbm = new_rbm(n_iter=4).fit(in_blocks(X))
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert_array_equal(rbm.components_, whole.components_)


def test_refusals_name_the_cause_and_keep_the_model(client):
    rbm, broken = new_rbm(n_iter=1).fit(X), X.astype(float)
    before, broken[2005, 3] = rbm.components_, 255
    with pytest.raises(ValueError, match=r"(?s)row 5, column 3.*rows 2000 and on"):
        rbm.fit(in_blocks(broken))
    with pytest.raises(ValueError, match="Spin units"):
        rbm.fit(in_blocks(np.vstack([X[:2000], 2 * X[2000:] - 1])))
    with pytest.raises(ValueError, match="not zero"):
        rbm.fit(in_blocks(X), sample_weight=np.zeros(4000))
    with pytest.raises(DivergenceError):
        rbm.set_params(learning_rate=1e6).fit(in_blocks(X))
    with pytest.raises(ValueError, match="needs X_val"):
        rbm.set_params(early_stopping=True).fit(in_blocks(X))
    assert rbm.components_ is before


def test_with_no_client_the_fit_is_that_of_the_array():
    assert_array_equal(new_rbm().fit(in_blocks(X)).components_, new_rbm().fit(X).components_)


@pytest.mark.slow
def test_workers_are_within_a_nat_of_one_machine_on_mnist(client, public_data, monkeypatch):
    monkeypatch.undo()
    split = load_mnist(public_data("mnist"))
    rows, test = split.X_train > 127, split.X_test > 127
    alone, shared = (
        np.mean([RBM(16, random_state=s).fit(data).log_likelihood(test).value for s in range(8)])
        for data in (rows, da.from_array(rows, chunks=10_000).persist())
    )
    print(f"one machine {alone:.2f}, two workers {shared:.2f}")
    assert shared > alone - 1


def test_runs_of_ais_on_workers_are_the_very_same(client):
    estimates = [
        new_rbm(n_components=30).fit(X).log_partition("ais", n_steps=200, client=where)
        for where in (None, client)
    ]
    assert estimates[0].value == estimates[1].value
    assert estimates[0].stderr == estimates[1].stderr
