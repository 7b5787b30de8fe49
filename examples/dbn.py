"""A deep belief network learns digits in three stages, and from few labels among many rows.

python dbn.py          # scikit-learn's 8 x 8 digits
python dbn.py FOLDER   # MNIST
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fastrbm import DBN, DBNClassifier, plot
from fastrbm.cli.demo import MNIST_RECIPE
from fastrbm.datasets import load_mnist


def main(mnist: str | None = None) -> dict[str, float]:
    if mnist:
        (X, y, X_test, y_test), recipe, n_labels = load_mnist(mnist), MNIST_RECIPE, 1000
    else:
        X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
        recipe, n_labels = {}, 100
    model = DBNClassifier(**recipe, random_state=0).fit(X, y)
    errors = {"training": 1 - model.score(X, y), "test": 1 - model.score(X_test, y_test)}

    few = DBNClassifier(model.hidden_layer_sizes, random_state=0)
    for name, n_epochs in ("pre-trained", 20), ("not pre-trained", 0):
        few.set_params(pretrain_iter=n_epochs)
        few.fit(X[:n_labels], y[:n_labels], X_unlabeled=X[n_labels:])
        errors[f"{n_labels} labels, {name}"] = 1 - few.score(X_test, y_test)
    for name, error in errors.items():
        print(f"{name}: {error:.2%} wrong")

    figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), layout="constrained")
    plot.filters(model.rbms_[0], n_filters=36, n_columns=6, ax=axes[0])
    axes[0].set_title("Pre-trained filters")
    axes[1].semilogy(np.arange(model.n_iter_) + 1, model.loss_curve_)
    axes[1].set(title="Fine-tuning", xlabel="epoch", ylabel="cross-entropy")
    generative = DBN(model.hidden_layer_sizes[:2], random_state=0).fit(X)
    plot.images(generative.sample(36), n_columns=6, ax=axes[2]).set_title("Samples")
    figure.savefig("dbn.png", dpi=80)
    return errors


if __name__ == "__main__":
    main(*sys.argv[1:])
