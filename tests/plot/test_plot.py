import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.path import Path
from scipy import sparse

from fastrbm import DBN, RBM, SOM, Hopfield, Ising, MLPClassifier, anneal, montecarlo, plot

BITS = np.random.default_rng(0).random((60, 16)) < 0.3
POINTS = np.random.default_rng(0).random((300, 2))


def tile(ax, line, column, shape):
    top, left = 1 + line * (shape[0] + 1), 1 + column * (shape[1] + 1)
    return ax.images[0].get_array()[top : top + shape[0], left : left + shape[1]]


def test_images_are_tiled_in_reading_order_on_the_given_axes():
    rows, ax = np.arange(30).reshape(5, 6), pyplot.subplots()[1]
    assert plot.images(sparse.csr_array(rows), (2, 3), n_columns=3, ax=ax) is ax
    np.testing.assert_array_equal(tile(ax, 1, 1, (2, 3)).ravel(), rows[4])
    assert tile(ax, 1, 2, (2, 3)).mask.all()
    np.testing.assert_array_equal(plot.images(rows).images[0].get_array(), rows)
    with pytest.raises(ValueError, match="does not hold 6 pixels"):
        plot.images(rows, (2, 2))


def test_pictures_of_an_rbm():
    rbm = RBM(3, n_iter=4, random_state=0).fit(BITS)
    weights, rebuilt = rbm.components_[2], rbm.inverse_transform(rbm.transform(BITS[:10]))
    np.testing.assert_allclose(
        tile(plot.filters(rbm), 0, 2, (4, 4)).ravel(), weights / abs(weights).max()
    )
    ax = plot.reconstructions(rbm, BITS)
    np.testing.assert_allclose(tile(ax, 1, 7, (4, 4)).ravel(), rebuilt[7])
    assert plot.samples(rbm, n_samples=6).images[0].get_array().count() == 6 * 16
    (line,) = plot.learning_curve(rbm, "reconstruction_error").lines
    assert list(line.get_ydata()) == rbm.history_["reconstruction_error"]


def test_learning_curves_of_networks():
    assert len(plot.learning_curve(DBN((4, 3), pretrain_iter=2).fit(BITS)).lines) == 2
    with pytest.raises(ValueError, match="no record"):
        plot.learning_curve(Hopfield().fit(BITS))


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_cells_tile_the_plane_around_their_units(topology):
    som = SOM((4, 3), topology=topology).fit(POINTS)
    (cells,) = plot.u_matrix(som).collections
    np.testing.assert_array_equal(cells.get_array(), som.u_matrix().ravel())
    spots = np.random.default_rng(0).random((500, 2)) * [1.5, 2] + 0.4
    inside = np.array([Path(cell.vertices).contains_points(spots) for cell in cells.get_paths()])
    nearest = np.linalg.norm(spots[:, None] - som.grid_.positions, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(inside, np.arange(12)[:, None] == nearest)
    assert plot.hits(som, POINTS).collections[0].get_array().sum() == len(POINTS)


@pytest.mark.parametrize(
    ("settings", "n_links"), [({}, 17), ({"topology": "hexagonal"}, 23), ({"toroidal": True}, 24)]
)
def test_the_mesh_has_the_links_of_the_grid(settings, n_links):
    som = SOM((4, 3), **settings).fit(POINTS)
    assert len(plot.mesh(som, POINTS).collections[1].get_segments()) == n_links


def test_names_are_text_not_formulas():
    som = SOM((2, 2)).fit(pd.DataFrame(POINTS, columns=["a", r"$\nosuch{$"]))
    panels = plot.component_planes(som)
    np.testing.assert_array_equal(panels[1].collections[0].get_array(), som.cluster_centers_[:, 1])
    panels[1].figure.canvas.draw()
    legend = plot.unit_values(som, ["_a", "b", "b", "_a"]).get_legend()
    assert [text.get_text() for text in legend.texts] == ["_a", "b"]
    with pytest.raises(ValueError, match="no feature 'c'"):
        plot.component_plane(som, "c")


def test_recall():
    memory, probes = Hopfield().fit(BITS[:1]), BITS[:1] ^ (np.arange(16) == 3)
    np.testing.assert_array_equal(tile(plot.recall(memory, probes), 1, 0, (4, 4)).ravel(), BITS[0])
    energies = plot.recall_energy(memory, probes).lines[0].get_ydata()
    assert (energies[0], energies[-1]) == (memory.energy(probes[0]), memory.energy(BITS[0]))


def test_chains_and_annealing():
    draws = np.random.default_rng(0).normal(size=(3, 2000, 2))
    np.testing.assert_array_equal(plot.traces(draws, 1).lines[2].get_ydata(), draws[2, :, 1])
    target = plot.density(draws, target=lambda x: 7 * np.exp(-(x**2) / 2)).lines[0]
    assert target.get_ydata().max() == pytest.approx(0.399, abs=0.002)
    reads = anneal(Ising.from_maxcut(np.triu(BITS[:16], 1)), 9, 0, rng=0, descend=False)
    assert plot.annealing(reads).lines[1].get_ydata()[-1] == reads.best_energy
    result = montecarlo.minimize(lambda x: (x**2).sum(axis=1), [(-1, 1)], rng=0)
    np.testing.assert_array_equal(plot.annealing(result).lines[0].get_ydata(), result.history[0])


def test_decision_regions_follow_the_scale_of_each_feature():
    X, y = POINTS * [1e-3, 1e3], np.where(POINTS[:, 0] > 0.5, "right", "left")
    ax = plot.decision_regions(MLPClassifier(random_state=0).fit(X, y), X, y)
    regions = ax.collections[0].get_array()
    assert (regions[:, :100].max(), regions[:, 200:].min()) == (0, 1)
    assert ax.get_xlim()[1] < 1.2e-3


def test_predictions():
    counts = plot.confusion_matrix(list("aab"), list("abb")).images[0].get_array()
    assert counts.tolist() == [[1, 1], [0, 1]]
    assert plot.prediction_error([1, 2], [3, 4]).collections[0].get_offsets()[0].tolist() == [3, 1]
    ax = plot.forecast([5, 6], [1, 2, 3, 4, np.nan], ([4, 4], [6, 8]))
    assert ax.lines[1].get_xdata().tolist() == [3, 4]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == 8


def test_the_columns_of_a_table_are_shaded_by_their_own_range():
    class Sampler:
        def sample(self, n_samples):
            return np.array([[0.1, 1000], [0.3, 3000], [0.2, 1000]])

    shades = plot.samples(Sampler()).images[0].get_array()
    np.testing.assert_allclose(shades, [[0, 0], [1, 1], [0.5, 0]])
