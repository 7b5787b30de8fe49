"""The two training rules, the starts and the schedules."""

import itertools
import subprocess
import sys
import tracemalloc
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import special_ortho_group
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastrbm
from fastrbm import SOM
from fastrbm._core.rows import as_rows
from fastrbm.som import Grid, _training
from fastrbm.som._search import UnitSums, unit_sums
from fastrbm.som._smoothing import smoothed_means
from fastrbm.som._training import OnlineRun
from tests.reference import som as reference

GEOMETRIES = [
    {"topology": topology, "toroidal": toroidal, "neighborhood": neighborhood}
    for topology, toroidal, neighborhood in itertools.product(
        ["rectangular", "hexagonal"], [False, True], ["gaussian", "round", "square", "diamond"]
    )
]
DATA = list(itertools.product(["euclidean", "cosine", "manhattan"], [0, 0.15]))
ALGORITHMS = pytest.mark.parametrize("algorithm", ["batch", "online"])
SHAPE = (4, 5)


def problem(missing=0.0, n_features=7):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, n_features)) + 1
    X[rng.random(X.shape) < missing] = np.nan
    return X, rng.normal(size=(20, n_features)) + 1


def square(n_rows=1000):
    return np.random.default_rng(0).random((n_rows, 2))


def check_batch(geometry, metric, X, start):
    weights = np.arange(len(X)) % 4
    h, expected = reference.neighborhood_function(SHAPE, **geometry), start.tolist()
    for radius in (2, 1):
        expected = reference.batch_epoch(X.tolist(), expected, h, radius, metric, weights)
    som = SOM(SHAPE, init=start, n_iter=2, radius=2, final_radius=1, metric=metric, **geometry)
    assert_allclose(som.fit(X, sample_weight=weights).cluster_centers_, expected, rtol=1e-10)


def check_online(geometry, metric, X, start, atol=2e-5):
    som = SOM(SHAPE, n_iter=1, radius=2, final_radius=0.5, metric=metric, **geometry)
    som.set_params(init=start, learning_rate=0.4, learning_rate_decay="linear")
    plan = som._plan(Grid(SHAPE, geometry["topology"], geometry["toroidal"]))
    order = np.random.default_rng(0).permutation(len(X))
    run = OnlineRun(as_rows(X, allow_nan=True), None, start, plan)
    run.run_epochs(order[None], 0, lambda n: None)

    done = np.arange(len(X)) / len(X)
    h = reference.neighborhood_function(SHAPE, **geometry)
    expected = reference.online_steps(X[order], start, h, 0.4 - 0.39 * done, 2 / 4**done, metric)
    assert_allclose(run.codebook(), expected, atol=atol)


@pytest.mark.parametrize("check", [check_batch, check_online])
@pytest.mark.parametrize("geometry", GEOMETRIES, ids=lambda g: "-".join(map(str, g.values())))
def test_each_geometry_trains_as_the_reference(check, geometry):
    check(geometry, "euclidean", *problem())


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("check", [check_batch, check_online])
@pytest.mark.parametrize(("metric", "missing"), DATA)
def test_each_metric_trains_as_the_reference(check, metric, missing):
    check(GEOMETRIES[0], metric, *problem(missing, 19))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("n_features", [33, 150])
@pytest.mark.parametrize("gap", [0, 1e3])
def test_steps_that_share_a_trip_train_as_the_reference(n_features, gap):
    """With a gap, the rows of a trip lie much farther from each other than from their winners."""
    X, start = problem(0, n_features)
    X[::2] += gap
    start[10:] += gap
    check_online(GEOMETRIES[0], "euclidean", X, start, 2e-5 + 1e-6 * gap)


@pytest.mark.usefixtures("isa")
def test_shared_trips_tell_near_units_apart_among_far_rows():
    start = np.repeat([[0], [1], [2], [1e5], [1e5 + 1], [1e5 + 2]], 40, axis=1)
    som = SOM((1, 6), algorithm="online", init=start, radius=0, random_state=0)
    units = som.fit(np.tile(start + 0.25, (3, 1))).cluster_centers_
    assert_allclose(units, start + 0.25, rtol=0, atol=0.05)


def expected_failures(som):
    if som.algorithm == "batch":
        return {}
    reason = "the online rule takes one step for a weighted row, and several for repeated ones"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [SOM((2, 3), n_iter=3), SOM((2, 3), n_iter=3, algorithm="online")],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@ALGORITHMS
@pytest.mark.parametrize("init", ["pca", "sample", "random"])
def test_the_map_unfolds_from_each_start(algorithm, init):
    som = SOM((8, 8), algorithm=algorithm, init=init, radius=4, random_state=0).fit(square())
    assert som.quantization_error(square()) < 0.06  # a perfect lattice has 0.048
    assert som.topographic_error(square()) < 0.03


@ALGORITHMS
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-60), (0, 1e60)])
def test_offset_and_scale_change_nothing(algorithm, offset, scale):
    som, X = SOM(algorithm=algorithm, n_iter=3, random_state=0), square() * [2, 1]
    plain = som.fit(X).quantization_error(X)
    X = X * scale + offset
    assert som.fit(X).quantization_error(X) / scale == pytest.approx(plain, rel=0.01)


@pytest.mark.parametrize("n_features", [3, 200])
@pytest.mark.parametrize("shape", [(5, 8), (8, 5)])
def test_the_pca_start_is_a_grid_through_the_mean_on_the_widest_axes(shape, n_features):
    axes = special_ortho_group.rvs(n_features, random_state=0)[:3]
    X = np.random.default_rng(0).normal(size=(2000, 3)) * [10, 3, 0.1] @ axes + 100
    units = SOM(shape, n_iter=0).fit(X).cluster_centers_
    assert_allclose(units.mean(axis=0), X.mean(axis=0))
    along = (units - X.mean(axis=0)) @ axes.T
    assert_allclose(along.std(axis=0), [3, 0.9, 0], rtol=0.05, atol=0.02)
    long_side = np.indices(shape)[np.argmax(shape)].ravel()
    assert abs(np.corrcoef(along[:, 0], long_side)[0, 1]) > 0.999


def test_the_other_starts_stay_within_the_data():
    X = square() * [1, 100] + 50
    units = SOM(init="sample", n_iter=0, random_state=0).fit(X).cluster_centers_
    assert len(set(map(tuple, units)) & set(map(tuple, X))) == 100
    units = SOM(init="random", n_iter=0, random_state=0).fit(X).cluster_centers_
    assert_allclose(np.ptp(units, axis=0), [1, 100], rtol=0.1)
    assert ((X.min(axis=0) <= units) & (units <= X.max(axis=0))).all()


def test_a_large_map_starts_from_rows_that_all_differ():
    X = np.random.default_rng(0).random((1000, 4000), np.float32)
    units = SOM((20, 20), init="sample", n_iter=0, random_state=0).fit(X).cluster_centers_
    assert len(np.unique(units[:, :3], axis=0)) == 400


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 1), (4, 3), (1, 1100)])
@pytest.mark.parametrize("geometry", GEOMETRIES[::3])
@pytest.mark.parametrize("n_counts", [1, 37])
def test_smoothing_is_a_product_with_h(shape, geometry, n_counts):
    grid = Grid(shape, geometry["topology"], geometry["toroidal"] and shape[0] % 2 == 0)
    values, units = np.random.default_rng(0).random((grid.n_units, 37)), np.arange(grid.n_units)
    counts = np.random.default_rng(1).random((grid.n_units, n_counts))
    h = grid.influence(units[::5, None], units, geometry["neighborhood"], 1.7)
    sums = UnitSums(values.copy(), counts.copy())
    means = smoothed_means(grid, geometry["neighborhood"], 1.7, sums, np.zeros_like(values))
    assert_allclose(means[::5], h @ values / (h @ counts))


def test_the_automatic_shape_follows_the_data():
    assert SOM("auto", n_iter=0).fit(square(1600) * [2, 1]).grid_.shape == (10, 20)
    assert SOM("auto", n_iter=0).fit([[1.0]]).grid_.shape == (2, 2)


def test_missing_values_are_averaged_per_feature_and_imputed():
    X = np.array([[1, np.nan], [1, 2], [5, 6], [np.nan, np.nan]])
    assert_allclose(SOM((1, 1)).fit(X).cluster_centers_, [[7 / 3, 4]])
    for rows in (X, sparse.csr_array(X)):
        som = SOM((1, 2), radius=0).fit(rows)
        assert_allclose(som.cluster_centers_, [[1, 2], [5, 6]])
        assert som.predict(rows).tolist() == [0, 0, 1, -1]
        assert_allclose(som.impute(rows), [[1, 2], [1, 2], [5, 6], [3, 4]])
        assert som.quantization_error(rows) == 0


@ALGORITHMS
@pytest.mark.parametrize(("metric", "blank"), [("euclidean", np.nan), ("cosine", 0)])
def test_a_blank_row_moves_nothing(algorithm, metric, blank):
    X, start = problem()
    som = SOM(SHAPE, init=start, algorithm=algorithm, metric=metric).fit(X)
    before = som.cluster_centers_
    assert_allclose(som.partial_fit(np.full((9, 7), blank)).cluster_centers_, before, atol=1e-6)


def test_a_column_with_no_value_is_refused():
    with pytest.raises(ValueError, match="Column 1 of X is all NaN"):
        SOM().fit(square() * [1, np.nan])


def test_a_fill_value_is_refused_with_its_place():
    X = square()
    X[::3, 1] = 9.97e36
    with pytest.raises(ValueError, match=r"row 0, column 1.*use NaN"):
        SOM().fit(X)


@ALGORITHMS
def test_heavy_rows_draw_more_units(algorithm):
    X = square()
    som = SOM(algorithm=algorithm, random_state=0).fit(X, sample_weight=1 + 9 * (X[:, 0] < 0.5))
    assert np.mean(som.cluster_centers_[:, 0] < 0.5) > 0.65


def test_the_sums_of_blocks_add_up():
    X, codebook = problem()
    X[20, 3] = np.nan

    def sums(rows):
        return unit_sums(as_rows(rows, allow_nan=True), None, codebook, "euclidean")

    whole, parts = sums(X), sums(X[:12]) + sums(X[12:])
    assert_allclose(parts.totals, whole.totals)
    assert_array_equal(parts.counts, whole.counts)


def test_partial_fit_on_chunks_is_as_good_as_fit():
    X = square(20_000)
    streamed = SOM(n_iter=40, random_state=0)
    for chunk in np.split(X, 40):
        assert streamed.partial_fit(chunk) is streamed
    assert streamed.n_iter_ == 40
    assert streamed.quantization_error(X) < 1.05 * SOM().fit(X).quantization_error(X)
    assert streamed.topographic_error(X) < 0.01


def test_partial_fit_on_single_rows_unfolds_the_map():
    som = SOM((4, 4), n_iter=400, random_state=0)
    for row in square(400):
        som.partial_fit([row])
    assert som.quantization_error(square()) < 0.13


def test_a_refused_refit_keeps_the_map():
    som = SOM().fit(square())
    before = som.predict(square())
    with pytest.raises(ValueError, match="all NaN"):
        som.fit(np.full((5, 3), np.nan))
    assert_array_equal(som.predict(square()), before)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"shape": 10}, "rows, columns"),
        ({"shape": (0, 3)}, "shape"),
        ({"shape": (10**5, 10**5)}, "number of units"),
        ({"shape": (3, 4), "topology": "hexagonal", "toroidal": True}, "even number"),
        ({"init": np.zeros((3, 2))}, "init must have shape"),
        ({"final_radius": 0}, "radius_decay"),
        ({"radius": -1}, "radius"),
        ({"final_learning_rate": 2}, "diverge"),
        *(
            ({name: "other"}, name)
            for name in ("topology", "algorithm", "init", "metric", "neighborhood", "radius_decay")
        ),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        SOM(**params).fit(square())


@pytest.mark.parametrize(
    ("n_rows", "n_features"), [(20_000, 20), pytest.param(60_000, 784, marks=pytest.mark.slow)]
)
def test_a_large_map_runs_in_blocks(n_rows, n_features):
    X = np.random.default_rng(0).integers(256, size=(n_rows, n_features), dtype=np.uint8)
    tracemalloc.start()
    try:
        SOM((50, 50), n_iter=2).fit(X).topographic_error(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_rows * 2500  # a byte for each pair of row and unit


@pytest.mark.slow
def test_the_defaults_fit_mnist(public_data):
    X = fastrbm.datasets.load_mnist(public_data("mnist"))[0] / np.float32(255)
    som = SOM((20, 20), n_iter=10).fit(X)
    assert som.quantization_error(X) <= 5.05
    assert som.topographic_error(X) <= 0.085


MAPPED_FIT = """
import resource, sys, numpy as np
from fastrbm import SOM
X = np.load(sys.argv[1], mmap_mode="r")
X.sum()  # the file's own pages count as resident, so bring them in first
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
som = SOM((20, 20), n_iter=2, algorithm=sys.argv[2]).fit(X)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak resident size")
@ALGORITHMS
def test_ten_million_mapped_rows_need_little_memory(algorithm, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (10**7, 16))
    for block in np.split(X, 100):
        np.random.default_rng(0).random(out=block, dtype=np.float32)
    X.flush()
    # Through a shell that forks: a direct child would inherit this process's peak.
    command = [
        "sh",
        "-c",
        '"$@"; exit',
        "-",
        sys.executable,
        "-c",
        MAPPED_FIT,
        X.filename,
        algorithm,
    ]
    megabytes = float(subprocess.check_output(command))
    print(f"{algorithm}: {megabytes:.0f} MB")
    assert megabytes < 300


@pytest.mark.parametrize("n_features", [9, 40])
def test_a_team_that_lacks_cores_shrinks_and_trains_the_same_map(monkeypatch, n_features):
    X, som = (
        np.random.default_rng(0).random((41, n_features)),
        SOM((6, 7), algorithm="online", random_state=0),
    )
    expected, teams, run = som.fit(X).cluster_centers_, [], OnlineRun._run
    clock = SimpleNamespace(
        perf_counter=count(1, 0.1).__next__, process_time=count(0, 0.1).__next__
    )
    monkeypatch.setattr(_training, "time", clock)
    monkeypatch.setattr(_training, "n_threads", lambda work: 2)
    monkeypatch.setattr(_training, "slices", lambda n, *_: [(0, n // 2), (n // 2, n)])
    monkeypatch.setattr(
        OnlineRun, "_run", lambda self, *steps: (teams.append(self.team), run(self, *steps))
    )
    assert_array_equal(som.fit(X).cluster_centers_, expected)
    assert teams == [2, 1]
