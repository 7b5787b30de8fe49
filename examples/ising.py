"""The two-dimensional Ising magnet loses its order at the temperature that Onsager found."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse

from fastrbm import Ising, anneal, plot
from fastrbm.spins import MixingWarning, sample

SIDE = 48
CRITICAL = 2 / np.log(1 + np.sqrt(2))


def exact_magnetisation(temperatures: np.ndarray) -> np.ndarray:
    """Of the infinite lattice."""
    return np.maximum(1 - np.sinh(2 / temperatures) ** -4.0, 0) ** (1 / 8)


def main() -> tuple[np.ndarray, np.ndarray]:
    ring = sparse.diags_array([1.0] * 4, offsets=[1, -1, SIDE - 1, 1 - SIDE], shape=(SIDE, SIDE))
    magnet = Ising(-sparse.kronsum(ring, ring))
    ground = anneal(magnet, rng=0)
    print(f"Lowest energy found: {ground.best_energy / SIDE**2:g} a spin")

    temperatures = np.linspace(1.6, 3.2, 17).round(1)
    with warnings.catch_warnings(action="ignore", category=MixingWarning):  # |m| ignores the sign
        states = {
            T: sample(magnet, 512, T, n_chains=16, initial_states=ground.best_state, rng=0)
            for T in temperatures
        }
    measured = np.array([np.abs(rows.mean(axis=1)).mean() for rows in states.values()])

    figure, (left, right) = plt.subplots(
        1, 2, figsize=(9, 2.6), width_ratios=[2, 1], layout="constrained"
    )
    plot.images([states[T][-1] for T in (2.0, 2.4, 3.2)], ax=left).set_title("T = 2.0, 2.4 and 3.2")
    fine = np.union1d(np.linspace(1.6, 3.2, 400), CRITICAL)
    right.plot(fine, exact_magnetisation(fine), "k", label="infinite, exact")
    right.plot(temperatures, measured, "o", markersize=4, label=f"{SIDE} x {SIDE}")
    right.set(xlabel="temperature", ylabel="magnetisation")
    right.legend()
    figure.savefig("ising.png", dpi=90)
    return measured, exact_magnetisation(temperatures)


if __name__ == "__main__":
    main()
