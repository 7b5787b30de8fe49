"""Single-site updates in plain Python loops. Weights are lists of lists, spins lists of -1/+1."""

import math


def field(weights, biases, spins, i):
    return biases[i] + sum(weight * spin for weight, spin in zip(weights[i], spins, strict=True))


def gibbs_sweep(weights, biases, spins, temperature, uniform):
    """Draw each unit in turn from p(s) ~ exp((b.s + s'Ws / 2) / T), in place."""
    for i in range(len(spins)):
        on = (1 + math.tanh(field(weights, biases, spins, i) / temperature)) / 2
        spins[i] = 1 if uniform() < on else -1


def metropolis_sweep(weights, biases, spins, temperature, uniform):
    """Offer each unit in turn a flip, in place."""
    for i in range(len(spins)):
        cost = 2 * spins[i] * field(weights, biases, spins, i)
        if cost <= 0 or uniform() < math.exp(-cost / temperature):
            spins[i] = -spins[i]


def recall(weights, spins, biases=None):
    """Give each unit in turn the sign of its field until none moves; count the sweeps too."""
    spins, biases, n_sweeps = list(spins), biases or [0] * len(spins), 0
    while True:
        before = list(spins)
        for i in range(len(spins)):
            if spins[i] * field(weights, biases, spins, i) < -1e-9:
                spins[i] = -spins[i]
        if spins == before:
            return spins, n_sweeps
        n_sweeps += 1


def storkey(patterns):
    n = len(patterns[0])
    weights = [[0.0] * n for _ in range(n)]
    for x in patterns:
        local = [
            [sum(weights[i][k] * x[k] for k in range(n) if k not in (i, j)) for j in range(n)]
            for i in range(n)
        ]
        for i in range(n):
            for j in range(n):
                if i != j:
                    weights[i][j] += (x[i] * x[j] - x[i] * local[j][i] - local[i][j] * x[j]) / n
    return weights
