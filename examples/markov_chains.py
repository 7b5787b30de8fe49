"""Metropolis-Hastings on a bumpy density, Gibbs sampling of a normal, and simulated annealing."""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import montecarlo as mc
from fastrbm import plot

CORRELATION = 0.8


def bumpy(x: np.ndarray) -> np.ndarray:
    """A density, up to a factor."""
    return np.exp(-(x**2)) * (2 + np.sin(5 * x) + np.sin(2 * x))


def given(other: int):
    """The conditional of one coordinate of a standard bivariate normal."""
    return lambda x, rng: rng.normal(CORRELATION * x[:, other], np.sqrt(1 - CORRELATION**2))


def main() -> tuple:
    starts = np.full((8, 1), -1.0)
    walk = mc.metropolis(lambda x: np.log(bumpy(x)), starts, 20_000, width=0.5, rng=0)
    print(walk.summary())

    sweeps = mc.gibbs([given(1), given(0)], np.zeros((8, 2)), 5000, rng=0)
    pairs = sweeps.draws.reshape(-1, 2)
    correlation = np.corrcoef(pairs.T)[0, 1]
    print(f"Gibbs: correlation {correlation:.3f}")

    cooling = {"start_temperature": 1, "end_temperature": 0.01, "cooling": 0.99, "n_steps": 100}
    minima = [
        mc.minimize(bumpy, (-1, 1), n_chains=1, polish=False, rng=0, **cooling, **proposal)
        for proposal in [{"width": 0.5}, {"proposal": "uniform"}]
    ]
    for lowest in minima:
        print(f"Annealing: p({lowest.x[0]:.5f}) = {lowest.fun:.6f}")

    figure, axes = plt.subplots(1, 4, figsize=(11, 2.6), layout="constrained")
    plot.traces(walk.draws[:2, :400], ax=axes[0]).set_title("Two Metropolis chains")
    plot.density(walk, target=bumpy, ax=axes[1]).set_title("All their draws")
    axes[2].plot(*pairs[:1500].T, ".", markersize=2, alpha=0.5)
    axes[2].step(*pairs[:12].T, "k", where="post", linewidth=1)
    axes[2].set(xlabel="x[0]", ylabel="x[1]", title="Gibbs sweeps")
    plot.annealing(minima[0], ax=axes[3]).set_title("Annealing")
    figure.savefig("markov_chains.png", dpi=80)
    return walk, correlation, minima


if __name__ == "__main__":
    main()
