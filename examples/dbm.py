"""A deep Boltzmann machine learns MNIST without labels, and is then fine-tuned to classify it."""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import DBM, plot
from fastrbm.datasets import load_mnist


def main(n_rows: int = 60_000, n_epochs: int = 70, n_steps: int = 100_000) -> dict[str, float]:
    split, rng = load_mnist(), np.random.default_rng(0)
    X, X_test = (images / np.float32(255) for images in (split.X_train, split.X_test))
    coins, test_coins = (rng.random(grey.shape) < grey for grey in (X, X_test))

    dbm = DBM((500, 1000), k=5, n_iter=n_epochs, random_state=0).fit(coins[:n_rows])
    dbm.set_params(warm_start=True, k=15, learning_rate=0.1, weight_decay=5e-5)
    dbm.set_params(n_iter=2 * n_epochs // 7).fit(coins[:n_rows])
    bound = dbm.log_likelihood(test_coins[:n_rows], n_draws=128, n_steps=n_steps)
    print(f"Bound on the test log-likelihood: {bound}")

    recipe = {
        "dropout": 0.3,
        "input_dropout": 0.3,
        "weight_decay": 0.04,
        "learning_rate_init": 1e-3,
    }
    labelled = X[:n_rows], split.y_train[:n_rows]
    classifier = dbm.fine_tune(*labelled, top_down=True, max_iter=4 * n_epochs // 7, **recipe)
    error = 1 - classifier.score(X_test[:n_rows], split.y_test[:n_rows])
    print(f"Test error: {error:.2%}")

    figure, ax = plt.subplots(figsize=(8.5, 1.7), layout="constrained")
    plot.images(dbm.sample(48, n_steps=n_steps, n_temperatures=1), n_columns=16, ax=ax)
    figure.savefig("dbm.png", dpi=100)
    return {"bound": bound.value, "error": error}


if __name__ == "__main__":
    main()
