"""A Hopfield network stores four digits by Hebb's rule, and recalls them from noisy copies."""

import matplotlib.pyplot as plt
import numpy as np
from glyphs import GLYPHS, SHAPE

from fastrbm import Hopfield, plot


def main() -> dict[float, dict[str, float]]:
    memory, rng = Hopfield("hebb").fit(GLYPHS), np.random.default_rng(0)
    digits = np.tile(GLYPHS, (250, 1))
    figure, axes = plt.subplots(2, 2, figsize=(9, 4.4), width_ratios=[5, 2], layout="constrained")
    results = {}
    for noise, (left, right) in zip((0.30, 0.36), axes, strict=True):
        is_flipped = np.arange(digits.shape[1]) < round(noise * digits.shape[1])
        probes = digits ^ rng.permuted(np.broadcast_to(is_flipped, digits.shape), axis=1)
        course = memory.trace(probes)
        is_spurious = np.abs(memory.overlap(course.states)).max(axis=1) < 1
        recalled = (course.states == digits).all(axis=1).mean()
        results[noise] = {
            "recalled": recalled,
            "spurious": is_spurious.mean(),
            "largest rise in energy": np.diff(course.energies).max(),
        }
        summary = f"{noise:.0%} flipped: {recalled:.1%} recalled, {is_spurious.mean():.1%} spurious"
        print(summary)
        plot.recall(memory, probes, SHAPE, n_rows=12, ax=left).set_title(summary)
        plot.recall_energy(memory, probes[:12], ax=right)
    figure.savefig("hopfield.png", dpi=90)
    return results


if __name__ == "__main__":
    main()
