"""Mean field and sequence weights in plain loops."""

import math


def mean_field(coefs, biases, activities, row, n_sweeps):
    """The means of each layer. The odd layers go first and last."""
    means = [list(row), *(list(activity) for activity in activities[1:])]
    for turn in range(2 * n_sweeps + 1):
        for layer in range(1 + turn % 2, len(means), 2):
            for j in range(len(means[layer])):
                field = biases[layer][j]
                for i, mean in enumerate(means[layer - 1]):
                    field += mean * coefs[layer - 1][i][j]
                for k, mean in enumerate(means[layer + 1] if layer < len(coefs) else []):
                    field += mean * coefs[layer][j][k]
                means[layer][j] = 1 / (1 + math.exp(-field))
    return means


def sequence_weights(sequences, identity):
    weights = []
    for one in sequences:
        n_neighbours = 0
        for other in sequences:
            n_matches = sum(a == b for a, b in zip(one, other, strict=True))
            n_neighbours += n_matches / len(one) >= identity
        weights.append(1 / n_neighbours)
    return weights
