"""An RBM learns from images with holes, and fills in the holes of others.

With the folder of MNIST as an argument it uses that, and otherwise scikit-learn's small digits.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from fastrbm import RBM, plot
from fastrbm.datasets import load_mnist


def main(mnist: str | None = None) -> dict[str, float]:
    rng = np.random.default_rng(0)
    images = load_mnist(mnist).X_train[:20_500] > 127 if mnist else load_digits().data > 7
    test, train = np.split(rng.permutation(images).astype(np.float32), [500])
    train[rng.random(train.shape) < 0.2] = np.nan
    rbm = RBM(256, random_state=0).fit(train)

    side = round(test.shape[1] ** 0.5)
    holed = test.reshape(-1, side, side).copy()
    holed[:, 3 * side // 8 : 5 * side // 8] = np.nan  # a band across the middle
    holed = holed.reshape(test.shape)
    means, holes = rbm.impute(holed), np.isnan(holed)
    guesses = {"RBM": means, "column means": np.nanmean(train, axis=0)}
    errors = {name: np.mean((guess.round() != test)[holes]) for name, guess in guesses.items()}
    for name, error in errors.items():
        print(f"{name}: {error:.1%} of the missing pixels are wrong")

    rows = {"given": np.nan_to_num(holed, nan=0.3), "mean": means}
    rows |= {"a draw": rbm.impute(holed, draw=True), "truth": test}
    figure, ax = plt.subplots(figsize=(9, 2.9), layout="constrained")
    plot.images({name: row[:14] for name, row in rows.items()}, ax=ax)
    figure.savefig("filling_in.png", dpi=90)
    return errors


if __name__ == "__main__":
    main(*sys.argv[1:])
