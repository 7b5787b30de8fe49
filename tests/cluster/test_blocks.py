import os

import numpy as np
import pytest
from scipy import sparse

from fastrbm import SOM
from fastrbm._core.cluster import Blocks, shares, spread
from tests.contract.cases import ModelCase, collect

da = pytest.importorskip("dask.array")
futures_of = pytest.importorskip("distributed").futures_of
X = np.random.default_rng(0).random((100, 5))


def test_runs_come_back_in_order_from_every_worker(client):
    counted = []
    parts = spread(client, lambda *runs: (range(*runs), os.getpid()), 41, counted.append, 16)
    assert [runs for runs, _ in parts] == [range(16), range(16, 41)]
    assert len({os.getpid(), *(process for _, process in parts)}) == 3
    assert sum(counted) == 41
    assert shares(client, 1) == [(0, 1)]
    assert spread(None, range, 41) == [range(41)]


def test_a_workers_exception_reaches_the_caller(client):
    with pytest.raises(ZeroDivisionError):
        spread(client, lambda start, stop: 1 / start, 2)
    with pytest.raises(TypeError, match="client must be"):
        spread("a name", range, 2)


@pytest.mark.parametrize("on_workers", [True, False])
@pytest.mark.parametrize("kind", ["ragged", "filtered", "frame"])
def test_blocks_add_up(request, on_workers, kind):
    if on_workers:
        request.getfixturevalue("client")
    data = da.from_array(X, chunks=((0, 3, 0, *[8] * 12, 1), 2))
    if kind == "filtered":
        data = data[data[:, 0] >= 0]
    elif kind == "frame":
        data = data.rechunk((9, -1)).to_dask_dataframe(columns=list("abcde"))
    blocks, model = Blocks(data, X[:, 0]), SOM()
    total = blocks.total(lambda block, weights, power: weights @ block**power, 2)
    np.testing.assert_allclose(total, X[:, 0] @ X**2)
    places = blocks.each(lambda block, weights, start: (start, len(block)), own=blocks.starts)
    assert places == list(zip(blocks.starts, blocks.sizes, strict=True))
    blocks.check_columns(model, reset=True)
    assert model.n_features_in_ == 5
    assert hasattr(model, "feature_names_in_") == (kind == "frame")


def test_shuffled_blocks_hold_every_row_once_on_separate_workers(client):
    numbers = np.arange(101.0)
    blocks = Blocks(da.from_array(numbers[:, None], chunks=((1, 49, 51), 1)), numbers).shuffled(
        2, 0
    )
    rows, weights = zip(*blocks.each(lambda x, w: (x[:, 0], w)), strict=True)
    assert (
        len({holder for (holder, *_) in client.who_has(futures_of(blocks._blocks)).values()}) == 2
    )
    assert list(map(len, rows)) == blocks.sizes == [51, 50]
    np.testing.assert_array_equal(np.sort(np.concatenate(rows)), numbers)
    np.testing.assert_array_equal(np.concatenate(rows), np.concatenate(weights))
    assert all(30 < hand[:25].mean() < 70 for hand in rows)


@pytest.mark.parametrize("case", collect(ModelCase), ids=str)
def test_every_model_answers_block_by_block(client, case):
    rows, y = case.data(60)
    model = case.make().fit(rows, y)
    data = da.from_array(rows, chunks=((0, 25, 35), 8))
    for name in set(model.ROW_METHODS) - {"inverse_transform"}:
        if hasattr(model, name):
            lazy, whole = getattr(model, name)(data), getattr(model, name)(rows)
            assert isinstance(lazy, da.Array)
            assert (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
            np.testing.assert_allclose(lazy.compute(), whole, rtol=1e-4, atol=1e-5)


def test_a_lazy_answer_is_that_of_the_model_as_it_was():
    model = SOM((2, 3)).fit(X)
    lazy, winners = model.predict(X=da.from_array(X, chunks=30)), model.predict(X)
    model.cluster_centers_[:] = 0
    np.testing.assert_array_equal(lazy.compute(), winners)


def test_sparse_blocks_and_frames():
    model, data = SOM((2, 3)).fit(X), da.from_array(X, chunks=30)
    lazy = model.predict(data.map_blocks(sparse.csr_array))
    np.testing.assert_array_equal(lazy.compute(), model.predict(X))
    frame = data.to_dask_dataframe(columns=list("abcde"))
    model.fit(frame.compute())
    np.testing.assert_array_equal(model.transform(frame), model.transform(frame.compute()))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])


def test_errors_name_the_block():
    model, broken = SOM((2, 3)).fit(X), X.copy()
    broken[64, 1] = np.inf
    with pytest.raises(ValueError, match=r"(?s)row 4, column 1.*rows 60 and on"):
        model.predict(da.from_array(broken, chunks=30)).compute()
    with pytest.raises(ValueError, match="4 features"):
        model.predict(da.from_array(X[:, :4]))
    with pytest.raises(ValueError, match="no rows"):
        model.predict(da.from_array(X[:0]))


def test_a_lazy_answer_keeps_its_data_on_the_workers(client):
    model, data = SOM((2, 3)).fit(X), da.from_array(X, chunks=(30, 2))
    lazy = model.predict(data.persist())
    of_frame = model.predict(data.to_dask_dataframe().persist())
    client.submit(abs, 0).result()  # a round trip, in which unused data would be dropped
    np.testing.assert_array_equal(lazy.compute(), model.predict(X))
    np.testing.assert_array_equal(of_frame.compute(), model.predict(X))
