"""Means of random draws approach the truth as 1 / sqrt(n), and scatter normally about it."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from fastrbm import montecarlo as mc
from fastrbm import plot

SIMULATIONS = {
    "coin": (lambda n, rng: rng.integers(2, size=n), 1 / 2),
    "die": (lambda n, rng: rng.integers(1, 7, n), 3.5),
    "sqrt(x)": (lambda n, rng: np.sqrt(rng.random(n)), 2 / 3),
    "x^2": (lambda n, rng: rng.random(n) ** 2, 1 / 3),
    "1 / (pi (1 + x^2))": (lambda n, rng: 1 / (np.pi * (1 + rng.random(n) ** 2)), 1 / 4),
}


def main() -> tuple[dict, float, dict]:
    rng, estimates = np.random.default_rng(0), {}
    for name, (simulate, truth) in SIMULATIONS.items():
        mean = estimates[name] = mc.estimate(simulate, n_samples=500, sample_size=100, rng=rng)
        print(f"{name:>20}: {mean.value:.4f} +- {mean.stderr:.4f}, truly {truth:.4f}")

    # The mean of 100 values of x^2 is nearly normal, though x^2 itself is far from it.
    means, bell = estimates["x^2"].sampling_distribution, stats.norm(1 / 3, np.sqrt(4 / 45 / 100))
    roll = SIMULATIONS["die"][0]
    fits = {
        "means are normal": mc.chi_square(means, bell).pvalue,
        "die is fair": mc.chi_square(roll(6000, rng), stats.randint(1, 7)).pvalue,
        "loaded die is fair": mc.chi_square(
            rng.choice(6, 6000, p=[0.15] * 5 + [0.25]) + 1, stats.randint(1, 7)
        ).pvalue,
    }
    for claim, pvalue in fits.items():
        print(f"{claim:>20}: p = {pvalue:.2g}")

    sizes = 4 ** np.arange(7)
    errors = [mc.estimate(roll, 200, size, rng=rng).stderr for size in sizes]
    slope = np.polyfit(np.log(sizes), np.log(errors), 1)[0]

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(9, 2.6), layout="constrained")
    tosses = np.arange(1, 10_001)
    left.semilogx(tosses, rng.integers(2, size=(len(tosses), 5)).cumsum(axis=0) / tosses[:, None])
    left.set(xlabel="tosses", ylabel="share of heads")
    plot.density(means, target=bell.pdf, bins=20, ax=middle).set_xlabel(
        "mean of 100 values of $x^2$"
    )
    right.loglog(200 * sizes, errors, "o-")
    right.set(xlabel="rolls of a die", ylabel="standard error", title=f"slope {slope:.2f}")
    figure.savefig("limit_theorems.png", dpi=90)
    return {name: (estimates[name], truth) for name, (_, truth) in SIMULATIONS.items()}, slope, fits


if __name__ == "__main__":
    main()
