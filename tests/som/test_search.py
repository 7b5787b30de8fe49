"""Winners and distances against float64 brute force, through every part of the screen."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastrbm import SOM
from fastrbm._core.rows import as_rows
from fastrbm.som import _screen
from fastrbm.som._grid import Grid
from fastrbm.som._search import all_distances, find_winners, summed_error
from tests.reference import som as reference

METRICS = ["euclidean", "cosine", "manhattan"]


@pytest.fixture
def whole_screen(monkeypatch):
    """Give even a few rows a basis or groups."""
    for name in "ROWS_FOR_BASIS", "WORK_FOR_BASIS", "ROWS_FOR_GROUPS":
        monkeypatch.setattr(_screen, name, 0)


def line_of(codebook, **params):
    return SOM.from_codebook(codebook, (1, len(codebook)), **params)


def brute_force(X, codebook, metric):
    X = X.astype(float)[:, None]
    if metric == "cosine":
        X, units = np.nan_to_num(X), codebook * ~np.isnan(X)
        lengths = np.linalg.norm(X, axis=2) * np.linalg.norm(units, axis=2)
        return 1 - (X * units).sum(axis=2) / np.where(lengths > 0, lengths, 1)
    return np.linalg.norm(np.nan_to_num(X - codebook), 1 if metric == "manhattan" else 2, axis=2)


def assert_nearest(X, codebook, metric, given_as=None):
    truth = brute_force(X, codebook, metric)
    rows = as_rows(X if given_as is None else given_as, allow_nan=True)
    winners, floor = find_winners(rows, codebook, metric), 1e-14 * (metric == "cosine")
    blank = np.isnan(X).all(axis=1) | (metric == "cosine") & ~np.nan_to_num(X).any(axis=1)
    assert_array_equal(winners == -1, blank)
    kept, ranked = truth[~blank], np.sort(truth[~blank])
    assert_allclose(kept[np.arange(len(kept)), winners[~blank]], ranked[:, 0], 1e-13, floor)
    weights = np.random.default_rng(0).random(len(X))
    for emphasis in weights, 1 / np.maximum(np.nan_to_num(truth.min(axis=1)), 1e-9):
        expected = emphasis[~blank] @ ranked[:, 0], emphasis[~blank].sum()
        summed = summed_error(rows, codebook, metric, None, emphasis)
        assert_allclose(summed, expected, 1e-12, floor * expected[1])
    if len(codebook) > 1:
        grid, two = Grid((1, len(codebook))), np.argsort(kept)[:, :2]
        tied = np.isclose(ranked[:, 1], ranked[:, 2], 1e-13, floor) if len(codebook) > 2 else False
        weights[~blank] *= ~np.asarray(tied)
        expected = weights[~blank] @ ~grid.are_neighbors(*two.T)
        assert_allclose(summed_error(rows, codebook, metric, grid, weights)[0], expected, 1e-12)
    truth[np.isnan(X).all(axis=1)] = np.nan
    distances = all_distances(rows, codebook, metric, X.dtype)
    with np.errstate(over="ignore"):
        truth = truth.astype(X.dtype)
    rtol, floor = (1e-4, 2e-38) if X.dtype == np.float32 else (1e-12, 0)
    assert_allclose(distances, truth, rtol=rtol, atol=1e-14 if metric == "cosine" else floor)


@pytest.mark.usefixtures("isa", "whole_screen")
@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32))
def test_winners_and_distances_equal_brute_force_at_any_offset_and_scale(seed):
    rng = np.random.default_rng(seed)
    n_units, n_features = (
        rng.choice([1, 2, 9, 67, 90, 130]),
        rng.choice([1, 2, 3, 16, 21, 33, 99, 140, 531]),
    )
    dtype = rng.choice([np.float32, np.float64])
    span = rng.normal(size=(rng.choice([2, 12, 150]), n_features))
    codebook = rng.normal(size=(n_units, len(span))) @ span
    codebook += rng.normal(size=codebook.shape) * rng.choice([0, 1e-3, 0.2])
    codebook[rng.integers(n_units)] *= rng.choice([0, 1, 1, 1e6])

    # Rows near a unit, or all but halfway between two.
    first, second = codebook[rng.integers(n_units, size=(2, rng.choice([3, 45, 101])))]
    X = np.where(rng.random((len(first), 1)) < 0.5, first, (first + second) / 2)
    X += rng.normal(size=X.shape) * 10.0 ** rng.integers(-9, 2, (len(X), 1))
    X[rng.random(X.shape) < rng.choice([0, 0, 0, 1 / X.size, 0.3])] = np.nan
    offset = rng.choice([0, 1, 1e3, 1e6, 1e12]) * rng.normal(size=n_features)
    scale = 10.0 ** (rng.uniform(-40, 15) if dtype == np.float32 else rng.uniform(-90, 70))
    X, codebook = ((X + offset) * scale).astype(dtype), (codebook + offset) * scale
    assert_nearest(X, codebook, rng.choice([*METRICS, "euclidean"]))


@pytest.mark.usefixtures("isa", "whole_screen")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n_features", "n_iter"), [(2, 0), (5, 1), (5, 4), (130, 4)])
def test_winners_on_a_trained_map(metric, n_features, n_iter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, n_features)) + 5 * rng.normal(size=(6, n_features)).repeat(100, 0)
    X[:2] *= [[1e8], [0]]
    assert_nearest(X, SOM((11, 13), n_iter=n_iter).fit(X[2:]).cluster_centers_, metric)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_rows_wider_than_a_run_of_features(metric, dtype, density):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(35, 6001)) * (rng.random((35, 6001)) < density)).astype(dtype)
    codebook = (X[:5] + X[5:10]) / 2 + 1e-7 * rng.normal(size=(5, 6001))
    assert_nearest(X, codebook, metric)
    assert_nearest(X, codebook, metric, sparse.csr_array(X))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_features", [33, 256, 513])
def test_winners_where_every_rounding_to_words_errs_the_same_way(n_features):
    """All features of a row or a unit but one are equally large, so their errors add up."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], n_features)
    X, units = np.tile(signs, (2, 200, 1))
    X[:, 0] *= rng.uniform(1, 4, 200)
    units[:, 0] *= rng.uniform(1, 4, 200)
    assert_nearest(X, np.vstack([units[:20], -units[:20]]), "euclidean")


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_winners_of_very_sparse_rows(metric, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 400)) * (rng.random((60, 400)) < 0.008)
    codebook = X[rng.integers(60, size=37)] + rng.normal(size=(37, 400)) * 1e-9
    X[:, 0], codebook[:, 0] = X[:, 0] + offset, codebook[:, 0] + offset
    X[7] = 0
    assert_nearest(X, codebook, metric, sparse.csr_array(X))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0, 0.02, 0.25], ids=["no", "some features", "in bands"])
def test_sparse_rows_against_several_panels(metric, dtype, density):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(37, 701)) * (rng.random((37, 701)) < density)).astype(dtype)
    X[3], X[4, :400], X[5, 100:] = 0, 0, 0
    codebook = X[rng.integers(37, size=101)] / 2 + 0.05 * rng.normal(size=(101, 701))
    assert_nearest(X, codebook, metric, sparse.csr_array(X))


def test_distances_of_sparse_rows_whose_squares_underflow():
    X, codebook = np.eye(9, 50), np.random.default_rng(0).random((5, 50))
    distances = line_of(codebook * 1e-200).transform(sparse.csr_array(X * 1e-200))
    assert_allclose(distances * 1e200, brute_force(X, codebook, "euclidean"))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_features", [3, 19])
def test_distances_and_winners_equal_the_reference(metric, n_features):
    rng = np.random.default_rng(0)
    X, codebook = rng.normal(size=(13, n_features)), rng.normal(size=(21, n_features))
    X[3, 1] = np.nan
    som = line_of(codebook, metric=metric)
    expected = [[reference.distance(x, w, metric) for w in codebook] for x in X]
    assert_allclose(som.transform(X), expected, rtol=1e-12, atol=1e-14)
    assert som.predict(X).tolist() == [reference.winner(x, codebook, metric) for x in X]
    assert som.quantization_error(X) == pytest.approx(np.min(expected, axis=1).mean())


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    ("units", "rows", "winners"),
    [
        ([[0], [1], [1e6]], np.array([[0.0], [1.0]]), [0, 1]),
        ([[1000001], [1000000]], np.array([[1000000]], np.float32), [1]),
        ([[100], [200]], np.array([[200]], np.uint8), [1]),
        ([[0], [2], [2], [4]], np.array([[1.0], [2.0], [3.0]]), [0, 1, 1]),
        ([[0], [1e30]], np.array([[3e38], [-3e38]], np.float32), [1, 0]),
        ([[0], [1e-30]], np.array([[1e-20], [-1e-20]]), [1, 0]),
    ],
)
def test_winners_that_a_dot_product_gets_wrong(units, rows, winners, copies):
    assert line_of(units).predict(np.tile(rows, (copies, 1))).tolist() == winners * copies


def test_the_type_of_distances_does_not_depend_on_the_values():
    for given_type, expected in (np.uint8, "f4"), (bool, "f4"), ("f4", "f4"), (int, "f8"):
        assert line_of([[0], [1]]).transform(np.ones((9, 1), given_type)).dtype == expected


def test_the_codebook_may_be_edited():
    som, X = line_of([[0.0], [1.0]]), np.zeros((20, 1))
    assert not som.predict(X).any()
    som.cluster_centers_[0] = 5
    assert som.predict(X).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("shape", [(1, 3), (9, 3), (9, 300)])
def test_an_edited_codebook_must_be_finite(metric, value, shape):
    X = np.eye(*shape)
    for unit in 0, 6, 18:
        som = line_of(np.random.default_rng(0).random((19, shape[1])), metric=metric)
        som.cluster_centers_[unit, -1] = value
        for method in som.predict, som.transform, som.score, som.topographic_error:
            for rows in X, sparse.csr_array(X):
                with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
                    method(rows)
        with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
            som.u_matrix()


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match="row 1, column 0"):
        line_of([[0], [1]]).predict([[0], [1e200]])
    with pytest.raises(ValueError, match="unit 1"):
        line_of([[0], [1e200]])
    with pytest.raises(ValueError, match="scale it"):
        SOM().fit([[0], [1e-200]])


@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("whole_screen")
@pytest.mark.parametrize(
    ("n_rows", "n_features"), [(2, 3), (5, 3), (11_000, 9), (4100, 70), (77, 300)]
)
@pytest.mark.parametrize("method", ["predict", "transform", "score", "topographic_error"])
def test_the_search_itself_meets_bad_and_missing_values(n_rows, n_features, method, isa):
    rng = np.random.default_rng(0)
    codebook = rng.normal(size=(70, 2)) @ rng.normal(size=(2, n_features))
    X, run = codebook[rng.integers(70, size=n_rows)] + 0.1, getattr(line_of(codebook), method)
    for row in 0, n_rows - 1:
        changed = X.copy()
        for value, message in (-np.inf, "infinity"), (1e101, "beyond 1e.100"):
            changed[row, -1] = value
            with pytest.raises(ValueError, match=f"{message} at row {row}"):
                run(changed)
        changed[row, -1] = np.nan
        assert_allclose(run(changed), run(changed.view(np.memmap)), rtol=1e-12)


@pytest.mark.parametrize("dtype", [float, pd.SparseDtype(float, 0)], ids=str)
def test_the_values_of_a_frame_are_checked(dtype):
    som, X = line_of(np.eye(3, 8)), np.eye(9000, 8)
    X[1, 0] = np.nan
    assert_array_equal(som.predict(pd.DataFrame(X).astype(dtype)), som.predict(X))
    X[5, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at row 5"):
        som.predict(pd.DataFrame(X).astype(dtype))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 1e-4], ids=["by product", "by gaps"])
def test_wide_rows_keep_their_digits_whichever_way_the_trial_goes(spread, dtype, metric):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(2, 300))
    X, codebook = (
        centres[np.arange(n) % 2] + spread * rng.normal(size=(n, 300)) for n in (131, 37)
    )
    X[-3:] = codebook[:3] + 1e-5 * rng.normal(size=(3, 300))  # near units, after the trial
    assert_nearest(X.astype(dtype), codebook, metric)
