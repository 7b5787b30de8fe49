"""AIS and reverse AIS close in on the exact likelihood of an RBM, and compare sizes of RBM."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from fastrbm import RBM, Estimate, MixingWarning

STEPS, SIZES = [3, 10, 30, 100, 300, 1000, 3000], [4, 16, 64, 256]


def show(ax: plt.Axes, places: list[int], estimates: list[Estimate], label: str) -> None:
    values, errors = np.transpose([(each.value, 1.96 * each.stderr) for each in estimates])
    ax.errorbar(places, values, errors, marker="o", capsize=3, label=label)
    ax.set(xscale="log", ylabel="log-likelihood per image")
    ax.legend()


def main() -> tuple[float, list[Estimate]]:
    test, train = np.split(np.random.default_rng(0).permutation(load_digits().data > 7), [400])
    rbms = [RBM(size, k=3, n_iter=50, random_state=0).fit(train) for size in SIZES]
    exact = rbms[1].log_likelihood(test, "exact").value
    with warnings.catch_warnings(action="ignore", category=MixingWarning):  # of the short runs
        annealed = [rbms[1].log_likelihood(test, "ais", n_steps=steps) for steps in STEPS]
    print(f"exact: {exact:.3f}\n{annealed[-1]}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    left.axhline(exact, color="black", linewidth=1, label="exact")
    show(left, STEPS, annealed, "AIS")
    show(left, STEPS, [each.reverse for each in annealed], "reverse AIS")
    left.set(xlabel="temperatures", title="16 hidden units")
    for name, rows in {"training rows": train, "test rows": test}.items():
        show(right, SIZES, [rbm.log_likelihood(rows, n_steps=1000) for rbm in rbms], name)
    right.set(xlabel="hidden units", title="The size of the machine")
    figure.savefig("likelihood.png", dpi=90)
    return exact, annealed


if __name__ == "__main__":
    main()
