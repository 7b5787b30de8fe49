import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastrbm._core.epochs import Batches
from fastrbm._core.rows import as_rows, check_row_weights, column_statistics
from fastrbm._native.layer import Source
from fastrbm._native.runtime import Rows, all_finite


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, lambda X: X[::-1][::-1, :]])
@pytest.mark.parametrize("n_columns", [1, 13, 700])
def test_statistics_equal_numpys(layout, n_columns):
    rng = np.random.default_rng(0)
    X = (1e6 + rng.normal(size=(40, n_columns))) * (rng.random((40, n_columns)) < 0.97)
    weights = rng.random(40) * (np.arange(40) > 3)
    rows = as_rows(layout(X))
    assert (rows.low, rows.high, rows.density) == (X.min(), X.max(), np.mean(X != 0))
    mean, variance, low, high = column_statistics(rows, weights)
    assert_allclose(mean, np.average(X, axis=0, weights=weights))
    assert_allclose(variance, np.average((X - mean) ** 2, axis=0, weights=weights))
    assert_array_equal([low, high], [X[4:].min(axis=0), X[4:].max(axis=0)])


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("shape", [(9000, 3), (30, 4001)])
def test_statistics_read_nothing_between_the_rows(dtype, shape):
    wider = np.full((shape[0], shape[1] + 2), 255 if dtype == "u1" else np.nan, dtype)
    X = wider[:, :-2]
    X[:] = np.random.default_rng(0).integers(3, size=shape)
    for each in X, X.copy():
        rows = as_rows(each)
        assert (rows.low, rows.high, rows.density) == (0, 2, np.mean(X != 0))
        expected = X.mean(0, float), X.var(0, float), X.min(axis=0), X.max(axis=0)
        assert_allclose(column_statistics(rows), expected)
    assert as_rows(X // 2).is_binary


def test_missing_and_masked_values_are_passed_over():
    X = np.ma.masked_equal([[1, 9], [3, 4]], 9)
    assert_array_equal(column_statistics(as_rows(X, allow_nan=True)).mean, [2, 4])
    with pytest.raises(ValueError, match="NaN at row 0, column 1"):
        as_rows(X)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, np.float64])
def test_kernel_types_are_read_in_place(dtype):
    X = np.eye(5, dtype=dtype)
    assert np.shares_memory(as_rows(X).data, X)
    assert as_rows(X).is_binary


def test_duplicates_in_a_sparse_matrix_add_up_and_stay_in_the_original():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert_array_equal(as_rows(X).data.toarray(), [[2, 5]])
    assert X.nnz == 3


@pytest.mark.usefixtures("isa")
def test_sparse_rows_pass_only_if_their_columns_are_in_range_and_rise():
    rng = np.random.default_rng(0)
    for _ in range(300):
        X = sparse.random_array((12, 9), density=rng.choice([0.1, 0.5]), format="csr", rng=rng)
        X.indices[rng.integers(X.nnz)] = rng.integers(-1, 10)
        lists = np.split(X.indices, X.indptr[1:-1])
        if all((np.diff(columns, prepend=-1, append=9) > 0).all() for columns in lists):
            assert Rows(X).n_stored == X.nnz
        else:
            with pytest.raises(ValueError, match="damaged"):
                Rows(X)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_a_damaged_sparse_matrix_is_refused(kind):
    X = kind(np.eye(3))
    X.indices[1] = 10**6
    with pytest.raises(ValueError, match=r"ind"):
        as_rows(X)


@pytest.mark.parametrize("weights", [[1, -1], [0, 0], [1, np.nan], [1]])
def test_bad_row_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        check_row_weights(weights, 2)


def test_batches_are_near_equal():
    (epoch,) = Batches(101, 100).epochs(1, np.random.default_rng(0))
    assert sorted(np.diff(epoch.bounds)) == [50, 51]
    assert sorted(epoch.order) == list(range(101))


@pytest.mark.usefixtures("always_threaded")
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_columns_and_strides_are_copied_into_rows(dtype):
    values = np.asfortranarray(np.random.default_rng(0).integers(200, size=(131, 19)), dtype)
    for X in values, values[::-1, ::2], values.T[:, ::-3]:
        copy = Source.of_rows(as_rows(X))
        for row in range(0, len(X), 13):
            total = np.zeros(X.shape[1])
            copy.add_rows(row, row + 1, np.ones(len(X), "f4"), total)
            assert (total == X[row]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("wrong", [np.nan, np.inf, -np.inf])
@pytest.mark.usefixtures("isa")
def test_a_value_that_is_not_finite_is_found_anywhere(dtype, wrong):
    for n in (1, 2, 7, 16, 33):
        values = np.resize([np.finfo(dtype).max, -0.0, np.finfo(dtype).min], n).astype(dtype)
        assert all_finite(values)
        for at in range(n):
            assert not all_finite(np.where(np.arange(n) == at, dtype(wrong), values))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (3, 11), (3, 40_001)])
@pytest.mark.usefixtures("isa")
def test_the_summary_counts_every_value(dtype, shape):
    X = np.random.default_rng(0).choice([0, 0, 1, 7], shape).astype(dtype)
    rows = as_rows(X)
    assert (rows.low, rows.high, rows.density) == (X.min(), X.max(), np.mean(X != 0))
    assert as_rows(np.minimum(X, 1)).is_binary
    assert not rows.is_binary
