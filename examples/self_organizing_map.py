"""A 10 x 10 map unfolds over 1,000 points in a square, and over as many in an ellipse."""

import numpy as np
from matplotlib import pyplot

from fastrbm import SOM, plot


def point_sets(rng):
    angle, reach = rng.uniform(0, 2 * np.pi, 1000), np.sqrt(rng.random(1000))
    ellipse = reach[:, None] * np.column_stack([np.cos(angle), 0.6 * np.sin(angle)])
    return {"square": rng.uniform(-1, 1, (1000, 2)), "ellipse": ellipse}


def main(seed=1):
    figure, panels = pyplot.subplots(2, 4, figsize=(12, 5.2), layout="constrained")
    results = {}
    for (name, X), axes in zip(
        point_sets(np.random.default_rng(seed)).items(), panels, strict=True
    ):
        som = SOM(
            (10, 10),
            algorithm="online",
            init="random",
            neighborhood="square",
            radius=5,
            final_radius=0,
            radius_decay="linear",
            learning_rate=0.3,
            final_learning_rate=0,
            random_state=seed,
        )
        som.set_params(n_iter=0).fit(X)
        plot.mesh(som, X, ax=axes[0]).set(title="Random start", xlabel="", ylabel="", aspect=1)
        som.set_params(n_iter=300).fit(X)
        plot.mesh(som, X, ax=axes[1]).set(title="After 300 epochs", xlabel="", ylabel="", aspect=1)
        plot.u_matrix(som, ax=axes[2])
        clusters = som.cluster_units(4)
        plot.unit_values(som, (clusters + 1).astype(str), ax=axes[3]).set_title("Clusters of units")
        print(
            f"{name}: quantisation error {som.quantization_error(X):.3f}, "
            f"topographic error {som.topographic_error(X):.3f}"
        )
        results[name] = som, X, clusters
    figure.savefig("self_organizing_map.png", dpi=75)
    return results


if __name__ == "__main__":
    main()
