import numpy as np
from scipy import ndimage


def test_the_mesh_unfolds_over_the_square_and_the_ellipse(example, tmp_path):
    results = example("self_organizing_map")
    assert (tmp_path / "self_organizing_map.png").exists()
    for name, area in ("square", 4), ("ellipse", 0.6 * np.pi):
        som, X, clusters = results[name]
        # In a square cell of side s, a point is 0.383 s from the centre on average.
        assert som.quantization_error(X) < 0.383 * np.sqrt(area / 100)
        assert som.topographic_error(X) < 0.05

        # The mesh has no fold: all its cells turn the same way.
        units = som.cluster_centers_.reshape(10, 10, 2) @ [1, 1j]
        turns = ((units[1:, 1:] - units[:-1, :-1]).conj() * (units[1:, :-1] - units[:-1, 1:])).imag
        assert abs(np.sign(turns).sum()) == 81

        for cluster in range(4):
            assert ndimage.label(clusters.reshape(10, 10) == cluster, np.ones((3, 3)))[1] == 1
