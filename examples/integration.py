"""Areas from random points: pi from a circle, and the integral of x^2 in three ways."""

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import montecarlo as mc

METHODS = "hit_or_miss", "mean", "qmc"


def in_circle(x: np.ndarray) -> np.ndarray:
    return (x**2).sum(axis=1) < 1


def main() -> tuple:
    rng = np.random.default_rng(0)
    pi = mc.integrate(in_circle, [(-1, 1), (-1, 1)], method="hit_or_miss", stderr=0.001, rng=rng)
    print(f"{'pi':>12}: {pi.value:.4f} +- {pi.stderr:.4f}")

    figure, (left, right) = plt.subplots(
        1, 2, figsize=(7, 2.8), width_ratios=[2, 3], layout="constrained"
    )
    points = rng.uniform(-1, 1, (1500, 2))
    left.scatter(*points.T, c=np.where(in_circle(points), "C0", "C1"), s=3)
    left.set(aspect=1, title="hits and misses")

    sizes, thirds = 4 ** np.arange(4, 10), {}
    for method in METHODS:
        runs = [mc.integrate(np.square, (0, 1), n, method=method, rng=rng) for n in sizes]
        right.loglog(sizes, [run.stderr for run in runs], "o-", label=method)
        third = thirds[method] = runs[-1]
        print(f"{method:>12}: {third.value:.12f} +- {third.stderr:.1g}")
    right.set(xlabel="points", ylabel="standard error", title="the integral of $x^2$")
    right.legend()
    figure.savefig("integration.png", dpi=90)
    return pi, thirds


if __name__ == "__main__":
    main()
