"""The grid, and what a trained map tells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from fastrbm import SOM
from fastrbm.som import Grid


def lying_flat(shape, topology="rectangular"):
    """A map of the plane in which each unit's vector is its own position."""
    return SOM.from_codebook(Grid(shape, topology).positions, shape, topology=topology)


def degrees(grid):
    return np.bincount(grid.neighbors()[:, 0], minlength=grid.n_units).reshape(grid.shape)


def test_a_hexagon_has_six_neighbors_at_distance_one():
    flat, torus = Grid((11, 7), "hexagonal"), Grid((12, 7), "hexagonal", toroidal=True)
    assert (degrees(flat)[1:-1, 1:-1] == 6).all()
    assert (degrees(torus) == 6).all()
    for grid in (flat, torus):
        assert_allclose(grid.distance(*grid.neighbors().T), 1)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("shape", [(2, 1), (2, 2), (4, 3), (6, 7)])
def test_the_listed_neighbors_are_all_that_touch(shape, topology, toroidal):
    grid = Grid(shape, topology, toroidal)
    units = np.arange(grid.n_units)
    assert_array_equal(grid.neighbors(), np.argwhere(grid.are_neighbors(units[:, None], units)))


@pytest.mark.parametrize("toroidal", [False, True])
def test_training_errors_and_u_matrix_share_one_geometry(toroidal):
    params = {"shape": (6, 7), "topology": "hexagonal", "toroidal": toroidal}
    for unit in (0, 10, 13, 41):
        codebook = np.zeros((42, 1))
        codebook[unit] = 1
        som = SOM.from_codebook(codebook, **params, neighborhood="round", radius=1)
        in_u_matrix = som.u_matrix().ravel() > 0
        trained = som.partial_fit([[2.0]]).cluster_centers_[:, 0] > 0
        assert_array_equal(trained, in_u_matrix)
        for second in set(range(42)) - {unit}:
            som.cluster_centers_ = codebook.copy()
            som.cluster_centers_[second] = 0.5
            assert som.topographic_error([[1.0]]) == (not trained[second])


def test_the_quantization_error_is_a_distance():
    assert SOM.from_codebook([[5, 6, 7, 8]], (1, 1)).quantization_error([[1, 2, 3, 4]]) == 8


def test_errors_and_hits_take_weights():
    som, X = SOM.from_codebook([[0], [10], [1]], (1, 3)), [[0.25], [8], [np.nan]]
    assert som.topographic_error(X) == 0.5
    assert som.topographic_error(X, [1, 3, 5]) == 0.25
    assert som.score(X, sample_weight=[1, 3, 5]) == pytest.approx(-6.25 / 4)
    assert som.hit_counts(X).tolist() == [[1, 1, 0]]
    assert som.hit_counts(X, [1, 3, 5]).tolist() == [[1, 3, 0]]
    with pytest.raises(ValueError, match="No row of X has a winner"):
        som.quantization_error([[np.nan]])


def test_coordinates_and_planes_are_row_major():
    som = lying_flat((2, 3))
    assert som.grid_coordinates([[2.1, 0.9], [np.nan] * 2]).tolist() == [[1, 2], [-1, -1]]
    assert som.component_planes().tolist() == [[[0, 1, 2], [0, 1, 2]], [[0, 0, 0], [1, 1, 1]]]
    cube = som.cluster_centers_.reshape(2, 3, 2)
    assert_array_equal(SOM.from_codebook(cube, (2, 3)).cluster_centers_, som.cluster_centers_)


def test_the_u_matrix_is_the_mean_distance_to_the_neighbors():
    assert_allclose(lying_flat((11, 7), "hexagonal").u_matrix(), np.ones((11, 7)))
    assert lying_flat((3, 3)).u_matrix()[1, 1] == pytest.approx((1 + np.sqrt(2)) / 2)
    assert lying_flat((1, 1)).u_matrix().tolist() == [[0]]
    for metric, distance in {"euclidean": 5, "manhattan": 7, "cosine": 1}.items():
        som = SOM.from_codebook([[3, 0], [0, 4]], (1, 2), metric=metric)
        assert_allclose(som.u_matrix(), [[distance] * 2])


@pytest.mark.parametrize("clusters", [3, KMeans(3, n_init=3, random_state=0)])
def test_clusters_of_units_find_the_clusters_of_rows(clusters):
    X, y = make_blobs(600, 5, centers=3, random_state=0)
    som = SOM().fit(X)
    assert adjusted_rand_score(som.cluster_units(clusters)[som.predict(X)], y) == 1


def test_labelled_units_classify_digits():
    X, y = load_digits(return_X_y=True)
    som = SOM((14, 14)).fit(X[::2]).label_units(X[::2], y[::2])
    assert np.mean(som.classify(X[1::2]) == y[1::2]) > 0.92


def test_a_unit_without_rows_takes_the_nearest_label():
    som = SOM.from_codebook([[0], [9], [10]], (1, 3))
    X, y = [[0], [0], [0], [10]], ["pear", "fig", "pear", "apple"]
    assert som.label_units(X, y).unit_labels_.tolist() == ["pear", "apple", "apple"]
    assert som.label_units(X, y, [1, 3, 1, 1]).classify([[1]]).tolist() == ["fig"]
    with pytest.raises(ValueError, match="Row 1 of X is blank"):
        som.classify([[1], [np.nan]])
    with pytest.raises(NotFittedError, match="label_units"):
        som.partial_fit(X).classify(X)
