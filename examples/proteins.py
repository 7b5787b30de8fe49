"""An RBM learns a protein family: new sequences, the cost of mutations, and contacts in the fold.

python proteins.py ALIGNMENT.fasta [DISTANCES.dat]

Each line of the distances has two sites, counted from 1, and their distance in its fourth column.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from fastrbm import RBM
from fastrbm.io import read_fasta, write_fasta
from fastrbm.sequences import coupling_scores, identity_weights, mutation_scores, strongest_pairs

CONTACT = 8.0  # angstroms


def main(alignment: str, distances: str | None = None, n_samples: int = 20_000) -> dict[str, float]:
    sequences, names = read_fasta(alignment)
    weights, n_sites = identity_weights(sequences), sequences.shape[1]
    rbm = RBM(200, k=10, n_iter=100, weight_decay=5e-4, random_state=0)
    rbm.fit(sequences, sample_weight=weights)

    samples = rbm.sample(n_samples)
    write_fasta("samples.fasta", samples)
    comparison = rbm.compare(sequences, samples, weights)
    results = {"effective sequences": weights.sum(), "Pearson": comparison.correlation_agreement}

    figure, axes = plt.subplot_mosaic(
        [["pairs", "contacts"], ["mutations", "mutations"]], figsize=(8, 7.4), layout="constrained"
    )
    axes["pairs"].plot(*comparison.correlations.T, ".", markersize=2)
    axes["pairs"].axline((0, 0), slope=1, color="gray", linewidth=0.8)
    axes["pairs"].set(title="Pair correlations", xlabel="weighted data", ylabel="samples")

    pairs, colors = strongest_pairs(coupling_scores(rbm, sequences, weights), n_sites), "C0"
    if distances:
        table, touch = np.loadtxt(distances), np.zeros((n_sites, n_sites), bool)
        i, j = table[:, :2].T.astype(int) - 1
        touch[i, j] = touch[j, i] = table[:, 3] < CONTACT
        axes["contacts"].scatter(*np.argwhere(touch).T + 1, s=16, c="0.85", marker="s", lw=0)
        is_contact = touch[*pairs.T]
        results["contacts"], colors = is_contact.sum(), np.where(is_contact, "C0", "C3")
    for points in (pairs, pairs[:, ::-1]):
        axes["contacts"].scatter(*points.T + 1, s=10, c=colors)
    axes["contacts"].set(title=f"The {n_sites} strongest couplings", xlabel="site", ylabel="site")

    scores = mutation_scores(rbm, sequences[0])
    image = axes["mutations"].imshow(scores.T, "RdBu", vmin=-10, vmax=10, aspect="auto")
    axes["mutations"].set_xticks(range(n_sites), sequences[0], fontsize=8)
    axes["mutations"].set_yticks(range(len(rbm.categories_)), rbm.categories_, fontsize=8)
    axes["mutations"].set_title(f"Single mutations of {names[0]}", parse_math=False)
    figure.colorbar(image, label="change in log-probability", extend="min", pad=0.01)
    figure.savefig("proteins.png", dpi=80)
    for name, value in results.items():
        print(f"{name}: {value:.4g}")
    return results


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
