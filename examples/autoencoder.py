"""A deep autoencoder and PCA each squeeze handwritten digits into two numbers, and into six."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from fastrbm import DeepAutoencoder, plot


def main() -> dict[str, float]:
    X_train, X_test, _, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    figure, axes = plt.subplot_mosaic(
        [["autoencoder", "PCA"], ["rebuilt", "rebuilt"]],
        figsize=(8, 5.6),
        height_ratios=[5, 3],
        layout="constrained",
    )
    rows, errors = {"data": X_test[:16]}, {}
    for n_codes in (2, 6):
        autoencoder = DeepAutoencoder((128, 64, n_codes), learning_rate_init=0.005, random_state=0)
        for name, model in [("autoencoder", autoencoder), ("PCA", PCA(n_codes))]:
            codes = model.fit(X_train).transform(X_test)
            rebuilt = model.inverse_transform(codes)
            errors[f"{name}, {n_codes}"] = np.square(rebuilt - X_test).sum(axis=1).mean()
            if n_codes == 2:
                axes[name].scatter(*codes.T, c=y_test, cmap="tab10", s=9, linewidths=0)
                axes[name].set(title=f"{name}: two codes, by digit", xticks=[], yticks=[])
            else:
                rows[name] = rebuilt[:16].clip(0, 16)
    plot.images(rows, (8, 8), ax=axes["rebuilt"]).set_title("Unseen digits, rebuilt from six codes")
    figure.savefig("autoencoder.png", dpi=80)
    for name, error in errors.items():
        print(f"{name} codes: squared error {error:.0f}")
    return errors


if __name__ == "__main__":
    main()
