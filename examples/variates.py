"""From a recurrence to uniform numbers, and from those to any distribution."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from scipy.special import ndtri

from fastrbm import montecarlo as mc
from fastrbm import plot

QUANTILES = {
    "Weibull": (lambda u: np.sqrt(-np.log1p(-u)), stats.weibull_min(2)),
    "exponential": (lambda u: -np.log1p(-u), stats.expon()),
    "normal": (ndtri, stats.norm()),
    "Cauchy": (lambda u: np.tan(np.pi * (u - 0.5)), stats.cauchy()),
    "logistic": (lambda u: np.log(u / (1 - u)), stats.logistic()),
}


def main() -> tuple[list[int], dict]:
    # Modulo 256, the period is full if the increment is odd and 4 divides multiplier - 1.
    generators = [mc.LCG(1, *terms, modulus=256) for terms in [(137, 187), (139, 187), (5, 0)]]
    for lcg in generators:
        print(f"{lcg}: period {lcg.period()}")

    rng, hump = np.random.default_rng(0), stats.beta(2, 5)
    samples = {
        name: (mc.inverse_transform_sample(quantiles, 20_000, rng=rng), distribution)
        for name, (quantiles, distribution) in QUANTILES.items()
    }
    accepted = mc.rejection_sample(hump.pdf, 20_000, height=2.5, bounds=(0, 1), rng=rng)
    samples["beta, by rejection"] = accepted, hump
    samples["uniform, by an LCG"] = mc.LCG().random(20_000), stats.uniform()

    figure, axes = plt.subplots(2, 4, figsize=(10, 4), layout="constrained")
    lattice = generators[0].integers(257)
    axes[0, 0].plot(lattice[:-1], lattice[1:], ".", markersize=3)
    axes[0, 0].set_title("an LCG's pairs form a lattice", fontsize=9)
    fits = {}
    for ax, (name, (draws, distribution)) in zip(axes.flat[1:], samples.items(), strict=True):
        fits[name] = mc.chi_square(draws, distribution).pvalue
        plot.density(draws[np.abs(draws) < 8], target=distribution.pdf, bins=40, ax=ax)
        ax.get_legend().remove()
        ax.set(xlabel="", ylabel="")
        ax.set_title(f"{name}, p = {fits[name]:.2f}", fontsize=9)
    figure.savefig("variates.png", dpi=90)
    return [lcg.period() for lcg in generators], fits


if __name__ == "__main__":
    main()
