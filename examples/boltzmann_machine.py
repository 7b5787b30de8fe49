"""A Boltzmann machine learns four digits in the classic way, with both phases annealed."""

import matplotlib.pyplot as plt
import numpy as np
from glyphs import GLYPHS, SHAPE

from fastrbm import BoltzmannMachine, plot

SCHEDULE = [*10 * 0.9 ** np.arange(22), 1]  # temperatures, from 10 down to 1
MAX_WRONG = 6  # pixels, in a sample that counts as a digit


def histogram(samples: np.ndarray) -> np.ndarray:
    """The share of the samples that are each digit, and then the share of all others."""
    wrong = (samples[:, None] != GLYPHS).sum(axis=2)
    kinds = np.where(wrong.min(axis=1) <= MAX_WRONG, wrong.argmin(axis=1), 4)
    return (np.bincount(kinds, minlength=5) + 0.5) / (len(samples) + 2.5)  # no share is 0


def main() -> tuple[np.ndarray, list[float]]:
    machine = BoltzmannMachine(60, method="anneal", schedule=SCHEDULE, random_state=0)
    updates, divergences = range(25, 1001, 25), []
    for update in range(1, updates[-1] + 1):
        machine.partial_fit(GLYPHS)
        if update in updates:
            shares = histogram(machine.sample(1000))
            divergences.append(np.mean(np.log(0.25 / shares[:4])))
    print(f"Shares of the digits: {shares[:4].round(2)}; of other states: {shares[4]:.2f}")
    print(f"KL divergence: from {divergences[0]:.2f} to {divergences[-1]:.3f}")

    figure, axes = plt.subplots(
        1, 3, figsize=(10, 2.8), width_ratios=[2, 1, 1], layout="constrained"
    )
    plot.samples(machine, SHAPE, ax=axes[0])
    axes[1].bar(["0", "1", "2", "9", "other"], shares)
    axes[1].set_ylabel("share of the samples")
    axes[2].semilogy(updates, divergences)
    axes[2].set(xlabel="update", ylabel="KL divergence")
    figure.savefig("boltzmann_machine.png", dpi=90)
    return shares, divergences


if __name__ == "__main__":
    main()
