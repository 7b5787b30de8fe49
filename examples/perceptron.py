"""Rosenblatt's perceptron separates points in the unit square, and gives up on XOR."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import Perceptron, plot


def main() -> dict[str, object]:
    X = np.random.default_rng(0).random((600, 2))
    y = (X[:, 1] > 0.2 + 0.7 * X[:, 0]).astype(int)
    model = Perceptron(eta0=0.3, history="epoch", random_state=0).fit(X[:400], y[:400])
    with warnings.catch_warnings(record=True, action="always") as said:
        Perceptron(random_state=0).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    results = {
        "training accuracy": model.score(X[:400], y[:400]),
        "test accuracy": model.score(X[400:], y[400:]),
        "XOR": str(said[0].message),
    }
    for name, value in results.items():
        print(f"{name}: {value}")

    figure, (regions, errors, weights) = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
    plot.decision_regions(model, X[400:], y[400:], ax=regions).set_title("Test points")
    errors.plot(np.arange(1, model.n_iter_ + 1), model.error_curve_)
    errors.set(xlabel="epoch", ylabel="share of training errors")
    weights.plot(np.vstack(model.coef_history_), label=["weight 0", "weight 1"])
    weights.plot(model.intercept_history_, label="bias")
    weights.set_xlabel("epoch")
    weights.legend()
    figure.savefig("perceptron.png", dpi=75)
    return results


if __name__ == "__main__":
    main()
