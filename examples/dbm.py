"""A deep Boltzmann machine learns MNIST without labels, and is then fine-tuned to classify it."""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import DBM, plot
from fastrbm.datasets import load_mnist


def main(n_rows: int = 60_000, n_epochs: int = 100) -> float:
    X, y, X_test, y_test = load_mnist()
    X, y, X_test = X[:n_rows] / np.float32(255), y[:n_rows], X_test / np.float32(255)
    dbm = DBM((500, 1000), pretrain_iter=20, n_iter=n_epochs // 10, random_state=0).fit(X)
    classifier = dbm.fine_tune(X, y, max_iter=n_epochs, dropout=0.3, input_dropout=0.2)
    error = 1 - classifier.score(X_test, y_test)
    print(f"Test error: {error:.2%}")

    rows = {
        "unseen digits": X_test[:16],
        "from the top layer": dbm.inverse_transform(dbm.transform(X_test[:16])),
        "samples": dbm.sample(16, n_steps=20 * n_epochs),
    }
    figure, ax = plt.subplots(figsize=(8.5, 1.5), layout="constrained")
    plot.images(rows, ax=ax)
    figure.savefig("dbm.png", dpi=100)
    return error


if __name__ == "__main__":
    main()
