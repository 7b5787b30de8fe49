import os
import signal
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastrbm import SOM
from fastrbm.som import _som

da = pytest.importorskip("dask.array")
X = np.random.default_rng(0).normal(size=(900, 5)) * [3, 2, 1, 1, 1]
CHUNKS = ((0, 100, 1, 399, 400), 3)


def assert_same_map(rows, chunks, weights=None, **params):
    som = SOM((4, 6), n_iter=3, random_state=0).set_params(**params)
    whole = som.fit(rows, sample_weight=weights).cluster_centers_
    som.fit(da.from_array(rows, chunks=chunks), sample_weight=weights)
    assert_allclose(som.cluster_centers_, whole, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "params",
    [{}, {"init": "sample", "metric": "cosine"}, {"shape": "auto", "topology": "hexagonal"}],
)
def test_workers_fit_the_map_of_one_machine(client, params):
    assert_same_map(X, CHUNKS, **params)


def test_the_start_is_drawn_from_the_same_rows_whatever_the_blocks():
    rows = np.random.default_rng(0).random((60_000, 2), np.float32)
    assert_same_map(rows, 7000, np.arange(60_000) % 3)


def test_blocks_may_differ_in_weights_and_missing_values(client):
    rows, weights = X.copy(), np.arange(900) % 4 * 1e200
    rows[101:500, 2], weights[:100] = np.nan, 0
    assert_same_map(rows, CHUNKS, weights)


def test_sparse_blocks_and_frames():
    data, whole = da.from_array(X, chunks=300), SOM(n_iter=2).fit(X).cluster_centers_
    for given in data.map_blocks(sparse.csr_array), data.to_dask_dataframe(columns=list("abcde")):
        som = SOM(n_iter=2).fit(given)
        assert_allclose(som.cluster_centers_, whole, rtol=1e-10, atol=1e-12)
    assert som.feature_names_in_.tolist() == list("abcde")


def test_errors_and_hits_add_up_over_the_blocks(client):
    som, weights = SOM().fit(X), np.arange(900) % 3
    for method in som.quantization_error, som.topographic_error, som.hit_counts:
        spread = method(da.from_array(X, chunks=CHUNKS), da.from_array(weights, chunks=250))
        assert_allclose(spread, method(X, weights))


def test_answers_for_rows_are_lazy():
    som, rows = SOM().fit(X).label_units(X, X[:, 0] > 0), X.copy()
    rows[::7, 1] = np.nan
    for method in som.grid_coordinates, som.impute, som.classify:
        assert_array_equal(method(da.from_array(rows, chunks=CHUNKS)).compute(), method(rows))


def test_no_more_than_a_sample_leaves_the_workers(client):
    data = da.random.default_rng(0).random((2_000_000, 8), chunks=(250_000, 8)).persist()
    tracemalloc.start()
    try:
        SOM(n_iter=2).fit(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.nbytes / 8


def test_a_fit_outlives_a_worker(client, monkeypatch):
    whole, update = SOM(n_iter=3).fit(X).cluster_centers_, _som.batch_update
    victim = min(client.run(os.getpid).values())

    def kill_and_update(codebook, sums, plan, epoch):
        if epoch == 0:
            os.kill(victim, signal.SIGTERM)
        return update(codebook, sums, plan, epoch)

    monkeypatch.setattr(_som, "batch_update", kill_and_update)
    som = SOM(n_iter=3).fit(da.from_array(X, chunks=100))
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert_allclose(som.cluster_centers_, whole, rtol=1e-10, atol=1e-12)


def test_refusals_name_the_cause():
    data, broken = da.from_array(X, chunks=300), X.copy()
    for train in SOM(algorithm="online").fit, SOM().partial_fit:
        with pytest.raises(ValueError, match="online rule"):
            train(data)
    with pytest.raises(ValueError, match="not zero"):
        SOM().fit(data, sample_weight=np.zeros(900))
    broken[604, 1] = 1e30
    with pytest.raises(ValueError, match=r"(?s)row 4, column 1.*rows 600 and on"):
        SOM().fit(da.from_array(broken, chunks=300))
