"""A 2-2-1 logistic net learns XOR by backpropagation, row by row, and again by evolution.

About seven starts in ten get there. The others end in a local minimum, or are too slow.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import MLPClassifier, plot

X, Y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def squared_error(model: MLPClassifier) -> float:
    return float(np.sum((model.predict_proba(X)[:, 1] - Y) ** 2))


def main(n_seeds: int = 25) -> tuple[list[float], float]:
    net = {"hidden_layer_sizes": 2, "activation": "logistic", "loss": "squared_error", "alpha": 0}
    rule = {"solver": "sgd", "batch_size": 1, "learning_rate_init": 0.7, "momentum": 0, "tol": 0}
    endless = {"max_iter": 10_000, "n_iter_no_change": 10_000}
    figure, (curves, *regions) = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
    models = [
        MLPClassifier(**net, **rule, **endless, random_state=seed).fit(X, Y)
        for seed in range(n_seeds)
    ]
    for seed, model in enumerate(models):
        sums = 2 * len(X) * np.array(model.loss_curve_)  # the loss is half the mean
        reached = f"epoch {np.argmax(sums < 0.001) + 1}" if sums.min() < 0.001 else "no epoch"
        print(f"seed {seed}: summed squared error under 0.001 at {reached}")
        curves.semilogy(sums, linewidth=0.8)
    curves.set(xlabel="epoch", ylabel="summed squared error")
    evolved = MLPClassifier(**net, solver="evolution", max_iter=500, random_state=0).fit(X, Y)
    print(f"evolution: {squared_error(evolved):.1e} after {evolved.n_iter_} generations")
    best = min(models, key=squared_error)
    plot.decision_regions(best, X, Y, ax=regions[0]).set_title("Backpropagation")
    plot.decision_regions(evolved, X, Y, ax=regions[1]).set_title("Evolution")
    figure.savefig("xor.png", dpi=75)
    return [squared_error(model) for model in models], squared_error(evolved)


if __name__ == "__main__":
    main()
