"""An RBM of 12 hidden units learns four digits by CD-1, until it rebuilds them exactly."""

import matplotlib.pyplot as plt
import numpy as np
from glyphs import GLYPHS, SHAPE

from fastrbm import RBM, plot


def main() -> RBM:
    rbm = RBM(12, method="cd", n_iter=500, random_state=0).fit(GLYPHS)
    rebuilt = rbm.inverse_transform(rbm.transform(GLYPHS))
    print(f"Pixels rebuilt wrongly: {np.sum(rebuilt.round() != GLYPHS)}")
    figure, axes = plt.subplots(1, 3, figsize=(10, 2.8), layout="constrained")
    plot.reconstructions(rbm, GLYPHS, SHAPE, ax=axes[0])
    plot.filters(rbm, SHAPE, n_columns=6, ax=axes[1])
    plot.learning_curve(rbm, "reconstruction_error", ax=axes[2])
    figure.savefig("rbm.png", dpi=90)
    return rbm


if __name__ == "__main__":
    main()
